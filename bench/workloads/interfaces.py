"""The commands, pages and API calls that need no link, on a little data and on a lot.

The lot is 10,000 queue entries, 10,000 saved pages of ten objects each, and 1,000 watches. A command is timed as a
whole process. Each time is a median of three, and --json saves every one under its own name. The text index
is empty here: `search` times a large one.
"""

import os
import signal
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from bench import origins
from bench.filling import SITES, save_pages
from bench.link.profiles import LOCAL
from bench.machine import wait_until
from bench.rig import Rig
from bench.workload import Figure, Workload
from bench.workloads.own_pages import ENTRIES, PAGES, get

_REPEATS = 3
_WATCHES = 1000
_SAVED = "http://site0.test/saved/0/0"
_COMMANDS = f"""--help, status, mode, settings, meter, profile list, block list, search saved, queue list,
    queue list --json, queue show 1, queue hold --all, queue release --all, cache list, cache sites, cache pin {_SAVED},
    cache unpin {_SAVED}, package list, watch list, watch show 1, recipe list, query list, form scripts"""
_PAGES = """/ /HTEP/ /HTEP/1 /HTEP/scripts /cache/ /cache/?search=saved /cache/sites /search/?q=saved /packages/
    /watches/ /watches/1 /watches/new /watches/feed.atom /recipes/ /queries/ /meter/ /settings/ /proxy.pac"""
_CALLS: dict[str, dict[str, Any]] = {
    "link.status": {},
    "settings.show": {},
    "meter.report": {},
    "profiles.all": {},
    "blocks.status": {},
    "sync.progress": {},
    "search.saved": {"text": "saved"},
    "queue.summary": {},
    "queue.find": {},
    "queue.entries": {},
    "queue.show": {"id": 1},
    "queue.add": {"urls": ["http://site0.test/queued/0"]},
    "queue.front": {"ids": [1]},
    "cache.pages": {},
    "cache.sites": {},
    "cache.pin": {"urls": [_SAVED]},
    "cache.unpin": {"urls": [_SAVED]},
    "package.all": {},
    "watch.all": {},
    "watch.show": {"id": 1},
    "watch.history": {},
    "recipe.all": {},
    "query.all": {},
}


def _medians_ms(prefix: str, acts: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """They go round in order, so that one that undoes another always has work to do."""
    times_s: dict[str, list[float]] = {name: [] for name in acts}
    for name in [*acts] * _REPEATS:
        started_at = time.perf_counter()
        acts[name]()
        times_s[name].append(time.perf_counter() - started_at)
    return {f"{prefix} {name}": 1000 * statistics.median(each) for name, each in times_s.items()}


def run(rig: Rig) -> None:
    rig.serve(origins.files("site.test", rig.folder("site")))
    client = rig.pair.client
    client.link.set_mode(mode="offline")

    def command(words: str) -> str:
        return rig.pair.command(*words.split())

    acts: dict[str, dict[str, Callable[[], object]]] = {
        "command": {words.strip(): partial(command, words) for words in _COMMANDS.split(",")},
        "page": {path: partial(get, f"http://artour.web.express{path}") for path in _PAGES.split()},
        "call": {name: partial(client.call, name, **arguments) for name, arguments in _CALLS.items()},
    }
    for size, entries, pages, watches in (
        ("small", range(10), range(10), range(3)),
        ("large", range(10, ENTRIES), range(10, PAGES), range(3, _WATCHES)),
    ):
        client.queue.add(urls=[f"http://site{n % SITES}.test/queued/{n}" for n in entries])
        save_pages(client.data.csi / "csi.db", pages)
        for number in watches:
            client.watch.add(url=f"http://site{number % SITES}.test/watched/{number}")
        for kind, named in acts.items():
            times_ms = _medians_ms(f"{size} {kind}", named)
            rig.measures |= {**times_ms, f"{size} {kind}": max(times_ms.values())}
    os.kill(rig.pair.pids["csi"], signal.SIGTERM)
    wait_until(lambda: not client.data.running_file.exists(), "the CSI to stop")
    rig.measures |= _medians_ms("stopped", {"status": partial(command, "status")})


WORKLOAD = Workload(
    "interfaces",
    run,
    (
        Figure("small command status", "artour status, on a little data", "ms", bar=300, baselines=()),
        Figure("large command status", "artour status, on a lot", "ms", bar=300, baselines=()),
        Figure("stopped status", "The same, with the CSI stopped", "ms", bar=300, baselines=()),
        *(
            Figure(f"{size} {kind}", f"The slowest {name}, on {amount}", "ms", baselines=())
            for kind, name in (("command", "command"), ("page", "page"), ("call", "API call"))
            for size, amount in (("small", "a little data"), ("large", "a lot"))
        ),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
)
