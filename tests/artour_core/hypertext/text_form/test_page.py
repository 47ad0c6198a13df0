from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.document import parse
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.text_form.page import TextPage

URL = "https://site.test/a/page"
MENU = "".join(f"<a href=/{number}>Port {number}</a>" for number in range(5))
PROSE = "The tide turns at six, and the harbour closes an hour before it."


def text_of(html, content_type="text/html; charset=utf-8", sizes=None):
    data = html if isinstance(html, bytes) else html.encode()
    return TextPage(parse_page(data, content_type, URL), is_drawn=False).write(sizes or {})


def body_of(html, **options):
    return text_of(html, **options).partition("<body>")[2]


def test_with_no_main_content_marked_the_menus_go_to_the_end():
    body = body_of(f"<div class='top nav'>{MENU}</div><h1>Tides</h1><p>{PROSE}<footer>{MENU}</footer>")

    assert body.startswith(f"<h1>Tides</h1><p>{PROSE}</p><hr><details>")
    assert body.count("Port 4</a>") == 2


def test_a_table_of_data_stays_one_and_a_table_of_layout_does_not():
    data = "<table><tr><th>Port<th colspan=2>High<tr><td>Wick<td><td>6:10</table>"

    assert body_of(f"<table><tr><td><h1>Tides</h1><td>{data}</table>") == f"<h1>Tides</h1>{data}"


def test_links_are_real_and_those_for_scripts_are_only_words():
    body = body_of(
        """<base href="/b/"><a href="c?x=1&amp;copy">C</a> <a href="javascript:go()">Go</a> <a href="/a/page#n">1</a>
        <a href="https://site.test//d" rel="external nofollow"><img src=i.png alt=D width=20></a>
        <span id=n>Note</span>"""
    )

    links = parse(body.encode(), "text/html").select("a[href]")
    assert [(link.attr("href"), link.text) for link in links] == [
        ("/b/c?x=1&copy", "C"),
        ("#n", "1"),
        ("//site.test//d", "D"),
    ]
    assert " Go " in body and "rel=nofollow" in body and "<a id=n></a>Note" in body


def test_a_picture_is_a_link_with_its_size():
    html = (
        "<img src=chart.png alt=Chart><img src=b.png width=640 height=480><img src=dot.gif width=1 height=1>"
    )

    body = body_of(html, sizes={"https://site.test/a/chart.png": 23_400})

    assert body.split() == [
        "<a",
        "href=/a/chart.png>[Chart,",
        "24",
        "kB]</a>",
        "<a",
        "href=/a/b.png>[Picture,",
        "640×480]</a>",
    ]


def test_a_form_around_the_whole_page_keeps_its_fields_and_its_encoding():
    html = f"""<form method=post action=save><input type=hidden name=state value="a b"><nav>{MENU}</nav>
        <main>{PROSE}<textarea name=t>\n\né</textarea><select name=s><option>x<option selected value=2>y</select>
        <div style="display:none"><input name=trap required></div><button name=go value=1>Go</button></main></form>"""

    text = text_of(html.encode("cp1252"), "text/html; charset=windows-1252")

    (form,) = parse_page(text.encode(), "text/html; charset=utf-8", URL).forms
    assert (form.method, form.action, form.encoding) == ("POST", "https://site.test/a/save", "windows-1252")
    values = {control.name: control.defaults for control in form.controls}
    assert values == {"t": ("\né",), "s": ("2",), "trap": ("",), "go": ("1",), "state": ("a b",)}
    assert "required" not in text


def test_a_form_that_cannot_be_sent_invites_no_typing():
    body = body_of(
        "<form><input name=a><textarea name=b></textarea><button type=button>Go</button></form><input>"
    )

    assert "This form needs scripts" in body and "<input" not in body and "<textarea" not in body


PIECES = [
    *(
        "<script>x()</script>",
        "<svg><script>",
        "<a href=' JavaScript:x()' onclick=x()>",
        "</a>",
        "<pre>",
        "<math>",
    ),
    *(
        "&lt;script&gt;",
        "<textarea>",
        "</textarea>",
        "<form action=javascript:x()>",
        "<form>",
        "<button>",
        "<table>",
    ),
    *(
        "<td>",
        "<input name='\"><script>' value='&quot; onfocus=x() '>",
        "<img src=a alt='<script>'>",
        "<h1 id='a b'>",
    ),
    *(
        "<title>",
        "<iframe src=javascript:x()>",
        "<select><option value='>'>",
        "<nav aria-label='<script>'>",
        MENU,
    ),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_no_script_comes_through(pieces):
    document = parse(text_of("".join(pieces)).encode(), "text/html")

    assert not document.select("script, [onclick], [onfocus], [href*=javascript i], [action*=javascript i]")


def test_a_page_that_is_nested_without_end_keeps_its_words():
    assert PROSE in text_of("<div><b>" * 2000 + PROSE)
