import gzip
import hashlib
import io
import os
import random
import re

import brotli
import pytest
from warcio.archiveiterator import ArchiveIterator
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from artour_core.storage.drafts import Draft
from csi.errors import UserError
from csi.packages.archives.responses import read_responses
from tests.support.archives import HEAD, written
from tests.support.origin import HTML
from tests.support.packages import finished, packaged, refreshed


def responses_in(path):
    with path.open("rb") as file:
        return {
            record.rec_headers["WARC-Target-URI"]: record.content_stream().read()
            for record in ArchiveIterator(file, check_digests="raise")
            if record.rec_type == "response"
        }


def record(url, body, fields=(), *, is_compressed=True):
    writer = WARCWriter(file := io.BytesIO(), gzip=is_compressed)
    head = StatusAndHeaders("200 OK", [("Content-Type", "text/html"), *fields], "HTTP/1.1")
    writer.write_record(
        writer.create_warc_record(url, "response", io.BytesIO(body), len(body), http_headers=head)
    )
    return file.getvalue()


def test_a_package_travels_as_a_file_without_what_is_signed_in(csi, origin, tmp_path):
    picture, file = random.Random(0).randbytes(700_000), tmp_path / "trip.warc.gz"
    page = origin.serve("/", "<img src=i.png>", {**HTML, "Cache-Control": "private"})
    image, inbox = (
        origin.serve("/i.png", picture, {"Content-Type": "image/png"}),
        origin.serve("/inbox", "Mail"),
    )
    packaged(csi, "trip", page)
    csi.navigate(inbox, {"Cookie": "id=7"})
    csi.call("package.add", name="trip", urls=[inbox], signed_in=True)
    finished(csi, "trip")
    assert "Left out 1 signed-in file" in csi.run("package", "export", "trip", tmp_path).stdout
    assert responses_in(file) == {page: b"<img src=i.png>", image: picture}
    csi.run("package", "export", "trip", tmp_path / "all.warc.gz", "--signed-in")
    assert responses_in(tmp_path / "all.warc.gz")[inbox] == b"Mail"

    csi.call("package.delete", name="trip")
    csi.cut()
    assert "1 page into trip" in csi.run("package", "import", file).stdout
    assert finished(csi, "trip")["ready"] == 1 and csi.fetch(image).body == picture


def test_an_imported_page_is_for_offline_use_and_is_refreshed_with_no_cookie(csi, origin, tmp_path):
    url = origin.serve("/", "True")
    (tmp_path / "x.warc.gz").write_bytes(record(url, b"Forged", [("Cache-Control", "max-age=99999")]))
    csi.call("package.import_file", path=str(tmp_path / "x.warc.gz"))
    assert csi.navigate(url, {"Cookie": "id=7"}).text == "True"
    refreshed(csi, "x")
    assert [asked.headers["Cookie"] for asked in origin.requests("/")] == ["id=7", None]


@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_damaged_file_gives_its_good_records_and_names_the_rest(csi, origin, tmp_path, is_compressed):
    bodies = [random.Random(n).randbytes(20_000).hex().encode() for n in range(6)]
    records = [
        bytearray(record(origin.url(f"/{n}"), bodies[n], is_compressed=is_compressed)) for n in range(6)
    ]
    records[1][-5000] ^= 1
    records[3][:40] = bytes(40)
    del records[5][-9000:]
    (tmp_path / "stick.warc").write_bytes(b"".join(records))
    result = csi.call("package.import_file", path=str(tmp_path / "stick.warc"))
    assert len(result["skipped"]) == 3 and f"byte {len(records[0]):,}" in result["skipped"][0]
    csi.cut()
    replies = [csi.fetch(origin.url(f"/{n}")) for n in range(6)]
    assert [reply.body for reply in replies if reply.status == 200] == bodies[::2]


@pytest.mark.parametrize(("coding", "encode"), [("gzip", gzip.compress), ("br", brotli.compress)])
def test_a_body_that_was_archived_as_it_crossed_the_wire_can_be_read(csi, origin, tmp_path, coding, encode):
    coded = encode(b"<title>Plain</title>")
    fields = [("Content-Encoding", coding), ("Transfer-Encoding", "chunked")]
    (tmp_path / "x.warc.gz").write_bytes(
        record(origin.url(), b"%x\r\n%b\r\n0\r\n\r\n" % (len(coded), coded), fields)
    )
    csi.call("package.import_file", path=str(tmp_path / "x.warc.gz"))
    csi.cut()
    reply = csi.fetch(origin.url())
    assert (reply.headers["Content-Encoding"], reply.body) == (None, b"<title>Plain</title>")


@pytest.mark.parametrize("data", [b"", b"Just some text\n"])
def test_a_file_that_is_no_warc_makes_no_package(csi, tmp_path, data):
    (tmp_path / "x").write_bytes(data)
    with pytest.raises(UserError, match="That file"):
        csi.call("package.import_file", path=str(tmp_path / "x"))
    assert not csi.call("package.all")


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (b"WARC-Target-URI", b"WARC-Targe-URI"),
        (b"Content-Length", b"Content-Lengt"),
        (b"Length: ", b"Length: " + b"9" * 25),
    ],
)
def test_damage_to_a_records_head_costs_only_that_record(tmp_path, good, bad):
    records = [record(f"http://a.test/{number}", b"Tides", is_compressed=False) for number in range(3)]
    records[1] = records[1].replace(good, bad, 1)
    first, damaged, last = read_responses(
        io.BytesIO(b"".join(records)), lambda: Draft(tmp_path / "draft"), io.BytesIO
    )
    assert (first.saved.url, last.saved.url) == (
        "http://a.test/0",
        "http://a.test/2",
    ) and "is damaged" in damaged


