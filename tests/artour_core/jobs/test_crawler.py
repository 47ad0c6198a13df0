import asyncio
import threading
import time
import weakref
from itertools import pairwise

import pytest

from artour_core.jobs.crawler import MAX_DOCUMENT_BYTES, Bounds, Crawler
from artour_core.jobs.politeness import MIN_GAP_S, REQUESTS_AT_ONCE, Forbidden, Politeness
from wire_protocol.http import FetchError, Headers, Response, body_of

SITE = "https://site.test"


class Site:
    """Gives each path its replies in turn, and the last one from then on."""

    def __init__(self, **replies):
        self.replies = {f"/{path.replace('_', '.')}": list(each) for path, each in replies.items()}
        self.asked = []

    async def fetch(self, request):
        path = "/" + request.url.split("/", 3)[3]
        self.asked.append((path, time.monotonic(), request))
        replies = self.replies.get(path, [(200, {}, b"page")])
        status, fields, body = replies.pop(0) if len(replies) > 1 else replies[0]
        return Response(status, Headers(fields.items()), body_of(body))

    def times(self, path=None):
        return [at for each, at, _ in self.asked if each == path or (not path and each != "/robots.txt")]

    def crawler(self, politeness=None, **bounds):
        return Crawler(self.fetch, politeness or Politeness(), Bounds(**bounds))


@pytest.mark.parametrize("padding", [b"", b"# padding\n" * 100_000])
async def test_robots_txt_binds_the_robot_but_not_an_address_that_the_user_named(padding):
    site = Site(robots_txt=[(200, {}, b"User-agent: artour\nDisallow: /private\n" + padding)])
    crawler = site.crawler()
    with pytest.raises(Forbidden):
        await crawler.get(f"{SITE}/private")
    assert not site.times("/private")
    await crawler.get(f"{SITE}/public")
    await crawler.get(f"{SITE}/private", is_robot=False)
    assert len(site.times("/robots.txt")) == 1


async def test_a_site_whose_robots_txt_fails_is_left_alone():
    site = Site(robots_txt=[(503, {}, b"")])
    crawler = site.crawler()
    for path in "ab":
        with pytest.raises(FetchError, match="left alone"):
            await crawler.get(f"{SITE}/{path}")
    assert len(site.asked) == 1


@pytest.mark.parametrize(("robots", "gap_s"), [(b"", MIN_GAP_S), (b"User-agent: *\nCrawl-delay: 0.1", 0.1)])
async def test_all_jobs_together_pace_themselves_per_host(robots, gap_s):
    site, politeness = Site(robots_txt=[(200, {}, robots)]), Politeness()
    started_at = time.monotonic()
    await asyncio.gather(*(site.crawler(politeness).get(f"{SITE}/{n}") for n in range(5)))
    assert site.times()[-1] - started_at >= 4 * gap_s


async def test_retry_after_is_waited_for():
    site = Site(busy=[(429, {"Retry-After": "1"}, b""), (200, {}, b"now")])
    assert (await site.crawler().get(f"{SITE}/busy")).body == b"now"
    assert all(later - earlier >= 1 for earlier, later in pairwise(site.times()))


async def test_a_long_retry_after_closes_the_host_to_every_job():
    site, politeness = Site(busy=[(503, {"Retry-After": "3600"}, b"")]), Politeness()
    assert (await site.crawler(politeness).get(f"{SITE}/busy")).status == 503
    with pytest.raises(FetchError, match="another 60 minutes"):
        await site.crawler(politeness).get(f"{SITE}/other")
    assert len(site.times()) == 1


@pytest.mark.parametrize(
    ("bounds", "words"),
    [({"pages": 5}, "5 pages"), ({"megabytes": 2e-5}, "MB"), ({"seconds": 5 * MIN_GAP_S}, "seconds")],
)
async def test_an_endless_walk_stops_at_each_bound(bounds, words):
    site = Site()
    crawler = site.crawler(**bounds)

    async def visit(day):
        await crawler.get(f"{SITE}/{day}")
        return [day + 1]

    await crawler.walk([0], visit)
    assert words in crawler.cut_short and len(site.times()) <= 6


async def test_a_level_is_in_the_order_of_the_one_before_however_its_visits_end():
    links, visited, second_is_done = {"a": "dce", "b": "ecfa"}, [], asyncio.Event()

    async def visit(step):
        visited.append(step)
        if step == "a":
            await second_is_done.wait()
        second_is_done.set()
        return links.get(step, "")

    await Site().crawler().walk("ab", visit)
    assert "".join(visited) == "abdcef"


@pytest.mark.parametrize("is_repeated", [True, False])
async def test_the_links_that_a_walk_holds_are_bounded(monkeypatch, is_repeated):
    monkeypatch.setattr("artour_core.jobs.crawler._MAX_STEPS", 500)
    alive, counts, crawler = weakref.WeakSet(), [], Site().crawler()

    class Link(str):
        def __init__(self, _):
            self.token = threading.Event()
            alive.add(self.token)

    async def visit(page):
        counts.append(len(alive))
        return [Link(n if is_repeated else (page, n)) for n in range(50)] if page in range(100) else []

    await crawler.walk(range(100), visit)
    assert max(counts) <= 500 and bool(crawler.cut_short) != is_repeated


async def test_a_redirect_loop_and_an_oversize_document_are_errors():
    huge = {"Content-Length": str(MAX_DOCUMENT_BYTES + 1)}
    crawler = Site(loop=[(302, {"Location": "/loop"}, b"")], huge=[(200, huge, b"")]).crawler()
    with pytest.raises(FetchError, match="redirected more than 20"):
        await crawler.get(f"{SITE}/loop")
    with pytest.raises(FetchError, match="over the limit"):
        await crawler.get(f"{SITE}/huge")


async def test_credentials_do_not_follow_a_redirect_to_another_origin():
    site = Site(out=[(302, {"Location": "https://other.test/in"}, b"")])
    await site.crawler().get(f"{SITE}/out", Headers([("Cookie", "id=7")]), is_robot=False)
    assert [request.headers.get("cookie") for _, _, request in site.asked] == ["id=7", ""]


async def test_many_embeds_at_once_cannot_outrun_the_bound_on_bytes():
    site = Site()
    crawler = site.crawler(megabytes=2e-5)
    fetches = (crawler.get(f"{SITE}/{n}", is_page=False) for n in range(200))
    await asyncio.gather(*fetches, return_exceptions=True)
    assert "MB" in crawler.cut_short and len(site.times()) < 20


async def test_a_slow_site_gets_few_requests_at_once_and_a_pause_after_them():
    site, answered_at = Site(), []

    async def slowly(request):
        response = await site.fetch(request)
        if len(site.asked) <= REQUESTS_AT_ONCE:
            await asyncio.sleep(0.6)
            answered_at.append(time.monotonic())
        return response

    crawler = Crawler(slowly, Politeness(), Bounds())
    await asyncio.gather(*(crawler.get(f"{SITE}/{n}", is_robot=False) for n in range(REQUESTS_AT_ONCE + 1)))
    assert site.times()[-1] - answered_at[0] >= 0.3
