"""Deleting, editing and choosing on artour's own pages, in Chromium."""

import itertools
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_tab
from tests.support.costs import FILE, noise
from tests.support.inspections import Inspections
from tests.support.origin import HTML
from tests.support.packages import finished, linking, packaged, refreshed
from tests.support.processes import wait_until
from tests.support.watches import Page, Watch

pytestmark = pytest.mark.long

HOME = "http://artour.web.express"
NO_STORE = {**HTML, "Cache-Control": "no-store"}
expect.set_options(timeout=30_000)
_numbers = itertools.count()


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with chromium(module_pair[0], tmp_path_factory.mktemp("browser")) as context:
        yield context


@pytest.fixture
def page(browser, csi):
    with new_tab(browser) as tab:
        yield tab


@pytest.fixture
def other_tab(browser):
    with new_tab(browser) as tab:
        yield tab


@pytest.fixture
def host():
    return f"site{next(_numbers)}.test"


def press(page, name, within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role("button", name=re.compile(rf"^{re.escape(name)}\b")).first.click()


def undo(page):
    press(page, "Undo", "#said")
    expect(page.locator("#message")).to_contain_text("Put back")


# Undo


def test_a_pinned_page_comes_back_with_its_parts_with_no_link(csi, origin, page, host):
    origin.serve("/look.css", "h1 { color: rgb(1, 2, 3) }", {"Content-Type": "text/css"})
    origin.serve("/tides", "<title>Tides</title><link rel=stylesheet href=/look.css><h1>Neaps</h1>", NO_STORE)
    csi.call("cache.pin", urls=[url := origin.url("/tides", host)])
    before = wait_until(
        lambda: [p for p in csi.call("cache.pages", site=host) if p["refresh"] == "done" and p["title"]]
    )
    csi.cut()
    page.goto(f"{HOME}/cache/?site={host}")
    press(page, "Delete Tides")
    assert not csi.call("cache.pages", site=host)
    with page.expect_navigation():
        page.keyboard.press("Control+z")
    assert csi.call("cache.pages", site=host) == before
    expect(page.locator("#pages li")).to_be_focused()
    page.goto(url)
    expect(page.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")


def test_an_unread_result_and_a_form_come_back_after_a_kill_and_the_form_goes_once(csi, origin, page, host):
    csi.call("queue.add", urls=[origin.serve("/news", "<title>News</title><h1>Gale</h1>", NO_STORE)])
    csi.wait_for_states("done")
    origin.serve("/claim", "Taken")
    csi.cut()
    csi.submit(origin.url("/claim", host), b"a=1", {"Cookie": "who=anna"})
    result, _ = csi.wait_for_states("done", "queued")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{HOME}/HTEP/")
    page.get_by_label("All 2", exact=True).check()
    press(page, "Delete", "#many")
    csi.kill()
    csi.start()
    csi.reconnect()
    assert not csi.entries()
    page.goto(f"{HOME}/deleted/")
    assert not origin.requests("/claim")
    press(page, "Undo News and 1 more")
    assert csi.wait_for_states("done", "done")[0] == result and result["is_unread"]
    [sent] = origin.requests("/claim")
    assert (sent.body, sent.headers["Cookie"]) == (b"a=1", "who=anna")
    csi.cut()
    page.goto(f"{HOME}/HTEP/{result['id']}")
    page.get_by_role("link", name="News").first.click()
    expect(page.locator("h1")).to_have_text("Gale")


def test_a_deleted_form_is_known_by_its_text_and_its_open_pages_follow_undo(csi, origin, page, other_tab):
    reports = Inspections(origin)
    other_tab.goto(reports.url)
    csi.cut()
    reports.fill_in(other_tab, "12 Quay Street")
    page.goto(f"{HOME}/search/?q=quay")
    page.get_by_role("link", name="1 form of yours").click()
    page.get_by_role("link", name="12 Quay Street").click()
    with new_tab(page.context) as queue:
        queue.on("dialog", lambda dialog: dialog.accept())
        queue.goto(f"{HOME}/HTEP/")
        press(queue, "Delete", ".entries")
        expect(other_tab.locator("h1")).to_contain_text("deleted")
        expect(page.locator("#error")).to_be_visible()
        queue.get_by_role("link", name="Recently deleted").click()
        press(queue, "Undo 12 Quay Street")
    expect(other_tab.locator("h1")).to_have_text("Your form is queued")
    expect(page.locator("h1")).to_have_text("12 Quay Street")


def test_rows_and_answers_come_back_whether_the_job_or_its_entry_was_deleted(csi, origin, page):
    url = origin.serve("/port", "<title>Port</title><h1>Whitby harbour</h1>")
    recipe = csi.call("recipe.run", text=f'start = "{url}"\nfields.name = "h1"')["id"]
    query = csi.call("query.run", text=csi.call("query.write", words="harbour", url=url))["id"]
    for kind, number, path in ("recipe", recipe, "recipes"), ("query", query, "queries"):
        before = csi.call(f"{kind}.wait", id=number)
        assert "Whitby harbour" in str(before.get("rows") or before["answer"])
        page.goto(f"{HOME}/{path}/{number}")
        press(page, "Delete")
        assert not csi.call(f"{kind}.all")
        undo(page)
        assert csi.call(f"{kind}.show", id=number) == before
        page.goto(f"{HOME}/HTEP/")
        press(page, "Delete", f"#entry-{before['entry_id']}")
        assert not csi.call(f"{kind}.all")
        undo(page)
        assert csi.call(f"{kind}.show", id=number) == before


def test_a_package_and_its_watch_come_back_and_go_on_working(csi, origin, page, host):
    notice = Page(origin, "/notice", "<title>Notice</title><p>Calm")
    package = packaged(csi, "Notices", url := origin.url("/notice", host))
    watch = Watch(csi, package="Notices", every="1h")
    page.goto(f"{HOME}/packages/{package['id']}")
    press(page, "Delete")
    assert not csi.call("package.all") and not csi.call("watch.all")
    undo(page)
    assert finished(csi, "Notices")["pages"][url]["state"] == "ready"
    wait_until(lambda: watch.check()["is_answered"])
    notice.body = "<title>Notice</title><p>Gale"
    watch.check()
    watch.changed(1)
    assert refreshed(csi, "Notices")["ready"] == 1
    csi.cut()
    assert "Gale" in csi.navigate(url).text
    csi.call("package.delete", name="Notices")


@pytest.mark.parametrize("how", ["at once", "in time", "by forgetting"])
def test_what_can_no_longer_be_undone_is_off_the_disk(csi, origin, page, host, how):
    secret = f"zanzibar{host[4:-5]}x"
    origin.serve("/pay", f"<title>{secret}</title>{secret}", NO_STORE)
    csi.call("queue.add", urls=[origin.url("/pay", host)])
    (entry,) = csi.wait_for_states("done")
    page.goto(f"{HOME}/HTEP/")
    press(page, "Delete", f"#entry-{entry['id']}")
    assert secret.encode() in csi.stored_bytes()
    if how == "at once":
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{HOME}/deleted/")
        press(page, "Erase all now")
    elif how == "in time":
        with closing(sqlite3.connect(csi.data / "csi" / "csi.db", timeout=30)) as db, db:
            db.execute("UPDATE deletions SET deleted_at = deleted_at - 600")
        press(page, "Undo", "#said")
        expect(page.locator("#message")).to_contain_text("cannot be undone")
    else:
        csi.call("cache.forget", site=host)
    wait_until(lambda: secret.encode() not in csi.stored_bytes())


def test_a_profile_comes_back_with_its_price(csi, page):
    csi.call("profiles.set", name="ferry", values={"price_per_mb": 2.5})
    before = csi.call("profiles.all")
    page.goto(f"{HOME}/meter/")
    press(page, "Delete ferry")
    assert csi.call("profiles.all") != before
    undo(page)
    assert csi.call("profiles.all") == before


def test_forget_says_what_stays_and_offers_to_delete_it(csi, origin, page, host):
    origin.fallback = lambda asked: (200, HTML, f"<title>{asked.path}</title>")
    csi.call("cache.keep", site=host)
    csi.navigate(origin.url("/read", host))
    packaged(csi, "Manual", origin.url("/manual", host))
    csi.call("queue.add", urls=[origin.url("/asked", host)])
    csi.wait_for_states("done", "done")
    Watch(csi, origin.url("/manual", host), every="1h")
    wait_until(lambda: len(csi.call("cache.pages", site=host)) == 3)
    page.goto(f"{HOME}/cache/?site={host}")
    press(page, "Forget")
    undo(page)
    assert [(s["pages"], s["is_kept"]) for s in csi.call("cache.sites") if s["site"] == host] == [(3, True)]
    page.goto(f"{HOME}/cache/?site={host}")
    press(page, "Forget")
    expect(page.get_by_role("list", name="What stays")).to_contain_text(re.compile("Manual.*1 result", re.S))
    expect(page.locator("main")).not_to_contain_text("Forgotten")
    press(page, "Delete the results")
    assert [entry["method"] for entry in csi.entries()] == ["JOB"]
    press(page, "Delete these too")
    expect(page.locator("#message")).to_contain_text("Forgotten")
    assert not (csi.entries() or csi.call("package.all") or csi.call("watch.all"))
    assert not csi.call("cache.pages", site=host)


def test_a_pin_that_fails_says_why_and_can_be_removed(csi, origin, page, host):
    page.goto(f"{HOME}/cache/")
    page.evaluate("document.querySelector('main details').open = true")
    page.get_by_label("Address to pin").fill(origin.url("/gone", host))
    press(page, "Pin page")
    expect(page.locator("#pins")).to_contain_text("404")
    press(page, "Unpin", "#pins")
    assert not csi.call("cache.unsaved_pins") and not csi.call("queue.entries", queue="refresh", search=host)


# Two tabs


def edit_in_both(page, other_tab, path, first, second, button="Save", within="main"):
    """Both are opened before either is saved."""
    for tab in page, other_tab:
        tab.goto(HOME + path)
        tab.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
    for tab, values in (page, first), (other_tab, second):
        tab.bring_to_front()
        for name, value in values.items():
            field = tab.locator(f"{within} [name='{name}']:not([type=hidden])")
            if isinstance(value, bool):
                field.set_checked(value)
            elif field.evaluate("each => each.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(value)
        press(tab, button, within)


def test_settings_keep_the_changes_of_both_tabs_even_after_a_refusal(csi, page, other_tab):
    first, second = (
        {"passthrough": "bank.test", "coherency_s": "7"},
        {"passthrough": "10.0.0.300", "notify": False},
    )
    edit_in_both(page, other_tab, "/settings/", first, second)
    expect(other_tab.get_by_role("alert")).to_contain_text("four numbers from 0 to 255")
    other_tab.get_by_label("Never decrypted").fill("clinic.test")
    press(other_tab, "Save")
    shown = csi.call("settings.show")
    assert (shown["passthrough"], shown["coherency_s"], shown["notify"]) == (
        ["bank.test", "clinic.test"],
        7,
        False,
    )
    csi.call("settings.change", changes={"passthrough": [], "coherency_s": 0})


def test_a_profile_a_package_a_watch_and_a_recipe_keep_the_changes_of_both_tabs(csi, origin, page, other_tab):
    first, second = {"budget_mb": "50", "only_hosts": "a.test"}, {"price_per_mb": "2", "only_hosts": "b.test"}
    edit_in_both(page, other_tab, "/meter/", first, second, within="#profile-mobile")
    [mobile] = [each for each in csi.call("profiles.all") if each["name"] == "mobile"]
    assert (mobile["budget_mb"], mobile["price_per_mb"], mobile["only_hosts"]) == (
        50,
        2,
        ["a.test", "b.test"],
    )

    a, b, c = (origin.serve(f"/{name}", f"<h1>{name}</h1>") for name in "abc")
    path = f"/packages/{packaged(csi, 'Both', a)['id']}/edit"
    edit_in_both(
        page, other_tab, path, {"urls": f"{a}\n{b}", "budget_mb": "7"}, {"urls": c, "every_s": "86400"}
    )
    shown = finished(csi, "Both")
    assert (shown["urls"], shown["rules"]["budget_mb"], shown["rules"]["every_s"]) == ([b, c], 7, 86400)
    csi.call("package.delete", name="Both")

    watch = Watch(csi, a, every="1h")
    terms = watch.show()["terms"]
    edit_in_both(page, other_tab, f"/watches/{watch.id}/edit", {"every": "2h"}, {"when": "appears gale"})
    assert watch.show()["terms"] == terms | {"every": "2h", "when": ["appears gale"]}
    csi.call("watch.delete", id=watch.id)

    text = 'start = "{url}"\nfields.name = "h1"\n'
    number = csi.call("recipe.run", text=text, parameters={"url": a})["id"]
    first, second = {"parameters": f"url={b}"}, {"text": text.replace("name", "letter")}
    edit_in_both(page, other_tab, f"/recipes/?edit={number}", first, second, "Save and run")
    assert csi.call("recipe.wait", id=number)["rows"][0]["cells"] == {"letter": "b"}

    text = second["text"]
    first, second = {"text": f'{text}fields.more = "h1"\n'}, {"text": text.replace("letter", "sign")}
    edit_in_both(page, other_tab, f"/recipes/?edit={number}", first, second, "Save and run")
    assert csi.call("recipe.wait", id=number)["rows"][0]["cells"] == {"sign": "b", "more": "b"}


def test_a_number_or_a_choice_is_replaced_and_not_merged_as_text(csi, page, other_tab):
    csi.call("profiles.set", name="ferry", values={"budget_mb": 50})
    first, second = {"budget_mb": "60", "images": "lean"}, {"budget_mb": "70", "images": "tiny"}
    edit_in_both(page, other_tab, "/meter/", first, second, within="#profile-ferry")
    [ferry] = [each for each in csi.call("profiles.all") if each["name"] == "ferry"]
    assert (ferry["budget_mb"], ferry["images"]) == (70, "tiny")


def test_the_queues_own_form_keeps_the_changes_of_both_tabs(csi, page, other_tab):
    first, second = {"holds_forms": True, "attributes.images": "tiny"}, {"attributes.embeds": "false"}
    edit_in_both(page, other_tab, "/HTEP/", first, second)
    summary = csi.call("queue.summary")
    assert (summary["holds_forms"], summary["attributes"]) == (True, {"images": "tiny", "embeds": False})
    csi.call("queue.configure", attributes={}, holds_forms=False)


# Choosing


def test_a_folder_is_packaged_whole_and_its_pages_open_over_https_from_the_list_and_from_a_search(
    csi, origin, page
):
    origin.serve("/docs/", linking("one", "/news"))
    origin.serve("/docs/one", linking("two"))
    deepest = origin.serve("/docs/two", "<title>Knots</title><h1>The bowline</h1>")
    page.goto(f"{HOME}/packages/")
    page.fill("#name", "Docs")
    page.fill("#urls", origin.url("/docs/"))
    page.select_option("#scope", "under the same folder")
    page.fill("#depth", "0")
    page.fill("#budget", "0")
    press(page, "Make package")
    press(page, "Fetch it anyway")
    expect(page.locator("h1")).to_contain_text("on board")
    expect(page.locator("main")).not_to_contain_text("on its way")
    assert finished(csi, "Docs")["ready"] == 3 and not origin.requests("/news")
    csi.cut()
    for address in page.url, f"{HOME}/search/?q=bowline":
        page.goto(address)
        page.get_by_role("link", name="Knots").click()
        expect(page.locator("h1")).to_have_text("The bowline")
        assert page.url == deepest and page.evaluate("isSecureContext")
    csi.call("package.delete", name="Docs")


def test_more_options_keeps_what_was_typed_and_two_watches_of_a_page_differ(csi, origin, page):
    Watch(csi, url := origin.serve("/wind", "<title>Wind</title>Calm"), every="3h")
    page.goto(f"{HOME}/watches/")
    page.fill("[name=url]", url)
    page.fill("[name=every]", "3h")
    press(page, "More options")
    expect(page.get_by_label("Address").first).to_have_value(url)
    page.get_by_label("Conditions").first.fill("appears gale")
    press(page, "Watch")
    page.goto(f"{HOME}/watches/")
    aims = sorted(" ".join(each.split()) for each in page.locator(".aim").all_inner_texts())
    assert aims == ["Every 3h, for any change.", "Every 3h, for “appears gale”."]


def test_the_overview_says_when_a_sync_has_finished(csi, page):
    page.goto(HOME)
    press(page, "Sync and hang up")
    expect(page.locator("#sync")).to_contain_text("The link is hung up.")
    press(page, "Go online")
    expect(page.locator("#sync")).to_be_empty()
    csi.wait_for_link("up")


def test_an_open_meter_moves_and_both_choices_of_a_spent_budget_work(csi, origin, page, host):
    page.goto(seen := origin.serve("/seen", "<h1>Seen</h1>", {**HTML, "Cache-Control": "no-cache"}))
    csi.call("profiles.set", name="tight", values={"images": "original", "budget_mb": 0.1})
    csi.call("profiles.use", name="tight")
    page.goto(f"{HOME}/meter/")
    origin.serve("/some", noise(50_000), FILE)
    csi.fetch(origin.url("/some", host))
    expect(page.locator("#spent tr", has_text=host)).to_contain_text(re.compile(r"5\d\.\d kB"))
    with csi.open(origin.serve("/rest", noise(90_000), FILE)):
        wait_until(lambda: "Nothing crosses" in csi.call("link.status")["warning"])
    expect(page.locator("#link-state")).to_have_text("Budget spent")
    page.goto(origin.serve("/later", "<h1>Later</h1>", NO_STORE))
    expect(page.locator("h1")).to_have_text("The budget is spent")
    page.get_by_role("link", name="Show the saved copy, or queue it").click()
    expect(page.locator("main")).to_contain_text("room in the budget")
    page.goto(seen)
    page.get_by_role("link", name="Show the saved copy, or queue it").click()
    expect(page.locator("artour-bar aside")).to_contain_text("Budget spent")
    page.goto(origin.serve("/now", "<h1>Now</h1>", NO_STORE))
    page.get_by_role("link", name="Browse for").click()
    expect(page.locator("h1")).to_have_text("Now")
    assert csi.wait_for_states("queued") and not origin.requests("/later")
    csi.call("profiles.use", name="unmetered")
