import io
import random
import tracemalloc

import pytest
from python_multipart import parse_form

from artour_core.hypertext.forms.spans import CHUNK_BYTES, Span
from artour_core.hypertext.forms.submissions import MAX_FIELDS, parse_submission

URL = "https://example.com/save"
URLENCODED, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data; boundary=XyZ"
EVERY_BYTE = bytes(range(256))


def part(name, content, more=b""):
    return b'--XyZ\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n' % (name, more, content)


def parse(content_type, body, encoding="utf-8"):
    return parse_submission("POST", URL, content_type, io.BytesIO(body), encoding)


def rebuilt(submission):
    body = b"".join(submission.chunks())
    assert len(body) == submission.length
    return body


def test_changing_one_part_keeps_the_bytes_order_file_name_and_type_of_the_others():
    body = (
        part(b"note", b"one\r\ntwo\nthree\r\n")
        + part(b"tag", b"a")
        + part(b"site", b"old")
        + part(b"tag", b"b")
        + part(b"photo", EVERY_BYTE, b'; filename="a\\b %22c%22.bin"\r\ncontent-type: x/y; z=1')
        + b"--XyZ--\r\n"
    )
    submission = parse(MULTIPART, body)
    photo = submission.fields[-1]
    assert submission.values == {
        "note": ["one\ntwo\nthree\n"],
        "tag": ["a", "b"],
        "site": ["old"],
        "photo": [],
    }
    assert (photo.filename, photo.content_type) == ('a\\b "c".bin', "x/y; z=1")
    assert body[photo.content.offset :][: photo.content.length] == EVERY_BYTE
    assert rebuilt(submission.with_values({"site": "new\nsite"})) == body.replace(b"old", b"new\r\nsite")


@pytest.mark.parametrize(
    ("content_type", "before", "after"),
    [
        (URLENCODED, b"a=%7e+%2b&&flag&b=1&c=%FF", b"a=%7e+%2b&&flag&b=x%26+y&c=%FF"),
        ("text/plain", b"a=one\r\ntwo\r\nb=1\r\nc=\r\n", b"a=one\r\ntwo\r\nb=x& y\r\nc=\r\n"),
        ("application/json", b'{"b": 1}', b'{"b": 1}'),
    ],
)
def test_other_bodies_change_only_where_they_are_edited(content_type, before, after):
    assert rebuilt(parse(content_type, before).with_values({"b": "x& y"})) == after


def test_editing_a_get_form_changes_its_url():
    assert parse_submission("GET", f"{URL}?a=%7e&q=1").with_values({"q": "é"}).url == f"{URL}?a=%7e&q=%C3%A9"


def test_an_edit_goes_out_in_the_pages_encoding():
    submission = parse(URLENCODED, b"a=%93%FA%96%7B&b=").in_encoding("shift_jis")
    assert submission.values["a"] == ["日本"]
    assert rebuilt(submission.with_values({"b": "語😀"})) == b"a=%93%FA%96%7B&b=%8C%EA%26%23128512%3B"


def test_another_parser_reads_new_parts_as_they_were_meant():
    blank = parse(MULTIPART, b"--XyZ--\r\n")
    fields = [blank.text_field("a", "é"), blank.file_field("f", 'x"\r\n.bin', "x/y", Span.of(EVERY_BYTE))]
    texts, files = [], []
    parse_form(
        {"Content-Type": MULTIPART},
        io.BytesIO(rebuilt(blank.with_fields(fields))),
        texts.append,
        files.append,
    )
    assert [(each.field_name, each.value) for each in texts] == [(b"a", "é".encode())]
    assert [(each.file_name, each.file_object.getvalue()) for each in files] == [
        (b"x%22%0D%0A.bin", EVERY_BYTE)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_body_is_rebuilt_exactly(seed):
    chance = random.Random(seed)

    def noise():
        return b"".join(
            chance.choices([b"&", b"=", b"\r\n", b"--", b"Xy", b"%", b"\xff"], k=chance.randrange(30))
        )

    # The first boundary after the padding falls across the end of a chunk.
    contents = [b"p" * (CHUNK_BYTES - 62 + seed), noise(), noise()]
    preamble = chance.choice([b"", b"hi\r\n"])
    body = preamble + b"".join(part(b"n", each) for each in contents) + b"--XyZ--" + noise()
    submission = parse(MULTIPART, body)
    assert [b"".join(field.content.chunks()) for field in submission.fields] == contents
    assert rebuilt(submission) == body
    for content_type in (URLENCODED, "text/plain"):
        body = noise() + chance.choice([b"", b"\r\n"])
        assert rebuilt(parse(content_type, body)) == body


def test_a_large_file_is_never_held_in_memory(tmp_path):
    with (tmp_path / "body").open("w+b") as body:
        body.write(part(b"a", b"1") + part(b"f", b"", b'; filename="f"')[:-2])
        body.seek(100_000_000)
        body.write(b"\r\n--XyZ--\r\n")
        tracemalloc.start()
        submission = parse_submission("POST", URL, MULTIPART, body).with_values({"a": "22"})
        length = sum(map(len, submission.chunks()))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert length == submission.length == 100_000_012
    assert peak_bytes < 5_000_000


@pytest.mark.parametrize(
    ("content_type", "body", "cause"),
    [
        (MULTIPART, part(b"a", b"cut"), "does not end"),
        (MULTIPART, b"--XyZ\r\nno blank line\r\n--XyZ--", "headers"),
        (URLENCODED, b"a&" * MAX_FIELDS, "more than"),
    ],
    ids=["cut", "headers", "fields"],
)
def test_a_bad_body_is_refused_with_its_cause(content_type, body, cause):
    with pytest.raises(ValueError, match=cause):
        parse(content_type, body)


def test_a_value_cannot_smuggle_in_a_part():
    with pytest.raises(ValueError, match="boundary"):
        parse(MULTIPART, b"--XyZ--").text_field("a", "\n--XyZ\n")


@pytest.mark.parametrize("shift", range(3))
def test_a_long_escaped_text_is_read_whole_in_a_few_times_its_size(shift):
    body = b"text=" + b"x" * shift + b"%D0%BF%D1%80+" * 160_000
    tracemalloc.start()
    [field] = parse(URLENCODED, body).fields
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert field.value == "x" * shift + "пр " * 160_000 and peak < 8 * len(body)
