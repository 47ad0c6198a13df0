"""Watches, through a real CSI and SSI."""

import itertools
import json
from contextlib import closing
from email import message_from_bytes, policy
from xml.etree import ElementTree

import pytest
from aiosmtpd.controller import Controller

from csi.errors import UserError
from tests.support.origin import HTML, Origin
from tests.support.peers import make_peers
from tests.support.processes import World, wait_until
from tests.support.programs import free_port
from tests.support.watches import Page, Watch, marked

OWN = "http://artour.web.express"


class Mailbox:
    def __init__(self):
        self.messages, self.port = [], free_port()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture(scope="module")
def mailbox():
    box = Mailbox()
    server = Controller(box, "127.0.0.1", box.port, server_hostname="mail.test", ready_timeout=60)
    server.start()
    yield box
    server.stop()


@pytest.fixture(scope="module")
def hooks():
    with closing(Origin()) as site:
        yield site


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def module_world(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("pair"), authority)) as made:
        yield made


@pytest.fixture(scope="module")
def module_pair(module_world, root, hooks, mailbox):
    ssi = module_world.ssi(
        flags=("--allow-net", "127.0.0.0/8", "--min-watch-interval", "0.1s"),
        watch_roots=[str(root)],
        watch_targets=[hooks.url("/hooks"), "mailto:*@ship.test"],
        smtp_url=f"smtp://127.0.0.1:{mailbox.port}",
    )
    return module_world.csi(ssi, status_bar=True), ssi


@pytest.fixture(autouse=True)
def no_watches_left(csi):
    yield
    for watch in csi.call("watch.all"):
        csi.call("watch.delete", id=watch["id"])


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
        [["It keeps failing. The site answered with status 404."]],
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


def test_what_will_not_do_is_refused_at_once_and_leaves_nothing(csi, hooks, root, ssi, plain_origin):
    page = Page(plain_origin, "/", "<p>Calm")
    (root / "way-out").symlink_to(root.parent)
    for arguments, cause in [
        ({"terms": {"select": "p >"}}, "not a CSS selector"),
        ({"terms": {"every": "soon"}}, "not an interval"),
        ({"terms": {"when": ["not changed"]}}, "never give a notice"),
        ({"url": "notices", "on_server": True}, "whole path"),
        ({"terms": {"every": "0.01s"}}, "least interval is 0.1s"),
        ({"terms": {"notify": [hooks.url("/hooks/../admin")]}}, "may not notify"),
        ({"terms": {"notify": [hooks.url("/hooks2")]}}, "may not notify"),
        ({"terms": {"notify": ["mailto:mate@other.test"]}}, "may not notify"),
        ({"url": f"{root}/../x", "on_server": True}, "not under a folder"),
        ({"url": f"{root}/way-out/x", "on_server": True}, "not under a folder"),
        ({"url": f"{page.url}?user=a&password=b"}, "password"),
    ]:
        with pytest.raises(UserError, match=cause):
            csi.call("watch.add", **{"url": page.url} | arguments)
    with pytest.raises(UserError, match="too large"):
        csi.call("watch.show", id=2**63)
    assert csi.call("watch.all") == csi.entries() == page.asked == []
    watch = Watch(csi, page.url)
    with pytest.raises(UserError, match="as it was"):
        csi.call("watch.update", id=watch.id, terms={"every": "0.01s"})
    page.body = "<p>Gale"
    watch.changed(1)


def test_a_refusal_that_comes_later_is_a_notice(csi, plain_origin):
    csi.cut()
    assert csi.call("watch.add", url=plain_origin.url(), terms={"every": "0.01s"})["is_pending"]
    csi.reconnect()
    assert "least interval" in wait_until(csi.entries)[0]["note"]
    assert csi.call("watch.all")[0]["health"] == "refused"


def test_folders_and_files_on_the_server_and_on_the_laptop(csi, root, tmp_path):
    (deep := root / "notices" / "2027").mkdir(parents=True)
    (tool := root / "tool").write_text("echo")
    folder = Watch(csi, deep.parent, on_server=True, recursive=True)
    file = Watch(csi, tool, on_server=True, when=["executable", "moved"])
    (deep / "buoy.txt").touch()
    assert "2027/buoy.txt" in "".join(marked(folder.changed(1), 1))
    tool.chmod(0o755)
    assert file.changed(1)["notices"] == ["It is executable."]
    tool.rename(root / "tool2")
    assert file.changed(2)["notices"] == [f"It has moved to {(root / 'tool2').as_uri()}."]
    (log := tmp_path / "my log.txt").write_text("Left port")
    own = Watch(csi, log, every="1h")
    log.write_text("Left harbour")
    assert marked(own.check()["history"][0], 1) == ["harbour"]


def test_notices_go_by_webhook_and_mail_and_to_the_laptop_only_on_request(csi, hooks, mailbox, plain_origin):
    page, hook = Page(plain_origin, "/", "<p>Calm"), Page(hooks, "/hooks/a", "Thanks")
    watch = Watch(csi, page.url, when=["appears GALE"], notify=[hook.url, "mailto:mate@ship.test"])
    hook.next_replies = [(500, HTML, b"")]
    page.body = "<p>A gale"
    wait_until(lambda: len(hook.asked) == 2)
    page.be_checked()
    told = json.loads(hook.asked[-1].body)
    assert (told["url"], told["removed"], told["added"], len(hook.asked)) == (
        page.url,
        ["Calm"],
        ["A gale"],
        2,
    )
    [message] = mailbox.messages
    assert "“GALE” has appeared." in message["Subject"] and "+ A gale" in message.get_content()
    assert (watch.show()["changes"], watch.check()["changes"]) == (0, 1)


