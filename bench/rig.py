"""What a workload works with. It lives in the trial's own process, in the laptop's namespace."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench import origins
from bench.browser import Browser
from bench.contenders import CONTENDERS, Pair, Route, Setting
from bench.link.forwarder import Link
from bench.link.network import Network
from bench.link.profiles import PROFILES
from bench.machine import Machine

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

    def __init__(self, trial: Trial, options: Options, network: Network, folder: Path) -> None:
        self.trial = trial
        self.options = options
        self.laptop = Machine(network.laptop, folder)
        self.wired = Machine(network.wired, folder)
        self.measures: dict[str, float] = {}
        self._network = network
        self._kept = ExitStack()

    @cached_property
    def link(self) -> Link:
        return Link(self._network, PROFILES[self.trial.link])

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
        origin_ca = origins.serve(self.wired, sites)
        self.route = CONTENDERS[self.trial.contender](Setting(self.laptop, self.wired, origin_ca, images))

    def browse(self, *sites: origins.Site, images: str = "original") -> Browser:
        """Starts the link, the origins, the contender and the browser."""
        link = self.link
        self.serve(*sites, images=images)
        self.browser = Browser(self.folder("home"), self.route, link)
        self.measures["connection_bytes"] = link.settle(QUIET_S).total_bytes
        return self.browser

    @contextmanager
    def measuring(self, name: str) -> Iterator[None]:
        """Records NAME_bytes, all that crosses meanwhile, and NAME_s, the sum of the pages' load times."""
        before = self.link.settle(QUIET_S)
        self.browser.load_times_s.clear()
        self.link.restart_weather()
        yield
        self.measures[f"{name}_bytes"] = self.link.settle(QUIET_S).total_bytes - before.total_bytes
        self.measures[f"{name}_s"] = sum(self.browser.load_times_s)

    def count_pushes(self) -> None:
        """Adds this trial to the figure for pushed bytes that the browser never used."""
        if isinstance(self.route, Pair):
            status = self.route.status()
            self.measures |= {key: status[key] for key in ("pushed_bytes", "pushed_unused_bytes")}
