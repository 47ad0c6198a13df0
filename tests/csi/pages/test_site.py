import re
import tomllib
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from artour import UserError

HOME = "http://artour.web.express"
BROWSER = {"User-Agent": "Mozilla/5.0"}


def post(csi, path, fields, origin=HOME, token=None):
    if token is None:
        token = re.search(r'name="_token" value="(\w+)"', csi.navigate(f"{HOME}/").text)[1]
    body = urlencode({"_token": token, "_back": "/HTEP/", **fields}, doseq=True).encode()
    return csi.submit(HOME + path, body, {"Origin": origin} if origin else {})


def message_after(csi, reply):
    return re.search(r'id="message"[^>]*>(.*?)</p>', csi.navigate(HOME + reply.headers["Location"]).text)[1]


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("path", ["/", "/HTEP/", "/HTEP/?queue=refresh&page=99", "/settings/"])
def test_pages_are_served_with_their_guards_and_no_outside_asset(csi, scheme, path):
    reply = csi.navigate(f"{scheme}://artour.web.express{path}")
    assert reply.status == 200
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert set(re.findall(r'(?:src|<link [^>]*href)="(/[^/]|[^/])', reply.text)) == {"/s"}


@pytest.mark.parametrize(
    ("path", "status"),
    [("/nothing", 404), ("/HTEP/?show=x", 400), (f"/HTEP/{10**30}", 400)],
)
def test_a_wrong_address_gets_a_page_that_says_so(csi, path, status):
    reply = csi.navigate(HOME + path)
    assert reply.status == status and "<h1>" in reply.text


@pytest.mark.parametrize(
    "forgery",
    [
        {"origin": None},
        {"origin": "null"},
        {"origin": "http://other.web.express"},
        {"origin": "https://artour.web.express"},
        {"token": ""},
        {"token": "é" * 32},
    ],
)
def test_state_changes_only_with_the_token_and_the_exact_origin(csi, forgery):
    assert post(csi, "/do/link.set_mode", {"mode": "offline"}, **forgery).status == 403
    assert csi.navigate(f"{HOME}/do/link.set_mode?mode=offline").status == 405
    assert csi.call("link.status")["mode"] == "sync"
    assert post(csi, "/do/link.set_mode", {"mode": "offline"}).status == 303
    assert csi.call("link.status")["mode"] == "offline"


@pytest.mark.parametrize("referrer", [{}, {"Referer": "http://artour.web.express.other.test/"}])
def test_another_site_cannot_load_a_page_as_a_subresource(csi, referrer):
    for path in ("/HTEP/", "/events", "/static/live.js"):
        assert csi.fetch(HOME + path, headers={**BROWSER, **referrer}).status == 403


def test_a_result_opens_only_by_the_link_on_our_page(csi, origin):
    csi.call("queue.add", urls=[origin.serve("/a", "<title>A</title>")])
    (entry,) = csi.wait_for_states("done")
    link = re.search(r'"(/HTEP/\d+/open\?key=\w+)"', csi.navigate(f"{HOME}/HTEP/").text)[1]
    assert csi.navigate(f"{HOME}/HTEP/{entry['id']}/open").status == 403
    assert csi.navigate(HOME + link.replace(str(entry["id"]), "9999", 1)).status == 403
    assert csi.navigate(HOME + link).status == 303


def test_an_action_returns_to_our_own_page_with_its_error(csi):
    reply = post(csi, "/do/queue.add", {"urls": "<b>no such thing", "_back": "//other.test/"})
    assert not urlsplit(reply.headers["Location"]).netloc
    assert "&lt;b&gt;no such thing&#39; is not a Web address" in message_after(csi, reply)


def test_a_bulk_action_spares_what_was_queued_after_the_page_was_drawn(csi):
    urls = [f"https://site.test/{name}" for name in ("old-1", "other", "old-2", "old-3")]
    ids = [entry["id"] for entry in csi.call("queue.add", urls=urls, hold=True)]
    assert "Tick some" in message_after(csi, post(csi, "/HTEP/many/delete", {}))
    reply = post(csi, "/HTEP/many/delete", {"all_up_to": ids[2], "search": "OLD"})
    assert message_after(csi, reply) == "2 entries deleted."
    assert [entry["id"] for entry in csi.entries()] == [ids[1], ids[3]]


