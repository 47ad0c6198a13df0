"""Robots, cooperation and brokers, with three SSIs as separate processes."""

import asyncio
import json
import signal
import statistics
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from artour import UserError
from bench import library
from tests.support.browser import chromium
from tests.support.origin import HTML
from tests.support.pdf import pdf_of
from tests.support.peers import make_peers, wait_for_peers
from tests.support.processes import World, wait_until
from tests.support.views import (
    add_view,
    change_view,
    delete_views,
    start_view,
    wait_for_offers,
    wait_for_view,
)

HOME = "http://artour.web.express"
PLACES = {"near.test": [-3.73, -38.52], "town.test": [-3.9, -38.4], "far.test": [52, 13]}


@pytest.fixture(scope="module")
def ends(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("fleet"), authority)) as world:
        home, near, far = (world.ssi(places=PLACES, peer_patience_s=30) for _ in range(3))
        make_peers((home, "home", []), (near, "near", []))
        make_peers((near, "near", []), (far, "far", []))
        yield SimpleNamespace(csi=world.csi(home), home=home, near=near, far=far)


@pytest.fixture
def fleet(ends):
    """A laptop's SSI, its peer, and that one's peer, which the first knows only through a broker."""
    for ssi in (ends.home, ends.near, ends.far):
        wait_for_offers(ssi)
    yield ends
    for ssi in (ends.home, ends.near, ends.far):
        delete_views(ssi)


def put(origin, path, text, *links, headers=()):
    """A page that answers conditional requests."""
    body = f"<title>Page {path}</title><p>{text}</p>" + "".join(f'<a href="{each}">.</a>' for each in links)
    fields = {**HTML, "ETag": f'"{hash(body)}"', **dict(headers)}

    def answer(asked):
        return (304, {}, b"") if asked.headers["If-None-Match"] == fields["ETag"] else (200, fields, body)

    return origin.serve(path, answer)


def chain(origin, length=5):
    return [put(origin, f"/{n}", f"buoy number{n}", f"/{(n + 1) % length}") for n in range(length)]


def found(csi, text, **options):
    return sorted(hit["url"] for hit in csi.call("search.remote", text=text, **options)["hits"])


def fetches(origin):
    return Counter(each.path for each in origin.asked if each.path != "/robots.txt")


def test_the_robot_keeps_a_view_current_with_conditional_requests(fleet, plain_origin):
    csi, home, origin = fleet.csi, fleet.home, plain_origin
    urls = chain(origin)
    assert "4 pages (4 fetched)" in home.run("view", "add", "buoys", urls[0], "--depth", 3).stdout
    hits = json.loads(csi.run("search", "--remote", "number2", "--json").stdout)
    assert [(hit["url"], hit["title"], hit["snippet"]) for hit in hits] == [
        (urls[2], "Page /2", "buoy number2 .")
    ]
    assert found(csi, "buoy") == urls[:4]
    assert found(csi, "buoy", scope={"around": urls[1], "links": 1}) == urls[1:3]

    put(origin, "/0", "beacon", "/1")
    origin.serve("/1", status=500)
    origin.serve("/2", status=410)
    shown = change_view(home, "buoys", refresh=True)
    assert (found(csi, "buoy"), found(csi, "beacon")) == ([urls[1]], [urls[0]])
    assert [url for url, _ in shown["failures"]] == urls[1:3]
    assert change_view(home, "buoys", refresh=True)["unchanged"] == 1

    assert "status 410" in home.run("view", "show", "buoys").stdout
    home.run("view", "delete", "buoys")
    wait_until(lambda: not list((home.data / "ssi/views").iterdir()), "the index to go")
    assert "no views" in csi.call("search.remote", text="buoy")["missing"][0]
    assert "The server has no views to search." in csi.fetch("http://artour.web.express/search/?q=buoy").text


def test_a_change_that_a_watch_sees_updates_a_view_whose_rounds_are_paused(fleet, plain_origin):
    csi, url = fleet.csi, put(plain_origin, "/", "buoy")
    add_view(fleet.home, "buoys", url)
    fleet.home.run("view", "pause", "buoys")
    assert wait_for_view(fleet.home, "buoys")["is_paused"]
    number = csi.call("watch.add", url=url)["id"]
    csi.call("watch.check", id=number)
    put(plain_origin, "/", "beacon")
    csi.call("watch.check", id=number)
    wait_until(lambda: found(csi, "beacon") == [url], "the index")
    assert found(csi, "buoy") == []
    csi.call("watch.delete", id=number)


