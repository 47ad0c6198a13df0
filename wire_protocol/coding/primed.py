"""The strongest coder for text: long copies from the bases, and primed PPMd for the rest."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources

from wire_protocol.coding import copies, ppmd, zstd

# Common idioms, which give the model a start on a site's first bodies. They are part of the wire format.
PRESETS = tuple(
    resources.files(__package__).joinpath("presets", f"{name}.txt").read_text("ascii").encode()
    for name in ("markup", "style", "script")
)
_SAMPLE_BYTES = 4096
# A full model starts again from nothing. It holds about this many bytes of text times its order.
_CAPACITY = 12_000_000
# Room beyond this is better spent on a higher order.
_MAX_PRIMER_BYTES = 400_000
# Even a text that overfills the model is best served by this order.
_MIN_ORDER = 16
_KNOWN_ANSWER = "191393a68d4d36abc074988372c6d1c0f0472b8c82c85b48c06de715e404b33f"


def encode(data: bytes, bases: Sequence[bytes], order: int, primer_bytes: int) -> bytes:
    """`order` and `primer_bytes` are upper limits, lowered to what the model can hold."""
    sample = data[:_SAMPLE_BYTES]
    preset = min(range(len(PRESETS)), key=lambda i: len(zstd.encode(sample, [PRESETS[i]], 1)))
    reference = b"".join([PRESETS[preset], *bases])
    script = copies.encode(data, reference)
    primer_kib = min(primer_bytes, len(reference), _MAX_PRIMER_BYTES) // 1024 + 1
    order = max(_MIN_ORDER, min(order, _CAPACITY // (1024 * primer_kib + len(script))))
    return bytes([preset]) + ppmd.encode(script, order, reference, primer_kib)


class Decoder:
    def __init__(self, bases: Sequence[bytes]) -> None:
        self._bases = bases
        self._stages: tuple[ppmd.Decoder, copies.Decoder] | None = None

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        if not self._stages:
            if chunk[0] >= len(PRESETS):
                raise ValueError(f"there is no preset {chunk[0]}")
            reference = b"".join([PRESETS[chunk[0]], *self._bases])
            self._stages = ppmd.Decoder(reference), copies.Decoder(reference)
            chunk = chunk[1:]
        model, expander = self._stages
        return expander.feed(model.feed(chunk))


@cache
def passes_self_test() -> bool:
    """Whether this build of PPMd, with these presets, writes and reads the bytes that others do."""
    reference, text = b"".join(PRESETS[:2]), PRESETS[2] + bytes(range(256))
    payload = ppmd.encode(text, 16, reference, ppmd.MAX_PRIMER_KIB)
    return (
        hashlib.sha256(payload).hexdigest() == _KNOWN_ANSWER and ppmd.Decoder(reference).feed(payload) == text
    )
