"""The machine that runs jobs, in this process, over a Web that is a dict."""

import pytest

from artour_core.jobs.host import Host
from artour_core.jobs.schema import JOBS_SCHEMA
from artour_core.jobs.settings import JobSettings
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from artour_core.storage.schema import STORAGE_SCHEMA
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

    db = await Database.open(tmp_path / "data/ssi/jobs.db", [STORAGE_SCHEMA, JOBS_SCHEMA])
    host = Host(db, Bodies(db, 10**8, 10**6), JobSettings(watch_roots=[str(tmp_path)]), fetcher_from, None)
    yield host
    await host.bodies.close()
    await db.close()
