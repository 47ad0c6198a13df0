import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.document import parse
from artour_core.hypertext.splice import body_offset, splice_into_body, splice_into_head

BAR = f'<div id="bar" title="{"-" * 1100}">Saved</div>'
SCRIPT = f'<script src="/s.js" title="{"-" * 1100}"></script>'
POLICY = """<meta http-equiv="Content-Security-Policy" content="img-src 'none'">"""
HTML = "text/html"

PAGES = {
    "plain": (f"<!doctype html>\r\n<html>\r\n<head>{POLICY}</head>\r\n<BODY\r\nclass='a>b'>x".encode(), HTML),
    "no body tag": (f"<!doctype html><title>t</title>{POLICY}\n text".encode(), HTML),
    "quirks": (b"<p>old", HTML),
    "decoys": (b"<!--<body>--><!doctype html><script>'<body>'</script><title><body></title><body>x", HTML),
    "escaped script": (b"<script><!--<script></script><body>--></script><link><body>x", HTML),
    "template": (f"<template><p><template></template><body></template>{POLICY}<p>x".encode(), HTML),
    "noscript": (f"<head><noscript><img></noscript>{POLICY}</head><body>x".encode(), HTML),
    "meta after head": (f"<head></head>{POLICY}<body>x".encode(), HTML),
    "xml prolog": (b'<?xml version="1.0"?>\n<!DOCTYPE html>\n<html><body>x', HTML),
    "unclosed comment": (b"<!doctype html><title>t</title><!-- <body>", HTML),
    "unclosed style": (b"<!doctype html><link><style>a{}<body>", HTML),
    "doctype only": (b"<!doctype html>", HTML),
    "utf-8 bom": ("\ufeff<!doctype html>é".encode(), HTML),
    "utf-16le": ("\ufeff<!doctype html><title>😀㰾</title><body>潮".encode("utf-16le"), HTML),
    "utf-16be": ("<!doctype html><title>😀</title><body>潮".encode("utf-16be"), f"{HTML};charset=utf-16be"),
    "shift_jis": ("<meta charset=shift_jis><title>表</title><body>表".encode("shift_jis"), HTML),
    "iso-2022-jp": (
        '<meta charset=iso-2022-jp><link title="、"><body title=七下>下'.encode("iso2022_jp"),
        HTML,
    ),
    "charset in body": ("<body><meta charset=koi8-u>ї".encode("koi8-u"), HTML),
}
DESCRIBE = """() => {
    for (const added of document.querySelectorAll('#bar, script[src]')) added.remove();
    return [document.compatMode, document.characterSet, document.title, document.body.innerText.trim(),
            document.body.className, document.head.querySelectorAll('meta, link').length];
}"""


@pytest.mark.parametrize("name", PAGES)
def test_chromium_finds_the_markup_in_place_and_the_page_as_it_was(load, name):
    body, content_type = PAGES[name]
    versions = {
        "": body,
        "body": splice_into_body(body, content_type, BAR),
        "head": splice_into_head(body, content_type, SCRIPT),
    }

    def serve(url):
        path = url.rpartition("/")[2]
        return (
            (versions[path], content_type)
            if path in versions
            else (b"window.ran = true", "text/javascript; charset=utf-8")
        )

    tab, _ = load("http://site.test/", serve)
    original = tab.evaluate(DESCRIBE)
    tab.goto("http://site.test/body")
    assert tab.evaluate("document.querySelector('body > :not(meta)').id") == "bar"
    assert tab.evaluate(DESCRIBE) == original
    tab.goto("http://site.test/head")
    assert tab.evaluate("window.ran")
    assert tab.evaluate(DESCRIBE) == original


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"<title>t</title><frameset><frame src=a><noframes><body>x</noframes></frameset>", HTML),
        (b"<div></div><frameset><frame src=a></frameset>", HTML),
        (b"<html><head><script src='a'/></head><body/></html>", "application/xhtml+xml"),
    ],
)
def test_framesets_and_xml_come_back_unchanged(body, content_type):
    assert splice_into_body(body, content_type, BAR) == body
    assert body_offset(body, content_type) is None


def test_the_offset_is_known_as_soon_as_the_body_tag_is_whole():
    start = b"<meta charset=utf-8><body class=a>"
    assert body_offset(start[:-1], HTML) is None
    assert body_offset(start, HTML) == len(start)


PIECES = [
    "<!doctype html>",
    "<html>",
    "<head>",
    "</head>",
    "<body>",
    "</body>",
    "<title>",
    "</title>",
    "<script>",
    "</script>",
    "<!--",
    "-->",
    "<p>",
    "<template>",
    "</template>",
    "<frameset>",
    "<link>",
    "<meta charset=utf-8>",
    "\r\n",
    " ",
    "x",
    "&#32;",
    "&",
    "<",
    "<a b='",
    "é",
    "\x00",
]
soups = st.lists(st.sampled_from(PIECES), max_size=12).map(lambda pieces: "".join(pieces).encode())


@given(soups | st.binary(), st.sampled_from([HTML, f"{HTML}; charset=utf-8"]))
def test_a_page_that_is_still_arriving_is_spliced_as_the_whole_would_be(body, content_type):
    whole = splice_into_body(body, content_type, BAR)
    for cut in range(len(body) + 1):
        if body_offset(body[:cut], content_type) is not None:
            assert splice_into_body(body[:cut], content_type, BAR) + body[cut:] == whole


@given(soups)
def test_markup_opens_the_body_and_no_other_byte_changes(body):
    content_type = f"{HTML}; charset=utf-8"
    spliced = splice_into_body(body, content_type, BAR)
    assert spliced.replace(BAR.encode(), b"") == body
    assert splice_into_head(body, content_type, SCRIPT).replace(SCRIPT.encode(), b"") == body
    if not parse(body, content_type).select("frameset"):
        assert parse(spliced, content_type).select("body > #bar:first-child")
