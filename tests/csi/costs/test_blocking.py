import asyncio
import os
import sqlite3
import time
from contextlib import closing

import pytest

from csi.costs import block_lists
from csi.costs.browser_traffic import is_browser_traffic
from csi.costs.filter_rules import Ruling, Use, read_rules
from csi.costs.hosts_files import hosts_in
from csi.errors import UserError
from csi.settings import CsiSettings
from tests.support.costs import noise
from tests.support.packages import packaged
from tests.support.processes import wait_until
from wire_protocol.http import Headers, Request


@pytest.mark.parametrize(
    ("line", "hosts"),
    [
        ("0.0.0.0 ads.example\r\n", ["ads.example"]),
        ("  127.0.0.1\tA.Example  b.example. # two", ["a.example", "b.example"]),
        (":: ads.example#why", ["ads.example"]),
        ("*.ads.example", ["ads.example"]),
        ('"bücher.example",', ["xn--bcher-kva.example"]),
        ("127.0.0.1 localhost localhost.localdomain", []),
        ("0.0.0.0 0.0.0.0", []),
        ("192.168.1.5 nas.example", []),
        ("# 0.0.0.0 ads.example", []),
        ("! Homepage: lists.example", []),
        ("Compiled by lists.example", []),
        ("news.example##.banner", []),
        ("||news.example/ads/", []),
        ("@@||news.example^", []),
        ("com", []),
    ],
)
def test_a_line_gives_the_hosts_that_it_blocks_whole(line, hosts):
    assert list(hosts_in([line])) == hosts


FILTERS = """[Adblock Plus 2.0]
! Title: Mine
||plain.example^
||third.example^$third-party
||short.example^$3p,important
||own.example^$~third-party
||all.example^$all
||undone.example^
||undone.example^$badfilter
@@||cdn.plain.example^
@@||short.example^
@@||plain.example/player/*.js$script,domain=tv.example|~old.tv.example
@@||all.example^$generichide
||scripts.example^$script
||news.example/ads/
news.example##.banner
"""


@pytest.mark.parametrize(
    ("use", "ruling"),
    [
        (Use("a.plain.example"), Ruling.BLOCK),
        (Use("third.example"), Ruling.NONE),
        (Use("third.example", True), Ruling.BLOCK),
        (Use("short.example", True), Ruling.INSIST),
        (Use("own.example"), Ruling.BLOCK),
        (Use("own.example", True), Ruling.NONE),
        (Use("all.example"), Ruling.BLOCK),
        (Use("undone.example"), Ruling.NONE),
        (Use("cdn.plain.example", True), Ruling.EXCEPT),
        (Use("plain.example", True, "/player/v2.js?a", "www.tv.example"), Ruling.EXCEPT),
        (Use("plain.example", True, "/player/v2.js", "old.tv.example"), Ruling.BLOCK),
        (Use("plain.example", True, "/player/v2.js", "news.example"), Ruling.BLOCK),
        (Use("plain.example", True, "/spy.js", "tv.example"), Ruling.BLOCK),
        (Use("scripts.example"), Ruling.NONE),
        (Use("news.example", True, "/ads/"), Ruling.NONE),
    ],
)
def test_an_ad_blockers_rules_for_hosts_are_applied_and_the_rest_are_counted(use, ruling):
    rules = read_rules(FILTERS.splitlines())
    assert (rules.ruling_on(use), rules.hosts, rules.unapplied) == (ruling, 5, 4)


async def test_a_long_list_is_not_parsed_again_at_start(tmp_path, monkeypatch):
    (tmp_path / "hosts").write_text("".join(f"0.0.0.0 h{n}.example\n" for n in range(20_000)), "utf-8-sig")
    settings = CsiSettings(block_lists=["hosts"], never_block=["ok.h7.example"])
    await block_lists.BlockLists(settings, tmp_path / ".data", bool).refresh()
    monkeypatch.delattr(block_lists, "read_rules")
    lists = block_lists.BlockLists(settings, tmp_path / ".data", bool)
    await lists.refresh()
    assert all(lists.list_against(Use(host)) for host in ("h0.example", "a.H19999.example.", "no.h7.example"))
    assert not any(lists.list_against(Use(host)) for host in ("example", "xh0.example", "ok.h7.example"))


