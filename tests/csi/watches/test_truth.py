"""A watch tells what happened while nobody could hear, shows nothing stale as current, and can rest."""

import json
import time

from tests.support.pictures import CSS
from tests.support.processes import wait_until
from tests.support.watches import Page, Watch, marked


def test_a_warning_that_came_and_went_while_the_link_was_down_arrives_with_its_words(csi, plain_origin):
    page = Page(plain_origin, "/", "<p>Forecast<p>Calm")
    watches = Watch(csi, page.url), Watch(csi, page.url, when=["appears gale"])
    csi.cut()
    began_at = int(time.time())
    for body in "<p>Forecast<p>Gale force 9 at Utsire", "<p>Forecast<p>Calm":
        page.body = body
        page.be_checked(6)
    csi.reconnect()
    for watch in watches:
        shown = watch.until(lambda shown: shown["history"] and shown["history"][0]["passed"])
        [version] = shown["history"][0]["passed"]
        assert version["said"] == ["Gale force 9 at Utsire"] and began_at <= version["at"] <= version["until"]
        assert "Gale force 9" in csi.navigate(f"http://artour.web.express/watches/{watch.id}").text


def test_a_withdrawn_warning_is_not_shown_as_current_and_its_return_is_a_difference(csi, plain_origin):
    page = Page(plain_origin, "/", "<p>Port<p hidden>Storm")
    watch = Watch(csi, page.url, when=["appears storm"])
    for count in 1, 2:
        page.body = "<p>Port<p>Storm"
        assert "Storm" in "".join(marked(watch.changed(count), 1))
        page.body = "<p>Port<p hidden>Storm"
        assert watch.until(lambda shown: shown["text"] == "Port")["changes"] == count


def test_what_an_imported_stylesheet_hides_counts_only_once_it_is_shown(csi, plain_origin):
    markup = "<link rel=stylesheet href=site.css><p>Port<p class=off>Visitor {}<p class='{}'>Gale"
    plain_origin.serve("/site.css", "", {"Location": "/v2/site.css"}, 302)
    plain_origin.serve("/v2/site.css", "@import 'states.css';", CSS)
    plain_origin.serve("/v2/states.css", "@import 'site.css'; .off { display: none }", CSS)
    page = Page(plain_origin, "/", markup.format(1, "off"))
    watch = Watch(csi, page.url)
    plain_origin.serve("/site.css", status=503)
    page.body = markup.format(2, "off")
    page.be_checked()
    assert watch.show()["changes"] == 0
    page.body = markup.format(3, "")
    assert "".join(marked(watch.changed(1), 1)).split() == ["Gale"]


def test_words_are_found_as_they_are_typed_however_the_page_sets_them(csi, plain_origin):
    page = Page(plain_origin, "/", "<p>Calm")
    watch = Watch(csi, page.url, when=["appears ship's warning 8-9"])
    page.body = "<p>Ship&rsquo;s war&shy;ning 8&ndash;9"
    assert "has appeared" in watch.changed(1)["notices"][0]


def test_a_notice_holds_what_was_chosen(csi, plain_origin, hooks, mailbox):
    page = Page(plain_origin, "/", "<p>Port<p>Calm")
    hook = hooks.serve("/hooks/brief")
    brief = Watch(csi, page.url, holds=["size"], notify=["link", hook])
    Watch(csi, page.url, holds=["text"], notify=["mailto:whole@ship.test"])
    page.body = "<p>Port<p>Gale"
    entry = brief.changed(1)
    assert (entry["notices"], entry["difference"], brief.show()["text"]) == (
        ["It has changed. It has 14 bytes."],
        [],
        None,
    )
    assert json.loads(wait_until(lambda: hooks.requests("/hooks/brief"))[0].body)["added"] == []
    [mail] = wait_until(lambda: [each for each in mailbox.messages if each["To"] == "whole@ship.test"])
    assert mail.get_content().split()[-2:] == ["Port", "Gale"] and mail["Message-ID"].endswith("@localhost>")


def test_a_paused_watch_rests_but_can_be_checked_and_then_tells_what_it_missed(csi, plain_origin):
    page, clock = Page(plain_origin, "/", "<p>Calm"), Page(plain_origin, "/clock", "<p>Tick")
    watch, _ = Watch(csi, page.url), Watch(csi, clock.url)
    csi.run("watch", "pause", watch.id)
    assert watch.until(lambda shown: not shown["is_pending"])["health"] == "paused"
    count = len(page.asked)
    assert watch.check()["is_answered"]
    page.body = "<p>Gale"
    clock.be_checked(5)
    assert len(page.asked) == count + 1
    csi.run("watch", "resume", watch.id)
    assert marked(watch.changed(1), 1) == ["Gale"]


def test_a_notice_of_maintenance_does_not_replace_the_saved_copy(csi, plain_origin):
    page = Page(plain_origin, "/", "<p>Tide tables")
    watch = Watch(csi, page.url, save=True)
    page.body = "<p>Down for maintenance"
    watch.changed(1)
    csi.cut()
    assert "Tide tables" in csi.fetch(page.url).text
