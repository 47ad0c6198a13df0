"""Frames: the bytes inside TLS. docs/protocol.md describes them."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from wire_protocol.coding import varints

MAX_PAYLOAD_BYTES = 1024 * 1024
_MAX_VARINT_BYTES = 9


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


class Frame(NamedTuple):
    kind: Kind
    stream_id: int
    payload: bytes = b""

    def encode(self) -> bytes:
        return varints.pack(self.stream_id << 3 | self.kind, len(self.payload)) + self.payload


def read_varint(data: bytes, at: int = 0) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends."""
    if found := _read_varint(data, at):
        return found
    raise ProtocolError("a frame ends in the middle of a number")


def _read_varint(data: bytes | bytearray, at: int) -> tuple[int, int] | None:
    number = 0
    for count, byte in enumerate(data[at : at + _MAX_VARINT_BYTES]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    if len(data) - at >= _MAX_VARINT_BYTES:
        raise ProtocolError(f"a number is longer than {_MAX_VARINT_BYTES} bytes")
    return None


class FrameReader:
    def __init__(self, max_payload_bytes: int = MAX_PAYLOAD_BYTES) -> None:
        self.max_payload_bytes = max_payload_bytes
        self._buffer = bytearray()

    @property
    def is_mid_frame(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        while (label := _read_varint(self._buffer, 0)) and (length := _read_varint(self._buffer, label[1])):
            size, start = length
            if size > self.max_payload_bytes:
                raise ProtocolError(f"a frame of {size} bytes is over the limit of {self.max_payload_bytes}")
            if len(self._buffer) < start + size:
                return
            payload = bytes(self._buffer[start : start + size])
            del self._buffer[: start + size]
            yield Frame(Kind(label[0] & 7), label[0] >> 3, payload)
