"""Listing, pinning, keeping, refreshing and deleting saved pages."""

import json
import random

import pytest

from csi.errors import UserError
from tests.support.origin import HTML
from tests.support.pictures import CSS, PNG, SCRIPT, png
from tests.support.processes import wait_until

NO_STORE = HTML | {"Cache-Control": "no-store", "Vary": "Cookie"}
SIGNED_IN = {"Cookie": "session=c0ffee42"}


def refreshed(csi, site):
    wait_until(
        lambda: not csi.call("queue.find", queue="refresh", show="outstanding", search=site), timeout_s=90
    )
    return csi.call("cache.pages", site=site)


def test_a_kept_sites_signed_in_page_is_fresh_online_opens_offline_and_then_leaves_the_disk(
    csi, origin, host
):
    url = origin.url("/form", host)
    origin.serve("/form", "<title>Form</title>" + "first secret " * 20, NO_STORE)
    csi.navigate(url, SIGNED_IN)
    assert b"first secret" not in csi.stored_bytes()
    csi.run("cache", "keep", host)
    assert [page["title"] for page in csi.call("cache.pages", site=host)] == ["Form"]

    origin.serve("/form", "<title>Form</title>" + "second secret " * 20, NO_STORE)
    assert "second secret" in csi.navigate(url, SIGNED_IN).text
    csi.cut()
    assert "second secret" in csi.navigate(url, {"Cookie": "session=c0ffee42; _ga=new"}).text
    assert b"second secret" in csi.stored_bytes()

    csi.call("cache.keep", site=host, is_kept=False)
    assert not any(text in csi.stored_bytes() for text in (b"first secret", b"second secret", b"c0ffee42"))
    assert csi.navigate(url, SIGNED_IN).status == 503


def test_keeping_a_site_saves_what_only_the_browsers_own_cache_still_had(csi, origin, page, host):
    origin.serve("/late.js", "document.title = 'loaded'", SCRIPT | {"Cache-Control": "max-age=31536000"})
    loader = "document.head.append(Object.assign(document.createElement('script'), {src: '/late.js'}))"
    origin.serve("/", f"<script>{loader}</script>", NO_STORE)
    page.goto(origin.url("/", host))
    csi.call("cache.forget", site=host)
    csi.call("cache.keep", site=host)
    # The first tab's renderer has a cache of its own, which the browser empties without waiting.
    with page.context.new_page() as tab:
        tab.goto(origin.url("/", host))
        assert tab.title() == "loaded"
    csi.cut()
    assert csi.fetch(origin.url("/late.js", host)).status == 200


def test_an_address_with_a_password_never_reaches_the_disk(csi, origin, host):
    csi.call("cache.keep", site=host)
    origin.serve("/in", lambda asked: (200, HTML, f"<img src=/dot.png><p>Welcome, {asked.target}" + "." * 99))
    origin.serve("/camera", "<img src='/dot.png?user=me&password=hunter2'>")
    origin.serve("/dot.png", png(4), PNG)
    secret, camera = origin.url("/in?user=me&password=hunter2", host), origin.url("/camera", host)
    csi.navigate(secret)
    csi.fetch(origin.url("/dot.png", host), headers={"Referer": secret})
    csi.navigate(camera, {"Referer": secret})
    csi.fetch(origin.url("/dot.png?user=me&password=hunter2", host), headers={"Referer": camera})
    assert [page["url"] for page in csi.call("cache.pages", site=host)] == [camera]
    with pytest.raises(UserError, match="password"):
        csi.call("cache.pin", urls=[secret])
    csi.call("cache.delete", urls=[camera])
    assert b"hunter2" not in csi.stored_bytes()


