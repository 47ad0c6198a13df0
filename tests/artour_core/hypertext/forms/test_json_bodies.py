import io
import json

from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.forms.json_bodies import with_strings_as_fields
from artour_core.hypertext.forms.submissions import parse_submission

VALUES = st.recursive(
    st.text() | st.integers() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"{,', min_size=1), inner, max_size=3)
    ),
    max_leaves=8,
)


def read(data):
    return with_strings_as_fields(parse_submission("PUT", "https://a.example/", "text/x", io.BytesIO(data)))


@given(VALUES, st.text('a\n"\\潮'))
def test_changing_one_string_leaves_every_other_byte(rest, text):
    data = b'{"rest" : %s,\n "notes": [1.0, {"text": %s}]}'
    around = json.dumps(rest, ensure_ascii=False).encode()
    changed = read(data % (around, b'"old"')).with_values({"notes.1.text": text})
    assert b"".join(changed.chunks()) == data % (around, json.dumps(text).encode())


def test_what_is_no_json_or_has_two_strings_of_one_name_stays_whole():
    assert {read(data).kind for data in (b"<a/>", b'{"a": "1", "a": "2"}', b"[" * 100_000)} == {"opaque"}
