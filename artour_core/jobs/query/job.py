"""A shipped query as a kind of job."""

from artour_core.jobs.job import Kind, Run, Status
from artour_core.jobs.query.home import Home
from artour_core.jobs.query.messages import Answer, Spec


def _status(answer: Answer) -> Status:
    found, read = answer.found_count, answer.read_count
    counts = f"Found {found:,} page{'s' * (found != 1)} among the {read:,} read."
    failed = f"{answer.failure_count:,} could not be read." * bool(answer.failure_count)
    gaps = [gap for gap in (failed, answer.cut_short, *answer.lost_peers) if gap]
    return Status("done", " ".join([counts, *gaps]), is_incomplete=bool(gaps))


async def run_query(run: Run[Spec]) -> None:
    spec, plan = run.spec, run.spec.plan()
    fetchers = {url: await run.host.fetcher_from(url) for url in plan.starts if not spec.from_saved}
    crawler = await run.crawler(plan.starts[0], spec.bounds, from_saved=spec.from_saved)
    home = Home(spec, plan, crawler, fetchers, run.host.peers)
    gathered = home.gathered
    await home.run(
        lambda: run.progress(f"Read {len(gathered.readings):,}, found {len(gathered.findings):,}.")
    )
    answer = gathered.answer()
    if answer.failures and not answer.read_count:
        url, cause = answer.failures[0]
        return await run.commit(status=Status("failed", " ".join([*answer.lost_peers, f"{url}: {cause}"])))
    await run.commit(report=answer, status=_status(answer))


def _check(spec: Spec, *_: object) -> None:
    spec.plan()


KIND = Kind(Spec, run_query, _check)
