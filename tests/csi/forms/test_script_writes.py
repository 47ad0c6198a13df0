"""A script's write that is tried again, and one that meets a colleague's change."""

import json
from uuid import uuid4

from tests.csi.forms.test_applications import JSON, App
from tests.support.forms import open_editor, open_entry, save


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
    page.get_by_role("button", name="Release").click()
    csi.wait_for_states(*["done"] * 5)


def test_a_retry_is_asked_about_although_the_link_is_back(csi, origin):
    app = App(csi, origin, queues_scripts=True)
    origin.fallback = lambda asked: (200, JSON, "{}")
    csi.cut()
    app.call("PUT", f"/notes/{uuid4()}", {"text": "Fog"})
    csi.reconnect()
    csi.wait_for_states("done")
    assert app.call("PUT", f"/notes/{uuid4()}", {"text": "Fog"}).status == 202
    assert "has gone" in csi.wait_for_states("done", "held")[1]["note"]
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


def test_a_forms_automatic_saves_do_not_go_as_records_of_their_own(csi, origin):
    url = App(csi, origin, queues_scripts=True).url("/pages/new")
    origin.serve("/pages/new", "<form method=post><input name=title><textarea name=text></textarea></form>")
    csi.navigate(url)
    csi.cut()
    as_script = {"Referer": url, "Accept": "*/*", "Sec-Fetch-Mode": "cors", "Sec-Fetch-Dest": "empty"}
    for body in (b"title=Log&text=Rain", b"title=Log&text=Fo", b"title=Log&text=Fog"):
        csi.submit(url, body, as_script)
    csi.wait_for_states("queued", "held", "queued")
    csi.submit(url, b"title=Log&text=Fog+at+noon", {"Referer": url})
    rewritten, final = csi.wait_for_states("held", "queued")
    assert f"as entry {final['id']}" in rewritten["note"] and final["waits_behind"] is None
