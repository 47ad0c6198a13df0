"""One run of a package: gather it, see what the laptop lacks, and send that if it is within the budget."""

import asyncio
import math

import msgspec
from msgspec import Struct

from artour_core.http_cache.stored_response import StoredResponse, pack
from artour_core.jobs.crawler import Crawler
from artour_core.jobs.job import UNREACHABLE_RETRY_S, Kind, Run, Status
from artour_core.jobs.package.checkpoint import Checkpoint
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.jobs.package.gathering import Gathering
from artour_core.jobs.package.scripts import Fetched, Scripts
from artour_core.jobs.package.spec import Listing, Manifest, Spec
from artour_core.storage.bodies import Bodies
from wire_protocol.coding import zstd
from wire_protocol.messages import Lane, name_of

_HEAD_BYTES = 150


class _State(Struct):
    responses: dict[str, StoredResponse] = msgspec.field(default={}, name="pieces")
    fetched_by_scripts: Fetched = {}
    listed: dict[str, bytes] = {}
    """A digest of each listing that has been posted."""
    sent: dict[str, tuple[bytes, int, str]] = {}
    """What has been posted for each URL, as `_version_of` gives it."""
    answered: int = 0
    """The version of the spec whose outcome has been posted. Later runs of it are the schedule's."""
    unanswered: set[str] = set()
    is_retry: bool = False
    """The next run finishes the last, which the network may have broken off."""


async def run_package(run: Run[Spec]) -> float | None:
    state, rules = run.state(_State) or _State(), run.spec.rules
    is_asked = state.answered != run.version
    crawler = await run.crawler(run.spec.urls[0], rules.bounds)
    allowed_bytes = max(rules.budget_mb * 1e6, run.spec.approved_bytes * (is_asked or state.is_retry))
    # Inside a laptop it is the crawl itself that costs, so its size cannot be known before asking.
    fetch_cache = FetchCache(
        run, crawler, state.responses, allowed_bytes if run.host.laptop else math.inf, Checkpoint(run)
    )
    scripts = Scripts(rules.scripts, run.host.bodies, fetch_cache, state.fetched_by_scripts)
    gathering = Gathering(run, crawler, fetch_cache, scripts, shows_progress=is_asked)
    try:
        await gathering.gather()
    finally:
        await fetch_cache.close()
        await scripts.close()
    if fetch_cache.problems and not (fetch_cache.responses and fetch_cache.has_reached_a_site):
        return await _report_failure(run, fetch_cache, is_asked)

    listings = dict(sorted(gathering.listings.items()))
    # What a crawl that was cut short did not get to may still be there.
    state.responses = (state.responses if crawler.cut_short else {}) | fetch_cache.responses
    state.fetched_by_scripts = scripts.fetched
    # What failed last time too is taken for the site's own fault, so retries end once they get no further.
    state.is_retry, state.unanswered = bool(fetch_cache.unanswered - state.unanswered), fetch_cache.unanswered
    lacking = set(run.spec.lacking if is_asked else ())
    news = [
        p
        for p in fetch_cache.responses.values()
        if p.url in lacking or state.sent.get(p.url) != _version_of(p)
    ]
    manifest = _manifest(state, listings, crawler)
    if fetch_cache.is_over_budget:
        note = f"It has used its budget of {rules.budget_mb:g} MB, and there is more to fetch."
        await _post(run, state, manifest, news, Status("held", note, total=int(rules.megabytes * 1e6)))
        return None
    size = await _link_bytes(run.host.bodies, news, state, manifest) if news and not run.host.laptop else 0
    if size > allowed_bytes:
        note = f"It would take up to {_amount(size)}, which is over its budget of {rules.budget_mb:g} MB."
        await run.commit(state=state, status=Status("held", note, total=size), key="outcome")
        return None
    if news or manifest.listed or manifest.gone or is_asked:
        retry = "What did not answer is tried again shortly." if state.is_retry else ""
        note = " ".join(filter(None, (crawler.cut_short, scripts.problem, retry)))
        await _post(run, state, manifest, news, Status("done", note, len(news), len(news)))
    else:
        await run.commit(*run.keeping_only(stored.name for stored in state.responses.values()), state=state)
    if state.is_retry:
        return min(UNREACHABLE_RETRY_S, rules.every_s or math.inf)
    await Checkpoint(run).erase()
    return rules.every_s


async def _report_failure(run: Run[Spec], fetch_cache: FetchCache, is_asked: bool) -> float | None:
    url, problem = next(iter(fetch_cache.problems.items()))
    if is_asked:
        await run.commit(status=Status("failed", f"{url}: {problem}"), key="outcome")
    # For an SSI inside a laptop, sites that cannot be reached are a link that is down.
    if run.host.laptop and not fetch_cache.has_reached_a_site:
        return UNREACHABLE_RETRY_S
    await Checkpoint(run).erase()
    return run.spec.rules.every_s


async def _post(
    run: Run[Spec], state: _State, manifest: Manifest, news: list[StoredResponse], outcome: Status
) -> None:
    if news or manifest.listed or manifest.gone:
        state.listed |= {url: _digest(listing) for url, listing in manifest.listed.items()}
        for url in manifest.gone:
            del state.listed[url]
        await run.commit(state=state, report=manifest, status=Status("partial", total=len(news)))
    state.sent = {url: version for url, version in state.sent.items() if url in state.responses}
    state.sent |= {stored.url: _version_of(stored) for stored in news}
    state.answered = run.version
    await run.commit(
        *run.keeping_only(stored.name for stored in state.responses.values()),
        state=state,
        # With the embeds first, each page is of use as soon as it arrives.
        pages=sorted(news, key=lambda stored: not stored.is_embed),
        status=outcome,
        key="outcome",
    )


def _manifest(state: _State, listings: dict[str, Listing], crawler: Crawler) -> Manifest:
    changed = {url: listing for url, listing in listings.items() if state.listed.get(url) != _digest(listing)}
    gone = [] if crawler.cut_short else [url for url in state.listed if url not in listings]
    return Manifest(changed, gone, is_whole=not state.listed)


def _digest(listing: Listing) -> bytes:
    return name_of(pack(listing))[:8]


def _version_of(stored: StoredResponse) -> tuple[bytes, int, str]:
    return stored.name, stored.status, stored.headers.get("location")


async def _link_bytes(bodies: Bodies, news: list[StoredResponse], state: _State, manifest: Manifest) -> int:
    """A quick coding, which the link's own is expected to beat."""
    total = len(zstd.encode(msgspec.json.encode(manifest), (), 1)) + _HEAD_BYTES * len(news)
    for stored in {stored.name: stored for stored in news}.values():
        data = bodies.find(stored.name)
        base = bodies.find(state.sent[stored.url][0]) if stored.url in state.sent else None
        bases = [base] if base and base != data else []
        total += len(await asyncio.to_thread(zstd.encode, data, bases, 3)) if data else stored.size
    return total


def _amount(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


KIND = Kind(Spec, run_package, lane=Lane.BULK)
