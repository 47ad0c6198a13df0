"""The protocol page is held to the code."""

import hashlib
import re
from pathlib import Path

import pytest

from wire_protocol import forms, greetings, messages
from wire_protocol.frames import FrameReader, Kind
from wire_protocol.header_reduction import MessageDecoder
from wire_protocol.http import Headers
from wire_protocol.preset import PRESET

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "protocol.md").read_text()
TAGGED = [*messages.Message.__subclasses__(), greetings.Hello, greetings.Welcome, greetings.Refusal]
RECORDS = [
    messages.Wanted,
    messages.Submission,
    forms.FormCheck,
    forms.Lifted,
    forms.Upload,
    forms.Seen,
    forms.SignIn,
    forms.Verdict,
]


def frames_in(label):
    blocks = re.findall(rf"```{label}\n(.*?)```", PAGE, re.DOTALL)
    return list(FrameReader().feed(bytes.fromhex("".join(blocks))))


@pytest.mark.parametrize("struct", TAGGED + RECORDS, ids=lambda struct: struct.__name__)
def test_every_message_has_its_tag_and_fields_in_order(struct):
    tag = f"| {struct.__struct_config__.tag} " if struct in TAGGED else ""
    fields = ", ".join(f"`{name}`" for name in struct.__struct_fields__) or "none"
    assert f"{tag}| `{struct.__name__}` | {fields} |" in PAGE


def test_every_frame_kind_has_its_number():
    assert [kind for kind in Kind if f"| {kind.value} | `{kind.name}` |" not in PAGE] == []


def test_the_preset_is_the_one_that_the_page_names():
    assert hashlib.sha256(PRESET).hexdigest() in PAGE


def test_the_greeting_example_decodes():
    hello = greetings.Hello(bytes(range(16)), [0, 1, 2], bytes.fromhex("aabbccdd"), b"", 0)
    assert [greetings.decode_greeting(frame) for frame in frames_in("greeting")] == [hello]


def test_the_message_examples_decode():
    decoder, fetch = (
        MessageDecoder(),
        messages.Fetch("GET", "https://a.example/", Headers([("cookie", "id=7")])),
    )
    assert [decoder.decode(frame.payload)[0] for frame in frames_in("message")] == [fetch] * 3


def test_the_body_example_decodes():
    description, data = frames_in("body")
    segment = MessageDecoder().decode(description.payload)[0]
    assert (data.payload, segment.size, segment.checks) == (b"hi", 2, hashlib.sha256(b"hi").digest()[-6:])
