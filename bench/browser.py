"""Chromium with an empty profile and a real disk cache, the same for every contender.

Only names under `.test`, and those of recorded sites, resolve or go to a proxy, which keeps the
browser's own background traffic off the link. A page counts only if it came with status 200 and none
of its requests broke, so no contender gains by leaving something out.
"""

import base64
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Collection
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Download, Request, Response, sync_playwright

from bench.contenders import Route
from bench.link.forwarder import Link
from bench.link.network import WIRED_ADDRESS
from bench.machine import Failed

TIMEOUT_S = 300


class Browser:
    def __init__(
        self, home: Path, route: Route, link: Link, hosts: Collection[str] = (), *, is_bare: bool = False
    ) -> None:
        self._scheme = route.scheme
        self._link = link
        self._responses: dict[str, Response] = {}
        self._faults: list[str] = []
        self.load_times_s: list[float] = []
        # A reader stays on each page until the link has been quiet for this long.
        self.pause_s = 0.5
        _trust(route.ca, home)
        self._playwright = sync_playwright().start()
        bare = ["--blink-settings=imagesEnabled=false", "--disable-remote-fonts"] if is_bare else []
        context = self._playwright.chromium.launch_persistent_context(
            home / "profile",
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--disable-quic", *bare, *network_flags(route.proxy, hosts)],
            java_script_enabled=not is_bare,
            env={"HOME": str(home), "PATH": os.environ["PATH"], "TMPDIR": str(home)},
        )
        context.set_default_timeout(TIMEOUT_S * 1000)
        self.page = context.pages[0]
        self.page.on("response", self._answered)
        self.page.on("requestfailed", self._broke)
        # The first page of a new browser starts a renderer, which is no contender's doing.
        self.page.goto("data:text/html,<p>Ready")

    def close(self) -> None:
        self.page.context.close()
        self._playwright.stop()

    def url(self, address: str) -> str:
        """An address is a URL without its scheme, which is the contender's to choose."""
        return f"{self._scheme}://{address}"

    def visit(self, address: str, *, pause: bool = True) -> float:
        """Goes there as from a bookmark. Gives the seconds to the load event."""
        return self._navigate(lambda: self.page.goto(self.url(address), wait_until="commit"), pause)

    def visit_through_stalls(self, address: str) -> None:
        started_at = time.monotonic()
        if (response := self.page.goto(self.url(address))) and response.status == 503:
            self.page.wait_for_function(f"{_STATUS} === 200 && {_LOAD_TIME_MS} > 0")
        self.load_times_s.append(time.monotonic() - started_at)
        if faults := [fault for fault in self._faults if not fault.endswith("status 503")]:
            raise Failed(faults[0])

    def click(self, selector: str) -> float:
        return self._navigate(lambda: self.page.locator(selector).first.click(no_wait_after=True), True)

    def submit(self, selector: str) -> float:
        """Presses Enter in a field."""
        return self._navigate(lambda: self.page.press(selector, "Enter", no_wait_after=True), True)

    def start_download(self, address: str) -> Download:
        with self.page.expect_download() as download:
            self.page.evaluate("url => { location.href = url }", self.url(address))
        return download.value

    def body(self, address: str) -> bytes:
        """What the browser last received for this address, decoded."""
        return self._responses[self.url(address)].body()

    def expect_body(self, address: str, wanted: bytes) -> None:
        if self.body(address) != wanted:
            raise Failed(f"{address} did not arrive exact")

    def expect_text(self, text: str) -> None:
        if text not in self.page.inner_text("body"):
            raise Failed(f"{self.page.url} does not say {text!r}")

    def _navigate(self, act: Callable[[], object], pause: bool) -> float:
        with self.page.expect_navigation(wait_until="load") as navigation:
            act()
        if (status := navigation.value.status) != 200:
            raise Failed(f"{self.page.url} came with status {status}")
        # The page's own clock leaves out the time that driving the browser takes.
        self.load_times_s.append(self.page.evaluate(_LOAD_TIME_MS) / 1000)
        if pause:
            self._link.settle(self.pause_s)
            self.page.evaluate("0")  # Takes in the events of the pause.
        if self._faults:
            raise Failed(self._faults[0])
        return self.load_times_s[-1]

    def _answered(self, response: Response) -> None:
        self._responses[response.url] = response
        if response.status >= 500:
            self._faults.append(f"{response.url} came with status {response.status}")

    def _broke(self, request: Request) -> None:
        # The browser aborts what it no longer wants, and blocks what a page may not load.
        own_choice = request.failure in ("net::ERR_ABORTED", "net::ERR_BLOCKED_BY_ORB")
        if urlsplit(request.url).netloc.endswith(".test") and not own_choice:
            self._faults.append(f"{request.url} broke with {request.failure}")


_STATUS = "performance.getEntriesByType('navigation')[0].responseStatus"
_LOAD_TIME_MS = "performance.getEntriesByType('navigation')[0].loadEventStart"


def network_flags(proxy: str | None, hosts: Collection[str]) -> list[str]:
    if proxy is None:
        known = "".join(f"MAP {host} {WIRED_ADDRESS}, " for host in ["*.test", *hosts])
        return ["--no-proxy-server", f"--host-resolver-rules={known}MAP * ~NOTFOUND"]
    choice = f"host.endsWith('.test') || {sorted(hosts)}.includes(host) ? 'PROXY {proxy}' : 'DIRECT'"
    script = base64.b64encode(f"function FindProxyForURL(url, host) {{ return {choice} }}".encode())
    return [
        f"--proxy-pac-url=data:application/x-ns-proxy-autoconfig;base64,{script.decode()}",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {proxy.partition(':')[0]}",
    ]


def _trust(ca: Path, home: Path) -> None:
    database = home / ".pki/nssdb"
    database.mkdir(parents=True)
    certutil = ["certutil", "-d", f"sql:{database}"]
    subprocess.run([*certutil, "-N", "--empty-password"], check=True)
    subprocess.run([*certutil, "-A", "-n", ca.stem, "-t", "C,,", "-i", ca], check=True)
