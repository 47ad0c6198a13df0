import pytest

from csi.errors import UserError
from tests.support.origin import HTML
from tests.support.packages import finished, linking, packaged, refreshed
from tests.support.processes import wait_until

LONG_FRESH = {**HTML, "Cache-Control": "public, max-age=9999, stale-if-error=9999", "ETag": '"1"'}
NAMES = "abcdef"


def seven_pages(origin):
    for name in NAMES:
        origin.serve(f"/{name}", f"<title>{name}</title>Tide tables for the port of {name}")
    return origin.serve("/", linking(*NAMES))


def test_a_refresh_asks_the_site_and_says_what_changed_or_failed(csi, origin):
    urls = [origin.serve(f"/{name}", f"Fair at {name}", LONG_FRESH) for name in "abc"]
    assert "It takes up to" in csi.run("package", "add", "weather", *urls).stderr
    origin.serve("/a", "Gale", {**LONG_FRESH, "ETag": '"2"'})
    origin.serve("/b", "Down", status=503)
    package = refreshed(csi, "weather")
    assert package["note"].startswith("1 page changed, 1 failed.") and package["outdated"] == 1
    csi.cut()
    assert [csi.fetch(url).text for url in urls] == ["Gale", "Fair at b", "Fair at c"]


def test_a_copy_from_browsing_does_not_hide_the_refreshed_one(csi, origin):
    fields = {**HTML, "Vary": "User-Agent"}
    csi.navigate(url := origin.serve("/", "Fair", fields))
    origin.serve("/", "Gale", fields)
    packaged(csi, "weather", url)
    csi.cut()
    assert "Gale" in csi.navigate(url).text


@pytest.mark.parametrize(
    ("depth", "reply"),
    [
        (1, (200, HTML, "<h1>Down for maintenance</h1>")),
        (1, (200, HTML, "<h1>Sivusto on suljettu</h1>")),
        (0, (200, HTML, "<h1>Sivusto on suljettu</h1>")),
        (1, (302, {"Location": "/closed"}, "")),
        (1, (200, HTML, "<h1>Sivusto on suljettu</h1><a href=/closed>Tila</a>")),
    ],
)
def test_a_site_that_answers_with_something_else_costs_no_page_unasked(csi, origin, depth, reply):
    start = seven_pages(origin)
    urls = [start, *(origin.url(f"/{name}") for name in NAMES)]
    packaged(csi, "port", *urls[: 1 if depth else 7], depth=depth)
    origin.routes.clear()
    origin.fallback = lambda asked: reply
    origin.serve("/closed", "Sivusto on suljettu")
    package = refreshed(csi, "port", "held")
    assert (package["ready"], package["question"]) == (7, "loss")
    assert "approve port" in csi.run("package", "refresh", "port", "--yes", check=False).stderr
    csi.call("link.set_mode", mode="offline")
    assert "port of f" in csi.fetch(urls[-1]).text and "Links" in csi.fetch(start).text
    csi.call("link.set_mode", mode="sync")
    seven_pages(origin)
    assert refreshed(csi, "port")["note"] == "0 pages changed."


MENUS = "<title>Port of Wick</title><nav>" + "".join(f"<p>Berth {number}" for number in range(99)) + "</nav>"


@pytest.mark.parametrize(
    ("body", "sign"),
    [
        (f"{MENUS}<h1>Down for maintenance</h1>", "Down for maintenance"),
        ("<title>Port of Wick</title>Sign in <input type=password>", "asks for a password"),
        ("<title>Huolto</title>Sivusto on suljettu", "nothing like"),
        ("<html><body></body></html>", "no text"),
        (f"{MENUS}<h1>Warnings</h1>None", ""),
        ("<title>Port: no warnings</title>None", ""),
    ],
)
def test_a_lone_page_is_kept_when_something_stands_in_for_it_but_not_when_it_grows_short(
    csi, origin, body, sign
):
    packaged(
        csi,
        name := f"lone-{len(body)}",
        origin.serve("/", f"{MENUS}<h1>Warnings</h1>" + "Gale at Utsire. " * 9),
    )
    origin.serve("/", body)
    assert (sign or "1 page changed") in refreshed(csi, name, "held" if sign else "done")["note"]


def test_a_loss_that_the_user_agrees_to_is_taken(csi, origin):
    packaged(csi, "port", seven_pages(origin), depth=1)
    origin.serve("/", linking("a"))
    assert "2 where it had 7" in refreshed(csi, "port", "held")["note"]
    assert "2 pages ready" in csi.run("package", "approve", "port").stdout


def test_an_edit_changes_the_scope_and_the_schedule_and_takes_an_address_out(csi, origin):
    typo = origin.url("/tpyo")
    assert (
        packaged(csi, "port", seven_pages(origin), typo, depth=1, every_s=3600, exclude=["/f"])["missing"]
        == 1
    )
    csi.run("package", "edit", "port", "--remove", typo, "--every", "never", "--exclude", "")
    package = finished(csi, "port")
    assert (package["ready"], package["missing"], package["rules"]["every_s"]) == (7, 0, None)
    csi.call("package.edit", name="port", rules={"depth": 0})
    assert finished(csi, "port")["ready"] == 1
    with pytest.raises(UserError, match="not one of the addresses"):
        csi.call("package.edit", name="port", remove=[typo])
    csi.call("package.edit", name="port", remove=[origin.url("/")])
    assert finished(csi, "port")["pages"] == {}