def test_only_public_pages_that_robots_may_read_go_in(fleet, plain_origin):
    csi, origin = fleet.csi, plain_origin
    cached = {**HTML, "Cache-Control": "public, max-age=600"}
    me = origin.serve(
        "/me", lambda asked: (200, cached, "kelp salary" if asked.headers["Cookie"] else "kelp")
    )
    assert "salary" in csi.navigate(me, {"Cookie": "id=7"}).text
    origin.serve("/robots.txt", "User-agent: *\nDisallow: /private", {"Content-Type": "text/plain"})
    put(origin, "/private", "kelp")
    put(origin, "/shy", "kelp<meta name=robots content=noindex>", "/chart")
    put(origin, "/tagged", "kelp", headers={"X-Robots-Tag": "noindex"})
    put(origin, "/secret", "kelp", headers={"Cache-Control": "no-store"})
    chart = origin.serve("/chart", pdf_of("Chart", "kelp beds"), {"Content-Type": "application/pdf"})
    origin.serve("/old", status=301, headers={"Location": "/me#top"})
    origin.serve("/loop", status=302, headers={"Location": "/loop"})
    links = (
        "/old",
        "/private",
        "/shy",
        "/tagged",
        "/secret",
        "/loop",
        "/a.png",
        origin.url("/x", "other.test"),
    )
    add_view(fleet.home, "kelp", put(origin, "/", "start", *links), 2)
    assert (found(csi, "kelp"), found(csi, "salary")) == ([chart, me], [])
    assert found(csi, "kelp type:pdf") == [chart]
    assert not {"/private", "/a.png", "/x"} & fetches(origin).keys()


def test_views_by_place_network_content_and_their_combinations(fleet, plain_origin):
    origin, hosts = plain_origin, ["near.test", "town.test", "far.test", "nowhere.test"]
    texts = ["harbour pilots anchorage tides", "harbour pilots anchorage winds", "sausage recipes", "x"]
    urls = [origin.url(f"/{n}", host) for n, host in enumerate(hosts)]
    for n, text in enumerate(texts):
        put(origin, f"/{n}", f"page {text}", *urls)
    other = put(origin, "/other", "page", urls[1])
    near = {"around": urls[0], "km": 200}
    scopes = {
        "place": (near, urls[:2]),
        "content": ({"around": urls[0], "content": 50}, urls[:2]),
        "network": ({"around": urls[0], "network": 0}, urls),
        "either": ({"any": [near, {"under": [other]}]}, [*urls[:2], other]),
        "both": ({"all": [{"around": urls[0], "links": 1}, {"around": other, "links": 1}]}, urls[1:2]),
    }
    for name, (scope, _) in scopes.items():
        start_view(fleet.home, name, scope)
    start_view(fleet.home, "lost", {"around": urls[3], "km": 5})
    for name, (_, wanted) in scopes.items():
        wait_for_view(fleet.home, name)
        assert found(fleet.csi, "page", view=name) == sorted(wanted), name
    assert "Where nowhere.test stands is not known" in wait_for_view(fleet.home, "lost")["note"]
    assert found(fleet.csi, "page", view="network", scope={"place": [52, 13.1], "km": 50}) == urls[2:3]
    with pytest.raises(UserError, match="`around` must name"):
        found(fleet.csi, "page", scope={"km": 5})


def test_a_round_that_was_killed_goes_on_where_it_was(fleet, plain_origin):
    urls, let_go = chain(plain_origin), threading.Event()
    slow, held = plain_origin.routes["/1"], plain_origin.routes["/3"]
    # What has been read is saved about once a second.
    plain_origin.serve("/1", lambda asked: let_go.wait(1.1) or slow(asked))
    plain_origin.serve("/3", lambda asked: let_go.wait(60) and held(asked))
    start_view(fleet.far, "buoys", urls[0], 9)
    wait_until(lambda: plain_origin.requests("/3"))
    fleet.far.kill()
    let_go.set()
    fleet.far.start()
    assert wait_for_view(fleet.far, "buoys")["pages"] == 5
    assert [fetches(plain_origin)[path] for path in ("/0", "/1")] == [1, 1]
    wait_for_peers(fleet.near)


