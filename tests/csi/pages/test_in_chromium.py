import random
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_tab
from tests.support.processes import wait_until

QUEUE = "http://artour.web.express/HTEP/"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with chromium(module_pair[0], tmp_path_factory.mktemp("browser")) as context:
        yield context


@pytest.fixture
def page(browser, csi):
    with new_tab(browser) as tab:
        yield tab


def row(page, entry):
    return page.locator(f"#entry-{entry['id']}")


@pytest.mark.parametrize("site", ["origin", "plain_origin"])
def test_three_visits_make_one_entry_whose_stand_in_turns_into_the_page(page, csi, site, request):
    origin = request.getfixturevalue(site)
    url = origin.serve(
        "/news", "<h1>The news</h1>", {"Content-Type": "text/html", "Cache-Control": "no-store"}
    )
    csi.cut()
    for _ in range(3):
        assert page.goto(url).status == 503
    expect(page.locator("main")).to_contain_text("when the link is back")
    assert (
        page.evaluate("Promise.all(['/a.js', '/a.json'].map(u => fetch(u).then(r => r.status)))") == [504] * 2
    )
    csi.wait_for_states("queued")
    csi.reconnect()
    expect(page.locator("h1")).to_have_text("The news")
    assert page.url == url and len(origin.requests("/news")) == 1


def test_a_receipt_turns_into_the_reply_without_posting_again(page, csi, origin):
    origin.serve("/claim", "<h1>Claim taken</h1>")
    page.goto(
        origin.serve("/form", "<form method=post action=/claim><input name=a value=1><button>Go</button>")
    )
    csi.cut()
    page.click("button")
    expect(page.locator("h1")).to_have_text("Your form is queued")
    page.reload()
    csi.wait_for_states("queued")
    csi.reconnect()
    expect(page.locator("h1")).to_have_text("Claim taken")
    assert len(origin.requests("/claim")) == len(csi.entries()) == 1


def test_an_open_receipt_stops_saying_that_the_site_lacks_a_form_that_may_have_gone(page, csi, origin):
    origin.serve("/claim", "Broken", status=500)
    page.goto(origin.serve("/form", "<form method=post action=/claim><input name=a><button>Go</button>"))
    csi.cut()
    page.click("button")
    expect(page.locator("main")).to_contain_text("does not have it yet. This page turns")
    csi.reconnect()
    expect(page.locator("h1")).to_have_text("Your form needs attention")
    expect(page.locator("main")).not_to_contain_text("does not have it yet")


def test_a_paired_laptop_takes_a_new_invite_on_the_overview(page, csi, ssi):
    page.goto("http://artour.web.express/")
    page.click("text=Use a new invite")
    page.get_by_label("Invite").fill(ssi.invite("again", csi.link.port))
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("Paired with the server at")
    csi.wait_for_link("up")


def test_beacons_are_not_queued_and_each_result_is_unread_until_opened(page, csi, origin):
    for name in "ab":
        origin.serve(f"/{name}", f"<title>Page {name}</title><h1>Page {name}</h1>")
    home = origin.serve("/", "<a id=a href=/a>a</a> <a id=b href=/b>b</a>")
    page.goto(home)
    csi.cut()
    for name in "ab":
        page.goto(home)
        page.evaluate("for (let n = 0; n < 20; n++) navigator.sendBeacon('/beacon', n)")
        page.click(f"#{name}")
        expect(page.locator("h1")).to_have_text("Queued for later")
    page.goto(QUEUE)
    csi.reconnect()
    csi.wait_for_states("done", "done")
    expect(page.locator("a.unread")).to_have_count(2)
    csi.cut()
    page.get_by_role("link", name="Page a").click()
    expect(page.locator("h1")).to_have_text("Page a")
    assert [entry["is_unread"] for entry in csi.entries()] == [False, True]
    assert not origin.requests("/beacon")