def test_a_reminder_repeats_until_it_is_acknowledged(csi, plain_origin):
    page = Page(plain_origin, "/", "<p>Calm")
    remind = {"do": "repeat", "every": "0.1s", "times": 1000, "while": ["not acknowledged"]}
    actions = [{**remind, "actions": [{"do": "notify"}]}, {"do": "notify", "text": "Thank you."}]
    watch = Watch(csi, page.url, actions=actions)
    page.body = "<p>Gale"
    watch.until(lambda shown: shown["changes"] >= 3)
    csi.call("watch.acknowledge", id=watch.id)
    count = watch.until(lambda shown: "Thank you." in shown["history"][0]["notices"])["changes"]
    page.be_checked()
    assert watch.check()["changes"] == count
    page.body = "<p>Storm"
    watch.until(lambda shown: shown["changes"] > count)
    csi.call("watch.update", id=watch.id, terms={"actions": None})
    count = watch.check()["changes"]
    page.be_checked()
    assert watch.check()["changes"] == count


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


def saved_text(csi, url):
    csi.call("link.set_mode", mode="offline")
    try:
        reply = csi.navigate(url)
        return reply.headers["Location"] or reply.text
    finally:
        csi.call("link.set_mode", mode="sync")
        csi.reconnect()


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
    wait_until(lambda: "Mate: gale" in saved_text(csi, url))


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


def test_a_peer_polls_its_own_site_and_is_done_without_when_it_dies(csi, ssi, module_world, plain_origin):
    peer = module_world.ssi(min_watch_interval="0.1s")
    make_peers((ssi, "home", []), (peer, "near", ["near.test"]))
    page = Page(plain_origin, "/", "<p>one", {**HTML, "Connection": "close"})
    watch = Watch(csi, plain_origin.url("/", "near.test"))
    page.body = "<p>two"
    watch.changed(1)
    assert "look-up of near.test" in peer.log and "look-up of near.test" not in ssi.log
    peer.kill()
    page.body = "<p>three"
    assert marked(watch.changed(2), 1) == ["three"] and watch.show()["health"] == "ok"


def test_watches_of_one_public_page_share_each_request(csi, plain_origin):
    public = Page(plain_origin, "/public", "<p>Calm")
    for _ in range(4):
        Watch(csi, public.url, every="0.5s")
    clock = Page(plain_origin, "/clock", "<p>Tick")
    Watch(csi, clock.url, every="0.5s")
    before = len(public.asked)
    clock.be_checked(4)
    assert len(public.asked) - before < 12


def test_from_the_status_bar_to_the_difference_and_the_feed(csi, page, plain_origin):
    site = Page(plain_origin, "/", "<title>Tenders</title><p>Dredging closes in May")
    page.goto(site.url + "?a=1&b=2")
    page.get_by_role("link", name="Watch this page").click()
    page.get_by_label("Look every").fill("soon")
    page.get_by_role("button", name="Watch", exact=True).click()
    assert "not an interval" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Address").first.input_value() == site.url + "?a=1&b=2"
    page.get_by_label("Look every").fill("0.1s")
    page.get_by_role("button", name="Watch", exact=True).click()
    page.get_by_text("Dredging closes in May").wait_for()
    site.body = site.body.replace("May", "&lt;b&gt;June\x01")
    assert page.locator("ins").inner_text().startswith("<b>June")
    feed = ElementTree.fromstring(csi.fetch(f"{OWN}/watches/feed.atom").body)
    assert "<ins>&lt;b&gt;June</ins>" in feed.findtext("{*}entry/{*}content")
    terms = csi.call("watch.all")[0]["terms"]
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Look every").fill("1h")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Every 1h").wait_for()
    assert csi.call("watch.all")[0]["terms"] == terms | {"every": "1h"}


def test_the_commands(csi, plain_origin, tmp_path):
    page = Page(plain_origin, "/", '{"at": 1, "port": {"wind": 4}}', {"Content-Type": "application/json"})
    (file := tmp_path / "terms.toml").write_bytes(b"\xef\xbb\xbfJSON-path = '$.port'\r\n")
    number = json.loads(csi.run("watch", "add", page.url, "--terms", file, "--json").stdout)["id"]
    wait_until(lambda: csi.call("watch.show", id=number)["text"])
    page.body = '{"at": 2, "port": {"wind": 7}}'
    assert '"wind": [-4-]{+7+}' in csi.run("watch", "check", number).stdout
    [listed] = json.loads(csi.run("watch", "list", "--json").stdout)
    assert (listed["id"], listed["url"], listed["changes"]) == (number, page.url, 1)


def test_with_no_server_the_laptop_polls_and_a_lack_of_network_is_no_notice(module_world, plain_origin):
    alone = module_world.csi(flags=("--min-watch-interval", "0.1s"))
    page = Page(plain_origin, "/", "<p>one")
    watch, cut_off = Watch(alone, page.url), Watch(alone, plain_origin.url("/", "unknown.test"))
    page.be_checked(6)
    page.body = "<p>two"
    watch.changed(1)
    assert (cut_off.show()["health"], cut_off.show()["history"]) == ("failing", [])
    alone.stop()
