"""Mends the head of a reply that a browser would accept, so that a strict parser can read it.

Only what that parser read is passed on, and the body is framed anew on the way to the browser. So no fault here
can make two readers disagree about where a reply ends.

A line that a browser would skip is dropped, and so is a cookie with a control byte.
"""

import re
from collections.abc import Iterable

type RawField = tuple[bytes, bytes]

STATUS_LINE_START = re.compile(rb".{0,4}?HTTP", re.IGNORECASE | re.DOTALL)
HEAD_END = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(rb"(?:/(\d)\.(\d))?[^ \r\n]* *(\d*)[^\r\n]*")
_FOLD = re.compile(rb"[\r\n]+[ \t]+")
_TOKEN = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING = (b"content-length", b"transfer-encoding")


class BadReply(Exception):
    """What the origin sent cannot be taken as a whole reply. The message is a clause that says why."""


def mended_head(head: bytes) -> bytes:
    """`head` runs from just after the "HTTP" of the status line to the blank line."""
    if b"\0" in head:
        raise BadReply("its headers hold a zero byte")
    status_line = _STATUS_LINE.match(head)
    assert status_line
    is_1_1 = (status_line[1] or b"1", status_line[2] or b"0") >= (b"1", b"1")
    lines = (line.partition(b":") for line in _FOLD.sub(b" ", head[status_line.end() :]).splitlines())
    fields = mended_fields((name, value) for name, colon, value in lines if colon)
    kept = [field for field in fields if field[0].lower() not in _FRAMING] + _framing(fields, is_1_1)
    start = b"HTTP/1.%d %d \r\n" % (is_1_1, status_from(status_line[3] or b"200"))
    return start + b"".join(b"%s: %s\r\n" % field for field in kept) + b"\r\n"


def status_from(digits: bytes) -> int:
    if not re.fullmatch(rb"0*[1-9]\d\d", digits[:20]):
        raise BadReply("its status is not a number of three digits")
    return int(digits[:20])


def mended_fields(fields: Iterable[RawField]) -> list[RawField]:
    """Without the fields that a browser skips, and with the others spelled so that any version of HTTP carries them."""
    mended = []
    for spaced_name, value in fields:
        name = spaced_name.rstrip(b" \t")
        if _CONTROL.search(value):
            if name.lower() == b"set-cookie":
                continue
            value = _CONTROL.sub(lambda found: b"%%%02X" % found[0][0], value)
        if _TOKEN.fullmatch(name):
            mended.append((name, value.strip(b" \t")))
    return mended


def _framing(fields: list[RawField], is_1_1: bool) -> list[RawField]:
    """The one field that says where the body ends, or none if it ends with the connection."""
    lengths, codings = (
        {
            each.strip().lower()
            for name, value in fields
            if name.lower() == wanted
            for each in value.split(b",")
        }
        for wanted in _FRAMING
    )
    if b"chunked" in codings and is_1_1:
        # An origin that frames a reply in two ways may mean the other (RFC 9112 section 6.1).
        return [(b"Transfer-Encoding", b"chunked"), *[(b"Connection", b"close")] * bool(lengths)]
    if len(lengths) > 1:
        raise BadReply("it states two different lengths")
    return [(b"Content-Length", length) for length in lengths if length.isdigit() and len(length) < 19]
