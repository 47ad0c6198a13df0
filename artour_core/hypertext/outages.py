"""Knows the page that a site puts up, with status 200, in place of its content."""

import re

from artour_core.hypertext.text import Readable

_MAX_NOTICE_CHARS = 600
_QUOTED_CHARS = 80
_NOTICE = re.compile(
    r"(down|closed|offline|unavailable) (for|due to) (\w+ )?maintenance|(under(going)?|performing) (\w+ )?maintenance"
    r"|maintenance (mode|in progress)|^(site |scheduled )?maintenance$"
    r"|(temporarily|currently|service) (unavailable|offline)"
    r"|be (right back|back (soon|shortly))|error establishing a database|database (connection )?error"
    r"|account (has been |is )?suspended|domain (is for sale|has expired|may be for sale)|^just a moment"
    r"|checking your browser|verify(ing)? (that )?you are (a )?human|^access denied|(enable|turn on) cookies"
    r"|wartungs(arbeiten|modus)|en (cours de )?maintenance|en mantenimiento|em manutenção|in manutenzione"
    r"|in onderhoud|технические работы|メンテナンス中|维护中|維護中|점검 중",
    re.IGNORECASE | re.MULTILINE,
)


def outage_notice(page: Readable) -> str:
    """The line in which a short page says that its site is out of service, or nothing."""
    if len(page.text) > _MAX_NOTICE_CHARS:
        return ""
    lines = (page.title, *page.text.splitlines())
    return next((line[:_QUOTED_CHARS] for line in lines if _NOTICE.search(line)), "")


def displacing_notice(then: Readable, now: Readable) -> str:
    """The same for a notice inside the site's usual menus, whose heading and few words have displaced the content."""
    old, new = ({page.title, *page.text.splitlines()} for page in (then, now))
    if sum(map(len, new - old)) > min(_MAX_NOTICE_CHARS, sum(map(len, old - new))):
        return ""
    lines = (line for line in (now.title, *now.headings.splitlines()) if line not in old)
    return next((line[:_QUOTED_CHARS] for line in lines if _NOTICE.search(line)), "")


def is_unlike(then: Readable, now: Readable) -> bool:
    """Whether it has become a short page with nothing left of its title, as a notice in any language is."""
    old, new = (set(re.findall(r"\w+", page.title.casefold())) for page in (then, now))
    is_short = len(now.text) <= min(_MAX_NOTICE_CHARS, len(then.text) / 4)
    return is_short and bool(old) and old.isdisjoint(new)
