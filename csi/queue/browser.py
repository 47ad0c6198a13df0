"""How the user's browser asks for a page, so that a request queued by hand gets the page that it would."""

from artour_core.storage.database import Database, state_statement
from csi.requests import ClientRequest
from wire_protocol.http import Headers, Request

_UNTIL_SEEN = {
    "user-agent": "Mozilla/5.0 (compatible; artour)",
    "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
}
_ALWAYS = ("upgrade-insecure-requests", "1"), ("accept-encoding", "gzip, deflate, br, zstd")
# The same for every site, so that nothing passes from one to another.
_COPIED = ("user-agent", "accept", "accept-language")


class BrowserFields:
    """Remembers the header fields of the browser's last navigation."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._fields = db.state("browser_fields", dict[str, str], _UNTIL_SEEN)

    def observe(self, request: ClientRequest) -> None:
        if request.is_navigation and request.is_from_browser:
            fields = {name: request.headers.get(name) for name in _COPIED if name in request.headers}
            if fields != self._fields:
                self._fields = fields
                self._db.write_later(state_statement("browser_fields", fields))

    def navigation_to(self, url: str) -> Request:
        return Request("GET", url, Headers([*self._fields.items(), *_ALWAYS]))
