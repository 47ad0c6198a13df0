"""Queries over small webs in memory, where peers answer with their real calls."""

import asyncio
import random
from collections import Counter
from contextlib import aclosing
from types import SimpleNamespace

import msgspec
import pytest

from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.peers import Peer, PeerError, Peers
from artour_core.jobs.query.calls import calls_for
from artour_core.jobs.query.home import Home
from artour_core.jobs.query.language import simple_query
from artour_core.jobs.query.messages import Spec
from wire_protocol.http import Headers, Response, body_of

FACULTY = """
1. SELECT
2.       { “*department*”, “*faculty*” }
3. START
4.       http://uni.test
5. WHERE
6.       DEFINE DeptLink AS LINK(“*department*”);
7.       DEFINE Dept AS KEYWORD(“*department*”);
8.       DOC_OF(START) DeptLink DOC_OF(Dept);
9.       DOC_OF(Dept) G·G*1 SUBGRAPH_OF(“*faculty*”);
"""


class Web(Peers):
    """Pages by their URL without its scheme. Text that starts with "->" is a redirect."""

    def __init__(self, pages, peer_sites=(), seed=0):
        self.pages, self.fetched, self.bundles = pages, Counter(), []
        self.replies_until_lost = -1
        self._peers = [Peer(at, site, (site,), ()) for at, site in enumerate(peer_sites)]
        self._random = random.Random(seed)

    def all(self):
        return self._peers

    async def call(self, peer, name, request, reply):
        call = calls_for(SimpleNamespace(fetcher_from=self._fetcher, politeness=None))[name.partition(".")[2]]
        self.bundles += [request.agents] if name == "query.agents" else []
        async with aclosing(call.answer(Peer(peer.id, "home", (), peer.sites), request)) as replies:
            async for each in replies:
                self.replies_until_lost -= 1
                if self.replies_until_lost == -1:
                    raise PeerError(peer, "was lost")
                yield msgspec.json.decode(msgspec.json.encode(each), type=reply)

    async def ask(self, text, **bounds):
        spec = Spec(text, Bounds(**bounds))
        home = Home(spec, spec.plan(), Crawler(self._fetch, None, spec.bounds), {}, self)
        await home.run(lambda: asyncio.sleep(0))
        return home.gathered.answer()

    async def _fetcher(self, url):
        return self._fetch

    async def _fetch(self, request):
        self.fetched[request.url] += 1
        await asyncio.sleep(self._random.random() / 1000)
        text = self.pages.get(request.url.removeprefix("http://"))
        if text and text.startswith("->"):
            return Response(301, Headers([("Location", text[2:])]))
        html = Headers([("Content-Type", "text/html")])
        return Response(404 if text is None else 200, html, body_of((text or "").encode()))


def tree(answer):
    return [
        " " * page.depth + page.url.removeprefix("http://") + "*" * page.is_found for page in answer.pages
    ]


def query(where, select="x"):
    return f'SELECT {{"{select}"}} START http://a.test/ WHERE {where}'


def random_web(seed):
    chance = random.Random(seed)
    names = [f"{site}.test/{number or ''}" for site in "abc" for number in range(12)]
    links = {name: chance.sample(names, 3) for name in names}
    found = set(chance.sample(names, 12))
    pages = {
        name: "x " * (name in found) + "".join(f'<a href="//{each}">on</a>' for each in links[name])
        for name in names
    }
    return pages, links, found


