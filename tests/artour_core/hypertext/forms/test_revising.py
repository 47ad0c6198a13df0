import io
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.forms.filling import Rewrite, fill, untouched_values
from artour_core.hypertext.forms.pages import URLENCODED, parse_page
from artour_core.hypertext.forms.policies import admit_editor
from artour_core.hypertext.forms.revising import EXTRA, REMOVE_FILE, Layout, rebase, revise
from artour_core.hypertext.forms.submissions import parse_submission

URL = "https://site.test/form"
PAGE = """<table>\r\n<form method=post><tr><td>😀<INPUT NAME=a value='old'/><input name=a disabled>
<textarea name=b>old\r\n</textarea><select name=c><option selected>x<option value=y>Y</select>
<input type=checkbox name=d checked><input name=e disabled></table>"""


def form_of(source):
    return parse_page(source.encode(), "text/html; charset=utf-8", URL).forms[0]


def posted(pairs):
    return parse_submission("POST", URL, URLENCODED, io.BytesIO(urlencode(pairs).encode()))


def layout_of(submission):
    page = parse_page(PAGE.encode(), "text/html; charset=utf-8", URL)
    fill(rewrite := Rewrite(page), page.forms[0], submission.values)
    return Layout(submission, parse_page(*rewrite.result(), URL).forms[0])


def sent_by(layout):
    pairs = [(name, value) for name, values in layout.in_page.items() for value in values]
    return pairs + [(EXTRA + field.name, field.value) for field in layout.extras]


def test_values_are_put_into_a_badly_nested_form():
    layout = layout_of(
        posted([("a", '"><b>'), ("b", "\n</textarea>"), ("c", "y"), ("e", "enabled"), ("f", "added")])
    )
    assert untouched_values(layout.form) == {
        "a": ['"><b>'],
        "b": ["\n</textarea>"],
        "c": ["y"],
        "d": [],
        "e": ["enabled"],
    }
    assert [field.name for field in layout.extras] == ["f"]


@given(
    st.lists(
        st.tuples(st.sampled_from("abcdef"), st.sampled_from(["x", "y", "on", ""]) | st.text('é<&"\n 😀'))
    )
)
def test_saving_with_no_change_keeps_every_byte(pairs):
    layout = layout_of(original := posted(pairs))
    assert b"".join(revise(layout, posted(sent_by(layout))).chunks()) == b"".join(original.chunks())


def multipart(*parts):
    body = (
        b"".join(b'--X\r\ncontent-disposition:form-data; name="%s\r\n\r\n%s\r\n' % part for part in parts)
        + b"--X--\r\n"
    )
    return parse_submission("POST", URL, "multipart/form-data; boundary=X", io.BytesIO(body))


def test_only_the_edited_part_of_a_multipart_body_changes():
    file = b'f"; filename="a.bin"\r\nContent-Type: image/x-odd', bytes(range(256))
    original = multipart((b'b"', b"one\r\ntwo\nthree"), (b'g"', b"1"), file, (b'g"', b"2"), (b'a"', b"old"))
    layout = layout_of(original)
    revised = revise(
        layout, posted([(name, "new" if name == "a" else value) for name, value in sent_by(layout)])
    )
    before, after = (b"".join(each.chunks()).split(b"--X") for each in (original, revised))
    assert after[:-2] == before[:-2] and revised.values["a"] == ["new"]
    emptied = revise(layout, posted([*sent_by(layout), (REMOVE_FILE, "0")])).fields[2]
    assert (emptied.name, emptied.filename, emptied.content.length) == ("f", "", 0)


def test_a_fresh_form_gives_its_guards_and_the_other_change_but_not_what_the_user_typed():
    source = (
        "<form><input type=hidden name=rev value={}><input name=mine value={}><input name=theirs value={}>"
    )
    mine = posted({"rev": "1", "mine": "typed", "theirs": "old"})
    rebased = rebase(mine, form_of(source.format(1, "old", "old")), form_of(source.format(2, "new", "new")))
    assert rebased.values == {"rev": ["2"], "mine": ["typed"], "theirs": ["new"]}


@pytest.mark.parametrize(
    ("policy", "admitted"),
    [
        (
            "default-src 'none'; form-action 'self'",
            "default-src 'none'; script-src-elem 'nonce-N'; style-src-elem 'nonce-N'; img-src data:",
        ),
        ("script-src 'self' 'unsafe-inline'", "script-src 'self' 'unsafe-inline'"),
        (
            "script-src 'unsafe-inline' 'nonce-a'",
            "script-src 'unsafe-inline' 'nonce-a'; script-src-elem 'unsafe-inline' 'nonce-a' 'nonce-N'",
        ),
    ],
)
def test_a_policy_lets_in_the_editor_and_nothing_else(policy, admitted):
    assert admit_editor(policy, "N", "https://site.test/t") == f"{admitted}; connect-src https://site.test/t"
