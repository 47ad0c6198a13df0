import json

import pytest

from artour_core.hypertext.outages import Reply, impostor_for, is_sent_to_sign_in, notice_in

PROSE = "<p>" + "Keep the green buoy to starboard until the leading lights are in line. " * 6
MENU = "".join(f"<li><a href=/{number}>Berth {number}</a>" for number in range(30))
TEMPLATES = {
    "marked": "<title>Wick</title><header><h1>Ports</h1></header><nav>" + MENU + "</nav><main>{}</main>",
    "unmarked": "<title>Wick</title><h1><a href=/>Ports</a></h1><ul>" + MENU + "</ul><div>{}</div>",
    "bare": "<title>Wick</title>{}",
}
SIGN_IN = "<title>Kirjaudu</title><form method=post><input name=u><input type=password name=p></form>"


def html(body, url="http://port.test/wick"):
    return Reply(url, "text/html; charset=utf-8", body.encode())


def data(value):
    return Reply("http://port.test/tides", "application/json", json.dumps(value).encode())


def proof(old, new):
    found = impostor_for(old, new)
    return found and found.proof


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<h1>Down for maintenance</h1>", "plain"),
        ("<h1>Jotain meni pieleen</h1><p>Viite 8f3a", "possible"),
        ("<p>Συγγνώμη, η σελίδα /wick δεν είναι διαθέσιμη.", "possible"),
        ("<h1>Warnings</h1><p>None in force.", None),
        ("<h1>Notices</h1><p>" + "Dredging goes on in the outer harbour until May. " * 6, None),
    ],
)
def test_a_notice_is_told_from_news_in_any_language(template, content, expected):
    old, new = html(template.format(f"<h1>Warnings</h1>{PROSE}")), html(template.format(content))
    assert proof(old, new) == expected
    assert proof(new, old) is None


def test_a_bare_notice_does_not_pass_by_naming_its_site():
    old = html(f"<title>Ports</title><nav>{MENU}</nav><h1>Ports</h1>{PROSE}")
    assert proof(old, html("<title>Ports</title><h1>Ports</h1>Suljettu")) == "possible"
    assert proof(old, html("<title>Huolto</title>Suljettu")) == "likely"


def test_a_page_with_no_heading_may_lose_one_of_its_items():
    items = [f"{PROSE} {number}" for number in range(4)]
    assert proof(html("".join(items)), html("".join(items[1:]))) is None


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"error": "slow down"}, "plain"),
        ({"virhe": "liikaa"}, "possible"),
        ({"tides": []}, None),
        ({}, None),
    ],
)
def test_data_that_reports_an_error_is_told_from_data_that_is_empty(value, expected):
    assert proof(data({"tides": list(range(99))}), data(value)) == expected


def test_only_a_redirect_from_another_page_makes_a_sign_in_form_an_impostor():
    form = html(SIGN_IN, "https://port.test/portal")
    asked = "http://port.test/wick", "http://port.test/portal/", "http://port.test/login"
    assert [is_sent_to_sign_in(url, form) for url in asked] == [True, False, False]


def test_a_check_for_cookies_is_a_notice_unless_the_reader_has_a_choice():
    script = "<script>document.cookie = 'pass=' + answer(); location.reload()</script>"
    assert "sets a cookie" in notice_in(html(script))
    assert not notice_in(html(f"{script}<button>Suomeksi</button>")) and not notice_in(html(script + PROSE))
