"""The machine that runs jobs, in this process, over a Web that is a dict."""

import pytest

from jobs.host import Host
from jobs.settings import JobSettings
from web_cache.bodies import Bodies
from web_cache.database import Database
from wire_protocol.http import Headers, Response, body_of


@pytest.fixture
def web():
    """By URL, a page's HTML or an exception to raise."""
    return {}


@pytest.fixture
async def host(tmp_path, web):
    async def fetch(request):
        if isinstance(page := web.get(request.url), Exception):
            raise page
        headers = Headers([("Content-Type", "text/html")])
        return Response(404 if page is None else 200, headers, body_of((page or "").encode()))

    async def fetcher_from(url):
        return fetch

    db = await Database.open(tmp_path / "data/ssi/jobs.db", ["web_cache", "jobs"])
    host = Host(db, Bodies(db, 10**8, 10**6), JobSettings(watch_roots=[str(tmp_path)]), fetcher_from)
    yield host
    await host.bodies.close()
    await db.close()
