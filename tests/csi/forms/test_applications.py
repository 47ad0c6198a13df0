"""What today's applications need, on small sites: ids that work once, scripts that read and save, and lapses."""

import json
import time
from itertools import count
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.forms import Desk, exported, open_editor, save
from tests.support.origin import HTML
from tests.support.processes import wait_until

PRIVATE = {**HTML, "Cache-Control": "no-store"}
JSON = {"Content-Type": "application/json", "Cache-Control": "no-store"}
SIGN_IN = (
    "<title>Hallo</title><form method=post action=/login><input name=u><input type=password name=pwd></form>"
)
COMPOSE = """<title>Compose</title><form method=post action=/send target=unseen>
<input type=hidden name=letter value={id}><input type=hidden name=draft>
<textarea name=text></textarea><button id=send>Send</button></form>
<iframe name=unseen hidden></iframe><script>
const attach = (text, times = 1) => {{
  const body = new FormData();
  body.append("file", new File([text.repeat(times)], text + ".txt"));
  return fetch("/attach?to={id}&at=" + Date.now(), {{ method: "POST", body }}).then((reply) => reply.status);
}};</script>"""
_hosts = (f"app{number}.test" for number in count())


class App:
    """A site of its own name, since a module's tests share one CSI."""

    def __init__(self, csi, origin, *, is_kept=True, queues_scripts=False):
        self.csi, self.origin, self.host = csi, origin, next(_hosts)
        if is_kept:
            csi.call("cache.keep", site=self.host)
        csi.call("forms.queue_scripts", site=self.host, on=queues_scripts)

    def url(self, target):
        return self.origin.url(target, self.host)

    def call(self, method, target, value=None, **more):
        fields = {"User-Agent": "Mozilla/5.0", "Sec-Fetch-Site": "same-origin", "Sec-Fetch-Dest": "empty"}
        fields |= {"Accept": "*/*", "Content-Type": "application/json", "Referer": self.url("/")}
        body = None if value is None else json.dumps(value).encode()
        return self.csi.fetch(
            self.url(target), method, fields | {k.replace("_", "-"): v for k, v in more.items()}, body
        )


class Mail(App):
    """Each letter has an id that works once, and the outcome is in a script."""

    def __init__(self, csi, origin):
        super().__init__(csi, origin)
        self.open, self.sent, self.ids = {}, [], count(100)
        origin.serve("/compose", self._compose)
        origin.serve("/attach", self._attach)
        origin.serve("/send", self._send)

    def _compose(self, asked):
        if not (letter := urlsplit(asked.target).query):
            self.open[letter := str(next(self.ids))] = []
            return 302, {**PRIVATE, "Location": f"/compose?{letter}"}, ""
        return 200, PRIVATE, COMPOSE.format(id=letter) if letter in self.open else "No such letter"

    def _attach(self, asked):
        self.open[dict(parse_qsl(urlsplit(asked.target).query))["to"]].append(
            asked.body.split(b"\r\n")[4].decode()
        )
        return 200, JSON, "{}"

    def _send(self, asked):
        fields = dict(parse_qsl(asked.body.decode()))
        if (files := self.open.pop(fields["letter"], None)) is None:
            return 200, HTML, "<script>parent.show?.('That letter is unknown.', 'error')</script>"
        self.sent.append((fields.get("draft", "mail"), fields["text"], files))
        return 200, HTML, "<script>parent.show?.('It has gone.', 'confirmation')</script>"

    def write(self, page, text, draft=""):
        page.fill("textarea", text)
        page.evaluate("(value) => { document.forms[0].draft.value = value }", draft)
        with page.expect_response("**/send"):
            page.click("#send")


def test_mails_from_one_saved_page_each_arrive_once_and_with_their_own_files(csi, origin, page):
    mail = Mail(csi, origin)
    page.goto(mail.url("/compose"))
    csi.cut()
    assert [page.evaluate("attach('chart')") for _ in range(2)] == [503, 503]
    csi.wait_for_states("held")
    mail.write(page, "one", draft="draft")
    mail.write(page, "one")
    assert "with chart.txt" in page.inner_text("artour-receipt")
    mail.write(page, "one")
    page.evaluate("attach('abandoned')")
    page.goto(mail.url("/compose"))
    mail.write(page, "two")
    page.goto("about:blank")
    first = csi.wait_for_states("queued", "queued", "held", "queued")[1]
    assert exported(csi, first)["fields"][-1]["filename"] == "chart.txt"
    mail.open.clear()
    csi.reconnect()
    assert "It has gone." in csi.wait_for_states("done", "done", "held", "done")[1]["note"]
    assert mail.sent == [("draft", "one", ["chart"]), ("mail", "one", ["chart"]), ("mail", "two", [])]


