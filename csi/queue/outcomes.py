"""What an errand's outcome means for its entry and for the saved copies."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from artour_core.browsing.redirects import chain_from, target_of
from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.accounts import is_sign_in_url, signed_in
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.refresh import forward_of
from artour_core.storage.database import Statement
from csi.cache.lapses import asks_to_sign_in, may_ask_to_sign_in
from csi.cache.names import title_for
from csi.cache.pins import PIN
from csi.cache.private_cache import PrivateCache, has_password_in, owned
from csi.queue.entries import Entry, State
from csi.queue.parts import noting_embeds
from csi.queue.states import Concluded, Event, FoundLarge, Result
from csi.queue.store import adding_parts
from csi.requests import ClientRequest
from csi.wording import size_text
from wire_protocol.failures import status_sentence
from wire_protocol.http import Request, host_of, normal_url
from wire_protocol.messages import Outcome
from wire_protocol.pages import changed_form_of

_LAPSED = "The site asked you to sign in. Once you have, it is fetched again."
_KEPT = "The old copy was kept."
_HOW_TO_TAKE = "If the page has truly changed so, refresh it once more to take it."


class Conclusion:
    """Reads the outcome of one entry, whose responses are `parts`."""

    def __init__(
        self,
        cache: PrivateCache,
        entry: Entry,
        request: ClientRequest,
        outcome: Outcome,
        parts: dict[str, Saved],
        why_blocked: Callable[[str, str], str],
    ) -> None:
        self._cache, self._entry, self._outcome, self._parts = cache, entry, outcome, parts
        self._request, self._why_blocked = request, why_blocked
        self._page = parts.get(normal_url(outcome.page_url)) if outcome.page_url else None
        site, urls = site_of(outcome.page_url or entry.url), map(normal_url, outcome.embeds)
        self._embed_urls = [url for url in urls if url in parts or not why_blocked(host_of(url), site)]
        self._embeds = [parts[url] for url in self._embed_urls if url in parts]
        self._copies: list[Saved] = []
        """The responses that become their URLs' saved copies."""
        self._refusals: dict[str, str] = {}
        """By URL, why a response does not."""

    async def draw(self) -> tuple[Event, list[Statement]]:
        """What has happened to the entry, and the statements that store its responses."""
        entry, outcome, page = self._entry, self._outcome, self._page
        if outcome.oversize:
            return FoundLarge(f"It is {size_text(outcome.oversize)}. Release it to fetch it."), []
        old = next((saved for saved in self._cache.copies_for(self._request) if saved.is_good), None)
        is_unchanged = entry.kind == "refresh" and not outcome.page_url and not outcome.failure
        has_lapsed = False
        if page and old and old.is_personal and entry.kind != "write" and old.name != page.name:
            has_lapsed = await self._is_signed_out(old, page)
        elif page and entry.kind != "write" and (not old or old.name != page.name):
            has_lapsed = await self._is_in_place_of_page(page, old)
        state: State
        state, note = ("done", "") if is_unchanged else self._judge(has_lapsed)
        if entry.kind != "write" and (reason := await self._why_way_is_blocked()):
            state, note = "failed", f"It leads to another host. {reason}"
        await self._refuse_impostors()
        if page and state == "done" and (refusal := self._refusals.get(page.url)):
            state, note = "failed", refusal
        elif old and (
            state == "needs-sign-in" if entry.kind == "page" else entry.kind == "refresh" and state != "done"
        ):
            note += f" {_KEPT}"
        missing = [url for url in self._embed_urls if url not in self._parts] if page or is_unchanged else []
        if missing and state == "done" and entry.kind != "write":
            state, note = (
                "failed",
                f"The page is here, but {len(missing)} of its pictures, styles or other parts could not be fetched.",
            )
        if not page:
            statements = self._take_unchanged() if is_unchanged else []
            return Concluded(state, note, outcome.verdict, None, missing), statements
        size = page.size + sum(embed.size for embed in self._embeds)
        result = Result(page.url, page.status, size, await title_for(self._cache.bodies, page))
        return Concluded(state, note, outcome.verdict, result, missing), self._take_page(page, has_lapsed)

    def announce(self) -> None:
        """Tells the cache's listeners of the new copies, once they are committed."""
        for saved in self._copies:
            self._cache.announce(
                self._request if self._page and saved.url == self._page.url else Request("GET", saved.url),
                saved,
            )

    def _judge(self, has_lapsed: bool) -> tuple[State, str]:
        outcome, page = self._outcome, self._page
        if outcome.verdict:
            return outcome.verdict.state, outcome.verdict.note
        if outcome.failure or not page:
            return "failed", outcome.failure.message if outcome.failure else "No page arrived."
        if has_lapsed:
            return "needs-sign-in", _LAPSED
        if page.status >= 400:
            return "failed", status_sentence(page.status)
        return "done", ""

    async def _refuse_impostors(self) -> None:
        page = self._page if self._entry.kind != "write" else None
        for saved in filter(None, (page, *self._embeds)):
            if found := await self._cache.impostors.find(self._owned(saved)):
                note = f"It now {found.sign}. {_KEPT}"
                if found.proof != "plain" and self._entry.kind == "refresh":
                    note += f" {_HOW_TO_TAKE}"
                if found.proof == "plain" or note != self._entry.details.seen_note:
                    self._refusals[saved.url] = note

    async def _why_way_is_blocked(self) -> str:
        """Empty unless its redirects, and its pages that only forward, stop short at a host that is blocked."""
        way = [self._entry.url]
        while saved := self._parts.get(way[-1]):
            url = target_of(saved) or await self._forward_from(saved)
            if not url or url in way:
                return ""
            way.append(url)
        return self._why_blocked(host_of(way[-1]), "") if len(way) > 1 else ""

    async def _forward_from(self, saved: Saved) -> str:
        data = await self._cache.bodies.start_of(saved.name) if saved.headers.is_html else b""
        forward = await asyncio.to_thread(forward_of, saved.url, saved.headers, data)
        return normal_url(forward.url) if forward and forward.is_stub else ""

    def _take_unchanged(self) -> list[Statement]:
        checked = "UPDATE responses SET received_at = ? WHERE url = ? AND name = ?"
        # With embeds that it lacked, such as a stylesheet, there may be more to learn of the page.
        listed = "UPDATE pages SET saved_at = ?, is_read = is_read AND NOT ? WHERE url = ?"
        is_richer = any(not self._cache.responses.of_url(saved.url) for saved in self._embeds)
        now, url = time.time(), self._entry.url
        return [
            (checked, [(now, url, saved.name) for saved in self._cache.copies_for(self._request)[:1]]),
            (listed, (now, is_richer, url)),
            *self._storing(self._embeds),
        ]

    def _take_page(self, page: Saved, has_lapsed: bool) -> list[Statement]:
        entry, substitutes = self._entry, self._outcome.substitutes
        statements = []
        if entry.kind != "refresh":
            known = ((url, self._parts.get(normal_url(other))) for url, other in substitutes.items())
            statements.append(adding_parts(entry, "result", {normal_url(url): s for url, s in known if s}))
        if entry.kind == "write":
            # A form's result never answers another request, but what it embeds is like anything else.
            return statements + self._storing([embed for embed in self._embeds if not embed.is_no_store])
        if page.status >= 400 or has_lapsed or page.url in self._refusals:
            return statements
        chain = [*self._redirects_from(entry.url), page]
        pinning = (
            f"INSERT OR IGNORE INTO url_pins SELECT owner, ? FROM url_pins WHERE owner = '{PIN}' AND url = ?"
        )
        statements.append((pinning, [(hop.url, entry.url) for hop in chain[1:]]))
        if self._outcome.embeds:
            statements.append(noting_embeds(page.url, self._embed_urls, substitutes))
        return statements + self._storing([*chain, *self._embeds])

    def _storing(self, copies: list[Saved]) -> list[Statement]:
        allowed = (saved for saved in copies if saved.url not in self._refusals)
        self._copies = [self._owned(saved) for saved in allowed if not has_password_in(saved.url)]
        return [
            statement
            for saved in self._copies
            for statement in self._cache.responses.storing(saved) + self._cache.also_storing(saved)
        ]

    def _owned(self, saved: Saved) -> Saved:
        """Credentials other than cookies go only to the entry's own site, and the SSI does not say when they did."""
        request, site = self._request, site_of(saved.url)
        if site == request.site:
            is_personal = saved.is_personal or (
                "+" in request.sign_in and rules.is_personal(request.headers, saved.headers)
            )
            return owned(replace(saved, is_personal=is_personal), request, request.sign_in, "")
        page_site = site_of(self._page.url) if self._page else request.site
        partition = page_site if saved.url in self._embed_urls and site != page_site else ""
        return owned(saved, Request("GET", saved.url), "", partition)

    def _redirects_from(self, url: str) -> list[Saved]:
        hops = (self._parts.get(each) for each in chain_from(url, self._parts.get))
        return [hop for hop in hops if hop and target_of(hop)]

    async def _is_in_place_of_page(self, page: Saved, old: Saved | None) -> bool:
        """Whether a request to sign in came where something else was wanted."""
        entry = self._entry
        is_expected = is_sign_in_url(entry.url) or (old and await self._asks_to_sign_in(old))
        had_more = self._request.sign_in or page.url != entry.url or old
        return bool(
            had_more and not is_expected and (page.status == 401 or await self._asks_to_sign_in(page))
        )

    async def _asks_to_sign_in(self, saved: Saved) -> bool:
        data = self._cache.bodies.find(saved.name) or b""
        return may_ask_to_sign_in(saved, data) and await asyncio.to_thread(asks_to_sign_in, saved, data)

    async def _is_signed_out(self, old: Saved, new: Saved) -> bool:
        before, after = await self._parsed(old), await self._parsed(new)
        hops = self._redirects_from(old.url)
        # A passing redirect to another host is how a site hands over to its single sign-on.
        is_sent_away = host_of(new.url) != host_of(old.url) and not all(hop.is_good for hop in hops)
        if new.status in (401, 403) or (old.status == 200 and is_sent_away):
            return True
        if await self._is_in_place_of_page(new, old):
            return True
        if not before or not after or new.status >= 400:
            return False
        # One form of a page may show a way to sign out that another leaves to its scripts.
        is_alike = changed_form_of(old.headers) == changed_form_of(new.headers)
        is_out = signed_in(after) is not True if is_alike else signed_in(after) is False
        return signed_in(before) is True and is_out

    async def _parsed(self, saved: Saved) -> Page | None:
        data = self._cache.bodies.find(saved.name) if saved.headers.is_html else None
        return (
            await asyncio.to_thread(parse_page, data, saved.headers.get("content-type"), saved.url)
            if data
            else None
        )
