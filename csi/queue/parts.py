"""Receives the responses that make up a result, into the store."""

import time

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.storage.bodies import Bodies, retain
from artour_core.storage.database import Statement
from artour_core.storage.drafts import Draft
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.queue.entries import Entry
from csi.requests import ClientRequest
from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, normal_url
from wire_protocol.messages import REF_BYTES, Part
from wire_protocol.streams import Stream
from wire_protocol.transfer import receive_body


def held_name_for(cache: PrivateCache, entry: Entry, request: ClientRequest) -> bytes:
    """A refresh gives only a reference, which asks for no more than a word if the page is unchanged."""
    copies = cache.copies_for(request)
    if entry.kind == "refresh" and copies and copies[0].status == 200:
        return copies[0].name[:REF_BYTES]
    return next((saved.name for saved in copies if saved.size > MAX_SEGMENT_BYTES), b"")


async def receive_part(stream: Stream, part: Part, bodies: Bodies, draft: Draft) -> Saved:
    """Reads the part's body into `draft`, which holds its first `part.offset` bytes."""
    try:
        async for chunk in receive_body(stream, bodies):
            draft.write(chunk)
    except BaseException:
        (draft.close if part.name else draft.discard)()
        raise
    if part.name and draft.name != part.name:
        draft.discard()
        raise FetchError(
            FailureKind.HTTP_PROTOCOL_ERROR, "What had arrived before was damaged, so it is fetched again."
        )
    headers = part.head.headers
    is_personal = rules.is_personal(Headers([("cookie", "?")] if part.cookie_digest else []), headers)
    facts = part.head.status, headers, draft.name, draft.size, time.time(), part.variant, is_personal
    return Saved(normal_url(part.url), *facts, is_shareable=not is_personal)


async def store_part(bodies: Bodies, draft: Draft, saved: Saved, owner: str, *statements: Statement) -> None:
    # It is synced with the result's last change.
    await bodies.save(draft, site_of(saved.url), retain(owner, saved.name), *statements)


def noting_embeds(page_url: str, embeds: list[str], substitutes: dict[str, str]) -> Statement:
    rows = [(page_url, normal_url(url), None) for url in embeds]
    others = [(page_url, normal_url(url), normal_url(other)) for url, other in substitutes.items()]
    return "REPLACE INTO embeds VALUES (?, ?, ?)", [
        row for row in [*rows, *others] if not has_password_in(row[1])
    ]
