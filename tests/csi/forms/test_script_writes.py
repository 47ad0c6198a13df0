"""A script's write that is tried again, and one that meets a colleague's change."""

import json
from uuid import uuid4

from tests.csi.forms.test_applications import JSON, App
from tests.support.forms import open_editor, open_entry, save
from tests.support.processes import wait_until


class Notes(App):
    """A list of records, each of which also has an address of its own."""

    def __init__(self, csi, origin):
        super().__init__(csi, origin, queues_scripts=True)
        self.notes = {n: {"id": n, "title": "Fog", "text": "Thick.", "done": False} for n in range(1, 5)}
        origin.fallback = self._answer

    def _answer(self, asked):
        if asked.path == "/notes":
            return 200, JSON, json.dumps({"results": list(self.notes.values())})
        note = self.notes[int(asked.path.rpartition("/")[2])]
        note.update(json.loads(asked.body or "{}"))
        return 200, JSON, json.dumps(note)


def test_a_retry_with_new_ids_is_asked_about_and_holds_back_only_what_needs_it(csi, origin, page):
    app, first, second = App(csi, origin, queues_scripts=True), str(uuid4()), str(uuid4())
    origin.fallback = lambda asked: (200, JSON, "{}")
    csi.cut()
    app.call("POST", "/tasks/7/labels", {"id": first, "choice": "Calm", "lead_time": 2.5})
    app.call("POST", "/tasks/7/drafts", {"result": [{"id": second}]})
    app.call("POST", "/tasks/7/labels", {"id": second, "choice": "Calm", "lead_time": 9.25})
    app.call("PATCH", f"/labels/{second}", {"sure": True})
    app.call("POST", "/tasks/7/labels", {"id": str(uuid4()), "choice": "Rough", "lead_time": 1.5})
    csi.reconnect()
    original, _, repeat, *_ = csi.wait_for_states("done", "done", "held", "queued", "done")
    assert len(origin.requests("/tasks/7/labels")) == 2 and repeat["is_unread"]
    open_entry(page, repeat)
    assert f"another try at entry {original['id']}" in page.inner_text("#state")
    page.get_by_role("button", name="Send this too").click()
    csi.wait_for_states(*["done"] * 5)


def test_a_retry_is_asked_about_although_the_link_is_back(csi, origin):
    app = App(csi, origin, queues_scripts=True)
    origin.fallback = lambda asked: (200, JSON, "{}")
    csi.cut()
    app.call("PUT", f"/notes/{uuid4()}", {"text": "Fog"})
    csi.reconnect()
    csi.wait_for_states("done")
    assert app.call("PUT", f"/notes/{uuid4()}", {"text": "Fog"}).status == 202
    assert "already taken" in csi.wait_for_states("done", "held")[1]["note"]
    assert app.call("PUT", f"/notes/{uuid4()}", {"text": "Rain"}).status == 200
    assert app.call("PUT", f"/notes/{uuid4()}", {"text": "Fog"}).status == 200


def test_a_save_of_the_same_record_is_never_asked_about(csi, origin):
    app, save = App(csi, origin, queues_scripts=True), ("PUT", f"/notes/{uuid4()}", {"text": "Fog"})
    origin.fallback = lambda asked: (200, JSON, "{}")
    csi.cut()
    app.call(*save)
    csi.reconnect()
    csi.wait_for_states("done")
    assert app.call(*save).status == 200


def test_the_same_write_to_records_that_exist_is_no_retry(csi, origin):
    app, ids = App(csi, origin, queues_scripts=True), [str(uuid4()), str(uuid4())]
    origin.fallback = lambda asked: (200, JSON, json.dumps(ids))
    app.call("GET", "/tasks")
    csi.cut()
    for each in [*ids, 5, 6]:
        app.call("POST", "/complete", {"task_id": each})
    for title in ("One", "Two"):
        app.call("POST", "/tasks", {"id": (own := str(uuid4())), "title": title})
        app.call("POST", "/start", {"task_id": own})
    csi.wait_for_states(*["queued"] * 8)


def test_a_save_stops_only_if_it_would_overwrite_a_colleagues_change(csi, origin, page):
    app = Notes(csi, origin)
    app.call("GET", "/notes"), app.call("GET", "/notes/1?_=1700000000000")
    app.call("PATCH", "/notes/4", {"title": "Mine, live"})
    csi.cut()
    for title in ("Mi", "Mist"):
        app.call("PUT", "/notes/1", app.notes[1] | {"title": title})
    app.call("PATCH", "/notes/2", {"title": "Haze"})
    app.call("PATCH", "/notes/3", {"done": True, "title": "Haze"})
    app.call("PATCH", "/notes/4", {"title": "Mine, later"})
    app.notes[1]["text"] = app.notes[2]["text"] = app.notes[3]["title"] = "Lifting."
    csi.reconnect()
    first, _, third, _ = csi.wait_for_states("conflict", "done", "conflict", "done")
    assert csi.call("forms.show", id=third["id"])["conflicts"] == [
        {"label": "title", "theirs": ["Lifting."], "yours": ["Haze"]}
    ]
    csi.call("forms.send_anyway", id=third["id"])
    open_editor(page, first)
    save(page)
    csi.wait_for_states(*["done"] * 4)
    assert [(each["title"], each["text"]) for each in app.notes.values()] == [
        ("Mist", "Lifting."),
        ("Haze", "Lifting."),
        ("Haze", "Thick."),
        ("Mine, later", "Thick."),
    ]


