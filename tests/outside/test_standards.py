"""What the RFCs ask of the pair, where http-cache-tests does not look."""

import socket
import ssl
import threading
from contextlib import nullcontext, suppress
from http.client import IncompleteRead

import pytest
import zstandard

from tests.support.origin import HTML

FRESH = {"Cache-Control": "max-age=600"}
FORGED = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged"


@pytest.mark.parametrize("is_late", [False, True])
def test_bytes_past_the_end_of_a_reply_never_answer_the_next_request(csi, site, is_late):
    is_read, is_written = threading.Event(), threading.Event()

    def overrunning(asked):
        asked.handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok" + FORGED * (not is_late))
        if is_late and is_read.wait(30):
            asked.handler.wfile.write(FORGED)
        is_written.set()
        asked.handler.rfile.read(1)

    assert csi.fetch(site.serve("/first", overrunning)).body == b"ok"
    is_read.set()
    assert is_written.wait(30)
    assert csi.fetch(site.serve("/second", b"true")).body == b"true"


@pytest.mark.parametrize("is_whole", [False, True])
def test_only_a_whole_reply_ends_with_close_notify(csi, origin, is_whole):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n800000\r\n"
    reply = head + bytes(0x800000) + b"\r\n0\r\n\r\n" * is_whole
    origin.serve("/", lambda asked: asked.handler.wfile.write(reply) and None)
    with socket.create_connection(("127.0.0.1", csi.port), 60) as client:
        client.sendall(f"CONNECT site.test:{origin.port} HTTP/1.0\r\n\r\n".encode())
        assert b" 200 " in client.recv(999)
        context = ssl.create_default_context(cadata=csi.ca_pem())
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        with context.wrap_socket(client, server_hostname="site.test", suppress_ragged_eofs=False) as tls:
            tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with nullcontext() if is_whole else pytest.raises(ssl.SSLEOFError):
                assert tls.makefile("rb").read().endswith(bytes(0x800000))


def test_a_reply_with_no_date_is_given_one(csi, origin):
    assert csi.fetch(origin.serve("/", lambda asked: asked.handler.wfile.write(FORGED) and None)).headers[
        "Date"
    ]


@pytest.mark.parametrize("status", [412, 429, 511])
def test_a_refusal_of_one_request_does_not_answer_the_next(csi, origin, status):
    assert csi.fetch(origin.serve("/", b"no", FRESH, status)).status == status
    assert csi.fetch(origin.serve("/", b"yes")).body == b"yes"


@pytest.mark.parametrize(
    ("control", "error", "status"),
    [("", 503, 200), ("", 501, 501), ("must-revalidate", 503, 503), ("no-cache", 503, 503)],
)
def test_stale_if_error_yields_to_what_forbids_a_stale_reply(csi, origin, control, error, status):
    csi.fetch(origin.serve("/", b"old", {"Cache-Control": f"max-age=0, stale-if-error=600, {control}"}))
    assert csi.fetch(origin.serve("/", b"down", status=error)).status == status


def test_a_head_that_finds_a_change_and_a_posted_form_each_outdate_the_copy(csi, origin):
    url = origin.serve("/", b"first", {**FRESH, "ETag": '"1"'})
    csi.fetch(url)
    csi.fetch(origin.serve("/", b"second", {**FRESH, "ETag": '"2"'}), "HEAD", {"Cache-Control": "no-cache"})
    assert csi.fetch(url).body == b"second"
    origin.serve("/", b"third", FRESH)
    csi.submit(origin.serve("/save", b"", {"Location": "/"}, 303), b"a=1")
    assert csi.fetch(url).body == b"third"


@pytest.mark.parametrize(
    ("control", "is_repeated"), [("max-age=600", True), ("private, max-age=600", False), ("max-age=0", False)]
)
def test_only_a_fresh_copy_that_is_meant_for_anyone_clears_a_sites_data(csi, origin, control, is_repeated):
    url = origin.serve("/", b"Bye", {**HTML, "Cache-Control": control, "Clear-Site-Data": '"storage"'})
    assert csi.fetch(url).headers["Clear-Site-Data"]
    csi.cut()
    reply = csi.fetch(url)
    assert reply.is_hit and ("Clear-Site-Data" in reply.headers) == is_repeated


def test_a_zstd_window_that_no_browser_takes_is_refused(csi, origin):
    def coded(window_log):
        parameters = zstandard.ZstdCompressionParameters(window_log=window_log)
        stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        return stream.compress(b"tide") + stream.flush()

    headers = {**HTML, "Content-Encoding": "zstd"}
    assert csi.fetch(origin.serve("/usual", coded(23), headers)).body == b"tide"
    with suppress(IncompleteRead):
        assert csi.fetch(origin.serve("/vast", coded(27), headers)).status == 502
