"""Finds the records of an archive, in whatever it is packed, and reads on after damage.

No file is mapped, since a memory stick that is pulled out would then kill the process.
"""

import base64
import hashlib
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from wire_protocol.http import MAX_HEAD_BYTES, Headers

CHUNK_BYTES = 256 * 1024
_GZIP = b"\x1f\x8b\x08"
_ZIP = b"PK\x03\x04"
_UNREAD_PACKINGS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x5d\x2a\x4d\x18": "zstd",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
}
_MEMBER_NAME = re.compile(r"(?!__MACOSX/).*\.w?arc(\.gz)?", re.IGNORECASE)
_WARC_LINE = re.compile(rb"WARC/[01]\.\d+\r*\n")
# The second version of ARC has five more fields ahead of the length.
_ARC_LINE = re.compile(
    rb"(?m)^([a-z]+:[^\r\n]{1,8000}?) [\da-fA-F.:-]+ (\d{12,17}) (\S*)(?: [^\r\n]{0,2000})? (\d+)\r?\n"
)
_FIELD = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+)[ \t]*:(.*)", re.DOTALL)
_RECORD_END = re.compile(rb"\r\n\r\n(WARC/|\Z)")
_SLACK_BYTES = 8
_MAX_LINE_BYTES = 16 * 1024

type NewFile = Callable[[], IO[bytes]]
"""Makes a temporary file."""


@dataclass
class Record:
    """One record, which can be read until the next is asked for. An ARC record is given the fields of a WARC one."""

    fields: Headers
    block: "Span"
    place: str
    is_vouched_for: bool
    """The checksum of its compression has held, so it is as its writer left it, whatever its digests say."""
    needs_digest: bool
    """There is damage in it or next to it, so only a digest can show that it is sound."""
    likely_end: int | None = None
    """Where the block seems to end, if that is a few bytes from where its length says."""
    is_damaged: bool = False
    """Its reader sets this, and the search for the next record then begins inside this one."""

    @property
    def target(self) -> str:
        return address_in(self.fields.get("warc-target-uri"))


class Span:
    """Reads a stretch of a file."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self.file, self.at, self.end = file, start, end

    def rest(self) -> "Span":
        return Span(self.file, self.at, self.end)

    def read(self, size: int = -1) -> bytes:
        return self._take(self.file.read, size)

    def readline(self, size: int = MAX_HEAD_BYTES) -> bytes:
        return self._take(self.file.readline, size)

    def _take(self, read: Callable[[int], bytes], size: int) -> bytes:
        self.file.seek(self.at)
        data = read(self.end - self.at if size < 0 else min(size, self.end - self.at))
        self.at += len(data)
        return data


def address_in(value: str) -> str:
    """Some writers put an address in angle brackets, and some leave letters in it that should be escaped."""
    with suppress(UnicodeError):
        value = value.encode("latin-1").decode()
    return value.removeprefix("<").removesuffix(">")


def read_fields(span: Span) -> Headers:
    """Up to the empty line, with each value's bytes as they are. A line that is no field is passed over."""
    lines, limit = list[str](), span.at + MAX_HEAD_BYTES
    while line := span.readline().decode("latin-1").rstrip("\r\n"):
        if span.at > limit:
            raise ValueError
        if line[0] in " \t" and lines:
            lines[-1] += " " + line.lstrip(" \t")
        else:
            lines.append(line)
    fields = filter(None, map(_FIELD.fullmatch, lines))
    return Headers((found[1], found[2].strip(" \t")) for found in fields if not re.search("[\0\r]", found[2]))


def digest_in(label: str) -> tuple[str, bytes] | None:
    """The algorithm and the digest, which writers spell in base 16, 32 or 64. None if it cannot be checked."""
    name, _, text = label.partition(":")
    if (name := name.strip().lower().replace("-", "")) not in ("md5", "sha1", "sha256", "sha512"):
        return None
    text = text.strip().rstrip("=")
    decoders: list[Callable[[], bytes]] = [
        lambda: bytes.fromhex(text),
        lambda: base64.b32decode(text + "=" * (-len(text) % 8), casefold=True),
        lambda: base64.urlsafe_b64decode(text + "=" * (-len(text) % 4)),
    ]
    for decode in decoders:
        with suppress(ValueError):
            if len(digest := decode()) == hashlib.new(name).digest_size:
                return name, digest
    return None


def damaged(place: str, url: str = "") -> str:
    return f"The record at {place}{f' ({url})' if url else ''} is damaged."


def records_in(file: IO[bytes], new_file: NewFile) -> Iterator[Record | str]:
    """Each record, and a sentence for each that cannot be read."""
    start = _bytes_at(file, 0, 8)
    if packing := next((name for mark, name in _UNREAD_PACKINGS.items() if start.startswith(mark)), None):
        yield f"It is compressed with {packing}. Unpack it first."
    elif start.startswith(_ZIP):
        yield from _in_zip(file, new_file)
    else:
        yield from _in_archive(file, new_file, "")


def _in_zip(file: IO[bytes], new_file: NewFile) -> Iterator[Record | str]:
    """A WACZ file is a ZIP of WARC files, with indexes and lists that are not needed here."""
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        yield "It is a WACZ or ZIP file whose end is missing. Copy it again."
        return
    for name in filter(_MEMBER_NAME.fullmatch, archive.namelist()):
        with new_file() as member:
            try:
                with archive.open(name) as packed:
                    shutil.copyfileobj(packed, member, CHUNK_BYTES)
            except (zipfile.BadZipFile, zlib.error, EOFError):
                yield f"{name} is damaged."
            except (RuntimeError, NotImplementedError):
                yield f"{name} is locked with a password, or packed in a way that is not known."
            yield from _in_archive(member, new_file, f" of {name}")