def test_a_pin_spares_a_page_and_what_its_script_loaded_from_eviction(world, origin):
    csi, noise = world.csi(cache_mb=1), random.Random(1)
    origin.serve("/a.css", "h1 { background: url(back.png) }", CSS)
    origin.serve("/late.js", "// loaded by a script", SCRIPT)
    origin.serve("/back.png", png(5), PNG)
    url, other = origin.serve("/", "<link rel=stylesheet href=a.css><h1>Pinned</h1>"), origin.serve("/b", "b")
    csi.navigate(other)
    csi.navigate(url)
    csi.fetch(origin.url("/late.js"), headers={"Referer": url})
    csi.call("cache.pin", urls=[url])
    assert refreshed(csi, "site.test")[0]["missing"] == 0

    for number in range(20):
        csi.fetch(origin.serve(f"/{number}", noise.randbytes(100_000), PNG))
    wait_until(lambda: [page["url"] for page in csi.call("cache.pages")] == [url])
    csi.call("link.set_mode", mode="offline")
    assert {csi.fetch(origin.url(path)).status for path in ("/", "/a.css", "/back.png", "/late.js")} == {200}


def test_pinning_an_unseen_address_fetches_where_it_leads(csi, origin, host):
    origin.serve("/old", headers={"Location": "/new"}, status=301)
    origin.serve("/new", "<title>Moved</title>")
    csi.run("cache", "pin", origin.url("/old", host))
    wait_until(lambda: csi.call("cache.pages", site=host, pinned=True))
    [page] = json.loads(csi.run("cache", "list", "--site", host, "--json").stdout)
    assert (page["url"], page["title"]) == (origin.url("/new", host), "Moved")
    csi.call("cache.unpin", urls=[origin.url("/old", host)])
    assert not csi.call("cache.pages", site=host, pinned=True)


def test_a_refresh_asks_as_the_browser_did_and_keeps_the_copy_when_the_sign_in_has_lapsed(csi, origin, host):
    url = origin.url("/inbox", host)
    csi.call("cache.keep", site=host)
    origin.serve("/inbox", "<title>1 letter</title><a href=/logout>Sign out</a>", NO_STORE)
    csi.navigate(url, SIGNED_IN | {"Accept-Language": "cy", "User-Agent": "Mozilla/5.0 (ship)"})
    origin.serve("/inbox", "<title>2 letters</title><a href=/logout>Sign out</a>", NO_STORE)
    csi.call("cache.refresh", site=host)
    assert refreshed(csi, host)[0]["title"] == "2 letters"
    first, second = (asked.headers for asked in origin.requests("/inbox"))
    assert all(first[name] == second[name] for name in ("Cookie", "Accept-Language", "User-Agent"))

    origin.serve("/inbox", headers={"Location": "/login"}, status=302)
    origin.serve("/login", "<form method=post><input name=user><input type=password name=p></form>", NO_STORE)
    csi.call("cache.refresh", site=host)
    [page] = refreshed(csi, host)
    assert page["refresh"] == "needs-sign-in" and "old copy was kept" in page["note"]
    csi.cut()
    assert "2 letters" in csi.navigate(url, SIGNED_IN).text


def test_refreshing_500_unchanged_pages_costs_a_few_bytes_each_and_finds_a_changed_embed(csi, origin, host):
    def article(asked):
        words = random.Random(asked.path).randbytes(500).hex()
        return 200, HTML | {"ETag": f'"{words[:16]}"'}, f"<link rel=stylesheet href=/a.css><p>{words}"

    origin.fallback = article
    origin.serve("/a.css", "p { color: red }", CSS)
    csi.call("cache.pin", urls=[origin.url(f"/articles/{number}", host) for number in range(500)])
    wait_until(lambda: len(refreshed(csi, host)) == 500, timeout_s=90)
    origin.serve("/a.css", "p { color: blue }", CSS)

    before = csi.link.total_bytes
    assert csi.call("cache.refresh", site=host) == 500
    assert {page["refresh"] for page in refreshed(csi, host)} == {"done"}
    assert csi.link.total_bytes - before < 500 * 50
    assert len(origin.requests("/articles/499")) == len(origin.requests("/a.css")) == 2
    csi.cut()
    assert "blue" in csi.fetch(origin.url("/a.css", host)).text


