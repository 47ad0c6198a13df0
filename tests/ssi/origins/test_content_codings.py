import gzip
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from ssi.origins.content_codings import Leniency, decoded
from wire_protocol.http import FetchError, Headers, Response, read_body

CODINGS = st.sampled_from(
    [
        ("gzip", gzip.compress),
        ("GZIP", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", lambda data: brotli.compress(data, quality=1)),
        ("zstd", zstandard.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data), quality=1)),
    ]
)
BODIES = st.builds(bytes.__mul__, st.binary(max_size=200), st.sampled_from([1, 5000]))


def decode(coding, coded, step, leniency=None):
    async def chunks():
        for at in range(0, len(coded), step):
            yield coded[at : at + step]

    response = Response(200, Headers([("Content-Encoding", coding)]), chunks())
    return read_body(decoded(Headers([("Accept-Encoding", "*")]), response, leniency).body, 10**8)


@given(CODINGS, BODIES, st.sampled_from([1, 7, 4096, 10**6]))
async def test_a_coded_body_is_exact_however_it_is_split(coding, data, step):
    assert await decode(coding[0], coding[1](data), step) == data


@given(CODINGS, BODIES.filter(bool), st.integers(1, 2))
async def test_a_coded_body_that_is_cut_short_fails(coding, data, lost):
    with pytest.raises(FetchError):
        await decode(coding[0], coding[1](data)[:-lost], 50)


def gzip_with_every_option(data):
    return b"\x1f\x8b\x08\x1e" + bytes(6) + b"\3\0abcname\0comment\0.." + gzip.compress(data)[10:]


def flushed(data):
    coder = zlib.compressobj(wbits=31)
    return coder.compress(data) + coder.flush(zlib.Z_SYNC_FLUSH)


SLOPPY_ENDS = st.sampled_from(
    [
        ("gzip", lambda data: gzip.compress(data)[:-8]),
        ("gzip", lambda data: gzip.compress(data)[:-8] + b"checksum"),
        ("gzip", lambda data: gzip_with_every_option(data)[:-3]),
        ("gzip", flushed),
        ("br", lambda data: brotli.compress(data, quality=1) + b"\r\n"),
        ("deflate", lambda data: zlib.compress(data)[:-4]),
    ]
)


@given(CODINGS | SLOPPY_ENDS, BODIES, st.sampled_from([1, 7, 10**6]))
async def test_a_browser_is_given_whole_data_whatever_follows_it(coding, data, step):
    assert await decode(coding[0], coding[1](data), step, Leniency(is_framed=True)) == data


@pytest.mark.parametrize(
    ("coded", "is_framed"), [(flushed(b"tide" * 99), False), (gzip.compress(b"tide" * 99)[:-10], True)]
)
async def test_a_browser_is_not_given_data_that_may_be_cut_short(coded, is_framed):
    with pytest.raises(FetchError):
        await decode("gzip", coded, 50, Leniency(is_framed))
