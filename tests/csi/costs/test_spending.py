import json
import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from artour_core.storage.database import StoreError
from csi.errors import UserError
from csi.link.meter import Meter
from csi.profiles import Profile
from tests.support.costs import FILE, choices, noise
from tests.support.origin import HTML
from tests.support.processes import wait_until


def row_of(csi, site):
    return next((row for row in csi.call("meter.report")["sites"] if row["site"] == site), None)


def test_the_meter_counts_the_link_by_site_and_prices_it(csi, origin, profile):
    profile(price_per_mb=5)
    origin.serve("/file", noise(200_000), FILE)
    csi.fetch(origin.url("/file", host="www.priced.test"))
    row = row_of(csi, "priced.test")
    assert 200_000 * 1.05 < row["spent_bytes"] < 200_000 * 1.07
    assert row["spent_money"] == pytest.approx(row["spent_bytes"] * 5e-6, abs=1e-3)
    assert row["alone_bytes"] == pytest.approx(row["spent_bytes"], rel=0.03)
    report = json.loads(csi.run("meter", "--json").stdout)
    assert csi.link.total_bytes < report["total"]["spent_bytes"] < csi.link.total_bytes * 1.15
    assert report["days"][-1]["spent_bytes"] == report["total"]["spent_bytes"]


def test_a_difference_counts_as_saved_but_what_a_browser_caches_does_not(csi, origin):
    text, url = noise(50_000), origin.url("/news", host="news.test")
    for version in (b"1", b"2"):
        origin.serve("/news", text + version, {**FILE, "Cache-Control": "no-cache"})
        csi.fetch(url)
    row = row_of(csi, "news.test")
    assert row["spent_bytes"] < 56_000 and 100_000 < row["alone_bytes"] < 115_000
    origin.serve("/fresh", noise(50_001), {**FILE, "Cache-Control": "max-age=600"})
    tagged = {**FILE, "ETag": '"1"', "Cache-Control": "no-cache"}
    origin.serve("/tagged", lambda asked: (304 if asked.headers["If-None-Match"] else 200, tagged, b""))
    for _ in range(3):
        csi.fetch(origin.url("/fresh", host="cached.test"))
        csi.fetch(origin.url("/tagged", host="cached.test"))
    assert 50_000 < row_of(csi, "cached.test")["alone_bytes"] < 60_000


def test_the_meter_outlives_a_restart_and_forgets_a_name_but_not_its_bytes(world, ssi, origin):
    csi = world.csi(ssi)
    origin.serve("/file", noise(30_000), FILE)
    csi.fetch(origin.url("/file", host="private.test"))
    csi.stop()
    spent = row_of(csi, "private.test")["spent_bytes"]
    csi.run("cache", "forget", "private.test")
    assert not row_of(csi, "private.test")
    assert row_of(csi, "(forgotten sites)")["spent_bytes"] == spent > 30_000


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_download_asks_before_it_crosses(csi, origin, profile, is_chunked):
    profile(ask_above_mb=1, price_per_mb=2)
    data = noise(3_000_000, is_chunked)
    url = origin.serve("/large", lambda asked: (200, FILE, iter([data]) if is_chunked else data))
    before = csi.link.total_bytes
    question = csi.navigate(url)
    assert question.status == 503
    assert "3.0 MB, which would cost about 6.00" in question.text or (
        is_chunked and "not say" in question.text
    )
    csi.fetch(origin.serve("/after", "small"))
    assert csi.link.total_bytes - before < 5000
    assert csi.navigate(choices(question)[0]).headers["Location"] == url
    assert csi.navigate(url).body == data


def test_a_download_that_passes_for_a_page_asks_too(csi, origin, profile):
    profile(ask_above_mb=0.01, budget_mb=0.04)
    url = origin.serve(
        "/get.php", noise(50_003), {**HTML, "Content-Disposition": "Attachment; filename=a.iso"}
    )
    assert "50.0 kB, and the link is metered. That is more than is left" in csi.navigate(url).text


