"""Twelve people read the same 20 public pages through one CSI, each logged in with a browser profile of their own.

One person reads them and then the other eleven, first where pages have a lifetime and then where each visit must be
revalidated. Last, all twelve open each page at the same moment. Each round has copies of the sites under names of its
own, so nothing that was saved in another helps.
"""

import json
import shutil
from dataclasses import replace

from playwright.sync_api import Browser, Page, sync_playwright

from bench import manuals
from bench.browser import network_flags
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

PEOPLE = 12
MANUALS = (manuals.PYTHON, manuals.POSTGRESQL)
_STATUS = "performance.getEntriesByType('navigation')[0].responseStatus"


def run(rig: Rig) -> None:
    lasting, at_once = ([replace(each, host=f"{name}-{each.host}") for each in MANUALS] for name in "ab")
    sites = [
        replace(each.site, locations=each.site.locations.replace("$freshness", "max-age=3600"))
        for each in (*lasting, *at_once)
    ]
    rig.serve(*sites, *(manual.site for manual in MANUALS))
    # The browser's own background traffic stays off the link.
    flags = ["--disable-gpu", *network_flags(rig.route.proxy, ())]
    chromium = sync_playwright().start().chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    tabs = [_logged_in_tab(rig, chromium, f"hand{number}") for number in range(PEOPLE)]
    for name, copies in ("lasting", lasting), ("revalidated", list(MANUALS)):
        with rig.timing(f"{name}_one"):
            _read(tabs[:1], copies)
        with rig.timing(f"{name}_others"):
            for tab in tabs[1:]:
                _read([tab], copies)
        rig.measures[name] = 1 + rig.measures[f"{name}_others_bytes"] / rig.measures[f"{name}_one_bytes"]
    with rig.timing("together"):
        _read(tabs, at_once)
    rig.measures["at_once"] = rig.measures["together_bytes"] / rig.measures["lasting_one_bytes"]


def _logged_in_tab(rig: Rig, chromium: Browser, name: str) -> Page:
    """Answers the proxy's challenge once, as a person does. Playwright's own way turns every visit into a reload."""
    password = json.loads(rig.pair.command("person", "add", name, "--json"))["password"]
    answer = {"response": "ProvideCredentials", "username": name, "password": password}
    tab = chromium.new_context(ignore_https_errors=True).new_page()
    tab.set_default_timeout(120_000)
    tools = tab.context.new_cdp_session(tab)
    tools.on(
        "Fetch.requestPaused", lambda at: tools.send("Fetch.continueRequest", {"requestId": at["requestId"]})
    )
    tools.on(
        "Fetch.authRequired",
        lambda at: tools.send(
            "Fetch.continueWithAuth", {"requestId": at["requestId"], "authChallengeResponse": answer}
        ),
    )
    tools.send("Fetch.enable", {"handleAuthRequests": True})
    tab.goto("http://nowhere.test/")
    tools.detach()
    return tab


def _read(tabs: list[Page], sites: list[manuals.Manual]) -> None:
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
        Figure("lasting_one_bytes", "One person reading 20 public pages, bytes", "bytes", baselines=()),
        Figure("lasting", "Twelve people reading them in turn, times that", "", bar=1.2, baselines=()),
        Figure("at_once", "Twelve opening each at the same moment", "", bar=1.2, baselines=()),
        Figure("revalidated", "Twelve in turn, where each visit is revalidated", "", goal=1.2, baselines=()),
    ),
    contenders=("artour",),
    by_default=False,
    needs=manuals.needs(*MANUALS),
)
