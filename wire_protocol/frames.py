"""Frames: the bytes inside TLS. docs/protocol.md describes them."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from wire_protocol.coding import varints

MAX_PAYLOAD_BYTES = 1024 * 1024


class ProtocolError(Exception):
    """The other end broke the protocol."""


class Kind(IntEnum):
    GREETING = 0
    ACK = 1
    MESSAGE = 2
    DATA = 3
    MORE = 4
    CREDIT = 5
    END = 6
    RESET = 7


# Indexing is several times faster than calling the enum.
_KINDS = tuple(Kind)


class Frame(NamedTuple):
    kind: Kind
    stream_id: int
    payload: bytes = b""

    def encode(self) -> bytes:
        return varints.pack(self.stream_id << 3 | self.kind, len(self.payload)) + self.payload


def read_varint(payload: bytes, at: int = 0) -> tuple[int, int]:
    """The number that starts at `at` in a whole frame's payload, and where it ends."""
    try:
        found = varints.unpack(payload, at, 1)
    except ValueError as error:
        raise ProtocolError(str(error)) from None
    if not found:
        raise ProtocolError("a frame ends in the middle of a number")
    return found[0][0], found[1]


class FrameReader:
    def __init__(self, max_payload_bytes: int = MAX_PAYLOAD_BYTES) -> None:
        self.max_payload_bytes = max_payload_bytes
        self._buffer = bytearray()

    @property
    def is_mid_frame(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        while self._buffer:
            try:
                header = varints.unpack(self._buffer, 0, 2)
            except ValueError as error:
                raise ProtocolError(str(error)) from None
            if not header:
                return
            (label, size), start = header
            if size > self.max_payload_bytes:
                raise ProtocolError(f"a frame of {size} bytes is over the limit of {self.max_payload_bytes}")
            if len(self._buffer) < start + size:
                return
            payload = bytes(self._buffer[start : start + size])
            del self._buffer[: start + size]
            yield Frame(_KINDS[label & 7], label >> 3, payload)