async def test_a_list_blocks_though_its_index_cannot_be_written(tmp_path):
    (tmp_path / "hosts").write_text("ads.example")
    (tmp_path / ".data").write_text("in the way")
    lists = block_lists.BlockLists(CsiSettings(block_lists=["hosts"]), tmp_path / ".data", bool)
    await lists.refresh()
    assert lists.list_against(Use("ads.example")).problem == ""


async def test_a_list_whose_reading_was_cancelled_is_read_again(tmp_path):
    (tmp_path / "hosts").write_text("ads.example")
    lists = block_lists.BlockLists(CsiSettings(block_lists=["hosts"]), tmp_path / ".data", bool)
    reading = asyncio.create_task(lists.refresh())
    await asyncio.sleep(0)
    reading.cancel()
    await lists.refresh()
    assert lists.list_against(Use("ads.example"))


async def test_a_list_in_the_home_of_no_user_is_a_file_that_is_missing(tmp_path):
    lists = block_lists.BlockLists(CsiSettings(), tmp_path / ".data", bool)
    await (missing := lists.candidate("~no-such-user/hosts")).refresh()
    assert "No such file" in missing.problem


@pytest.fixture
def hosts(csi, tmp_path):
    file = tmp_path / "hosts.txt"
    file.write_text("0.0.0.0 ads.test\n")
    assert csi.call("blocks.add", file=str(file)) == 1
    yield file
    csi.call("blocks.remove", file=str(file))


def test_a_blocked_host_is_answered_without_the_link(csi, origin, hosts):
    url = origin.url("/", host="cdn.ads.test")
    page = csi.navigate(url)
    assert page.status == 403 and "<h1>This is blocked" in page.text and "hosts.txt" in page.text
    assert csi.fetch(url, "POST", body=b"seen").status == 403
    socket = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    assert csi.fetch(url, headers=socket).status == 403
    assert not origin.asked


def test_a_blocked_host_is_not_tunnelled_to(world, origin, tmp_path):
    (tmp_path / "hosts").write_text("ads.test")
    csi = world.csi(passthrough=["ads.test"], block_lists=[str(tmp_path / "hosts")])
    csi.call("blocks.status")
    with pytest.raises(OSError, match="403"):
        csi.fetch(origin.url(host="ads.test"))


def test_a_changed_list_stops_pushes_and_queued_embeds(csi, origin, hosts):
    script = origin.url("/spy.js", host="spy.test")
    origin.serve("/spy.js", bytes(range(256)), {"Content-Type": "text/javascript"})
    assert csi.fetch(script, headers={"Referer": origin.url()}).status == 200
    csi.navigate(origin.serve("/before", f"<script src={script}></script>"))
    wait_until(lambda: len(origin.requests("/spy.js")) == 2, "the push")
    hosts.write_text("ads.test\nspy.test\n")
    wait_until(lambda: csi.fetch(origin.url("/probe", host="spy.test")).status == 403)
    origin.serve("/more.js", b"//", {"Content-Type": "text/javascript"})
    origin.serve("/own.js", b"//", {"Content-Type": "text/javascript"})
    page = f"<script src={origin.url('/more.js', host='spy.test')}></script><script src=/own.js></script>"
    csi.navigate(origin.serve("/after", page))
    wait_until(lambda: origin.requests("/own.js"), "the push")
    assert not origin.requests("/more.js")
    csi.call("queue.add", urls=[origin.serve("/queued", page)])
    csi.wait_for_states("done")
    with closing(sqlite3.connect(next(csi.data.rglob("csi.db")))) as db:
        assert {url.rpartition("/")[2] for (url,) in db.execute("SELECT url FROM parts")} == {
            "queued",
            "own.js",
        }


def test_a_third_party_is_blocked_on_other_sites_pages_and_not_on_its_own(csi, origin, hosts):
    hosts.write_text("||social.test^$third-party")
    script = origin.url("/like.js", host="cdn.social.test")
    origin.serve("/like.js", b"//", {"Content-Type": "text/javascript"})
    origin.serve("/embedding", f"<script src={script}></script>")
    foreign = {"Sec-Fetch-Site": "cross-site", "Referer": origin.url()}
    wait_until(lambda: csi.fetch(script, headers=foreign).status == 403)
    assert csi.navigate(origin.url("/embedding", host="social.test"), foreign).status == 200
    for states, host in enumerate(["other.test", "www.social.test", "another.test"], 1):
        csi.call("queue.add", urls=[origin.url("/embedding", host=host)])
        entries = csi.wait_for_states(*["done"] * states)
    other, own, another = (entry["result_bytes"] for entry in entries)
    assert other == own - len(b"//") == another


