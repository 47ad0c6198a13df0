"""Every page, empty and full, passes axe-core and fits a phone."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.costs import FILE, noise
from tests.support.examiner import HOME, PHONE, examining
from tests.support.forms import Desk, open_editor
from tests.support.inspections import Inspections, photograph
from tests.support.origin import HTML
from tests.support.packages import packaged
from tests.support.processes import wait_until
from tests.support.views import add_view
from tests.support.watches import Page, Watch

pytestmark = pytest.mark.long

LISTS = ["/", "/HTEP/", "/cache/", "/packages/", "/search/", "/watches/", "/recipes/", "/queries/", "/meter/"]
TIDES = "<title>Tides at Whitby</title>High water is at 14:10."
NO_STORE = {**HTML, "Cache-Control": "private, no-store"}
OTHERS = ["/settings/", "/people/", "/set-up", "/HTEP/scripts", "/watches/new", "/packages/ship"]


def run_errands(csi, origin):
    """Returns the paths of the pages that this makes."""
    text = "<title>Tides at Whitby</title><h1>Tides at Whitby</h1><p>High water is at {}. <a href=/gone>Charts</a>"
    tides = Page(origin, "/tides", text.format("14:10"))
    csi.navigate(tides.url)
    package = packaged(csi, "Harbours", tides.url, origin.url("/gone"))["id"]
    watch = Watch(csi, tides.url, every="1h")
    tides.body = text.format("15:02")
    watch.check(), watch.changed(1)
    recipe = csi.call("recipe.run", text=f'start = "{tides.url}"\nfields.name = "h1"')["id"]
    asked = f'SELECT {{"water"}} START {tides.url} WHERE DOC_OF(START) L*1 DOC_OF("water");'
    query = csi.call("query.run", text=asked)["id"]
    csi.call("recipe.wait", id=recipe), csi.call("query.wait", id=query)
    return [
        *(
            f"/packages/{package}",
            f"/packages/{package}/edit",
            f"/watches/{watch.id}",
            f"/watches/{watch.id}/edit",
        ),
        *(
            f"/recipes/{recipe}",
            f"/queries/{query}",
            "/cache/sites",
            "/cache/?site=site.test",
            "/search/?q=tides",
        ),
        f"/search/links?url={tides.url}",
    ]


def send_forms(csi, origin, examiner):
    """One comes to each outcome. Returns the paths of their pages."""
    page, reports, desk = examiner.page, Inspections(origin), Desk(origin, "other.test")
    csi.navigate(desk.page_url)
    origin.serve("/sign-in", "<form method=post><input name=a><input type=password name=b>")
    page.goto(reports.url)
    csi.cut()
    for building in ("12 Quay Street", "The old mill", "Crash"):
        page.goto(reports.url)
        reports.fill_in(page, building, "The roof leaks over the north stair.", photograph())
    examiner.examine("receipt")
    desk.submit(csi, "The wall is cracked")
    desk.note = "The wall is sound"
    csi.submit(origin.url("/lapsed", "office.test"), b"note=Order+more+rope")
    origin.serve("/lapsed", "", {"Location": origin.url("/sign-in", "office.test")}, 302)
    csi.reconnect()
    entries = csi.wait_for_states("done", "refused", "unknown", "conflict", "needs-sign-in")
    paths = [f"/HTEP/form/{each['id']}" for each in entries]
    open_editor(page, entries[1])
    examiner.examine("editor", "#artour-editor")
    open_editor(page, entries[0], "Review")
    examiner.examine("review", "#artour-editor")
    open_editor(page, entries[3])
    examiner.examine("editor of a conflict", "#artour-editor")
    return paths


def try_a_recipe(origin, examiner):
    page = examiner.page
    page.set_viewport_size(PHONE)
    page.goto(f"{HOME}/recipes/")
    page.click("text=Write a recipe")
    page.fill("textarea[name=text]", f'start = "{origin.url("/tides")}"\nfields.name = "h1"')
    page.click("text=Try on saved pages")
    expect(page.locator("[data-result]")).to_be_focused(timeout=30_000)
    expect(page.locator("[data-result]")).to_be_in_viewport()
    examiner.examine("trial")


@pytest.mark.timeout(600)
def test_no_page_has_a_serious_fault(world, origin, tmp_path, cache):
    csi, _ = world.pair()
    with examining(csi, tmp_path / "browser", cache) as examiner:
        page = examiner.page
        examiner.visit("empty", *LISTS, *OTHERS, "/deleted/")
        examiner.visit("empty", "/nothing", status=404)
        page.click("#mode summary")
        examiner.examine("modes")
        paths = send_forms(csi, origin, examiner) + run_errands(csi, origin)
        try_a_recipe(origin, examiner)
        (hosts := tmp_path / "hosts.txt").write_text("other.test\n")
        csi.call("blocks.add", file=str(hosts))
        assert page.goto(origin.url("/", host="other.test")).status == 403
        examiner.examine("question")
        page.goto(origin.url("/sign-in"))
        csi.cut()
        page.fill("[name=b]", "a secret")
        with page.expect_navigation():
            page.evaluate("document.forms[0].submit()")
        examiner.examine("failure")
        page.goto(origin.url("/tides"))
        examiner.examine("status bar", "artour-bar")
        page.goto(origin.url("/tides/tomorrow"))
        examiner.examine("stand-in")
        page.goto(origin.url("/report"))
        Inspections(origin).fill_in(page, "7 Mill Lane", "Damp in the cellar.")
        page.goto(f"{HOME}/HTEP/")
        package = page.locator("li", has_text="Package: Harbours")
        expect(package).to_contain_text(re.compile(r"1 page fetched, 1 failed\.\s+Incomplete"))
        page.goto(f"{HOME}/watches/")
        expect(page.locator("#watches .badge")).to_have_text("Any news waits for the link")
        waiting = csi.entries()[-1]["id"]
        examiner.visit("full", *LISTS, *paths, f"/HTEP/{waiting}", f"/HTEP/form/{waiting}")
        page.goto(f"{HOME}/cache/")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Forget site.test").click()
        page.wait_for_url("**/cache/left?*")
        examiner.examine("left")
        examiner.visit("full", "/deleted/")


def ask_about_costs(csi, origin, examiner):
    page = examiner.page
    values = {
        "images": "original",
        "metered": True,
        "price_per_mb": 4,
        "budget_mb": 0.4,
        "ask_above_mb": 0.01,
    }
    csi.call("profiles.set", name="ship", values=values)
    csi.call("profiles.use", name="ship")
    page.goto(origin.serve("/chart", noise(300_000), FILE))
    examiner.examine("large download")
    csi.call("package.add", name="Charts", urls=[origin.url("/chart")], rules={"budget_mb": 0.1})
    wait_until(lambda: csi.call("package.progress", name="Charts")["question"])
    examiner.visit("asking", "/packages/1")
    csi.call("profiles.set", name="ship", values={"budget_mb": 0.001})
    page.goto(origin.serve("/later", "<h1>Later</h1>"))
    examiner.examine("budget spent")
    examiner.visit("spent", "/", "/meter/")
    csi.call("profiles.set", name="ship", values={"budget_mb": 50})


def leave_forms_undecided(csi, origin, examiner):
    """Returns the paths of the pages of a large form, one that a script has sent, and two that are alike."""
    page, reports = examiner.page, Inspections(origin)
    csi.call("forms.queue_scripts", site="site.test", on=True)
    page.goto(reports.url)
    csi.cut()
    page.goto(reports.url)
    page.get_by_label("Building").fill("3 Ropery Row")
    page.get_by_label("Photo").set_input_files(photograph())
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    examiner.examine("receipt of a large form")
    note = json.dumps(
        {"note": {"title": "Bilge pump", "text": "It runs hot.", "tags": ["engine"], "id": None}}
    )
    script = {
        "User-Agent": "Mozilla/5.0",
        "Sec-Fetch-Site": "same-origin",
        "Content-Type": "application/json",
    }
    csi.fetch(origin.url("/notes"), "POST", {**script, "Referer": reports.url}, note.encode())
    for _ in range(2):
        csi.fetch(origin.url("/count"), "POST", script, b'{"add": 1}')
    return [f"/HTEP/form/{each['id']}" for each in csi.entries() if each["is_form"]]


def read_a_signed_in_site(csi, origin, examiner):
    page, url = examiner.page, origin.url("/crew-list", "office.test")
    origin.serve(
        "/crew-list",
        "<title>Crew list</title><body><a href=/logout>Sign out</a>" + "<p>A deckhand" * 20,
        NO_STORE,
    )
    page.context.add_cookies([{"name": "session", "value": "0123456789", "url": url}])
    page.goto(url), page.reload()
    examiner.examine("offer to keep", "artour-bar")
    csi.call("link.set_mode", mode="offline")
    page.goto(url)
    examiner.examine("stand-in of a site that is not kept")
    # It would reload itself in the middle of the next navigation.
    page.goto("about:blank")
    csi.call("link.set_mode", mode="sync")


def read_in_other_ways(csi, origin, examiner):
    """As a text page, as a saved file, and as a page that the link breaks off."""
    page, prose = examiner.page, "<p>The channel is dredged to four metres. Keep the red buoys to port."
    csi.call("settings.change", changes={"pages": "text"})
    page.goto(
        origin.serve("/pilot", f"<html lang=en><title>Pilot</title><h1>Pilot</h1>{prose}<a href=/>Home</a>")
    )
    examiner.examine("text page")
    csi.call("settings.change", changes={"pages": "full"})
    csi.call("queue.add", urls=[origin.serve("/log.bin", b"1", FILE)])
    csi.wait_for_states("done", "done")
    page.goto(f"{HOME}/HTEP/")
    with page.expect_download():
        page.get_by_role("link", name="log.bin").click()
    examiner.examine("download", will_load=False)
    is_seen = threading.Event()

    def stalling():
        yield f"<h1>Pilot</h1>{prose * 40}".encode()
        is_seen.wait(60)

    page.goto(origin.serve("/long", lambda asked: (200, HTML, stalling())), wait_until="commit")
    page.wait_for_selector("p")
    csi.cut()
    page.wait_for_selector("[role=alert]")
    examiner.examine("cut", "dialog", will_load=False)
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    is_seen.set()
    page.goto("about:blank")
    csi.reconnect()


def lose_an_edit(csi, examiner):
    entry = next(each for each in csi.entries() if each["is_form"])
    open_editor(examiner.page, entry)
    csi.call("queue.delete", ids=[entry["id"]])
    examiner.page.click("#artour-save")
    examiner.page.get_by_role("heading", name="The edit was not kept").wait_for()
    examiner.examine("edit not kept")


@pytest.mark.timeout(600)
def test_no_page_that_asks_or_warns_has_a_serious_fault(world, origin, tmp_path, cache):
    csi, ssi = world.csi(), world.ssi()
    add_view(ssi, "harbours", origin.serve("/tides", TIDES))
    with examining(csi, tmp_path / "browser", cache) as examiner:
        page = examiner.page
        examiner.visit("unpaired", "/", "/meter/")
        page.goto(f"{HOME}/settings/")
        page.get_by_label("Reached directly").fill("10.0.0.300")
        page.get_by_role("button", name="Save").click()
        page.wait_for_selector("[role=alert]")
        examiner.examine("settings refused")
        csi.pair_with(ssi)
        page.goto(f"{HOME}/search/?q=water")
        expect(page.locator("main")).to_contain_text("Tides at Whitby")
        examiner.examine("search of the server")
        read_a_signed_in_site(csi, origin, examiner)
        read_in_other_ways(csi, origin, examiner)
        ask_about_costs(csi, origin, examiner)
        examiner.visit(
            "undecided", *leave_forms_undecided(csi, origin, examiner), "/", "/HTEP/", "/HTEP/scripts"
        )
        lose_an_edit(csi, examiner)


@pytest.mark.timeout(600)
def test_no_page_of_a_crew_has_a_serious_fault(world, origin, tmp_path, cache):
    csi, _ = world.pair()
    packaged(csi, "Harbours", origin.serve("/tides", TIDES))
    csi.call("ship.mark", name="Harbours")
    with examining(csi, tmp_path / "owner", cache, csi.call("people.password", name="owner")) as examiner:
        examiner.page.goto(f"{HOME}/people/")
        examiner.page.get_by_label("Name").fill("cook")
        examiner.page.get_by_role("button", name="Add").click()
        log_in = {"name": "cook", "password": examiner.page.inner_text("#password")}
        examiner.examine("new person")
        examiner.visit("owner", "/packages/ship")
    with examining(csi, tmp_path / "cook", cache, log_in) as examiner:
        examiner.visit("crew", "/", "/people/", "/packages/", "/meter/")
        examiner.visit("crew", "/settings/", status=400)