def test_the_page_shows_the_next_attempt_and_the_queue_moves_when_the_link_is_back(page, csi, origin):
    csi.cut()
    page.goto(QUEUE)
    page.fill("[name=urls]", origin.serve("/later", "<title>Later</title>"))
    page.keyboard.press("Enter")
    expect(page.locator("#link-down")).to_contain_text(
        re.compile(r"Last contact .*\sNext attempt in \d+ s", re.S)
    )
    (entry,) = csi.entries()
    row(page, entry).get_by_role("checkbox").check()
    csi.link.restore()
    expect(row(page, entry).locator(".light.full")).to_be_visible()
    expect(page.locator("#link-state")).to_have_text("Link up")
    expect(row(page, entry).get_by_role("checkbox")).to_be_checked()
    expect(row(page, entry).get_by_role("checkbox")).to_be_focused()


def test_a_tick_on_all_does_not_take_in_what_is_queued_later(page, csi):
    csi.call("queue.add", urls=["https://site.test/old"], hold=True)
    page.goto(QUEUE)
    page.get_by_label("All 1", exact=True).check()
    (later,) = csi.call("queue.add", urls=["https://site.test/later"], hold=True)
    expect(row(page, later)).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#many").get_by_role("button", name="Delete").click()
    expect(page.locator("#message")).to_have_text("1 entry deleted.")
    assert [entry["id"] for entry in csi.entries()] == [later["id"]]


def test_an_action_far_down_a_list_leaves_the_eye_and_the_keyboard_there(page, csi):
    entries = csi.call("queue.add", urls=[f"https://site.test/{n}" for n in range(40)], hold=True)
    page.goto(QUEUE)
    row(page, entries[30]).get_by_role("button", name="Delete").press("Enter")
    expect(row(page, entries[31])).to_be_focused()
    expect(row(page, entries[31])).to_be_in_viewport()
    (later,) = csi.call("queue.add", urls=["https://site.test/later"], hold=True)
    expect(row(page, later)).to_be_attached()
    expect(row(page, entries[31])).to_be_focused()


def test_a_page_goes_on_updating_after_an_answer_that_broke_off(page, csi):
    page.add_init_script("""const { text } = Response.prototype;
        Response.prototype.text = () => {
            Response.prototype.text = text;
            window.broke = true;
            throw new TypeError();
        }""")
    page.goto(QUEUE)
    wait_until(lambda: page.evaluate("window.broke"))
    (entry,) = csi.call("queue.add", urls=["https://site.test/later"], hold=True)
    expect(row(page, entry)).to_be_visible()


def test_progress_is_shown_in_bytes_and_a_download_keeps_its_name(page, csi, origin):
    data = random.Random(1).randbytes(9_000_000)
    csi.link.bytes_per_s = 600_000
    csi.call("queue.add", urls=[origin.serve("/atlas.bin", data, {"Content-Type": "application/zip"})])
    page.goto(QUEUE)
    expect(page.locator(".progress")).to_contain_text("B of 9.0 MB")
    csi.link.bytes_per_s = None
    with page.expect_download() as started:
        page.get_by_role("link", name="atlas.bin").click()
    assert started.value.suggested_filename == "atlas.bin" and started.value.path().read_bytes() == data


def test_hostile_titles_and_addresses_stay_text(page, csi, origin):
    title = '"><img id=x src=x onerror=alert(1)>{{ 7*7 }}'
    origin.serve("/t", f"<title>{title}</title>")
    csi.call("queue.add", urls=[origin.url("/t?'></script><b/id=x>")])
    (entry,) = csi.wait_for_states("done")
    for address in (QUEUE, f"{QUEUE}{entry['id']}", "http://artour.web.express/"):
        page.goto(address)
        expect(page.get_by_role("link", name=title)).to_be_visible()
        assert not page.locator("#x").count()
    csi.cut()
    page.set_content(csi.navigate(origin.url('/"></script></title><b/id=x>')).text)
    assert not page.locator("#x").count()


