"""The one interface to rendering. An order and its result are plain data, and nothing lasts from one to the next."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, Protocol

from msgspec import Struct

from artour_core.browsing.cookies import Cookie
from artour_core.http_cache.cache import Fetcher
from wire_protocol.http import Headers

INSTALL_COMMAND = "sudo apt-get install chromium"


class Order(Struct, frozen=True, kw_only=True):
    """A page that has been fetched already. Its address may be good for one use, so it is never asked for again."""

    url: str
    headers: Headers
    body: bytes
    wants: Literal["styled", "plain", "loads"]
    """What was drawn, with its styles or without them, or else only that the page be loaded."""
    width: int = 1280
    """Of the window, in CSS pixels."""
    user_agent: str = ""
    languages: str = ""
    """As in Accept-Language."""
    cookies: tuple[Cookie, ...] = ()


class Picture(Struct, frozen=True):
    url: str
    width: int
    height: int
    """The box that it has to cover, in CSS pixels. Zero stands for its own size."""
    is_on_first_screen: bool


class Font(Struct, frozen=True):
    """A font that may hold icons."""

    urls: list[str]
    text: str
    """What the page writes in it, with a space between one run and the next."""


class Drawing(Struct, frozen=True):
    html: str = ""
    """It has no script, and a placeholder for the address of each picture and font.

    Of a page that was only to be loaded, it is the markup just as the scripts left it.
    """
    pictures: list[Picture] = []
    fonts: list[Font] = []
    mark: str = ""
    """A random word that starts each placeholder, so that no text of the page can pass for one."""
    shown_chars: int = 0
    leaves_for: str = ""
    """Where its scripts sent the browser, if it was only to be loaded."""
    is_starved: bool = False
    """Its scripts could not ask their own site for something: with a write, as some do to read, or by a reload."""

    def uses_of(self, kind: Literal["picture", "font"]) -> Counter[int]:
        """How often the HTML refers to each, by its index."""
        return Counter(map(int, re.findall(rf"{self.mark}-{kind}-(\d{{1,6}})", self.html)))

    def filled(self, pictures: Mapping[int, str], fonts: Mapping[int, str]) -> str:
        """The HTML with these addresses, as they are, in the place of its placeholders."""
        addresses = {"picture": pictures, "font": fonts}
        pattern = rf"{self.mark}-(picture|font)-(\d{{1,6}})"
        return re.sub(pattern, lambda found: addresses[found[1]].get(int(found[2]), "data:,"), self.html)


type Render = Callable[[Order, Fetcher], Awaitable[Drawing]]
"""A renderer's `render`, for one owner."""


class RenderFailed(Exception):
    """The message completes the sentence "This is the full page, because ..."."""


class Unavailable(RenderFailed):
    """No page can be rendered until the operator has done something."""


class Absent(Unavailable):
    """There is no browser to render with, as against one that does not start."""


class Renderer(Protocol):
    async def render(self, order: Order, fetch: Fetcher, owner: str) -> Drawing:
        """Loads the page with no network but `fetch`, which is given only safe requests. Raises RenderFailed.

        When renders have to wait, their owners take turns.
        """
