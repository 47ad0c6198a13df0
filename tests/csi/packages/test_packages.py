import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from csi.errors import UserError
from tests.support.origin import HTML
from tests.support.packages import finished, linking, packaged, refreshed, with_etag
from tests.support.processes import wait_until

CSS, XML = {"Content-Type": "text/css"}, {"Content-Type": "application/xml"}


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex()


def paths(package):
    return sorted("/" + url.split("/", 3)[3] for url in package["pages"])


def test_the_command_waits_until_pages_and_embeds_open_offline(csi, origin):
    start = origin.serve("/", '<link rel=stylesheet href=a.css><a href="next">')
    origin.serve("/a.css", "body{background:url(b.png)}", CSS)
    origin.serve("/b.png", b"picture", {"Content-Type": "image/png"})
    origin.serve("/next", "<title>Next</title><a href=far>", {**HTML, "Cache-Control": "no-store"})
    assert "2 pages ready" in csi.run("package", "add", "trip", start, "--depth", 1).stdout
    csi.cut()
    assert "<title>Next" in csi.navigate(origin.url("/next")).text
    assert csi.fetch(origin.url("/b.png")).body == b"picture"
    assert not origin.requests("/far")
    [listed] = json.loads(csi.run("package", "list", "--json").stdout)
    assert (listed["name"], listed["ready"]) == ("trip", 2)
    wait_until(lambda: "Next" in csi.navigate("http://artour.web.express/cache/").text, "the catalog")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, ["/docs/", "/docs/a", "/docs/b.pdf", "/news"]),
        ({"scope": "path"}, ["/docs/", "/docs/a", "/docs/b.pdf"]),
        ({"scope": "any"}, ["/away", "/docs/", "/docs/a", "/docs/b.pdf", "/news"]),
        ({"exclude": ["*.pdf"]}, ["/docs/", "/docs/a", "/news"]),
        ({"include": ["/new"]}, ["/docs/", "/news"]),
    ],
)
def test_a_crawl_keeps_to_its_scope(csi, origin, rules, expected):
    origin.fallback = lambda asked: (200, HTML, "")
    links = linking("a", "a#part", "b.pdf", "/news", origin.url("/away", "other.test"), "mailto:a@b.test")
    start = origin.serve("/docs/", links)
    assert paths(packaged(csi, "docs", start, depth=3, **rules)) == expected


def test_feeds_and_sitemaps_bring_the_pages_that_they_list(csi, origin):
    origin.fallback = lambda asked: (200, HTML, "")
    feed = origin.serve("/feed", "<rss><channel><item><link>/story</link></item></channel></rss>", XML)
    inner = f"<urlset><url><loc>{origin.url('/a?x=1&amp;y=2')}</loc></url></urlset>"
    origin.serve("/inner.xml.gz", gzip.compress(inner.encode()), {"Content-Type": "application/gzip"})
    index = f"<sitemapindex><sitemap><loc><![CDATA[{origin.url('/inner.xml.gz')}]]></loc></sitemap></sitemapindex>"
    package = packaged(csi, "news", feed, origin.serve("/sitemap.xml", index, XML))
    assert paths(package) == ["/a?x=1&y=2", "/feed", "/inner.xml.gz", "/sitemap.xml", "/story"]


def test_readiness_names_what_is_missing_and_why(csi, origin):
    origin.serve("/robots.txt", "User-agent: *\nDisallow: /private", {})
    origin.serve("/lame", "<img src=gone.png>")
    origin.serve("/loop", "", {"Location": "/pool"}, 302)
    origin.serve("/pool", "", {"Location": "/loop"}, 302)
    origin.serve("/moved", "", {"Location": "/"}, 301)
    origin.serve("/odd", "", {"Location": "http://site.test:x/"}, 302)
    start = origin.serve("/", linking("lame", "broken", "private", "loop", "moved", "odd"))
    pages = packaged(csi, "site", start, depth=1)["pages"]
    facts = {url.rpartition("/")[2]: (page["state"], page["problem"]) for url, page in pages.items()}
    assert facts == {
        "": ("ready", ""),
        "moved": ("ready", ""),
        "lame": ("partial", ""),
        "broken": ("missing", "The site answered with status 404: it has no such page."),
        "private": ("missing", "The site's robots.txt asks robots not to fetch it."),
        "loop": ("missing", "Its redirects never end."),
        "odd": ("missing", "It redirects to something that is not a Web address."),
    }
    assert list(pages[origin.url("/lame")]["missing"]) == [origin.url("/gone.png")]
    assert not origin.requests("/private")


