"""Keeps bulk data from filling the buffers of a long, slow path, where a click would have to wait behind it.

Congestion control leaves a round trip or more of queue in the path. Once such a queue has been seen, bulk data is held
to a little over what the path itself holds, reckoned from the best rate that the connection has reached. That rate
never falls, so the limit cannot talk itself down. Only Linux tells what this needs.
"""

import socket
import struct
import sys

# From struct tcp_info: snd_mss, sacked, rtt, rttvar, min_rtt, delivery_rate. Times are in microseconds.
_TCP_INFO = struct.Struct("=16xI8xI36xII72xI8xQ")
_LONG_RTT_US = 300_000
_QUEUED_RATIO = 1.5
_HEADROOM = 1.1
_LEAST_BYTES = 12 * 1024


class Backlog:
    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._best_bytes_per_s = 0
        self._has_queued = False

    def has_room_for_bulk(self) -> bool:
        if sys.platform != "linux":
            return True
        import fcntl
        import termios

        info = self._sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        packet_bytes, past_holes, rtt_us, jitter_us, least_rtt_us, bytes_per_s = _TCP_INFO.unpack(
            info.ljust(_TCP_INFO.size, b"\0")
        )
        if least_rtt_us < _LONG_RTT_US:
            return True
        self._best_bytes_per_s = max(self._best_bytes_per_s, bytes_per_s)
        self._has_queued |= rtt_us > _QUEUED_RATIO * least_rtt_us
        (unacknowledged,) = struct.unpack("i", fcntl.ioctl(self._sock, termios.TIOCOUTQ, bytes(4)))
        path_bytes = self._best_bytes_per_s * (least_rtt_us + 2 * jitter_us) / 1e6
        limit_bytes = max(_LEAST_BYTES, _HEADROOM * path_bytes)
        return not self._has_queued or bool(unacknowledged - past_holes * packet_bytes < limit_bytes)
