"""Which requests are taken for one user's, and which never are."""

import pytest

from csi.database import open_database
from csi.requests import ClientRequest
from csi.sign_ins.registry import SignIns
from tests.support.processes import NAVIGATION
from wire_protocol.http import Headers, Request, Response

URL = "https://site.test/page"
ALICE, BOB = "sid=alice-0123456789", "sid=bob-0123456789"


@pytest.fixture
async def sign_ins(tmp_path):
    db = await open_database(tmp_path)
    yield SignIns(db)
    await db.close()


def ask(sign_ins, cookie="", sets=(), url=URL, method="GET", status=200, body=b"", **fields):
    headers = Headers({**NAVIGATION, **({"Cookie": cookie} if cookie else {}), **fields}.items())
    request = ClientRequest.of(Request(method, url, headers))
    sign_ins.identify(request)
    sign_ins.observe_response(request, Response(status, Headers(("Set-Cookie", each) for each in sets)), body)
    return request


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{ALICE}; _ga=GA1.1", f"{ALICE}; _ga=GA1.2; _gid=x"),
        (f"{ALICE}; visits=1", f"{ALICE}; visits=2; basket=7"),
        (f"{ALICE}; csrftoken=aaaaaaaaaaaaaaaaaa", ALICE),
        ("u=al; theme=dark", "u=al; theme=light"),
    ],
)
def test_cookies_that_come_and_go_do_not_make_one_user_two(sign_ins, first, second):
    assert ask(sign_ins, first).sign_in == ask(sign_ins, second).sign_in != ""


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ALICE, BOB),
        (ALICE, ""),
        ("u=a", "u=b"),
        (f"{ALICE}; _ga=GA1.1.123456789.123456789", "_ga=GA1.1.123456789.123456789"),
        (f"{ALICE}; view=list", "view=list"),
        ("view=list", "view=list; App=secret"),
        ("logged_in=yes; App=one", "logged_in=yes; App=two"),
        (f"{ALICE}; user=alice", f"{ALICE}; user=bob"),
        (f"{ALICE}; remember_me=0123456789abcdef", "remember_me=0123456789abcdef"),
    ],
)
def test_cookies_that_may_be_anothers_are(sign_ins, first, second):
    assert ask(sign_ins, first).sign_in != ask(sign_ins, second).sign_in


def test_a_scripts_cookie_with_a_likely_name_may_change_beside_the_one_that_the_site_set(sign_ins):
    ask(sign_ins, "", [f"{ALICE}; HttpOnly; Path=/"])
    assert (
        len({ask(sign_ins, f"{ALICE}; tracker_session=visit-number-{each}").sign_in for each in "123"}) == 1
    )


def test_credentials_of_any_scheme_tell_users_apart_and_a_digests_nonce_does_not(sign_ins):
    def digest(user, nonce):
        return f'Digest username="{user}", nonce="{nonce}"'

    given = "Basic YTpi", "Basic YTpj", "Bearer a", "Bearer b", "Custom a", digest("a", 1), digest("b", 1)
    found = [ask(sign_ins, Authorization=each).sign_in for each in given]
    found += [ask(sign_ins, **{"X-Api-Key": key}).sign_in for key in "ab"]
    assert len({"", *found}) == len(found) + 1
    assert ask(sign_ins, Authorization=digest("a", 2)).sign_in == found[5]


def test_a_rotated_cookie_stays_one_sign_in_whose_delayed_requests_take_the_newest(sign_ins):
    first = ask(sign_ins, "sid=value-00001", ["sid=value-00002; Path=/"])
    second = ask(sign_ins, "sid=value-00002", ["sid=value-00003; Path=/"], method="POST", status=303)
    assert first.sign_in == second.sign_in == ask(sign_ins, "sid=value-00003").sign_in
    assert sign_ins.header_for(first.author, URL) == "sid=value-00003"


@pytest.mark.parametrize(
    "exchange",
    [
        {"sets": ["sid=; Max-Age=0; Path=/"]},
        {"sets": [f"{BOB}; Path=/"], "url": "https://site.test/login?as=bob"},
        {"sets": [f"{BOB}; Path=/"], "url": "https://site.test/auth/callback?code=1"},
        {"sets": [f"{BOB}; Path=/"], "method": "POST", "body": b'{"name": "bob", "password": "x"}'},
        {"sets": [f"{BOB}; Path=/"], "method": "POST", "status": 303, "url": "https://site.test/switch"},
        {"url": "https://site.test/logout", "status": 302},
        {"url": "https://site.test/login", "method": "POST", "status": 302, "body": b"user=bob&pass=x"},
    ],
)
def test_signing_in_or_out_ends_a_sign_in_even_if_its_cookie_stays(sign_ins, exchange):
    before = ask(sign_ins, ALICE, **exchange)
    assert sign_ins.has_ended("site.test", before.author) and not sign_ins.header_for(before.author, URL)
    assert before.sign_in not in (ask(sign_ins, ALICE).sign_in, ask(sign_ins, BOB).sign_in)


@pytest.mark.parametrize(
    "exchange",
    [
        {"url": "https://site.test/help/logout-problems"},
        {"sets": ["messages=saved; HttpOnly; Path=/"], "method": "POST", "status": 302},
        {"sets": ["notice=; Max-Age=0; Path=/"]},
        {"method": "POST", "status": 302, "body": b"text=The+password%3Dis+on+the+wall"},
        {"method": "POST", "status": 302, "url": "https://site.test/users/add", "body": b"password=new"},
    ],
)
def test_ordinary_work_ends_none(sign_ins, exchange):
    assert ask(sign_ins, ALICE, **exchange).sign_in == ask(sign_ins, ALICE).sign_in


def test_a_cookie_that_the_browser_would_refuse_is_not_mirrored(sign_ins):
    picture = {"Accept": "image/*", "Sec-Fetch-Mode": "no-cors", "Sec-Fetch-Dest": "image"}
    author = ask(
        sign_ins, ALICE, ["planted=1; SameSite=Lax"], **picture, **{"Sec-Fetch-Site": "cross-site"}
    ).author
    ask(
        sign_ins,
        ALICE,
        ["__Host-a=1; Secure; Path=/x", "__Secure-b=1", "c=1; SameSite=None", "fine=1; Path=/"],
    )
    assert sign_ins.header_for(author, URL) == f"{ALICE}; fine=1"
