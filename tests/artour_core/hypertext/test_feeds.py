import bz2
import gzip
import json

import pytest

from artour_core.hypertext.feeds import entries_in

URLS = [f"https://a.test/{number}-café?a=1&region=2" for number in range(3)]
ATOM = 'xmlns="http://www.w3.org/2005/Atom"'
LISTS = {
    "rss": (
        '<rss version="0.91"><channel>{}</channel></rss>',
        "<item><link>{}</link><description><![CDATA[<div>b]]></description></item>",
    ),
    "guid": ("<rss><channel>{}<item><guid>17</guid></item></channel></rss>", "<item><guid>{}</guid></item>"),
    "podcast": ("<rss><channel>{}</channel></rss>", '<item><enclosure url="{}" type="audio/mpeg"/></item>'),
    "atom": (
        f"<feed {ATOM}>{{}}</feed>",
        '<entry><id>tag:a</id><link rel="edit" href="/e"/><link href="{}"/></entry>',
    ),
    "rdf": (
        '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/">{}</r:RDF>',
        "<item><link>{}</link></item>",
    ),
    "sitemap": (
        '<s:urlset xmlns:s="x" xmlns:i="y">{}</s:urlset>',
        "<s:url><s:loc>{}</s:loc><i:image><i:loc>/i</i:loc></i:image></s:url>",
    ),
}


@pytest.mark.parametrize("kind", LISTS)
@pytest.mark.parametrize("ampersand", ["&amp;", "&"])
@pytest.mark.parametrize(
    ("encoding", "pack"), [("utf-8", bz2.compress), ("iso-8859-1", bytes), ("utf-16", gzip.compress)]
)
def test_a_list_gives_all_its_entries_whatever_its_type_or_packing(kind, ampersand, encoding, pack):
    outer, entry = LISTS[kind]
    text = outer.format("".join(entry.format(url.replace("&", ampersand)) for url in URLS))
    data = pack(f'<?xml version="1.0" encoding="{encoding}"?><!-- <html> -->{text}'.encode(encoding))
    assert entries_in(data, "text/html", "https://a.test/feed").references == URLS


def test_a_sitemap_may_be_plain_text_and_a_feed_json():
    items = ",".join(f'{{"url": "{url}"}}' for url in URLS)
    for text in "\r\n".join(URLS), f'{{"version": "https://jsonfeed.org/version/1.1", "items": [{items}]}}':
        assert entries_in(text.encode(), "").references == URLS


@pytest.mark.parametrize("around", ["{}", "// Saved\n{}", "```json\n{}\n```", "\ufeff\ufeff{}"])
def test_a_json_feed_is_known_wherever_its_version_stands(around):
    items = [
        {"url": URLS[0], "content_text": "x" * 70_000},
        {"id": URLS[1]},
        {"attachments": [{"url": URLS[2]}]},
    ]
    text = json.dumps({"items": items, "version": "https://jsonfeed.org/version/1.1"})
    assert entries_in(around.format(text).encode(), "").references == URLS


@pytest.mark.parametrize(
    "data",
    [b"", b"<!doctype html><p>See <feed >", b"https://a.test/ is down", gzip.compress(bytes(99))],
    ids=range(4),
)
def test_anything_else_is_no_list(data):
    assert entries_in(data, "application/xml") is None


def test_an_address_in_cdata_keeps_its_ampersands_and_an_entry_may_name_its_content():
    rss = f"<rss><channel><item><link><![CDATA[{URLS[0]}]]></link></item></channel></rss>"
    atom = f'<feed {ATOM}><entry><id>tag:a</id><content type="text/html" src="{URLS[0]}"/></entry></feed>'
    assert [entries_in(each.encode(), "").references for each in (rss, atom)] == [URLS[:1]] * 2


@pytest.mark.parametrize("kind", LISTS)
def test_a_list_that_is_cut_off_says_so_and_gives_no_half_address(kind):
    outer, entry = LISTS[kind]
    text = outer.format("".join(map(entry.format, URLS)))
    cut_off = entries_in(text[: text.index("2-caf")].encode(), "")
    assert (cut_off.references, cut_off.is_damaged) == (URLS[:2], True)
    assert not entries_in(text.encode(), "").is_damaged
