"""One SSI process serves 500 devices at `certus` speed, and `load-limit` finds how many more it can.

Each device opens a page every 30 s, at a moment of its own, with lean images and all that the SSI pushes. Pages are
drawn evenly from all of the five manuals' several thousand, so most are new to the SSI too. Before each, a device moves
to any of the sites with a chance of one in four. The SSI and every device start empty, and that first round
is reported apart.

What the SSI *adds* is measured against one that takes no time at all: it is the time from asking for a page to the last
byte of its pushes, less what those bytes take at the link's rate. That includes the origin, which is nginx on this
machine. The devices read at the link's rate and report its round trip, but wait none.

A busy SSI also codes less thoroughly, and that figure leaves out the time of the further bytes. So at the end the pages
of 100 devices are opened again, each device's by one that starts empty and has the SSI to itself.

The devices share this one process. One in fifty decodes all that it is sent and compares it with the manuals' files,
and its times are left out. The greedy device reports the same slow link, which asks for the costliest coding, but reads
as fast as it can and always has 64 pages open. Larger fleets are the same devices opening pages more often.
"""

import asyncio
import math
import random
import statistics
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from bench import manuals
from bench.contenders import SSI_ADDRESS
from bench.link.profiles import LOCAL
from bench.machine import Failed
from bench.rig import Rig
from bench.usage import cpu_s
from bench.workload import Figure, Workload
from bench.workloads.load_devices import BYTES_PER_S, Device, Opened
from ssi.cpu import MEMORY_S
from ssi.identity import fingerprint
from ssi.records import Records, open_database
from wire_protocol.http import Headers
from wire_protocol.invites import Invite
from wire_protocol.messages import IMAGES_FIELD

DEVICES = 500
EVERY_S = 30
BAR_MS = 250
LARGER_FLEETS = (500, 750, 1000, 1250, 1500, 2000)
_LARGER_FLEET_S = 15
_GREEDY_PAGES = 64
_CHECKED_ONE_IN = 50
_COMPARED = [number for number in range(2, 104) if number % _CHECKED_ONE_IN != 1]
_STEADY_ROUNDS = 2
_EMPTYING_S = 0.1
_MOVE_CHANCE = 0.25
_TIMEOUT_S = 120
_ROOTS = {manual.host: Path(manual.root) for manual in manuals.ALL}


def _pages_of(host: str) -> list[str]:
    files = (file for file in sorted(_ROOTS[host].rglob("*.html")) if not file.is_symlink())
    return [f"https://{host}/{quote(str(file.relative_to(_ROOTS[host])))}" for file in files]


def pages_by_site() -> list[list[str]]:
    return [_pages_of(host) for host in _ROOTS]


def _check(url: str, headers: Headers, data: bytes) -> None:
    parts = urlsplit(url)
    file = _ROOTS[parts.netloc] / unquote(parts.path).lstrip("/")
    if IMAGES_FIELD not in headers and data != file.read_bytes():
        raise Failed(f"{url} did not arrive exact")


@dataclass
class Reader:
    device: Device
    sites: list[list[str]]
    dice: random.Random
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    site: list[str] = field(default_factory=list)
    opened: list[Opened] = field(default_factory=list)

    async def read(self, *, is_lite: bool = False) -> Opened:
        if not self.site or self.dice.random() < _MOVE_CHANCE:
            self.site = self.dice.choice(self.sites)
        self.opened.append(await self.device.visit(self.dice.choice(self.site), is_lite=is_lite))
        return self.opened[-1]


class Fleet:
    def __init__(self, rig: Rig, readers: list[Reader]) -> None:
        self._rig, self._readers = rig, readers
        self._dice = random.Random(0)
        self._next = 0
        self._reading: dict[str, list[asyncio.Task[Opened | None]]] = {}

    async def browse(self, name: str, devices: int, for_s: float) -> None:
        """Starts pages as this many devices would, and leaves the last of them loading."""
        started_at, pid = time.monotonic(), self._rig.pair.pids["ssi"]
        moments = sorted(self._dice.uniform(0, for_s) for _ in range(round(devices * for_s / EVERY_S)))
        before_s, own_before_s = cpu_s(pid), time.process_time()
        tasks = self._reading[name] = []
        for moment in moments:
            await asyncio.sleep(started_at + moment - time.monotonic())
            tasks.append(asyncio.create_task(self._read(self._readers[self._next % len(self._readers)])))
            self._next += 1
        self._rig.measures |= {
            f"{name}_cores": (cpu_s(pid) - before_s) / for_s,
            f"{name}_devices_cores": (time.process_time() - own_before_s) / for_s,
        }

    async def finish(self) -> None:
        async with asyncio.timeout(_TIMEOUT_S):
            for name, tasks in self._reading.items():
                _record(self._rig, name, [each for each in await asyncio.gather(*tasks) if each])

    async def _read(self, reader: Reader) -> Opened | None:
        async with reader.turn:
            opened = await reader.read()
        return None if reader.device.check else opened


def _twentieths_ms(times_s: Iterable[float]) -> list[float]:
    return statistics.quantiles((1000 * each for each in times_s), n=20, method="inclusive")


def _record(rig: Rig, name: str, pages: list[Opened]) -> None:
    added_ms = _twentieths_ms(page.added_s for page in pages)
    rig.measures |= {
        f"{name}_median_ms": added_ms[9],
        f"{name}_ms": added_ms[18],
        f"{name}_bytes": statistics.mean(page.link_bytes for page in pages),
        f"{name}_bodies": statistics.mean(page.bodies for page in pages),
    }