def test_a_mails_cost_includes_its_file(csi, origin, page):
    mail = Mail(csi, origin)
    page.goto(mail.url("/compose"))
    csi.cut()
    page.evaluate("attach('chart', 10_000)")
    mail.write(page, "see the chart")
    page.goto("about:blank")
    assert csi.wait_for_states("queued")[0]["upload"]["bytes"] > 50_000


def test_pressing_send_again_after_the_queued_mail_has_gone_sends_no_second_one(csi, origin, page):
    mail = Mail(csi, origin)
    page.goto(mail.url("/compose"))
    csi.cut()
    mail.write(page, "once")
    csi.reconnect()
    csi.wait_for_states("done")
    mail.write(page, "once")
    assert len(csi.entries()) == len(origin.requests("/send")) == 1


def test_a_used_page_is_checked_although_the_link_is_back(csi, origin, page):
    mail = Mail(csi, origin)
    page.goto(mail.url("/compose"))
    mail.write(page, "live")
    csi.cut()
    page.goto(mail.url("/compose"))
    csi.reconnect()
    mail.write(page, "from the copy")
    csi.wait_for_states("done")
    assert [text for _, text, _ in mail.sent] == ["live", "from the copy"]


def test_a_mail_does_not_go_without_a_file_that_was_attached_live_and_has_lapsed(csi, origin, page):
    mail = Mail(csi, origin)
    page.goto(mail.url("/compose"))
    assert page.evaluate("attach('chart')") == 200
    csi.cut()
    mail.write(page, "see the chart")
    mail.open.clear()
    csi.reconnect()
    assert "without that file" in csi.wait_for_states("conflict")[0]["note"] and mail.sent == []


def test_a_page_that_a_script_has_saved_a_draft_from_is_not_offered_again(csi, origin):
    app, ids = App(csi, origin, is_kept=False), count(5)
    origin.serve(
        "/posts/new", lambda _: (200, HTML, f'<script>edit({{"id": {next(ids)}}})</script>' + " " * 64)
    )
    origin.serve("/api/posts/5", "{}", JSON), origin.serve("/api/heartbeat", "{}", JSON)
    csi.navigate(url := app.url("/posts/new"))
    app.call("POST", "/api/heartbeat", {"post_id": 5}, Referer=url)
    app.call("POST", "/api/posts/5", {"csrf": "only-a-token"}, Referer=url)
    csi.cut()
    assert csi.navigate(url).status == 200
    csi.reconnect()
    app.call("POST", "/api/posts/5", {"title": "One"}, Referer=url)
    csi.call("link.set_mode", mode="async")
    assert "already written" in csi.navigate(url).text
    csi.wait_for_states("done")
    assert '"id": 6' in csi.navigate(url).text


def test_a_record_reopens_with_the_edit_that_is_waiting_and_a_blank_form_stays_blank(csi, origin, page):
    app, form = (
        App(csi, origin),
        "<form method=post><textarea name=notes>{}</textarea><button id=go>Go</button></form>",
    )
    for path, text in [("/records/7/edit", "Old."), ("/report", "Template.")]:
        origin.serve(path, lambda asked, text=text: (200, PRIVATE, "Ok" if asked.body else form.format(text)))
        page.goto(app.url(path))
    csi.cut()
    for path, shown, typed in [
        ("/records/7/edit", "Old.", "First."),
        ("/records/7/edit", "First.", "First. Second."),
        ("/report", "Template.", "A"),
    ]:
        page.goto(app.url(path))
        page.wait_for_selector("textarea")
        assert page.input_value("textarea") == shown
        page.fill("textarea", typed)
        with page.expect_navigation():
            page.click("#go")
        page.wait_for_url("**/*artour.web.express/**")
    page.goto(app.url("/report"))
    assert page.input_value("textarea") == "Template."
    csi.reconnect()
    csi.wait_for_states("done", "done")
    assert [each.body for each in origin.requests("/records/7/edit", "POST")] == [b"notes=First.+Second."]


@pytest.mark.parametrize(
    ("target", "text"),
    [("/newticket?milestone=2", "Template."), ("/table?edit=casts", ""), ("/form", "Template.")],
)
def test_the_form_for_a_new_record_never_reopens_as_the_last_one(csi, origin, target, text):
    url = App(csi, origin).url(target)
    origin.fallback = lambda _: (
        200,
        PRIVATE,
        f"<form method=post><textarea name=notes>{text}</textarea></form>",
    )
    csi.navigate(url)
    csi.cut()
    csi.submit(url, b"notes=One", {"Referer": url})
    assert f">{text}</textarea>" in csi.navigate(url).text


