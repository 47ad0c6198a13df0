"""The files in a form's body, and which of them the SSI has already from an earlier attempt at that form."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import BinaryIO, NamedTuple

from cachetools import TTLCache
from msgspec import Struct

from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import parse_or_opaque
from wire_protocol.http import Body, Request
from wire_protocol.messages import KEPT_UPLOAD_S, MIN_EXCERPT_BYTES, NAME_BYTES, Excerpt
from wire_protocol.transfer import HeldRun

_FILES = 200


class SentFile(Struct, frozen=True, array_like=True):
    """A file, by the name of its bytes, and where it lies in an upload."""

    name: bytes
    upload_name: bytes
    offset: int
    size: int
    is_jpeg: bool = False


class Upload(NamedTuple):
    """A form's body as it is about to be sent."""

    size: int
    files: list[SentFile]
    held: list[tuple[SentFile, SentFile]]
    """Files of this upload, each with its place in an earlier one that the SSI should have."""

    @property
    def new_bytes(self) -> int:
        return self.size - sum(file.size for file, _ in self.held)

    def held_runs(self, read: Callable[[range], Body], start: int = 0) -> list[HeldRun]:
        """For a body that is sent from `start` on. `read` gives a stretch of it, should the SSI lack that after all."""
        return [
            HeldRun(
                file.offset - start,
                Excerpt(earlier.upload_name, earlier.offset, file.size),
                partial(read, range(file.offset, file.offset + file.size)),
            )
            for file, earlier in self.held
            if file.offset >= start
        ]


class SentFiles:
    """Remembers one person's lately uploaded files, for a little less long than the SSI keeps them."""

    def __init__(self) -> None:
        self._files: TTLCache[tuple[str, bytes], SentFile] = TTLCache(_FILES, KEPT_UPLOAD_S * 0.9)

    async def examine(
        self, request: Request, site: str, body: BinaryIO, known: Iterable[SentFile] = ()
    ) -> Upload:
        """The SSI keeps the `known` files for longer, since they were in a queued form that did not get through."""
        size = Span.of(body).length
        files = await asyncio.to_thread(files_in, request, body) if size >= MIN_EXCERPT_BYTES else []
        by_name = {file.name: file for file in known}
        pairs = ((file, by_name.get(file.name) or self._files.get((site, file.name))) for file in files)
        return Upload(size, files, [(file, earlier) for file, earlier in pairs if earlier])

    def note(self, site: str, files: Iterable[SentFile]) -> None:
        self._files.update({(site, file.name): file for file in files})

    def forget(self, upload_name: bytes) -> None:
        for key in [key for key, file in self._files.items() if file.upload_name == upload_name]:
            self._files.pop(key, None)


def files_in(request: Request, body: BinaryIO) -> list[SentFile]:
    """Returns the files in a form's body that are large enough to be worth remembering."""
    submission = parse_or_opaque(request.method, request.url, request.headers.get("content-type"), body)
    spans = [each.content for each in submission.fields if each.filename is not None]
    spans = [span for span in spans if span.length >= MIN_EXCERPT_BYTES]
    upload_name = name_of_span(Span.of(body)) if spans else b""
    return [
        SentFile(name_of_span(span), upload_name, span.offset, span.length, is_jpeg(span)) for span in spans
    ]


def is_jpeg(span: Span) -> bool:
    return span.read(3) == b"\xff\xd8\xff"


def name_of_span(span: Span) -> bytes:
    digest = hashlib.sha256()
    for chunk in span.chunks():
        digest.update(chunk)
    return digest.digest()[:NAME_BYTES]