async def invites_to(folder: Path, count: int) -> list[Invite]:
    db, key = await open_database(folder), fingerprint(folder)
    try:
        return [Invite(*SSI_ADDRESS, key, await Records(db).invite(f"ship {n}")) for n in range(count)]
    finally:
        await db.close()


async def _gorge(reader: Reader) -> None:
    while True:
        await reader.read()


async def _warmed_up(rig: Rig) -> tuple[Fleet, list[Reader], list[Invite]]:
    """The fleet after its first round. The first of the readers is not in it, and reads without a pause."""
    sites, readers = pages_by_site(), []
    invites = await invites_to(rig.wired.folder / "ssi/ssi", DEVICES + 1)
    for number, invite in enumerate(invites):
        device = Device(_check if number % _CHECKED_ONE_IN == 1 else None)
        await device.connect(invite, BYTES_PER_S if number else math.inf)
        readers.append(Reader(device, sites, random.Random(number)))
    fleet = Fleet(rig, readers[1:])
    await fleet.browse("first", DEVICES, EVERY_S)
    return fleet, readers, invites


async def _compare_with_idle(rig: Rig, readers: list[Reader], invite: Invite) -> None:
    """One invite serves for all, so that the SSI never counts a second device. A new store empties its ledger."""
    await asyncio.sleep(MEMORY_S)
    pairs: list[tuple[Opened, Opened]] = []
    for number in _COMPARED:
        alone = Reader(Device(), readers[number].sites, random.Random(number))
        await alone.device.connect(invite, math.inf)
        await asyncio.sleep(_EMPTYING_S)
        for _ in range(1 + _STEADY_ROUNDS):
            await alone.read()
        pairs += zip(readers[number].opened[1:], alone.opened[1:], strict=False)
    if any(busy.bodies < idle.bodies for busy, idle in pairs):
        raise Failed("the busy SSI left out some of a page's pushes")
    busy_bytes, idle_bytes = (sum(page.link_bytes for page in side) for side in zip(*pairs, strict=True))
    in_all_s = [busy.added_s + (busy.link_bytes - idle.link_bytes) / BYTES_PER_S for busy, idle in pairs]
    in_all_ms = _twentieths_ms(in_all_s)
    rig.measures |= {
        "further_percent": 100 * (busy_bytes / idle_bytes - 1),
        "in_all_median_ms": in_all_ms[9],
        "in_all_ms": in_all_ms[18],
    }


async def _bear(rig: Rig) -> None:
    fleet, readers, invites = await _warmed_up(rig)
    await fleet.browse("steady", DEVICES, _STEADY_ROUNDS * EVERY_S)
    gorging = asyncio.gather(*(_gorge(readers[0]) for _ in range(_GREEDY_PAGES)))
    await fleet.browse("greedy", DEVICES, EVERY_S)
    rig.measures["gorged_per_s"] = len(readers[0].opened) / EVERY_S
    await fleet.finish()
    gorging.cancel()
    with suppress(asyncio.CancelledError):
        await gorging
    rig.note_peaks()
    readers[0].device.leave()
    await _compare_with_idle(rig, readers, invites[1])


async def _top_out(rig: Rig) -> None:
    fleet, *_ = await _warmed_up(rig)
    rig.measures["most_devices"] = 0
    for devices in LARGER_FLEETS:
        await fleet.browse(name := f"fleet_{devices}", devices, _LARGER_FLEET_S)
        await fleet.finish()
        if rig.measures[f"{name}_ms"] > BAR_MS:
            rig.measures |= {
                "over_ms": rig.measures[f"{name}_ms"],
                "over_cores": rig.measures[f"{name}_cores"],
            }
            return
        rig.measures["most_devices"] = devices


def _run(drive: Callable[[Rig], Coroutine[None, None, None]], rig: Rig) -> None:
    rig.serve(*(manual.site for manual in manuals.ALL))
    asyncio.run(drive(rig))


WORKLOAD = Workload(
    "load",
    partial(_run, _bear),
    (
        Figure("steady_ms", "500 devices: the SSI adds, 95th percentile", "ms", bar=BAR_MS, baselines=()),
        Figure("steady_median_ms", "The same, median", "ms", baselines=()),
        Figure("first_ms", "The same, while all caches are empty, 95th percentile", "ms", baselines=()),
        Figure(
            "greedy_ms", "The same, beside a greedy device, 95th percentile", "ms", bar=BAR_MS, baselines=()
        ),
        Figure("further_percent", "500 devices: more bytes than from an idle SSI", "%", baselines=()),
        Figure("in_all_ms", "The SSI adds, with their time, 95th percentile", "ms", bar=BAR_MS, baselines=()),
        Figure("in_all_median_ms", "The same, median", "ms", baselines=()),
        Figure("gorged_per_s", "The greedy device's own pages", "a second", baselines=()),
        Figure("ssi_mb", "500 devices: the SSI's peak", "MB", bar=1000, baselines=()),
        Figure("steady_cores", "500 devices: the SSI's CPU time", "cores", baselines=()),
        Figure("steady_bytes", "500 devices: a page with its pushes", "bytes", baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
    needs=manuals.needs(*manuals.ALL),
)
LIMIT = replace(
    WORKLOAD,
    name="load-limit",
    run=partial(_run, _top_out),
    figures=(
        Figure(
            "most_devices", "The largest fleet to which the SSI adds under 250 ms", "devices", baselines=()
        ),
        Figure("over_ms", "The next fleet: the SSI adds, 95th percentile", "ms", baselines=()),
        Figure("over_cores", "The next fleet: the SSI's CPU time", "cores", baselines=()),
    ),
    by_default=False,
)
