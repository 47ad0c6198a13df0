"""Header reduction: a message is compressed against the earlier messages of its own context.

A context is one site, as reached from one site, so nothing that one site says shortens what another says. Cookies
and credentials never meet the compressor: each is either new and sent as it is, or known and sent as a number. A
guess at one therefore shortens a message only if all of it is right.
"""

from collections import OrderedDict
from typing import Any, Union

import msgspec
import zstandard

from wire_protocol.coding import varints
from wire_protocol.frames import MAX_PAYLOAD_BYTES, ProtocolError, read_varint
from wire_protocol.http import SECRET_FIELD, Headers
from wire_protocol.messages import Message
from wire_protocol.preset import PRESET

CONTEXTS = 63
HISTORY_BYTES = 8192
SECRETS = 127
MAX_KEPT_SECRET_BYTES = 8192
# The rest of a frame is for what coding can add.
MAX_MESSAGE_BYTES = MAX_PAYLOAD_BYTES * 3 // 4

_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS
_ANY_MESSAGE: Any = Union[tuple(Message.__subclasses__())]  # noqa: UP007


def _parameters(level: int) -> zstandard.ZstdCompressionParameters:
    return zstandard.ZstdCompressionParameters.from_level(
        level, format=_FORMAT, window_log=15, hash_log=13, chain_log=13, min_match=3, write_content_size=False
    )


_THOROUGH, _QUICK = _parameters(16), _parameters(1)


class _Context:
    def __init__(self, number: int) -> None:
        self.number = number
        self.history = b""
        self.secrets: dict[int, str] = {}
        self._next_slot = 0

    def dictionary(self) -> zstandard.ZstdCompressionDict:
        return zstandard.ZstdCompressionDict(PRESET + self.history, zstandard.DICT_TYPE_RAWCONTENT)

    def remember(self, packed: bytes, new_secrets: list[str]) -> None:
        self.history = (self.history + packed)[-HISTORY_BYTES:]
        for secret in new_secrets:
            if len(secret) <= MAX_KEPT_SECRET_BYTES:
                self.secrets[self._next_slot + 1] = secret
                self._next_slot = (self._next_slot + 1) % SECRETS


def _pack(message: Message, slots: dict[str, int] | None, new_secrets: list[str]) -> bytes:
    def slot_of(secret: str) -> int:
        if not (slot := slots.get(secret, 0) if slots else 0):
            new_secrets.append(secret)
        return slot

    def flatten(headers: Headers) -> list[str | list[int]]:
        flat: list[str | list[int]] = []
        for name, value in headers:
            if slots is not None and SECRET_FIELD.search(name):
                pieces = value.split("; ") if name.lower() == "cookie" else [value]
                flat += name, [slot_of(piece) for piece in pieces]
            else:
                flat += name, value
        return flat

    return msgspec.msgpack.encode(message, enc_hook=flatten)


def fits(message: Message) -> bool:
    return len(_pack(message, None, [])) <= MAX_MESSAGE_BYTES


class MessageEncoder:
    def __init__(self) -> None:
        self._contexts: OrderedDict[str, _Context] = OrderedDict()

    def encode(self, message: Message, context_key: str, *, thorough: bool = True) -> tuple[bytes, int]:
        """The payload of a MESSAGE frame, and its weight in flow control. With no key it is not compressed."""
        if not context_key:
            packed = _pack(message, None, [])
            return b"\0" + packed, len(packed)
        is_new = context_key not in self._contexts
        if is_new:
            is_full = len(self._contexts) == CONTEXTS
            number = self._contexts.popitem(last=False)[1].number if is_full else len(self._contexts) + 1
            self._contexts[context_key] = _Context(number)
        self._contexts.move_to_end(context_key)
        context = self._contexts[context_key]
        new_secrets: list[str] = []
        packed = _pack(message, {secret: slot for slot, secret in context.secrets.items()}, new_secrets)
        compressor = zstandard.ZstdCompressor(
            dict_data=context.dictionary(), compression_params=_THOROUGH if thorough else _QUICK
        )
        literals = b"".join(varints.pack(len(secret)) + secret.encode("latin-1") for secret in new_secrets)
        payload = varints.pack(context.number << 1 | is_new) + varints.pack(len(new_secrets)) + literals
        payload += compressor.compress(packed)
        context.remember(packed, new_secrets)
        return payload, len(packed)


class MessageDecoder:
    def __init__(self) -> None:
        self._contexts: dict[int, _Context] = {}
        self._decoder = msgspec.msgpack.Decoder(_ANY_MESSAGE, dec_hook=self._headers)
        self._known: dict[int, str] = {}
        self._unused: list[str] = []
        self._secret_bytes = 0

    def decode(self, payload: bytes) -> tuple[Message, int]:
        try:
            return self._decode(payload)
        except (msgspec.DecodeError, zstandard.ZstdError, LookupError, UnicodeError, RecursionError) as error:
            raise ProtocolError(f"malformed message: {error}") from None

    def _decode(self, payload: bytes) -> tuple[Message, int]:
        label, at = read_varint(payload)
        self._secret_bytes = 0
        if not label:
            self._known, self._unused = {}, []
            return self._decoder.decode(payload[at:]), len(payload) - at
        if label & 1 and label >> 1 <= CONTEXTS:
            self._contexts[label >> 1] = _Context(label >> 1)
        context = self._contexts[label >> 1]
        count, at = read_varint(payload, at)
        new_secrets = []
        for _ in range(count):
            size, at = read_varint(payload, at)
            new_secrets.append(payload[at : at + size].decode("latin-1"))
            at += size
        decompressor = zstandard.ZstdDecompressor(context.dictionary(), 1 << 20, _FORMAT)
        reader = decompressor.stream_reader(payload[at:])
        packed = b""
        while chunk := reader.read(16384):
            packed += chunk
            if len(packed) > MAX_PAYLOAD_BYTES:
                raise ProtocolError(f"a message unpacks to over {MAX_PAYLOAD_BYTES} bytes")
        self._known, self._unused = context.secrets, new_secrets[::-1]
        message = self._decoder.decode(packed)
        context.remember(packed, new_secrets)
        return message, len(packed)

    def _headers(self, _: type, flat: Any) -> Headers:
        names = msgspec.convert(flat, list[str | list[int]])[::2]
        values = [value if isinstance(value, str) else self._secret(value) for value in flat[1::2]]
        headers = Headers(zip(msgspec.convert(names, list[str]), values, strict=True))
        headers.to_bytes()  # Refuses text that is not Latin-1.
        return headers

    def _secret(self, slots: list[int]) -> str:
        pieces = [self._known[slot] if slot else self._unused.pop() for slot in slots]
        self._secret_bytes += sum(map(len, pieces))
        if self._secret_bytes > 8 * MAX_PAYLOAD_BYTES:
            raise ValueError("its cookies are too long")
        return "; ".join(pieces)
