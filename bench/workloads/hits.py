"""A fresh 10 kB file from the CSI's cache, over HTTPS and HTTP/2 as a browser would ask for it.

The file is removed from the origin after the first fetch, so every later answer is a hit, and each is
checked. Latency is taken one request at a time, and the rate with eight at once. The client reads raw
frames, since a full HTTP/2 library would cost as much as the server; its share of a core is reported.
"""

import random
import ssl
import statistics
import time
from collections import defaultdict
from http.client import HTTPConnection

from hpack import Encoder
from hyperframe.frame import (
    DataFrame,
    GoAwayFrame,
    HeadersFrame,
    RstStreamFrame,
    SettingsFrame,
    WindowUpdateFrame,
)

from bench import origins
from bench.contenders import CSI_ADDRESS, Route
from bench.link.profiles import LOCAL
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

HOST = "hits.test"
BODY = random.Random(0).randbytes(5000).hex().encode()
REQUEST = {":method": "GET", ":scheme": "https", ":authority": HOST, ":path": "/file.css", "accept": "*/*"}
HITS = 3000
AT_ONCE = 8
END_STREAM = ACK = 0x1


class Client:
    def __init__(self, route: Route) -> None:
        tunnel = HTTPConnection(*CSI_ADDRESS, timeout=30)
        tunnel.set_tunnel(HOST, 443)
        tunnel.connect()
        context = ssl.create_default_context(cafile=route.ca)
        context.set_alpn_protocols(["h2"])
        self._socket = context.wrap_socket(tunnel.sock, server_hostname=HOST)
        self._reader = self._socket.makefile("rb")
        self._encoder = Encoder()
        self._stream_id = -1
        self._bodies: defaultdict[int, bytes] = defaultdict(bytes)
        # One window for the whole run spares the client from flow control.
        window = WindowUpdateFrame(0, window_increment=2**30)
        self._socket.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + SettingsFrame(0).serialize() + window.serialize()
        )

    def ask(self) -> None:
        self._stream_id += 2
        block = self._encoder.encode(REQUEST.items())
        self._socket.sendall(
            HeadersFrame(self._stream_id, block, flags=["END_HEADERS", "END_STREAM"]).serialize()
        )

    def await_answer(self) -> None:
        while head := self._reader.read(9):
            kind, flags, stream_id = head[3], head[4], int.from_bytes(head[5:])
            payload = self._reader.read(int.from_bytes(head[:3]))
            if kind == SettingsFrame.type and not flags & ACK:
                self._socket.sendall(SettingsFrame(0, flags=["ACK"]).serialize())
            elif kind in (RstStreamFrame.type, GoAwayFrame.type):
                break
            elif kind == DataFrame.type:
                self._bodies[stream_id] += payload
            if kind in (DataFrame.type, HeadersFrame.type) and flags & END_STREAM:
                if self._bodies.pop(stream_id, None) != BODY:
                    raise Failed("an answer was not the cached file")
                return
        raise Failed("the CSI broke off a request")

    def fetch_s(self) -> float:
        started_at = time.perf_counter()
        self.ask()
        self.await_answer()
        return time.perf_counter() - started_at


def run(rig: Rig) -> None:
    file = rig.folder("site") / "file.css"
    file.write_bytes(BODY)
    rig.serve(origins.files(HOST, file.parent))
    client = Client(rig.route)
    client.fetch_s()
    file.unlink()
    time.sleep(1)
    rig.measures["median_ms"] = 1000 * statistics.median(client.fetch_s() for _ in range(HITS))

    started_at, spent_s = time.perf_counter(), time.process_time()
    for _ in range(AT_ONCE):
        client.ask()
    for _ in range(HITS):
        client.await_answer()
        client.ask()
    took_s = time.perf_counter() - started_at
    rig.measures["hits_per_s"] = HITS / took_s
    rig.measures["client_percent"] = 100 * (time.process_time() - spent_s) / took_s


WORKLOAD = Workload(
    "hits",
    run,
    (
        Figure("median_ms", "A 10 kB cache hit, median", "ms", bar=3, baselines=()),
        Figure("hits_per_s", "Cache hits a second", "", bar=1000, baselines=(), more_is_better=True),
        Figure("client_percent", "The client's share of a core meanwhile", "%", baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
)
