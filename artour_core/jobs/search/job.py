"""A queued search as a kind of job."""

from functools import partial

from artour_core.jobs.job import Kind, Run, Status
from artour_core.jobs.view.broker import Broker
from artour_core.jobs.view.messages import Ask


async def run_search(broker: Broker, run: Run[Ask]) -> None:
    answer = await broker.answer(run.owner, run.spec)
    count = len(answer.hits)
    summary = f"Found {'more than ' * answer.has_more}{count:,} page{'s' * (count != 1)}."
    await run.commit(report=answer, status=Status("done", " ".join([summary, *answer.missing[:1]])))


def kind_for(broker: Broker) -> Kind[Ask]:
    return Kind(Ask, partial(run_search, broker))