def test_an_endless_calendar_stops_at_the_bound_and_says_so(csi, origin):
    origin.serve("/day", lambda asked: (200, HTML, linking(f"day?{int(asked.target[5:]) + 1}")))
    package = packaged(csi, "calendar", origin.url("/day?1"), depth=1000, pages=7)
    assert package["ready"] == 7
    assert package["note"] == "7 pages fetched, 1 not fetched. It stopped at its limit of 7 pages."


def test_over_its_budget_it_asks_with_the_size_and_sends_nothing(csi, origin):
    url, before = origin.serve("/", noise(400_000)), csi.link.total_bytes
    refused = csi.run("package", "add", "big", url, "--budget", 0.1, check=False)
    assert refused.returncode == 1 and "up to 2" in refused.stderr and "budget of 0.1 MB" in refused.stderr
    assert csi.link.total_bytes - before < 5000
    csi.call("queue.release", ids=[csi.wait_for_states("held")[0]["id"]])
    assert finished(csi, "big")["ready"] == 1
    origin.serve("/", noise(400_000, seed=1))
    assert refreshed(csi, "big", "held")["ready"] == 1
    assert "1 page ready" in csi.run("package", "refresh", "big", "--yes").stdout


def test_a_refresh_sends_only_what_changed(csi, origin):
    texts = {f"/{noise(200, seed)}": noise(8000, seed) for seed in range(60)}
    urls = [origin.serve(path, with_etag(text)) for path, text in texts.items()]
    packaged(csi, "many", *urls)
    before = csi.link.total_bytes
    refreshed(csi, "many")
    assert csi.link.total_bytes - before < 1000
    path, text = texts.popitem()
    origin.serve(path, with_etag(text + " and more"))
    refreshed(csi, "many")
    assert csi.link.total_bytes - before < 3000
    csi.cut()
    assert csi.fetch(urls[-1]).text == text + " and more"


def test_a_failing_site_never_costs_a_page(csi, origin):
    origin.serve("/a", "Tide tables")
    packaged(csi, "port", origin.serve("/", linking("a")), depth=1)
    origin.serve("/", "Down", status=500)
    origin.serve("/a", "Gone", status=404)
    package = refreshed(csi, "port")
    assert package["ready"] == 2 and "404" in package["pages"][origin.url("/a")]["problem"]
    csi.cut()
    assert csi.fetch(origin.url("/a")).text == "Tide tables"


def test_a_page_that_is_no_longer_linked_leaves_the_package(csi, origin):
    origin.fallback = lambda asked: (200, HTML, "")
    packaged(csi, "site", origin.serve("/", linking("old")), depth=1)
    origin.serve("/", linking("new"))
    assert paths(refreshed(csi, "site")) == ["/", "/new"]


def test_a_crawl_sends_no_cookie_and_a_signed_in_list_follows_no_link(csi, origin):
    def account(asked):
        text = f"Hello {asked.headers['Cookie']} <img src=i.png>" + linking("sign-out")
        return 200, {**HTML, "Cache-Control": "no-store", "Set-Cookie": "id=7"}, text

    url = origin.serve("/account", account)
    csi.navigate(origin.url("/"), {"Cookie": "id=7"})
    csi.call("package.add", name="mine", urls=[url], signed_in=True)
    assert finished(csi, "mine")["signed_in_files"] == 1
    assert not origin.requests("/sign-out")
    origin.asked.clear()
    packaged(csi, "public", url, depth=1)
    assert origin.requests("/sign-out") and not any(asked.headers["Cookie"] for asked in origin.asked)
    with pytest.raises(UserError, match="never crawled"):
        csi.call("package.add", name="mine", urls=[url], signed_in=True, rules={"depth": 1})
    csi.cut()
    assert "Hello id=7" in csi.navigate(url, {"Cookie": "id=7"}).text


def test_recording_keeps_what_is_opened_until_it_stops(csi, origin):
    secret = {**HTML, "Cache-Control": "no-store"}
    cached = origin.serve("/cached", "Seen before", {**HTML, "Cache-Control": "max-age=999"})
    inbox, later = origin.serve("/inbox", noise(200), secret), origin.serve("/later", noise(200, 1), secret)
    data = origin.serve("/data", noise(200, 2), {"Cache-Control": "no-store"})
    csi.navigate(cached)
    csi.call("package.record", name="mail")
    assert csi.navigate(cached).is_hit
    csi.navigate(inbox, {"Cookie": "id=7"})
    csi.fetch(data, headers={"Referer": inbox})
    csi.call("package.record", name=None)
    csi.navigate(later)
    wait_until(lambda: finished(csi, "mail")["ready"] == 2)
    csi.cut()
    assert noise(200) in csi.navigate(inbox, {"Cookie": "id=7"}).text and csi.fetch(data).text == noise(
        200, 2
    )
    assert noise(200, 1).encode() not in csi.stored_bytes()


