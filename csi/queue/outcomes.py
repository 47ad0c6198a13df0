"""What an errand's outcome means for its entry and for the saved copies."""

import asyncio
from collections.abc import Callable
from email.message import Message
from urllib.parse import unquote, urlsplit

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.accounts import is_sign_in_page, signed_in
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.title import title_of
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Statement
from csi.private_cache import PrivateCache, has_password_in
from csi.queue.entries import Entry, adding_parts
from csi.queue.parts import noting_embeds
from csi.wording import size_text
from wire_protocol.http import Request, Response, host_of, location_of, normal_url
from wire_protocol.messages import Outcome

_LAPSED = "Its sign-in has lapsed, so the old copy was kept. Sign in, then refresh it again."


def file_name_of(saved: Saved) -> str:
    disposition = Message()
    disposition["content-disposition"] = saved.headers.get("content-disposition")
    return disposition.get_filename() or unquote(urlsplit(saved.url).path.rpartition("/")[2])


async def title_for(bodies: Bodies, saved: Saved) -> str:
    if saved.headers.is_html and (data := await bodies.start_of(saved.name)):
        return await asyncio.to_thread(title_of, data, saved.headers.get("content-type"))
    return file_name_of(saved)[:300]


class Conclusion:
    def __init__(
        self,
        cache: PrivateCache,
        outcome: Outcome,
        parts: dict[str, Saved],
        is_blocked: Callable[[str], bool],
    ) -> None:
        self._cache, self._outcome, self._parts = cache, outcome, parts
        self._page = parts.get(normal_url(outcome.page_url)) if outcome.page_url else None
        self._embeds = [url for url in map(normal_url, outcome.embeds) if not is_blocked(host_of(url))]
        self._title = ""
        self._has_lapsed = False
        self._has_copy = False
        self._copies: list[Saved] = []

    async def examine(self, entry: Entry) -> None:
        old = next((saved for saved in self._cache.responses.of_url(entry.url) if saved.is_good), None)
        self._has_copy = old is not None
        if self._page:
            self._title = await title_for(self._cache.bodies, self._page)
            if old and old.is_personal and not entry.is_unsafe and old.name != self._page.name:
                self._has_lapsed = await self._is_signed_out(old, self._page)

    def apply_to(self, entry: Entry) -> list[Statement]:
        outcome, page, details = self._outcome, self._page, entry.details
        entry.is_unread = entry.queue == "main"
        if outcome.oversize:
            entry.state, entry.finished_at, entry.is_unread = "held", None, False
            entry.note = f"It is {size_text(outcome.oversize)}. Release it to fetch it."
            details.is_any_size = True
            details.take_new_id()
            return []
        if entry.queue == "refresh" and not outcome.page_url and not outcome.failure:
            return self._take_unchanged(entry)
        if outcome.verdict:
            entry.state, entry.note, details.verdict = (
                outcome.verdict.state,
                outcome.verdict.note,
                outcome.verdict,
            )
            entry.is_in_line = entry.state != "done"
        elif outcome.failure or not page:
            entry.state, entry.note = (
                "failed",
                outcome.failure.message if outcome.failure else "No page arrived.",
            )
        elif self._has_lapsed and entry.queue == "refresh":
            entry.state, entry.note = "needs-sign-in", _LAPSED
        elif page.status >= 400:
            entry.state, entry.note = "failed", f"The site answered with status {page.status}."
        else:
            entry.state, entry.note = "done", ""
        if entry.queue == "refresh" and entry.state == "failed" and self._has_copy:
            entry.note += " The old copy was kept."
        return self._take_page(entry, page) if page else []

    def announce(self, entry: Entry) -> None:
        for saved in self._copies:
            request = entry.request if saved is self._page else Request("GET", saved.url)
            for listener in self._cache.on_body:
                listener(request, saved, True)

    def _take_unchanged(self, entry: Entry) -> list[Statement]:
        entry.state, entry.note = "done", ""
        self._copies = self._take_embeds(entry)
        checked = "UPDATE responses SET received_at = ? WHERE url = ?"
        # With embeds that it lacked, such as a stylesheet, there may be more to learn of the page.
        listed = "UPDATE pages SET saved_at = ?, is_read = is_read AND NOT ? WHERE url = ?"
        is_richer = any(not self._cache.responses.of_url(saved.url) for saved in self._copies)
        now = entry.finished_at
        return [(checked, (now, entry.url)), (listed, (now, is_richer, entry.url)), *self._storing()]

    def _take_embeds(self, entry: Entry) -> list[Saved]:
        missing = entry.details.missing = [url for url in self._embeds if url not in self._parts]
        if missing and entry.state == "done" and not entry.is_unsafe:
            entry.state = "failed"
            entry.note = f"The page is here, but {len(missing)} of its embeds could not be fetched."
        return [self._parts[url] for url in self._embeds if url in self._parts]

    def _storing(self) -> list[Statement]:
        self._copies = [saved for saved in self._copies if not has_password_in(saved.url)]
        return [
            statement
            for saved in self._copies
            for statement in self._cache.responses.storing(saved) + self._cache.also_storing(saved)
        ]

    def _take_page(self, entry: Entry, page: Saved) -> list[Statement]:
        outcome, details, embeds = self._outcome, entry.details, self._take_embeds(entry)
        details.result_url, details.result_status = page.url, page.status
        details.result_bytes = page.size + sum(embed.size for embed in embeds)
        if not (entry.is_unsafe and entry.title):
            entry.title = self._title or entry.title
        statements = []
        if entry.queue == "main":
            known = ((url, self._parts.get(normal_url(other))) for url, other in outcome.substitutes.items())
            statements.append(adding_parts(entry, "result", {normal_url(url): s for url, s in known if s}))
        if entry.is_unsafe:
            # A form's result never answers another request, but what it embeds is like anything else.
            self._copies = [embed for embed in embeds if not embed.is_no_store]
        elif page.status < 400 and not self._has_lapsed:
            chain = [*self._redirects_from(entry.url), page]
            self._copies = [*chain, *embeds]
            pinning = (
                "INSERT OR IGNORE INTO url_pins SELECT owner, ? FROM url_pins WHERE owner = 'pin' AND url = ?"
            )
            statements.append((pinning, [(hop.url, entry.url) for hop in chain[1:]]))
            if outcome.embeds:
                statements.append(noting_embeds(page.url, self._embeds, outcome.substitutes))
        return statements + self._storing()

    def _redirects_from(self, url: str) -> list[Saved]:
        chain: list[Saved] = []
        while (hop := self._parts.get(url)) and hop not in chain:
            if not (target := location_of(url, Response(hop.status, hop.headers))):
                break
            chain.append(hop)
            url = normal_url(target)
        return chain

    async def _is_signed_out(self, old: Saved, new: Saved) -> bool:
        before, after = await self._parsed(old), await self._parsed(new)
        hops = self._redirects_from(old.url)
        # A passing redirect to another host is how a site hands over to its single sign-on.
        is_sent_away = host_of(new.url) != host_of(old.url) and not all(hop.is_good for hop in hops)
        if new.status in (401, 403) or (old.status == 200 and is_sent_away):
            return True
        if not before or not after or new.status >= 400 or is_sign_in_page(before):
            return False
        return is_sign_in_page(after) or (signed_in(before) is True and signed_in(after) is not True)

    async def _parsed(self, saved: Saved) -> Page | None:
        data = self._cache.bodies.find(saved.name) if saved.headers.is_html else None
        return (
            await asyncio.to_thread(parse_page, data, saved.headers.get("content-type"), saved.url)
            if data
            else None
        )
