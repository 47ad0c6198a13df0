"""The rules of delivery, against a scripted site."""

import io
from datetime import date
from itertools import count

import pytest

from artour_core.browsing.cookies import Cookie
from artour_core.browsing.form_checks import check_for, digest
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.forms.submissions import parse_submission
from ssi.forms.delivery import conclude, deliver
from ssi.forms.hops import MAX_PAGE_BYTES
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, body_of, read_body

SITE = "https://www.example.com"
PAGE, ACTION = f"{SITE}/edit", f"{SITE}/save"
URLENCODED = "application/x-www-form-urlencoded"
COOKIES = "session=0123456789"
ANN = "<p>Ann <a href=/logout>Leave</a></p>"


def form(controls="", header=ANN, action="/save"):
    return f"{header}<form method=post action={action}><textarea name=note></textarea>{controls}</form>"


def html(text, status=200, *fields):
    return Response(status, Headers([("Content-Type", "text/html"), *fields]), body_of(text.encode()))


def redirect(status, location, *fields):
    return Response(status, Headers([("Location", location), *fields]))


class Site:
    """Gives its replies in order, and notes each request with its body."""

    def __init__(self, *replies):
        self.replies, self.requests, self.sent = list(replies), [], []

    async def fetch(self, request):
        self.requests.append((request, request.body and await read_body(request.body, 1 << 20)))
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply

    async def send(self, request):
        try:
            return await self.fetch(request)
        finally:
            self.sent.append(self.requests[-1])

    async def deliver(self, copy=None, body=b"note=hi", cookies=COOKIES, url=ACTION, tokens=(), jar=()):
        submission = parse_submission("POST", url, URLENCODED, io.BytesIO(body))
        check = copy and check_for(
            parse_page(copy.encode(), "text/html", PAGE), "POST", url, submission, COOKIES, tokens
        )
        assert bool(check) == bool(copy)
        headers = Headers([("Content-Type", URLENCODED), ("Cookie", cookies), ("Authorization", "Bearer 7")])
        return await deliver(
            Request("POST", url, headers), io.BytesIO(body), check, self.fetch, self.send, jar
        )


async def verdict_for(copy, *pages, **options):
    return (await Site(*map(html, pages), html("Thanks")).deliver(copy, **options)).verdict


async def test_only_listed_tokens_are_refreshed_and_the_length_follows():
    hidden = "".join(f"<input type=hidden name={name} value={{0}}>" for name in ("_token", "own", "version"))
    site = Site(html(form(hidden.format("new+1"))), html("Thanks"))
    await site.deliver(form(hidden.format("a")), b"note=%7e&_token=a&own=a&version=a", tokens=["own"])
    [(request, body)] = site.sent
    assert body == b"note=%7e&_token=new%2B1&own=new%2B1&version=a"
    assert request.headers.content_length == len(body)


async def test_a_token_in_the_action_is_refreshed():
    site = Site(html(form(action="/save?a=%7e&_csrf=new")), html("Thanks"))
    await site.deliver(form(action="/save?a=%7e&_csrf=old"), url=f"{ACTION}?a=%7e&_csrf=old")
    assert site.sent[0][0].url == f"{ACTION}?a=%7e&_csrf=new"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<input name=day value=2020-01-05>", f"<input name=day value={date.today()}>"),
        ("<input name=trap1>", "<input name=trap2>"),
        ("<select name=s><option>a</select>", "<select name=s><option>new<option>a</select>"),
        ("<input type=hidden name=time value=1>", "<input type=hidden name=time value=2>"),
        ("<input name=size value=1>", "<input name=size value=9>"),
    ],
)
async def test_a_change_that_sending_cannot_overwrite_is_no_conflict(before, after):
    assert (await verdict_for(form(before), form(after), body=b"note=hi&size=9")).state == "done"


