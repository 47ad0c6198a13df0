import gzip
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from ssi.origins.content_codings import decoded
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


def decode(coding, coded, step):
    async def chunks():
        for at in range(0, len(coded), step):
            yield coded[at : at + step]

    response = Response(200, Headers([("Content-Encoding", coding)]), chunks())
    return read_body(decoded(Headers([("Accept-Encoding", "*")]), response).body, 10**8)


@given(CODINGS, BODIES, st.sampled_from([1, 7, 4096, 10**6]))
async def test_a_coded_body_is_exact_however_it_is_split(coding, data, step):
    assert await decode(coding[0], coding[1](data), step) == data


@given(CODINGS, BODIES.filter(bool), st.integers(1, 2))
async def test_a_coded_body_that_is_cut_short_fails(coding, data, lost):
    with pytest.raises(FetchError):
        await decode(coding[0], coding[1](data)[:-lost], 50)
