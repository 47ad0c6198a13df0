"""Editing and reviewing queued forms in Chromium."""

import base64
import io
import json
import re
from urllib.parse import quote_plus

import pytest

from artour import Client
from tests.support.browser import new_tab
from tests.support.forms import Desk, open_editor, open_entry, save, unfold
from tests.support.origin import HTML
from tests.support.processes import wait_until

ALL_BYTES = bytes(range(256))
STRICT = "default-src 'none'; style-src 'self'; script-src 'self'; form-action 'self'"
SURVEY = """<!doctype html><title>Survey</title><link rel=stylesheet href=/survey.css>
<form action=/search><input name=title value=other></form>
<form id=survey method=post action=/save enctype=multipart/form-data>
<label>Title <input name=title value=untitled></label> <label>Note <textarea name=note></textarea></label>
<input name=tag id=first><input name=tag id=second>
<input type=checkbox name=seen value=roof checked><input type=checkbox name=seen value=wall>
<input type=checkbox name=urgent>
<input type=radio name=result value=good checked><input type=radio name=result value=bad>
<select name=floor><option selected>1<option>2</select>
<select name=risk multiple><option>damp<option>fire<option>rot</select>
<label>Photo <input type=file name=photo required></label><button type=button id=more>More</button>
<button name=do value=save>Save</button><button name=do value=publish>Publish</button></form>
<input form=survey type=date name=day><script src=/survey.js></script>"""
SCRIPT = """more.onclick = () => more.insertAdjacentHTML('beforebegin', '<input name=tag class=added>');
document.title = 'Title was ' + survey.elements.title.value;"""
NOTE = "\nline one\n</textarea> & two\nthree ✓"


def queued_survey(csi, origin, page):
    origin.serve(
        "/survey.css",
        "body { color: rgb(1, 2, 3) }",
        {"Content-Type": "text/css", "Cache-Control": "no-cache"},
    )
    origin.serve("/survey.js", SCRIPT, {"Content-Type": "text/javascript", "Cache-Control": "no-cache"})
    origin.serve("/save", "<title>Thanks</title>Thank you.")
    page.goto(
        origin.serve(
            "/survey", SURVEY, {**HTML, "Content-Security-Policy": STRICT, "Cache-Control": "no-store"}
        )
    )
    page.click("#more")
    typed = {
        "#survey [name=title]": 'A "b"',
        "[name=note]": NOTE,
        "#first": "x",
        "#second": "y",
        ".added": "z",
    }
    for selector, text in (typed | {"[name=day]": "2026-03-02"}).items():
        page.fill(selector, text)
    page.uncheck("[value=roof]")
    for selector in ("[value=wall]", "[name=urgent]", "[value=bad]"):
        page.check(selector)
    page.select_option("[name=floor]", "2"), page.select_option("[name=risk]", ["damp", "rot"])
    page.set_input_files("[name=photo]", {"name": "ä b.bin", "mimeType": "image/x-odd", "buffer": ALL_BYTES})
    csi.cut()
    page.click("[value=save]")
    return csi.wait_for_states("queued")[0]


def queued_note(csi, desk, page, note="typed"):
    page.goto(desk.page_url)
    page.fill("[name=note]", note)
    csi.cut()
    page.click("[name=save]")
    return csi.wait_for_states("queued")[0]


def fields_of(csi, entry):
    Client(csi.data).download("forms.export", file := io.BytesIO(), id=entry["id"])
    return json.loads(file.getvalue())["fields"]


def test_every_control_comes_back_filled_and_untouched_parts_keep_their_bytes(csi, origin, page):
    entry = queued_survey(csi, origin, page)
    before = fields_of(csi, entry)
    open_editor(page, entry)
    assert (page.url, page.title()) == (origin.url("/survey"), 'Title was A "b"')
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(1, 2, 3)"
    shown = page.evaluate("[...new FormData(survey)].filter(([, value]) => typeof value == 'string')")
    assert sorted((name.removeprefix("artour-extra:"), value) for name, value in shown) == sorted(
        (field["name"], field["value"]) for field in before if field["name"] not in ("photo", "do")
    )
    page.fill("#survey [name=title]", "Changed")
    assert "Waiting" in save(page)
    assert fields_of(csi, entry) == [{"name": "title", "value": "Changed"}, *before[1:]]
    csi.reconnect()
    assert csi.wait_for_states("done")[0]["id"] == entry["id"]
    [sent] = origin.requests("/save")
    assert NOTE.replace("\n", "\r\n").encode() in sent.body and b"artour" not in sent.body
    assert (
        'filename="ä b.bin"\r\nContent-Type: image/x-odd\r\n\r\n'.encode() + ALL_BYTES + b"\r\n--"
        in sent.body
    )
    assert not [each for each in origin.asked if "artour" in f"{each.target}{each.headers}"]

    open_editor(page, entry, "Review")
    assert page.input_value("#survey [name=title]") == "Changed" and not page.is_editable("[name=note]")
    assert page.locator("#survey [name=do]").count() == 0
    page.click("#survey >> text=See the site's reply")
    page.wait_for_selector("text=Thank you.")
    assert len(origin.requests("/save")) == 1


