import io

import pytest

from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.forms.secrets import names_to_note, secret_in
from artour_core.hypertext.forms.spans import CHUNK_BYTES
from artour_core.hypertext.forms.submissions import parse_submission

URL = "https://example.com/"
URLENCODED = "application/x-www-form-urlencoded"


def has_password(submission, form):
    secret = secret_in(submission, form)
    return bool(secret and secret.kind == "password")


def submission(body, content_type=URLENCODED, url=URL):
    return parse_submission("POST", url, content_type, io.BytesIO(body.encode()))


@pytest.mark.parametrize(
    ("controls", "body", "expected"),
    [
        ("<input type=password name=x>", "x=1", True),
        ("<input type=password name=x><input name=y>", "x=&y=1", False),
        ("<input name=x autocomplete=current-password>", "x=1", True),
        ("<input name=x autocomplete=one-time-code>", "x=1", True),
        ("<input name=password>", "password=1", True),
        ("<input type=password><input type=hidden name=pw>", "pw=1", True),
        ("<input name=y>", "y=1&newPassword=1", True),
        ("<input name=pass><input type=checkbox name=reset_password>", "pass=yes&reset_password=on", False),
    ],
)
def test_a_known_form_says_which_fields_are_passwords(controls, body, expected):
    [form] = parse_page(f"<form>{controls}".encode(), "text/html", URL).forms
    assert has_password(submission(body), form) is expected


@pytest.mark.parametrize(
    "body",
    ["wpPassword=1", "user%5Bpassword%5D=1", "pwd=1", "PASS=1", "pass1=1", "u=a&p=1", 'data={"pin":1}'],
)
def test_names_give_away_a_password_when_the_page_is_unknown(body):
    assert has_password(submission(body), None)


@pytest.mark.parametrize(
    "body", ["passenger=1&passport=2&compass=3&shipping=4", "p=2", "password=", "note=password"]
)
def test_ordinary_fields_are_not_passwords(body):
    assert not has_password(submission(body), None)


@pytest.mark.parametrize("content_type", ["application/json", "text/plain", URLENCODED])
def test_json_is_searched_at_any_depth_and_under_any_type(content_type):
    padding = "x" * (CHUNK_BYTES - 20)
    assert has_password(submission(f'{{"a":"{padding}","b":[{{"password" : "1"}}]}}', content_type), None)
    assert not has_password(submission('{"a":"b","pass":true,"pin":""}', content_type), None)


@pytest.mark.parametrize("field", ["a=1&{}=x", '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\nx'])
def test_a_form_that_could_not_be_parsed_is_still_searched(field):
    assert has_password(submission(field.format("user%5Bpassword%5D"), ""), None)
    assert not has_password(submission(field.format("note"), ""), None)


def test_a_password_in_the_address_counts():
    assert has_password(submission("a=1", url=f"{URL}?password=1"), None)


@pytest.mark.parametrize(
    ("query", "expected"),
    [("pin=110001", False), ("pass=stelvio", False), ("user=kim&pin=1234", True), ("pwd=1", True)],
)
def test_an_everyday_word_in_a_link_is_a_password_only_beside_a_user(query, expected):
    assert has_password(parse_submission("GET", f"{URL}?{query}"), None) is expected


def test_unusual_names_are_found_wherever_the_markup_is():
    source = b"""<input name="a[b]" type="password"><template><INPUT TYPE=Password NAME=c></template>
        <input type='password' name='pwd'><input data-type=password name=d><input type=password>"""
    assert names_to_note(source) == {"a[b]", "c"}