def test_after_a_lapse_pages_wait_for_the_sign_in_and_the_good_copies_stay(csi, origin):
    app, valid = App(csi, origin), {"session=the-first-one"}
    for path, text in [("/inbox", "Three mails"), ("/archive", "Old mails")]:
        origin.serve(
            path,
            lambda asked, text=text: (200, PRIVATE, text if asked.headers["Cookie"] in valid else SIGN_IN),
        )
    origin.serve("/login", "", {"Location": "/inbox", "Set-Cookie": "session=the-second-one; HttpOnly"}, 303)
    old, new = {"Cookie": "session=the-first-one"}, {"Cookie": "session=the-second-one"}
    csi.navigate(app.url("/inbox"), old)
    csi.cut()
    csi.navigate(app.url("/archive"), old)
    valid = {new["Cookie"]}
    csi.reconnect()
    csi.wait_for_states("needs-sign-in")
    assert "password" in csi.navigate(app.url("/inbox"), old).text
    csi.call("cache.refresh", site=app.host)
    wait_until(lambda: csi.call("cache.pages", site=app.host)[0]["refresh"] == "needs-sign-in")
    csi.call("link.set_mode", mode="offline")
    assert "Three mails" in csi.navigate(app.url("/inbox"), old).text
    csi.call("link.set_mode", mode="sync")
    csi.submit(app.url("/login"), b"u=kim&pwd=open-up", old)
    csi.navigate(app.url("/inbox"), new)
    csi.wait_for_states("done")
    csi.cut()
    assert "Old mails" in csi.navigate(app.url("/archive"), new).text


def test_an_error_inside_a_200_reaches_its_script_and_costs_no_good_read(csi, origin):
    app = App(csi, origin)
    for body in '{"rows": [1]}', '{"rows": [2]}', '{"errors": [{"message": "The database is away"}]}':
        origin.serve("/api/rows", body, JSON)
        assert app.call("GET", "/api/rows").text == body
    csi.cut()
    assert app.call("GET", "/api/rows").text == '{"rows": [2]}'


def test_a_refused_preview_holds_back_no_save(csi, origin):
    desk = Desk(origin, next(_hosts))
    desk.reply = lambda asked: (
        (422, HTML, "No") if b"preview" in asked.body else (303, {"Location": "/thanks"}, "")
    )
    csi.navigate(desk.page_url)
    csi.cut()
    csi.submit(desk.save_url, b"_token=first&note=abc&preview=1", {"Referer": desk.page_url})
    desk.submit(csi, "abc")
    csi.reconnect()
    csi.wait_for_states("refused", "done")
    assert desk.submit(csi, "live").status == 303


def test_a_stuck_write_holds_back_only_what_names_its_record(csi, origin):
    app = App(csi, origin, queues_scripts=True)
    origin.fallback = lambda asked: (200, JSON, '{"error": "No room"}' if b"full" in asked.body else "{}")
    csi.cut()
    app.call("POST", "/notes", {"id": "n1", "text": "full"})
    app.call("POST", "/notes/n1/tags", {"tag": "a"})
    app.call("PUT", "/notes/n2", {"text": "full"})
    app.call("PUT", "/notes/n3", {"text": "fine"})
    csi.reconnect()
    first, second, *_ = csi.wait_for_states("refused", "queued", "refused", "done")
    assert second["waits_behind"]["id"] == first["id"] and "No room" in first["note"]
    assert app.call("PUT", "/notes/n2", {"text": "shorter"}).status == 200
    assert "would undo it" in csi.entries()[2]["note"]


def test_a_refusal_that_only_its_words_put_down_to_the_sign_in_needs_a_sign_in(csi, origin):
    app = App(csi, origin, queues_scripts=True)
    origin.serve("/notes/1", '{"detail": "Not authenticated"}', JSON, 403)
    origin.serve("/notes/2", '{"detail": "This note is locked"}', JSON, 403)
    csi.cut()
    app.call("PUT", "/notes/2", {"text": "a"}), app.call("PUT", "/notes/1", {"text": "b"})
    csi.reconnect()
    assert "This note is locked" in csi.wait_for_states("refused", "needs-sign-in")[0]["note"]


