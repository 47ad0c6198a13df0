"""Looks at what a page's script asks of its site, and words the answer to a write that has been queued."""

import io
import json
import time
from itertools import pairwise

from cachetools import LRUCache

from artour_core.browsing.calls import Call
from artour_core.hypertext.forms.submissions import parse_or_opaque
from artour_core.storage.database import Database, state_statement
from csi.queue.entries import Entry
from csi.requests import ClientRequest
from wire_protocol.http import Headers, Response, body_of, plain, read_body

MAX_EXAMINED_BYTES = 1024 * 1024
_BEATS = 4
# Somebody who presses "one more" again and again is quicker than this, or less even.
_MIN_BEAT_S = 0.9
_BEAT_TOLERANCE = 0.03
_REMEMBERED = 500


async def examine(request: ClientRequest) -> Call:
    """Reads a short body, and puts it back. A long one is judged by its address alone."""
    data = b""
    if request.body and 0 < (request.headers.content_length or 0) <= MAX_EXAMINED_BYTES:
        data = await read_body(request.body, MAX_EXAMINED_BYTES) or b""
        request.body = body_of(data)
    submission = parse_or_opaque(
        request.method, request.url, request.headers.get("content-type"), io.BytesIO(data)
    )
    return Call(submission, request.headers, time.time(), is_whole=bool(data) or not request.body)


class Rhythms:
    """Knows the heartbeats that no name gives away, by the same request coming again and again at even intervals."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._times: LRUCache[str, list[float]] = LRUCache(_REMEMBERED)
        self._known = db.state("heartbeats", list[str], [])

    def is_heartbeat(self, call: Call) -> bool:
        if call.is_save or call.method != "POST" or not call.is_whole:
            return False
        if (key := call.fingerprint) in self._known:
            return True
        times = self._times[key] = [*self._times.get(key, []), call.now][-_BEATS:]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        if len(times) < _BEATS or min(gaps) < max(_MIN_BEAT_S, max(gaps) * (1 - _BEAT_TOLERANCE)):
            return False
        self._known = [*self._known, key][-_REMEMBERED:]
        self._db.write_later(state_statement("heartbeats", self._known))
        return True


def queued_answer(request: ClientRequest, entry: Entry) -> Response:
    """Gives a script something that its application can show, in the place of the reply that it will never see."""
    text, call = f"No link. Your request is saved by artour, as entry {entry.id}.", request.call
    if entry.state == "done":
        text = f"artour has already delivered this, as entry {entry.id}."
    status, value = 202, {"queued": True, "entry": entry.id, "message": text}
    if entry.hold_reason == "upload":
        # The page would wait for the site's word on the file before it let its form go, and that cannot be made up.
        text = "No link. artour has the file, and sends it with this page's form. Do not attach it again."
        status, value = 503, value | {"code": "queued", "message": text}
    elif call and call.is_graphql:
        value = {"errors": [{"message": text}]}
    elif call and isinstance(call.json, dict) and "jsonrpc" in call.json:
        value = {"jsonrpc": "2.0", "id": call.json.get("id"), "error": {"code": -32000, "message": text}}
    elif call and call.json is not None:
        # Most APIs answer a save with the record, and this is as much of it as is known.
        return _with_cors(request, _json(202, b"".join(call.submission.chunks())))
    is_json = "json" in request.headers.get("accept") or request.headers.media_type.endswith("json")
    return _with_cors(request, _json(status, json.dumps(value).encode()) if is_json else plain(status, text))


def _json(status: int, data: bytes) -> Response:
    fields = {
        "Content-Type": "application/json",
        "Content-Length": str(len(data)),
        "Cache-Control": "no-store",
    }
    return Response(status, Headers([*fields.items(), ("X-Content-Type-Options", "nosniff")]), body_of(data))


def _with_cors(request: ClientRequest, response: Response) -> Response:
    """Only the site's own pages have their writes queued, but they may be on another of its hosts."""
    if origin := request.headers.get("origin"):
        allowing = ("Access-Control-Allow-Origin", origin), ("Access-Control-Allow-Credentials", "true")
        response.headers = response.headers.plus(*allowing)
    return response
