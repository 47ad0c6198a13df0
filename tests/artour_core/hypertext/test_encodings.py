from urllib.parse import unquote_to_bytes

import pytest
import webencodings

from artour_core.hypertext.encodings import decode, decode_document, encode

TEXT = "①髙橋 €纊ё十═ā똠 é𠮷"
LEGACY = sorted(set(webencodings.LABELS.values()) - {"replacement", "utf-16le", "utf-16be"})


def test_text_is_encoded_as_chromium_encodes_a_form(csi, page, origin):
    for encoding in (
        "euc-jp",
        "shift_jis",
        "iso-2022-jp",
        "gbk",
        "gb18030",
        "big5",
        "euc-kr",
        "windows-1252",
    ):
        form = f"<form method=post accept-charset={encoding}><input name=a value='{TEXT}'><button>Go</button>"
        page.goto(origin.serve(f"/{encoding}", form))
        with page.expect_navigation():
            page.click("button")
        sent = origin.requests(f"/{encoding}", "POST")[0].body.removeprefix(b"a=")
        assert encode(TEXT, encoding) == unquote_to_bytes(sent.replace(b"+", b" ")), encoding


@pytest.mark.parametrize(
    ("encoding", "text"), [("euc-jp", "①髙橋"), ("gbk", "5 €"), ("iso-2022-jp", "a①髙b")]
)
def test_what_pythons_codecs_lack_comes_back_whole(encoding, text):
    assert decode(encode(text, encoding), encoding) == text


def test_every_encoding_that_a_form_may_name_is_known():
    assert {decode(encode("a😀", each), each) for each in LEGACY} == {"a😀", "a&#128512;"}


def test_a_byte_order_mark_overrules_the_label():
    assert decode_document("\ufeffé".encode("utf-16le"), "gbk") == ("é", "utf-16le")
