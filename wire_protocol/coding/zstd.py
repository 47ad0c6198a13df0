"""One Zstandard frame without its magic number, with the bases as a raw-content dictionary."""

from collections.abc import Iterator, Sequence

import zstandard

MAX_WINDOW_LOG = 24
# Level 19 would otherwise take 80 MB of tables for a long segment.
_MAX_TABLE_LOG = 22


def _dictionary(bases: Sequence[bytes]) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(b"".join(bases), dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def encode(data: bytes, bases: Sequence[bytes], level: int) -> bytes:
    span_bytes = max(1024, len(data) + sum(map(len, bases)))
    span_log = (span_bytes - 1).bit_length()
    usual = zstandard.ZstdCompressionParameters.from_level(level, source_size=span_bytes)
    # A level's usual window and tables silently ignore all but the end of a large base.
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level,
        source_size=span_bytes,
        window_log=min(span_log, MAX_WINDOW_LOG),
        hash_log=min(max(usual.hash_log, span_log - 2 if bases else 0), _MAX_TABLE_LOG),
        chain_log=min(usual.chain_log, _MAX_TABLE_LOG),
        format=zstandard.FORMAT_ZSTD1_MAGICLESS,
        write_content_size=False,
    )
    dictionary = _dictionary(bases) if bases else None
    return zstandard.ZstdCompressor(dict_data=dictionary, compression_params=parameters).compress(data)


class Decoder:
    # A block of 4 bytes can stand for 128 KiB, and the library takes no output limit,
    # so input goes in by slices that yield about 4 MiB at most.
    _SLICE_BYTES = 128

    def __init__(self, bases: Sequence[bytes]) -> None:
        self._frame = zstandard.ZstdDecompressor(
            _dictionary(bases), 1 << MAX_WINDOW_LOG, zstandard.FORMAT_ZSTD1_MAGICLESS
        ).decompressobj()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        for start in range(0, len(chunk), self._SLICE_BYTES):
            yield self._frame.decompress(chunk[start : start + self._SLICE_BYTES])