def test_neither_a_preview_nor_a_file_whose_form_needs_the_reply_is_queued(csi, origin):
    app = App(csi, origin, queues_scripts=True)
    origin.serve("/issue", "<form method=post action=/issues><textarea name=text></textarea></form>")
    origin.serve("/folder", "<h1>Files</h1>")
    csi.navigate(app.url("/issue")), csi.navigate(app.url("/folder"))
    csi.cut()

    def upload_from(path):
        fields = {"Referer": app.url(path), "Content_Type": "application/octet-stream"}
        return app.call("POST", "/uploads?filename=a.bin", "abc", **fields).status

    assert (upload_from("/issue"), upload_from("/folder")) == (504, 202)
    assert app.call("POST", "/issues/preview", {"text": "Fog"}).status == 504
    csi.wait_for_states("queued")


AS_SCRIPT = {"Accept": "*/*", "Sec-Fetch-Mode": "cors", "Sec-Fetch-Dest": "empty"}


def test_a_forms_automatic_saves_do_not_go_as_records_of_their_own(csi, origin):
    url = App(csi, origin, queues_scripts=True).url("/pages/new")
    origin.serve("/pages/new", "<form method=post><input name=title><textarea name=text></textarea></form>")
    csi.navigate(url)
    csi.cut()
    as_script = {"Referer": url, **AS_SCRIPT}
    for body in (b"title=Log&text=Rain", b"title=Log&text=Fo", b"title=Log&text=Fog"):
        csi.submit(url, body, as_script)
    csi.wait_for_states("queued", "held", "queued")
    csi.submit(url, b"title=Log&text=Fog+at+noon", {"Referer": url})
    rewritten, final = csi.wait_for_states("held", "queued")
    assert f"as entry {final['id']}" in rewritten["note"] and final["waits_behind"] is None


def offline_at(csi, origin, controls):
    """Returns the site, and a function that sends its form."""
    app = App(csi, origin, queues_scripts=True)
    origin.serve("/add", f"<form method=post>{controls}</form>")
    csi.navigate(url := app.url("/add"))
    csi.cut()
    return app, lambda body, fields=AS_SCRIPT: csi.submit(url, body, {"Referer": url, **fields})


def test_items_from_a_one_line_form_are_no_drafts_of_each_other(csi, origin):
    _, send = offline_at(csi, origin, "<input name=item>")
    send(b"item=Milk"), send(b"item=Milk+powder"), send(b"item=Milk+powder+tin", {})
    csi.wait_for_states(*["queued"] * 3)


def test_a_record_whose_name_only_begins_like_the_next_is_not_dropped(csi, origin):
    _, send = offline_at(csi, origin, "<input name=title><textarea name=text></textarea>")
    send(b"title=Cabin+1&text=Clean"), send(b"title=Cabin+12&text=Clean", {})
    csi.wait_for_states("held", "queued")


def test_a_file_that_an_automatic_save_took_along_goes_with_the_form(csi, origin):
    controls = "<input type=hidden name=letter value=417><textarea name=text></textarea>"
    app, send = offline_at(csi, origin, controls)
    file = b'--x\r\nContent-Disposition: form-data; name="f"; filename="a.txt"\r\n\r\nabc\r\n--x--\r\n'
    fields = {"Referer": app.url("/add"), "Content-Type": "multipart/form-data; boundary=x"}
    csi.submit(app.url("/attach?to=417"), file, fields | AS_SCRIPT)
    send(b"letter=417&text=F"), send(b"letter=417&text=Fo"), send(b"letter=417&text=Fog", {})
    assert csi.wait_for_states("queued")[0]["files"] == ["a.txt"]


def test_switching_a_thing_on_again_is_no_retry(csi, origin):
    app = App(csi, origin, queues_scripts=True)
    csi.cut()
    for step in ("POST /posts/5/like", "DELETE /posts/5/like", "POST /posts/5/like", "POST /posts/6/like"):
        app.call(*step.split(), {})
    for target in ("/posts/5/like", "/lamp/on", "/lamp/off", "/lamp/on"):
        app.call("POST", target, {})
    csi.wait_for_states(*["queued"] * 4, "held", *["queued"] * 3)


def test_what_is_typed_into_a_likely_repeat_goes(csi, origin):
    app, second = App(csi, origin, queues_scripts=True), f"/notes/{uuid4()}"
    csi.cut()
    for target in (f"/notes/{uuid4()}", second, second):
        app.call("PUT", target, {"text": "New note"})
    csi.wait_for_states("queued", "held")
    app.call("PUT", second, {"text": "Order fuel"})
    csi.wait_for_states("queued", "queued")


def test_a_read_from_before_my_own_save_arrived_makes_no_conflict(csi, origin):
    app = Notes(csi, origin)
    csi.cut()
    app.call("PATCH", "/notes/1", {"title": "Mist"})
    [first] = csi.wait_for_states("queued")
    csi.call("queue.hold", ids=[first["id"]])
    csi.reconnect()
    wait_until(lambda: app.call("GET", "/notes/1").status == 200)
    csi.call("queue.release", ids=[first["id"]])
    csi.wait_for_states("done")
    csi.cut()
    app.call("PATCH", "/notes/1", {"title": "Haze"})
    csi.reconnect()
    csi.wait_for_states("done", "done")
