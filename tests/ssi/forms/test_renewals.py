"""Which values of a delayed request are renewed, against a site whose pages are functions of a counter."""

import io
import json
import time
from itertools import count
from urllib.parse import parse_qsl

import pytest
from msgspec.structs import replace

from artour_core.browsing.form_checks import check_for, sign_in_of
from artour_core.browsing.tokens import lifted_tokens
from artour_core.hypertext.forms.json_bodies import leaves_of
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.forms.submissions import parse_submission
from ssi.forms.delivery import deliver
from wire_protocol.forms import FormCheck, Upload
from wire_protocol.http import Headers, Request, Response, body_of, read_body, split_url

SITE, COOKIES = "https://example.com", "session=0123456789"
URLENCODED = "application/x-www-form-urlencoded"


def form(action="/save", more="", **hidden):
    inputs = "".join(f"<input type=hidden name={name} value={value}>" for name, value in hidden.items())
    return f"{more}<form method=post action={action}><textarea name=note></textarea>{inputs}</form>"


class Site:
    """`pages` is given each load's number, its target and its request, and returns a page or a path to go on to."""

    def __init__(self, pages, *replies):
        self.pages, self.replies, self.loads, self.posts = pages, list(replies), count(1), []

    async def fetch(self, request):
        if request.method == "GET":
            text = self.pages(next(self.loads), split_url(request.url)[2], request)
        else:
            self.posts.append(
                (split_url(request.url)[2], request.headers, await read_body(request.body, 1 << 20))
            )
            text = self.replies.pop(0) if self.replies else "Thanks"
        if text.startswith("/"):
            return Response(302, Headers([("Location", text)]))
        return Response(200, Headers([("Content-Type", "text/html")]), body_of(text.encode()))

    async def deliver(self, copy, page="/edit", cookies=COOKIES, uploads=(), **facts):
        parsed = parse_page(copy.encode(), "text/html", SITE + page)
        [own] = parsed.forms
        body = "&".join(["note=hi", *map("=".join, own.hidden.items())]).encode()
        submission = parse_submission("POST", own.action, URLENCODED, io.BytesIO(body))
        check = replace(check_for(parsed, "POST", own.action, submission, COOKIES), **facts)
        request = Request("POST", own.action, Headers([("Content-Type", URLENCODED), ("Cookie", cookies)]))
        whole = io.BytesIO(body + b"".join(data for _, data in uploads))
        described = [
            Upload("POST", SITE + target, [("X-Guard", "old-guard")], len(data)) for target, data in uploads
        ]
        return (await deliver(request, whole, check, self.fetch, self.fetch, (), described)).verdict

    @property
    def sent(self):
        return dict(parse_qsl(self.posts[-1][2].decode()))


async def test_what_is_new_on_each_load_is_renewed_but_no_guard_and_no_clock():
    def page(load, *_):
        return form(
            once=f"x{load}", draft_id=load, state="b", lock_code=f"l{load}", at=int(time.time()) + load
        )

    site = Site(page)
    await site.deliver(form(once="x0", draft_id=0, state="a", lock_code="l0", at=1))
    assert site.sent == {
        "note": "hi",
        "once": "x3",
        "draft_id": "3",
        "state": "a",
        "lock_code": "l0",
        "at": "1",
    }


async def test_a_colleagues_save_between_two_loads_is_not_taken_for_a_new_token():
    site = Site(lambda load, *_: form(n="n8" if load == 1 else "n9"))
    await site.deliver(form(n="n7"))
    assert site.sent["n"] == "n7"


async def test_the_id_of_another_record_on_each_load_is_not_taken():
    site = Site(lambda load, *_: form(more=f"Name this {'abcd'[load]}-fish.", task_id=load))
    await site.deliver(form(task_id=0))
    assert site.sent["task_id"] == "0"


@pytest.mark.parametrize(
    ("more", "for_strangers", "cookies", "expected"),
    [
        ("", "Members only", COOKIES, "old-value"),
        ("<meta name=page-token content=new-value>", "", COOKIES, "new-value"),
        ("", "", f"{COOKIES}; xsrf=new-value", "new-value"),
        ("", form(sesame="any-value"), COOKIES, "new-value"),
        ("", form(sesame="new-value"), COOKIES, "old-value"),
    ],
)
async def test_a_value_that_lasts_is_renewed_only_if_it_is_shown_to_be_the_sessions(
    more, for_strangers, cookies, expected
):
    site = Site(
        lambda _, __, asked: (
            form(more=more, sesame="new-value") if "cookie" in asked.headers else for_strangers
        )
    )
    await site.deliver(form(sesame="old-value"), cookies=cookies, signed_in_again=True)
    assert site.sent["sesame"] == expected


def minting(load, target, _):
    if target == "/new":
        return f"/drafts/{load}0/edit"
    number = target.split("/")[2]
    return (
        "No such draft" if number == "7" else form(f"/drafts/{number}", f"Draft {number}", _token="new-guard")
    )


OLD_DRAFT = {
    "copy": form("/drafts/7", _token="old-guard"),
    "page": "/drafts/7/edit",
    "lead_in": f"{SITE}/new",
}


async def test_a_page_that_is_gone_is_had_anew_from_its_lead_in_and_the_upload_follows_it():
    site = Site(minting)
    verdict = await site.deliver(
        **OLD_DRAFT, uploads=[("/attach?to=7&size=3", b"one"), ("/drafts/7/files", b"2")]
    )
    assert verdict.state == "done"
    assert [(target, body) for target, _, body in site.posts] == [
        ("/attach?to=60&size=3", b"one"),
        ("/drafts/60/files", b"2"),
        ("/drafts/60", b"note=hi&_token=new-guard"),
    ]
    assert (site.posts[0][1].get("x-guard"), site.posts[0][1].get("cookie")) == ("new-guard", COOKIES)


