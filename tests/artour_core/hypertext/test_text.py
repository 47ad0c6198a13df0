from artour_core.hypertext.document import parse
from artour_core.hypertext.text import Readable, readable, text_in
from tests.support.pdf import pdf_of

PAGE = b"""<html lang=en_GB><title> Tide
tables </title><style>p{}</style><nav>Home</nav><h1>Ti<b>des</b></h1><script>var x</script>
<noscript><p>Enable scripts</p></noscript><table><tr><td>Dover<td>6.1<tr><td>Aberdeen<td>4</table>
<select><option>High<option>Low</select>"""


def test_a_page_reads_as_its_blocks_without_code():
    assert readable(PAGE, "text/html") == Readable(
        "Tide tables", "Home\nTides\nDover 6.1\nAberdeen 4\nHigh Low", "en-gb", "Tides"
    )
    assert readable(PAGE, "text/html", with_navigation=False).text.startswith("Tides")


def test_headings_and_defined_terms_are_told_apart_from_a_table_of_contents():
    page = b"""<h2>Tides<a class=headerlink href=#t>#</a></h2><dl><dt>ebb<dd>A falling tide
        <dt><a href=winds.html>Winds</a></dl><h3><a href=#n>Neaps</a><p>The heading was left open"""
    assert readable(page, "text/html", with_navigation=False).headings == "Tides\nebb\nNeaps"


def test_reading_part_of_a_tree_leaves_it_whole():
    document = parse(PAGE, "text/html")
    before = document.html
    assert text_in(document.select_one("select")) == "High Low"
    text_in(document, with_navigation=False)
    assert document.html == before


def test_japanese_reads_the_same_in_either_encoding():
    page = "<title>天気</title><p>東京は晴れです"
    in_meta = readable(f"<meta charset=utf-8>{page}".encode(), "text/html")
    assert in_meta == readable(page.encode("shift_jis"), "text/html; charset=Shift_JIS")
    assert in_meta.text == "東京は晴れです"


def test_plain_text_reads_the_same_however_it_was_saved():
    for body, content_type in [
        ("café <b>\nnoir".encode(), "text/plain"),
        ("café <b>\r\n\r\nnoir\r\n".encode("utf-16"), "TEXT/PLAIN"),
        ("café  <b>\rnoir".encode("cp1252"), "text/plain; charset=latin1"),
    ]:
        assert readable(body, content_type).text == "café <b>\nnoir"


def test_a_pdf_gives_its_title_and_text():
    found = readable(pdf_of("Pilot book", "The anchor-", "age at Nouméa"), "application/pdf")
    assert found == Readable("Pilot book", "The anchorage at Nouméa")


def test_what_cannot_be_read_gives_nothing():
    assert readable(b"%PDF-1.4 cut short", "application/pdf") is None
    assert readable(b"GIF89a", "image/gif") is None
