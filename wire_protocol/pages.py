"""How a device asks for a lighter form of a page, and how the SSI says what it has sent. See docs/protocol.md.

Both go in one header field, so a wish follows its request through redirects, the queue and the cache.
The field never reaches an origin.
"""

import re
from typing import Annotated, Literal, NamedTuple
from urllib.parse import quote, unquote

import msgspec
from msgspec import Meta, Struct

from wire_protocol.http import Headers
from wire_protocol.messages import Images

type PageForm = Literal["full", "lite", "text"]

PAGE_FIELD = "artour-page"
PHONES_BELOW_PX = 700
_FIT = re.compile(r"[?&]artour-fit=(\d{1,4})x(\d{1,4})-(original|lean|tiny|off)$")


class Wish(Struct, frozen=True, omit_defaults=True):
    """In a request. One for a full page, or for a picture or a font of one, asks the SSI to be sparing."""

    form: PageForm
    width: Annotated[int, Meta(ge=240, le=4000)] = 1280
    """Of the browser's window, in CSS pixels."""
    images: Images = "tiny"
    is_queued: bool = False
    """Nobody is waiting for it, so it may wait for its turn to be drawn for as long as that takes."""
    held: str = ""
    """From a `Label`. It asks for the very reply that the lighter form was made from."""
    paths: str = ""
    """The cookies that are limited to a path, as a query string of names and paths."""

    @property
    def screen_px(self) -> int:
        """The most pixels across that are worth sending. Phones pack theirs more closely."""
        return self.width * (2 if self.width < PHONES_BELOW_PX else 1)


class Label(Struct, frozen=True, omit_defaults=True):
    """In a response to a wish. "fontless" stands in for a font that was left out."""

    form: Literal["full", "lite", "text", "fontless"]
    width: int = 0
    full_bytes: int = 0
    """About what the full page would cost, or zero if that is not known."""
    held: str = ""
    """Names the reply that it was made from, which the SSI holds for a while."""
    why: str = ""
    """What kept it from being drawn, as the end of a sentence. Empty if nothing did, or if it is not meant to be."""
    is_starved: bool = False
    """Its scripts tried to POST to their site, which drawing does not allow, so part of it may be missing."""


def with_field(headers: Headers, value: Wish | Label) -> Headers:
    parameters = msgspec.to_builtins(value)
    words = [parameters.pop("form"), *(f"{key}={quote(str(each))}" for key, each in parameters.items())]
    return headers.with_value(PAGE_FIELD, "; ".join(words))


def wish_in(headers: Headers) -> Wish | None:
    return _read(headers, Wish)


def label_in(headers: Headers) -> Label | None:
    return _read(headers, Label)


def answers_wish(request: Headers, response: Headers) -> bool:
    """Whether a response is in the form that a request wishes for, or is all that the SSI could make of it."""
    if PAGE_FIELD not in request and PAGE_FIELD not in response:
        return True
    wish, label = wish_in(request), label_in(response)
    if not label:
        return not wish or wish.form == "full" or not response.is_html or "location" in response
    if label.form in ("full", "fontless"):
        return label.form == "full" or wish is not None
    return wish is not None and label.form == wish.form and label.width in (0, wish.width)


def changed_form_of(response: Headers) -> str:
    """Empty if the body is the site's own."""
    label = label_in(response)
    return label.form if label and label.form != "full" else ""


def _read[T](headers: Headers, kind: type[T]) -> T | None:
    if PAGE_FIELD not in headers:
        return None
    form, *parameters = headers.get(PAGE_FIELD).split("; ")
    pairs = {key: unquote(value) for key, _, value in (each.partition("=") for each in parameters)}
    try:
        return msgspec.convert(pairs | {"form": form}, kind, strict=False)
    except msgspec.ValidationError:
        return None


class Fit(NamedTuple):
    """The box that a picture of a lite page has to cover. It is written at the end of the picture's own URL."""

    width: int
    height: int
    """Zero for both keeps the picture's size."""
    images: Images

    def added_to(self, url: str) -> str:
        box = f"{min(self.width, 9999)}x{min(self.height, 9999)}"
        return f"{url}{'&' if '?' in url else '?'}artour-fit={box}-{self.images}"


def split_fit(url: str) -> tuple[str, Fit | None]:
    """The URL that the origin knows, and the box that was added to it."""
    if not (found := _FIT.search(url)):
        return url, None
    return url[: found.start()], Fit(int(found[1]), int(found[2]), msgspec.convert(found[3], Images))
