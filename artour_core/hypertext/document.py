"""Reading a document's bytes as a browser does."""

import re
import time

import webencodings

from artour_core.hypertext import dom
from artour_core.hypertext.encodings import decode_document
from wire_protocol.http import Headers, parse_content_type

# Parsing is quadratic when stray end tags meet thousands of unclosed elements, and cannot be
# interrupted. So a page with this many tags is first tried in pieces, and cut where the time runs out.
_MANY_TAGS = 10_000
_TRIAL_CPU_S = 0.5
_TRIAL_PIECE_BYTES = 8192

# The starts that a browser takes for HTML when no type is named (MIME Sniffing Standard, section 7.1).
_HTML_START = re.compile(
    rb"\s*<(!--|!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)",
    re.IGNORECASE,
)
_UNKNOWN_TYPES = ("", "unknown/unknown", "application/unknown")
SNIFFED_BYTES = 512


def encoding_named(label: str) -> str | None:
    """The standard name of an encoding, if it is one that browsers know."""
    encoding = label.isascii() and webencodings.lookup(label)
    return encoding.name if encoding else None


def charset_of(content_type: str) -> str | None:
    """The encoding that a Content-Type names, if it is one that browsers know."""
    return encoding_named(parse_content_type(content_type)[1])


def media_type_of(content_type: str) -> str:
    return parse_content_type(content_type)[0]


def is_open_to_sniffing(headers: Headers) -> bool:
    """Whether a browser would go by a page's first bytes to tell what it is."""
    is_forbidden = headers.tokens("x-content-type-options")[:1] == ["nosniff"]
    return headers.media_type in _UNKNOWN_TYPES and not is_forbidden and "content-encoding" not in headers


def with_sniffed_type(headers: Headers, start: bytes) -> Headers:
    """Labels a page as HTML if a browser would take it for that, so that no later reader has to guess."""
    is_html = is_open_to_sniffing(headers) and _HTML_START.match(start[:SNIFFED_BYTES])
    return headers.with_value("Content-Type", "text/html") if is_html else headers


def decoded(body: bytes, content_type: str) -> str:
    """Any text: by its byte order mark, else by the charset named, else by what its bytes look like."""
    if charset := charset_of(content_type):
        return decode_document(body, charset)[0]
    return body.decode(dom.detect(body).codec or "utf-8", "replace").removeprefix("\ufeff")


def parse(body: bytes, content_type: str) -> dom.Document:
    """The tree that a browser with scripts on would build."""
    charset = charset_of(content_type)
    if body.count(b"<") > _MANY_TAGS:
        body = body[: _affordable_bytes(body, charset)]
    return dom.parse(body, encoding=charset, detect_encoding=True, positions=False, scripting=True)


def _affordable_bytes(body: bytes, charset: str | None) -> int:
    encoding = dom.parse(body[:1024], encoding=charset).encoding or "utf-8"
    parser = dom.IncrementalParser(encoding=encoding, positions=False)
    # This parser has scripts off, and reads <noframes> as one with scripts on reads <noscript>.
    trial = body.lower().replace(b"noscript", b"noframes")
    deadline_s = time.thread_time() + _TRIAL_CPU_S
    for start in range(0, len(trial), _TRIAL_PIECE_BYTES):
        parser.feed(trial[start : start + _TRIAL_PIECE_BYTES])
        if time.thread_time() > deadline_s:
            return start
    return len(body)