def test_choices_added_rows_files_and_the_button_can_all_be_changed(csi, origin, page):
    open_editor(page, entry := queued_survey(csi, origin, page))
    page.uncheck("[name=urgent]"), page.check("[value=roof]"), page.select_option("[name=risk]", [])
    page.fill("[name='artour-extra:tag']", "zed")
    page.set_input_files("[name=photo]", {"name": "new.txt", "mimeType": "text/plain", "buffer": b"new"})
    page.agrees = False
    page.click("[value=publish]")
    assert {"name": "do", "value": "save"} in fields_of(csi, entry) and page.is_visible("#artour-save")
    page.agrees = True
    save(page, "[value=publish]")
    fields = fields_of(csi, entry)
    assert " ".join(
        f"{field['name']}={field.get('value', field.get('filename'))}" for field in fields[2:]
    ) == (
        "tag=x tag=y seen=roof seen=wall result=bad floor=2 photo=new.txt tag=zed do=publish day=2026-03-02"
    )
    assert base64.b64decode(fields[-4]["base64"]) == b"new"
    csi.call("queue.delete", ids=None)


@pytest.mark.parametrize(
    ("encoding", "content_type", "meta"),
    [("utf-8", "text/html", "<meta charset=utf-8>"), ("shift_jis", "text/html; charset=Shift_JIS", "")],
)
def test_an_edit_goes_out_in_its_pages_encoding(csi, origin, page, encoding, content_type, meta):
    source = f"{meta}<title>報告</title><form method=post action=/save><input name=a><input name=b><button>"
    origin.serve("/save", "<title>Thanks</title>")
    page.goto(origin.serve("/ja", source.encode(encoding), {"Content-Type": content_type}))
    page.fill("[name=a]", "屋根の表"), page.fill("[name=b]", "壁")
    csi.cut()
    page.click("button")
    open_editor(page, csi.wait_for_states("queued")[0])
    assert (page.title(), page.input_value("[name=a]")) == ("報告", "屋根の表")
    page.fill("[name=b]", "雨漏り")
    save(page)
    csi.reconnect()
    csi.wait_for_states("done")
    assert origin.requests("/save")[0].body.decode() == "a={}&b={}".format(
        *(quote_plus(text.encode(encoding)) for text in ("屋根の表", "雨漏り"))
    )


def test_a_get_form_is_edited_in_its_query(csi, origin, page):
    origin.serve("/search", "<title>Found</title>")
    page.goto(
        origin.serve(
            "/find", "<form action=/search><input name=q><input name=in value=all><button>Go</button></form>"
        )
    )
    page.fill("[name=q]", "roof")
    csi.cut()
    page.click("button")
    open_editor(page, csi.wait_for_states("queued")[0])
    page.fill("[name=q]", "wet roof")
    save(page)
    csi.reconnect()
    csi.wait_for_states("done")
    assert [each.target for each in origin.requests("/search")] == ["/search?q=wet+roof&in=all"]


def test_a_form_with_no_page_is_edited_as_a_list(csi, origin, page):
    csi.cut()
    csi.submit(
        origin.serve("/save", "<title>Thanks</title>").replace("site.", "bare."),
        b"a=1\r\nb=2\r\n",
        {"Content-Type": "text/plain"},
    )
    open_editor(page, csi.wait_for_states("queued")[0])
    page.fill("[name='artour-extra:b']", "two")
    save(page)
    csi.reconnect()
    csi.wait_for_states("done")
    assert origin.requests("/save")[0].body == b"a=1\r\nb=two\r\n"


def test_it_is_not_sent_while_it_is_edited_even_across_a_restart(csi, desk, origin, page):
    open_editor(page, queued_note(csi, desk, page))
    csi.kill()
    csi.start()
    csi.call("queue.release_held_at_start")
    csi.reconnect()
    csi.call("queue.add", urls=[origin.url("/thanks")])
    csi.wait_for_states("queued", "done")
    page.fill("[name=note]", "edited")
    save(page, "[name=save]")
    csi.wait_for_states("done", "done")
    assert desk.notes == ["edited"]


def test_leaving_the_editor_lets_it_go_unchanged(csi, desk, page):
    open_editor(page, queued_note(csi, desk, page))
    csi.reconnect()
    page.fill("[name=note]", "abandoned")
    page.click("text=Cancel")
    csi.wait_for_states("done")
    assert desk.notes == ["typed"]


