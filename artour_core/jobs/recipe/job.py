"""A recipe as a kind of job: read, pick the rows that the laptop lacks, download their files, and post them."""

from msgspec import Struct
from msgspec.structs import replace

from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.crawler import BoundReached
from artour_core.jobs.job import UNREACHABLE_RETRY_S, Kind, Run, Status
from artour_core.jobs.recipe.messages import Delivery, Outcome, Row, Spec, identity_of
from artour_core.jobs.recipe.reading import Found, Reading
from artour_core.jobs.recipe.recipe import Recipe, recipe_of
from wire_protocol.http import FetchError

_REMEMBERED_ROWS = 200_000


class _State(Struct):
    sent: dict[bytes, int] = {}
    """For each row's identity, how many of its files it has had. The least recently seen come first."""
    trouble: str = ""
    """As last reported."""
    answered: int = 0
    """The version of the spec whose outcome has been posted. Later runs of it are the schedule's."""


class _Downloads:
    """Fetches the files that a run's rows name, within the recipe's limit."""

    def __init__(self, run: Run[Spec], recipe: Recipe, reading: Reading) -> None:
        self.responses: dict[str, StoredResponse] = {}
        self._run, self._reading = run, reading
        self._columns, self._limit_mb = recipe.downloads, recipe.limits.download_megabytes
        self._bytes = 0
        self._tried: set[str] = set()
        self._is_stopped = False

    def urls_of(self, found: Found) -> list[str]:
        return list(dict.fromkeys(url for at in self._columns for url in found.cells[at].split()))

    async def row_of(self, found: Found) -> Row:
        for url in (urls := self.urls_of(found)):
            if url not in self._tried and not self._is_stopped:
                self._tried.add(url)
                try:
                    await self._download(url, found)
                except FetchError as error:
                    self._is_stopped = True
                    if str(error) not in self._reading.cut_short:
                        self._reading.cut_short = f"{self._reading.cut_short} {error}".strip()
        return Row(
            found.cells, {url: self.responses[url].name.hex() for url in urls if url in self.responses}
        )

    async def _download(self, url: str, found: Found) -> None:
        if not (document := await self._reading.get(url, found.fetch, is_page=False)):
            return
        size, limit = len(document.body), f"its limit of {self._limit_mb:g} MB of downloads"
        if size > self._limit_mb * 1e6:
            self._reading.failures[url] = f"By itself it is over {limit}."
        elif self._bytes + size > self._limit_mb * 1e6:
            raise BoundReached(f"It stopped at {limit}.")
        else:
            self._bytes += size
            stored = await self._run.store(document)
            # Today's file at this address must not replace yesterday's, which may still be uncollected.
            self.responses[url] = replace(stored, url=f"{stored.url}#{stored.name[:4].hex()}")


async def run_recipe(run: Run[Spec]) -> float | None:
    recipe, state = recipe_of(run.spec), run.state(_State) or _State()
    is_asked, from_saved = state.answered != run.version, run.spec.from_saved
    fetchers = {url: await run.host.fetcher_from(url) for url, _ in recipe.starts if not from_saved}
    crawler = await run.crawler(recipe.starts[0][0], recipe.limits, from_saved=from_saved)
    reading = Reading(recipe, crawler, fetchers)
    downloads = _Downloads(run, recipe, reading)
    if not run.has_uncollected():
        await run.commit(*run.keeping_only(()))

    async def show_progress() -> None:
        if is_asked:
            files = f" and {len(downloads.responses):,} files" * bool(downloads.responses)
            await run.progress(f"Read {reading.read_count:,} pages{files}.")

    rows = []
    seen: dict[bytes, int] = {}
    for found in await reading.rows(show_progress):
        identity = identity_of(found.cells, recipe.key)
        if recipe.every_s and identity in seen:
            continue
        had = seen[identity] = state.sent.get(identity, -1)
        if had < len(downloads.urls_of(found)):
            row = await downloads.row_of(found)
            await show_progress()
            if len(row.files) > had:
                rows.append(row)
                seen[identity] = len(row.files)

    outcome = reading.outcome()
    status = _status(recipe, len(rows), outcome, has_matches=bool(seen or not outcome.unmatched))
    trouble = f"{status.state} {outcome.cut_short} {outcome.failure_count} {outcome.unmatched}"
    is_news = is_asked or rows or trouble != state.trouble
    if recipe.every_s:
        remembered = [*((each, had) for each, had in state.sent.items() if each not in seen), *seen.items()]
        state.sent = dict(remembered[-_REMEMBERED_ROWS:])
    state.trouble, state.answered = trouble, run.version
    if is_news:
        # The files go first, so that no row is ever without them.
        names = {name for row in rows for name in row.files.values()}
        responses = [stored for stored in downloads.responses.values() if stored.name.hex() in names]
        await run.commit(state=state, pages=responses, report=Delivery(rows, outcome), status=status)
    else:
        await run.commit(state=state)
    # For an SSI inside a laptop, sites that cannot be reached are a link that is down.
    if run.host.laptop and not from_saved and not reading.has_reached_a_site:
        return min(UNREACHABLE_RETRY_S, recipe.every_s or UNREACHABLE_RETRY_S)
    return recipe.every_s


def _status(recipe: Recipe, row_count: int, outcome: Outcome, *, has_matches: bool) -> Status:
    if not outcome.read_count:
        return Status("failed", ": ".join(outcome.failures[0]) if outcome.failures else outcome.cut_short)
    rows = f"{row_count:,} {'new ' * bool(recipe.every_s)}row{'s' * (row_count != 1)}"
    pages = f"{outcome.read_count:,} page{'s' * (outcome.read_count != 1)}"
    failed = f" {outcome.failure_count:,} could not be read." * bool(outcome.failure_count)
    unmatched = " Its queries matched nothing that makes a row." * (not has_matches)
    note = f"{rows} from {pages}.{failed}{unmatched} {outcome.cut_short}".strip()
    return Status("done", note, is_incomplete=bool(failed or unmatched or outcome.cut_short))


def _check(spec: Spec, *_: object) -> None:
    recipe_of(spec)


KIND = Kind(Spec, run_recipe, _check)
