from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.tree.source import Source
from artour_core.hypertext.tree.syntax import QueryFault, query_of
from tests.support.pdf import pdf_of

FILM = Source(
    "http://site.test/films/one",
    b"""<title>One</title><nav><a href=/>Home</a></nav><main><h1>One (2001)</h1>
    <table><tr><th>Length<td>97 min<tr><th>Rating<td>PG</table>
    <h2>Director</h2><p><a href=../directors/d#life>D</a>
    <h2>Actors</h2><ul id=cast><li><a href=/a>A</a> -- Lead<ul><li>Young A</ul><li class=cameo><a href=/b>B</a></ul>
    <h2>Crew</h2><ul><li>C<script>hidden()</script></ul></main>""",
    "text/html",
)
FEED = """<?xml version="1.0" encoding="iso-8859-1"?><!DOCTYPE rss [<!ENTITY x "y">]>
<rss xmlns="http://default.test/"><channel><item><title><![CDATA[Fish & <chips>]]></title><pubDate>Monday</pubDate>
<link>/1?a=1&copy=2</link><dc:creator>Café&nbsp;Co\x01</dc:creator><br></item></wrong>
<item><title>1 < 2 &amp; 3</title><enclosure url='/2.mp3'/></item>"""


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("h1", ["One (2001)"]),
        ("main\u00a0h1", ["One (2001)"]),
        ("tr", ["Length 97 min", "Rating PG"]),
        ("#cast > li > a @href", ["http://site.test/a", "http://site.test/b"]),
        ("#cast >> > li >> nth -1", ["B"]),
        ("//th[.='Rating']/../td/text()", ["PG"]),
        ("//p/a/@href", ["http://site.test/directors/d#life"]),
        ("count(//h2)", ["3"]),
        ("h2 >> nth 2 >> following-sibling::ul[1] >> .//a", ["A", "B"]),
        ("down table >> down TR >> nth 2 >> down td", ["PG"]),
        ("table >> down not tbody, tr, th", ["97 min", "PG"]),
        ("#cast >> down li within 1 >> down a", ["A", "B"]),
        ("#cast >> down li within 3 >> stay unless (a)", ["Young A"]),
        ("#cast >> down li until ul >> nth 2", ["B"]),
        ('down h2 if "ACTORS" >> across ul until h2 @id', ["cast"]),
        ('down h2 if "Actors" >> across ul >> nth -1', ["C"]),
        ('down h2 if "Director" >> across ul within 2', []),
        ("#cast >> back h2", ["Actors", "Director"]),
        (".cameo a >> up >> nth 1 @class", ["cameo"]),
        (".cameo a >> up ul within 1", []),
        ('down li if @class "cam"', ["B"]),
        ("down li if @class", ["B"]),
        ('down tr if (down th) "length" >> td >> match "(\\d+) min"', ["97"]),
        ("down h2 keep >> across within 1 >> down a", ["Director", "D", "Actors", "A", "B", "Crew"]),
        ('down h1, h2 keep h2 if "crew" >> across p >> extract body', ["D", "Crew"]),
        ("p >> extract html", ['<a href="../directors/d#life">D</a>']),
        ("extract url", ["http://site.test/films/one"]),
        ("extract readable >> match '^.*'", ["One (2001)"]),
        ("a[title='>> ]'], h1", ["One (2001)"]),
    ],
)
def test_a_query_finds(query, texts):
    assert query_of(query).texts(FILM) == texts


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("item > title", ["Fish & <chips>", "1 < 2 & 3"]),
        ("//item/pubDate", ["Monday"]),
        ("down pubdate", ["Monday"]),
        ("//dc:creator", ["Café Co"]),
        ("down dc:creator", ["Café Co"]),
        ("channel > item > enclosure @url", ["/2.mp3"]),
    ],
)
def test_faulty_xml_is_forgiven(query, texts):
    feed = Source("http://site.test/", FEED.encode("latin-1"), "application/rss+xml")
    assert query_of(query).texts(feed) == texts
    assert query_of("link").links(feed) == ["http://site.test/1?a=1&copy=2"]


def test_code_keeps_its_indents_and_headings_lose_their_marks():
    page = Source(
        "http://a.test/", "<h1>If<a href=#if>¶</a></h1><pre>if a:<br>  <b>b</b></pre>".encode(), "text/html"
    )
    assert query_of("h1, pre").texts(page) == ["If", "if a:\n  b"]
    assert query_of("extract readable").texts(page) == ["If\nif a:\n  b"]


def test_other_documents_are_queried_as_their_text():
    readable = query_of("extract readable")
    assert readable.texts(Source("http://a.test/", b"a  <b>\n\nc", "text/plain")) == ["a  <b>\n\nc"]
    assert readable.texts(Source("http://a.test/", pdf_of("Title", "Tides"), "application/pdf")) == ["Tides"]
    with pytest.raises(ValueError, match="image/png"):
        Source("http://a.test/", b"", "image/png")


@pytest.mark.parametrize(
    ("query", "column", "cause"),
    [
        ("h1 >> ", 6, "expected a selector"),
        ("ul >> li:frist", 15, "not a CSS selector: unknown pseudo-class"),
        ("ul/li", 3, "Begin an XPath with"),
        ("a[href", 2, "never closed"),
        ("p >> //a[@b=]", 13, "not an XPath"),
        ("//a[startswith(., 'x')]", 5, "no function startswith"),
        ("down a within none", 15, "a distance"),
        ("down a b", 8, "expected if, unless"),
        ("down a if “x”", 11, "curly"),
        ("down a if (b >> nth 0)", 21, "a place"),
        ("a @href >> b", 11, "only match and nth"),
        ("extract text", 9, "expected body"),
        ("a >> match 'x(y'", 14, "not a regular expression"),
    ],
)
def test_a_fault_has_its_column_and_cause(query, column, cause):
    with pytest.raises(QueryFault, match=f"^column {column}: .*{cause}"):
        query_of(query)


WORDS = """down up across back stay if unless keep until within not nth match extract body css: xpath: >> a li * 1 -1
    @href "a" ( ) [ ] , // . > | count( ' \\ : é""".split()  # noqa: SIM905


@given(st.lists(st.sampled_from(WORDS), max_size=7), st.sampled_from(["", " "]))
def test_any_text_is_a_query_or_a_fault(words, space):
    with suppress(ValueError):
        assert all(isinstance(text, str) for text in query_of(space.join(words)).texts(FILM))


@given(
    st.lists(
        st.sampled_from(["<a>", "</a>", "<p:b c=1 c='<'>", "<c/>", "&", "<", "]]>", "<![CDATA[", "&#0;"])
    )
)
def test_any_markup_under_a_root_is_read_as_xml(pieces):
    source = Source("http://a.test/", f"<r>{''.join(pieces)}end".encode(), "text/xml")
    assert source.text_of(source.root).endswith("end")