def test_an_edit_that_comes_too_late_says_so_and_is_kept_unsent(csi, desk, page):
    open_editor(page, entry := queued_note(csi, desk, page))
    csi.reconnect()
    wait_until(lambda: csi.call("forms.stop_editing", id=entry["id"]) or desk.notes)
    csi.wait_for_states("done")
    page.fill("[name=note]", "too slow")
    assert "too late" in save(page)
    assert {"name": "note", "value": "too slow"} in fields_of(csi, csi.wait_for_states("done", "failed")[1])
    assert desk.notes == ["typed"]


@pytest.mark.parametrize(
    ("second", "notes"),
    [
        ("roof leaks badly", ["north roof leaks badly"]),
        ("south roof leaks", ["north roof leaks", "south roof leaks"]),
    ],
)
def test_two_editors_changes_become_one_form_unless_they_clash(csi, desk, page, second, notes):
    entry = queued_note(csi, desk, page)
    open_editor(page, entry)
    page.fill("[name=note]", "roof leaks")
    save(page)
    open_editor(page, entry)
    with new_tab(page.context) as other:
        open_editor(other, entry)
        page.fill("[name=note]", "north roof leaks")
        save(page)
        other.fill("[name=note]", second)
        assert ("second record" in save(other)) == (len(notes) > 1)
    assert [each["headline"] for each in csi.entries()] == notes


def test_an_edit_of_a_deleted_entry_shows_what_was_typed(csi, desk, page):
    open_editor(page, queued_note(csi, desk, page))
    csi.call("queue.delete", ids=None)
    page.fill("[name=note]", "still mine")
    page.click("#artour-save")
    assert re.search("has been deleted.*still mine", page.inner_text("main"), re.DOTALL)


def test_a_page_that_sends_by_script_cannot_reach_its_origin_from_the_editor(csi, desk, origin, page):
    script = """<script>document.forms[0].onsubmit = (event) => {
        if (!document.getElementById('artour-editor')) return;
        event.preventDefault();
        fetch('/save', {method: 'POST', body: 'note=leaked'});
    }</script>"""
    plain = origin.routes["/form"]
    origin.serve("/form", lambda asked: (200, HTML, plain(asked)[2] + script))
    open_editor(page, queued_note(csi, desk, page))
    csi.reconnect()
    page.fill("[name=note]", "edited")
    save(page)
    csi.wait_for_states("done")
    assert desk.notes == ["edited"]


def test_a_password_typed_into_an_edit_is_not_stored(csi, origin, page):
    page.goto(
        origin.serve(
            "/me", "<form method=post><input name=city><input type=password name=p><button>Go</button></form>"
        )
    )
    csi.cut()
    page.click("button")
    open_editor(page, csi.wait_for_states("queued")[0])
    page.fill("[name=p]", "correct-horse")
    page.click("#artour-save")
    assert "never stored" in page.inner_text("main") and b"correct-horse" not in csi.stored_bytes()
    csi.call("queue.delete", ids=None)


def test_values_refused_for_a_token_that_is_not_known_go_into_a_fresh_form(csi, origin, page):
    desk = Desk(origin, token_name="house_guard")
    entry = queued_note(csi, desk, page)
    desk.token = "second"
    csi.reconnect()
    csi.wait_for_states("refused")
    open_entry(page, entry)
    page.click("text=Get a fresh form")
    wait_until(lambda: csi.call("forms.show", id=entry["id"])["has_fresh_form"])
    open_editor(page, entry)
    save(page)
    csi.wait_for_states("done")
    assert [each.body for each in origin.requests("/save")][1:] == [b"house_guard=second&note=typed&save=1"]


def test_a_conflict_is_shown_side_by_side_as_text_and_can_be_sent_anyway(csi, desk, page):
    entry = queued_note(csi, desk, page, "The roof <b>leaks</b>")
    desk.note = "The roof is new"
    csi.reconnect()
    csi.wait_for_states("conflict")
    open_entry(page, entry)
    assert page.locator(".sides td").all_inner_texts() == ["The roof is new", "The roof <b>leaks</b>"]
    assert page.locator(".sides del").all_inner_texts() == ["is new"]
    unfold(page)
    page.click("text=Send anyway")
    csi.wait_for_states("done")
    assert desk.notes == ["The roof <b>leaks</b>"]


def test_a_delivered_form_can_be_copied_as_a_draft_that_is_checked_anew(csi, desk, page):
    entry = queued_note(csi, desk, page)
    open_entry(page, entry)
    desk.note = "theirs"
    csi.reconnect()
    csi.wait_for_states("conflict")
    csi.call("forms.send_anyway", id=entry["id"])
    csi.wait_for_states("done")
    page.wait_for_selector("#state[data-state=done]")
    unfold(page)
    page.click("text=Copy as a draft")
    _, draft = csi.wait_for_states("done", "held")
    csi.call("queue.delete", ids=[entry["id"]])
    page.click("button:text-is('Release')")
    csi.wait_for_states("conflict")
    assert {"name": "note", "value": "typed"} in fields_of(csi, draft) and desk.notes == ["typed"]
