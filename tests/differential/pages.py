"""Pages with policies, odd types and odd addresses. `$` stands for the folder of one visit to one page."""

from dataclasses import dataclass, field

from tests.support.pictures import CSS, PNG, SCRIPT, png

PICTURE = png(3)
PLACES = ["", "https://site.test", "https://cdn.site.test", "https://other.test", "http://other.test"]
REFERRER_POLICIES = [
    *("no-referrer", "same-origin", "origin", "strict-origin", "origin-when-cross-origin"),
    *("no-referrer-when-downgrade", "unsafe-url", "never", "nonsense"),
]
SECURITY_POLICIES = [
    "default-src 'self'",
    "default-src 'none'; img-src https:; style-src *.site.test 'unsafe-inline'",
    "img-src other.test; font-src 'none'; script-src 'nonce-key'",
    "script-src 'nonce-key' 'strict-dynamic' https:; style-src 'nonce-key' 'self'",
    "default-src *; style-src https://other.test/$/ 'self'; img-src https://*.site.test:* /nonsense",
    "upgrade-insecure-requests",
    "img-src 'self', script-src http://other.test; script-src *",
    "script-src-elem 'none'; script-src *; style-src-attr 'none'; frame-src 'self'",
]
MARKUP = [
    "<img src='{url}.png' {attributes}>",
    "<img src='{url}.png' {attributes}>",
    "<img srcset='{url}.png 1x' {attributes}>",
    "<img src='{url}.png.moved' {attributes}>",
    "<script src='{url}.js' {attributes}></script>",
    "<script type=module src='{url}.mjs' {attributes}></script>",
    "<link rel=stylesheet href='{url}.css' {attributes}><p class={name}>text</p>",
    "<link rel=stylesheet href='{url}.outer.css' {attributes}><p class={name}>text</p>",
    "<style {nonce}>.{name} {{ background: url({url}-styled.png) }}</style><p class={name}>text</p>",
    "<p style='background: url({url}-styled.png)'>text</p>",
    "<iframe src='{url}.html' {attributes}></iframe>",
]
TYPES = [
    ["TEXT/HTML"],
    ["text/html", "text/html"],
    ["text/plain", "text/html"],
    ["text/html, */*"],
    ["text/html charset=utf-8"],
    ["text/html;"],
    ["html"],
    ["unknown/unknown"],
    [],
    ["text/html", "text/plain"],
]
ENCODED = [
    ("shift_jis", "本日の東京湾は午後から南西の風が強くなる見込みです。"),
    ("cp1251", "Сегодня после полудня в заливе ожидается сильный ветер. "),
]
REFERENCES = [
    "end?q={a}&n=O'Brien",
    'a b/{c}|d^e`f"<>/end?a b|c^d`e"<>[]',
    "x/../y/%2e%2E/.\\end#part",
    "//SITE.test:443/$/é/end?é=%zz",
    "https:end?",
    "\\$\\end?a\tb",
]


@dataclass
class Page:
    about: str
    body: bytes
    fields: list = field(default_factory=lambda: [("Content-Type", "text/html; charset=utf-8")])
    scheme: str = "https"
    location: str = ""
    """Where its first address redirects to, if anywhere."""
    sheet_policy: str = ""
    """The referrer policy of its sheets, modules and redirects."""

    def __str__(self):
        return self.about

    def answer(self, asked, folder):
        name = asked.path.rpartition("/")[2]
        stem, _, ending = name.partition(".")
        shared = {"Access-Control-Allow-Origin": "*", "Cache-Control": "no-cache"}
        shared["Referrer-Policy"] = self.sheet_policy
        if name == "start" and self.location:
            return 302, {"Location": self.location.replace("$", folder).encode().decode("latin-1")}, b""
        if name in ("start", "end"):
            fields = [(key, value.replace("$", folder)) for key, value in self.fields]
            return 200, fields, self.body.replace(b"$", folder.encode())
        if ending == "css":
            sheet = f""".{stem} {{ color: teal; background: url({stem}-in.png); font-family: {stem} }}
                @font-face {{ font-family: {stem}; src: url(https://other.test/{folder}/{stem}.woff2) }}"""
            return 200, CSS | shared, sheet
        if ending == "outer.css":
            return 200, CSS | shared, f"@import '{stem}.css';"
        if ending in ("js", "mjs"):
            imports = f"import './{stem}-in.js';" * (ending == "mjs")
            return 200, SCRIPT | shared, f"{imports} (window.ran ??= []).push('{stem}')"
        if ending == "png.moved":
            return 302, shared | {"Location": f"https://cdn.site.test/{folder}/{stem}.png"}, b""
        return (
            (200, {"Content-Type": "text/html"}, "framed")
            if ending == "html"
            else (200, PNG | shared, PICTURE)
        )


def pages(chance, mixed):
    """Each odd type, encoding and address, and then `mixed` pages of embeds under policies."""
    made = [
        Page(f"type {lines}", b"<html><img src=a.png>", [("Content-Type", line) for line in lines])
        for lines in TYPES
    ]
    for encoding, text in ENCODED:
        body = f"<p>{text * 4}<img src='{text[:2]}/a.png?{text[:2]}'>".encode(encoding)
        made.append(Page(f"undeclared {encoding}", body, [("Content-Type", "text/html")]))
    made += [Page(f"redirect to {each}", b"<p>the end", location=each) for each in REFERENCES]
    pictures = "".join(
        f"<img src='{each.replace('end', f'{n}.png').replace(chr(39), '&#39;')}'>"
        for n, each in enumerate(REFERENCES)
    )
    for of_page, of_files in ("no-referrer", ""), ("unsafe-url", "same-origin"):
        body = f"<meta name=referrer content={of_page}><link rel=stylesheet href=a.outer.css><p class=a>text"
        body += "<img src=b.png.moved>"
        made.append(Page(f"{of_page} with files under {of_files!r}", body.encode(), sheet_policy=of_files))
    return [*made, Page("odd addresses", pictures.encode()), *(_mixed(chance) for _ in range(mixed))]


def _mixed(chance):
    def perhaps(text, share=0.3):
        return text if chance.random() < share else ""

    def policy():
        return chance.choice(REFERRER_POLICIES)

    def embed(name):
        nonce = perhaps("nonce=key", 0.5)
        attributes = f"{nonce} {perhaps(f'referrerpolicy={policy()}')} {perhaps('crossorigin', 0.15)}"
        url = f"{chance.choice(PLACES)}/$/{name}"
        return chance.choice(MARKUP).format(url=url, name=name, nonce=nonce, attributes=attributes)

    head = perhaps(f"<meta name=referrer content={policy()}>", 0.5)
    head += perhaps(f'<meta http-equiv=Content-Security-Policy content="{chance.choice(SECURITY_POLICIES)}">')
    body = f"<!doctype html><head>{head}</head><body>" + "\n".join(embed(f"e{n}") for n in range(7))
    fields = {
        "Content-Type": "text/html; charset=utf-8",
        "Referrer-Policy": perhaps(policy(), 0.5),
        "Content-Security-Policy": perhaps(chance.choice(SECURITY_POLICIES), 0.4),
    }
    scheme, sheet_policy = perhaps("http") or "https", perhaps(policy(), 0.5)
    about = f"{scheme} {fields} with sheets under {sheet_policy!r}\n{body}"
    return Page(about, body.encode(), [each for each in fields.items() if each[1]], scheme, "", sheet_policy)
