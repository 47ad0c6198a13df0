"""What a robot takes from a document."""

import re
import time

from msgspec.structs import replace

from artour_core.http_cache import rules
from artour_core.hypertext.document import parse
from artour_core.hypertext.links import links_for_robots
from artour_core.hypertext.text import readable, readable_in, text_type_of
from artour_core.jobs.view.conditions import Facts, key_words
from artour_core.jobs.view.messages import MAX_LINKS, Page, is_usable
from artour_core.jobs.view.scope import MAX_URL_CHARS
from artour_core.jobs.way import Document
from artour_core.search.entries import Entry
from wire_protocol.http import Response, location_of, parse_date
from wire_protocol.messages import name_of

_NO_INDEX = "meta:is([name=robots i], [name=artour i]):is([content*=noindex i], [content=none i])"
_NEVER_TEXT = re.compile(
    r"[^?]*\.(?:png|jpe?g|gif|webp|avif|svg|ico|css|js|woff2?|ttf|mp[34]|webm|ogg|zip|gz|tgz|bz2|xz|zst|7z|iso|exe"
    r"|msi|dmg|deb|rpm|whl|jar|apk|epub)",
    re.IGNORECASE,
)


def is_worth_fetching(url: str) -> bool:
    return not _NEVER_TEXT.fullmatch(url, url.find("/", len("https://")))


def read_document(document: Document, facts: Facts) -> tuple[Page, Entry | None]:
    """`facts` are those of its address. This takes a while, so keep it off the event loop."""
    headers, text_type = document.headers, text_type_of(document.content_type)
    if target := location_of(document.url, Response(document.status, headers)):
        target = target.partition("#")[0]
        return Page(target, moved_to=target) if is_usable(target) else Page(), None
    if document.status != 200:
        return Page(), None
    wishes = set(re.split(r"[\s,:]+", headers.get("x-robots-tag").lower()))
    is_closed = bool(wishes & {"noindex", "none"}) or "no-store" in rules.directives(headers)
    page = Page(
        name_of(document.body).hex() + "-" * is_closed,
        validators=[(name, value) for name, value in rules.validators(headers).fields if len(value) < 1000],
    )
    if text_type == "html":
        tree = parse(document.body, document.content_type)
        if not wishes & {"nofollow", "none"}:
            links = (link for link in links_for_robots(tree, document.url) if link != document.url)
            page.links = [link for link in links if len(link) <= MAX_URL_CHARS][:MAX_LINKS]
        found = None if is_closed or tree.select_one(_NO_INDEX) else readable_in(tree, with_navigation=False)
    else:
        found = None if is_closed else readable(document.body, document.content_type)
    if not found or not text_type:
        return page, None
    entry = Entry.of(facts.url, found, text_type, parse_date(headers.get("last-modified")) or time.time())
    words = key_words(entry.text)
    page.facts = replace(facts, type=text_type, language=entry.language, dated_at=entry.dated_at, words=words)
    return page, entry
