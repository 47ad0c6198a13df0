import msgspec
import pytest

from artour_core.jobs.job import Report, Run
from artour_core.jobs.scheduler import Scheduler
from artour_core.jobs.watch import job
from artour_core.jobs.watch.spec import News, Spec, Terms
from wire_protocol.messages import Lane


async def _ignore(url):
    pass


URL = "http://site.test/"
KIND = job.kind_for(_ignore)


class Agent:
    """Runs one watch, a check at a time."""

    def __init__(self, host, web):
        self._web = web
        self._host, self._scheduler = host, Scheduler(host, lambda name: KIND)

    async def run(self, url, pages=(), is_collected=True, **terms):
        """Gives the seconds to its next run, and the news posted."""
        db, outbox = self._host.db, self._scheduler.outbox
        spec = Spec(url, msgspec.convert(terms, Terms), [*pages])
        await self._scheduler.put(1, b"a", "watch", 1, msgspec.json.encode(spec))
        state = db.value("SELECT state FROM jobs")
        delay_s = await KIND.run(Run(self._host, outbox, Lane.ANSWERS, 1, b"a", 1, spec, state))
        item = outbox.peek(1, Lane.ANSWERS, 0)
        if is_collected:
            await db.write(("DELETE FROM outbox", ()))
        report = item and msgspec.json.decode(item.content, type=Report)
        return delay_s, report and msgspec.json.decode(report.content, type=News)

    async def news_of(self, text, **terms):
        self._web[URL] = f"<p>{text}"
        return (await self.run(URL, **terms))[1]

    async def told(self, texts, **terms):
        """The notices that each text brings."""
        seen, each_time = set(), []
        for text in texts:
            news = await self.news_of(text, **terms)
            fresh = [notice for notice in news.notices if notice not in seen] if news else []
            seen.update(fresh)
            each_time.append(" ".join(notice.text for notice in fresh))
        return each_time


@pytest.fixture
def agent(host, web, monkeypatch):
    # Checks come far quicker here than a watch's would, and must not be taken for those of other watches.
    monkeypatch.setattr("artour_core.jobs.watch.polling._SHARED_FOR_S", 0)
    return Agent(host, web)
