import asyncio

import pytest

from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.embeds import EmbedWalk
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request

PAGE = Request("GET", "http://a.test/")


async def walk(host, html, get):
    draft = host.bodies.draft(html.encode())
    stored = StoredResponse.of(
        PAGE, 200, Headers([("Content-Type", "text/html")]), draft.name, draft.size, False
    )
    await host.bodies.save(draft, "a.test")
    await (walking := EmbedWalk(host.bodies, get)).walk(PAGE, stored)
    return list(walking.found)


async def test_the_start_of_a_very_large_page_is_searched_for_embeds(host):
    html = "<img src=a.png><p>" + "tide " * 1_000_000
    assert await walk(host, html, lambda *_: asyncio.sleep(0)) == ["http://a.test/a.png"]


async def test_a_walk_that_fails_leaves_nothing_fetching(host):
    fetching = []

    async def get(request, embed, frames):
        if request.url.endswith("full.png"):
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, "There is no room.")
        fetching.append(asyncio.current_task())
        await asyncio.Future()

    with pytest.raises(FetchError):
        await walk(host, "<img src=slow.png><img src=full.png>", get)
    assert [task.cancelling() for task in fetching] == [1]