def test_a_download_that_can_show_no_question_waits_in_the_queue(csi, origin, plain_origin, page, profile):
    profile(ask_above_mb=0.1)
    before, states = csi.link.total_bytes, []
    for site, how in (origin, "download"), (plain_origin, "download"), (origin, "target=unseen"):
        url = site.serve(f"/{len(states)}.zip", noise(300_000), FILE)
        page.goto(site.serve("/", f"<a href={url} {how}>Get</a><iframe name=unseen hidden></iframe>"))
        page.click("a")
        states.append("held")
        assert csi.wait_for_states(*states)[-1]["url"] == url
    assert csi.link.total_bytes - before < 100_000
    page.goto(origin.serve("/", "<a href=notes.txt download>Get</a>"))
    csi.cut()
    page.click("a")
    assert csi.wait_for_states(*states, "queued")[-1]["url"] == origin.url("/notes.txt")


def test_nothing_is_prefetched_on_a_metered_link(csi, origin, profile):
    url, guess = origin.serve("/next", "next"), {"Sec-Purpose": "prefetch"}
    assert csi.fetch(url, headers=guess).status == 200
    profile()
    assert csi.fetch(url, headers=guess).status == 503 and len(origin.asked) == 1
    embed = {"Sec-Purpose": "prefetch;prerender", "Sec-Fetch-Dest": "script"}
    assert csi.fetch(url, headers=embed).status == 200


async def test_what_a_full_disk_kept_from_the_meter_is_saved_later_and_once():
    db = SimpleNamespace(write=AsyncMock(side_effect=[StoreError, None]))
    meter = Meter(db, "ship", Profile())
    meter.count_link(1000)
    with pytest.raises(StoreError):
        await meter.save()
    assert meter.unsaved_bytes == 1078
    for _ in range(2):
        await meter.save()
    (row,) = db.write.call_args.args[0][1]
    assert (row[3], meter.unsaved_bytes) == (1078, 0)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_queued_download_is_held_with_its_size(csi, origin, profile, is_chunked):
    profile(ask_above_mb=0.1)
    before = csi.link.total_bytes
    body = (noise(40_000, seed) for seed in range(10)) if is_chunked else noise(400_000)
    csi.call("queue.add", urls=[origin.serve("/large", body, FILE)])
    (entry,) = csi.wait_for_states("held")
    assert "400 kB" in entry["note"] and csi.link.total_bytes - before < 5000
    csi.call("queue.release", ids=[entry["id"]])
    csi.wait_for_states("done")


def test_a_budget_warns_and_then_holds(csi, origin, profile):
    profile(budget_mb=0.1)
    csi.fetch(origin.serve("/most", noise(80_000), FILE))
    assert re.search(r"budget is [89]\d% spent", csi.call("meter.report")["budget"]["warning"])
    with csi.open(origin.serve("/rest", noise(60_000), FILE)):
        wait_until(lambda: "Nothing crosses" in csi.call("link.status")["warning"])
    url = origin.serve("/page", "<title>Page</title>", {**HTML, "Cache-Control": "no-store"})
    assert csi.fetch(url).status == 504
    question = csi.navigate(url)
    assert question.status == 503 and "The budget is spent" in question.text
    browse, do_without = choices(question)
    csi.navigate(do_without)
    assert "room in the budget" in csi.navigate(url).text
    csi.navigate(browse)
    assert csi.navigate(origin.serve("/other", "other")).text == "other"
    assert [entry["state"] for entry in csi.entries()] == ["queued"] and not origin.requests("/page")
    profile(budget_mb=1)
    csi.wait_for_states("done")


def test_sync_drains_a_held_queue_and_hangs_up(csi, origin, profile):
    profile(hold_queue=True)
    csi.call("queue.add", urls=[origin.serve(f"/{n}", f"<title>{n}</title>") for n in range(3)])
    csi.fetch(origin.serve("/live", "live"))
    assert [entry["state"] for entry in csi.entries()] == ["queued"] * 3
    csi.call("link.set_mode", mode="offline")
    done = csi.run("sync")
    assert "3 finished" in done.stdout and "to go" in done.stderr
    assert [entry["state"] for entry in csi.entries()] == ["done"] * 3
    status = csi.call("link.status")
    assert (status["mode"], status["link"]["state"]) == ("offline", "down")


