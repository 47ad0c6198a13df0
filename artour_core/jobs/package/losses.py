"""Tells a site that has changed from one that is answering with something else, before good pages are given up.

A refresh is held if, on a host that the user named or on the others together:

- an impostor has come in the place of a page or one of its files, as `hypertext/outages.py` tells;
- an address that the user gave now redirects to an error;
- half of the pages or more have become one and the same page, or there would be half as many; or
- there would be three fewer, and a page has lost three quarters of its text.

A feed that has a new entry may shrink freely.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from artour_core.browsing.redirects import chain_from
from artour_core.browsing.sites import site_of
from artour_core.http_cache.replies import reply_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.outages import Impostor, Reply, impostor_for
from artour_core.hypertext.sniffing import is_web_page
from artour_core.storage.bodies import Bodies
from wire_protocol.http import host_of

type Responses = dict[str, StoredResponse]

# A page that has lost this much of its text, while so many pages have gone, may have been what linked to them.
_SHRUNK_TO = 0.25
_MANY_PAGES = 3
_CONTENT_TYPES = ("image/", "audio/", "video/", "font/", "text/css")


@dataclass(frozen=True)
class Loss:
    """What a refresh would take from a package, if the user agreed."""

    pages: int
    cause: str


def pages_at(urls: Collection[str], responses: Responses) -> Responses:
    """For each address that leads to a page, the response at the end of its redirects."""
    ends = {url: responses.get(chain_from(url, responses.get)[-1]) for url in urls}
    return {url: stored for url, stored in ends.items() if stored and stored.status < 300}


async def loss_between(
    bodies: Bodies,
    before: Responses,
    after: Responses,
    *,
    asked: Collection[str],
    starts: list[str],
    may_shrink: bool,
) -> Loss | None:
    """Each host that the user named is judged by itself, and the others together, since they come and go.

    `asked` are all the pages that were asked for. With `may_shrink`, the user has narrowed the package or a bound
    has cut it.
    """
    broken = [url for url in before if url in asked and url not in after]
    if broken and (2 * len(broken) >= len(before) or not {*starts}.isdisjoint(broken)):
        return Loss(len(before.keys() - after.keys()), f"{broken[0]} now leads to an error.")
    named = {*map(host_of, starts), *(host_of(before[url].url) for url in starts if url in before)}
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for url in before | after:
        groups[host if (host := host_of(url)) in named else "The rest of it"].append(url)
    copies = Counter(page.name for page in after.values())
    losses = []
    for group, urls in groups.items():
        had = [url for url in urls if url in before]
        changed = {
            url: (before[url], after[url])
            for url in had
            if url in after and before[url].name != after[url].name
        }
        new = sum(url not in before and copies[after[url].name] == 1 for url in urls)
        # A feed with news may well have grown short, but a page's notice may link to a page or two as well.
        is_fed = new and not any(url in starts and page.headers.is_html for url, (_, page) in changed.items())
        gone = 0 if may_shrink or is_fed or len(had) == 1 else sum(url not in after for url in had)
        if loss := await _loss_at(bodies, group, changed, len(had), max(0, gone - new)):
            losses.append(loss)
    return Loss(sum(loss.pages for loss in losses), losses[0].cause) if losses else None


async def lost_files(bodies: Bodies, before: Responses, after: Responses, starts: list[str]) -> Loss | None:
    """The pages may be sound while the server of their pictures or data is not. Other sites' scripts do not count."""
    sites, lost = {*map(site_of, starts)}, []
    files = pages_at([url for url, stored in before.items() if stored.is_embed], before)
    for url, new in pages_at(files, after).items():
        old = files[url]
        is_content = site_of(url) in sites or old.headers.media_type.startswith(_CONTENT_TYPES)
        if is_content and old.name != new.name and not old.headers.is_html:
            replies = await reply_of(bodies, old), await reply_of(bodies, new)
            if impostor := await asyncio.to_thread(impostor_for, *replies):
                lost.append(f"{url} now {impostor.sign}.")
    return Loss(len(lost), lost[0]) if lost else None


async def is_page_for_file(bodies: Bodies, stored: StoredResponse | None) -> bool:
    """Its type alone would not tell, since browsers draw a picture that is called HTML."""
    if not stored or stored.status >= 300 or not stored.headers.is_html:
        return False
    return is_web_page(await bodies.start_of(stored.name))


async def _loss_at(
    bodies: Bodies,
    host: str,
    changed: dict[str, tuple[StoredResponse, StoredResponse]],
    count: int,
    fewer: int,
) -> Loss | None:
    notices, has_shrunk = [], False
    formerly = defaultdict(set)
    for url, (old, new) in changed.items():
        replies = await reply_of(bodies, old), await reply_of(bodies, new)
        impostor, then, now = await asyncio.to_thread(_compared, *replies)
        # Pages that differ only in their markup count as one, as do the notices that carry a request's number.
        formerly[hash(now) if now else new.name].add(old.name)
        has_shrunk |= len(now) < _SHRUNK_TO * len(then)
        if impostor:
            notices.append(f"{url} now {impostor.sign}.")
    alike = sum(len(names) for names in formerly.values() if len(names) > 1)
    if notices:
        return Loss(max(len(notices), alike) + fewer, notices[0])
    if alike and 2 * (alike + fewer) >= count:
        return Loss(alike + fewer, f"{host} now gives the same page for {alike:,} addresses.")
    if fewer and (2 * fewer >= count or (has_shrunk and fewer >= _MANY_PAGES)):
        return Loss(fewer, f"{host} now has {count - fewer:,} where it had {count:,} pages.")
    return None


def _compared(old: Reply, new: Reply) -> tuple[Impostor | None, str, str]:
    """With the text of each."""
    return impostor_for(old, new), old.whole.text, new.whole.text
