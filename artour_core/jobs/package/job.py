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
from artour_core.jobs.package.losses import Loss, loss_between, lost_files, pages_at
from artour_core.jobs.package.questions import about_loss, about_size
from artour_core.jobs.package.scripts import Fetched, Scripts
from artour_core.jobs.package.spec import Listing, Manifest, Rules, Spec
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Statement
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


class _Pass:
    """One run. Its steps come in the order of `run`, and each may end it."""

    def __init__(self, run: Run[Spec], crawler: Crawler) -> None:
        self._run, self._crawler, self._rules = run, crawler, run.spec.rules
        self._state = state = run.state(_State) or _State()
        self._is_asked = state.answered != run.version
        approved_bytes = run.spec.approved_bytes * (self._is_asked or state.is_retry)
        self._allowed_bytes = max(self._rules.budget_mb * 1e6, approved_bytes)
        # Inside a laptop it is the crawl itself that costs, so its size cannot be known before asking.
        budget_bytes = self._allowed_bytes if run.host.laptop else math.inf
        self._fetched = FetchCache(run, crawler, state.responses, budget_bytes, Checkpoint(run))
        browsing, earlier = run.host.browsing_for(run.owner), state.fetched_by_scripts
        self._scripts = Scripts(self._rules.scripts, browsing, run.host.bodies, self._fetched, earlier)
        self._gathering = Gathering(run, crawler, self._fetched, self._scripts, shows_progress=self._is_asked)

    async def run(self) -> float | None:
        """Returns the seconds until the next run."""
        fetched, state = self._fetched, self._state
        try:
            await self._gathering.gather()
        finally:
            await fetched.close()
        if fetched.problems and not (fetched.responses and fetched.has_reached_a_site):
            return await _report_failure(self._run, fetched, self._is_asked)
        is_loss_agreed = state.question and self._is_asked and self._run.spec.approved_bytes
        if not is_loss_agreed and (loss := await self._loss()):
            await self._ask_about(loss)
        elif not await self._deliver():
            return None
        elif state.is_retry:
            return min(UNREACHABLE_RETRY_S, self._rules.every_s or math.inf)
        await Checkpoint(self._run).erase()
        return self._rules.every_s

    async def _loss(self) -> Loss | None:
        state, urls, bodies = self._state, self._run.spec.urls, self._run.host.bodies
        listings, responses = self._gathering.listings, self._fetched.responses
        was_narrowed = not set(state.starts).issubset(urls) or state.reach not in (
            b"",
            _reach_of(self._rules),
        )
        return await loss_between(
            bodies,
            pages_at(state.listed, state.responses),
            pages_at(listings, responses),
            asked=listings,
            starts=urls,
            may_shrink=was_narrowed or bool(self._crawler.cut_short),
        ) or await lost_files(bodies, state.responses, responses, urls)

    async def _ask_about(self, loss: Loss) -> None:
        """The package stays as it is until the user agrees, or the site is back."""
        state = self._state
        note = f"{loss.cause} The site may be out of service, so the pages on board were kept."
        status = about_loss(note, loss.pages) if self._is_asked or not state.question else None
        state.question, state.answered = note, self._run.version
        await self._run.commit(*self._keeping(), state=state, status=status, key="outcome")

    async def _deliver(self) -> bool:
        """Posts what the laptop lacks. False if the user has been asked about the size instead."""
        run, state, fetched = self._run, self._state, self._fetched
        manifest, outcome = self._findings()
        news = self._take_responses()
        budget = f"its budget of {self._rules.budget_mb:g} MB"
        if fetched.is_over_budget:
            note = f"It has used {budget}, and there is more to fetch."
            await _post(run, state, manifest, news, about_size(note, int(self._rules.megabytes * 1e6)))
            return False
        size = (
            await _link_bytes(run.host.bodies, news, state, manifest) if news and not run.host.laptop else 0
        )
        if size > self._allowed_bytes:
            note, state.question = f"It would take up to {_amount(size)}, which is over {budget}.", ""
            await run.commit(state=state, status=about_size(note, size), key="outcome")
            return False
        manifest.link_bytes = size
        if news or manifest.listed or manifest.gone or self._is_asked or state.question or state.has_failed:
            retry = " What did not answer is tried again shortly." * state.is_retry
            outcome.note, outcome.done, outcome.total = f"{outcome.note}{retry}".strip(), len(news), len(news)
            await _post(run, state, manifest, news, outcome)
        else:
            await run.commit(*self._keeping(), state=state)
        return True

    def _findings(self) -> tuple[Manifest, Status]:
        """How the list of pages has changed, and what to say of the run if it goes through."""
        state, gathering, crawler = self._state, self._gathering, self._crawler
        unfetched, unnamed = gathering.unfetched()
        # What a crawl that was cut short did not get to may still be there.
        kept = state.listed if crawler.cut_short else {}
        listings = {url: each for url, each in unfetched.items() if url not in kept} | gathering.listings
        manifest = _manifest(state, dict(sorted(listings.items())), crawler)
        gaps = _gaps(gathering, self._fetched, unfetched_count=len(unfetched) + unnamed)
        tally = _tally(state, gathering, self._fetched, manifest, gaps)
        more = f"{unnamed:,} more of its pages were not fetched, and are not listed." if unnamed else ""
        note = " ".join(filter(None, (tally, crawler.cut_short, more, self._scripts.problem)))
        return manifest, Status("done", note, is_incomplete=any(gaps.values()))

    def _take_responses(self) -> list[StoredResponse]:
        """Puts this run's into the state, and returns those that the laptop lacks."""
        state, fetched = self._state, self._fetched
        state.responses = (state.responses if self._crawler.cut_short else {}) | fetched.responses
        state.fetched_by_scripts = self._scripts.fetched
        # What failed last time too is taken for the site's own fault, so retries end once they get no further.
        state.is_retry, state.unanswered = bool(fetched.unanswered - state.unanswered), fetched.unanswered
        lacking = set(self._run.spec.lacking if self._is_asked else ())
        return [
            each
            for each in fetched.responses.values()
            if each.url in lacking or state.sent.get(each.url) != _version_of(each)
        ]

    def _keeping(self) -> list[Statement]:
        return self._run.keeping_only(stored.name for stored in self._state.responses.values())


async def run_package(run: Run[Spec]) -> float | None:
    return await _Pass(run, await run.crawler(run.spec.urls[0], run.spec.rules.bounds)).run()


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
