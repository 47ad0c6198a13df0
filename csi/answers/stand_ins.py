"""Follows a queued request for its stand-in or receipt, and leads on to the result.

These answers are under the site's own origin, where its scripts can read them. So they name that origin's
requests of the same sign-in only, and give counts of the rest. Their addresses are signed, and so outlast a restart.
"""

from typing import Any

from csi.cache.index import SavedIndex
from csi.cache.private_cache import PrivateCache
from csi.costs.policy import CostPolicy
from csi.link.links import Links
from csi.queue.entries import PENDING, Entry
from csi.queue.listing import Listing
from csi.queue.queue import Queue
from csi.queue.store import Store
from csi.rendering import notice_page, render
from csi.requests import ClientRequest
from csi.saved.snapshots import Snapshots
from csi.settings import OWN_HOST
from csi.sign_ins.registry import SignIns
from csi.signer import Signer
from csi.tickets import RESERVED_PATH
from wire_protocol.http import Response, host_of, origin_of, plain

_WORD = "queued"
_LISTED = 8


class StandIns:
    """The page that a tab shows while its request waits in the queue."""

    def __init__(
        self,
        store: Store,
        queue: Queue,
        listing: Listing,
        snapshots: Snapshots,
        cache: PrivateCache,
        sign_ins: SignIns,
        index: SavedIndex,
        links: Links,
        policy: CostPolicy,
        signer: Signer,
    ) -> None:
        self._cache, self._sign_ins = cache, sign_ins
        self._store, self._queue, self._listing = store, queue, listing
        self._snapshots, self._index, self._links = snapshots, index, links
        self._policy, self._signer = policy, signer

    def page(
        self,
        request: ClientRequest,
        status: int,
        entry: Entry,
        cause: str = "",
        **reasons: object,
    ) -> Response:
        values = self._facts(request, entry) | {"url": entry.url, "cause": cause, "site": entry.site}
        values |= dict.fromkeys(("offer", "spent", "unkept")) | reasons
        link = self._links.to(entry.url)
        values["is_unreachable"] = (
            link.is_embedded and values["link_state"] != "off" and not values["is_held_back"]
        )
        similar = self._index.like(entry.url) if entry.method == "GET" else []
        similar = [
            hit for hit in similar if all(map(request.may_have, self._cache.responses.of_url(hit.url)[:1]))
        ]
        return notice_page(status, "stand_in.html", similar=similar, **values)

    def _facts(self, request: ClientRequest, entry: Entry) -> dict[str, Any]:
        link = self._links.to(entry.url)
        is_off = self._links.mode_of(link) == "offline"
        return {
            "address": f"{RESERVED_PATH}{_WORD}/{entry.id}/{self._signer.sign(_purpose(request, entry.id))}",
            "heading": _heading(entry),
            "is_held_back": not self._policy.may_use(link)
            or self._policy.is_barred_by_profile(host_of(entry.url)),
            "entry": self._listing.record_of(entry),
            "is_pending": entry.state in PENDING,
            "others": [
                each
                for each in self._store.pending_beside(entry, _LISTED)
                if self._sign_in_of(each) in ("", self._sign_in_of(entry))
            ],
            "counts": self._listing.counts(),
            "link_state": "off" if is_off else link.state,
            "down_since": None if is_off or self._policy.is_spent_on(link) else link.down_since,
            "spent_limit": self._policy.spent_limit(link),
            "typed": entry.details.typed.values if entry.details.typed else [],
            "has_blank": entry.has_blank and not entry.is_edit,
            "signed": self._signer.link,
        }

    def _sign_in_of(self, entry: Entry) -> str:
        return self._sign_ins.sign_in_of(entry.site, entry.details.author)

    async def follow(self, request: ClientRequest, rest: str) -> Response:
        """Ends in "/status" for a script, which is told what to do. A browser without scripts is led there."""
        number, _, signature = rest.removesuffix("/status").removesuffix("/plain").partition("/")
        if not self._signer.is_signed(_purpose(request, number), signature):
            return plain(403, "This address is not one that artour made.")
        if not (entry := self._store.get(int(number))):
            return plain(410, "This request has been deleted from the queue.")
        if rest.endswith("/plain") and (url := entry.plain_url):
            queue = self._queue
            await queue.add([queue.new_entry(queue.browser.navigation_to(url))])
            # Sent to that address now, the browser would try https again.
            return plain(303, "It is queued.", ("Location", f"http://{OWN_HOST}/HTEP/"))
        is_script = rest.endswith("/status")
        is_ready = entry.state == "done" or (entry.state not in PENDING and entry.kind != "write")
        if not is_ready or not self._store.page_of(entry):
            if is_script:
                return plain(200, render("stand_in_status.html", **self._facts(request, entry)).decode())
            return self.page(request, 503, entry)
        if entry.kind == "write":
            onward = self._snapshots.address(entry)
        else:
            self._snapshots.bind(entry)
            onward = entry.url
        # A browser that had no cookie is known only by this address.
        lines = [] if request.sign_in else self._sign_ins.first_cookies_of(entry.site, entry.details.author)
        return plain(
            201 if is_script else 303,
            "It has arrived.",
            ("Location", onward),
            *(("Set-Cookie", line) for line in lines),
        )


def _purpose(request: ClientRequest, entry_id: int | str) -> str:
    return f"{_WORD} {origin_of(request.url)} {entry_id}"


def _heading(entry: Entry) -> str:
    is_troubled = entry.state not in (*PENDING, "done")
    if entry.method == "GET":
        return "This could not be fetched" if is_troubled else "Queued for later"
    return "Your form needs attention" if is_troubled else "Your form is queued"
