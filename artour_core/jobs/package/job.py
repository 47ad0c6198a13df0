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
from artour_core.jobs.package.losses import loss_between, lost_files, pages_at
from artour_core.jobs.package.scripts import Fetched, Scripts
from artour_core.jobs.package.spec import Listing, Manifest, Rules, Spec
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
    starts: list[str] = []
    reach: bytes = b""
    """A digest of the rules that decide which pages are in it. With `starts`, it shows that the user narrowed it."""
    question: str = ""
    """What the user has been asked about a loss of pages, until a run goes through."""
    has_failed: bool = False
    """The last outcome that was posted is that no site could be reached."""


async def run_package(run: Run[Spec]) -> float | None:
    state, rules = run.state(_State) or _State(), run.spec.rules
    is_asked = state.answered != run.version
    crawler = await run.crawler(run.spec.urls[0], rules.bounds)
    allowed_bytes = max(rules.budget_mb * 1e6, run.spec.approved_bytes * (is_asked or state.is_retry))
    # Inside a laptop it is the crawl itself that costs, so its size cannot be known before asking.
    fetch_cache = FetchCache(
        run, crawler, state.responses, allowed_bytes if run.host.laptop else math.inf, Checkpoint(run)
    )
    scripts = Scripts(
        rules.scripts,
        run.host.browsing_for(run.owner),
        run.host.bodies,
        fetch_cache,
        state.fetched_by_scripts,
    )
    gathering = Gathering(run, crawler, fetch_cache, scripts, shows_progress=is_asked)
    try:
        await gathering.gather()
    finally:
        await fetch_cache.close()
    if fetch_cache.problems and not (fetch_cache.responses and fetch_cache.has_reached_a_site):
        return await _report_failure(run, fetch_cache, is_asked)

    if await _asks_about_loss(run, state, gathering, fetch_cache, crawler, is_asked):
        await Checkpoint(run).erase()
        return rules.every_s

    unfetched, unnamed = gathering.unfetched()
    # What a crawl that was cut short did not get to may still be there.
    kept = state.listed if crawler.cut_short else {}
    listings = {url: each for url, each in unfetched.items() if url not in kept} | gathering.listings
    manifest = _manifest(state, dict(sorted(listings.items())), crawler)
    gaps = _gaps(gathering, fetch_cache, unfetched_count=len(unfetched) + unnamed)
    tally = _tally(state, gathering, fetch_cache, manifest, gaps)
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
    if fetch_cache.is_over_budget:
        note = f"It has used its budget of {rules.budget_mb:g} MB, and there is more to fetch."
        await _post(run, state, manifest, news, Status("held", note, total=int(rules.megabytes * 1e6)))
        return None
    size = await _link_bytes(run.host.bodies, news, state, manifest) if news and not run.host.laptop else 0
    if size > allowed_bytes:
        note = f"It would take up to {_amount(size)}, which is over its budget of {rules.budget_mb:g} MB."
        state.question = ""
        await run.commit(state=state, status=Status("held", note, total=size), key="outcome")
        return None
    manifest.link_bytes = size
    if news or manifest.listed or manifest.gone or is_asked or state.question or state.has_failed:
        retry = "What did not answer is tried again shortly." if state.is_retry else ""
        more = f"{unnamed:,} more of its pages were not fetched, and are not listed." if unnamed else ""
        note = " ".join(filter(None, (tally, crawler.cut_short, more, scripts.problem, retry)))
        outcome = Status("done", note, len(news), len(news), is_incomplete=any(gaps.values()))
        await _post(run, state, manifest, news, outcome)
    else:
        await run.commit(*run.keeping_only(stored.name for stored in state.responses.values()), state=state)
    if state.is_retry:
        return min(UNREACHABLE_RETRY_S, rules.every_s or math.inf)
    await Checkpoint(run).erase()
    return rules.every_s


