"""What a device costs in processor time and memory behind HAProxy, with one SSI and with two.

The devices are those of `load`, but every fifth page is `lite`, and is drawn by one of two renderers. So that one
machine can draw those too, only 60 devices read. Each opens a page every 30 s, for one round that fills the caches and
two that are measured. Before that, 500 others connect and stay silent, which shows what a connection alone costs.

Processor time is each part's own, with its child processes. Memory is the proportional set size, which counts once
what processes share.
"""

import asyncio
import os
import random
import signal
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil

from bench import balancer, manuals
from bench.contenders import ARTOUR, SSI_ADDRESS
from bench.link.network import WIRED_ADDRESS
from bench.machine import Failed
from bench.rig import Rig
from bench.usage import MB
from bench.workload import Figure
from bench.workloads import load
from bench.workloads.load_devices import Device
from wire_protocol.invites import Invite

DEVICES = 60
SILENT_DEVICES = 500
LITE_ONE_IN = 5
_ROUNDS = 2

type Parts = dict[str, list[int]]
"""The process ids of the SSIs, of the renderers and of the balancer."""


def _family(pids: list[int]) -> list[psutil.Process]:
    return [each for first in map(psutil.Process, pids) for each in (first, *first.children(recursive=True))]


def _cpu_s(pids: list[int]) -> float:
    total_s = 0.0
    for process in _family(pids):
        with suppress(psutil.NoSuchProcess):
            total_s += sum(process.cpu_times()[:4])
    return total_s


def _memory_mb(pids: list[int]) -> float:
    total_bytes = 0
    for process in _family(pids):
        with suppress(psutil.NoSuchProcess):
            total_bytes += process.memory_full_info().pss
    return total_bytes / MB


def _start(rig: Rig, ssis: int) -> Parts:
    wired, key = rig.wired, rig.wired.folder / "render.pem"
    making = "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=renderers"
    wired.output("openssl", *making, "-keyout", key, "-out", key)

    def start(name: str, address: tuple[str, int], *words: object) -> int:
        return wired.start(name, ARTOUR, *words, "--listen", "{}:{}".format(*address), listens=address)

    common = "--allow-net", f"{WIRED_ADDRESS}/29", "--origin-ca", rig.route.ca
    common += "--render-at", balancer.RENDER_AT, "--render-key", key
    parts: Parts = {"ssi": [], "renderer": []}
    for number in range(ssis):
        own = "--server-name", f"ssi-{number}", "--data", wired.folder / f"ssi-{number}"
        parts["ssi"].append(start(f"ssi-{number}", balancer.ssi_address(number), "ssi", *own, *common))
    for number in range(2):
        address = balancer.renderer_address(number)
        parts["renderer"].append(start(f"renderer-{number}", address, "renderer", "--key", key))
    return parts | {"balancer": [balancer.start_balancer(wired, SSI_ADDRESS)]}


async def _connected(invite: Invite) -> Device:
    await (device := Device()).connect(invite)
    return device


async def _read(readers: list[load.Reader], rounds: int) -> None:
    """Pages start evenly, and each device's are lite in turn."""

    async def read(number: int) -> None:
        await asyncio.sleep(number * load.EVERY_S / len(readers))
        reader = readers[number % len(readers)]
        async with reader.turn:
            await reader.read(is_lite=(number + number // len(readers)) % LITE_ONE_IN == 0)

    await asyncio.gather(asyncio.sleep(rounds * load.EVERY_S), *map(read, range(rounds * len(readers))))


async def _measure(rig: Rig, parts: Parts) -> None:
    ssis, by_ssi = len(parts["ssi"]), []
    for number in range(ssis):
        made = await load.invites_to(
            rig.wired.folder / f"ssi-{number}/ssi", (SILENT_DEVICES + DEVICES) // ssis
        )
        by_ssi.append([replace(invite, server_name=f"ssi-{number}") for invite in made])
    invites = [invite for turn in zip(*by_ssi, strict=True) for invite in turn]

    empty_mb = {part: _memory_mb(pids) for part, pids in parts.items()}
    devices = [await _connected(invite) for invite in invites]
    connected_mb = {part: _memory_mb(pids) for part, pids in parts.items()}
    sites = load.pages_by_site()
    readers = [load.Reader(device, sites, random.Random(n)) for n, device in enumerate(devices[:DEVICES])]
    await _read(readers, 1)

    before_s, peak_mb = {part: _cpu_s(pids) for part, pids in parts.items()}, dict(connected_mb)
    reading = asyncio.create_task(_read(readers, _ROUNDS))
    while not (await asyncio.wait([reading], timeout=2))[0]:
        for part, pids in parts.items():
            peak_mb[part] = max(peak_mb[part], await asyncio.to_thread(_memory_mb, pids))
    reading.result()
    for part, pids in parts.items():
        rig.measures |= {
            f"{part}_ms": 1000 * (_cpu_s(pids) - before_s[part]) / (_ROUNDS * DEVICES),
            f"{part}_empty_mb": empty_mb[part] / len(pids),
            f"{part}_connected_mb": (connected_mb[part] - empty_mb[part]) / len(devices),
            f"{part}_reading_mb": (peak_mb[part] - connected_mb[part]) / DEVICES,
            f"{part}_peak_mb": peak_mb[part],
        }
    pages = [page for reader in readers for page in reader.opened[1:]]
    forms = Counter(page.label.why or page.label.form for page in pages if page.label)
    rig.measures["lite_percent"] = 100 * forms["lite"] / len(pages)
    if rig.measures["lite_percent"] < 90 / LITE_ONE_IN:
        raise Failed(f"too few pages came lite: {dict(forms)}")


def _run(ssis: int, rig: Rig) -> None:
    rig.serve_origins(*(manual.site for manual in manuals.ALL))
    parts = _start(rig, ssis)
    asyncio.run(_measure(rig, parts))
    # So that they remove their browsers' folders.
    for pid in parts["renderer"]:
        os.kill(pid, signal.SIGTERM)
        os.waitpid(pid, 0)


_FIGURES = (
    Figure("lite_percent", "Pages that came lite", "%", baselines=()),
    Figure("ssi_ms", "CPU time for a page: the SSIs", "ms", baselines=()),
    Figure("renderer_ms", "The same: the renderers", "ms", baselines=()),
    Figure("balancer_ms", "The same: HAProxy", "ms", baselines=()),
    Figure("ssi_empty_mb", "Memory of an SSI with no device", "MB", baselines=()),
    Figure("ssi_connected_mb", "More for each device that is connected", "MB", baselines=()),
    Figure("ssi_reading_mb", "More for each that reads", "MB", baselines=()),
    Figure("balancer_connected_mb", "HAProxy's memory for each device", "MB", baselines=()),
    Figure("renderer_peak_mb", "The renderers' peak", "MB", baselines=()),
)
ONE, TWO = (
    replace(
        load.WORKLOAD,
        name=name,
        run=partial(_run, ssis),
        figures=_FIGURES,
        by_default=False,
        needs={**load.WORKLOAD.needs, **balancer.NEEDS},
    )
    for ssis, name in ((1, "load-one-ssi"), (2, "load-two-ssis"))
)
