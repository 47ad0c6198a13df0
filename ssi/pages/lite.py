"""Finishes a drawing as a lite page, by filling in its pictures and its icon fonts."""

import asyncio
import math
import re
from base64 import b64encode
from collections import Counter
from contextlib import suppress
from functools import partial
from urllib.parse import quote
from urllib.request import DataHandler
from urllib.request import Request as DataRequest

from artour_core.rendering.renderer import Drawing, Font, Picture
from ssi.images.fitting import fitted, may_change
from ssi.pages.fonts import MAX_FONT_BYTES, icons_from
from ssi.pages.loads import File, Loads
from wire_protocol.coding.worker import Worker
from wire_protocol.http import Headers
from wire_protocol.messages import Images
from wire_protocol.pages import Fit

# In Base64 a picture costs the link a fifth more, which for a small one is less than a reply's head and address.
# A larger one is pushed after the page, so that the words need not wait for it.
_MAX_INLINE_BYTES = 2000
_MAX_INLINE_PIXELS = 160 * 160
_MAX_INLINE_SVG_BYTES = 40_000
_MAX_INLINE_TOTAL_BYTES = 400_000
_SVG = "image/svg+xml"
_MAX_FONTS = 12
_SMALL_DATA_URL_CHARS = 1500
_GREY = (
    "data:image/svg+xml,%3Csvg%20xmlns=%22http://www.w3.org/2000/svg%22%20style=%22background:%238886%22/%3E"
)
# What is left as it is in a URL, which has to be safe in a quoted attribute and in CSS alike.
_SAFE_IN_URL = "%/:?#[]@!$&*+,;=~|"


class LitePage:
    """The first screen's small pictures go inside the page. The others' addresses ask for them at their size."""

    def __init__(self, drawing: Drawing, loads: Loads, images: Images, accept: str, worker: Worker) -> None:
        self._drawing, self._loads, self._worker = drawing, loads, worker
        self._images, self._accept = images, accept
        self._room_bytes = _MAX_INLINE_TOTAL_BYTES

    async def write(self) -> str:
        drawing = self._drawing
        fonts, pictures = await asyncio.gather(
            self._fonts(drawing.uses_of("font")), self._pictures(drawing.uses_of("picture"))
        )
        return drawing.filled(pictures, fonts)

    async def _fonts(self, uses: Counter[int]) -> dict[int, str]:
        loaded = [
            (i, font) for i, font in enumerate(self._drawing.fonts) if i in uses and self._file_of(font)
        ]
        addresses = {}
        for index, font in loaded[:_MAX_FONTS]:
            work = partial(icons_from, self._file_of(font), font.text)
            if icons := await self._worker.run(work, is_slow=True):
                addresses[index] = _data_url("font/woff2", icons)
        return addresses

    def _file_of(self, font: Font) -> bytes:
        """Empty if the browser did not load it."""
        files = filter(None, map(self._find, font.urls))
        return next((file.body for file in files if len(file.body) <= MAX_FONT_BYTES), b"")

    async def _pictures(self, uses: Counter[int]) -> dict[int, str]:
        used = {index: each for index, each in enumerate(self._drawing.pictures) if index in uses}
        inline = await asyncio.gather(*map(self._inline, used.values()))
        addresses = {}
        for (index, picture), address in zip(used.items(), inline, strict=True):
            # A picture is written out at each use, which costs the link nothing and the browser memory.
            size = len(address) * uses[index]
            if address and size <= self._room_bytes:
                self._room_bytes -= size
                addresses[index] = address
            elif picture.url.startswith(("http://", "https://")):
                addresses[index] = self._address_of(picture)
        return addresses

    async def _inline(self, picture: Picture) -> str:
        """Empty if the picture is to be fetched by itself."""
        is_data = picture.url.startswith("data:")
        if is_data and len(picture.url) <= _SMALL_DATA_URL_CHARS:
            return quote(picture.url, _SAFE_IN_URL)
        if self._images == "off":
            return _GREY
        if not (picture.is_on_first_screen or is_data) or not (file := self._find(picture.url)):
            return ""
        media_type, body = file.headers.media_type, file.body
        limit = math.inf if is_data else _MAX_INLINE_SVG_BYTES if media_type == _SVG else _MAX_INLINE_BYTES
        if media_type != _SVG and (
            len(body) <= 2 * limit or 0 < picture.width * picture.height <= _MAX_INLINE_PIXELS
        ):
            work = partial(fitted, body, Fit(picture.width, picture.height, self._images), self._accept)
            if may_change(file.headers) and (smaller := await self._worker.run(work, is_slow=True)):
                media_type, body = smaller.media_type, smaller.body
        is_suitable = re.fullmatch(r"image/[\w.+-]+", media_type) and len(body) <= limit
        return _data_url(media_type, body) if is_suitable else ""

    def _address_of(self, picture: Picture) -> str:
        url, mark, fragment = picture.url.partition("#")
        file = self._find(url)
        is_drawn = file.headers.media_type == _SVG if file else url.endswith(".svg")
        if not is_drawn:
            url = Fit(picture.width, picture.height, self._images).added_to(url)
        # These alone could end an attribute or a CSS string, and browsers escape most of them anyway.
        return re.sub(r'["<>\\\s]', lambda found: quote(found[0]), url + mark + fragment)

    def _find(self, url: str) -> File | None:
        if not url.startswith("data:"):
            return self._loads.files.get(url)
        with suppress(ValueError), DataHandler().data_open(DataRequest(url)) as opened:
            return File(Headers([("content-type", opened.headers.get_content_type())]), opened.read())
        return None


def _data_url(media_type: str, body: bytes) -> str:
    if media_type == _SVG:
        # As text, it is coded with the rest of the page.
        return f"data:{media_type},{quote(body, ' /:=,;()-')}"
    return f"data:{media_type};base64,{b64encode(body).decode()}"
