import mimetypes
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.embeds import Embed, Kind, Page
from artour_core.hypertext.embeds.embed import MAX_EMBEDS
from tests.support.programs import need
from wire_protocol.http import Headers

SITE = "https://site.test/"


def site(html, **files):
    """Serves a page at the root, and `a_css` as any path that ends in /a.css."""

    def serve(url):
        name = urlsplit(url).path.rpartition("/")[2]
        body = html if url == SITE else files.get(name.replace(".", "_"), "")
        return body if isinstance(body, bytes) else body.encode(), mimetypes.guess_type(name)[
            0
        ] or "text/html"

    return serve


def all_embeds(serve, url=SITE, pixel_ratio=1):
    page = Page(*serve(url), url)
    found = {}
    pending = page.embeds(pixel_ratio)
    for embed in pending:
        if embed.url not in found:
            body, content_type = serve(embed.url)
            pending += page.embeds_of(embed, body, Headers([("Content-Type", content_type)]))
        if embed.url not in found or embed.eager:
            found[embed.url] = embed
    return {url.removeprefix(SITE): embed for url, embed in found.items()}


def eager_urls(*args):
    return {embed.url for embed in all_embeds(*args).values() if embed.eager}


def face(family, file, more=""):
    return f"@font-face{{font-family:{family};src:url({file}.woff2) format('woff2');{more}}}"