def test_scripts_reads_are_answered_by_the_newest_reply_to_the_same_question(csi, origin):
    app, serial = App(csi, origin, queues_scripts=True), count()
    origin.fallback = lambda asked: (200, JSON, json.dumps(next(serial)))

    def ask(word):
        now = round(time.time() * 1000)
        preflight = {"Origin": app.url(""), "Access_Control_Request_Method": word.upper()}
        return [
            app.call("GET", f"/list?box={word}&lock=wait{now}&_={now}"),
            app.call("POST", "/runs/search", {"filter": word, "at": now}),
            app.call("POST", "/graphql", {"query": "query Run { run }", "variables": {"id": word}}),
            app.call("OPTIONS", "/api", **preflight),
        ]

    ask("put")
    newest = [reply.body for reply in ask("put")]
    mutation = "POST", "/graphql", {"query": "mutation { rename }"}
    app.call(*mutation)
    csi.cut()
    assert [reply.body for reply in ask("put")] == newest
    assert [reply.status for reply in ask("delete")] == [504] * 4
    assert app.call("POST", "/ajax?action=heartbeat", {}).status == 504 and csi.entries() == []
    assert "saved by artour" in json.loads(app.call(*mutation).body)["errors"][0]["message"]


def test_polls_do_not_pile_up(csi, origin):
    app, serial = App(csi, origin), count()
    origin.fallback = lambda asked: (200, JSON, json.dumps([next(serial)]).ljust(1000))
    for number in range(20):
        app.call("GET", f"/poll?_={1_700_000_000_000 + number}"), app.call("GET", f"/news?since={number}")
    wait_until(
        lambda: next(each for each in csi.call("cache.sites") if each["site"] == app.host)["size"] == 9000
    )


def test_saves_of_one_thing_collapse_get_a_new_token_and_can_be_edited(csi, origin, page):
    app, key = App(csi, origin, queues_scripts=True), ["key-00001"]
    origin.serve(
        "/", lambda _: (200, PRIVATE, f"<title>Notes</title><script>const csrfKey = '{key[0]}';</script>")
    )
    origin.fallback = lambda asked: (200 if asked.headers["X-Key"] == key[0] else 403, JSON, "{}")
    csi.navigate(app.url("/"))
    csi.cut()
    for value in [{"title": "a"}, {"title": "b", "text": "c"}, {"done": True}]:
        reply = app.call("PATCH", "/notes/1", value, X_Key=key[0])
        assert (reply.status, json.loads(reply.body)) == (202, value)
    open_editor(page, csi.wait_for_states("queued", "queued")[0])
    page.get_by_label("text").fill('say "é"')
    save(page)
    key[0] = "key-00002"
    csi.reconnect()
    csi.wait_for_states("done", "done")
    assert [json.loads(each.body) for each in origin.requests("/notes/1")] == [
        {"title": "b", "text": 'say "é"'},
        {"done": True},
    ]
    csi.call("link.set_mode", mode="async")
    assert app.call("PATCH", "/notes/1", {}, X_Key=key[0]).status == 200


def test_typed_words_that_are_tried_again_go_once_and_a_count_is_asked_about(csi, origin):
    app, comment = App(csi, origin, queues_scripts=True), ("POST", "/comments", {"text": "Agreed"})
    origin.fallback = lambda asked: (200, JSON, "{}")
    csi.cut()
    for request in [comment, comment, *[("POST", "/catch", {"species": "cod"})] * 2, comment]:
        assert app.call(*request).status == 202
    csi.reconnect()
    csi.call("queue.release", ids=[csi.wait_for_states("done", "done", "held")[2]["id"]])
    csi.wait_for_states("done", "done", "done")
    assert app.call(*comment).status == 202
    assert [len(origin.requests(path)) for path in ("/comments", "/catch")] == [1, 2]
    assert [app.call("POST", "/comments", {"text": text}).status for text in ("No", "Agreed")] == [200, 200]


def test_graphql_saves_collapse_only_with_those_of_their_own_record(csi, origin):
    app, query = App(csi, origin, queues_scripts=True), "mutation($input: In) { updateNote(input: $input) }"
    origin.fallback = lambda asked: (200, JSON, "{}")
    csi.cut()
    for number, text in [(1, "a"), (1, "b"), (2, "c")]:
        app.call("POST", "/graphql", {"query": query, "variables": {"input": {"id": number, "text": text}}})
    csi.reconnect()
    csi.wait_for_states("done", "done")
    assert [json.loads(each.body)["variables"]["input"]["text"] for each in origin.requests("/graphql")] == [
        "b",
        "c",
    ]


