"""What a workload works with. It lives in the trial's own process, in the laptop's namespace."""

import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from bench import origins
from bench.browser import TIMEOUT_S, Browser
from bench.contenders import CONTENDERS, Pair, Route, Setting, artour, browser_alone
from bench.link.forwarder import Link
from bench.link.network import Network
from bench.link.profiles import LOCAL, PROFILES
from bench.link.wire import WIRE, lay_wire
from bench.machine import Machine
from bench.usage import peak_mb

# Long enough for delayed acknowledgements, and for what a page's scripts fetch after its load event.
QUIET_S = 2


@dataclass(frozen=True)
class Options:
    corpus: Path | None
    idle_s: float
    prepared: Path  # What workloads made before the trials, shared so that all contenders get the same.


@dataclass(frozen=True)
class Trial:
    workload: str
    link: str
    contender: str


class Rig:
    route: Route
    browser: Browser
    link: Link
    """There is none on a `LOCAL` trial."""
    has_balancer = False
    """Whether `serve` puts HAProxy in front of artour's SSI."""

    def __init__(self, trial: Trial, options: Options, network: Network, folder: Path) -> None:
        self.trial = trial
        self.options = options
        self.laptop = Machine(network.laptop, folder)
        self.wired = Machine(network.wired, folder)
        self.measures: dict[str, float] = {}
        self._kept = ExitStack()
        if trial.link != LOCAL:
            self.link = Link(network, PROFILES[trial.link])

    @property
    def pair(self) -> Pair:
        """For workloads that only artour runs."""
        assert isinstance(self.route, Pair)
        return self.route

    def folder(self, name: str) -> Path:
        path = self.wired.folder / name
        path.mkdir()
        return path

    def keep[T](self, context: AbstractContextManager[T]) -> T:
        """Enters a context for the rest of the trial. Its processes end when the namespaces go."""
        return self._kept.enter_context(context)

    def serve(self, *sites: origins.Site, images: str = "original") -> None:
        """Starts the origins and the contender."""
        self.serve_origins(*sites)
        setting = Setting(self.laptop, self.wired, self.route.ca, images, has_balancer=self.has_balancer)
        self.route = CONTENDERS[self.trial.contender](setting)

    def serve_origins(self, *sites: origins.Site) -> None:
        """Starts the origins alone, which the laptop then reaches directly."""
        self.route = self._direct = Route("https", origins.serve(self.wired, sites), proxy=None)

    def new_pair(self, profile: str) -> Pair:
        """Starts a CSI and an SSI that have seen nothing, in the place of the last two."""
        for pid in self.route.pids.values() if isinstance(self.route, Pair) else ():
            os.kill(pid, signal.SIGTERM)
            os.waitpid(pid, 0)
        folder = self.folder(profile)
        ends = replace(self.laptop, folder=folder), replace(self.wired, folder=folder)
        self.route = artour(Setting(*ends, self._direct.ca, "auto", has_metrics=True))
        self.route.command("profile", "use", profile)
        return self.route

    def open_browser(
        self, hosts: set[str], *, is_wired: bool = False, timeout_s: float = TIMEOUT_S
    ) -> Browser:
        """A browser with a new profile, which can also reach `hosts`. One that `is_wired` has no link to cross."""
        home, is_bare = Path(tempfile.mkdtemp(dir=self.wired.folder)), self.trial.contender == "bare"
        with self.wired.namespace.entered() if is_wired else nullcontext():
            browser = Browser(
                home, self._direct if is_wired else self.route, self.link, hosts, is_bare=is_bare
            )
        browser.page.set_default_timeout(timeout_s * 1000)
        return browser

    def browse(self, *sites: origins.Site, images: str = "original") -> Browser:
        """Starts the origins, the contender and the browser."""
        self.serve(*sites, images=images)
        self.browser = Browser(self.folder("home"), self.route, self.link)
        self.measures["connection_bytes"] = self.link.settle(QUIET_S).total_bytes
        return self.browser

    def move_origins_away(self) -> None:
        """Puts the wire's round trip between the origins, once they are served, and the far end of the link."""
        if CONTENDERS[self.trial.contender] is browser_alone:
            self.link.lengthen(WIRE.round_trip_s)
        else:
            lay_wire(self.wired.namespace)

    @contextmanager
    def measuring(self, name: str) -> Iterator[None]:
        """Records NAME_bytes, all that crosses meanwhile, and NAME_s, the sum of the pages' load times."""
        before = self.link.settle(QUIET_S)
        self.browser.load_times_s.clear()
        self.link.restart_weather()
        yield
        self.measures[f"{name}_bytes"] = self.link.settle(QUIET_S).total_bytes - before.total_bytes
        self.measures[f"{name}_s"] = sum(self.browser.load_times_s)

    @contextmanager
    def timing(self, *names: str) -> Iterator[None]:
        """Like `measuring`, for work with no browser: NAME_s is the time that it takes."""
        before, started_at = self.link.settle(QUIET_S), time.monotonic()
        yield
        took_s = time.monotonic() - started_at
        total_bytes = self.link.settle(QUIET_S).total_bytes - before.total_bytes
        for name in names:
            self.measures |= {f"{name}_s": took_s, f"{name}_bytes": total_bytes}

    def note_peaks(self) -> None:
        """Records csi_mb and ssi_mb."""
        self.measures |= {f"{end}_mb": peak_mb(pid) for end, pid in self.pair.pids.items()}

    def count_pushes(self) -> None:
        """Adds this trial to the figure for pushed bytes that the browser never used."""
        if isinstance(self.route, Pair):
            status = self.route.status()
            self.measures |= {key: status[key] for key in ("pushed_bytes", "pushed_unused_bytes")}