def test_a_view_takes_a_peers_index_or_asks_the_peer(fleet, plain_origin):
    csi, home, near, origin = fleet.csi, fleet.home, fleet.near, plain_origin
    urls = chain(origin, 6)
    add_view(near, "theirs", urls[2], 3, share=["home"])
    shown = add_view(home, "ours", urls[0], 3, take_index=["near"])
    assert (shown["fetched"], shown["borrowed"]) == (2, 2)
    assert set(fetches(origin).values()) == {1}
    assert found(csi, "buoy", view="ours") == urls[:4]

    put(origin, "/3", "beacon", "/4")
    change_view(near, "theirs", refresh=True)
    change_view(home, "ours", refresh=True)
    assert found(csi, "beacon", view="ours") == [urls[3]]
    assert set(fetches(origin).values()) == {2}

    change_view(home, "ours", ask=["near"])
    wait_for_offers(home, "near/theirs")
    assert found(csi, "page", view="ours") == urls[:4]
    assert found(csi, "page") == urls
    change_view(near, "theirs", unshare=["home"])
    answer = csi.call("search.remote", text="page", view="ours")
    assert sorted(hit["url"] for hit in answer["hits"]) == urls[:2]
    assert "Part of the view ours is missing" in answer["missing"][0]

    assert "shares no view" in change_view(home, "ours", refresh=True)["note"]
    assert found(csi, "page", view="ours") == urls[:4]


def test_two_views_that_borrow_from_each_other_both_finish(fleet, plain_origin):
    urls = chain(plain_origin)
    start_view(fleet.home, "ours", urls[0], 9, share=["near"], take_index=["near"])
    start_view(fleet.near, "theirs", urls[0], 9, share=["home"], take_index=["home"])
    assert wait_for_view(fleet.home, "ours")["pages"] == wait_for_view(fleet.near, "theirs")["pages"] == 5


def test_the_broker_picks_servers_and_reaches_only_what_is_shared(fleet, plain_origin):
    csi, origin = fleet.csi, plain_origin
    views = {
        "own": (fleet.home, {}),
        "shared": (fleet.near, {"share": ["home"]}),
        "closed": (fleet.near, {"share": ["far"]}),
        "public": (fleet.far, {"public": True}),
        "between": (fleet.far, {"share": ["near"]}),
    }
    urls = {name: origin.url(f"/{name}", f"{name}.test") for name in views}
    for name, (ssi, terms) in views.items():
        put(origin, f"/{name}", f"squall {name}")
        start_view(ssi, name, {"hosts": [f"{name}.test"]}, starts=[urls[name]], **terms)
    start_view(fleet.near, "copy", urls["own"], 0, share=["home"])
    wait_for_view(fleet.home, "own")
    wait_for_offers(fleet.home, "near/shared", "near/copy")
    wait_for_offers(fleet.near, "far/public", "far/between")

    answer = csi.call("search.remote", text="squall")
    assert {hit["url"] for hit in answer["hits"]} == {urls[name] for name in ("own", "shared", "public")}
    assert (answer["views"], answer["missing"]) == (["own", "near/shared", "far/public"], [])
    assert csi.call("search.remote", text="squall site:shared.test")["views"] == ["near/shared"]
    assert "no view named" in csi.call("search.remote", text="squall", view="closed")["missing"][0]

    # The choice is kept, so the broker still goes to the far server, which now refuses.
    change_view(fleet.far, "public", public=False, share=["near"])
    answer = csi.call("search.remote", text="squall")
    assert urls["public"] not in str(answer["hits"]) and "shares no such view" in answer["missing"][0]


def test_a_slow_or_dead_peer_gives_partial_results_that_say_so(world, plain_origin):
    home, near = world.ssi(peer_patience_s=0.5), world.ssi()
    csi, urls = world.csi(home), chain(plain_origin)
    make_peers((home, "home", []), (near, "near", []))
    start_view(near, "theirs", urls[1], 0, public=True)
    add_view(home, "ours", urls[0], 0)
    wait_for_offers(home, "near/theirs")
    wait_until(lambda: found(csi, "buoy") == urls[:2])
    for stop in (lambda: near.process.send_signal(signal.SIGSTOP), near.kill):
        stop()
        answer = csi.call("search.remote", text="buoy")
        assert [hit["url"] for hit in answer["hits"]] == urls[:1]
        assert "The view near/theirs was not searched. The peer near" in " ".join(answer["missing"])
    answer = csi.call("search.links", url=urls[0])
    assert ([hit["url"] for hit in answer["hits"]], answer["missing"]) == (urls[1:2], [])


