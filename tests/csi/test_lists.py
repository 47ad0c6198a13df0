import gzip
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csi.errors import UserError
from csi.lists.addresses import Addresses
from csi.lists.formats import list_text
from csi.lists.text import typed_addresses

URLS = ["https://a.test/x?y=1&z=2", "https://b.test/"]
BOOKMARKS = """<!DOCTYPE NETSCAPE-Bookmark-file-1>
<DL><p><DT><H3>Trip</H3>
<DL><p><DT><A HREF="https://a.test/x?y=1&amp;z=2#top" ADD_DATE="1">A</A>
<DT><A HREF="javascript:void(0)">A bookmarklet</A>
</DL><p><DT><A HREF="https://b.test/">B</A></DL>"""


def read(text):
    addresses = Addresses()
    addresses.add_list(text)
    return list(addresses.urls), addresses.skipped


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/x?y=1&z=2\nhttps://b.test/",
        "# For the trip\r\n\r\n  HTTPS://A.test/x?y=1&z=2 \r\nb.test\tthe tides\r\nb.test/\r\n",
        '"https://a.test/x?y=1&z=2"\r"https://b.test/",\r',
        "- [Tides](https://a.test/x?y=1&z=2)\n2. Port: https://b.test/",
        "[[https://a.test/x?y=1&z=2][Tides]]\n(see https://b.test/).",
        "1. a.test/x?y=1&z=2 - Tides\n2. b.test",
        '{"Tides": "https://a.test/x?y=1&z=2", "Port": "https://b.test/"}',
        "<https://a.test/x?y=1&z=2>\nPort,https://b.test/,2026",
        "\ufeffURL,Title\nhttps://a.test/x?y=1&z=2,Tides\nb.test,Port",
        "URL,Title\nhttps://a.test/x?y=1&z=2,Tides\nhttps://b.test/,Port\n,\n",
        'My trip\n\nTitle;Link\n"Tides; see https://c.test/";https://a.test/x?y=1&z=2\nPort;b.test',
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="https://a.test/x?y=1&amp;z=2"/></entry>'
        '<entry><link href="https://b.test/"/></entry></feed>',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert read(text) == (URLS, [])


@pytest.mark.parametrize(
    "around", ["// Saved\n{}", "/* Saved */ {}", "```json\n{}\n```\n", "\ufeff\ufeff{}", "ï»¿{}"]
)
@pytest.mark.parametrize(
    "more", ["", ', "version": "https://jsonfeed.org/version/1.1", "url": "https://c.test/"']
)
def test_json_reads_the_same_behind_a_comment_a_fence_or_a_mark(around, more):
    items = ", ".join(f'{{"url": "{url}", "image": "https://c.test/i"}}' for url in URLS)
    assert read(around.format(f'{{"items": [{items}]{more}}}')) == (URLS, [])


@pytest.mark.parametrize(
    "start", ["<!-- not\nhttps://c.test/ -->", "<p align=center><img src=logo.png></p>", "<a name=top></a>"]
)
def test_markdown_may_begin_with_html(start):
    url = "https://a.test/?a=1&copy=2"
    assert read(f"{start}\n- [Tides]({url})\n- https://b.test/") == ([url, "https://b.test/"], [])


def test_a_bad_entry_is_named_and_the_rest_go_on():
    assert read(BOOKMARKS) == (URLS, ["Line 4: 'javascript:void(0)' is not a Web address."])
    assert read('{"urls": ["tides", "b.test"]}') == (URLS[1:], ["Entry 1: 'tides' is not a Web address."])
    assert read("Links\nb.test") == (URLS[1:], ["Line 1: 'Links' is not a Web address."])


def test_commas_and_brackets_that_belong_to_an_address_stay():
    urls = ["https://a.test/@1.5,2.5", "https://a.test/Wick_(port)"]
    assert read(f'{urls[0]}\n{urls[1]}\n[Wick]({urls[1]})\n[Wick]({urls[1]} "Port")') == (urls, [])


