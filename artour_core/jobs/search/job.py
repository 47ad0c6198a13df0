"""A queued search as a kind of job."""

from artour_core.jobs.job import Kind, Run, Status
from artour_core.jobs.view.messages import Ask


async def run_search(run: Run[Ask]) -> None:
    answer = await run.host.views.broker.answer(run.owner, run.spec)
    count = len(answer.hits)
    summary = f"Found {'more than ' * answer.has_more}{count:,} page{'s' * (count != 1)}."
    await run.commit(report=answer, status=Status("done", " ".join([summary, *answer.missing[:1]])))


KIND = Kind(Ask, run_search)
