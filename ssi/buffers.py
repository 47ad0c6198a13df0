"""Bounds the memory that one device's live replies hold while they wait for its link or its browser.

A reply is gathered in long runs, and kept to be a base or to be recalled, only as far as its device's budget goes.
Past that it is *rationed*: it crosses in short runs of which nothing is kept, which costs bytes and blocks nothing.
No reply waits for another's part of the budget, since that one may be stalled for good.
"""

import asyncio
from weakref import WeakSet

from ssi.ledger import kind_of
from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.conversation import Conversation
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers
from wire_protocol.messages import Fetch, Push

MAX_GATHERED_BYTES = 96 * 2**20
MAX_RATIONED = 256
# More than one site can ask for at once, so that a site which hangs holds up no other.
MAX_FETCHES = 384
RATION_BYTES = 128 * 1024
"""What any reply may hold."""
# The rest is for text, images and fonts, which lose most by being rationed.
_DOWNLOADS_SHARE = 1 / 3
_IMAGES_AT_ONCE = 12


class Buffers:
    def __init__(self, conversation: Conversation) -> None:
        self.fetch_slots = asyncio.Semaphore(MAX_FETCHES)
        """For a live request, whose connection to its site has buffers that no claim counts."""
        self.image_slots = asyncio.Semaphore(_IMAGES_AT_ONCE)
        """For a large image, from its first byte until it is reduced. Each step has an end that needs no link."""
        self.claims: WeakSet[Claim] = WeakSet()
        """Those that have outgrown a ration."""
        self._conversation = conversation

    @property
    def recallable_bytes(self) -> int:
        """Of live replies that have been sent, and are kept until the device has read them."""
        streams = self._conversation.streams.values()
        return sum(each.recallable.held_bytes for each in streams if isinstance(each.opening, Fetch | Push))


class Claim:
    """One reply's part of the budget."""

    def __init__(self, buffers: Buffers, headers: Headers) -> None:
        self.held_bytes = 0
        self.is_rationed = False
        self.refusal: FetchError | None = None
        self._buffers = buffers
        is_download = not kind_of(headers) and not headers.media_type.startswith(("image/", "font/"))
        self._limit_bytes = MAX_GATHERED_BYTES * (_DOWNLOADS_SHARE if is_download else 1)

    def grow(self, size: int) -> None:
        # A longer body is no base, so what was kept of its start is let go.
        if self.is_rationed or self.held_bytes >= MAX_SEGMENT_BYTES:
            return
        self.held_bytes += size
        if self.held_bytes <= RATION_BYTES:
            return
        claims = self._buffers.claims
        if self not in claims:
            claims.add(self)
            self._limit_bytes -= self._buffers.recallable_bytes
        self.is_rationed = sum(claim.held_bytes for claim in claims) > self._limit_bytes
        if self.is_rationed and sum(claim.is_rationed for claim in claims) > MAX_RATIONED:
            self.release()
            message = (
                f"This device has over {MAX_RATIONED} large downloads under way, which is the server's limit. "
                "Let some finish, or cancel them."
            )
            self.refusal = FetchError(FailureKind.CONNECTION_LIMIT_REACHED, message)

    def reserve(self, size: int) -> bool:
        """Grows to this size, if the budget has room, for a body that is wanted whole though it is no base."""
        others_bytes = sum(claim.held_bytes for claim in self._buffers.claims if claim is not self)
        if has_room := not self.is_rationed and others_bytes + size <= self._limit_bytes:
            self.held_bytes = size
        return has_room

    def shrink(self, size: int) -> None:
        """Gives back the room of bytes that have been sent and are not kept."""
        self.held_bytes = max(0, self.held_bytes - size)

    def release(self) -> None:
        self._buffers.claims.discard(self)
