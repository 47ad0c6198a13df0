import pytest

from csi.errors import UserError
from tests.support.origin import HTML
from tests.support.packages import finished, linking, packaged, refreshed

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
