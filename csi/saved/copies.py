"""Shows a saved copy when the origin cannot be asked."""

import asyncio
from dataclasses import replace

from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved, storable_fields
from artour_core.hypertext.forms.pages import BUTTONS, Form, parse_page
from csi.cache.private_cache import PrivateCache
from csi.cache.shown_forms import ShownForms
from csi.errors import UserError
from csi.requests import ClientRequest
from csi.saved.snapshot_url import as_attachment, is_download, snapshot_url
from csi.saved.status_bar import StatusBar
from csi.sign_ins.registry import SignIns
from csi.tickets import Tickets
from wire_protocol.http import Response, body_of


class Copies:
    """Answers with a saved copy, whatever its age, and labels it with that age."""

    def __init__(
        self,
        cache: PrivateCache,
        sign_ins: SignIns,
        shown_forms: ShownForms,
        tickets: Tickets,
        bar: StatusBar,
    ) -> None:
        self._cache, self._shown_forms, self._tickets = cache, shown_forms, tickets
        self._sign_ins, self._bar = sign_ins, bar

    async def show(self, request: ClientRequest, saved: Saved) -> Response | None:
        # The browser's own copy may be another version with the same date, or carry an outdated status bar.
        unconditional = replace(request, headers=request.headers.without(*rules.CONDITIONALS))
        response = await self._cache.answer(unconditional, saved, "hit; detail=offline")
        if response:
            self._cache.note_shown(request, saved)
            response.headers = response.headers.without("expires").with_value("Cache-Control", "no-store")
            if request.is_navigation and saved.headers.is_html:
                # Firefox keeps nothing that was typed into a no-store page. With no validators, only Back reuses this.
                headers = response.headers.without("etag", "last-modified")
                response.headers = headers.with_value("Cache-Control", "private, no-cache")
            response = self._bar.on_copy(request, response, saved)
        return response

    async def show_form_again(self, request: ClientRequest) -> Response | None:
        """A no-store page with a form to fill in, from memory.

        On going Back to one, a browser asks for it again and puts what was typed into the answer, so a stand-in
        would lose that. RFC 9111 section 6 lets history show such a page. Only a reload can be told from going Back.
        """
        if rules.demands_revalidation(request.headers) or not (shown := self._shown_forms.last_for(request)):
            return None
        saved, data = shown[0].saved, shown[1]
        page = await asyncio.to_thread(parse_page, data, saved.headers.get("content-type"), saved.url)
        if not any(map(_takes_typing, page.forms)):
            return None
        self._cache.note_shown(request, saved)
        headers = storable_fields(saved.headers).without("expires", "clear-site-data", "refresh")
        headers = headers.with_value("Cache-Control", "no-store").with_value("Content-Length", str(len(data)))
        headers = headers.plus(("Cache-Status", f"{self._cache.label}; hit; detail=memory"))
        return self._bar.on_copy(request, Response(200, headers, body_of(data)), saved)

    def address(self, url: str) -> str:
        """Opens the newest saved copy, whichever sign-in's it is, even if the link is up."""
        if not (copies := self._cache.responses.of_url(url)):
            raise UserError(f"{url} is no longer saved.")
        return self.address_of(copies[0])

    def address_of(self, saved: Saved) -> str:

        async def opened(request: ClientRequest) -> Response | None:
            if not (response := await self.show(replace(request, method="GET"), saved)):
                return None
            self._sign_ins.lend(saved.url, saved.sign_in)
            # Going back to a posted page needs the browser's copy of it, which answers nothing else.
            response.headers = response.headers.with_value("Cache-Control", "private, no-cache")
            return as_attachment(response, saved) if is_download(saved) else response

        return snapshot_url(self._tickets, saved, opened)


def _takes_typing(form: Form) -> bool:
    """More than a search box, a sign-in or a lone button."""
    kinds = {control.kind for control in form.controls if control.visible} - BUTTONS
    return "textarea" in kinds or (form.method == "POST" and bool(kinds) and "password" not in kinds)
