"""Watches from the browser and the command line, and what is refused."""

import json
from xml.etree import ElementTree

import pytest

from csi.errors import UserError
from tests.support.processes import wait_until
from tests.support.watches import Page, Watch

OWN = "http://artour.web.express"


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
        ({"url": f"{root}/" + "a" * 16_000}, "at most 16,000 characters"),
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
