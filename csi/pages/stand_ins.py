"""Follows a queued request for its stand-in or receipt, and leads on to the result.

These answers are under the site's own origin, where its scripts can read them. So they name that origin's
requests only, and give counts of the rest. Their addresses are signed, and so outlast a restart.
"""

from typing import TYPE_CHECKING, Any

from csi.pages.rendering import render
from csi.queue.entries import PENDING, Entry
from csi.queue.listing import grouped, record_of
from csi.settings import OWN_HOST
from csi.tickets import RESERVED_PATH
from wire_protocol.http import Request, Response, origin_of, plain

if TYPE_CHECKING:
    from csi.interceptor import Csi

_WORD = "queued"
_LISTED = 8


class StandIns:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi
        csi.tickets.lasting[_WORD] = self._follow

    def page(self, request: Request, status: int, entry: Entry, cause: str = "") -> Response:
        values = self._facts(request, entry) | {"url": entry.url, "cause": cause}
        similar = self._csi.index.like(entry.url) if entry.method == "GET" else []
        return self._csi.notices.page(request, status, "stand_in.html", similar=similar, **values)

    def _facts(self, request: Request, entry: Entry) -> dict[str, Any]:
        csi, link = self._csi, self._csi.links.to(entry.url)
        beside = (
            f"site = ? AND instr(url, ?) = 1 AND id != ? AND +queue = 'main' AND +state IN {PENDING} LIMIT ?"
        )
        return {
            "address": f"{RESERVED_PATH}{_WORD}/{entry.id}/{csi.site.signer.sign(_purpose(request, entry.id))}",
            "heading": _heading(entry),
            "is_held_back": not csi.dispatcher.may_use(link),
            "entry": record_of(csi, entry),
            "is_pending": entry.state in PENDING,
            "others": csi.queue.entries.where(
                beside, entry.site, f"{origin_of(entry.url)}/", entry.id, _LISTED
            ),
            "counts": grouped(csi.queue.entries.counts()),
            "link_state": "off" if csi.links.mode_of(link) == "offline" else link.state,
        }

    async def _follow(self, request: Request, rest: str) -> Response:
        """Ends in "/status" for a script, which is told what to do. A browser without scripts is led there."""
        number, _, signature = rest.removesuffix("/status").removesuffix("/plain").partition("/")
        if not self._csi.site.signer.is_signed(_purpose(request, number), signature):
            return plain(403, "This address is not one that artour made.")
        if not (entry := self._csi.queue.entries.get(int(number))):
            return plain(410, "This request has been deleted from the queue.")
        if rest.endswith("/plain") and (url := entry.plain_url):
            queue = self._csi.queue
            await queue.add([queue.new_entry(queue.browser.navigation_to(url))])
            # Sent to that address now, the browser would try https again.
            return plain(303, "It is queued.", ("Location", f"http://{OWN_HOST}/HTEP/"))
        is_script, snapshots = rest.endswith("/status"), self._csi.snapshots
        is_ready = entry.state == "done" or (entry.state not in PENDING and not entry.is_unsafe)
        if not is_ready or not snapshots.page_of(entry):
            if is_script:
                return plain(200, render("stand_in_status.html", **self._facts(request, entry)).decode())
            return self.page(request, 503, entry)
        if entry.is_unsafe:
            onward = snapshots.address(entry)
        else:
            snapshots.bind(entry)
            onward = entry.url
        return plain(201 if is_script else 303, "It has arrived.", ("Location", onward))


def _purpose(request: Request, entry_id: int | str) -> str:
    return f"{_WORD} {origin_of(request.url)} {entry_id}"


def _heading(entry: Entry) -> str:
    is_troubled = entry.state not in (*PENDING, "done")
    if entry.method == "GET":
        return "This could not be fetched" if is_troubled else "Queued for later"
    return "Your form needs attention" if is_troubled else "Your form is queued"