def test_addresses_that_are_added_at_the_same_time_are_all_kept(csi, origin):
    urls = [origin.serve(f"/{number}", "Here") for number in range(8)]
    with ThreadPoolExecutor(len(urls)) as threads:
        list(threads.map(lambda url: csi.call("package.add", name="trip", urls=[url]), urls))
    assert sorted(csi.call("package.show", name="trip")["urls"]) == urls


def test_deleting_a_package_spares_what_another_holds(csi, origin):
    own, shared = origin.serve("/own", "Own"), origin.serve("/shared", "Shared")
    packaged(csi, "one", own, shared)
    packaged(csi, "two", shared)
    csi.cut()
    csi.run("package", "delete", "ONE")
    assert (csi.fetch(own).status, csi.fetch(shared).status) == (504, 200)


def test_a_package_outlasts_eviction_and_with_no_ssi_the_crawl_keeps_to_the_budget(world, origin):
    csi = world.csi(cache_mb=1)
    origin.serve("/i.png", noise(50_000))
    start = origin.serve("/", "<img src=i.png>" + linking("more"))
    origin.serve("/more", "More")
    assert packaged(csi, "kept", start, depth=1, budget_mb=0.01, state="held")["ready"] == 1
    assert not origin.requests("/more")
    assert "2 pages ready" in csi.run("package", "refresh", "--yes").stdout
    others = [origin.serve(f"/{seed}", noise(300_000, seed)) for seed in range(1, 9)]
    for url in others:
        csi.fetch(url)
    csi.call("link.set_mode", mode="offline")
    wait_until(lambda: csi.fetch(others[0]).status == 504, "eviction")
    assert finished(csi, "kept")["ready"] == 2 and csi.fetch(origin.url("/i.png")).status == 200


def test_with_no_link_the_command_says_that_it_is_queued(csi, origin, tmp_path):
    (tmp_path / "list").write_text(f"{origin.serve('/', 'Here')}\r\n\r\nnonsense\r\n", "utf-16")
    csi.cut()
    done = csi.run("package", "add", "later", tmp_path / "list")
    assert "queued" in done.stdout and "Line 3: 'nonsense' is not a Web address" in done.stderr
    csi.reconnect()
    assert finished(csi, "later")["ready"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"urls": ["ftp://a.test/"]}, "not a Web address"),
        ({"urls": ["https://me:hunter2@a.test/"]}, "holds a password"),
        ({"name": " "}, "needs a name"),
        ({"rules": {"every_s": 1}}, "every_s"),
    ],
)
def test_bad_input_is_refused_and_makes_nothing(csi, arguments, cause):
    with pytest.raises(UserError, match=cause):
        csi.call("package.add", **{"name": "bad", "urls": ["https://a.test/"], **arguments})
    assert not csi.call("package.all")


def test_a_package_whose_line_was_cleared_gets_another_when_it_needs_an_answer(csi, origin):
    packaged(csi, "grows", origin.serve("/", "Small"), budget_mb=0.01)
    csi.call("queue.delete", ids=None)
    origin.serve("/", noise(100_000))
    assert refreshed(csi, "grows", "held")["ready"] == 1
    csi.call("queue.release", ids=[csi.wait_for_states("held")[0]["id"]])
    assert finished(csi, "grows")["size"] == 100_000


def test_deleting_the_line_of_an_update_leaves_the_package_and_its_schedule(csi, origin):
    url = origin.serve("/", "Monday")
    packaged(csi, "daily", url, every_s=86_400, budget_mb=0.01)
    origin.serve("/", noise(100_000))
    refreshed(csi, "daily", "held")
    # This one has never arrived. Once it is cancelled, the other's line has been dealt with too.
    packaged(
        csi, "first", origin.serve("/big", noise(100_000, 1)), state="held", every_s=86_400, budget_mb=0.01
    )
    csi.call("queue.delete", ids=None)
    finished(csi, "first", "cancelled")
    assert finished(csi, "daily", "held")["ready"] == 1
    csi.call("package.approve", name="daily")
    assert finished(csi, "daily")["size"] == 100_000


def test_deleting_the_line_cancels_an_update_that_has_no_schedule_and_keeps_the_pages(csi, origin):
    packaged(csi, "once", origin.serve("/", "Monday"), budget_mb=0.01)
    origin.serve("/", noise(100_000))
    refreshed(csi, "once", "held")
    csi.call("queue.delete", ids=None)
    assert finished(csi, "once", "cancelled")["ready"] == 1