async def _asks_about_loss(
    run: Run[Spec],
    state: _State,
    gathering: Gathering,
    fetch_cache: FetchCache,
    crawler: Crawler,
    is_asked: bool,
) -> bool:
    """If the package would lose pages that the user may want, it stays as it is until they agree."""
    if state.question and is_asked and run.spec.approved_bytes:
        return False
    has_fewer_starts = not set(state.starts).issubset(run.spec.urls)
    was_narrowed = has_fewer_starts or state.reach not in (b"", _reach_of(run.spec.rules))
    loss = await loss_between(
        run.host.bodies,
        pages_at(state.listed, state.responses),
        pages_at(gathering.listings, fetch_cache.responses),
        asked=gathering.listings,
        starts=run.spec.urls,
        may_shrink=was_narrowed or bool(crawler.cut_short),
    ) or await lost_files(run.host.bodies, state.responses, fetch_cache.responses, run.spec.urls)
    if not loss:
        return False
    note = f"{loss.cause} The site may be out of service, so the pages on board were kept."
    # An answer of yes is to this question alone, so the size that it approves is next to nothing.
    status = Status("held", note, done=loss.pages, total=1) if is_asked or not state.question else None
    state.question = note
    state.answered = run.version
    keeping = run.keeping_only(stored.name for stored in state.responses.values())
    await run.commit(*keeping, state=state, status=status, key="outcome")
    return True


def _reach_of(rules: Rules) -> bytes:
    return name_of(pack((rules.depth, rules.scope, rules.include, rules.exclude, rules.pages)))[:8]


def _gaps(gathering: Gathering, fetch_cache: FetchCache, *, unfetched_count: int) -> dict[str, int]:
    """How many pages fall short in each way."""
    listings = gathering.listings.values()
    return {
        "failed": sum(bool(each.problem) for each in listings),
        "lacking a part": sum(not each.parts.keys() <= fetch_cache.responses.keys() for each in listings),
        "not fetched": unfetched_count,
    }


def _tally(
    state: _State, gathering: Gathering, fetch_cache: FetchCache, manifest: Manifest, gaps: dict[str, int]
) -> str:
    """What a run has found, as a sentence. A first run that went well needs none."""
    if not state.listed and not any(gaps.values()):
        return ""
    pages = pages_at(gathering.listings, fetch_cache.responses)
    if state.listed:
        differing = [url for url, page in pages.items() if state.sent.get(page.url) != _version_of(page)]
        count, verb = sum(url in state.sent for url in differing), "changed"
        counts = {"new": len(differing) - count, "gone": len(manifest.gone), **gaps}
    else:
        count, verb, counts = len(pages), "fetched", gaps
    others = "".join(f", {number:,} {what}" for what, number in counts.items() if number)
    return f"{count:,} page{'s' * (count != 1)} {verb}{others}."


async def _report_failure(run: Run[Spec], fetch_cache: FetchCache, is_asked: bool) -> float | None:
    url, problem = next(iter(fetch_cache.problems.items()))
    state = run.state(_State) or _State()
    # On a laptop this is most often the link, which is no news.
    if is_asked or not (state.has_failed or run.host.laptop):
        state.has_failed = True
        kept = " The pages on board were kept." * bool(state.listed)
        await run.commit(state=state, status=Status("failed", f"{url}: {problem}{kept}"), key="outcome")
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
        note = f"It takes up to {_amount(manifest.link_bytes)}." if manifest.link_bytes else ""
        await run.commit(state=state, report=manifest, status=Status("partial", note, total=len(news)))
    state.sent = {url: version for url, version in state.sent.items() if url in state.responses}
    state.sent |= {stored.url: _version_of(stored) for stored in news}
    state.answered = run.version
    state.starts, state.reach = run.spec.urls, _reach_of(run.spec.rules)
    state.question = ""
    state.has_failed = False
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
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{math.ceil(size / 1e3)} kB"


KIND = Kind(Spec, run_package, lane=Lane.BULK)