SITES = {
    "elements": site(
        """<link rel=stylesheet href=a.css><link rel=STYLESHEET href=print.css media=print>
        <link rel="alternate stylesheet" title=t href=alt.css><link rel=stylesheet href=off.css disabled>
        <link rel=preload as=image href=pre.png><link rel=preload as=image href=no.png media=print>
        <script src=a.js defer></script>
        <script src=old.js nomodule></script><script src=d type=text/x></script>
        <body background=bg.png><img src=a.png hidden><img src=""><img src="data:,"><image src=image.png>
        <input type=IMAGE src=go.png><video poster=poster.png></video><iframe src=frame></iframe>
        <iframe src=no srcdoc=x></iframe><template><img src=no.png></template>
        <noscript><img src=no.png></noscript>
        <svg><use xlink:href="sprite.svg#a"/><use href="#a"/><image href="in.png"/></svg>
        <p style="height:30000px"></p><img loading=lazy src=lazy.png><img data-src=later.png>""",
        print_css="body{background:url(no.png)}",
        alt_css="body{background:url(no.png)}",
    ),
    "spelling": site(
        """<meta charset=windows-1251><base href="//OTHER.test:443/d/e/"><img src=" ../a b.png?x y#z ">
        <img src="я.png?я&#28526;"><img src="\\a\\.\\b|^[]{}`'%zz%7e%41.png?|^[]{}`'&quot;"><img src="?q">
        <img src="//я.test/a\n.png"><img src="https:rel.png"><img src="http://[bad"><img src="a?">
        <p style="background:url(inline.png?я)">x<style>b{background:url(b.png?я)}</style>
        <b>x</b>
        <link rel=stylesheet href=s.css><i>x</i>""".encode("cp1251"),
        s_css="i{background:url(я.gif?я)}".encode("cp1251"),
    ),
    "candidates": site(
        """<img src=a1.png srcset="a2.png 2x, a3.png 3x"><img src=b.png srcset="b4.png 400w,b,13.png 1300w,
        b30.png 3000w"><img srcset="c3.png 300w, c6.png 600w, c12.png 1200w" sizes="(max-width:40em) 100vw,
        calc(25vw - 2 * 1rem)"><img srcset="d1.png, d4.png 4x"><img srcset="e1.png .9x, e5.png 5x">
        <picture><source srcset=dark.png media="(prefers-color-scheme: dark)"><source srcset=f.heic
        type=image/heic><source srcset="f1.avif, f2.avif 2x" type=image/avif><img src=f.png></picture>
        <p style='background:image-set("g1.png" 1x, url(g2.png) 2x)'>x"""
    ),
    "cascade": site(
        """<!doctype html><link rel=stylesheet href=a.css><p class="a sm:b" id=p>x</p><ul><li>x</ul>
        <div class=gone><b>x</b></div><i>x</i><u style="background:none">x</u><s>x</s>
        <q hidden>x</q><em>x</em>
        <h1>x</h1><h2>x</h2><h3>x</h3><h4>x</h4><h5>x</h5><h6>x</h6>""",
        a_css=r"""@charset "utf-8"; @import url(sub/b.css) layer(x); @import 'c.css' print;
        /* p{background:url(no.png)} */ #p{background:URL( 'id.png' )} .a{background-image:url(no.png)}
        .absent, p:hover{background:url(no.png)} .gone{display:none} b,q,u{background:url(no.png)}
        .sm\:b::before{content:"};url(no.png)";background:url(before\2e png)} p:after{background:url(no.png)}
        ul{list-style:url(dot.png)} i{background:url(important.png)!important} i{background:url(no.png)}
        :root{--x:url(var.png);--unused:url(no.png)} s{background:var(--x)} em{mask:url(mask.png)}
        @media (max-width:600px),print{h1{background:url(no.png)}}
        @media only screen and (600px <= width < 200em){h2{background:url(wide.png)}}
        @media (-webkit-min-device-pixel-ratio:1.5){h2{background:url(sharp.png)}}
        @supports not (display:grid){h3{background:url(no.png)}}
        body{color:red; & > h4{background:url(a;b.png)}} h6{background:url(no.png);background:red}""",
        b_css="h5{background:url(../sub/h5.png)} #p#p{background:url(no.png)}",
        c_css="h1{background:url(no.png)}",
    ),
    "fonts": site(
        """<!doctype html><meta charset=utf-8><link rel=stylesheet href=fonts.css><link rel=stylesheet
        href=a.css><p>Plain <b>bold</b> я</p><h1>Head</h1>
        <span class=icon></span><i hidden>x</i><code>x</code>""",
        fonts_css=face("Text", "regular", "unicode-range:U+0-FF")
        + face("Text", "cyrillic", "unicode-range:U+4??")
        + face("Text", "greek", "unicode-range:U+370-3FF")
        + face("Text", "bold", "font-weight:600")
        + face("Text", "italic", "font-style:italic")
        + face("'Big Head'", "light", "font-weight:100 300")
        + face("'Big Head'", "black", "font-weight:900")
        + face("Unused", "unused")
        + "@font-face{font-family:Icons;src:url(i.eot);"
        + "src:url(i.eot?#x) format('embedded-opentype'),url(i.woff)}",
        a_css=r""":root{--f:"text",serif} body{font-family:var(--f)} h1{font:200 2em / 1.2 Big Head,serif}
        .icon:before{font-family:Icons;content:"\f101"} .absent{font-family:Unused}""",
    ),
    "modules": site(
        """<script type=importmap>{"imports":{"lib":"/lib.js","kit/":"/kit/"},
        "scopes":{"/kit/":{"lib":"/lib2.js"}}}</script><link rel=modulepreload href=pre.js>
        <script type=module>import "./a.js"; onclick = () => import("./later.js")</script>""",
        a_js="""// import "./no.js"
        const s = 'import "./no.js"', r = /["']/;import*as l from"lib";import d,{e as f} from 'kit/b.js'
        /* export * from "./no.js" */ export * from "./c.js"; export {
          g } from "./g.js"; import h from "./h.js"; export const from = `import "./no.js"`""",
        b_js="import 'lib'",
    ),
}


@pytest.mark.parametrize(
    ("name", "pixel_ratio"),
    [*((name, 1) for name in SITES), ("candidates", 2), ("candidates", 1.25), ("cascade", 2)],
)
def test_the_eager_embeds_are_what_chromium_requests(load, name, pixel_ratio):
    _, requested = load(SITE, SITES[name], pixel_ratio)
    assert eager_urls(SITES[name], SITE, pixel_ratio) == requested - {SITE}


@pytest.mark.parametrize("path", ["index.html", "library/json.html", "howto/logging.html"])
def test_the_python_manual_loads_just_its_eager_embeds(load, path):
    root = Path(need("/usr/share/doc/python3.11/html", "python3.11-doc"))

    def serve(url):
        file = root / urlsplit(url).path[1:]
        return file.read_bytes(), mimetypes.guess_type(file)[0]

    _, requested = load(SITE + path, serve)
    assert eager_urls(serve, SITE + path) == requested - {SITE + path}


def test_what_loads_later_is_listed_but_not_eager():
    assert not all_embeds(SITES["elements"])["lazy.png"].eager
    assert not all_embeds(SITES["elements"])["later.png"].eager
    assert not all_embeds(SITES["modules"])["later.js"].eager
    hover = site("<style>a:hover{background:url(hover.png)}</style><a>x</a>")
    assert all_embeds(hover) == {"hover.png": Embed(SITE + "hover.png", Kind.IMAGE)}


