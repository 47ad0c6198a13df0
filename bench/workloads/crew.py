"""Twelve people read the same 20 public pages through one CSI, each logged in with a browser profile of their own.

First one person reads them, and then the other eleven. Then all twelve open each page of a second copy of the sites at
the same moment. The copies have other names, so nothing that was saved of the first helps.
"""

import json
import shutil
from dataclasses import replace

from playwright.sync_api import Page, sync_playwright

from bench import manuals
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

PEOPLE = 12
MANUALS = (manuals.PYTHON, manuals.POSTGRESQL)
COPIES = tuple(replace(manual, host=f"copy-of-{manual.host}") for manual in MANUALS)
_STATUS = "performance.getEntriesByType('navigation')[0].responseStatus"


def run(rig: Rig) -> None:
    rig.serve(*(manual.site for manual in (*MANUALS, *COPIES)))
    chromium = sync_playwright().start().chromium.launch(executable_path=shutil.which("chromium"))
    tabs = []
    for number in range(PEOPLE):
        log_in = json.loads(rig.pair.command("person", "add", f"hand{number}", "--json"))
        context = chromium.new_context(
            proxy={
                "server": str(rig.route.proxy),
                "username": log_in["name"],
                "password": log_in["password"],
            },
            ignore_https_errors=True,
        )
        context.set_default_timeout(120_000)
        tabs.append(context.new_page())
    with rig.timing("one"):
        _read(tabs[:1], MANUALS)
    with rig.timing("others"):
        _read(tabs[1:], MANUALS)
    with rig.timing("together"):
        _read(tabs, COPIES)
    one = rig.measures["one_bytes"]
    rig.measures["in_turn"] = 1 + rig.measures["others_bytes"] / one
    rig.measures["at_once"] = rig.measures["together_bytes"] / one


def _read(tabs: list[Page], sites: tuple[manuals.Manual, ...]) -> None:
    for url in (f"https://{address}" for site in sites for address in site.addresses):
        for tab in tabs:
            tab.evaluate("url => { setTimeout(() => location.href = url) }", url)
        for tab in tabs:
            tab.wait_for_url(url)
            if (status := tab.evaluate(_STATUS)) != 200:
                raise Failed(f"{url} came with status {status}")


WORKLOAD = Workload(
    "crew",
    run,
    (
        Figure("one_bytes", "One person reading 20 public pages, bytes", "bytes", peers=()),
        Figure("in_turn", "Twelve people reading them in turn, times that", "", bar=1.2, peers=()),
        Figure("at_once", "Twelve opening each at the same moment", "", bar=1.2, peers=()),
    ),
    contenders=("artour",),
    needs=manuals.needs(*MANUALS),
)