@pytest.mark.parametrize("site", ["origin", "plain_origin"])
def test_another_site_can_neither_read_nor_frame_nor_drive_the_pages(page, csi, site, request):
    origin = request.getfixturevalue(site)
    ours = f"{origin.scheme}://artour.web.express"
    form = f'<form method=post action="{ours}/do/link.set_mode"><button name=mode value=offline>Go</button></form>'
    page.goto(origin.serve("/evil", f'{form}<iframe src="{ours}/HTEP/"></iframe>'))
    attempts = """ours => Promise.all([
        fetch(ours + '/HTEP/'),
        fetch(ours + '/HTEP/', {mode: 'no-cors', referrerPolicy: 'no-referrer', headers: {accept: 'text/html'}}),
        import(ours + '/static/live.js'),
        new Promise((onmessage, onerror) => Object.assign(new EventSource(ours + '/events'), {onmessage, onerror})),
    ].map(each => each.then(() => 'loaded', () => 'refused')))"""
    assert page.evaluate(attempts, ours) == ["refused"] * 4
    assert not page.frames[1].locator("#top").count()
    page.click("button")
    expect(page.locator("body")).to_contain_text("Other sites cannot")
    assert csi.call("link.status")["mode"] == "sync"


def test_the_basics_work_without_scripts(browser, csi, origin):
    url = origin.serve("/plain", "<h1>Plain</h1>")
    with browser.browser.new_context(java_script_enabled=False) as context:
        page, waiting = context.new_page(), context.new_page()
        page.goto(QUEUE)
        page.click("#mode summary")
        page.get_by_role("button", name="Stay offline").click()
        waiting.goto(url)
        page.reload()
        page.get_by_label("All 1", exact=True).check()
        page.get_by_role("button", name="Hold", exact=True).click()
        expect(page.locator("#message")).to_have_text("1 entry held.")
        page.get_by_role("button", name="Release entry").click()
        page.get_by_role("button", name="Go online").click()
        expect(waiting.locator("h1")).to_have_text("Plain")
        assert waiting.url == url


def test_after_kill_9_one_button_releases_what_was_outstanding_and_open_tabs_carry_on(page, csi, origin):
    csi.cut()
    csi.call("settings.change", changes={"hold_at_start": True})
    csi.call("queue.add", urls=[origin.url("/mine")], hold=True)
    page.goto(origin.serve("/kept", "<h1>Kept</h1>"))
    with page.context.new_page() as overview:
        overview.goto("http://artour.web.express/")
        csi.kill()
        expect(overview.locator("#link-state")).to_have_text("artour is not running")
        csi.start()
        csi.reconnect()
        csi.call("settings.change", changes={"hold_at_start": False})
        expect(page.locator("#status")).to_contain_text("held when artour started")
        assert not origin.asked
        overview.get_by_role("button", name="Release it").click()
        csi.wait_for_states("held", "done")
    expect(page.locator("h1")).to_have_text("Kept")


def test_attributes_and_holds_are_set_on_the_page(page, csi, origin):
    page.goto(QUEUE)
    page.get_by_text("How this queue handles requests").click()
    page.get_by_label("Hold all new requests").check()
    page.get_by_label("Pictures, styles").select_option("The page alone")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#holding")).to_be_visible()
    urls = [origin.serve(f"/{name}", f"<img src=/{name}.png>") for name in ("bare", "full")]
    _, full = csi.call("queue.add", urls=urls)
    csi.wait_for_states("held", "held")
    page.goto(f"{QUEUE}{full['id']}")
    page.get_by_label("Pictures, styles").select_option("Fetch them")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#message")).to_be_visible()
    csi.call("queue.release", ids=None)
    wait_until(lambda: all(entry["finished_at"] for entry in csi.entries()))
    csi.call("queue.configure", attributes={}, holds_new=False)
    assert origin.requests("/full.png") and not origin.requests("/bare.png")