def test_the_proxys_own_address_gives_set_up_and_nothing_of_the_users(csi):
    def get(path, **headers):
        try:
            request = Request(f"http://127.0.0.1:{csi.port}{path}", headers=headers)
            return build_opener(ProxyHandler({})).open(request).read().decode()
        except HTTPError as error:
            return error.code

    assert f"http://127.0.0.1:{csi.port}/proxy.pac" in get("/") and "_token" not in get("/")
    assert f"PROXY 127.0.0.1:{csi.port}" in get("/proxy.pac")
    assert get("/HTEP/") == get("/events") == 404
    assert get("/", Host="rebound.test") == 421


def test_settings_apply_at_once_and_only_changes_are_written(csi):
    fields = {
        "stand_in": "204",
        "listen": f"127.0.0.1:{csi.port}",
        "passthrough": "a.test,\r\n\r\nb.test\r\n",
    }
    assert message_after(csi, post(csi, "/settings/save", fields)) == "Saved."
    saved = tomllib.loads((csi.data / "settings.toml").read_text())["csi"]
    assert saved["passthrough"] == ["a.test", "b.test"] and "listen" not in saved
    csi.cut()
    assert csi.navigate("https://site.test/quiet").status == 204
    csi.wait_for_states("queued")
    csi.call("settings.change", changes={"stand_in": "page", "passthrough": []})


@pytest.mark.parametrize(
    ("path", "back", "fields"),
    [
        ("/settings/save", "/settings/", {"passthrough": "not/a/host", "cache_mb": "4321"}),
        ("/meter/profile", "/meter/", {"name": "my boat", "price_per_mb": "6.25"}),
    ],
)
def test_a_form_that_is_refused_comes_back_as_it_was_typed(csi, path, back, fields):
    reply = post(csi, path, {"_back": back, "is_new": "", **fields})
    assert reply.status == 400 and 'role="alert"' in reply.text
    assert all(re.search(f'[">]{typed}["<]', reply.text) for typed in fields.values())
    assert f'data-here="{back}"' in reply.text and f'href="{path}' not in reply.text


def test_an_error_page_names_no_command_and_leads_on(csi):
    text = csi.navigate(f"{HOME}/HTEP/99999").text
    assert "<p>There is no entry 99999.</p>" in text and 'href="/HTEP/">Go to Queue' in text
    assert "`&lt;b&gt;`" not in (said := message_after(csi, post(csi, "/do/queue.add", {"urls": "`<b>` x"})))
    assert "<code>&lt;b&gt;</code>" in said


@pytest.mark.parametrize(
    ("path", "fields", "said"),
    [
        ("/settings/save", {"cache_mb": "0"}, "“0” will not do. Give a whole number of 1 or more. Nothing"),
        ("/settings/save", {"images": "big"}, "“big” will not do. Choose one of those that are offered."),
        ("/do/meter.allow_more", {"mb": "lots"}, "“lots” will not do. Give a number.<"),
        (
            "/do/queue.configure",
            {"attributes.coherency_s": "-1"},
            "“-1” will not do. Give a whole number of 0",
        ),
    ],
)
def test_a_bad_value_is_refused_on_a_page_in_plain_words(csi, path, fields, said):
    reply = post(csi, path, fields)
    assert said in (csi.navigate(HOME + reply.headers["Location"]) if reply.status == 303 else reply).text


def test_a_bad_setting_changes_nothing_and_a_password_is_never_shown(csi):
    with pytest.raises(UserError, match="cache_mb"):
        csi.call("settings.change", changes={"notify": False, "cache_mb": 0})
    assert csi.call("settings.show")["notify"] is True
    assert "Restart" in message_after(csi, post(csi, "/settings/save", {"password": "hunter22"}))
    text = csi.navigate(f"{HOME}/settings/").text
    assert "hunter22" not in text
    assert all(f'id="{name}-hint"' in text for name in csi.call("settings.show")), "every setting is there"


@pytest.mark.parametrize(
    "changes",
    [
        {"direct": ["10.0.0.300"]},
        {"passthrough": ["10.0.0"]},
        {"listen": "127.0.0.300:80"},
        {"cache_mb": 10**19},
    ],
)
def test_a_value_that_can_only_be_a_slip_is_refused(csi, changes):
    with pytest.raises(UserError, match=r"not an address|too large"):
        csi.call("settings.change", changes=changes)


def test_the_command_takes_a_value_as_it_prints_it(csi):
    printed = csi.run("settings", "direct").stdout
    assert csi.run("settings", "direct", "[]").stdout == "direct = []\n"
    assert csi.run("settings", "direct", printed.partition(" = ")[2]).stdout == printed
    assert csi.run("settings", "stand_in", '"page"').stdout == 'stand_in = "page"\n'
