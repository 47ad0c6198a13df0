"""What a browser submitted, as ordered fields that can be changed one at a time.

Parsing only notes where each field lies, so whatever is not replaced is rebuilt from its own bytes.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import BinaryIO, Literal
from urllib.parse import quote_plus, unquote_to_bytes

from python_multipart.multipart import parse_options_header

from artour_core.hypertext.encodings import decode, encode
from artour_core.hypertext.forms.spans import CHUNK_BYTES, Span

MAX_FIELDS = 50_000
MAX_HEAD_BYTES = 4096
MAX_TEXT_BYTES = 32 * 1024 * 1024
CRLF = b"\r\n"

type Kind = Literal["query", "urlencoded", "multipart", "plain", "opaque", "json"]
"""A body is "json" only once `with_strings_as_fields` has been asked to read it so."""


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    value: str | None
    """With "\\n" for line ends. None for a file, and once a submission's text passes `MAX_TEXT_BYTES`."""
    head: bytes
    """The bytes before `content`: the name and its "=", or a part's headers."""
    content: Span
    filename: str | None = None
    content_type: str = ""


@dataclass(frozen=True)
class Submission:
    """An "opaque" one, such as JSON, has no fields. The body's file must stay open while this is in use."""

    method: str
    url: str
    kind: Kind
    fields: tuple[Field, ...]
    opening: Span
    ending: Span
    boundary: bytes = b""
    encoding: str = "utf-8"

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """Every submitted name, with its values other than files."""
        values: dict[str, list[str]] = {}
        for field in self.fields:
            values.setdefault(field.name, []).extend([] if field.value is None else [field.value])
        return values

    @property
    def length(self) -> int:
        return sum(len(piece) if isinstance(piece, bytes) else piece.length for piece in self._pieces())

    def chunks(self) -> Iterator[bytes]:
        """The body, or for a GET form the query."""
        for piece in self._pieces():
            yield from [piece] if isinstance(piece, bytes) else piece.chunks()

    def in_encoding(self, encoding: str) -> "Submission":
        """The same bytes, read as a form in that encoding sends them."""
        if encoding == self.encoding:
            return self
        parts = [(field.head, field.content) for field in self.fields]
        return replace(self, encoding=encoding, fields=_read_fields(parts, self.kind, encoding))

    def with_fields(self, fields: Iterable[Field]) -> "Submission":
        changed = replace(self, fields=tuple(fields))
        if self.kind != "query":
            return changed
        query = b"".join(changed.chunks()).decode()
        return replace(changed, url=f"{self.url.partition('?')[0]}?{query}")

    def with_values(self, values: Mapping[str, str]) -> "Submission":
        """Gives each text field with one of these names that value."""
        return self.with_fields(
            self.text_field(field.name, values[field.name])
            if field.filename is None and values.get(field.name, field.value) != field.value
            else field
            for field in self.fields
        )

    def text_field(self, name: str, value: str) -> Field:
        """A new field, coded as a browser would code it for this form."""
        value = one_line_end(value)
        if self.kind == "json":
            head = next(field.head for field in self.fields if field.name == name)
            return Field(name, value, head, Span.of(json.dumps(value).encode()))
        content = self._encode(value.replace("\n", "\r\n"))
        if self.kind == "multipart":
            return self._part(Field(name, value, self._disposition(name) + CRLF * 2, Span.of(content)))
        coded_name = self._encode(name)
        if self.kind != "plain":
            coded_name, content = (quote_plus(each, "*").encode() for each in (coded_name, content))
        return Field(name, value, coded_name + b"=", Span.of(content))

    def file_field(self, name: str, filename: str, content_type: str, content: Span) -> Field:
        if self.kind != "multipart":
            raise ValueError(f"The form cannot carry a file in {name!r}: it is not multipart.")
        if not (content_type.isascii() and content_type.isprintable()):
            raise ValueError(f"{content_type!r} is not a media type.")
        head = b'%s; filename="%s"\r\nContent-Type: %s\r\n\r\n' % (
            self._disposition(name),
            self._quoted(filename),
            content_type.encode() or b"application/octet-stream",
        )
        return self._part(Field(name, None, head, content, filename, content_type))

    def _part(self, field: Field) -> Field:
        mark = b"--" + self.boundary
        if any(mark in chunk for chunk in field.content.chunks(overlap=len(mark))):
            raise ValueError(f"The value of {field.name!r} contains the form's multipart boundary.")
        return field

    def _disposition(self, name: str) -> bytes:
        return b'\r\nContent-Disposition: form-data; name="%s"' % self._quoted(name)

    def _quoted(self, text: str) -> bytes:
        return re.sub(rb'["\r\n]', lambda found: b"%%%02X" % found[0][0], self._encode(text))

    def _encode(self, text: str) -> bytes:
        return encode(text, self.encoding)

    def _pieces(self) -> Iterator[bytes | Span]:
        yield self.opening
        for index, field in enumerate(self.fields):
            if self.kind == "multipart":
                yield from (b"--" + self.boundary + field.head, field.content, CRLF)
            else:
                separator = {"plain": CRLF, "json": b""}.get(self.kind, b"&")
                yield from ((separator if index else b"") + field.head, field.content)
        yield self.ending


