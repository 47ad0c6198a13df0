"""The files that a page needs, and which of them a browser is sure to ask for."""

from hypertext.embeds.embed import Embed, Kind
from hypertext.embeds.page import Page

__all__ = ["Embed", "Kind", "Page"]