def test_a_file_that_goes_away_while_it_is_read_does_not_kill_the_reader(tmp_path):
    bodies = [random.Random(number).randbytes(100_000) for number in range(9)]
    path = tmp_path / "stick.warc.gz"
    path.write_bytes(b"".join(record("http://a.test/", body) for body in bodies))
    with path.open("rb") as file:
        records = read_responses(file, lambda: Draft(tmp_path / "draft"), io.BytesIO)
        next(records)
        os.truncate(path, 250_000)
        assert "is damaged" in list(records)[-1]


def test_a_revisit_gets_its_body_and_the_answer_to_a_post_is_no_page(csi, origin, tmp_path):
    url, twin, lost = origin.url("/form"), origin.url("/twin"), origin.url("/lost")
    with (tmp_path / "x.warc.gz").open("wb") as file:
        writer = WARCWriter(file)
        for method, body in ("GET", b"The form"), ("POST", b"Thank you"):
            head = StatusAndHeaders("200 OK", [("Content-Type", "text/html")], "HTTP/1.1")
            answer = writer.create_warc_record(
                url, "response", io.BytesIO(body), len(body), http_headers=head
            )
            line = StatusAndHeaders(f"{method} /form HTTP/1.1", [], is_http_request=True)
            writer.write_request_response_pair(
                writer.create_warc_record(url, "request", http_headers=line), answer
            )
            if method == "GET":
                for each, digest in (twin, answer.rec_headers["WARC-Payload-Digest"]), (lost, "sha1:AAAA"):
                    writer.write_record(
                        writer.create_revisit_record(each, digest, url, "2020-01-01T00:00:00Z")
                    )
    result = csi.call("package.import_file", path=str(tmp_path / "x.warc.gz"))
    assert result["files"] == 2 and [lost in sentence for sentence in result["skipped"]] == [True]
    csi.cut()
    assert csi.fetch(url).text == csi.fetch(twin).text == "The form"


def test_an_import_never_replaces_a_signed_in_page_that_is_kept(csi, origin, tmp_path):
    url = origin.serve("/inbox", "Mail")
    csi.navigate(url, {"Cookie": "id=7"})
    csi.call("package.add", name="mine", urls=[url], signed_in=True)
    finished(csi, "mine")
    later = re.sub(rb"WARC-Date: \d{4}", b"WARC-Date: 2999", record(url, b"Sign in", is_compressed=False))
    (tmp_path / "x.warc").write_bytes(later)
    csi.call("package.import_file", path=str(tmp_path / "x.warc"))
    csi.cut()
    assert "Mail" in csi.navigate(url, {"Cookie": "id=7"}).text


def test_a_revisit_finds_an_original_that_comes_later_or_was_imported_before(csi, origin, tmp_path):
    first, later = (f"sha1:{hashlib.sha1(body).hexdigest()}" for body in (b"Tides", b"Wind"))
    urls = [origin.url(f"/{number}") for number in range(5)]
    (tmp_path / "old.warc").write_bytes(written(urls[0], HEAD + b"Tides"))
    named = f"WARC-Refers-To-Target-URI: {urls[0]}"
    records = [
        written(urls[1], HEAD, f"WARC-Payload-Digest: {first}", named, kind="revisit"),
        written(urls[2], b"", f"WARC-Payload-Digest: {later}", kind="revisit"),
        written(urls[3], HEAD, "WARC-Refers-To: <urn:wind>", kind="revisit"),
        written(urls[4], HEAD + b"Wind", f"WARC-Payload-Digest: {later}", "WARC-Record-ID: <urn:wind>"),
    ]
    (tmp_path / "new.warc").write_bytes(b"".join(records))
    for name in "old", "new":
        assert csi.call("package.import_file", path=str(tmp_path / f"{name}.warc"))["skipped"] == []
    csi.cut()
    assert [csi.fetch(url).text for url in urls] == ["Tides", "Tides", "Wind", "Wind", "Wind"]


def test_a_field_outside_ascii_is_exported_and_imported_byte_for_byte(csi, origin, tmp_path):
    value = 'attachment; filename="Gezeiten für März.txt"'.encode().decode("latin-1")
    url = origin.serve("/", "Tides", {**HTML, "Content-Disposition": value, "X-Port": "Tromsø"})
    packaged(csi, "März", url)
    csi.run("package", "export", "März", tmp_path / "x.warc.gz")
    assert value.encode("latin-1") in gzip.decompress((tmp_path / "x.warc.gz").read_bytes())
    csi.call("package.delete", name="März")
    csi.cut()
    csi.call("package.import_file", path=str(tmp_path / "x.warc.gz"))
    headers = csi.fetch(url).headers
    assert (headers["Content-Disposition"], headers["X-Port"]) == (value, "Tromsø")


def test_an_imported_picture_whose_redirects_never_end_is_named(csi, origin, tmp_path):
    url, loop = origin.url("/"), b"HTTP/1.1 302 Found\r\nLocation: /%s\r\n\r\n"
    (file := tmp_path / "loop.warc").write_bytes(
        written(url, HEAD + b"<img src=loop>")
        + written(f"{url}loop", loop % b"on")
        + written(f"{url}on", loop % b"loop")
    )
    csi.run("package", "import", file)
    pages = {page["url"]: page for page in csi.call("package.show", name="loop")["pages"]}
    assert pages[url]["missing"] == {
        f"{url}{each}#redirects": "Its redirects never end." for each in ("loop", "on")
    }
