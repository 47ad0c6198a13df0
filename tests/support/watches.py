"""A page that a test changes, and ways to wait on its watch."""

import hashlib

from tests.support.origin import HTML
from tests.support.processes import wait_until

OFTEN = "0.1s"


class Page:
    """It answers conditional requests."""

    def __init__(self, origin, path, body, headers=HTML):
        self.origin, self.path, self.body, self.headers = origin, path, body, headers
        self.next_replies = []
        self.url = origin.serve(path, self._answer)

    @property
    def asked(self):
        return self.origin.requests(self.path)

    def be_checked(self, times=3):
        """The first may have begun already, and one is known to be over only when the next begins."""
        count = len(self.asked)
        wait_until(lambda: len(self.asked) >= count + times, f"checks of {self.path}")

    def _answer(self, asked):
        if self.next_replies:
            return self.next_replies.pop(0)
        body = self.body
        if isinstance(body, int):
            return body, HTML, b"<p>An error page"
        etag = f'"{hashlib.sha256(body if isinstance(body, bytes) else body.encode()).hexdigest()[:9]}"'
        is_same = asked.headers["If-None-Match"] == etag
        return 304 if is_same else 200, {**self.headers, "ETag": etag}, b"" if is_same else body


class Watch:
    def __init__(self, csi, url="", package="", on_server=False, **terms):
        self.csi, terms = csi, {"every": OFTEN, **terms}
        self.id = csi.call("watch.add", url=str(url), package=package, on_server=on_server, terms=terms)["id"]
        self.until(lambda shown: shown["health"] != "waiting")

    def show(self):
        return self.csi.call("watch.show", id=self.id)

    def check(self):
        return self.csi.call("watch.check", id=self.id)

    def until(self, condition):
        try:
            return wait_until(lambda: condition(shown := self.show()) and shown)
        except AssertionError:
            raise AssertionError(f"the watch stayed as {self.show()}") from None

    def changed(self, count):
        return self.until(lambda shown: shown["changes"] == count)["history"][0]


def marked(entry, kind):
    return [text for passage in entry["difference"] for each, text in passage if each == kind]
