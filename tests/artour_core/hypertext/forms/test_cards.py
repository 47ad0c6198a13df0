"""Every card number here is one that payment processors publish for tests."""

import io
import json
from urllib.parse import urlencode

import pytest

from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.forms.secrets import names_to_note, secret_in
from artour_core.hypertext.forms.spans import CHUNK_BYTES
from artour_core.hypertext.forms.submissions import parse_submission

URL = "https://example.com/"
URLENCODED = "application/x-www-form-urlencoded"
VISA = "4111111111111111"


def secret(body, controls="", content_type=URLENCODED, noted=()):
    form = parse_page(f"<form>{controls}".encode(), "text/html", URL).forms[0] if controls else None
    submission = parse_submission("POST", URL, content_type, io.BytesIO(body.encode()))
    return secret_in(submission, form, lambda name: name in noted)


def kinds_everywhere(name, value):
    """As a form, a form that cannot be parsed, JSON under two types, JSON in a field, and an address."""
    pairs, text = urlencode({"a": "b", name: value}), json.dumps({"a": [{name: value}]})
    found = [
        secret(pairs),
        secret(pairs, content_type=""),
        secret(text, content_type="application/json"),
        secret(text),
        secret(urlencode({"data": text})),
        secret_in(parse_submission("GET", f"{URL}?{pairs}"), None),
    ]
    return {each and each.kind for each in found}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("x", number) for number in (VISA, "5555555555554444", "2223003122003222", "6011111111111117")),
        *(("x", number) for number in ("3566002020360505", "6200000000000005", "36227206271667")),
        ("x", "3782 822463 10005"),
        ("x", "4242-4242-4242-4242"),
        ("order[notes]", "Please charge 4242 4242 4242 4242 12/29, thanks."),
        ("message", f"My card:\n{VISA}."),
        ("payment[cardNumber]", "4242 4242 4242 4241"),
        ("cvv2", "737"),
        ("card[security_code]", "7373"),
    ],
)
def test_a_card_is_found_by_its_value_or_its_name_in_any_kind_of_request(name, value):
    assert kinds_everywhere(name, value) == {"card"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", "490154203237518"),
        ("x", "352099001761481"),
        ("x", "4242424242424241"),
        ("x", "1234567812345670"),
        ("x", "+36227206271667"),
        ("x", "9400 4242 4242 4242 4242 00"),
        ("x", "4242 4242 4242 4242 4242"),
        ("x", "411-1111111-111111"),
        ("x", f"0.{VISA}"),
        *((name, VISA) for name in ("orderNumber", "tracking_no", "imei", "phone", "id")),
        ("note", f"Where is order #{VISA}?"),
        ("library_card_number", "21234000123456"),
        ("card", "12"),
        ("cvc", "inserted"),
    ],
)
def test_other_numbers_are_no_cards(name, value):
    assert kinds_everywhere(name, value) == {None}


@pytest.mark.parametrize(
    ("controls", "body", "expected"),
    [
        ("<input name=x autocomplete='billing cc-number'>", "x=4111", "card"),
        ("<input name=x type=password autocomplete=cc-csc>", "x=737", "card"),
        ("<input name=x autocomplete=cc-csc><input name=y>", "x=&y=1", None),
        ("<label>Security code <input name=x></label>", "x=737", "card"),
        ("<label>Tracking number <input name=x></label>", f"x={VISA}", None),
        (f"<textarea name=x>Test with {VISA}</textarea>", f"x=Always+test+with+{VISA}", None),
        ("", "cc1=4242&cc2=4242&cc3=4242&cc4=4242", "card"),
        ("", "a=4242&b=4242&c=4242&d=4242", None),
    ],
)
def test_the_form_says_which_fields_are_a_cards(controls, body, expected):
    found = secret(body, controls)
    assert (found and found.kind) == expected


def test_a_name_that_the_site_has_given_to_a_card_control_is_remembered():
    noted = names_to_note(b"<template><input name=z autocomplete=cc-csc></template>")
    assert secret("z=737", noted=noted).kind == "card" and not secret("z=737")


@pytest.mark.parametrize("content_type", [URLENCODED, "text/plain", "application/xml"])
@pytest.mark.parametrize("body", [f"Charge {VISA} please\r\n", "<pay><cvv>737</cvv></pay>"])
def test_prose_and_xml_are_searched_under_any_type(body, content_type):
    assert secret(body, content_type=content_type).kind == "card"


def test_a_number_across_two_chunks_is_found():
    assert secret(f'{{"a":"{"x" * (CHUNK_BYTES - 15)} {VISA}"}}', content_type="application/json")


def test_all_but_the_secrets_can_be_shown_again():
    controls = "<input type=hidden name=t><input name=n><input name=cvc><input type=password name=p>"
    controls += "<label>Note <textarea name=m></textarea></label>"
    found = secret(f"t=token&n={VISA}&cvc=737&p=tide&m=Use+{VISA}+today", controls)
    assert found.typed == (("Note", "Use •••• today"),)