async def test_a_form_does_not_go_without_its_upload():
    site = Site(minting, '{"error": "The file is too large."}')
    verdict = await site.deliver(**OLD_DRAFT, uploads=[("/attach?to=7", b"one")])
    assert (verdict.state, len(site.posts)) == ("refused", 1) and "The file is too large." in verdict.note


async def test_a_form_whose_file_went_with_its_page_asks_first():
    site = Site(minting)
    assert "without that file" in (await site.deliver(**OLD_DRAFT, page_use="same")).note and not site.posts
    assert (await site.deliver(**OLD_DRAFT, page_use="same", despite_conflict=True)).state == "done"


async def test_a_lead_in_to_the_newest_record_is_no_source_of_blanks():
    site = Site(
        lambda load, target, asked: "/drafts/8/edit" if target == "/new" else minting(load, target, asked)
    )
    assert ((await site.deliver(**OLD_DRAFT)).state, site.posts) == ("conflict", [])


async def test_a_used_copy_whose_id_cannot_be_shown_to_be_a_blanks_is_not_sent_over_the_first():
    site = Site(lambda *_: form(post_id=6))
    assert ((await site.deliver(form(post_id=5), page_use="new")).state, site.posts) == ("conflict", [])


async def test_a_scripts_tokens_are_renewed_in_its_headers_and_its_json_but_not_its_guards():
    def page(word, load):
        data = {
            "apiNonce": f"{word}-0001",
            "once": f"ticket-{load}",
            "slug": f"{word}-0002",
            "etag": f"{word}-0003",
        }
        return f"<a href=/logout>Leave</a><script>start({json.dumps(data)})</script>"

    body = {"text": "é", "once": "ticket-0", "slug": "old-0002"}
    fields = {
        "X-Key": "old-0001",
        "If-Match": "old-0003",
        "X-Copy": "old-cookie1",
        "Cookie": f"{COOKIES}; xsrf=old-cookie1",
    }
    lifted = lifted_tokens(Headers(fields.items()), leaves_of(body), page("old", 0))
    sign_in = sign_in_of(parse_page(page("old", 0).encode(), "text/html", SITE), COOKIES)
    check = FormCheck(f"{SITE}/app", sign_in=sign_in, is_scripts=True, lifted=lifted)
    request = Request(
        "PUT", f"{SITE}/api", Headers((fields | {"Cookie": f"{COOKIES}; xsrf=new-cookie1"}).items())
    )
    site = Site(lambda load, *_: page("new", load))
    await deliver(request, io.BytesIO(json.dumps(body).encode()), check, site.fetch, site.fetch)
    [(_, headers, sent)] = site.posts
    assert [headers.get(name) for name in ("x-key", "if-match", "x-copy")] == [
        "new-0001",
        "old-0003",
        "new-cookie1",
    ]
    assert json.loads(sent) == body | {"once": "ticket-3"}


@pytest.mark.parametrize(
    ("reply", "state", "words"),
    [
        ('<script>parent.app.show("No room left.", "error", 0);</script>', "refused", "No room left."),
        (
            "<script>\nif (top.ui)\n top.ui.sent('confirmation', 'It has gone.')</script>",
            "done",
            "It has gone.",
        ),
        ("<script>onerror = function () { toast.error('It broke.') }</script>", "done", ""),
        (
            '<script>a("Saved it.", "success"); a("No copy kept.", "error")</script>',
            "unknown",
            "No copy kept.",
        ),
        ('{"success": false, "data": {"message": "Bad date"}}', "refused", "Bad date"),
        ('{"data": null, "errors": [{"message": "No such run"}]}', "refused", "No such run"),
        (
            '{"exec": "this.show(\\"Your session has expired.\\",\\"error\\");"}',
            "needs-sign-in",
            "has expired",
        ),
        ('{"error": null, "errors": [], "log": {"error": "kept"}}', "done", ""),
        ("<h1>Desk</h1><p class='alert alert-danger'>Le nom manque</p>", "refused", "Le nom manque"),
        ("<h1>Desk</h1><p class=error hidden>Too long</p><p class=error></p>", "done", ""),
        ("<h1>Desk</h1><p class='notice error'>The mirror is down</p>", "done", ""),
        ("Invalid session var!", "refused", "Invalid session var!"),
        ("Saved: the pump failed", "done", ""),
    ],
)
async def test_an_error_inside_a_200_is_a_refusal_in_the_sites_own_words(reply, state, words):
    copy = form(more="<p class='notice error'>The mirror is down</p>")
    verdict = await Site(lambda *_: copy, reply).deliver(copy)
    assert verdict.state == state and (words in verdict.note if words else "said" not in verdict.note)


@pytest.mark.parametrize(("kind", "state"), [("flash flash-error", "refused"), ("error", "done")])
async def test_after_a_redirect_only_a_notice_is_about_the_form(kind, state):
    pages = {"/edit": form(), "/list": f"<h1>Reports</h1><p class='{kind}'>Out of range</p>"}
    assert (await Site(lambda _, target, __: pages[target], "/list").deliver(form())).state == state


async def test_a_cookie_that_holds_the_open_project_does_not_move_a_write_to_another():
    assert not lifted_tokens(Headers([("Cookie", "board=north-0001")]), [("board", "north-0001")], "")
    site = Site(lambda _, __, asked: form(board="south-0002") if "cookie" in asked.headers else "")
    await site.deliver(form(board="north-0001"), cookies=f"{COOKIES}; board=south-0002", signed_in_again=True)
    assert site.sent["board"] == "north-0001"
