"""The files that a page needs, and which of them a browser is sure to ask for."""

from artour_core.hypertext.embeds.admission import admitted
from artour_core.hypertext.embeds.embed import Embed, Kind
from artour_core.hypertext.embeds.page import Page

__all__ = ["Embed", "Kind", "Page", "admitted"]