@pytest.mark.parametrize("control", ["<input name=number value={}>", "<input name=trap{} value=keep>"])
async def test_what_changes_on_every_load_is_no_conflict(control):
    pages = [form("<input name=size>" + control.format(load)) for load in range(4)]
    assert (await verdict_for(*pages, body=b"note=hi&size=1&trap0=keep")).state == "done"


@pytest.mark.parametrize(
    ("before", "after", "theirs"),
    [
        ("<input type=checkbox name=x>", "<input type=checkbox name=x checked>", ("on",)),
        ("<input name=x value=1>", "<input name=x>", ()),
        ("<input name=x value=1><input name=y>", "<input name=y>", ()),
        ("", "<input name=x value=added>", ("added",)),
        (
            "<input name=t value=Roof><input name=x value=2020-01-05>",
            f"<input name=t value=Roof><input name=x value={date.today()}>",
            (str(date.today()),),
        ),
    ],
)
async def test_a_changed_value_is_a_conflict_that_shows_theirs(before, after, theirs):
    verdict = await verdict_for(form(before), form(after), form(after), body=b"note=hi&x=1&y=")
    assert (verdict.state, verdict.sent, verdict.theirs) == ("conflict", False, (("x", theirs),))


async def test_names_that_share_a_digest_make_no_conflict_and_hide_none():
    seen = {}
    names = next(
        (seen[key], n) for n in map("f{}".format, count()) if seen.setdefault(key := digest(n), n) != n
    )
    controls = "<input name={} value=1><input name={} value='{}'>"
    for value in ("2", ""):
        page = form(controls.format(*names, value))
        assert (await verdict_for(page, page)).state == "done"
    changed = form(controls.format(*names, "3"))
    assert (await verdict_for(page, changed, changed)).theirs == ((names[1], ("3",)),)


@pytest.mark.parametrize(("left", "state"), [((1, 3), "conflict"), ((2, 3), "done"), ((0, 1, 2), "done")])
async def test_a_row_is_not_mistaken_for_its_neighbour(left, state):
    def rows(*ids):
        return ANN + "".join(form(f"<input type=hidden name=id value={each}>", "") for each in ids)

    assert (await verdict_for(rows(1, 2, 3), rows(*left), body=b"note=hi&id=2")).state == state


@pytest.mark.parametrize(
    ("before", "after", "cookies", "confirm"),
    [
        (ANN, ANN, f"{COOKIES}; _ga=GA1.2.99999999; notice=something-new", None),
        (ANN, ANN.replace("Ann", "Ann (3)"), COOKIES, None),
        (ANN, ANN.replace("Ann", "Bob"), COOKIES, "other_sign_in"),
        ("<a href=/login>Enter</a>", ANN, COOKIES, "other_sign_in"),
        ("<a href=/login>Enter</a>", "<a href=/login>Enter</a>", "session=9876543210", None),
        ("", "", "session=9876543210", "signed_in_again"),
        ("", "", "", "signed_in_again"),
    ],
)
async def test_it_asks_first_when_the_sign_in_may_differ(before, after, cookies, confirm):
    verdict = await verdict_for(form(header=before), form(header=after), cookies=cookies)
    assert (verdict.confirm, verdict.sent) == (confirm, confirm is None)


@pytest.mark.parametrize(
    ("replies", "state"),
    [
        ([html("Thanks")], "done"),
        ([Response(204)], "done"),
        ([redirect(303, "/edit"), html(form())], "done"),
        ([redirect(302, "/post"), html("<h1>News</h1><form><input type=password name=p></form>")], "done"),
        ([html(form())], "refused"),
        ([html("No", 422)], "refused"),
        ([redirect(307, "/v2"), html("No", 403)], "refused"),
        ([html("Who?", 401)], "needs-sign-in"),
        ([redirect(302, "https://id.example.org/oauth2/authorize"), html("Your address?")], "needs-sign-in"),
        (
            [redirect(302, "/login"), FetchError(FailureKind.DNS_ERROR, "No such host", sent=False)],
            "needs-sign-in",
        ),
        ([html("Oops", 500)], "unknown"),
        ([html("Busy", 503)], "unknown"),
        ([redirect(302, "/next"), html("Missing", 404)], "unknown"),
        ([redirect(301, "/save/"), html("Hello")], "unknown"),
        (
            [redirect(302, "/next"), FetchError(FailureKind.CONNECTION_REFUSED, "Refused", sent=False)],
            "unknown",
        ),
        ([redirect(302, "/loop") for _ in range(30)], "unknown"),
        ([FetchError(FailureKind.CONNECTION_TERMINATED, "Cut")], "unknown"),
    ],
)
async def test_the_reply_decides_the_state(replies, state):
    site = Site(*replies)
    verdict = (await site.deliver()).verdict
    assert (verdict.state, verdict.sent, verdict.checked, len(site.sent)) == (state, True, False, 1)
    assert "saved" not in verdict.note


