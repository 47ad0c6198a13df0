"""Promises that hold for every well-formed input, each judged by something other than the code that keeps it."""

import asyncio
import email
import io
from urllib.parse import parse_qsl, urlencode

from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.forms.filling import Rewrite, fill, untouched_values
from artour_core.hypertext.forms.pages import URLENCODED, parse_page
from artour_core.hypertext.forms.revising import with_texts
from artour_core.hypertext.forms.submissions import parse_submission
from tests.wire_protocol.conftest import Pair
from wire_protocol.http import body_of, read_body
from wire_protocol.messages import REF_BYTES, name_of
from wire_protocol.streams import Priority
from wire_protocol.transfer import Base, BodyWriter, receive_body

URL = "https://site.test/"
NAMES = st.sampled_from(["a", "b", "c d"])
VALUES = st.text('xé😀&=+%"\n -')
BODIES = st.builds(lambda run, count: run * count, st.binary(max_size=300), st.integers(0, 40))


class Held(dict):
    find = dict.get


@given(
    st.lists(
        st.tuples(BODIES, BODIES, st.sampled_from(["held", "lost", "damaged"]), st.sampled_from(Priority))
    ),
    st.lists(st.none() | st.integers(0, 2048)),
)
def test_bodies_that_cross_together_arrive_exact_whatever_the_cuts_and_the_state_of_their_bases(bodies, cuts):
    async def cross():
        pair, work = Pair(), []
        for news, base, state, priority in bodies:
            near, far = pair.open(priority)
            ref = name_of(base)[:REF_BYTES]
            held = Held({ref: {"held": base, "lost": None, "damaged": base[::-1]}[state]})
            work.append(BodyWriter(far, [Base(ref, base)]).write_all(body_of(base + news)))
            work.append(read_body(receive_body(near, held), 2**20))
        return (await pair.settle(*work, cuts=cuts))[1::2]

    assert asyncio.run(cross()) == [base + news for news, base, *_ in bodies]


def as_multipart(pairs):
    parts = (
        f'--#\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n' for name, value in pairs
    )
    return "".join(parts) + "--#--\r\n"


def from_multipart(body):
    message = email.message_from_bytes(b'Content-Type: multipart/form-data; boundary="#"\r\n\r\n' + body)
    return [
        (part.get_param("name", header="content-disposition"), part.get_payload(decode=True).decode())
        for part in message.get_payload()
    ]


FORMATS = [
    (URLENCODED, urlencode, lambda body: parse_qsl(body.decode(), keep_blank_values=True)),
    ('multipart/form-data; boundary="#"', as_multipart, from_multipart),
]


@given(st.sampled_from(FORMATS), st.lists(st.tuples(NAMES, VALUES)), st.dictionaries(NAMES, st.lists(VALUES)))
def test_another_parser_finds_the_edits_in_a_rebuilt_form_and_the_rest_in_its_order(form, pairs, edits):
    content_type, write, read = form
    pairs = [(name, value.replace("\n", "\r\n")) for name, value in [("kept", "1"), *pairs]]
    sent = parse_submission("POST", URL, content_type, io.BytesIO(write(pairs).encode()))
    found = read(b"".join(with_texts(sent, edits).chunks()))
    assert [pair for pair in found if pair[0] not in edits] == [
        pair for pair in pairs if pair[0] not in edits
    ]
    for name, values in edits.items():
        assert [value for each, value in found if each == name] == [v.replace("\n", "\r\n") for v in values]


@given(st.lists(st.tuples(st.sampled_from(["checkbox", "text"]), st.sampled_from("xyz"), st.booleans())))
def test_controls_that_share_a_name_submit_again_what_they_submitted(controls):
    markup = "".join(f"<input type={kind} name=a value={value} checked>" for kind, value, _ in controls)
    values = [
        value if kind == "checkbox" else f"typed {place}"
        for place, (kind, value, is_ticked) in enumerate(controls)
        if is_ticked or kind == "text"
    ]
    page = parse_page(f"<form>{markup}".encode(), "text/html", URL)
    fill(rewrite := Rewrite(page), page.forms[0], {"a": values})
    again = untouched_values(parse_page(*rewrite.result(), URL).forms[0])
    assert sorted(again.get("a", [])) == sorted(values)
