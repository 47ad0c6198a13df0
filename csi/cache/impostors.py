"""Keeps a good copy from being replaced by what its site sends in its place, however that reaches the laptop.

The more the user has done to keep a page, the less proof it takes. Only a page that they keep or watch is compared
with its copy, and only when the bodies differ.
"""

import asyncio

from artour_core.http_cache.replies import reply_of
from artour_core.http_cache.responses import Responses, Saved
from artour_core.hypertext.outages import Impostor, Reply, impostor_for
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from csi.cache.pins import site_owner
from wire_protocol.pages import changed_form_of


class Impostors:
    def __init__(self, db: Database, bodies: Bodies, responses: Responses) -> None:
        self._db, self._bodies, self._responses = db, bodies, responses

    async def find(
        self, new: Saved, data: bytes | None = None, *, is_watched: bool = False, but_for: str = ""
    ) -> Impostor | None:
        """Why this response must not become its URL's copy, if so.

        `data` is its body, if that is not stored yet. The pins of the owner `but_for` do not count.
        """
        if new.status not in (200, 203, 204):
            return None
        sql = "SELECT owner GLOB ? FROM url_pins WHERE url = ? AND owner != ?"
        are_sites = [is_site for (is_site,) in self._db.rows(sql, site_owner("*"), new.url, but_for)]
        if not (are_sites or is_watched) or not (old := self._copy_to_compare(new)):
            return None
        body = await self._bodies.start_of(new.name) if data is None else data
        if new.size and not body:
            return None
        replies = await reply_of(self._bodies, old), Reply(new.url, new.headers.get("content-type"), body)
        found = await asyncio.to_thread(impostor_for, *replies)
        # The pages of a site that is kept whole, such as an inbox, grow short in daily use.
        return None if found and found.proof == "possible" and all(are_sites) else found

    def _copy_to_compare(self, new: Saved) -> Saved | None:
        """The one that this would replace or hide, unless it is the same."""
        copies = [
            each
            for each in self._responses.of_url(new.url)
            if each.status == 200
            and each.sign_in in ("", new.sign_in)
            and changed_form_of(each.headers) == changed_form_of(new.headers)
            and (each.variant == new.variant or each.headers.media_type == new.headers.media_type)
        ]
        best = max(copies, key=lambda each: (bool(each.sign_in), each.variant == new.variant), default=None)
        return best if best and best.name != new.name else None
