"""Keeps a saved page that has been written from from being offered as if nothing had happened."""

from contextlib import suppress

from artour_core.http_cache.responses import Saved
from csi.cache.private_cache import PrivateCache
from csi.cache.shown_forms import ShownForms
from csi.errors import UserError
from csi.forms.editor import Editor
from csi.forms.subjects import is_named_new
from csi.forms.visits import Visits
from csi.queue.entries import Entry
from csi.queue.store import Store
from csi.requests import ClientRequest
from csi.saved.copies import Copies
from csi.sign_ins.authors import id_in
from wire_protocol.http import Response, normal_url, plain


class WrittenPages:
    """A form whose edit is waiting opens with that edit. A page from which a script has saved is withheld."""

    def __init__(
        self,
        cache: PrivateCache,
        shown: ShownForms,
        store: Store,
        visits: Visits,
        editor: Editor,
        copies: Copies,
    ) -> None:
        self._cache, self._shown, self._store = cache, shown, store
        self._visits, self._editor, self._copies = visits, editor, copies

    async def waiting_edit(self, request: ClientRequest) -> Response | None:
        """Leads to the editor of the entry that last changed this page's record, if the site does not have it yet."""
        entry = self._last_from(request)
        subject = entry and entry.details.subject
        if (
            not entry
            or not subject
            or not subject.is_edit
            or entry.state == "unknown"
            or entry.is_handed_over
        ):
            return None
        check = entry.details.check
        if not check or check.lead_in:
            return None
        with suppress(UserError):
            address = await self._editor.edit(entry.id, is_fresh=True, is_reopened=True)
            return plain(303, "Your edit of this is waiting.", ("Location", address))
        return None

    def spent(self, request: ClientRequest) -> dict[str, object] | None:
        """What the stand-in says in the place of a copy that must not be typed into, if this page's is one."""
        if not self._visits.to(url := normal_url(request.url)).written_ids or not (
            copy := self._copy_for(request)
        ):
            return None
        saved, data = copy
        entry = self._last_from(request)
        if not self._visits.is_spent(saved, data, is_write_waiting=entry is not None):
            return None
        is_stored = not is_named_new(url) and saved in self._cache.responses.of_url(url)
        return {
            "entry_id": entry and entry.id,
            "address": self._copies.address_of(saved) if is_stored else "",
        }

    def _copy_for(self, request: ClientRequest) -> tuple[Saved, bytes] | None:
        if saved := self._cache.offline_copy(request):
            return saved, self._cache.bodies.find(saved.name) or b""
        shown = self._shown.last_for(request)
        return shown and (shown[0].saved, shown[1])

    def _last_from(self, request: ClientRequest) -> Entry | None:
        url = normal_url(request.url)
        own = {id_in(each or "") for each in (request.author, request.chosen)}
        for entry in reversed(self._store.line_of(request.site)):
            is_own = id_in(entry.details.author) in own or not entry.request.headers.get("cookie")
            if entry.details.form_url == url and entry.hold_reason != "upload" and is_own:
                return entry
        return None
