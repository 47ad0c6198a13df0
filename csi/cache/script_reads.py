"""Saves what a kept site's scripts read, where HTTP's own key for a reply would never be asked for again.

That is so when the address holds a time stamp, when the question is in a POST's body or a header field, and for a CORS
preflight. Such a reply is filed in the cache as a GET of its path with a digest of the question for a query. So it
belongs to a sign-in, and is kept, evicted and forgotten, as any copy is. It is looked up only with no link.
"""

import time
from dataclasses import replace

from artour_core.browsing.calls import Call, steady_address
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.secrets import secret_in
from csi.cache.pins import package_owner
from csi.cache.private_cache import PrivateCache
from csi.requests import ClientRequest
from wire_protocol.http import normal_url

MARK = "?artour-read="
_POLLS_KEPT = 8
_OLDER = "SELECT url FROM responses WHERE url > ?1 AND url < ?2 ORDER BY rowid DESC LIMIT -1 OFFSET ?3"


class ScriptReads:
    """Gives the request under which a script's read is filed, and keeps only the newest few of a poll's replies."""

    def __init__(self, cache: PrivateCache) -> None:
        self._cache = cache
        cache.on_body.append(self._prune)

    def filed(self, request: ClientRequest) -> ClientRequest:
        """Returns the request itself, unless it is such a read."""
        call = request.call
        if not call or request.site not in self._cache.kept_sites or not self._needs_filing(request, call):
            return request
        url = f"{request.url.partition('?')[0]}{MARK}{call.series}-{call.fingerprint}"
        return replace(request, method="GET", url=url, body=None, call=None)

    def candidates(self, request: ClientRequest) -> list[ClientRequest]:
        """Where its reply may be saved. A time that a saved page gave its script was the present when it arrived."""
        if request.call and request.call.intent != "read":
            return []
        found = [self.filed(request)]
        referrer = request.headers.get("referer")
        if request.call and referrer.startswith(("http://", "https://")):
            for page in self._cache.responses.of_url(referrer)[:1]:
                found.append(self.filed(replace(request, call=replace(request.call, now=page.received_at))))
        is_own_question = request.call and request.call.selectors and found[0] is not request
        return found if is_own_question else [*found, request, *self._as_packaged(request)]

    def _as_packaged(self, request: ClientRequest) -> list[ClientRequest]:
        """A package has a script's GET under its address without any time stamp."""
        if request.method != "GET" or (url := steady_address(request.url, time.time())) == request.url:
            return []
        sql = "SELECT 1 FROM url_pins WHERE url = ? AND owner GLOB ?"
        is_packaged = self._cache.db.value(sql, normal_url(url), package_owner("*", "crawled"))
        return [replace(request, url=url)] if is_packaged else []

    def _needs_filing(self, request: ClientRequest, call: Call) -> bool:
        if request.method == "HEAD" or (
            request.method == "GET" and not (call.changes_with_time or call.selectors)
        ):
            return False
        return call.intent == "read" and call.is_whole and not secret_in(call.submission, None)

    def _prune(self, request: ClientRequest, saved: Saved, is_stored: bool) -> None:
        if not is_stored or MARK not in saved.url:
            return
        db, series = self._cache.db, saved.url.rpartition("-")[0]
        if older := [tuple(row) for row in db.rows(_OLDER, f"{series}-", f"{series}.", _POLLS_KEPT)]:
            db.write_later(
                ("DELETE FROM responses WHERE url = ?", [*older]),
                ("DELETE FROM url_pins WHERE url = ?", [*older]),
            )
