"""What sites and browsers write: stylesheets, forms and their submissions."""

import io

from artour_core.hypertext.embeds import Kind
from artour_core.hypertext.embeds.page import Page
from artour_core.hypertext.forms.filling import Rewrite, fill
from artour_core.hypertext.forms.matching import match
from artour_core.hypertext.forms.pages import URLENCODED, parse_page
from artour_core.hypertext.forms.revising import Layout, revise
from artour_core.hypertext.forms.submissions import parse_submission
from tests.fuzz.target import target
from wire_protocol.http import Headers

URL = "https://site.test/"
MULTIPART = "multipart/form-data; boundary=B"
STYLED = b"<link rel=stylesheet href=s.css><script></script><p class=a id=b>text <b style='--u:url(v.png)'>x"


def posted(content_type, body):
    return parse_submission("POST", URL, content_type, io.BytesIO(body))


@target(
    '@charset "utf-8";@import url(i.css) layer(x) supports(display:grid) (min-width:40em);'
    ".a{background:url(a.png)!important;&>b:hover,#b::before{content:'\\41';mask:var(--u,url(m.svg))}}",
    "@font-face{font-family:F;src:url(f.woff2) format('woff2');unicode-range:U+0-7F,U+4??;font-weight:100 900}"
    "p{font:italic bold 1em/2 F,serif}/* c */b{font-weight:bolder;display:none}",
    "@media screen and (400px<=width<calc(2*50em)),not (min-resolution:2dppx),(aspect-ratio:16/9){"
    "@supports not (a:b){p:not(.x)[id=b]{cursor:image-set('a.png' 1x,url(b.png) 2x type('image/png'))}}}",
)
def stylesheet(data):
    page = Page(STYLED, "text/html", URL)
    sheet = next(embed for embed in page.embeds() if embed.kind is Kind.STYLE)
    assert all(
        each.url.startswith(("http://", "https://")) for each in page.embeds_of(sheet, data, Headers())
    )


@target(
    b'--B\r\nContent-Disposition: form-data; name="a"\r\n\r\nold\r\n'
    b'--B\r\nContent-Disposition: form-data; name="f"; filename="x"\r\nContent-Type: a/b\r\n\r\n\0\r\n--B--\r\n',
    "a=1&b=%C3%A9+x&&a",
    "a=1\r\nmore\r\nb=2\r\n",
)
def submission(data):
    for content_type in MULTIPART, URLENCODED, "text/plain":
        try:
            first = posted(content_type, data)
        except ValueError:
            continue
        assert b"".join(first.chunks()) == data and first.length == len(data)
        edited = first.with_values({"a": "new"})
        again = posted(content_type, b"".join(edited.chunks()))
        assert again.values == edited.values


@target(
    "<meta charset=windows-1252><base href=/b/><table><form method=post action='?x' accept-charset=utf-8 id=f>"
    "<tr><td><label>A<input name=a value=1></label><textarea name=b>t</textarea></table><template><form></template>"
    "<select name=c multiple form=f><option selected>x</select><input type=radio name=d>"
    "<button name=e formaction=//a.test:1/>Go</button>"
)
def form_page(data):
    page, sent = parse_page(data, "text/html", URL), posted(URLENCODED, b"a=%C3%A9&b=%3C&c=x&d=on&e=")
    match(page.forms, sent)
    for form in page.forms:
        fill(rewrite := Rewrite(page), form, sent.values)
        rewrite.result()
        revise(Layout(sent.in_encoding(form.encoding), form), posted(URLENCODED, b"a=%E2%82%AC"))
