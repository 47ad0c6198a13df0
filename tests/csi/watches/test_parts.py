"""Links, saved pages and packages, watched by their parts."""

import itertools
import json

from tests.support.origin import HTML
from tests.support.processes import wait_until
from tests.support.watches import Page, Watch, marked


def saved_text(csi, url, headers=None):
    csi.call("link.set_mode", mode="offline")
    try:
        reply = csi.navigate(url, headers)
        return reply.headers["Location"] or reply.text
    finally:
        csi.call("link.set_mode", mode="sync")
        csi.reconnect()


def test_links_that_break_or_move_are_reported(csi, plain_origin):
    good, dead = Page(plain_origin, "/good", "<p>Here"), plain_origin.url("/dead")
    plain_origin.serve("/shy", b"No robots", status=403)
    plain_origin.serve(
        "/robots.txt", lambda asked: (429 if "busy" in asked.headers["Host"] else 404, HTML, b"")
    )
    links = "good", "dead", "shy", plain_origin.url("/good", "busy.test")
    index = Page(plain_origin, "/", "".join(f"<a href={link}>a</a>" for link in links))
    watch = Watch(csi, index.url, parts="links")
    index.be_checked(4)
    assert watch.changed(1)["notices"] == ["Broken links: 1. Moved links: 0."]
    new = Page(plain_origin, "/new", "<p>Here").url
    plain_origin.serve("/good", b"", {"Location": new}, 301)
    watch.changed(2)
    assert watch.show()["text"] == f"Broken: {dead} (Status 404)\nMoved: {good.url} is now {new}"


def test_a_pinned_page_is_kept_current_through_its_embeds_and_follows_a_move(csi, plain_origin):
    style = Page(plain_origin, "/s.css", "p{color:red}", {"Content-Type": "text/css"})
    page = Page(
        plain_origin, "/old", "<link rel=stylesheet href=s.css><p>Anchorage open", {**HTML, "Vary": "Accept"}
    )
    csi.call("cache.pin", urls=[page.url])
    wait_until(lambda: [each for each in csi.call("cache.pages", pinned=True) if not each["missing"]])
    watch = Watch(csi, page.url)
    style.body = "p{color:blue}"
    assert watch.changed(1)["notices"] == [f"{style.url}, a part of {page.url}, has changed."]
    page.body = page.body.replace("open", "silted")
    watch.changed(2)
    assert "blue" in saved_text(csi, style.url) and "silted" in saved_text(csi, page.url)
    wait_until(lambda: page.url in json.dumps(csi.call("search.saved", text="silted")))
    new = Page(plain_origin, "/new", page.body)
    plain_origin.serve("/old", b"", {"Location": new.url}, 301)
    watch.until(lambda shown: shown["url"] == new.url)
    wait_until(lambda: [each["url"] for each in csi.call("cache.pages", pinned=True)] == [new.url])
    assert saved_text(csi, page.url) == new.url and watch.check()["changes"] == 2


def test_an_embed_counts_by_what_it_leads_to_and_another_sites_script_does_not_count(csi, plain_origin):
    chart, serial = ["low"], itertools.count()
    plain_origin.serve("/count.js", lambda asked: (200, {}, f"visit({next(serial)})"))
    plain_origin.serve(
        "/latest.png", lambda asked: (302, {"Location": f"/chart.png?key={next(serial)}"}, b"")
    )
    plain_origin.serve("/chart.png", lambda asked: (200, {"Content-Type": "image/png"}, chart[-1]))
    script = plain_origin.url("/count.js", "counter.test")
    page = Page(plain_origin, "/", f"<p>Chart<img src=latest.png><script src={script}></script>")
    watch = Watch(csi, page.url, parts="embeds")
    page.be_checked(6)
    assert watch.check()["changes"] == 0
    chart.append("high")
    assert watch.changed(1)["notices"] == [f"{page.url}latest.png, a part of {page.url}, has changed."]


def test_a_saved_address_that_leads_to_each_days_page_leads_to_the_new_one(csi, plain_origin):
    days = [Page(plain_origin, f"/{day}", f"<p>{day}").url for day in ("monday", "tuesday")]
    csi.navigate(url := plain_origin.serve("/latest", b"", {"Location": days[0]}, 302))
    watch = Watch(csi, url)
    plain_origin.serve("/latest", b"", {"Location": days[1]}, 302)
    watch.changed(1)
    assert saved_text(csi, url) == days[1] and "tuesday" in saved_text(csi, days[1])


def test_what_a_stranger_sees_never_replaces_a_signed_in_copy(csi, plain_origin):
    news = ["calm"]

    def answer(asked):
        return 200, HTML, f"<p>{'Mate' if asked.headers['Cookie'] else 'Stranger'}: {news[-1]}"

    plain_origin.serve("/", answer)
    csi.navigate(url := plain_origin.url("/", "crew.test"), {"Cookie": "id=7"})
    watch = Watch(csi, url)
    news.append("gale")
    watch.changed(1)
    assert "Stranger" not in saved_text(csi, url)
    wait_until(lambda: "Mate: gale" in saved_text(csi, url, {"Cookie": "id=7"}))


def test_a_package_is_watched_through_its_pages(csi, plain_origin):
    first, second = Page(plain_origin, "/a", "<p>Index"), Page(plain_origin, "/bb", "<p>Tides low")
    csi.call("package.add", name="port", urls=[first.url, second.url])
    csi.wait_for_states("done")
    watch = Watch(csi, package="port")
    second.body = "<p>Tides high"
    change = watch.changed(1)
    assert change["notices"] == [f"{second.url} has changed."]
    assert (marked(change, -1), marked(change, 1)) == (["low"], ["high"])
    assert "high" in saved_text(csi, second.url)
    second.body = "<html></html>"
    notice = f"{second.url} keeps failing. It has no text where the watch looks."
    watch.until(lambda shown: shown["history"][0]["notices"] == [notice] and shown["changes"] == 1)
    assert "high" in saved_text(csi, second.url) and watch.show()["health"] == "failing"
    first.body, moved = 404, Page(plain_origin, "/moved", "<p>Tides high")
    plain_origin.serve("/bb", b"", {"Location": moved.url}, 301)
    wait_until(lambda: moved.url in json.dumps(csi.call("cache.pages")))
    assert watch.check()["changes"] == 1 and saved_text(csi, second.url) == moved.url
    moved.body = "<p>Tides slack"
    assert watch.changed(2)["notices"] == [f"{moved.url} has changed."]
    first.body = "<p>Index"
    csi.call("package.add", name="port", urls=[Page(plain_origin, "/ccc", "<p>Fuel").url])
    watch.until(lambda shown: (shown["pages"], shown["health"]) == (3, "ok"))
    csi.call("package.delete", name="port")
    wait_until(lambda: not csi.call("watch.all"))