def test_what_can_never_be_needed_is_left_out():
    assert not {"greek.woff2", "unused.woff2", "i.eot"} & all_embeds(SITES["fonts"]).keys()
    style = "<style>.open{background:url(open.png)}</style>"
    assert not all_embeds(site(style))
    assert "open.png" in all_embeds(site(f"{style}<script></script>"))


def test_of_a_catalogue_of_icons_only_those_on_the_page_are_listed():
    flags = "".join(f".f{n}{{background:url({n}.svg)}}" for n in range(200))
    assert list(all_embeds(site(f"<style>{flags}</style><script></script><p class=f7>"))) == ["7.svg"]


def test_one_size_stands_for_the_others():
    embeds = all_embeds(SITES["candidates"])
    assert embeds["a1.png"].stands_for == (SITE + "a2.png", SITE + "a3.png")
    assert {SITE + "f2.avif", SITE + "f.png", SITE + "dark.png"} <= set(embeds["f1.avif"].stands_for)
    assert embeds["g1.png"].stands_for == (SITE + "g2.png",)
    assert "a2.png" not in embeds


def test_one_icon_is_listed_and_not_eager():
    links = "<link rel=icon href=32.png sizes=32x32><link rel=icon href=big.png sizes=192x192>"
    embeds = all_embeds(site(f"{links}<link rel=apple-touch-icon href=touch.png>"))
    assert embeds == {
        "32.png": Embed(SITE + "32.png", Kind.IMAGE, stands_for=(SITE + "big.png",), is_icon=True)
    }


def test_embeds_come_once_each_in_document_order_with_their_modes():
    html = b"""<link rel=preload as=style href=a><link rel=stylesheet href=a><script src=b></script>
    <script src=c type=module></script><img src=d loading=lazy><img src=d#x crossorigin><iframe src=e>"""
    assert Page(html, "text/html", SITE).embeds() == [
        Embed(SITE + "a", Kind.STYLE, blocking=True, eager=True),
        Embed(SITE + "b", Kind.SCRIPT, blocking=True, eager=True),
        Embed(SITE + "c", Kind.SCRIPT, eager=True, cors=True),
        Embed(SITE + "d", Kind.IMAGE, eager=True, cors=True),
        Embed(SITE + "e", Kind.FRAME, eager=True),
    ]


def test_a_page_built_to_stall_the_parser_is_read_in_part():
    html = b"<img src=first>" + b"<div>" * 20_000 + b"</p></x>" * 400_000 + b"<img src=last>"
    assert [embed.url for embed in Page(html, "", SITE).embeds()] == [SITE + "first"]


def test_a_page_cannot_name_embeds_without_limit():
    html = "".join(f"<img src={n}>" for n in range(2 * MAX_EMBEDS))
    assert len(Page(html.encode(), "", SITE).embeds()) == MAX_EMBEDS


PIECES = [
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    ";",
    ":",
    ",",
    '"',
    "'",
    "\\",
    "/*",
    "*/",
    " ",
    "\n",
    "&",
    "*",
    "/",
    "0",
    "1x",
    "2w",
    "p",
    ".a",
    "::before",
    ":not(",
    "url(",
    "url(a)",
    "image-set(",
    "var(--a",
    "--a:",
    "calc(",
    "@import ",
    "@media ",
    "@supports ",
    "@font-face{",
    "not ",
    "width>",
    "src:",
    "font:",
    "background:",
    "content:",
    "unicode-range:u+",
    "import ",
    "from",
    "//",
    "é",
    "\x00",
    "\\d800",
    "p{background:",
    "file:",
    "http://",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_malformed_text_anywhere_gives_only_web_urls(text):
    attribute = text.replace('"', "&quot;")
    html = f"""<base href="{attribute}"><link rel=stylesheet href=/a.css media="{attribute}">
    <script src=/a.js>
    </script><script type=importmap>{text}</script><p class=a style="{attribute}">x<img src="{attribute}"
    srcset="a 1w,{attribute}" sizes="{attribute}"><style>{face("f", "f")}{text}</style>"""
    for embed in all_embeds(site(html, a_css=text, a_js=text)).values():
        assert embed.url.startswith(("http://", "https://")) and embed.url.isascii() and "#" not in embed.url
