"""A stylesheet that marks, on a page read offline, the links that lead to saved pages."""

import asyncio
import re

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.document import parse
from artour_core.hypertext.links import base_of
from csi.cache.private_cache import PrivateCache

MARKS_LINKS = "marks_links"
_MAX_LINKS = 3000
_LOOK = '::after{content:"\\a0\\2713";content:"\\a0\\2713"/" (saved)";color:#1a8a42;font-size:.8em}'


async def marks_for(cache: PrivateCache, page: Saved) -> str:
    """Empty unless the user asked for it. The page's scripts can read it, so it tells only of their own site."""
    data = cache.bodies.find(page.name) if cache.db.state(MARKS_LINKS, bool, False) else None
    if not data or not page.headers.is_html:
        return ""
    is_saved = (
        "SELECT 1 FROM responses WHERE url = ? AND status < 400 AND (NOT is_personal OR asker IN ('', ?))"
    )
    selectors = [
        f'[href="{_escaped(reference)}"],[href^="{_escaped(reference)}#"]'
        for reference, url in (await asyncio.to_thread(_own_links, page, data)).items()
        if cache.db.value(is_saved, url, page.sign_in)
    ]
    return f"<style>a:is({','.join(selectors)}){_LOOK}</style>" if selectors else ""


def _own_links(page: Saved, data: bytes) -> dict[str, str]:
    document = parse(data, page.headers.get("content-type"))
    base, site = base_of(document, page.url), site_of(page.url)
    references = dict.fromkeys((a.attr("href") or "").partition("#")[0] for a in document.select("a[href]"))
    resolved = ((reference, base.resolve(reference)) for reference in list(references)[:_MAX_LINKS])
    return {reference: url for reference, url in resolved if url and site_of(url) == site}


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9/._:?=%-]", lambda found: f"\\{ord(found[0]):06x}", text)