def _in_archive(file: IO[bytes], new_file: NewFile, suffix: str) -> Iterator[Record | str]:
    first = _find(file, re.compile(_GZIP + rb"|WARC/[01]\.|filedesc:"), 0)
    is_gzipped = first is not None and _bytes_at(file, first, 3) == _GZIP
    if not is_gzipped:
        yield from _in_plain(file, f"byte @{suffix}", is_vouched_for=False)
        return
    at: int | None = 0
    while at is not None and _bytes_at(file, at, 64).strip(b"\0\r\n"):
        with new_file() as plain:
            end, is_cut_off = _unpack(file, at, plain)
            place = f"byte {at:,}{suffix}"
            found = _in_plain(plain, place, is_vouched_for=end is not None)
            if end is not None:
                yield from found
            else:
                yield from _salvaged(found, place, is_cut_off)
        at = _find(file, re.compile(_GZIP), at + 1) if end is None else end


def _salvaged(found: Iterator[Record | str], place: str, is_cut_off: bool) -> Iterator[Record | str]:
    """What a stream gave before it broke off is sound, but one that fails its checksum may be wrong anywhere."""
    has_told = False
    for record in found:
        if isinstance(record, Record):
            record.needs_digest |= not is_cut_off
            yield record
            has_told |= record.is_damaged
    if not has_told:
        yield damaged(place)


def _unpack(file: IO[bytes], at: int, plain: IO[bytes]) -> tuple[int | None, bool]:
    """Unpacks the gzip member at `at`, and any that go on with its last record.

    Returns where they end, or else None and whether that is because the file does.
    """
    while True:
        decoder = zlib.decompressobj(wbits=31)
        file.seek(at)
        try:
            while not decoder.eof:
                if not (data := decoder.unconsumed_tail or file.read(CHUNK_BYTES // 8)):
                    plain.write(decoder.flush())
                    return None, True
                plain.write(decoder.decompress(data, CHUNK_BYTES))
        except zlib.error:
            return None, False
        at = file.tell() - len(decoder.unused_data)
        if not _goes_on(file, at):
            return at, False


def _goes_on(file: IO[bytes], at: int) -> bool:
    """Whether the member here begins inside a record, as when a file is compressed in blocks of one size."""
    try:
        start = zlib.decompressobj(wbits=31).decompress(_bytes_at(file, at, 4096), _MAX_LINE_BYTES)
    except zlib.error:
        return False
    return bool(start) and not _starts_record(start)


def _starts_record(data: bytes) -> bool:
    data = data.lstrip(b"\r\n")
    return bool(_WARC_LINE.match(data) or _ARC_LINE.match(data))


def _in_plain(file: IO[bytes], place: str, *, is_vouched_for: bool) -> Iterator[Record | str]:
    """The first @ in `place` stands for a record's offset."""

    def place_of(at: int) -> str:
        return place.replace("byte @", f"byte {at:,}", 1)

    size, mark = file.seek(0, 2), _WARC_LINE
    at: int | None = 0
    while at is not None and at < size:
        span = Span(file, at, size)
        if not (line := span.readline(_MAX_LINE_BYTES)).strip(b"\0\r\n "):
            at = span.at if line else None
            continue
        mark = _ARC_LINE if not at and _ARC_LINE.match(line) else mark
        try:
            fields = _head_of(line, span)
            end = span.at + _length_in(fields)
        except ValueError:
            yield damaged(place_of(at))
            at = _find(file, mark, at + 1)
            continue
        after = _bytes_at(file, min(end, size), _MAX_LINE_BYTES)
        is_closed = not after.strip(b"\0\r\n") or after.startswith(b"\r\n\r\n") or _starts_record(after)
        record = Record(
            fields, Span(file, span.at, end), place_of(at), is_vouched_for and is_closed, not is_closed
        )
        near = max(span.at, min(end, size) - _SLACK_BYTES)
        if (
            found := _RECORD_END.search(_bytes_at(file, near, 4 * _SLACK_BYTES))
        ) and near + found.start() != end:
            record.likely_end = near + found.start()
        if end > size:
            yield damaged(record.place, record.target)
        else:
            yield record
        if end > size or record.is_damaged:
            at = _find(file, mark, end if is_closed and end <= size else at + 1)
        else:
            at = end if is_closed else _find(file, mark, end)


def _head_of(line: bytes, span: Span) -> Headers:
    if _WARC_LINE.fullmatch(line):
        return read_fields(span)
    if not (found := _ARC_LINE.fullmatch(line)):
        raise ValueError
    url, date, content_type, length = (each.decode("latin-1") for each in found.groups())
    names = "WARC-Type", "WARC-Target-URI", "WARC-Date", "Content-Type", "Content-Length"
    kind = "warcinfo" if url.startswith("filedesc:") else "response"
    return Headers(zip(names, (kind, url, date, content_type, length), strict=True))


def _length_in(fields: Headers) -> int:
    if fields.content_length is None:
        raise ValueError
    return fields.content_length


def _bytes_at(file: IO[bytes], at: int, size: int) -> bytes:
    file.seek(at)
    return file.read(size)


def _find(file: IO[bytes], mark: re.Pattern[bytes], at: int) -> int | None:
    # The byte before is read too, so that the middle of a line is not taken for its start.
    while len(chunk := _bytes_at(file, at - (back := min(at, 1)), CHUNK_BYTES + _MAX_LINE_BYTES)) > back:
        if found := mark.search(chunk, back):
            return at - back + found.start()
        at += CHUNK_BYTES
    return None
