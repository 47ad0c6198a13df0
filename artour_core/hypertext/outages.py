"""Knows what a site sends, with status 200, in the place of a page or a file.

Caches, packages and watches all ask here. A reply may give itself away (`notice_in`), by its words in one of many
languages or by being data that reports an error. In any language, it can be told against the copy that it would
replace (`impostor_for`).

A page's own text is what lies outside its site's menus, header and footer. A page that loses most of that, and its
heading too, may be a notice. One that keeps its heading has only grown short, as a page of warnings does.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from artour_core.hypertext.document import decoded, media_type_of, parse
from artour_core.hypertext.dom import Document
from artour_core.hypertext.forms.accounts import is_sign_in_page, is_sign_in_url
from artour_core.hypertext.forms.data_remarks import remarks_in_text
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.refresh import cookie_check_in
from artour_core.hypertext.sniffing import is_web_page
from artour_core.hypertext.text import Readable, readable, readable_in, text_type_of

SHORT_BYTES = 8192
PASSWORD_FIELD = re.compile(rb"""(?i)type\s*=\s*["']?password""")
_MAX_NOTICE_CHARS = 600
_MIN_LOST_CHARS = 100
_SHRUNK_TO = 1 / 3
_QUOTED_CHARS = 80
_UNLIKE = "gives a short page that is nothing like the one before"
_TEMPLATE = (
    "nav, aside, footer, header:not(main *, article *), #header, #footer, #sidebar, "
    "[role=navigation], [role=banner], [role=contentinfo], [role=complementary], [role=search]"
)
_NOTICE = re.compile(
    r"(down|closed|offline|unavailable) (for|due to) (\w+ )?maintenance|(under(going)?|performing) (\w+ )?maintenance"
    r"|maintenance (mode|in progress)|^(site |scheduled )?maintenance$"
    r"|(temporarily|currently|service) (unavailable|offline)"
    r"|be (right back|back (soon|shortly))|error establishing a database|database (connection )?error"
    r"|^something went wrong|internal server error|too many (connections|requests)|\bsqlstate\["
    r"|account (has been |is )?suspended|domain (is for sale|has expired|may be for sale)|^just a moment"
    r"|checking your browser|verify(ing)? (that )?you are (a )?human|^access denied|(enable|turn on) cookies"
    r"|wartungs(arbeiten|modus)|en (cours de )?maintenance|en mantenimiento|em manutenção|in manutenzione"
    r"|in onderhoud|przerwa techniczna|технические работы|メンテナンス中|维护中|維護中|점검 중",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Reply:
    """A body that a site has sent. It is parsed when first needed, so ask about it in a thread."""

    url: str
    content_type: str
    body: bytes

    @property
    def is_html(self) -> bool:
        return text_type_of(self.content_type) == "html"

    @cached_property
    def document(self) -> Document:
        return parse(self.body, self.content_type)

    @cached_property
    def whole(self) -> Readable:
        """Empty for a file that is not quick to read."""
        if self.is_html:
            return readable_in(self.document)
        is_text = text_type_of(self.content_type) == "text"
        return (readable(self.body, self.content_type) if is_text else None) or Readable("", "")

    @cached_property
    def own(self) -> Readable:
        """Without its site's template."""
        if not self.is_html:
            return self.whole
        document = parse(self.body, self.content_type)
        document.remove(_TEMPLATE)
        return readable_in(document)


class Impostor(NamedTuple):
    """A reply with status 200 that is not the page that was asked for."""

    sign: str
    """What shows it, as the end of a sentence that begins "It"."""
    proof: Literal["plain", "likely", "possible"]
    """Short of "plain", the page may truly have become so, which only its reader can say."""


def notice_in(reply: Reply) -> str:
    """How a reply shows by itself that it is not what was asked for, as the end of a sentence, or nothing."""
    if reports_error(reply):
        return f"reports an error: {_quoted(decoded(reply.body, reply.content_type))}"
    if cookie_check_in(reply.body, reply.content_type) is not None:
        return "has only a script that sets a cookie and loads it again"
    page = reply.whole
    lines = (page.title, *page.text.splitlines()) if len(page.text) <= _MAX_NOTICE_CHARS else ()
    return next((f"says {_quoted(line)}" for line in lines if _NOTICE.search(line)), "")


def notice_since(then: Readable, new: Reply) -> str:
    """The same, for one who has only the title and some text of the page before, which may have said as much."""
    now = new.whole
    if sign := notice_in(new) or _displacing_notice(then, now):
        is_old = any(_quoted(line) in sign for line in (then.title, *then.text.splitlines()))
        return "" if is_old else sign
    is_unlike = new.is_html and len(now.text) <= _MAX_NOTICE_CHARS and _has_lost_title(then, now)
    return f"{_UNLIKE}: {_quoted(now.text or now.title)}" * is_unlike


def reports_error(reply: Reply) -> bool:
    """For a script's data."""
    media_type = media_type_of(reply.content_type)
    if "json" not in media_type or len(reply.body) > SHORT_BYTES:
        return False
    return bool(remarks_in_text(decoded(reply.body, reply.content_type), media_type).errors)


def is_sent_to_sign_in(asked_url: str, reply: Reply) -> bool:
    """Whether redirects have led from another page to a form for signing in."""
    asked, landed = (urlsplit(url).path.rstrip("/") for url in (asked_url, reply.url))
    if asked == landed or is_sign_in_url(asked_url) or not reply.is_html:
        return False
    has_field = bool(PASSWORD_FIELD.search(reply.body))
    return has_field and is_sign_in_page(parse_page(reply.body, reply.content_type, reply.url))


def sign_of_absence(asked_url: str, reply: Reply, *, is_one_of_many: bool = False) -> str:
    """As `notice_in`, for a page of which there is no copy. Of a crawl's many pages, only the small are read."""
    if not reply.body.strip():
        return "is empty" * (reply.is_html or not is_one_of_many)
    if is_sent_to_sign_in(asked_url, reply):
        return "leads to a form for signing in"
    return "" if is_one_of_many and (len(reply.body) > SHORT_BYTES or not reply.is_html) else notice_in(reply)


def impostor_for(old: Reply, new: Reply) -> Impostor | None:
    """None if the new reply is a version of the old one, or the old one was no better."""
    if sign := _plain_sign(old, new):
        return None if notice_in(old) else Impostor(sign, "plain")
    if _is_unlike(old, new):
        return Impostor(f"{_UNLIKE}: {_gist(old, new)}", "likely")
    if _has_lost_own_text(old, new):
        return Impostor(f"lacks most of its text, and says {_gist(old, new)}", "possible")
    if _has_lost_its_keys(old, new):
        said = _quoted(decoded(new.body, new.content_type))
        return Impostor(f"lacks its data, and says {said}", "possible")
    return None


def _plain_sign(old: Reply, new: Reply) -> str:
    if old.body and not new.body.strip() and not text_type_of(old.content_type):
        return "is empty"
    if sign := notice_in(new):
        return sign
    if new.is_html and not old.is_html:
        is_page = is_web_page(new.body) and not is_web_page(old.body)
        return "gives a Web page in place of its file" * bool(old.body and is_page)
    then, now = old.whole, new.whole
    if sign := _displacing_notice(then, now):
        return sign
    if then.text and not now.text and (new.is_html or not new.body):
        return "has no text"
    is_other_page = new.url != old.url or 2 * len(now.text) < len(then.text)
    asks_anew = new.is_html and PASSWORD_FIELD.search(new.body) and not PASSWORD_FIELD.search(old.body)
    return "asks for a password" * bool(is_other_page and asks_anew)


def _displacing_notice(then: Readable, now: Readable) -> str:
    """A notice inside the site's usual menus, whose heading and few words have displaced the content."""
    old, new = ({page.title, *page.text.splitlines()} for page in (then, now))
    if sum(map(len, new - old)) > min(_MAX_NOTICE_CHARS, sum(map(len, old - new))):
        return ""
    lines = (line for line in (now.title, *now.headings.splitlines()) if line not in old)
    return next((f"says {_quoted(line)}" for line in lines if _NOTICE.search(line)), "")


def _is_unlike(old: Reply, new: Reply) -> bool:
    """Whether it has become a short page with nothing left of its title."""
    then, now = old.whole, new.whole
    is_short = len(now.text) <= min(_MAX_NOTICE_CHARS, len(then.text) / 4)
    return is_short and _has_lost_title(then, now) and not _keeps_subject(old, new)


def _has_lost_title(then: Readable, now: Readable) -> bool:
    return bool(words := _words(then.title)) and words.isdisjoint(_words(now.title))


def _has_lost_own_text(old: Reply, new: Reply) -> bool:
    if not old.is_html or not text_type_of(new.content_type):
        return False
    before, after = ({*each.whole.text.splitlines()} for each in (old, new))
    gained, lost = sum(map(len, after - before)), sum(map(len, before - after))
    if gained > min(_MAX_NOTICE_CHARS, _SHRUNK_TO * lost) or lost < _MIN_LOST_CHARS:
        return False
    # Not every site marks its menus as such, so lines that are mere labels are not counted as left.
    own = {*old.own.text.splitlines()}
    left = sum(len(line) for line in own & after if len(line) > _QUOTED_CHARS)
    gone = sum(map(len, own - after))
    is_most = gone >= _MIN_LOST_CHARS and left <= _SHRUNK_TO * gone and 4 * gone >= sum(map(len, own))
    return is_most and not _keeps_subject(old, new)


def _keeps_subject(old: Reply, new: Reply) -> bool:
    """Whether it still has its own first heading, or has taken that into its title."""
    if not (subject := old.own.headings.partition("\n")[0]):
        return False
    # A notice often names the site, as a title does, so only the heading's other words tell.
    telling = _words(subject) - _words(old.whole.title)
    has_menus = old.own.text != old.whole.text
    is_in_same_template = not has_menus or new.own.text != new.whole.text
    is_heading = subject in new.own.headings.splitlines() and is_in_same_template
    return is_heading or bool(telling and telling <= _words(new.whole.title))


def _has_lost_its_keys(old: Reply, new: Reply) -> bool:
    """Whether JSON has become a short object with none of the names that it had. An empty one is no notice."""
    is_short = len(new.body) <= min(_MAX_NOTICE_CHARS, _SHRUNK_TO * len(old.body))
    if not is_short or "json" not in media_type_of(old.content_type) or new.body.lstrip()[:1] != b"{":
        return False
    names = re.findall(rb'("[^"]+")\s*:', new.body)
    return bool(names) and not any(name in old.body for name in names)


def _gist(old: Reply, new: Reply) -> str:
    before = {*old.whole.text.splitlines()}
    return _quoted(" ".join(line for line in new.whole.text.splitlines() if line not in before) or "…")


def _quoted(text: str) -> str:
    return f"“{' '.join(text.split())[:_QUOTED_CHARS]}”"


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
