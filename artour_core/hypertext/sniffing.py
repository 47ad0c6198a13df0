"""What a body is by its bytes, for readers that want its text whatever its type claims."""

import re

from artour_core.hypertext.document import charset_of, decoded, media_type_of
from artour_core.hypertext.feeds import unpacked

_START_BYTES = 4096
_HTML = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*<(!doctype html|html|head|body|title|h1|div|table|p)[\s>]",
    re.I | re.S,
)
_XML = re.compile(r"\s*<(\?xml|rss|feed|urlset)[\s>]")
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*["{\[\]\d-])')
# Bulletins that were made for the teleprinter are framed by a few of these, and exports are padded with NULs.
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_CONTROLS_IN_TEXT = 0.02


def is_web_page(body: bytes) -> bool:
    """Whether it starts as HTML does, which no picture, sheet or script would."""
    return bool(_HTML.match(decoded(body[:_START_BYTES], "")))


def as_it_is(body: bytes, content_type: str) -> tuple[bytes, str]:
    """The body with any compression undone, and the type that its start shows. HTML and XML are taken on trust."""
    body, claimed = unpacked(body), media_type_of(content_type)
    start = decoded(body[:_START_BYTES], content_type)
    if body.startswith(b"%PDF-"):
        return body, "application/pdf"
    if len(_CONTROL.findall(start.rstrip("\0") or start)) > 2 + _CONTROLS_IN_TEXT * len(start):
        is_believable = claimed == "text/html" or re.fullmatch(r"(image|audio|video)/[\w-]+", claimed)
        return body, content_type if is_believable else "application/octet-stream"
    if _HTML.match(start) and not claimed.endswith("xml"):
        found = "text/html"
    elif _XML.match(start) and not _HTML.match(start):
        found = "application/xml"
    elif claimed in ("text/html", "application/xhtml+xml") or (
        claimed.endswith("xml") and start.lstrip()[:1] == "<"
    ):
        found = claimed
    else:
        found = "application/json" if claimed.endswith("json") or _JSON.match(start) else "text/plain"
    return body, f"{found}; charset={charset}" if (charset := charset_of(content_type)) else found
