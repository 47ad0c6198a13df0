"""What a user sees of their forms, results and saved copies, in Chromium through the proxy."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.forms import exported, open_entry, save
from tests.support.inspections import OBJECTION, Inspections, photograph
from tests.support.origin import HTML

HOME = "http://artour.web.express"
expect.set_options(timeout=30_000)


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def test_reports_are_told_apart_edited_reviewed_and_answered(csi, site, page):
    desk = Inspections(site)
    page.goto(desk.url)
    csi.cut()
    page.goto(desk.url)
    assert not csi.entries(), "opening a form adds no row"
    desk.fill_in(page, "12 Quay Street", "The <b>roof</b> leaks.", photograph())
    expect(page.locator(".lead")).to_contain_text("No link since")
    expect(page.locator("#cause p")).to_be_hidden()
    assert page.locator("#typed td").all_inner_texts() == [
        "Passed",
        "12 Quay Street",
        "The <b>roof</b> leaks.",
    ]
    follow(page, "Fill in another")
    expect(page.get_by_label("Building")).to_be_empty()
    expect(page.locator("artour-bar aside")).to_contain_text("No link since")
    desk.fill_in(page, "7 Mill Lane", "Damp in the cellar.")
    follow(page, "Edit")
    page.get_by_label("Notes").fill("Rot in the attic.")
    assert "Waiting" in save(page)

    csi.call("queue.add", urls=[site.serve("/tides", "<title>Tides</title><h1>High water</h1>")])
    page.goto(f"{HOME}/HTEP/")
    follow(page, "Forms 2")
    first, second = (page.locator(".entries li").nth(at) for at in (0, 1))
    expect(page.locator(".entries li")).to_have_count(2)
    expect(first).to_contain_text("12 Quay Street · The <b>roof</b> leaks.")
    expect(first).to_contain_text("roof.jpg")
    expect(second).to_contain_text("7 Mill Lane · Rot in the attic.")
    found = {
        words: len(csi.call("queue.find", search=words)) for words in ("ATTIC mill", "cellar", "a1b2c3d4")
    }
    assert found == {"ATTIC mill": 1, "cellar": 0, "a1b2c3d4": 0}

    csi.reconnect()
    csi.wait_for_states("done", "done", "done")
    assert desk.buildings == ["12 Quay Street", "7 Mill Lane"]
    csi.cut()
    page.goto(f"{HOME}/HTEP/?search=quay")
    follow(page, "Review")
    expect(page.get_by_label("Building")).to_have_value("12 Quay Street")
    expect(page.get_by_label("Building")).not_to_be_editable()
    page.goto(f"{HOME}/")
    follow(page, "7 Mill Lane")
    expect(page.locator("h1")).to_have_text("Report saved")
    page.goto(f"{HOME}/")
    follow(page, "Tides")
    expect(page.locator("h1")).to_have_text("High water")
    assert page.url == site.url("/tides") and len(desk.buildings) == 2


def test_a_change_to_a_record_is_not_offered_as_a_blank_form(csi, origin, page):
    record = "<form method=post><label>Building <input name=building value='The mill'></label><button>Save</button>"
    page.goto(origin.serve("/report/2/change", record))
    csi.cut()
    page.get_by_label("Building").fill("The old mill")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".button.primary")).to_have_text("Edit")
    assert "Fill in another" not in page.inner_text("main")
    open_entry(page, csi.entries()[0])
    assert page.locator("#next .button").all_inner_texts() == ["Edit"]


def test_a_saved_copy_opens_from_its_list_even_with_a_link(csi, site, page):
    url = site.serve(
        path := f"/chart-{site.scheme}",
        "<title>Chart</title><h1>As it was</h1>",
        {**HTML, "Cache-Control": "no-cache"},
    )
    page.goto(url)
    site.serve(path, "<h1>As it is</h1>")
    page.goto(f"{HOME}/cache/?search={site.scheme}://+chart")
    follow(page, "Chart")
    expect(page.locator("h1")).to_have_text("As it was")
    expect(page.locator("artour-bar aside")).to_contain_text("Saved copy")
    assert page.url == url


def test_a_refused_form_has_the_sites_words_and_one_button_which_mends_it(csi, origin, page):
    page.goto((desk := Inspections(origin)).url)
    csi.cut()
    desk.fill_in(page, "The old mill", photo=photograph())
    csi.reconnect()
    follow(page, "See what to do")
    expect(page.locator("blockquote")).to_contain_text(OBJECTION)
    assert page.locator("#form :is(button, .button):visible").all_inner_texts() == ["Edit"]
    page.wait_for_function("() => document.querySelector('.photo').naturalWidth == 360")
    follow(page, "Edit")
    page.wait_for_function("() => document.querySelector('#artour-editor img')?.naturalWidth == 360")
    assert "rows-" not in page.inner_html("#artour-editor")
    page.get_by_label("Building").fill("1 Mill Lane")
    save(page)
    [entry] = csi.wait_for_states("done")
    assert (entry["headline"], entry["files"]) == ("1 Mill Lane", ["roof.jpg"])
    assert {"name": "rows-0-id", "value": ""} in exported(csi, entry)["fields"]


def test_a_form_that_may_have_arrived_is_not_offered_for_sending_first(csi, origin, page):
    page.goto((desk := Inspections(origin)).url)
    csi.cut()
    desk.fill_in(page, "Crash")
    csi.reconnect()
    open_entry(page, entry := csi.wait_for_states("unknown")[0])
    assert page.locator("#form :is(button, .button):visible").all_inner_texts() == ["Look at site.test"]
    csi.call("queue.delete", ids=[entry["id"]])
    expect(page.locator("main")).to_contain_text(f"There is no entry {entry['id']}.")
    assert not page.locator("main button").count()


@pytest.mark.parametrize(
    ("body", "headline"),
    [
        (
            json.dumps({"id": "3f2b8c1d-aaaa-4bbb-8ccc-0123456789ab", "text": "Half \ud800 a pair"}),
            "Half ? a pair",
        ),
        (json.dumps({"text": "word " * 100_000}), "word " * 12 + "…"),
        ("\0no fields", ""),
    ],
    ids=["id", "long", "opaque"],
)
def test_any_body_is_queued_and_named_by_its_text(csi, origin, body, headline):
    csi.cut()
    csi.submit(origin.url("/api"), body.encode(), {"Content-Type": "application/json"})
    assert csi.wait_for_states("queued")[0]["headline"] == headline
