"""Chooses how to code one segment of a body against bases that both ends hold, and decodes it.

The choice uses no clock. Quick zstd passes show how much there is to send and which bases help.
A stronger coder then runs only if the bytes that it should save are worth its time at both ends,
and if the sender has that time to spare.

Passes of zstd level 3 compare no base, the first and all of them. Then zstd 9, `PPMD`, Brotli 11 and zstd 19 are
each tried if the bytes that they should save are worth their estimated time at both ends, and the smallest result
is sent.

The primer (up to 400 kB) and the order (16 to 32) grow with what the payload is worth.

The time estimates are constants from one machine, so a much slower laptop spends longer decoding than the sender
assumes.

What each part earns, in payload bytes, on ten random pages each of six manuals that Debian packages:

- `PPMD` saves 18-23% against zstd and Brotli alone.
- Presets save 2-7%, and 8-10% on Django admin's scripts and stylesheets.
- Seven successive versions of a gov.uk figures page take 6.5 kB with copies before PPMd, 17.0 kB without and 7.3 kB
  with zstd 19 (one base, fully primed).

These did not pay: seven bases in place of four (within 2% either way), PPMd variant I (under 1%), Brotli's
dictionary as a primer (under 3% on eleven of twelve sets, for 12 ms a pass), and dropping repeated lines from the
primer.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from enum import IntEnum

import brotli
import pyppmd
import zstandard

from wire_protocol.coding import primed, zstd
from wire_protocol.messages import REF_BYTES

MAX_SEGMENT_BYTES = 4 << 20
MAX_BASES = 4

_MAX_REFERENCE_BYTES = 8 << 20
# Slow links are costly too, so there a byte counts for up to this many times its time on the wire.
_MAX_THRIFT = 32
# The factor grows with the square of how far a link falls short of this rate.
_THRIFT_BYTES_PER_S = 1.4e6
# An attempt may take this much longer than the time that it should save on the wire, and no more.
_MAX_DELAY_S = 0.1
# Beyond the time that it should save, a primer may take as long as this many bytes would on the wire.
_PRIMING_DELAY_BYTES = 1500
_BRIEF_WORTH_S = 0.02
_INCOMPRESSIBLE_RATIO = 0.97
# Below this, a text can be too short for zstd to shrink and still gain from a preset.
_SMALL_BYTES = 512
_LONG_BYTES = 256 << 10
_QUICK_LEVEL = 3
_SAMPLE_BYTES = 2000
_LEAST_DIGIT_SHARE = 0.1
# The shares of a payload that a primer, and that order 32 in place of 16, tend to save.
_PRIMING_GAIN = 0.2
_HIGH_ORDER_GAIN = 0.02

# Seconds for each byte of body or base, both ends together.
_QUICK_S = 2e-9
_ZSTD_9_S = 12e-9
_ZSTD_19_S = 100e-9
_BROTLI_S = 1500e-9
_PPMD_S = 200e-9
# Seconds to set up any coder but zstd.
_SETUP_S = 1e-3


class Coder(IntEnum):
    RAW = 0
    ZSTD = 1
    BROTLI = 2
    PPMD = 3
    # Release 0.1.0 offers another coder as 4, so the next one must take 5.


@dataclass(frozen=True)
class Coded:
    coder: Coder
    payload: bytes
    bases: tuple[int, ...]
    """Indexes into the offered bases, in the order that the decoder must be given them."""


def available() -> frozenset[Coder]:
    """What this end can do. A link uses the coders that both of its ends have."""
    return frozenset(Coder) - (set() if primed.passes_self_test() else {Coder.PPMD})


def link_bytes(coded: Coded) -> int:
    return len(coded.payload) + REF_BYTES * len(coded.bases)


def _byte_worth_s(bytes_per_s: float) -> float:
    return min(_MAX_THRIFT, max(1, _THRIFT_BYTES_PER_S / bytes_per_s) ** 2) / bytes_per_s


def is_brief_to_code(size: int, bytes_per_s: float) -> bool:
    """No coder is given more time than the bytes that it saves are worth, and most take a small part of that."""
    return size * _byte_worth_s(bytes_per_s) < _BRIEF_WORTH_S


def _is_new_noise(data: bytes, bases: Sequence[bytes]) -> bool:
    """Whether samples of a long segment neither shrink nor occur in a base, as in a video or an archive."""
    if len(data) < _LONG_BYTES:
        return False
    samples = [data[start : start + 1024] for start in range(len(data) // 16, len(data), len(data) // 8)]
    joined = b"".join(samples)
    if len(zstd.encode(joined, (), 1)) < _INCOMPRESSIBLE_RATIO * len(joined):
        return False
    return not any(sample[:64] in base for sample in samples for base in bases)


def _is_full_of_figures(data: bytes) -> bool:
    sample = data[:: len(data) // _SAMPLE_BYTES + 1]
    return sum(map(sample.count, b"0123456789")) > _LEAST_DIGIT_SHARE * len(sample)


class _Search:
    """The smallest coding of one segment found so far, and what a smaller one would be worth."""

    def __init__(self, data: bytes, bases: Sequence[bytes], bytes_per_s: float, coders: Set[Coder]) -> None:
        self._data, self._bases, self._bytes_per_s, self._coders = data, bases, bytes_per_s, coders
        self._byte_worth_s = _byte_worth_s(bytes_per_s)
        self.best = Coded(Coder.RAW, data, ())
        self._alone_bytes = len(data)
        self._spare_s = math.inf

    def probe(self) -> None:
        """Finds which of no base, the first and all of them serves best."""
        offered = range(min(len(self._bases), MAX_BASES))
        fitting = [i for i in offered if self._size(offered[: i + 1]) <= _MAX_REFERENCE_BYTES]
        # The best base goes last, where matches are nearest and the model remembers most.
        first, every = tuple(fitting[:1]), tuple(reversed(fitting))
        if _is_new_noise(self._data, self._chosen(every)):
            first = every = ()
        share = 0.0
        for used in dict.fromkeys([first, every, ()]):
            if self._zstd(used, _QUICK_LEVEL, share * link_bytes(self.best), _QUICK_S):
                share = 0.9

    def improve(self, spare_s: float) -> None:
        """Tries the stronger coders, each expected to reach some share of the probe's bytes."""
        data, used = self._data, self.best.bases
        if len(data) > _SMALL_BYTES and link_bytes(self.best) > _INCOMPRESSIBLE_RATIO * len(data):
            return
        # A primer saves about as much as the same bases saved zstd: little, if they are unrelated code.
        priming_gain = min(_PRIMING_GAIN, max(0.02, 1 - link_bytes(self.best) / max(1, self._alone_bytes)))
        self._zstd(used, 9, 0.9 * link_bytes(self.best), _ZSTD_9_S)
        probe_bytes, self._spare_s = link_bytes(self.best), spare_s
        self._ppmd(used, probe_bytes, priming_gain)
        if not used and self._pays(Coder.BROTLI, 0.85 * probe_bytes, _SETUP_S + _BROTLI_S * len(data)):
            self._keep(Coder.BROTLI, brotli.compress(data), ())
        # Where figures have moved all over a table, its many short matches suit zstd's best parser more than PPMd.
        share = 0.65 if used and _is_full_of_figures(data) else 0.85
        self._zstd(used, 19, share * probe_bytes, _ZSTD_19_S)

    def _ppmd(self, used: tuple[int, ...], probe_bytes: int, priming_gain: float) -> None:
        worth_s = probe_bytes * self._byte_worth_s
        max_delay_s = (priming_gain * probe_bytes + _PRIMING_DELAY_BYTES) / self._bytes_per_s
        primer_bytes = int(min(priming_gain * worth_s, max_delay_s, _MAX_DELAY_S / 3) / _PPMD_S)
        # Copies take out most of a body that is like its bases.
        text_bytes = min(len(self._data), 10 * probe_bytes) + min(primer_bytes, self._size(used) + 8192)
        cpu_s = _SETUP_S + _PPMD_S * text_bytes + _ZSTD_9_S * self._size(used)
        if self._pays(Coder.PPMD, 0.75 * probe_bytes, cpu_s):
            order = 32 if _HIGH_ORDER_GAIN * worth_s > cpu_s else 16
            self._keep(Coder.PPMD, primed.encode(self._data, self._chosen(used), order, primer_bytes), used)

    def _zstd(self, used: tuple[int, ...], level: int, expected_bytes: float, byte_s: float) -> bool:
        span_bytes = len(self._data) + self._size(used)
        # Tables for a long span outgrow the processor's caches.
        pays = self._pays(Coder.ZSTD, expected_bytes, byte_s * span_bytes * (1 + span_bytes / 4e6))
        if pays:
            payload = zstd.encode(self._data, self._chosen(used), level)
            self._keep(Coder.ZSTD, payload, used)
            if not used and level == _QUICK_LEVEL:
                self._alone_bytes = len(payload)
        return pays

    def _pays(self, coder: Coder, expected_bytes: float, cpu_s: float) -> bool:
        """If it does, its time counts as spent."""
        saved_bytes = link_bytes(self.best) - expected_bytes
        worth_s = min(saved_bytes * self._byte_worth_s, saved_bytes / self._bytes_per_s + _MAX_DELAY_S)
        pays = coder in self._coders and cpu_s < min(worth_s, self._spare_s)
        self._spare_s -= cpu_s * pays
        return pays

    def _keep(self, coder: Coder, payload: bytes | None, used: tuple[int, ...]) -> None:
        if payload is not None:
            self.best = min(self.best, Coded(coder, payload, used), key=link_bytes)

    def _chosen(self, used: Iterable[int]) -> list[bytes]:
        return [self._bases[i] for i in used]

    def _size(self, used: Iterable[int]) -> int:
        return sum(map(len, self._chosen(used)))


