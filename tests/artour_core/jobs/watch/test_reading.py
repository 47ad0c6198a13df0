import gzip

import pytest

from artour_core.jobs.watch import reading
from artour_core.jobs.watch.filter import Filter, Unreadable
from artour_core.jobs.watch.reading import extract, read

PAGE = b"<title>T</title><script>n=1</script><p>At 09:30<table><tr><td>Oslo<td><a href=/x>4</a></table>"
FEED = "<?xml version='1.0' encoding='latin1'?><rss><item><title><![CDATA[Bøye]]></title></item></rss>"


@pytest.mark.parametrize(
    ("body", "content_type", "chosen", "text"),
    [
        (PAGE, "text/html", Filter(ignore=(r"^At \d+:\d+$",)), "Oslo 4"),
        (PAGE, "text/html", Filter(select="td"), "Oslo\n4"),
        (PAGE, "text/html", Filter(select="tr"), "Oslo 4"),
        (PAGE, "text/html", Filter(select="script"), "n=1"),
        (PAGE, "text/html", Filter(xpath="//a/@href"), "/x"),
        (PAGE, "text/html", Filter(select="table", wants_links=True), "https://a.test/x"),
        (FEED.encode("latin-1"), "application/rss+xml", Filter(xpath="//item/title"), "Bøye"),
        (b'\xef\xbb\xbf{"b":1,  "a":"\\u00f8"}', "application/json", Filter(), '{\n"a": "ø",\n"b": 1\n}'),
        (b'{"a":[{"n":"x"},{"n":2}]}', "text/plain", Filter(json_path="$.a[*].n"), "x\n2"),
        (b'<day><wind mps="4" from="W"/>Fair</day>', "text/xml", Filter(), "wind from=W mps=4\nFair"),
        (b"<p>Port<div id=warnings> </div>", "text/html", Filter(select="#warnings"), ""),
        (b'{"warning": ""}', "application/json", Filter(json_path="$.warning"), ""),
        (b"<img src=a.png alt=Gale>", "text/html", Filter(select="img"), "a.png Gale"),
        (b"<a href=/g><img alt=Gale></a>", "text/html", Filter(select="a"), "/g Gale"),
        (b"<p>Port<img alt=Gale><img hidden alt=17>", "text/html", Filter(), "Port Gale"),
        (b"<img src=chart-06.png>", "text/html", Filter(select="img"), "chart-06.png"),
        (b'["a\\ud800 1"]', "application/json", Filter(json_path="$[0]", ignore=(r"\d",)), "a?"),
        (b"caf\xe9", "text/plain; charset=none", Filter(), "café"),
        (b"<p>Port<p hidden>17<p style='display: none'>18<dialog>19</dialog>", "text/html", Filter(), "Port"),
        (
            b"<style>.off{display:none}</style><p>Port<p class=off>17<p class=d-none>18",
            "text/html",
            Filter(),
            "Port",
        ),
        (b"<p>Port<div hidden><b id=warning>Gale</b></div>", "text/html", Filter(select="#warning"), ""),
        (
            b"<p>Port<div role=tabpanel hidden>Gale</div><p class='hidden md:block'>Ice",
            "text/html",
            Filter(),
            "Port\nGale\nIce",
        ),
        (b"<title>T</title><div id=app style=display:none>Gale</div>", "text/html", Filter(), "Gale"),
        (b"<style>.off{visibility:hidden}</style><p>Port<p class=off>17", "text/html", Filter(), "Port"),
        (b"<style>.tab2{display:none}</style><p>Port<p class=tab2>Ice", "text/html", Filter(), "Port\nIce"),
        (b"<p>$1,299<sup>99</sup><p>In 2026<sup>12</sup>", "text/html", Filter(), "$1,299.99\nIn 202612"),
        (b"<style>p+p{display:none}</style><p>Port<p id=landslide>Rocks", "text/html", Filter(), "Port"),
        (b"<p>Port<p style='--d:none; display:var(--d)'>17", "text/html", Filter(), "Port"),
        (
            b"<p>Port<p style=visibility:hidden><b style=visibility:visible>Ice",
            "text/html",
            Filter(),
            "Port\nIce",
        ),
        (b"<p>Port<p><iframe srcdoc='Gale<p hidden>17'></iframe>", "text/html", Filter(), "Port\nGale"),
        (
            b"<p>Port<div><template shadowrootmode=open>Gale</template></div>",
            "text/html",
            Filter(),
            "Port\nGale",
        ),
        (PAGE, "application/octet-stream", Filter(select="td"), "Oslo\n4"),
        (gzip.compress(FEED.encode("latin-1"), mtime=0), "application/gzip", Filter(), "Bøye"),
        ("Gale".encode("utf-16"), "image/png", Filter(), "Gale"),
        (b"\x01\r\nGALE WARNING\r\n\x03", "application/x-bulletin", Filter(), "GALE WARNING"),
        (b"\x1b[31mGale\x1b[0m\0\nIce" + bytes(99), "text/plain", Filter(), "Gale\nIce"),
        (b'show({"wind": 9})', "application/json", Filter(), 'show({"wind": 9})'),
        (b"No warnings", "application/xml", Filter(), "No warnings"),
        (b"one \r\n\r\n two\r\n", "text/plain", Filter(), "one\ntwo"),
    ],
)
def test_the_watched_text(body, content_type, chosen, text):
    assert extract(body, content_type, "https://a.test/", chosen).text == text


