"""Bodies on a stream, in either direction.

A body crosses as its name alone, or as segments, each coded against bases that the receiver should hold. The
receiver passes on only blocks whose check is right. If a base is missing or a check fails, it recalls that segment,
which the sender keeps for the purpose and sends again with no bases.
"""

import asyncio
import hashlib
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import NamedTuple, Protocol

from wire_protocol.coding.coders import MAX_BASES, MAX_SEGMENT_BYTES, Coded, Coder, Decoder
from wire_protocol.failures import FailureKind
from wire_protocol.gathering import Gatherer
from wire_protocol.http import Body, FetchError, body_of, close_body
from wire_protocol.messages import REF_BYTES, Excerpt, Failure, Forget, Recall, Same, Segment, split_refs
from wire_protocol.streams import Priority, Stream

CHECK_BYTES = 6
TAIL_BYTES = 256 * 1024
TAIL_REF = bytes(REF_BYTES)
"""Names, as a base, the last TAIL_BYTES of the same body."""
_MAX_BLOCKS = 64
_BULK_AFTER_BYTES = 1024 * 1024


type BeforeEnd = Callable[[], Awaitable[None]]
"""Is awaited once all of a body's bytes have left, and before the receiver is told that there are no more."""


class Base(NamedTuple):
    ref: bytes
    data: bytes


class HeldRun(NamedTuple):
    """A stretch of a body that need not cross."""

    start: int
    excerpt: Excerpt
    again: Callable[[], Body]


class Holdings(Protocol):
    """The bodies that a receiver holds."""

    def find(self, ref: bytes) -> bytes | None: ...

    async def open(self, name: bytes) -> Body | None: ...