def one_line_end(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_submission(
    method: str, url: str, content_type: str = "", body: BinaryIO | None = None, encoding: str = "utf-8"
) -> Submission:
    """`body` is seekable. Raises ValueError for broken multipart, or more than `MAX_FIELDS` fields."""
    media_type, options = parse_options_header(content_type)
    whole, boundary = Span.of(body or b""), options.get(b"boundary", b"")
    opening = ending = Span.of(b"")
    kind: Kind
    if method == "GET":
        kind, parts = "query", _pairs(Span.of(url.partition("?")[2].encode()))
    elif media_type == b"application/x-www-form-urlencoded":
        kind, parts = "urlencoded", _pairs(whole)
    elif media_type == b"multipart/form-data":
        kind, (opening, parts, ending) = "multipart", _multipart(whole, boundary)
    elif media_type == b"text/plain" and whole.after(max(whole.length - 2, 0)).read(2) == CRLF:
        kind, parts, ending = "plain", _lines(replace(whole, length=whole.length - 2)), Span.of(CRLF)
    else:
        kind, parts, opening = "opaque", [], whole
    fields = _read_fields(parts, kind, encoding)
    return Submission(method, url, kind, fields, opening, ending, boundary, encoding)


def parse_or_opaque(method: str, url: str, content_type: str, body: BinaryIO | None) -> Submission:
    """A body that cannot be read as fields is taken whole, since it must still be kept and sent."""
    try:
        return parse_submission(method, url, content_type, body)
    except ValueError:
        return parse_submission(method, url, "", body)


type _Part = tuple[bytes, Span]


def _split(whole: Span, separator: bytes) -> list[Span]:
    pieces = list(islice(whole.split(separator), MAX_FIELDS + 1))
    if len(pieces) > MAX_FIELDS:
        raise ValueError(f"The form has more than {MAX_FIELDS:,} fields.")
    return pieces


def _cut(piece: Span, mark: bytes) -> _Part:
    head, found, _ = piece.read(MAX_HEAD_BYTES).partition(mark)
    return head + found, piece.after(len(head + found))


def _pairs(whole: Span) -> list[_Part]:
    return [_cut(piece, b"=") for piece in _split(whole, b"&")] if whole.length else []


def _lines(whole: Span) -> list[_Part]:
    """Nothing is escaped in text/plain, so a line with no "=" is taken as more of the value above it."""
    parts: list[_Part] = []
    for line in _split(whole, CRLF):
        head, content = _cut(line, b"=")
        if parts and not head.endswith(b"="):
            parts[-1] = parts[-1][0], parts[-1][1].through(line)
        else:
            parts.append((head, content))
    return parts


def _multipart(whole: Span, boundary: bytes) -> tuple[Span, list[_Part], Span]:
    mark = b"--" + boundary
    first, *pieces = _split(whole, CRLF + mark)
    if first.read(len(mark)) == mark:
        opening, pieces = Span.of(b""), [first.after(len(mark)), *pieces]
    else:
        opening = replace(first, length=first.length + len(CRLF))
    if not (boundary and pieces and pieces[-1].read(2) == b"--"):
        raise ValueError("The multipart body does not end with its boundary.")
    parts = [_cut(piece, CRLF * 2) for piece in pieces[:-1]]
    if not all(head.endswith(CRLF * 2) for head, _ in parts):
        raise ValueError(f"A part's headers do not end within {MAX_HEAD_BYTES} bytes.")
    return opening, parts, whole.after(pieces[-1].offset - len(mark))


def _read_fields(parts: list[_Part], kind: Kind, encoding: str) -> tuple[Field, ...]:
    def text(raw: bytes) -> str:
        return one_line_end(decode(_unescaped(raw) if kind in ("query", "urlencoded") else raw, encoding))

    fields, room = [], MAX_TEXT_BYTES
    for head, content in parts:
        name, filename, content_type = (
            _part_headers(head) if kind == "multipart" else (head.removesuffix(b"="), None, "")
        )
        value = None
        if filename is None and content.length <= room:
            value = text(content.read(room))
            room -= content.length
        shown_filename = None if filename is None else text(filename)
        fields.append(Field(text(name), value, head, content, shown_filename, content_type))
    return tuple(fields)


def _unescaped(raw: bytes) -> bytes:
    """Works piece by piece, since the library takes some fifty bytes of memory for each escape."""
    pieces, start = [], 0
    while start < len(raw):
        end = start + CHUNK_BYTES
        if end < len(raw) and (cut_escape := raw.rfind(b"%", end - 2, end)) >= 0:
            end = cut_escape
        pieces.append(unquote_to_bytes(raw[start:end].replace(b"+", b" ")))
        start = end
    return b"".join(pieces)


def _part_headers(head: bytes) -> tuple[bytes, bytes | None, str]:
    # Browsers escape a quote as %22 and leave backslashes alone, so MIME's rules for quoting do not apply.
    def parameter(name: bytes) -> bytes | None:
        found = re.search(rb'(?i);\s*%s=(?:"([^"]*)"|([^;\s]*))' % name, head)
        return found and (found[1] or found[2] or b"").replace(b"%22", b'"')

    content_type = re.search(rb"(?im)^content-type:[ \t]*([^\r]*)", head)
    return (
        parameter(b"name") or b"",
        parameter(b"filename"),
        content_type[1].decode("latin-1") if content_type else "",
    )
