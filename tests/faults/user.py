"""A user who does everything at once, and notes what was acknowledged and what was wrong."""

import random
import re
import time
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from http.client import HTTPException

from artour import UserError
from tests.support.origin import HTML

SIZES = {"page": 20_000, "file": 700_000, "atlas": 5_000_000}
_FILE = {"Content-Type": "application/octet-stream"}
_STATUS_BAR = re.compile(rb"<artour-bar.*</artour-bar>\s*", re.DOTALL)
_CACHING = ("no-cache", "no-store", "max-age=2")


@lru_cache(maxsize=64)
def content(path, version):
    """It says which it is. Versions differ a little, so they cross as differences."""
    kind, label = path.split("/")[1], f"<title>{path} {version}</title>".encode()
    noise = random.Random(path).randbytes(SIZES[kind])
    noise = noise.hex(" ", 20).encode() if kind == "page" else noise
    at = random.Random(version).randrange(len(noise))
    return label + noise[:at] + label + noise[at:]


def version_in(path, body):
    """None unless it is exactly a version of this path."""
    body = _STATUS_BAR.sub(b"", body, 1)
    label = re.match(rb"<title>\S+ (\d+)<", body)
    return int(label[1]) if label and body == content(path, int(label[1])) else None


class User:
    def __init__(self, rig, origin):
        self._rig, self._csi, self._origin = rig, rig.csi, origin
        self._versions = Counter()
        self.counts, self.wrong = Counter(), []
        self.queued, self.packages, self.answered, self.written = set(), set(), set(), {}
        origin.fallback = self._serve

    def keep_doing(self, activity, choices, stopped):
        name = activity.__name__
        while not stopped.wait(choices.uniform(0, 2 * ACTIVITIES[activity])):
            self.counts[name] += 1
            with suppress(OSError, HTTPException, UserError):
                activity(self, choices, self.counts[name])

    def bodies_of(self, path):
        """All that the origin has given for it."""
        return (content(path, version + 1) for version in range(self._versions[path]))

    def browse(self, choices, _):
        self.visit(f"/{choices.choice(('page',) * 7 + ('file',))}/{choices.randrange(6)}")

    def visit(self, path):
        """Returns whether the page came."""
        url, version = self._origin.url(path), self._versions[path]
        reply = self._csi.navigate(url)
        if reply.status == 200:
            is_live = "hit" not in ", ".join(reply.headers.get_all("Cache-Status"))
            self.counts["live pages" if is_live else "saved pages"] += 1
            if (version_in(path, reply.body) or -1) < (version if is_live else 0):
                self.wrong.append((path, dict(reply.headers), reply.body[:80]))
        elif _is_queued(reply):
            self.queued.add(url)
        return reply.status == 200

    def queue_page(self, _, number):
        self._queue(f"/page/{100 + number}")

    def download(self, _, number):
        self._queue(f"/{'atlas' if number % 8 == 0 else 'file'}/{100 + number}")

    def submit_form(self, choices, number):
        url = self._origin.url(f"/form/{number}", choices.choice(("a.test", "b.test", "c.test")))
        text = choices.randbytes(choices.choice((9, 9, 900, 900, 9000, 300_000))).hex()
        body = self.written[url] = f"text={text}".encode()
        reply = self._csi.submit(url, body)
        if reply.status == 201:
            self.answered.add(url)
        elif _is_queued(reply):
            self.queued.add(url)

    def write_by_script(self, choices, number):
        url = self._origin.url(f"/script/{number}")
        body = self.written[url] = choices.randbytes(2000)
        if self._csi.fetch(url, "PUT", body=body).status == 201:
            self.answered.add(url)

    def package(self, _, number):
        paths = [f"/{kind}/{number}000{each}" for each, kind in enumerate(("page", "page", "file"))]
        urls = [self._origin.url(path, "library.test") for path in paths]
        self._rig.call("package.add", name=f"set {number}", urls=urls, rules={"scripts": "off"})
        self.packages.add(f"set {number}")

    def _queue(self, path):
        self._rig.call("queue.add", urls=[self._origin.url(path)])
        self.queued.add(self._origin.url(path))

    def _serve(self, asked):
        # Slow enough for faults to fall between a request and its reply.
        time.sleep(random.Random(asked.target).uniform(0, 0.15))
        kind, _, number = asked.path[1:].partition("/")
        if asked.method != "GET":
            return 201, HTML, "<title>Created</title>"
        if kind not in SIZES:
            return 404, HTML, b""
        self._versions[asked.path] += 1
        fields = {**(HTML if kind == "page" else _FILE), "Cache-Control": _CACHING[int(number) % 3]}
        return 200, fields, content(asked.path, self._versions[asked.path])


def _is_queued(reply):
    return "queued" in reply.headers.get("Proxy-Status", "")


ACTIVITIES = {
    User.browse: 0.15,
    User.queue_page: 0.7,
    User.download: 1.5,
    User.submit_form: 0.4,
    User.write_by_script: 0.7,
    User.package: 3,
}
"""With the mean pause between two turns, in seconds."""
