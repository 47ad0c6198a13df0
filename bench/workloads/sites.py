"""A first visit to each of several sites, in each form of a page. Bytes and times are geometric means over the sites.

With --corpus the sites are its recordings, for which the bars are set. Otherwise they are the five manuals.
They are 40 ms beyond the SSI.
artour has a new pair and a new browser for each form, on the profile that chooses that form.
"""

import re
import statistics
import sys
import time
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

from bench import manuals, origins, recordings
from bench.browser import Browser
from bench.contenders import METRICS_ADDRESS, Pair
from bench.machine import Failed
from bench.reading import Seen
from bench.recordings import Recording
from bench.rig import QUIET_S, Rig
from bench.usage import MB, own_cpu_s
from bench.workload import Figure, Workload

PROFILES = {"lite": "satellite", "text": "minimal", "full": "mobile"}
FORMS_BY_LINK = {"geo": ("lite", "text", "full"), "iridium": ("text",)}
_REPLAY_PORT = 8099
_TIMEOUT_S = 3600


def run(rig: Rig) -> None:
    group, urls, hosts = _serve(rig)
    rig.move_origins_away()
    if rig.trial.contender != "artour":
        # On the slowest link the browser alone would take hours, and only artour's own time is judged there.
        if rig.trial.link != "iridium":
            visits = _visit_all(rig, rig.open_browser(hosts, timeout_s=_TIMEOUT_S), urls, rig.trial.contender)
            for form in FORMS_BY_LINK.get(rig.trial.link, ("lite",)):
                _note_costs(rig, f"{group}_{form}", visits)
        return
    originals = _originals(rig, urls, hosts) if rig.trial.link == "geo" else {}
    for form in FORMS_BY_LINK.get(rig.trial.link, ("lite",)):
        pair = rig.new_pair(PROFILES[form])
        browser, cpu_before_s = rig.open_browser(hosts, timeout_s=_TIMEOUT_S), own_cpu_s(pair.pids["ssi"])
        visits = _visit_all(rig, browser, urls, form)
        _note_costs(rig, f"{group}_{form}", visits)
        if originals and form != "full":
            kept = {name: originals[name].percent_kept_in(seen) for name, (_, _, seen) in visits.items()}
            rig.measures |= {f"{name}_{form}_words": words for name, (words, _) in kept.items()}
            rig.measures |= {f"{name}_{form}_links": links for name, (_, links) in kept.items()}
            rig.measures[f"{group}_{form}_words"] = statistics.mean(words for words, _ in kept.values())
            rig.measures[f"{group}_{form}_links"] = statistics.mean(links for _, links in kept.values())
            _note_renders(rig, f"{group}_{form}", pair, own_cpu_s(pair.pids["ssi"]) - cpu_before_s)
        browser.close()


def _serve(rig: Rig) -> tuple[str, dict[str, str], set[str]]:
    """Starts the origins. Gives the name of the group of sites, each one's URL by its name, and all their hosts."""
    if not (files := recordings.files_in(rig.options.corpus)):
        rig.serve_origins(*(manual.site for manual in manuals.ALL))
        return "manuals", {manual.host: f"https://{manual.addresses[0]}" for manual in manuals.ALL}, set()
    recorded = [Recording.read(file) for file in files]
    hosts = {host for each in recorded for host in each.hosts}
    replay = sys.executable, "-m", "bench.recordings", _REPLAY_PORT, *files
    rig.wired.start("replay", *replay, listens=("127.0.0.1", _REPLAY_PORT))
    rig.serve_origins(*(origins.application(host, _REPLAY_PORT, {}) for host in sorted(hosts)))
    return "recorded", {each.name: each.start for each in recorded}, hosts


