"""What a form costs to send, and whether that must be asked about."""

import math
from typing import Any, BinaryIO

from artour_core.storage.bodies import Bodies
from csi.costs.policy import CostPolicy
from csi.link.link import Link
from csi.link.links import Links
from csi.link.sent_files import SentFiles, Upload
from csi.queue.entries import PENDING, Entry
from csi.queue.states import FoundCostly
from csi.requests import ClientRequest
from wire_protocol.greetings import EXCERPTS

PHOTO_BYTES = 220_000
"""What a shrunk photograph may weigh. One that is not well over this is left alone."""
SHRUNK_FROM_BYTES = 300_000
_SHOWN_FROM_BYTES = 10_000


class Uploads:
    """Weighs one person's forms, leaving out the files that the SSI has already."""

    def __init__(self, links: Links, policy: CostPolicy, bodies: Bodies) -> None:
        self._links, self._policy, self._bodies = links, policy, bodies
        self.sent = SentFiles()

    async def of_request(self, request: ClientRequest, body: BinaryIO, link: Link) -> Upload:
        return self._for(link, await self.sent.examine(request, request.site, body))

    async def of_entry(self, entry: Entry, link: Link) -> Upload:
        if not (body := await self._bodies.open_file(entry.details.body_name)):
            return Upload(entry.upload_bytes, [], [])
        with body:
            upload = await self.sent.examine(entry.request, entry.site, body, entry.details.sent_files)
        return self._for(link, upload._replace(size=entry.upload_bytes))

    def may_ask_about(self, size: int, link: Link) -> bool:
        return 0 < self._policy.max_bytes_on(link) < size

    def question_about(self, upload: Upload, link: Link) -> FoundCostly | None:
        """The event that holds it, if it is over the profile's limit."""
        has_photos = any(file.is_jpeg and file.size >= SHRUNK_FROM_BYTES for file in upload.files)
        return FoundCostly(has_photos) if self.may_ask_about(upload.new_bytes, link) else None

    def estimate_for(self, entry: Entry) -> dict[str, Any] | None:
        """The size, time and price of a form that has yet to cross. None if it is too small to matter."""
        details, size, link = entry.details, entry.upload_bytes, self._links.to(entry.url)
        is_waiting = entry.kind == "write" and entry.state in PENDING and not entry.is_handed_over
        if not is_waiting or (size < _SHOWN_FROM_BYTES and entry.hold_reason != "metered"):
            return None
        speed = self._links.upward_bytes_per_s if link is self._links.remote else None
        return {
            "bytes": size,
            "seconds": math.ceil(size / speed) if speed else None,
            "money": round(self._links.profile.price_of(size), 4) if link is self._links.main else 0,
            "is_over_budget": link is self._links.remote and self._policy.budget.share_after(size) > 1,
            "can_shrink": details.has_photos,
            "is_shrunk": bool(details.originals),
            "has_sent_files": bool(details.sent_files),
        }

    def _for(self, link: Link, upload: Upload) -> Upload:
        has_excerpts = link.conversation is not None and EXCERPTS in link.conversation.pace.features
        return upload if has_excerpts else upload._replace(held=[])