def test_a_shortcut_gives_its_address_and_a_list_that_is_cut_off_says_so():
    assert read("[InternetShortcut]\r\nURL=https://b.test/\r\nIconFile=https://c.test/i") == (URLS[1:], [])
    assert read('[InternetShortcut]\rurl = "https://b.test/"\r') == (URLS[1:], [])
    urls, [note] = read("<urlset><url><loc>https://b.test/</loc></url><url><loc>https://a.te")
    assert urls == URLS[1:] and "cut off" in note


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/x?y=1&z=2,Tides\nhttps://b.test/,port",
        "https://a.test/x?y=1&z=2;Tide tables;3\nhttps://b.test/;;",
        'https://a.test/x?y=1&z=2,"Tides, daily"\nhttps://b.test/,2026',
        "https://a.test/x?y=1&z=2\tTides\nPort\tb.test",
        "https://a.test/x?y=1&z=2 https://b.test/",
        "https://a.test/x?y=1&z=2,https://b.test/",
        "URL\nhttps://a.test/x?y=1&z=2\nhttps://b.test/",
        "https://a.test/x?y=1&z=2: the tides\nThen see https://b.test/!",
        "a.test/x?y=1&z=2 and https://b.test/, made with Node.js",
        "https://a.test/x?y=1&z=2 b.test",
        "https://a.test/x?y=1&z=2 Tides.js\nhttps://b.test/ - b.test/",
        "See a.test/x?y=1&z=2, or else b.test/.",
        "[www.c.test/tides](https://a.test/x?y=1&z=2)\nhttps://b.test/",
        '{"urls": ["a.test/x?y=1&z=2", "b.test"], "files": ["notes.txt"]}',
        '{"trip": ["a.test/x?y=1&z=2", "https://b.test/"]}',
        '{"Tides": "a.test/x?y=1&z=2", "Port": "https://b.test/"}',
        'Title,URL\n"Tides\nfor March",https://a.test/x?y=1&z=2\nPort, outer,https://b.test/',
        "| Title | Link |\n|---|---|\n| Tides | https://a.test/x?y=1&z=2 |\n| Port | <https://b.test/> |",
        '["https://a.test/x?y=1&z=2", "https://b.test/"]',
        "See https://a.test/x?y=1&z=2. Then **https://b.test/**",
        "https://a.test/x?y=1&z=2、https://b.test/。\n港（https://b.test/）",
        "Name,Page URL,Icon\nTides,https://a.test/x?y=1&z=2,https://c.test/i\nPort,https://b.test/,",
        '[{"pageUrl": "https://a.test/x?y=1&z=2", "visits": 1}, {"url": "https://b.test/"}]',
        '{"url": "https://a.test/x?y=1&z=2"}\n{"url": "https://b.test/"}\n',
        '{"children": [{"uri": "https://a.test/x?y=1&z=2", "iconUri": "https://c.test/i"},'
        ' {"uri": "https:\\/\\/b.test"}]}',
        '<opml><body><outline xmlUrl="https://a.test/x?y=1&amp;z=2"/><outline url="https://b.test/"/></body></opml>',
    ],
)
def test_titles_and_other_forms_change_nothing(text):
    assert read(text) == (URLS, [])


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/x,tides\nhttps://a.test/y,port",
        "https://a.test/tide tables.pdf",
        "b.test\nhttps://a.test/\ufffd",
    ],
)
def test_a_line_that_can_be_read_in_two_ways_is_named(text):
    urls, skipped = read(text)
    assert not any("a.test" in url for url in urls) and skipped[0].startswith("Line ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_reads_the_same_in_any_encoding(encoding, pack):
    data = pack("Name;URL\r\nx;https://a.test/München\r\n".encode(encoding))
    assert read(list_text(data, "list")) == (["https://a.test/M%C3%BCnchen"], [])


@given(
    st.lists(st.sampled_from(["https://a.test/x", "b.test", "URL", *',;|"<>[]{}() \t\n\xa0#'])).map("".join)
)
def test_any_text_is_read_or_refused_with_a_reason(text):
    with suppress(UserError):
        assert all(url.startswith("https://") for url in read(text)[0])
    assert typed_addresses(text)


def test_a_workbook_is_refused_with_the_remedy():
    with pytest.raises(UserError, match="Save the list as CSV"):
        list_text(b"PK\x03\x04...", "trip.xlsx")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://a.test/ https://b.test/", ["https://a.test/", "https://b.test/"]),
        ("https://a.test/?q=1 b.test https://c.test/", ["https://a.test/?q=1", "b.test", "https://c.test/"]),
        ("https://a.test/,https://b.test/", ["https://a.test/", "https://b.test/"]),
        ("www.a.test and https://b.test/", ["www.a.test", "https://b.test/"]),
        ("a.test, b.test/x", ["a.test", "b.test/x"]),
        ("https://a.test/x Tide tables", ["https://a.test/x"]),
        ("https://a.test/?q=tide tables", None),
        ("https://a.test/tide tables.pdf", None),
        ("https://a.test/@1.5,2.5", None),
        ("https://a.test/Wick,Caithness", None),
        ("https://a.test/files/a.js,b.js", None),
        ("https://archive.test/2020/https://a.test/", None),
    ],
)
def test_what_is_typed_in_one_box_may_be_several_addresses(text, expected):
    assert typed_addresses(text) == (expected or [text])
