"""What the SSI counts, for Prometheus. No label names a device, a site or a URL."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    Summary,
    start_http_server,
)

from artour_core.storage.database import Database
from wire_protocol.http import FetchError, Response

_STORED = {
    "devices": (
        "Devices that are invited and not revoked.",
        "count(*) FROM devices WHERE revoked_at IS NULL",
    ),
    "results_waiting": ("Results of queued requests that wait for a device.", "count(*) FROM results"),
    "jobs": ("Jobs of all kinds.", "count(*) FROM jobs"),
    "jobs_due": (
        "Jobs that run now or wait for a turn.",
        "count(*) FROM jobs WHERE due_at <= strftime('%s')",
    ),
    "stored_bytes": ("The size of all stored bodies.", "total(size) FROM bodies"),
}


class Metrics:
    """The counters and gauges that the SSI's parts update, and the server that publishes them."""

    def __init__(self, db: Database) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        counter = partial(Counter, namespace="artour", registry=self._registry)
        gauge = partial(Gauge, namespace="artour", registry=self._registry)
        self.connected = gauge("devices_connected", "Devices that have a connection.")
        self.connections = counter("connections", "Connections by their outcome.", ["outcome"])
        # A series that began with its first event would show no increase for it.
        for outcome in ("accepted", "refused", "malformed", "no_greeting"):
            self.connections.labels(outcome)
        self.sent_bytes = counter("link_sent_bytes", "Bytes to devices, TLS included.")
        self.received_bytes = counter("link_received_bytes", "Bytes from devices, TLS included.")
        self.requests = counter("requests", "Requests, whether the shared cache or an origin answers.")
        self._fetches = counter("origin_requests", "Requests to origins by their outcome.", ["outcome"])
        self._waits = Histogram(
            "artour_origin_wait_seconds", "The wait for an origin's header.", registry=self._registry
        )
        self._render_cpu = Summary(
            "artour_render_cpu_seconds", "Chromium's processor time for a page.", registry=self._registry
        )
        self._render_memory = Summary(
            "artour_render_memory_bytes", "Chromium's peak memory for a page.", registry=self._registry
        )
        gauge("disk_free_bytes", "Room on the data directory's disk.").set_function(
            lambda: shutil.disk_usage(db.path.parent).free
        )
        for name, (meaning, sql) in _STORED.items():
            gauge(name, meaning).set_function(partial(_read, db, f"SELECT {sql}"))

    def note_render(self, cpu_s: float, memory_bytes: int) -> None:
        self._render_cpu.observe(cpu_s)
        if memory_bytes:
            self._render_memory.observe(memory_bytes)

    async def timed(self, fetch: Callable[[], Awaitable[Response]]) -> Response:
        began = time.monotonic()
        try:
            response = await fetch()
        except FetchError as error:
            self._fetches.labels(error.kind).inc()
            raise
        self._fetches.labels(f"{response.status // 100}xx").inc()
        self._waits.observe(time.monotonic() - began)
        return response

    @contextmanager
    def served(self, host: str, port: int) -> Iterator[None]:
        server, _ = start_http_server(port, host, self._registry)
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()


def _read(db: Database, sql: str) -> float:
    """Runs on the scrape's own thread, and so does not wait for the event loop that it reports on."""
    return float(asyncio.run(db.scan(sql))[0][0])