def test_a_feed_that_grows_short_but_has_news_is_taken_unasked(csi, origin):
    def feed(*names):
        items = "".join(f"<item><link>{origin.url(f'/{name}', 'news.test')}</link></item>" for name in names)
        return origin.serve("/feed", f"<rss><channel>{items}</channel></rss>", {})

    origin.fallback = lambda asked: (200, HTML, asked.path)
    packaged(csi, "warnings", feed(*NAMES))
    feed("gale")
    assert refreshed(csi, "warnings")["note"] == "1 page changed, 1 new, 6 gone."


def test_a_lone_page_is_neither_lost_to_a_redirect_nor_called_ready_when_it_is_a_notice(csi, origin):
    packaged(csi, "port", origin.serve("/", "Tide tables"))
    origin.serve("/", "", {"Location": "/nowhere"}, 302)
    assert refreshed(csi, "port", "held")["ready"] == 1
    assert packaged(csi, "late", origin.serve("/late", "We'll be back soon!"))["partial"] == 1


@pytest.mark.parametrize("reply", [(200, HTML, "<h1>Suljettu</h1>"), (302, {"Location": "/closed"}, "")])
def test_a_web_page_does_not_pass_for_a_picture(csi, origin, reply):
    chart = origin.serve("/chart.png", "the chart", {"Content-Type": "image/png"})
    origin.serve("/closed", "<h1>Suljettu</h1>")
    packaged(csi, "chart", url := origin.serve("/", "<img src=chart.png>"))
    origin.serve("/chart.png", lambda asked: reply)
    assert refreshed(csi, "chart", "held")["question"] == "loss"
    csi.cut()
    assert csi.fetch(chart).text == "the chart"
    csi.reconnect()
    assert list(packaged(csi, "anew", url)["pages"][url]["missing"].values()) == [
        "The site gave a Web page in its place."
    ]


PILOTAGE = "<title>Wick</title><p>" + "Keep the green buoy to starboard. " * 9
CLOSED = "<title>Wick</title><p>Suljettu"
UNCACHED = {**HTML, "Cache-Control": "no-cache"}


def on_board(csi, url):
    csi.call("link.set_mode", mode="offline")
    text = csi.fetch(url).text
    csi.call("link.set_mode", mode="sync")
    wait_until(lambda: csi.call("link.status")["link"]["state"] == "up")
    return text


def test_a_kept_page_outlasts_a_notice_however_that_comes_until_the_user_agrees(csi, origin):
    packaged(csi, "port", url := origin.serve("/", PILOTAGE, UNCACHED))
    origin.serve("/", CLOSED, UNCACHED)
    assert "Suljettu" in csi.navigate(url).text
    csi.call("queue.add", urls=[url])
    wait_until(lambda: any("The old copy was kept" in entry["note"] for entry in csi.entries()))
    second = packaged(csi, "second", origin.serve("/list", linking("/")), depth=1)
    assert second["outdated"] == 1 and "Suljettu" in second["pages"][url]["problem"]
    assert "green buoy" in on_board(csi, url)
    refreshed(csi, "port", "held")
    csi.call("package.approve", name="port")
    finished(csi, "port")
    assert refreshed(csi, "second")["outdated"] == 0
    assert "Suljettu" in on_board(csi, url)


def test_a_pinned_page_that_has_truly_grown_short_is_taken_by_a_second_refresh(csi, origin):
    def refresh(state):
        csi.call("cache.refresh", urls=[url])
        wait_until(lambda: csi.call("cache.pages", pinned=True)[0]["refresh"] == state)
        return csi.call("cache.pages", pinned=True)[0]["note"]

    csi.navigate(url := origin.serve("/pinned", PILOTAGE, UNCACHED))
    csi.call("cache.pin", urls=[url])
    origin.serve("/pinned", CLOSED, UNCACHED)
    assert "once more" in refresh("failed") and "green buoy" in on_board(csi, url)
    refresh("done")
    assert "Suljettu" in on_board(csi, url)
    csi.call("cache.unpin", urls=[url])


def test_a_first_fetch_names_the_pages_that_came_without_their_content(csi, origin):
    def gate(value):
        script = f"<script>document.cookie = {value}; location.reload()</script>"
        return lambda asked: (200, HTML, "Forecast" if asked.headers["Cookie"] == "pass=1" else script)

    origin.serve("/portal", "<form><input name=user><input type=password name=word></form>")
    urls = [
        origin.serve("/written", gate("'pass=1; path=/written'")),
        origin.serve("/computed", gate("'pass=' + answer()")),
        origin.serve("/private", "", {"Location": "/portal"}, 302),
        origin.serve("/empty", ""),
    ]
    pages = packaged(csi, "gates", *urls)["pages"]
    assert [pages[url]["state"] for url in urls] == ["ready", "partial", "partial", "partial"]
    assert on_board(csi, urls[0]) == "Forecast"