class BodyWriter:
    """Sends one body on a stream, as segments that are coded against what the other end holds."""

    def __init__(
        self,
        stream: Stream,
        bases: Sequence[Base] = (),
        held: Sequence[HeldRun] = (),
        *,
        keeps_whole: bool = False,
    ) -> None:
        self._held = deque(held)
        self._given_bytes = self._skipped_bytes = 0
        self._stream = stream
        self._bases = list(bases)
        self._tail = b""
        self._coded_bytes = 0
        self._runs: list[bytes] | None = [] if keeps_whole else None
        self._size = self._described_bytes = 0
        self._data_bytes_before = stream.data_bytes_sent

    @property
    def sent_bytes(self) -> int:
        """About how much of the decoded body has left."""
        left_bytes = self._stream.data_bytes_sent - self._data_bytes_before
        return self._skipped_bytes + round(
            self._described_bytes * min(1, left_bytes / max(1, self._coded_bytes))
        )

    @property
    def whole(self) -> bytes | None:
        """All that was written, if that was to be kept and is small enough to be a base."""
        return None if self._runs is None else b"".join(self._runs)

    def write_name(self, name: bytes, again: Callable[[], Body], held_bytes: int) -> None:
        self._stream.recallable.keep(again, held_bytes)
        self._stream.send(Same(name), context="")

    async def write(self, data: bytes, *, last: bool, shared_as: bytes = b"") -> None:
        start, self._given_bytes = self._given_bytes, self._given_bytes + len(data)
        while self._held and (run := self._held[0]).start < self._given_bytes:
            if run.start >= start:
                if before := data[: run.start - start]:
                    await self._write_segment(before, last=False)
                self._stream.recallable.keep(run.again, 0)
                self._stream.send(run.excerpt, context="")
                self._skipped_bytes += run.excerpt.size
            end = run.start + run.excerpt.size
            data, start = data[end - start :], end
            if end > self._given_bytes:
                return
            self._held.popleft()
        await self._write_segment(data, last=last, shared_as=shared_as)

    async def _write_segment(self, data: bytes, *, last: bool, shared_as: bytes = b"") -> None:
        pace = self._stream.conversation.pace
        self._size += len(data)
        if self._size > MAX_SEGMENT_BYTES:
            self._runs = None
        elif self._runs is not None:
            self._runs.append(data)
        bases = [*self._bases[: MAX_BASES - 1], Base(TAIL_REF, self._tail)] if self._tail else self._bases
        if pace.is_local or not data:
            coded = Coded(Coder.RAW, data, ())
        else:
            offered = [base.data for base in bases]
            coded = await pace.worker.encode(data, offered, pace.coding_bytes_per_s, pace.coders, shared_as)
            self._tail = (self._tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        blocks = min(_MAX_BLOCKS, len(coded.payload) // pace.block_bytes + 1)
        block_size = -(-len(data) // blocks)
        view = memoryview(data)
        checks = b"".join(_check(view[at : at + block_size]) for at in range(0, len(data), block_size or 1))
        refs = b"".join(bases[index].ref for index in coded.bases)
        self._stream.recallable.keep(partial(body_of, data) if refs.strip(b"\0") else None, len(data))
        self._coded_bytes += len(coded.payload)
        self._described_bytes = self._size
        if self._size > 2 * MAX_SEGMENT_BYTES:
            # No base reaches this far into a body.
            self._bases = []
        if self._coded_bytes > _BULK_AFTER_BYTES:
            self._stream.priority = max(self._stream.priority, Priority.BULK)
        segment = Segment(coded.coder, len(data), len(coded.payload), block_size, checks, refs, not last)
        self._stream.send(segment, context="")
        await self._stream.write(coded.payload)

    async def write_rest(self, gatherer: Gatherer, before_end: BeforeEnd | None = None) -> None:
        """Sends all that is left. If the source fails, the receiver is told, and FetchError is raised."""
        while not gatherer.is_finished:
            try:
                run = await gatherer.take()
            except FetchError as error:
                self._stream.send(Failure.of(error))
                raise
            await self.write(run, last=gatherer.is_finished and not before_end)
        if before_end:
            await self._stream.flush()
            await before_end()
            await self.write(b"", last=True)

    async def write_all(self, body: Body, before_end: BeforeEnd | None = None) -> None:
        gatherer = Gatherer(body, self._stream.conversation.pace.lull_s)
        try:
            await self.write_rest(gatherer, before_end)
        finally:
            gatherer.close()


async def answer_recall(stream: Stream, recall: Recall) -> None:
    source = stream.conversation.streams.get(recall.stream_id)
    if source and (again := source.recallable.get(recall.serial)):
        stream.priority = source.priority
        await BodyWriter(stream).write_all(again())
    else:
        stream.send(
            Failure(FailureKind.PROXY_INTERNAL_ERROR, "A body could not be rebuilt. Ask for it again.")
        )
    stream.end(hurry=True)


async def receive_body(stream: Stream, holdings: Holdings | None) -> AsyncGenerator[bytes]:
    tail = b""
    while True:
        message: Segment | Same | Excerpt = await stream.expect(Segment, Same, Excerpt)
        serial = stream.segments_read
        stream.segments_read += 1
        more = isinstance(message, Segment) and message.more
        async with aclosing(_read(stream, message, serial, holdings, tail)) as blocks:
            async for block in blocks:
                if more and not stream.conversation.pace.is_local:
                    tail = (tail + block[-TAIL_BYTES:])[-TAIL_BYTES:]
                yield block
        if not more and not isinstance(message, Excerpt):
            return


async def _read(
    stream: Stream, message: Segment | Same | Excerpt, serial: int, holdings: Holdings | None, tail: bytes
) -> AsyncGenerator[bytes]:
    passed_on = 0
    if isinstance(message, Excerpt):
        refs = message.name[:REF_BYTES]
        if holdings and (whole := await holdings.open(message.name)):
            async with aclosing(_excerpt_of(whole, message)) as blocks:
                async for block in blocks:
                    yield block
            return
    elif isinstance(message, Same):
        refs = message.name[:REF_BYTES]
        for wait_s in _waits(stream):
            await asyncio.sleep(wait_s)
            if holdings and (body := await holdings.open(message.name)):
                async for block in body:
                    yield block
                return
    else:
        bases = await _find_bases(stream, split_refs(message.refs), holdings, tail)
        async for block in _decode(stream, message, bases):
            passed_on += len(block)
            yield block
        if passed_on == message.size:
            return
        refs = b"".join(ref for ref, base in bases.items() if base is None) or message.refs
    if not refs or not holdings:
        raise FetchError(FailureKind.HTTP_PROTOCOL_ERROR, "A body was damaged on its way across the link.")
    if not isinstance(message, Excerpt):
        stream.conversation.notices.send(Forget(refs))
    recall = stream.conversation.open(Recall(stream.id, serial), Priority.PAGE)
    # Its bytes are spent for the same site and person.
    recall.tabs, recall.on_data_read = stream.tabs, stream.on_data_read
    recall.context, recall.party = stream.context, stream.party
    try:
        async for block in receive_body(recall, None):
            if rest := block[passed_on:]:
                yield rest
            passed_on = max(0, passed_on - len(block))
    except BaseException:
        recall.reset()
        raise
    recall.end()


async def _excerpt_of(whole: Body, excerpt: Excerpt) -> AsyncGenerator[bytes]:
    at, stop = 0, excerpt.offset + excerpt.size
    try:
        async for chunk in whole:
            if block := chunk[max(0, excerpt.offset - at) : stop - at]:
                yield block
            if (at := at + len(chunk)) >= stop:
                return
    finally:
        await close_body(whole)
    raise FetchError(
        FailureKind.HTTP_PROTOCOL_ERROR, "An excerpt runs past the end of its upload.", sent=False
    )


def _waits(stream: Stream) -> list[float]:
    """A base that crossed just before may still be on its way to the store. Waiting is cheaper than a recall."""
    pace = stream.conversation.pace
    return [0] + [0.02] * (2 + (25 if pace.is_metered else min(25, int(pace.rtt_s / 0.04))))


async def _find_bases(
    stream: Stream, refs: list[bytes], holdings: Holdings | None, tail: bytes
) -> dict[bytes, bytes | None]:
    if len(refs) > MAX_BASES:
        raise FetchError(FailureKind.HTTP_PROTOCOL_ERROR, f"A segment names {len(refs)} bases.")
    bases = {ref: tail if ref == TAIL_REF else None for ref in refs}
    for wait_s in _waits(stream):
        if not holdings or None not in bases.values():
            break
        if wait_s:
            await asyncio.sleep(wait_s)
        bases = {ref: holdings.find(ref) if base is None else base for ref, base in bases.items()}
    return bases


async def _decode(
    stream: Stream, segment: Segment, bases: dict[bytes, bytes | None]
) -> AsyncGenerator[bytes]:
    """Reads all of the segment's data, and yields blocks until one is wrong."""
    is_sound = 0 <= segment.coded_size <= segment.size <= MAX_SEGMENT_BYTES and segment.block_size >= 0
    if not is_sound or segment.coder not in stream.conversation.pace.coders:
        raise FetchError(FailureKind.HTTP_PROTOCOL_ERROR, "A segment's description is impossible.")
    found = [base for base in bases.values() if base is not None]
    decoder = Decoder(Coder(segment.coder), found, segment.size) if len(found) == len(bases) else None
    is_light = segment.coder == Coder.RAW or (segment.coder <= Coder.BROTLI and segment.size < 512 * 1024)
    pending, checks = bytearray(), segment.checks
    coded_left, left = segment.coded_size, segment.size
    start, ratio = stream.data_bytes_read, segment.size / max(1, segment.coded_size)
    stream.reading = start, ratio
    while coded_left > 0:
        chunk = await stream.receive()
        if not isinstance(chunk, bytes):
            raise FetchError(FailureKind.HTTP_PROTOCOL_ERROR, "A segment's data broke off.")
        coded_left -= len(chunk)
        if not decoder:
            continue
        feed = partial(decoder.feed, chunk, last=coded_left <= 0)
        try:
            pending += feed() if is_light else await asyncio.to_thread(feed)
        except ValueError:
            decoder = None
        while decoder and left and len(pending) >= (size := min(segment.block_size, left)):
            block = bytes(pending[:size])
            del pending[:size]
            if not size or _check(block) != checks[:CHECK_BYTES]:
                decoder = None
                break
            checks, left = checks[CHECK_BYTES:], left - size
            stream.reading = start + round((segment.size - left) / ratio), ratio
            yield block
    stream.reading = 0, 0


def _check(block: bytes | memoryview) -> bytes:
    # From the digest's end, because a ref is its start: a body that shares a ref cannot pass for that reason.
    return hashlib.sha256(block).digest()[-CHECK_BYTES:]