@pytest.mark.parametrize(
    "replies",
    [
        [FetchError(FailureKind.CONNECTION_TERMINATED, "Cut")],
        [html("Busy", 503)],
        [html(form()), FetchError(FailureKind.CONNECTION_REFUSED, "Refused", sent=False)],
    ],
)
async def test_a_failure_before_anything_is_sent_is_left_for_a_retry(replies):
    with pytest.raises(FetchError) as failure:
        await Site(*replies).deliver(form())
    assert failure.value.sent is False


async def test_the_verdict_says_whether_its_page_can_be_fetched_again():
    sites = Site(html("Thanks")), Site(redirect(303, ACTION), html("Thanks"))
    assert [(await site.deliver()).verdict.page_by_get for site in sites] == [False, True]


async def test_a_broken_form_page_stops_the_form():
    verdict = (await Site(html("Oops", 500)).deliver(form())).verdict
    assert (verdict.state, verdict.sent) == ("failed", False)


async def test_redirects_carry_new_cookies_and_no_secret_to_another_site():
    line = "session=renewed; Domain=example.com; Path=/"
    site = Site(
        redirect(307, "/v2", ("Set-Cookie", line)), redirect(302, "https://example.org/é"), html("Thanks")
    )
    delivery = await site.deliver()
    _, (repeated, body), (foreign, _) = site.requests
    assert (repeated.method, body, repeated.headers.get("cookie")) == ("POST", b"note=hi", "session=renewed")
    assert (foreign.method, foreign.url, foreign.headers) == ("GET", "https://example.org/%E9", Headers())
    assert (delivery.url, delivery.set_cookies, len(site.sent)) == (foreign.url, [(ACTION, line)], 1)


async def test_a_page_on_another_host_of_the_site_is_checked_with_its_own_cookies():
    url = "https://api.example.com/save"
    site = Site(html(form(action=url)), html("Thanks"))
    jar = [Cookie("session", "0123456789", "www.example.com")]
    assert (await site.deliver(form(action=url), cookies="", url=url, jar=jar)).verdict.state == "done"
    assert [request.headers.get("cookie") for request, _ in site.requests] == [COOKIES, ""]


async def test_a_result_too_large_to_inspect_arrives_whole():
    async def pieces():
        for index in count():
            if index * 1_000_000 > MAX_PAGE_BYTES * 1.3:
                return
            yield b"%d" % (index % 10) * 1_000_000

    delivery = await Site(Response(200, Headers([("Content-Type", "text/html")]), pieces())).deliver()
    assert await read_body(delivery.response.body, 1 << 25) == await read_body(pieces(), 1 << 25)


async def test_a_live_form_is_concluded_from_its_first_reply():
    request, site = Request("POST", ACTION, Headers([("Content-Type", URLENCODED)])), Site(html("Thanks"))
    delivery = await conclude(request, redirect(302, "/done"), None, site.fetch)
    assert (delivery.verdict.state, await read_body(delivery.response.body, 99)) == ("done", b"Thanks")
    again = await conclude(request, html(form()), None, site.fetch, io.BytesIO(b"note=hi"))
    assert again.verdict.state == "refused"
