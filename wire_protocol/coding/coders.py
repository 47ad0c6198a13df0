"""Codes one segment of a body against bases that both ends hold."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import IntEnum

import brotli
import zstandard

MAX_SEGMENT_BYTES = 4 << 20
MAX_BASES = 4


class Coder(IntEnum):
    RAW = 0
    ZSTD = 1
    BROTLI = 2
    PPMD = 3


@dataclass(frozen=True)
class Coded:
    coder: Coder
    payload: bytes
    bases: tuple[int, ...]


def available() -> frozenset[Coder]:
    return frozenset({Coder.RAW, Coder.ZSTD, Coder.BROTLI})


def _dictionary(bases: Sequence[bytes]) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(b"".join(bases), dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def encode(data: bytes, bases: Sequence[bytes], *, bytes_per_s: float, coders: Set[Coder]) -> Coded:
    options = [Coded(Coder.RAW, data, ())]
    slow = bytes_per_s < 1e6
    if Coder.ZSTD in coders:
        used = tuple(reversed(range(min(len(bases), MAX_BASES))))
        parameters = zstandard.ZstdCompressionParameters.from_level(
            9 if slow else 3, window_log=25, format=zstandard.FORMAT_ZSTD1_MAGICLESS
        )
        dictionary = _dictionary([bases[i] for i in used])
        compressor = zstandard.ZstdCompressor(dict_data=dictionary, compression_params=parameters)
        options.append(Coded(Coder.ZSTD, compressor.compress(data), used))
    if Coder.BROTLI in coders and slow:
        options.append(Coded(Coder.BROTLI, brotli.compress(data, quality=6), ()))
    return min(options, key=lambda coded: len(coded.payload) + 6 * len(coded.bases))


class Decoder:
    def __init__(self, coder: Coder, bases: Sequence[bytes], size: int) -> None:
        self._owed = size
        self._decode = {
            Coder.RAW: bytes,
            Coder.BROTLI: brotli.Decompressor().process,
            Coder.ZSTD: zstandard.ZstdDecompressor(
                _dictionary(bases), format=zstandard.FORMAT_ZSTD1_MAGICLESS
            )
            .decompressobj()
            .decompress,
        }[coder]

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        try:
            data: bytes = self._decode(chunk) if chunk else b""
        except (brotli.error, zstandard.ZstdError) as error:
            raise ValueError(f"damaged payload: {error}") from error
        self._owed -= len(data)
        if self._owed < 0 or (last and self._owed):
            raise ValueError("damaged payload: it does not decode to the stated size")
        return data
