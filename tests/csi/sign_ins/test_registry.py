"""Which requests are taken for one user's, and which never are."""

import base64
import json

import pytest

from csi.database import open_database
from csi.requests import ClientRequest
from csi.sign_ins.registry import SignIns
from tests.support.processes import NAVIGATION
from wire_protocol.http import Headers, Request, Response

URL = "https://site.test/page"
ALICE, BOB = "sid=alice-0123456789", "sid=bob-0123456789"


def token(**claims):
    parts = json.dumps({"alg": "HS256"}), json.dumps(claims), f"signature of {claims}"
    return ".".join(base64.urlsafe_b64encode(each.encode()).decode().rstrip("=") for each in parts)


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
        ("u=al; ARRAffinity=0123456789abcdef0", "u=al; ARRAffinity=fedcba9876543210f"),
        (f"t={token(sub='7', exp=1, jti='a')}", f"t={token(sub='7', exp=2, jti='b')}"),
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
        ("_gallery_session=alice", "_gallery_session=bob"),
        (f"t={token(sub='7')}", f"t={token(sub='8')}"),
        (f"t={token(sub='7', tenant=1)}", f"t={token(sub='7', tenant=2)}"),
        (f"t={token(sub='login', jti='7')}", f"t={token(sub='login', jti='8')}"),
        (f"t={token(exp=1)}", f"t={token(exp=2)}"),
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


@pytest.mark.parametrize("cookie", ["access_token=of-alice", f"t={token(sub='7')}"])
def test_a_token_that_a_script_keeps_counts_beside_the_sites_own_cookie(sign_ins, cookie):
    ask(sign_ins, "", [f"{ALICE}; HttpOnly; Path=/"])
    assert ask(sign_ins, f"{ALICE}; {cookie}").sign_in != ask(sign_ins, ALICE).sign_in


@pytest.mark.parametrize("way_out", [{}, {"sets": ["u=; Max-Age=0; Path=/"], "status": 302}])
def test_an_oddly_named_cookie_that_came_with_signing_in_counts_beside_a_visitors_id(sign_ins, way_out):
    visitor = "v=0123456789abcdef"
    ask(sign_ins, "", [f"{visitor}; HttpOnly; Path=/"])
    ask(sign_ins, visitor, ["u=7; Path=/"], method="POST", body=b"user=al&password=x")
    assert ask(sign_ins, f"{visitor}; u=7", **way_out).sign_in != ask(sign_ins, visitor).sign_in


def test_a_welcome_that_came_with_signing_in_may_go(sign_ins):
    ask(sign_ins, "", [f"{ALICE}; Path=/", "hello=al; Path=/"], method="POST", body=b"user=al&password=x")
    first = ask(sign_ins, f"{ALICE}; hello=al", ["hello=; Max-Age=0; Path=/"])
    assert first.sign_in == ask(sign_ins, ALICE).sign_in


@pytest.mark.parametrize("other", ["https://site.test/mail/", "https://mail.site.test/wiki/"])
def test_a_second_application_with_a_cookie_of_the_same_name_ends_nothing(sign_ins, other):
    wiki, shared = "https://site.test/wiki/", "sso_token=0123456789"
    ask(sign_ins, "", [f"{shared}; Domain=site.test; Path=/", ALICE], url=wiki)
    first = ask(sign_ins, f"{ALICE}; {shared}", url=wiki)
    ask(sign_ins, shared, ["sid=second-0123456789"], url=other, status=302)
    ask(sign_ins, f"sid=second-0123456789; {shared}", url=other)
    assert first.sign_in == ask(sign_ins, f"{ALICE}; {shared}", url=wiki).sign_in


def test_a_cookie_that_is_renewed_by_asking_for_that_stays_one_sign_in(sign_ins):
    first = ask(sign_ins, ALICE, ["sid=renewed-0123; Path=/"], "https://site.test/auth/refresh", "POST")
    assert first.sign_in == ask(sign_ins, "sid=renewed-0123").sign_in


def test_a_program_has_no_part_in_a_browsers_choice(sign_ins):
    sign_ins.choose(ask(sign_ins), chosen := ask(sign_ins, ALICE).sign_in)
    sign_ins.identify(program := ClientRequest.of(Request("GET", URL, Headers())))
    assert (ask(sign_ins).chosen, program.chosen) == (chosen, "")


def test_credentials_of_any_scheme_tell_users_apart_and_a_digests_nonce_does_not(sign_ins):
    def digest(user, nonce):
        return f'Digest username="{user}", nonce="{nonce}"'

    given = "Basic YTpi", "Basic YTpj", "Bearer a", "Bearer b", "Custom a", digest("a", 1), digest("b", 1)
    found = [ask(sign_ins, Authorization=each).sign_in for each in given]
    found += [ask(sign_ins, **{name: key}).sign_in for name in ("X-Api-Key", "X-Auth") for key in "ab"]
    found += [ask(sign_ins, Authorization=f"Bearer {token(sub=user, exp=1)}").sign_in for user in "78"]
    assert ask(sign_ins, Authorization=f"Bearer {token(sub='8', exp=2)}").sign_in == found[-1]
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
        {"url": "https://site.test/logout.php"},
        {"url": "https://site.test/index.php?action=logout"},
        {"url": "https://site.test/api/session", "method": "DELETE", "status": 204},
        {"method": "POST", "body": b"csrf=1&do=logout"},
        {"method": "POST", "status": 302, "body": b"username=bob&password=x"},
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
        {"method": "POST", "status": 302, "body": b"id=4&compass=270&event=logout"},
        {"url": "https://site.test/icons/logout.svg"},
        {"url": "https://site.test/search?q=logout"},
        {"method": "POST", "status": 302, "body": b"name=cook&password=x&password_confirmation=x"},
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
