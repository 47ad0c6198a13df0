"""Names, for the user, the sign-in that a form was filled in under and the one that it could go under now."""

import asyncio

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.accounts import account_words
from artour_core.hypertext.forms.pages import parse_page
from csi.cache.private_cache import PrivateCache
from csi.queue.entries import Entry
from csi.queue.store import Store
from csi.sign_ins.registry import SignIns

_PAGES_TRIED = 5
_WORDS_CHARS = 200


async def accounts_of(
    entry: Entry, store: Store, cache: PrivateCache, sign_ins: SignIns
) -> dict[str, object]:
    """For each of the two, the words beside its pages' sign-out control, and when it was first seen."""
    author = entry.details.author
    present = sign_ins.latest(entry.site, author) or author
    own_page = store.page_of(entry, "page")
    present_pages = cache.pages_of(entry.site, sign_ins.sign_in_of(entry.site, present), _PAGES_TRIED)
    return {
        "is_same": present == author,
        "author": {
            "words": await _words_in(cache, [own_page] if own_page else []),
            "since": sign_ins.began_at(entry.site, author),
        },
        "present": {
            "words": await _words_in(cache, present_pages),
            "since": sign_ins.began_at(entry.site, present),
        },
    }


async def _words_in(cache: PrivateCache, pages: list[Saved]) -> str:
    for saved in pages:
        if data := cache.bodies.find(saved.name):
            page = await asyncio.to_thread(parse_page, data, saved.headers.get("content-type"), saved.url)
            if words := account_words(page):
                return words[:_WORDS_CHARS]
    return ""