def encode(
    data: bytes, bases: Sequence[bytes], *, bytes_per_s: float, coders: Set[Coder], spare_s: float = math.inf
) -> Coded:
    """Codes `data` for a link of this rate, never larger than it is. `bases` come best first.

    `spare_s` bounds the estimated time of the coders beyond zstd 9.
    """
    if len(data) > MAX_SEGMENT_BYTES:
        raise ValueError(f"a segment of {len(data)} bytes is over the limit of {MAX_SEGMENT_BYTES}")
    search = _Search(data, bases, bytes_per_s, coders)
    search.probe()
    search.improve(spare_s)
    return search.best


def _brotli_stream() -> Callable[[bytes], Iterable[bytes]]:
    stream = brotli.Decompressor()

    def feed(chunk: bytes) -> Iterator[bytes]:
        while part := stream.process(chunk, output_buffer_limit=1 << 16):
            yield part
            if stream.is_finished():
                return
            chunk = b""

    return feed


def _stream(coder: Coder, bases: Sequence[bytes]) -> Callable[[bytes], Iterable[bytes]]:
    """A function from the next piece of a payload to what it decodes to, in parts of bounded size."""
    match coder:
        case Coder.RAW:
            return lambda chunk: [chunk]
        case Coder.ZSTD:
            return zstd.Decoder(bases).feed
        case Coder.BROTLI:
            return _brotli_stream()
        case Coder.PPMD:
            return primed.Decoder(bases).feed


class Decoder:
    """Decodes one segment as its payload arrives. Making one is cheap: the work is done in `feed`."""

    def __init__(self, coder: Coder, bases: Sequence[bytes], size: int) -> None:
        if not 0 <= size <= MAX_SEGMENT_BYTES:
            raise ValueError(f"a segment of {size} bytes is outside the limit of {MAX_SEGMENT_BYTES}")
        self._stream = _stream(Coder(coder), bases)
        self._owed_bytes = size

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        """Returns the bytes that are now known. Damage that keeps the size is for the link's checks."""
        data = bytearray()
        try:
            for part in self._stream(chunk) if chunk else ():
                data += part
                if len(data) > self._owed_bytes:
                    raise ValueError("it is longer than its stated size")
        except (ValueError, brotli.error, pyppmd.PpmdError, zstandard.ZstdError) as error:
            raise ValueError(f"damaged payload: {error}") from error
        self._owed_bytes -= len(data)
        if last:
            # A model is tens of megabytes, and the caller may keep this object for a while.
            self._stream = _stream(Coder.RAW, ())
            if self._owed_bytes:
                raise ValueError("damaged payload: it is shorter than its stated size")
        return bytes(data)
