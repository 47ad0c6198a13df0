"""Reads the record that a script saves: before, for a colleague's change, and after, for the save's own."""

import asyncio
import time

from artour_core.browsing.calls import Call
from artour_core.browsing.form_checks import digest
from artour_core.browsing.records import Values, gist_of, present_values, values_of
from artour_core.hypertext.forms.submissions import Submission
from ssi.forms.hops import Hops, Landing
from ssi.forms.renewals import Renewals
from wire_protocol.forms import Seen, Verdict
from wire_protocol.http import FetchError, Headers, close_body

_CHANGED = "Not sent: the record on the site has changed since you read it, and this would overwrite that."
_GONE = "Not sent: the site no longer has the record that this changes. It may have been deleted."


class Record:
    """A read that fails or has another shape decides nothing. The write's own reply then says what is wrong."""

    def __init__(self, hops: Hops, seen: Seen, save: Submission, renewals: Renewals) -> None:
        self._hops, self._seen, self._save, self._renewals = hops, seen, save, renewals
        self._to_change: Values = {}
        """The present values that the save gives others for, and not merely in another spelling."""
        self.is_found = False

    async def objection(self) -> tuple[Verdict, Landing] | None:
        """Raises FetchError, as not sent, if the site cannot be reached."""
        ours = await asyncio.to_thread(values_of, Call(self._save, Headers(), time.time()))
        landing, now = await self._read()
        if landing.response.status == 410 or (landing.response.status == 404 and self._save.method == "PUT"):
            # A PUT would bring it back. Any other write is refused by the site itself.
            return Verdict("conflict", _GONE, checked=True), landing
        self.is_found = bool(now)
        replaced = {name: value for name, value in now.items() if ours.get(name, value) != value}
        self._to_change = {name: old for name, old in replaced.items() if gist_of(old) != gist_of(ours[name])}
        changed = [
            name for name, _, before in self._seen.fields if name in replaced and digest(now[name]) != before
        ]
        await close_body(landing.response.body)
        if not changed:
            return None
        # What differs again a moment later changes by itself, as a signed address or a count of views does.
        landing, again = await self._read()
        if theirs := tuple(
            (name, (now[name],)) for name in changed if again.get(name, now[name]) == now[name]
        ):
            return Verdict("conflict", _CHANGED, checked=True, theirs=theirs), landing
        await close_body(landing.response.body)
        return None

    async def has_changed(self, reply: str) -> bool | None:
        """Whether any value that the save was to change is now another. None if that cannot be told."""
        if not self._to_change:
            return None
        if self._is_changed_in(await asyncio.to_thread(present_values, self._seen, reply)):
            return True
        try:
            landing, now = await self._read()
        except FetchError:
            return None
        await close_body(landing.response.body)
        if self._is_changed_in(now):
            return True
        return False if now and not landing.may_be_stale else None

    def _is_changed_in(self, values: Values) -> bool:
        return any(values.get(name, old) != old for name, old in self._to_change.items())

    async def _read(self) -> tuple[Landing, Values]:
        request = self._hops.get(self._renewals.in_url(self._seen.url))
        headers = self._renewals.in_headers(request.headers).without("x-http-method-override")
        request.headers = headers.with_value("Cache-Control", "no-cache")
        landing = await self._hops.ask(request)
        text = landing.text if landing.response.status == 200 else ""
        return landing, await asyncio.to_thread(present_values, self._seen, text)