def test_deleting_a_page_spares_shared_embeds_and_forgetting_a_site_spares_results(csi, origin, host):
    for name in ("own", "shared"):
        origin.serve(f"/{name}.png", png(len(name)), PNG)
    origin.serve("/a", "<img src=own.png><img src=shared.png>")
    origin.serve("/b", "<img src=shared.png>")
    a, b, own, shared = (origin.url(path, host) for path in ("/a", "/b", "/own.png", "/shared.png"))
    csi.call("queue.add", urls=[a, b])
    csi.wait_for_states("done", "done")
    csi.cut()
    csi.run("cache", "delete", a)
    assert [csi.fetch(url).status for url in (a, own, b, shared)] == [504, 504, 200, 200]
    assert csi.run("cache", "forget", f"www.{host}").stdout == f"Forgot {host}, and deleted 1 saved page.\n"
    assert [csi.fetch(url).status for url in (b, shared)] == [504, 504]
    assert not csi.call("cache.pages", site=host)
    assert csi.fetch(csi.call("cache.address", entry_id=csi.entries()[0]["id"])).status == 200
    assert "is not saved" in csi.run("cache", "delete", a, check=False).stderr


def test_clear_site_data_deletes_nothing_of_ours(csi, origin, page, host):
    origin.serve("/a", "<h1>Still here</h1>")
    origin.serve("/out", "<h1>Bye</h1>", HTML | {"Clear-Site-Data": '"*"'})
    url = origin.url("/a", host)
    csi.call("queue.add", urls=[url])
    csi.wait_for_states("done")
    csi.call("cache.pin", urls=[url])
    page.goto(origin.url("/out", host))
    csi.cut()
    page.goto(url)
    assert page.inner_text("h1") == "Still here"
    assert len(csi.entries()) == len(csi.call("cache.pages", site=host, pinned=True)) == 1
    assert "clear-site-data" not in page.goto(origin.url("/out", host)).headers


def test_the_page_lists_pins_opens_and_deletes_and_titles_stay_text(csi, origin, page, host):
    title = "<script>alert(1)</script> & co"
    origin.serve("/a", "<title>&lt;script>alert(1)&lt;/script> &amp; co</title><h1>then</h1>")
    page.goto(f"http://artour.web.express/cache/?site={host}")
    csi.navigate(origin.url("/a", host))
    origin.serve("/a", "<h1>now</h1>")
    page.get_by_role("button", name=f"Pin {title}", exact=True).click()
    page.get_by_role("button", name=f"Unpin {title}").wait_for()
    page.get_by_role("link", name=title, exact=True).click()
    page.get_by_role("heading", name="then").wait_for()
    assert page.url == origin.url("/a", host)

    page.goto(f"http://artour.web.express/cache/?site={host}")
    page.get_by_role("checkbox", name="All 1").check()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete", exact=True).click()
    page.get_by_text("Deleted.").wait_for()
    assert not csi.call("cache.pages", site=host)


def test_a_search_takes_each_word_in_either_case_and_a_page_past_the_end_shows_the_last(csi, origin, host):
    for name, title in {"a": "Überfahrt im März", "b": "Ferry times"}.items():
        origin.serve(f"/{name}", f"<title>{title}</title>")
        csi.navigate(origin.url(f"/{name}", host))
    wait_until(lambda: len(csi.call("cache.pages", site=host)) == 2)
    assert [page["title"] for page in csi.call("cache.pages", search="MÄRZ über")] == ["Überfahrt im März"]
    assert "Ferry times" in csi.navigate(f"http://artour.web.express/cache/?site={host}&page=7").text
    with pytest.raises(UserError, match="at most 500 characters"):
        csi.call("cache.pages", search="a " * 2000)


def test_when_the_site_itself_is_down_the_failure_offers_the_saved_copy(csi, origin, page, host):
    origin.serve("/tides", "<h1>High water</h1>")
    page.goto(origin.url("/tides", host))
    wait_until(lambda: csi.call("cache.pages", site=host))
    origin.close()
    assert page.reload().status == 502
    page.get_by_role("link", name="Open the copy saved").click()
    page.get_by_role("heading", name="High water").wait_for()
