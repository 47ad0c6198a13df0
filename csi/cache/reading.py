"""Reads a saved page for its title and its embeds."""

import asyncio
from dataclasses import dataclass, field, replace

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.embeds import Embed, Kind, Page, admitted
from csi.cache.names import file_name_of
from csi.cache.private_cache import PrivateCache
from wire_protocol.http import Response, location_of, normal_url

_MAX_EMBEDS = 2000
_MAX_FRAME_DEPTH = 2


@dataclass
class Reading:
    """What a saved page turned out to hold: its title, and the URLs that it embeds."""

    title: str = ""
    embeds: dict[str, str | None] = field(default_factory=dict)
    """Each with its substitute, the URL that answers for it offline, if any."""
    needs: set[str] = field(default_factory=set)
    text_chars: int | None = None


async def read(cache: PrivateCache, saved: Saved, depth: int = 0) -> Reading:
    """Reads a saved page's title and embeds, following stylesheets, modules and frames as far as they are saved."""
    data = await cache.bodies.start_of(saved.name) if saved.headers.is_html else None
    if not data:
        return Reading(file_name_of(saved)[:300])
    page = await asyncio.to_thread(Page, data, saved.headers.get("content-type"), saved.url)
    reading = Reading(page.title, text_chars=await asyncio.to_thread(page.text_chars))
    named = admitted(await asyncio.to_thread(page.embeds), saved.url, saved.headers)
    # The page's own images count even if they are lazy. Of what a stylesheet names, most is never shown.
    waiting = [replace(embed, eager=embed.eager or embed.kind is Kind.IMAGE) for embed in named]
    while waiting and len(reading.embeds) < _MAX_EMBEDS:
        embed = waiting.pop(0)
        # The browser chose a size for its own screen, which then answers for the others.
        sizes = [normal_url(url) for url in (embed.url, *embed.stands_for)]
        url = next((url for url in sizes if cache.responses.of_url(url)), sizes[0])
        if embed.eager and not embed.is_optional(site_of(url) != site_of(saved.url)):
            reading.needs.add(url)
        if url == saved.url or reading.embeds.get(url, "") is None:
            continue
        reading.embeds = dict.fromkeys(sizes, url) | reading.embeds | {url: None}
        if copy := next(iter(cache.responses.of_url(url)), None):
            waiting += admitted(await _named_by(cache, page, embed, copy), saved.url, saved.headers)
            if embed.kind is Kind.FRAME and depth < _MAX_FRAME_DEPTH:
                frame = await read(cache, copy, depth + 1)
                reading.embeds = frame.embeds | reading.embeds
                reading.needs |= frame.needs if url in reading.needs else set()
    return reading


async def _named_by(cache: PrivateCache, page: Page, embed: Embed, copy: Saved) -> list[Embed]:
    if target := location_of(copy.url, Response(copy.status, copy.headers)):
        return [embed.redirected_to(target, copy.headers)]
    may_name_more = embed.kind is Kind.STYLE or (embed.kind is Kind.SCRIPT and embed.cors)
    if may_name_more and copy.status == 200 and (data := await cache.bodies.start_of(copy.name)):
        return await asyncio.to_thread(page.embeds_of, embed, data, copy.headers)
    return []