def test_a_list_at_an_address_is_kept_current_for_the_cost_of_its_changes(csi, origin):
    text = "".join(f"||{noise(8, n).hex()}.test^\n" for n in range(5000)) + "||news.test/ads\n"
    url = origin.serve("/list.txt", text, {"Content-Type": "text/plain"})
    csi.run("block", "add", url)
    (listed,) = csi.call("blocks.status")["lists"]
    assert (listed["hosts"], listed["unapplied_rules"]) == (5000, 1)
    (copy,), before = csi.data.rglob("block-lists/*.txt"), csi.link.total_bytes
    origin.serve("/list.txt", text + "||late.test^\n", {"Content-Type": "text/plain"})
    os.utime(copy, (0, 0))
    wait_until(lambda: csi.call("blocks.status")["lists"][0]["hosts"] == 5001)
    assert csi.link.total_bytes - before < 2000 and csi.fetch(origin.url(host="late.test")).status == 403
    origin.serve("/list.txt", "<h1>Sign in to this network</h1>")
    os.utime(copy, (0, 0))
    wait_until(lambda: "names no host" in csi.call("blocks.status")["lists"][0]["problem"])
    assert csi.fetch(origin.url(host="late.test")).status == 403
    csi.run("block", "remove", url)
    assert not copy.exists()


def test_a_profile_that_lists_hosts_lets_no_other_use_the_link(csi, origin, profile):
    profile(only_hosts="Weather.test, mail.test")
    origin.serve("/", f"<img src={origin.url('/logo.png', host='cdn.test')}>")
    assert "not among the hosts" in csi.navigate(origin.url(host="news.test")).text
    assert csi.navigate(origin.url(host="www.weather.test")).status == 200
    csi.call("queue.add", urls=[origin.url(host="news.test"), origin.url(host="mail.test")])
    csi.wait_for_states("queued", "done")
    assert csi.call("queue.entries")[1]["result_bytes"] < 100
    csi.call("profiles.use", name="unmetered")
    csi.wait_for_states("done", "done")


def ways_to(origin, host):
    """Addresses on site.test that lead to a page on this host."""
    origin.serve("/end", noise(50_000).hex())
    end = origin.url("/end", host=host)
    origin.serve("/detour", "", {"Location": origin.url("/end")}, 302)
    return [
        origin.serve("/moved", "", {"Location": end}, 301),
        origin.serve("/stub", f"<meta http-equiv=refresh content='0; url={end}'>"),
        origin.serve("/through", "", {"Location": origin.url("/detour", host=host)}, 302),
    ]


def test_a_queued_page_does_not_lead_past_a_block_list_or_a_profiles_hosts(csi, origin, hosts, profile):
    csi.call("queue.add", urls=ways_to(origin, "ads.test"))
    assert all(
        "ads.test is on your block list" in each["note"] for each in csi.wait_for_states(*["failed"] * 3)
    )
    csi.call("queue.delete", ids=None)
    profile(only_hosts="site.test")
    csi.call("queue.add", urls=ways_to(origin, "news.test"))
    assert all("news.test is not among" in each["note"] for each in csi.wait_for_states(*["failed"] * 3))
    assert not origin.requests("/end") and not origin.requests("/detour")


def test_what_the_ssi_fetched_from_a_blocked_host_while_the_laptop_was_away_stays_there(csi, origin, hosts):
    def move_once_it_has_gone(asked):
        csi.link.cut()
        time.sleep(0.2)
        return 302, {"Location": origin.url("/end", host="away.ads.test")}, ""

    origin.serve("/end", noise(50_000).hex())
    before = csi.link.total_bytes
    csi.call("queue.add", urls=[origin.serve("/late", move_once_it_has_gone)])
    wait_until(lambda: origin.requests("/end"))
    csi.reconnect()
    assert "block list" in csi.wait_for_states("failed")[0]["note"]
    assert csi.link.total_bytes - before < 20_000


