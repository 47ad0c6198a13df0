"""Walks from a stored page to all that it needs, through stylesheets, modules, redirects and frames."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from artour_core.browsing.redirects import MAX_REDIRECTS
from artour_core.http_cache.responses import Saved
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.embeds import Embed, Kind, Page
from artour_core.hypertext.embeds.embed import merge
from artour_core.hypertext.embeds.media import media_in, sheets_outside
from artour_core.hypertext.mentions import Mention
from artour_core.hypertext.refresh import forward_of
from artour_core.jobs.embed_requests import EmbedRequests
from artour_core.runtime.tasks import run_all
from artour_core.storage.bodies import Bodies
from wire_protocol.http import Headers, Request, Response, location_of

MAX_EMBEDS_PER_PAGE = 1000
_MAX_FRAME_DEPTH = 2
_MAX_FRAME_DEPTH_WITH_MEDIA = 8
_MAX_FORWARDS = 10

type Stored = StoredResponse | Saved


@dataclass
class EmbedWalk:
    """Gets everything that one page needs, and notes what it found and what it left out."""

    bodies: Bodies
    get: Callable[[Request, Embed, tuple[str, ...]], Awaitable[Stored | None]]
    """Gives an embed, with its body stored. It is told the URLs of the frames that the embed is inside."""
    reach: Literal["forwards", "embeds", "media"] = "embeds"
    """Each takes in the one before: the page that it forwards to, what it is drawn with, what it plays or opens."""
    found: dict[str, Embed] = field(default_factory=dict)
    left_out: dict[str, Embed] = field(default_factory=dict)
    """What was named after a limit had been reached."""
    framed: list[Stored] = field(default_factory=list)
    """The documents that are shown inside the page, or in its place."""
    mentions: dict[str, Mention] = field(default_factory=dict)
    """For each document, what holds for the files that its scripts add."""
    _forwards: int = 0

    @property
    def substitutes(self) -> dict[str, str]:
        """Other sizes and formats of what was found, each with the URL that answers for it offline."""
        pairs = ((other, url) for url, embed in self.found.items() for other in embed.stands_for)
        return {other: url for other, url in pairs if other not in self.found}

    async def walk(
        self,
        request: Request,
        stored: Stored,
        set_cookies: Headers | None = None,
        frames: tuple[str, ...] = (),
        added: list[Embed] | None = None,
    ) -> None:
        """With `added`, it starts from those, which scripts have put in the page, and not from the page's own."""
        is_markup = stored.headers.is_html or (
            self.reach == "media" and stored.headers.media_type.endswith("xml")
        )
        data = await self.bodies.start_of(stored.name) if is_markup else b""
        if not data and "refresh" not in stored.headers:
            return
        page = await asyncio.to_thread(Page, data, stored.headers.get("content-type"), stored.url)
        self.mentions[stored.url] = page.mention
        requests = EmbedRequests(request, stored.headers.plus(*set_cookies or ()))
        # A page reads one sheet at a time, and the others must not wait for it in every thread of the pool.
        lock = asyncio.Lock()
        max_depth = _MAX_FRAME_DEPTH_WITH_MEDIA if self.reach == "media" else _MAX_FRAME_DEPTH
        # It is read only so that what it needs can be named as left out.
        is_deepest = len(frames) >= _MAX_FRAME_DEPTH_WITH_MEDIA and self.reach == "media"

        async def visit_all(embeds: list[Embed]) -> None:
            fresh = [e for e in requests.admitted(embeds) if e.url not in self.found and e.url != stored.url]
            room = 0 if is_deepest else max(0, MAX_EMBEDS_PER_PAGE - len(self.found))
            self.left_out.update((embed.url, embed) for embed in fresh[room:][:MAX_EMBEDS_PER_PAGE])
            fresh = fresh[:room]
            self.found.update((embed.url, embed) for embed in fresh)
            await run_all(map(visit, fresh))

        async def visit(embed: Embed) -> None:
            asked = requests.request_for(embed)
            if not (got := await self.get(asked, embed, frames)):
                if embed.kind in (Kind.AUDIO, Kind.VIDEO) and embed.stands_for:
                    # A browser goes on to the next source, and then does not miss this one.
                    await visit_all(
                        [replace(embed, url=embed.stands_for[0], stands_for=embed.stands_for[1:])]
                    )
                    del self.found[embed.url]
                return
            if url := location_of(got.url, Response(got.status, got.headers)):
                if len(embed.mention.earlier) < MAX_REDIRECTS:
                    await visit_all([embed.redirected_to(url, got.headers)])
            elif embed.kind is Kind.DOCUMENT or (
                embed.kind in (Kind.FRAME, Kind.FRAGMENT) and len(frames) < max_depth
            ):
                self.framed.append(got)
                await self.walk(asked, got, frames=(*frames, got.url))
            elif embed.mention.tag == "use" and self.reach == "media":
                # Unlike a drawing that is shown as a picture, one whose parts are used may load other files.
                await self.walk(asked, got, frames=(*frames, got.url))
            elif embed.kind in (Kind.STYLE, Kind.SCRIPT) and (text := await self.bodies.start_of(got.name)):
                async with lock:
                    named = await asyncio.to_thread(page.embeds_of, embed, text, got.headers)
                await visit_all(named)

        added = [replace(each, mention=page.mention._replace(was_seen=True)) for each in added or ()]
        await visit_all(added or await asyncio.to_thread(self._named_by, page, stored, data))

    def _named_by(self, page: Page, stored: Stored, data: bytes) -> list[Embed]:
        is_data = not stored.headers.is_html and stored.headers.media_type != "image/svg+xml"
        embeds = [] if self.reach == "forwards" or is_data else page.embeds()
        if self._forwards < _MAX_FORWARDS and (forward := forward_of(stored.url, stored.headers, data)):
            self._forwards += 1
            embeds.insert(0, Embed(forward.url, Kind.DOCUMENT, blocking=True, eager=True))
        if self.reach == "media":
            embeds += sheets_outside(data, stored.headers, stored.url)
            embeds += (
                []
                if is_data
                else media_in(data, stored.headers.get("content-type"), stored.url, page.mention)
            )
        return merge(embeds)
