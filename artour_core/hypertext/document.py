"""Reading a document's bytes as a browser does."""

import re
import time

import webencodings

from artour_core.hypertext import dom

# Parsing is quadratic when stray end tags meet thousands of unclosed elements, and cannot be
# interrupted. So a page with this many tags is first tried in pieces, and cut where the time runs out.
_MANY_TAGS = 10_000
_TRIAL_CPU_S = 0.5
_TRIAL_PIECE_BYTES = 8192

_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;"']+)""", re.IGNORECASE)


def charset_of(content_type: str) -> str | None:
    """The encoding that a Content-Type names, if it is one that browsers know."""
    named = _CHARSET.search(content_type)
    encoding = named and named[1].isascii() and webencodings.lookup(named[1])
    return encoding.name if encoding else None


def media_type_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def decoded(body: bytes, content_type: str) -> str:
    """For text that is not HTML: by its byte order mark, else by the charset named, else as UTF-8."""
    text: str = webencodings.decode(body, charset_of(content_type) or "utf-8")[0]
    return text


def parse(body: bytes, content_type: str) -> dom.Document:
    """The tree that a browser with scripts on would build."""
    charset = charset_of(content_type)
    if body.count(b"<") > _MANY_TAGS:
        body = body[: _affordable_bytes(body, charset)]
    return dom.parse(body, encoding=charset, positions=False, scripting=True)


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