def test_a_sync_that_cannot_connect_can_be_stopped_and_loses_nothing(csi, origin):
    csi.cut()
    csi.call("queue.add", urls=[origin.serve("/page", "page")])
    csi.call("sync.start")
    csi.call("sync.stop")
    wait_until(lambda: csi.call("sync.progress")["state"] == "stopped")
    assert csi.call("link.status")["mode"] == "offline" and csi.entries()[0]["state"] == "queued"


def test_a_sync_hangs_up_though_the_mode_cannot_be_saved(csi):
    csi.call("link.set_mode", mode="offline")
    with closing(sqlite3.connect(next(csi.data.rglob("csi.db")), timeout=40)) as db:
        db.execute(
            "CREATE TRIGGER no_room BEFORE INSERT ON state WHEN new.key = 'mode' BEGIN SELECT raise(ABORT, 'full'); END"
        )
        try:
            csi.call("sync.start")
            wait_until(lambda: csi.call("sync.progress")["state"] != "running")
        finally:
            db.execute("DROP TRIGGER no_room")
    assert csi.call("link.status")["mode"] == "offline"
    assert "hung up" in csi.call("sync.progress")["note"]


def test_a_bad_profile_is_refused_and_a_built_in_one_keeps_what_is_not_changed(csi):
    for values, cause in (
        ({"images": "big"}, "'big', and must be one of auto, lean"),
        ({"budget_mb": "6,5"}, "'6,5', and must be a number"),
        ({"price_per_mb": -1}, "price"),
        ({"cost": 1}, "cost"),
    ):
        with pytest.raises(UserError, match=cause):
            csi.call("profiles.set", name="mine", values=values)
    with pytest.raises(UserError, match="no profile named 'mine'"):
        csi.call("profiles.use", name="mine")
    csi.run("profile", "set", "Satellite", "price-per-mb=6.5", "push=No")
    satellite = next(each for each in csi.call("profiles.all") if each["name"] == "satellite")
    assert (satellite["price_per_mb"], satellite["push"], satellite["images"]) == (6.5, False, "tiny")


def test_the_page_draws_the_chart_and_changes_the_profile(csi, origin, page, profile):
    csi.fetch(origin.serve("/drawn", noise(20_000), FILE))
    page.goto("http://artour.web.express/meter/")
    assert page.get_by_role("img", name="Bytes by day").locator("rect.spent").bounding_box()["height"] > 0
    new = page.locator("#new-profile")
    new.get_by_text("Make a profile").click()
    new.get_by_label("Name", exact=True).fill("Mobile")
    new.get_by_label("Price per MB").fill("1.25")
    new.locator("[name=metered]").select_option("No")
    new.get_by_role("button", name="Save and use").click()
    new.get_by_text("There is already a profile named mobile").wait_for()
    new.get_by_label("Name", exact=True).fill("ship")
    new.get_by_role("button", name="Save and use").click()
    page.get_by_text("Edit minimal").click()
    page.locator("#profile-minimal").get_by_label("Budget in MB").fill("50")
    page.locator("#profile-minimal").get_by_label("Only these hosts").fill("a.test, b.test")
    page.get_by_role("button", name="Save minimal").click()
    page.get_by_text("budget 50.0 MB a month; asks above 200 kB").wait_for()
    page.get_by_text("Metered, at 1.25 per MB").wait_for()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Reset minimal").click()
    page.get_by_text("no budget; asks above 200 kB").wait_for()
    page.get_by_role("button", name="Sync and hang up").click()
    page.get_by_text("The link is hung up").wait_for()
    (chosen,) = (each for each in csi.call("profiles.all") if each["in_use"])
    assert (chosen["name"], chosen["price_per_mb"]) == ("ship", 1.25)
    assert next(each for each in csi.call("profiles.all") if each["name"] == "mobile")["price_per_mb"] == 0
    assert "is in use" in csi.run("profile", "delete", "ship", check=False).stderr
    csi.call("profiles.use", name="mobile")
    csi.call("profiles.delete", name="ship")
    assert "ship" not in [each["name"] for each in csi.call("profiles.all")]
