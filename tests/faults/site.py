"""The soak's site. Every body says which it is, so a wrong one is known by looking."""

import random
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager
from functools import lru_cache

from tests.support.origin import HTML

PORTS = 3
_SIZES = {"page": 20_000, "script": 8000, "file": 700_000, "atlas": 5_000_000}
_FILE = {"Content-Type": "application/octet-stream"}
_TYPES = {"page": HTML, "script": {"Content-Type": "text/javascript"}, "file": _FILE, "atlas": _FILE}
_STATUS_BAR = re.compile(rb"<artour-bar.*</artour-bar>\s*", re.DOTALL)
_CACHING = ("no-cache", "no-store", "max-age=2")


def script_of(page_path):
    return page_path.replace("page", "script")


@lru_cache(maxsize=64)
def content(path, version):
    """Versions differ a little, so they cross as differences."""
    kind, label = path.split("/")[1], f"<title>{path} {version}</title>".encode()
    noise = random.Random(path).randbytes(_SIZES[kind])
    noise = noise if _TYPES[kind] is _FILE else noise.hex(" ", 20).encode()
    embed = f"<script src={script_of(path)}></script>".encode() if kind == "page" else b""
    at = random.Random(version).randrange(len(noise))
    return label + embed + noise[:at] + label + noise[at:]


def version_in(path, body):
    """0 unless it is exactly a version of this path."""
    body = _STATUS_BAR.sub(b"", body, 1)
    label = re.match(rb"<title>\S+ (\d+)<", body)
    return int(label[1]) if label and body == content(path, int(label[1])) else 0


class Site:
    def __init__(self, origin):
        self.origin, self.url = origin, origin.url
        self.versions = Counter()
        """How often each path has been served, which is the number of its latest version."""
        self.edition = 0
        """That of every bulletin, which is what watches look at."""
        self._hold = None
        origin.fallback = self._serve

    @contextmanager
    def holding_forms(self):
        """Their replies wait until it ends. It gives an event that is set once one has arrived."""
        arrived, released = self._hold = threading.Event(), threading.Event()
        try:
            yield arrived
        finally:
            released.set()

    def bodies_of(self, path):
        """All that it has given for a path."""
        return (content(path, version + 1) for version in range(self.versions[path]))

    def _serve(self, asked):
        # Slow enough for faults to fall between a request and its reply.
        time.sleep(random.Random(asked.target).uniform(0, 0.15))
        kind, _, name = asked.path[1:].partition("/")
        if asked.method == "POST" and self._hold:
            arrived, released = self._hold
            arrived.set()
            released.wait()
        if asked.method != "GET":
            return 201, HTML, "<title>Created</title>"
        if kind == "bulletin":
            return 200, HTML, f"<p>Bulletin {name}, edition {self.edition}."
        if kind == "coast":
            return 200, HTML, "".join(f"<a href=/port/{name}-{n}>Next</a>" for n in range(PORTS))
        if kind == "port":
            return 200, HTML, f"<h1>Harbour {name}</h1>"
        if kind not in _SIZES:
            return 404, HTML, b""
        self.versions[asked.path] += 1
        fields = {**_TYPES[kind], "Cache-Control": _CACHING[int(name) % 3]}
        return 200, fields, content(asked.path, self.versions[asked.path])
