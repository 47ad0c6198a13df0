"""Other SSIs, as jobs see them. docs/peers.md has the operator's side.

`catalog.py` lists the calls. Requests and replies are JSON, and
must hold nothing of a user's but what was asked: no cookie, no credential.

The call `NAME.verb` is an entry of `calls_for` in `NAME/calls.py`. It is a `PeerCall` with the request's type and
an async generator of replies, which is told which peer is calling. A job calls it with `host.peers.call`, and finds
the peer for a URL with `host.peers.for_url`.
"""

from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, host_of, port_of

TIMEOUT_S = 30


@dataclass(frozen=True)
class Peer:
    id: int
    """Never used again for another."""
    name: str
    sites: tuple[str, ...]
    """Those that it says it is close to."""
    our_sites: tuple[str, ...]
    """Those that this SSI has told it of. Nothing else is fetched on its behalf."""

    def may_ask_for(self, url: str) -> bool:
        return closeness(self.our_sites, url) > 0


@dataclass(frozen=True)
class PeerCall[R]:
    request: type[R]
    answer: Callable[[Peer, R], AsyncGenerator[object]]
    """Yields replies, and is cancelled when the caller is gone. It refuses with ValueError or FetchError."""


class PeerError(FetchError):
    """A peer is out of reach, has stalled, or has refused. The message names it."""

    def __init__(self, peer: Peer, cause: str) -> None:
        super().__init__(FailureKind.DESTINATION_UNAVAILABLE, f"The peer {peer.name} {cause.rstrip('.')}.")


class Peers:
    """The SSIs that are paired with this one. This base class has none."""

    def all(self) -> list[Peer]:
        return []

    def for_url(self, url: str) -> Peer | None:
        """The peer closest to this URL's site. None if there is none, or this SSI is as close."""
        peers = self.all()
        best = max(peers, key=lambda peer: closeness(peer.sites, url), default=None)
        ours = closeness((site for peer in peers for site in peer.our_sites), url)
        return best if best and closeness(best.sites, url) > ours else None

    def call[T](
        self, peer: Peer, name: str, request: object, reply: type[T], *, timeout_s: float | None = TIMEOUT_S
    ) -> AsyncGenerator[T]:
        """The replies. Closing it cancels the call. Raises PeerError, also after `timeout_s` with no reply."""
        raise PeerError(peer, "has been removed")


def closeness(sites: Iterable[str], url: str) -> int:
    """Zero if none of the sites covers the URL, and the higher the more exactly one names it."""
    endings = f".{host_of(url)}", f".{host_of(url)}:{port_of(url)}"
    return max((len(site) for site in sites if any(e.endswith(f".{site}") for e in endings)), default=0)


type PeerCalls = dict[str, PeerCall[Any]]