async def test_the_papers_faculty_query_places_each_hit_on_its_path():
    answer = await Web(
        {
            "uni.test/": '<a href="/depts">Departments</a> <a href="/news">News</a>',
            "uni.test/news": 'Department news <a href="//press.test">Press</a>',
            "press.test/": "Faculty strike",
            "uni.test/depts": '<h1>Departments</h1><a href="//physics.test">P</a> <a href="//maths.test">M</a>',
            "physics.test/": '<a href="/people">People</a>',
            "physics.test/people": "<h1>People</h1><h2>Faculty</h2>",
            "maths.test/": '<a href="//lab.test">Lab</a>',
            "lab.test/": '<p>Our faculty</p><a href="//far.test">Far</a>',
            "far.test/": "Faculty three hosts away",
        }
    ).ask(FACULTY)
    assert tree(answer) == [
        "uni.test/",
        " uni.test/depts*",
        "  maths.test/",
        "   lab.test/*",
        "  physics.test/",
        "   physics.test/people*",
    ]
    assert [(hit.under, hit.text) for hit in answer.pages[-1].hits] == [(["People"], "Faculty")]


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ('DOC_OF(START) DOC_OF("ports"); SUBGRAPH_OF("ports") L DOC_OF("x")', ["", "in"]),
        ('DOC_OF(START) DOC_OF("ports"); DOC_OF("ports") L DOC_OF("x")', ["", "in", "out"]),
        ('DOC_OF(START) L·L DOC_OF("x")', ["deep"]),
        ('DOC_OF(START) (LINK("two")|G) DOC_OF("x")', ["out"]),
        ('DOC_OF(START) L*2 DOC_OF("x", "y")', ["deep"]),
        ('SUBGRAPH_OF(START) G DOC_OF("x")', ["far"]),
    ],
)
async def test_scopes_and_paths_choose_the_pages(where, found):
    pages = {
        "a.test/": '<h2>Ports</h2><ul><li><a href="in">one</a></ul><h2>Else</h2><a href="out">two</a>',
        "a.test/in": '<p>x <a href="moved">on</a>',
        "a.test/out": "x",
        "a.test/moved": "->/deep",
        "a.test/deep": '<p>x<p>y <a href="//b.test/far">on</a>',
        "b.test/far": "x",
    }
    answer = await Web(pages).ask(query(where))
    assert [page.url.rpartition("/")[2] for page in answer.pages if page.is_found] == found


@pytest.mark.parametrize("seed", range(12))
async def test_peers_give_the_same_answer_on_a_web_full_of_cycles_and_fetch_nothing_twice(seed):
    pages, links, found = random_web(seed)
    reach, depths = 2 + seed % 6, {"a.test/": 0}
    for name in (near := ["a.test/"]):
        new = [each for each in links[name] if each not in depths and depths[name] < reach]
        depths |= dict.fromkeys(new, depths[name] + 1)
        near += new
    text = simple_query("x", "http://a.test/", reach, leaves_host=True)
    alone, shared = Web(pages), Web(pages, ["b.test", "c.test"], seed)
    single, spread = await alone.ask(text), await shared.ask(text)
    assert {page.url[7:]: page.depth for page in single.pages if page.is_found} == {
        name: depth for name, depth in depths.items() if name in found
    }
    assert spread.peers and msgspec.structs.replace(spread, peers={}) == single
    assert shared.fetched == alone.fetched == Counter(f"http://{name}" for name in depths)


@pytest.mark.parametrize("replies", range(5))
async def test_the_answer_is_whole_whenever_a_peer_is_lost(replies):
    pages, text = random_web(1)[0], simple_query("x", "http://a.test/", 6, leaves_host=True)
    web = Web(pages, ["b.test", "c.test"])
    web.replies_until_lost = replies
    answer = await web.ask(text)
    assert len(answer.lost_peers) == 1 and answer.pages == (await Web(pages).ask(text)).pages


async def test_agents_for_one_peer_go_as_one_bundle():
    web = Web({"a.test/": "".join(f'<a href="//b.test/{n}">on</a>' for n in range(30))}, ["b.test"])
    answer = await web.ask(query('DOC_OF(START) G DOC_OF("x")'))
    assert [len(bundle) for bundle in web.bundles] == [30]
    assert answer.failure_count == 30 and "404" in answer.failures[0][1]


@pytest.mark.parametrize("peers", [[], ["b.test", "c.test"]])
@pytest.mark.parametrize(
    ("bounds", "limit"),
    [
        ({"pages": 15}, "15 pages"),
        ({"megabytes": 0.0015}, "0.0015 MB"),
        ({"seconds": 0.001}, "0.001 seconds"),
    ],
)
async def test_an_answer_that_was_cut_short_says_by_what(peers, bounds, limit):
    answer = await Web(random_web(1)[0], peers).ask(query('DOC_OF(START) (L|G)*20 DOC_OF("x")'), **bounds)
    assert answer.cut_short == f"It stopped at its limit of {limit}."


async def test_a_notice_counts_as_a_page_not_read_unless_it_is_what_was_sought():
    web = Web({"port.test/": "<a href=/fuel>On</a>", "port.test/fuel": "<h1>Down for maintenance</h1>"})
    text = 'SELECT {{"{0}"}} START http://port.test/ WHERE DOC_OF(START) L DOC_OF("{0}")'
    answer = await web.ask(text.format("diesel"))
    assert answer.failures == [("http://port.test/fuel", "It says “Down for maintenance”.")]
    answer = await web.ask(text.format("maintenance"))
    assert (answer.found_count, answer.failures) == (1, [])