@pytest.mark.parametrize(
    ("markup", "is_shown"),
    [
        ("<p style='opacity: 0.0'>", False),
        ("<style>.fade:not(.show){opacity:0}</style><p class='alert fade'>", False),
        ("<p class=toast style='opacity:0; transform:scale(.9)'>", False),
        ("<style>.w{max-height:0;overflow:hidden}</style><p class=w>", False),
        ("<p style='height:0px; overflow-y:clip'>", False),
        ("<p popover>", False),
        ("<div class='alert collapse' id=w><a data-toggle=collapse href=#w></a>", False),
        ("<style>.collapse:not(.show){display:none}</style><p class=collapse>", False),
        ("<p class='alert collapse show'>", True),
        ("<p class='row collapse'>", True),
        ("<a data-bs-toggle=collapse href=#w></a><p class='alert collapse' id=w>", True),
        ("<button data-target=.w></button><p class='alert collapse w'>", True),
        ("<button popovertarget=w></button><p popover id=w>", True),
        ("<p style='opacity: 0.5'>", True),
        ("<p style='opacity:0; animation: in 1s forwards'>", True),
        ("<p style='opacity:0; transform: translateY(9px)'>", True),
        ("<style>[data-aos]{opacity:0}</style><p data-aos=fade>", True),
        ("<p style='height:0'>", True),
        ("<p style='height:0; overflow:hidden; padding-bottom:56%'>", True),
        ("<p class=accordion-body style='max-height:0; overflow:hidden'>", True),
    ],
)
def test_a_banner_counts_if_a_reader_sees_it_or_can_open_it(markup, is_shown):
    assert (
        "Gale" in extract(f"<h1>Port</h1>{markup}Gale".encode(), "text/html", "", Filter()).text
    ) == is_shown


@pytest.mark.parametrize(
    ("body", "content_type", "chosen"),
    [
        (b"<script>load()</script>", "text/html", Filter()),
        (b"<script>load()</script>", "text/html", Filter(select="#a", sought=("gale",))),
        (
            b"<div id=app>Loading...</div><script src=a.js></script>",
            "text/html",
            Filter("#a", sought=("gale",)),
        ),
        (b"<p id=a></p>", "text/html", Filter(select="#a")),
        (b"<p>Port", "text/html", Filter(xpath="string(//h1)")),
        (b'{"a":', "application/json", Filter(json_path="$.a")),
        (b"{}", "application/json", Filter(json_path="$.a")),
    ],
)
def test_a_body_with_nothing_to_watch_is_a_failure_and_not_an_empty_text(body, content_type, chosen):
    with pytest.raises(Unreadable):
        extract(body, content_type, "https://a.test/", chosen)


@pytest.mark.parametrize("body", [b"\0\1", b"word " * 300_000], ids=["binary", "long"])
def test_a_change_in_what_cannot_be_shown_still_counts(body):
    assert extract(body + b"a", "", "", Filter()) != extract(body + b"b", "", "", Filter())


@pytest.mark.parametrize(
    "chosen",
    [Filter(xpath="//["), Filter(json_path="a.b"), Filter(ignore=("(",)), Filter(select="p", xpath="//p")],
)
def test_a_faulty_filter_is_refused(chosen):
    with pytest.raises(ValueError):
        chosen.check()


def test_a_pattern_that_would_backtrack_for_ever_is_quick():
    assert extract(b"a" * 5000 + b"!", "text/plain", "", Filter(ignore=("(a+)+$",))).text.endswith("a!")


async def test_a_selector_that_would_run_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr(reading, "MAX_READING_S", 1.5)
    endless = Filter(xpath="//*" + "[count(../*" * 8 + ") > count(*)]" * 8)
    with pytest.raises(Unreadable, match="took over"):
        await read(b"<p>a" * 200, "text/html", "", endless)
