import socket
import struct
import sys

import pytest

from wire_protocol import backlog

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what a path holds")
PACKET_BYTES = 1000


class Path:
    """A socket's figures, at the offsets of linux/tcp.h."""

    def __init__(self, monkeypatch, least_rtt_ms):
        self._least_rtt_ms, self._backlog = least_rtt_ms, backlog.Backlog(self)
        monkeypatch.setattr("fcntl.ioctl", lambda *_: struct.pack("i", self._unacknowledged))

    def getsockopt(self, level, option, size):
        return bytes(self._info[:size])

    def has_room(self, unacknowledged, rtt_ms, bytes_per_s=30_000, sacked=0):
        self._info, self._unacknowledged = bytearray(256), unacknowledged
        figures = {16: PACKET_BYTES, 28: sacked, 68: rtt_ms * 1000, 148: self._least_rtt_ms * 1000}
        for offset, value in (figures | {160: bytes_per_s}).items():
            struct.pack_into("I", self._info, offset, value)
        return self._backlog.has_room_for_bulk()


def test_bulk_is_held_to_what_a_long_path_holds_once_it_has_queued(monkeypatch):
    path = Path(monkeypatch, least_rtt_ms=1000)
    assert path.has_room(90_000, rtt_ms=1100)
    assert not path.has_room(40_000, rtt_ms=2000)
    assert not path.has_room(40_000, rtt_ms=1000)
    assert path.has_room(30_000, rtt_ms=1000)


def test_neither_a_slow_moment_nor_a_lost_packet_closes_the_path(monkeypatch):
    path = Path(monkeypatch, least_rtt_ms=1000)
    assert not path.has_room(40_000, rtt_ms=2000)
    assert path.has_room(30_000, rtt_ms=2000, bytes_per_s=300)
    assert path.has_room(40_000, rtt_ms=2000, sacked=10)


def test_a_short_path_is_never_held_and_a_very_slow_one_keeps_some_packets_going(monkeypatch):
    assert Path(monkeypatch, least_rtt_ms=50).has_room(1_000_000, rtt_ms=2000)
    assert Path(monkeypatch, least_rtt_ms=1000).has_room(8000, rtt_ms=9000, bytes_per_s=300)


def test_the_kernels_figures_are_where_they_are_looked_for():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as sock,
    ):
        info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, backlog._TCP_INFO.size)
        packet_bytes, sacked, rtt_us, _, least_rtt_us, _ = backlog._TCP_INFO.unpack(info)
        assert (packet_bytes, sacked) == (sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG), 0)
        assert 0 < least_rtt_us == rtt_us
