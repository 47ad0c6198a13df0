"""What counts as a change and what as a failure."""

from tests.support.origin import HTML
from tests.support.processes import wait_until
from tests.support.watches import Page, Watch, marked


def test_only_a_change_crosses_the_link_and_it_is_shown_by_words(csi, plain_origin):
    page = Page(plain_origin, "/", "<title>Forecast</title><p id=a>Wind west 4, rain later.<p>Visitor 1")
    watch = Watch(csi, page.url, select="#a")
    page.body = page.body.replace("Visitor 1", "Visitor 2")
    page.be_checked()

    def is_silent():
        before = csi.link.total_bytes
        page.be_checked(5)
        return csi.link.total_bytes == before

    wait_until(is_silent, "checks that cost nothing")
    assert page.asked[-1].headers["If-None-Match"] and watch.show()["changes"] == 0
    page.body = page.body.replace("west 4", "west 10")
    change = watch.changed(1)
    assert (marked(change, -1), marked(change, 1)) == (["4"], ["10"])
    assert [(each["title"], each["note"]) for each in csi.entries()] == [
        ("Watch: Forecast", "It has changed.")
    ]
    csi.call("queue.delete", ids=None)
    page.body = page.body.replace("rain", "snow")
    assert marked(watch.changed(2), 1) == ["snow"]


def test_changes_while_the_laptop_is_away_arrive_as_one_and_outlive_restarts(csi, ssi, plain_origin):
    page = Page(plain_origin, "/", "<p>one")
    watch = Watch(csi, page.url)
    csi.cut()
    for word in ("two", "three"):
        page.body = f"<p>{word}"
        page.be_checked()
    csi.reconnect()
    change = watch.changed(1)
    assert (marked(change, -1), marked(change, 1)) == (["one"], ["three"])
    csi.link.stall()
    for word in ("a", "b", "c", "three again"):
        page.body = f"<p>{word}"
        page.be_checked()
    csi.link.restore()
    # The first may be on its way before the silence shows.
    count = watch.until(lambda shown: shown["text"] == "three again")["changes"]
    assert count in (2, 3)
    csi.kill(), ssi.kill()
    page.body = "<p>four"
    ssi.launch(), csi.start(), ssi.wait_until_started()
    csi.reconnect()
    assert marked(watch.changed(count + 1), -1) == ["three again"]


def test_a_passing_failure_is_no_news_and_a_lasting_one_is_told_once(csi, plain_origin):
    flaky, gone, redesigned = pages = [Page(plain_origin, f"/{n}", "<p id=a>Calm") for n in range(3)]
    watches = [Watch(csi, page.url, select="#a") for page in pages]
    flaky.next_replies = [(500, HTML, b"<p id=a>Oops"), (200, HTML, b"")]
    gone.body, redesigned.body = 404, "<p id=b>Calm"
    gone.be_checked(8), redesigned.be_checked(1)
    for watch in watches[1:]:
        watch.until(lambda shown: shown["health"] == "failing")
    shown = [watch.check() for watch in watches]
    assert [[entry["notices"] for entry in each["history"]] for each in shown] == [
        [],
        [["It keeps failing. The site answered with status 404: it has no such page."]],
        [["It keeps failing. The selector #a matches nothing."]],
    ]
    assert [(each["changes"], each["text"]) for each in shown] == [(0, "Calm")] * 3
    gone.body, redesigned.body = "<p id=a>Calm", "<p id=a>Gale"
    assert watches[1].until(lambda shown: shown["health"] == "ok")["changes"] == 0
    assert marked(watches[2].changed(1), -1) == ["Calm"]


def test_text_that_appears_where_there_was_none_is_told_and_a_late_first_text_is_no_change(csi, plain_origin):
    page, down = Page(plain_origin, "/", "<p>Port<div id=box></div>"), Page(plain_origin, "/down", 500)
    watches = [Watch(csi, page.url, select=each, when=["appears gale"]) for each in ("#box", ".warning")]
    late = Watch(csi, down.url)
    page.body = "<p>Port<div id=box><b class=warning>Gale</b></div>"
    assert [marked(watch.changed(1), 1) for watch in watches] == [["Gale"]] * 2
    late.until(lambda shown: shown["history"])
    down.body = "<p>Calm"
    shown = late.until(lambda shown: shown["text"])
    assert (shown["changes"], shown["history"][0]["notices"]) == (0, ["It can be read now."])


def test_whether_a_site_is_up_can_be_watched_with_nothing_to_read(csi, plain_origin):
    page = Page(plain_origin, "/health", "")
    watch = Watch(csi, page.url, when=["not accessible"])
    assert watch.show()["health"] == "ok"
    page.body = 503
    assert watch.changed(1)["notices"] == ["It is not accessible."]


def test_the_same_text_in_another_encoding_is_no_change(csi, plain_origin):
    text = "東京湾に強風注意報"
    page = Page(plain_origin, "/", f"<meta charset=utf-8><p>{text}", {"Content-Type": "text/html"})
    watch = Watch(csi, page.url)
    page.next_replies = [
        (200, {"Content-Type": "text/html; charset=Shift_JIS"}, f"<p>{text}".encode("sjis"))
    ] * 3
    page.be_checked(5)
    assert (watch.check()["changes"], watch.show()["text"]) == (0, text)
