"""A PPMd (variant H) stream whose model has first learnt a primer that both ends hold.

The library cannot load a model. So both ends code the primer, and what that writes is left
off the wire; the receiver then decodes those same bytes to bring its decoder to that state.

- A `PPMD` decoder holds up to 32 MiB and one thread from its first bytes until its last, or until it is dropped.
- The receiver passes over the primer twice, because pyppmd cannot hand an encoder's model to a decoder.
- The PPMd encoder holds Python's interpreter lock, so it is called with 8 KiB at a time. The decoder releases the
  lock.
"""

import pyppmd

from wire_protocol.coding import varints

MODEL_BYTES = 32 << 20
MAX_ORDER = 32
MAX_PRIMER_KIB = 1024
MAX_TEXT_BYTES = 16 << 20
# The encoder holds the interpreter's lock, so it is given about a millisecond of work at a time.
_SLICE_BYTES = 8192
# The range decoder refuses to start on less.
_START_BYTES = 5


def _write(encoder: pyppmd.Ppmd7Encoder, text: bytes) -> bytes:
    return b"".join(encoder.encode(text[i : i + _SLICE_BYTES]) for i in range(0, len(text), _SLICE_BYTES))


def _primer(reference: bytes, primer_kib: int) -> bytes:
    return reference[max(0, len(reference) - 1024 * primer_kib) :]


def encode(text: bytes, order: int, reference: bytes = b"", primer_kib: int = 0) -> bytes:
    """Codes `text` after learning the last `primer_kib` of `reference`."""
    encoder = pyppmd.Ppmd7Encoder(order, MODEL_BYTES)
    _write(encoder, _primer(reference, primer_kib))
    header = varints.pack(order, primer_kib, len(text))
    return b"".join([header, _write(encoder, text), encoder.flush(endmark=False)])


class Decoder:
    def __init__(self, reference: bytes = b"") -> None:
        self._reference = reference
        self._model: pyppmd.Ppmd7Decoder | None = None
        self._pending = b""
        self._primer_bytes = 0
        self._owed_bytes = 0

    def feed(self, chunk: bytes) -> bytes:
        if self._model and not self._owed_bytes:
            return b""
        self._pending += chunk
        self._model = self._model or self._start()
        if not self._model:
            return b""
        text: bytes = self._model.decode(self._pending, self._owed_bytes)
        self._pending = b""
        self._owed_bytes -= len(text)
        skipped = min(self._primer_bytes, len(text))
        self._primer_bytes -= skipped
        return text[skipped:]

    def _start(self) -> pyppmd.Ppmd7Decoder | None:
        header = varints.unpack(self._pending, 0, 3)
        if not header or len(self._pending) < header[1] + _START_BYTES:
            return None
        (order, primer_kib, text_bytes), end = header
        if not 2 <= order <= MAX_ORDER or primer_kib > MAX_PRIMER_KIB or text_bytes > MAX_TEXT_BYTES:
            raise ValueError("the PPMd header is out of range")
        primer = _primer(self._reference, primer_kib)
        self._pending = _write(pyppmd.Ppmd7Encoder(order, MODEL_BYTES), primer) + self._pending[end:]
        self._primer_bytes = len(primer)
        self._owed_bytes = len(primer) + text_bytes
        return pyppmd.Ppmd7Decoder(order, MODEL_BYTES)