def test_one_page_has_both_sides_lists_links_and_queues_with_no_link(fleet, plain_origin, tmp_path):
    csi, urls = fleet.csi, chain(plain_origin, 3)
    plain_origin.serve(
        "/1", "<title>&lt;img src=x></title>buoy &lt;script>alert(1)&lt;/script><a href=/2>on</a>"
    )
    add_view(fleet.near, "theirs", urls[0], 5, public=True)
    wait_for_offers(fleet.home, "near/theirs")
    csi.navigate(urls[0])
    csi.call("search.saved", text="buoy")
    with chromium(csi, tmp_path / "browser") as context:
        page = context.pages[0]
        page.goto(f"{HOME}/search/?q=Buoy")
        assert page.locator("#saved li").count() == 1
        hits = page.locator("#remote li")
        hits.filter(has_text="Page /0").get_by_text("On board").wait_for()
        hits.filter(has_text="<script>alert(1)").get_by_role("link", name="Links of <img src=x>").click()
        hits.get_by_role("button", name="Queue Page /2").click()
        hits.get_by_text("On board").wait_for()
        assert fetches(plain_origin)["/1"] == 1

        csi.cut()
        page.goto(f"{HOME}/search/?q=Number1")
        page.goto(f"{HOME}/search/?q=Number2")
        page.get_by_role("button", name="Search the server when the link is back").click()
        page.get_by_text("This is in the queue").wait_for()
        assert "queued" in csi.run("search", "--remote", "Number2").stderr
        csi.reconnect()
        hits.get_by_role("link", name="Page /2", exact=True).wait_for()
        csi.cut()
        [entry] = [each for each in csi.entries() if each["method"] == "JOB"]
        assert (entry["state"], entry["title"]) == ("done", "Search for Number2")
        assert urls[2] in csi.navigate(entry["url"]).text
        assert "automatic" not in csi.navigate(f"{HOME}/search/?q=new", {"Referer": "http://a.test/"}).text
    csi.reconnect()


def test_three_servers_rank_as_one_index_does_and_shared_effort_fetches_once(fleet, plain_origin):
    roots = {manual.host: Path(manual.root) for manual in library.MANUALS}

    def file_of(asked):
        return roots[asked.headers["Host"].partition(":")[0]] / asked.path[1:]

    def serve(asked):
        return (200, HTML, file_of(asked).read_bytes()) if file_of(asked).is_file() else (404, {}, b"")

    plain_origin.fallback, scopes = serve, {}
    parts = {"python": "tutorial/", "postgresql": "tutorial", "django": "howto/"}
    for (name, part), ssi in zip(parts.items(), (fleet.home, fleet.near, fleet.far), strict=True):
        under = plain_origin.url(f"/{part}", f"{name}.test")
        start = under + ("index.html" if part.endswith("/") else ".html")
        scopes[name] = {"around": start, "links": 5, "under": [under]}
        start_view(ssi, name, scopes[name], public=True)
    both = {"any": [scopes["python"], scopes["django"]]}
    wait_for_offers(fleet.near, "home/python", "far/django")
    wait_for_offers(fleet.home, "near/postgresql")

    read = [each for each in plain_origin.asked if file_of(each).is_file() and each.path.endswith(".html")]
    files = {f"http://{each.headers['Host']}{each.path}": file_of(each) for each in read}
    best = asyncio.run(library.top_tens(files.items()))
    assert sum(len({url.split("/")[2] for url in urls}) > 1 for urls in best.values()) > 50
    shared = [len(urls.intersection(found(fleet.csi, text))) for text, urls in best.items()]
    assert len(shared) == 100 and statistics.mean(shared) >= 9

    shown = add_view(fleet.near, "both", both, take_index=["home", "far"])
    assert shown["pages"] == sum("postgresql" not in url for url in files)
    assert len(plain_origin.asked) == len({(each.headers["Host"], each.path) for each in plain_origin.asked})