def test_another_tenants_read_and_a_write_by_get_get_no_saved_reply(csi, origin):
    app = App(csi, origin)
    origin.fallback = lambda asked: (200, JSON, json.dumps(asked.headers["X-Tenant-Id"]))

    def ask(tenant):
        reads = [("GET", "/notes"), ("POST", "/search", {"q": "cod"})]
        return [app.call(*each, X_Tenant_Id=tenant) for each in reads]

    ask("north"), ask("south"), app.call("GET", "/ajax?action=delete&id=5")
    csi.cut()
    assert [json.loads(reply.body) for reply in ask("north")] == ["north", "north"]
    assert [reply.status for reply in [*ask("west"), app.call("GET", "/ajax?action=delete&id=5")]] == [
        504
    ] * 3


def test_the_status_bar_uncovers_a_button_at_the_foot_of_the_window_and_comes_back(csi, origin, page):
    app = App(csi, origin)
    button = "<button style='position:fixed;bottom:8px;left:50%' onclick='this.remove()'>Submit</button>"
    origin.serve("/", f"<title>App</title><body>{button}", PRIVATE)
    page.goto(app.url("/"))
    csi.cut()
    page.goto(app.url("/"))
    bar, window = page.locator("artour-bar aside"), page.viewport_size
    risen = bar.bounding_box()
    bar.evaluate("(bar) => bar.getAnimations()[0].finish()")
    page.click("button")
    page.mouse.move(window["width"] / 2, window["height"] - 2)
    assert bar.bounding_box() == risen


def test_keeping_a_site_brings_its_chunks_and_an_application_without_its_data_is_not_complete(
    csi, origin, page
):
    app = App(csi, origin, is_kept=False)
    script = """const r = { p: "/" }; r.u = (e) => "js/" + e + "." + { 7: "ab12" }[e] + ".js";
        fetch("/search", { method: "POST", body: "{}" }).then((x) => x.text()).then((x) => document.body.append(x));"""
    origin.serve("/", "<title>App</title><body><script src=/js/main.js></script>")
    origin.serve("/search", json.dumps(["a run"] * 20), JSON)
    for path, text in [("main.js", script), ("7.ab12.js", "import('./deep.js')"), ("deep.js", "// deep")]:
        origin.serve(f"/js/{path}", text, {"Content-Type": "text/javascript"})

    def lacks_data():
        page.goto(app.url("/"))
        page.wait_for_selector("text=a run")
        return csi.call("cache.pages", site=app.host)[0]["lacks_data"]

    assert lacks_data() and "no data" in csi.run("cache", "list", "--site", app.host).stdout
    csi.call("cache.keep", site=app.host)
    assert not lacks_data()
    wait_until(
        lambda: (
            origin.requests("/js/deep.js") and not csi.call("queue.find", queue="refresh", show="outstanding")
        )
    )
    csi.cut()
    assert csi.fetch(app.url("/js/deep.js")).text == "// deep" and not lacks_data()


def test_keeping_a_site_brings_the_chunks_that_only_their_ids_name(csi, origin, page):
    app = App(csi, origin)
    origin.serve(
        "/", "".join(f"<script src=/ui/{name}.js></script>" for name in ("runtime", "vendor", "main"))
    )
    scripts = {
        "runtime": 'const n = {}; n.u = (e) => e + ".js";',
        "vendor": "[].push([[2],{}])",
        "8": "// last",
    }
    for name, text in (scripts | {"main": "() => [n.e(2), n.e(7)]", "7": "() => n.e(8)"}).items():
        origin.serve(f"/ui/{name}.js", text, {"Content-Type": "text/javascript"})
    page.goto(app.url("/"))
    wait_until(lambda: origin.requests("/ui/8.js"))
    assert not origin.requests("/ui/2.js")


def test_keeping_is_offered_once_and_the_stand_in_says_why_a_page_is_missing(csi, origin):
    app, fields = (
        App(csi, origin, is_kept=False),
        {"Cookie": "session=0123456789", "User-Agent": "Mozilla/5.0"},
    )
    origin.serve("/mail", "<title>Mail</title><body><a href=/logout>Leave</a>" + "Ahoy. " * 20, PRIVATE)
    assert ["Keep this site" in csi.navigate(app.url("/mail"), fields).text for _ in range(3)] == [
        False,
        True,
        False,
    ]
    assert app.host in csi.call("cache.offers")
    csi.cut()
    assert "You have read this page" in csi.navigate(app.url("/mail"), fields).text
    csi.call("cache.keep", site=app.host)
    assert "Ahoy." in csi.navigate(app.url("/mail"), fields).text and app.host not in csi.call("cache.offers")