def test_a_page_that_is_forwarded_to_is_no_third_party(csi, origin, hosts):
    hosts.write_text("||forum.test^$third-party")
    wait_until(lambda: csi.fetch(origin.url(host="ads.test")).status != 403)
    csi.call("queue.add", urls=ways_to(origin, "forum.test")[:2])
    assert all(each["result_bytes"] >= 100_000 for each in csi.wait_for_states("done", "done"))


def test_a_move_to_a_host_that_the_profile_does_not_list_is_not_pushed(csi, origin, profile):
    profile(only_hosts="www.site.test")
    ways_to(origin, "m.site.test")
    assert csi.navigate(origin.url("/moved", host="www.site.test")).status == 301
    csi.navigate(origin.url("/blank", host="www.site.test"))
    assert not origin.requests("/end")


def test_a_package_names_what_it_lacks_from_a_blocked_host_and_opens_under_any_profile(
    csi, origin, hosts, profile
):
    origin.serve("/ad.js", "//", {})
    url = origin.serve("/", f"Tides <script src={origin.url('/ad.js', host='ads.test')}></script>")
    moved, before = ways_to(origin, "ads.test")[0], csi.link.total_bytes
    pages = packaged(csi, "blocked", url, moved)["pages"]
    assert pages[moved]["state"] == "missing" and csi.link.total_bytes - before < 20_000
    assert all("block list" in why for why in (pages[moved]["problem"], *pages[url]["missing"].values()))
    profile(only_hosts="mail.test")
    assert "Tides" in csi.navigate(url).text and csi.navigate(origin.url("/unsaved")).status == 403


def test_with_no_server_neither_the_queue_nor_a_job_asks_a_blocked_host(world, origin, tmp_path):
    (tmp_path / "hosts").write_text("ads.test")
    csi = world.csi(block_lists=[str(tmp_path / "hosts")])
    csi.call("blocks.status")
    moved = ways_to(origin, "ads.test")[0]
    url = origin.serve("/", f"<img src={origin.url('/end', host='ads.test')}>")
    csi.call("queue.add", urls=[moved, url])
    csi.wait_for_states("failed", "done")
    assert "block list" in packaged(csi, "blocked", moved, url)["pages"][moved]["problem"]
    assert not origin.requests("/end")


def test_a_file_that_is_no_list_is_refused_with_the_cause(csi, tmp_path):
    (tmp_path / "wide").write_text("ads.test\n", "utf-16")
    for name, cause in (("wide", "must be UTF-8"), ("gone", "No such file"), (".", "is not a file")):
        with pytest.raises(UserError, match=cause):
            csi.call("blocks.add", file=str(tmp_path / name))
    assert csi.call("blocks.status")["lists"] == []


@pytest.mark.parametrize(
    ("url", "fields", "is_blocked"),
    [
        ("https://update.googleapis.com/service/update2/json", {"sec-fetch-site": "none"}, True),
        ("https://incoming.telemetry.mozilla.org/submit", {}, True),
        ("https://edge.microsoft.com/componentupdater/api/v1/update", {}, True),
        ("https://firefox.settings.services.mozilla.com/v1/buckets/monitor", {"accept": "*/*"}, True),
        ("https://xp.apple.com/report", {}, True),
        ("https://telemetry.mozilla.org/", {"accept": "text/html"}, False),
        ("https://telemetry.mozilla.org/a.js", {"sec-fetch-site": "same-origin"}, False),
        ("http://redirector.gvt1.com/video", {"referer": "http://site.test/"}, False),
        ("https://www.google.com/complete/search", {}, False),
        ("https://safebrowsing.googleapis.com/v4/", {}, False),
    ],
)
def test_only_the_browsers_own_chores_count_as_its_traffic(url, fields, is_blocked):
    assert is_browser_traffic(Request("GET", url, Headers(fields.items()))) == is_blocked


def test_the_browsers_own_traffic_is_blocked_on_a_metered_link(csi, profile):
    # Offline, so that what is let through goes nowhere.
    csi.call("link.set_mode", mode="offline")
    assert csi.fetch("http://update.googleapis.com/").status == 504
    profile()
    assert csi.fetch("http://update.googleapis.com/").status == 403
