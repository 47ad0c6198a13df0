import msgspec
import pytest

from artour_core.jobs.job import Report, Run
from artour_core.jobs.scheduler import Scheduler
from artour_core.jobs.watch import job
from artour_core.jobs.watch.spec import News, Spec, Terms
from wire_protocol.messages import Lane


async def _ignore(url):
    pass


KIND = job.kind_for(_ignore)


class Agent:
    """Runs one watch, a check at a time."""

    def __init__(self, host):
        self._host, self._scheduler = host, Scheduler(host, lambda name: KIND)

    async def run(self, url, pages=(), **terms):
        """Gives the seconds to its next run, and the news posted."""
        db, outbox = self._host.db, self._scheduler.outbox
        spec = Spec(url, msgspec.convert(terms, Terms), [*pages])
        await self._scheduler.put(1, b"a", "watch", 1, msgspec.json.encode(spec))
        state = db.value("SELECT state FROM jobs")
        delay_s = await KIND.run(Run(self._host, outbox, Lane.ANSWERS, 1, b"a", 1, spec, state))
        item = outbox.peek(1, Lane.ANSWERS, 0)
        await db.write(("DELETE FROM outbox", ()))
        report = item and msgspec.json.decode(item.content, type=Report)
        return delay_s, report and msgspec.json.decode(report.content, type=News)


@pytest.fixture
def agent(host, monkeypatch):
    # Checks come far quicker here than a watch's would, and must not be taken for those of other watches.
    monkeypatch.setattr("artour_core.jobs.watch.polling._SHARED_FOR_S", 0)
    return Agent(host)
