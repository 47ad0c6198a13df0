"""What a site has shown its scripts, as far as that bears on what they write."""

import asyncio
import time
from collections.abc import Iterable
from urllib.parse import quote, unquote

from artour_core.browsing.calls import Call, is_id_step
from artour_core.browsing.form_checks import digest
from artour_core.browsing.records import id_of, seen_in, values_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.submissions import parse_submission
from artour_core.storage.database import state_statement
from csi.cache.private_cache import PrivateCache
from csi.cache.script_reads import MARK
from csi.queue.store import Store
from csi.requests import ClientRequest
from wire_protocol.forms import Seen
from wire_protocol.http import SAFE_METHODS, Response, normal_url

_MAX_READ_BYTES = 1024 * 1024
_READS_SEARCHED = 200
_READS_TRIED = 8
_WRITES_KEPT = 300
_NAMES_KEPT = 20

type _Write = tuple[bytes, float, list[bytes]]
"""A digest of a site and a record's id, when it was written, and of the names that were set. No names mean any."""


class SeenRecords:
    """Finds the saved read of the record that a script saves.

    What the user has written since that read is left out of it, since nobody conflicts with themselves.
    """

    def __init__(self, cache: PrivateCache, store: Store) -> None:
        self._cache, self._store, self._db = cache, store, cache.db
        self._writes = cache.db.state("written_records", list[_Write], [])

    async def seen_by(self, request: ClientRequest) -> Seen | None:
        if not (call := request.call) or not call.is_whole or not call.is_save:
            return None
        for url, saved in self._reads_near(request, call)[:_READS_TRIED]:
            is_own = url.partition("?")[0] == _path_of(call)
            data = self._cache.bodies.find(saved.name) or b""
            if seen := await asyncio.to_thread(seen_in, call, url, data, is_own_address=is_own):
                return self._without_own_changes(seen, request.site, call, saved.received_at)
        return None

    def note_reply(self, request: ClientRequest, response: Response) -> None:
        """Notes a write that has gone or will. Only a site that is used offline has that put on the disk."""
        is_write = request.call.intent == "write" if request.call else request.method not in SAFE_METHODS
        if not is_write or response.status >= 400:
            return
        call = request.call or Call(parse_submission("GET", request.url), request.headers, time.time())
        names = list(map(digest, values_of(call))) if request.call and call.is_save else []
        names = names if len(names) <= _NAMES_KEPT else []
        if keys := _keys_of(request.site, call):
            self._writes = [*self._writes, *((key, time.time(), names) for key in keys)][-_WRITES_KEPT:]
            if self._db.value("SELECT is_kept OR queues_scripts FROM sites WHERE site = ?", request.site):
                self._db.write_later(state_statement("written_records", self._writes))

    async def has_shown_any(self, site: str, ids: Iterable[str]) -> bool:
        """Whether one of these is in a saved page or read, and so was given by the site."""
        if not (wanted := [each.encode() for each in ids]):
            return False
        sql = "SELECT * FROM responses WHERE site = ? AND size < ? ORDER BY received_at DESC LIMIT ?"
        stored = map(Saved.from_row, self._db.rows(sql, site, _MAX_READ_BYTES, _READS_SEARCHED))
        for saved in [*(page.saved for page in self._cache.shown_pages(site)), *stored]:
            if saved.headers.is_html or "json" in saved.headers.media_type:
                data = self._cache.bodies.find(saved.name) or b""
                if any(each in data for each in wanted):
                    return True
                await asyncio.sleep(0)
        return False

    def _reads_near(self, request: ClientRequest, call: Call) -> list[tuple[str, Saved]]:
        """The JSON at its own address, its record's and its collection's, newest first, with where to ask again."""
        own, record_id = _path_of(call), id_of(call)
        paths = [own]
        if record_id:
            steps = own.split("/")
            at = max(
                (at for at, step in enumerate(steps) if at > 2 and unquote(step) == record_id), default=0
            )
            # An id that is only in the body goes to the collection's address, or to a verb under it.
            collections = (
                ["/".join(steps[:at])] if at else [own.rstrip("/"), own.rstrip("/").rpartition("/")[0]]
            )
            records = [f"{each}/{quote(record_id)}" for each in collections]
            paths += [each + end for each in collections + records for end in ("", "/", ".json")]
        sql = """SELECT * FROM responses WHERE (url = ?1 OR url BETWEEN ?1 || '?' AND ?1 || '@')
            AND status = 200 AND size < ?2 ORDER BY received_at DESC LIMIT ?3"""
        reads = [
            (url, saved)
            for path in dict.fromkeys(paths)
            for saved in map(Saved.from_row, self._db.rows(sql, path, _MAX_READ_BYTES, _READS_SEARCHED))
            if "json" in saved.headers.media_type
            and request.may_have(saved, is_offline=True)
            and (url := _address_of(saved, call))
            and (record_id or url == call.address)
        ]
        return sorted(reads, key=lambda read: -read[1].received_at)

    def _without_own_changes(self, seen: Seen, site: str, call: Call, read_at: float) -> Seen | None:
        # A write that was waiting when the read came is not in it.
        waited = [*self._store.delivered_since(site, read_at), self._store.first_in_line(site)]
        since, keys = min([read_at, *(each.created_at - 1 for each in waited if each)]), _keys_of(site, call)
        earlier = [names for key, at, names in self._writes if key in keys and at >= since]
        fields = tuple(
            field
            for field in seen.fields
            if all(names and digest(field[0]) not in names for names in earlier)
        )
        return Seen(seen.url, seen.id, fields) if fields else None


def _path_of(call: Call) -> str:
    return normal_url(call.submission.url).partition("?")[0]


def _keys_of(site: str, call: Call) -> set[bytes]:
    """Records of two kinds may share an id. Taking them for one only spares the second a check."""
    ids = [*call.own_ids, *filter(is_id_step, call.steps[-3:])]
    return {digest(site, each) for each in ids or [_path_of(call)] * call.is_save}


def _address_of(read: Saved, save: Call) -> str:
    """A read that is filed under a digest can be made again only if it was a plain GET, of the save's own tenant."""
    path, mark, digests = read.url.partition(MARK)
    if not mark:
        return read.url
    plain = Call(parse_submission("GET", path), save.headers.without("x-http-method-override"), save.now)
    return path if digests.endswith(plain.fingerprint) else ""
