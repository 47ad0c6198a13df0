import base64
import gzip
import hashlib
import io
import zipfile
import zlib
from itertools import batched, count

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from artour_core.storage.drafts import Draft
from csi.packages.archives.responses import read_responses
from tests.support.archives import HEAD, written

URL, TEXT = "http://a.test/", b"<title>Tides</title>" * 20
RECORDS = [written(f"{URL}{number}", HEAD + TEXT + b"%d" % number) for number in range(3)]
BODIES = [TEXT + b"%d" % number for number in range(3)]


def read(data):
    """Each body, or the sentence that stands in its place."""
    found = read_responses(io.BytesIO(data), lambda: Draft(None), io.BytesIO)
    return [each if isinstance(each, str) else each.draft.inline_data() for each in found]


def message(body, *fields, status="200 OK"):
    return "\r\n".join([f"HTTP/1.1 {status}", *fields, "", ""]).encode() + body


def chunked(data):
    return b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("indexes/index.cdx.gz", gzip.compress(b"test,a)/ 20250301100000 {}"))
        archive.writestr("archive/data.warc.gz", data)
    return file.getvalue()


def arc(more_fields):
    about = b"1 0 test\nURL IP-address Archive-date Content-type Archive-length\n"
    blocks = [
        ("filedesc://a.arc", about),
        *((f"{URL}a b{at}", HEAD + body) for at, body in enumerate(BODIES)),
    ]
    return [
        f"{url} 10.0.0.1 20250301100000 text/html {more_fields}{len(b)}\n".encode() + b + b"\n"
        for url, b in blocks
    ]


@pytest.mark.parametrize(
    "data",
    [
        b"".join(RECORDS),
        b"\r\n".join(record.replace(b"\r\n\r\nHTTP", b"\n\nHTTP")[:-2] for record in RECORDS),
        b"".join(map(gzip.compress, RECORDS)) + bytes(100),
        gzip.compress(b"".join(RECORDS)),
        b"".join(gzip.compress(bytes(block)) for block in batched(b"".join(RECORDS), 333)),
        zipped(b"".join(map(gzip.compress, RECORDS))),
        b"".join(arc("")),
        b"".join(map(gzip.compress, arc("200 - - 0 a.arc "))),
    ],
    ids=[
        "plain",
        "bare newlines",
        "gzip by record",
        "gzip as a whole",
        "gzip in blocks",
        "wacz",
        "arc",
        "arc 2",
    ],
)
def test_an_archive_reads_the_same_however_it_is_packed(data):
    assert read(data) == BODIES


@pytest.mark.parametrize(
    "block",
    [
        message(chunked(gzip.compress(TEXT)), "Content-Encoding: gzip", "Transfer-Encoding: Chunked"),
        message(brotli.compress(TEXT), "Content-Encoding: br"),
        message(zstandard.compress(TEXT), "Content-Encoding: zstd"),
        message(zlib.compress(TEXT)[2:-4], "Content-Encoding: deflate"),
        *(
            message(TEXT, f"Content-Encoding: {each}", "Content-Length: 30")
            for each in ("gzip", "br", "deflate")
        ),
        message(TEXT, "Transfer-Encoding: chunked"),
        message(message(TEXT), status="100 Continue"),
        message(TEXT, "no field", "Folded: a", " b").replace(b"HTTP/1.1 200 OK", b"HTTP/2 200"),
        TEXT,
    ],
    ids=count(),
)
def test_a_body_is_decoded_where_its_bytes_show_a_coding(block):
    assert read(written(URL, block)) == [TEXT]


@pytest.mark.parametrize("spell", [base64.b16encode, base64.b32encode, base64.b64encode])
@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256"])
def test_a_digest_holds_however_it_is_spelled_and_whichever_stage_it_is_of(spell, algorithm):
    coded = gzip.compress(TEXT)
    block = message(chunked(coded), "Content-Encoding: gzip", "Transfer-Encoding: chunked")
    for stage, expected in (TEXT, TEXT), (coded, TEXT), (chunked(coded), TEXT), (b"other", "damaged"):
        label = f"WARC-Payload-Digest: {algorithm}:{spell(hashlib.new(algorithm, stage).digest()).decode()}"
        [found] = read(written(URL, block, label))
        assert expected in found


@pytest.mark.parametrize(
    "block",
    [
        message(TEXT, "Content-Length: 9999"),
        message(gzip.compress(TEXT)[:-12], "Content-Encoding: gzip"),
        message(chunked(TEXT)[:-50], "Transfer-Encoding: chunked"),
    ],
    ids=count(),
)
def test_a_body_that_was_cut_short_is_named(block):
    assert read(written(URL, block)) == [f"The record of {URL} is not whole."]


@given(st.data())
def test_one_wrong_byte_never_gives_a_wrong_body_or_costs_another_record(data):
    packed = bytearray(b"".join(map(gzip.compress, RECORDS)))
    packed[data.draw(st.integers(0, len(packed) - 1))] ^= data.draw(st.integers(1, 255))
    found = read(bytes(packed))
    bodies = [each for each in found if isinstance(each, bytes)]
    assert {*bodies} <= {*BODIES} and len(bodies) >= 2 and len(found) >= 3