def _visit_all(
    rig: Rig, browser: Browser, urls: dict[str, str], form: str
) -> dict[str, tuple[float, float, Seen]]:
    """By site: the bytes until the link falls quiet, the seconds to the load event, and what could be read."""
    visits = {}
    for name, url in urls.items():
        before = rig.link.settle(QUIET_S).total_bytes
        started_at = time.monotonic()
        response = browser.page.goto(url)
        took_s = time.monotonic() - started_at
        if not response or response.status != 200:
            raise Failed(f"{url} came with status {response and response.status}")
        total_bytes = rig.link.settle(QUIET_S, _TIMEOUT_S).total_bytes - before
        # A page that fell back to its full form counts at what that cost.
        if form in ("lite", "text") and not (label := response.headers.get("artour-page", "")).startswith(
            form
        ):
            print(f"{url} did not come as {form}: {label}")
        if form == "text":
            browser.page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
        visits[name] = total_bytes, took_s, Seen.on(browser.page)
        rig.measures |= {f"{name}_{form}_bytes": total_bytes, f"{name}_{form}_s": took_s}
        browser.page.goto("about:blank")
    return visits


def _originals(rig: Rig, urls: dict[str, str], hosts: set[str]) -> dict[str, Seen]:
    """What a browser beside the origins shows on each of two visits. That leaves out what changes by itself."""
    seen: dict[str, Seen] = {}
    for _ in range(2):
        browser = rig.open_browser(hosts, is_wired=True)
        for name, url in urls.items():
            browser.page.goto(url)
            browser.page.wait_for_timeout(1500)
            now = Seen.on(browser.page)
            seen[name] = now.in_common_with(seen.get(name, now))
        browser.close()
    return seen


def _note_costs(rig: Rig, prefix: str, visits: dict[str, tuple[float, float, Seen]]) -> None:
    sizes, times, _ = zip(*visits.values(), strict=True)
    rig.measures[f"{prefix}_bytes"] = statistics.geometric_mean(sizes)
    rig.measures[f"{prefix}_s"] = statistics.geometric_mean(times)
    rig.measures[f"{prefix}_median_s"] = statistics.median(times)


def _note_renders(rig: Rig, prefix: str, pair: Pair, own_s: float) -> None:
    with rig.wired.namespace.entered():
        text = build_opener(ProxyHandler({})).open("http://{}:{}/".format(*METRICS_ADDRESS)).read().decode()
    totals = {
        name: float(value) for name, value in re.findall(r"^artour_render_(\w+) (\S+)$", text, re.MULTILINE)
    }
    if renders := totals["cpu_seconds_count"]:
        rig.measures[f"{prefix}_cpu_s"] = (totals["cpu_seconds_sum"] + own_s) / renders
        rig.measures[f"{prefix}_mb"] = totals["memory_bytes_sum"] / renders / MB


def _figures(group: str, title: str) -> list[Figure]:
    def versus(measure: str, about: str, unit: str, bar: float, goal: float, link: str = "geo") -> Figure:
        return Figure(f"{group}_{measure}", f"{title}, {about}", unit, bar, goal, ("browser",), link=link)

    def share(measure: str, about: str, bar: float | None) -> Figure:
        return Figure(f"{group}_{measure}", f"{title}, {about}", "%", bar, 100, (), more_is_better=True)

    text_words = share("text_words", "text: words kept", 90)
    figures = [
        versus("lite_bytes", "lite: bytes", "bytes", 20, 40),
        versus("lite_s", "lite: time", "s", 3, 4),
        versus("lite_s", "lite: time", "s", 7, 15, "certus"),
        share("lite_words", "lite: words kept", 95),
        share("lite_links", "lite: links kept", 95),
        replace(versus("text_bytes", "text: bytes", "bytes", 80, 200), provided=text_words),
        text_words,
        Figure(f"{group}_text_median_s", f"{title}, text: the median page", "s", 30, 15, (), link="iridium"),
        versus("full_bytes", "full: bytes", "bytes", 2.4, 3),
        versus("full_s", "full: time", "s", 2, 3),
        Figure(f"{group}_lite_cpu_s", f"{title}, lite: SSI processor time a page", "s", baselines=()),
        Figure(f"{group}_lite_mb", f"{title}, lite: Chromium's memory", "MB", baselines=()),
    ]
    return (
        figures
        if group == "recorded"
        else [replace(each, bar=None, goal=None, provided=None) for each in figures]
    )


WORKLOAD = Workload(
    "sites",
    run,
    (*_figures("recorded", "Recorded sites"), *_figures("manuals", "Manuals")),
    links=("geo", "certus", "iridium"),
    contenders=("browser", "bare", "artour"),
    timed=True,
    needs=manuals.needs(*manuals.ALL),
)
