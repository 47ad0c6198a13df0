"""What a connection to an origin is given and gives back, in either version of HTTP."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import h11

from artour_core.browsing.sites import is_from_browser
from ssi.origins.duplex import Duplex
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    DEFAULT_PORTS,
    SAFE_METHODS,
    Body,
    FetchError,
    Headers,
    Request,
    host_of,
    port_of,
    split_url,
)

SILENCE_TIMEOUT_S = 600
MAX_REPLY_HEAD_BYTES = 256 * 1024
HEAD_TOO_LONG = f"its headers are over the limit of {MAX_REPLY_HEAD_BYTES >> 10} KiB"


@dataclass(frozen=True, slots=True)
class Outgoing:
    """A request that has been found fit to send."""

    request: Request
    scheme: str
    host: str
    port: int
    authority: str
    target: str
    is_upgrade: bool

    @classmethod
    def of(cls, request: Request, *, is_upgrade: bool = False) -> "Outgoing":
        scheme, authority, target = split_url(request.url)
        try:
            host, port = host_of(request.url), port_of(request.url)
        except (ValueError, KeyError):
            host, port = "", 0
        if scheme not in DEFAULT_PORTS or not host or not host.isascii():
            raise FetchError(FailureKind.HTTP_REQUEST_ERROR, "That is not a Web address.", sent=False)
        outgoing = cls(request, scheme, host, port, authority.rpartition("@")[2], target, is_upgrade)
        try:
            fields = [("Host", outgoing.authority), *request.headers]
            h11.Request(method=request.method, target=target, headers=Headers(fields).to_bytes())
        except (h11.LocalProtocolError, UnicodeError) as error:
            message = f"The request is not valid: {error}."
            raise FetchError(FailureKind.HTTP_REQUEST_ERROR, message, sent=False) from None
        return outgoing

    @property
    def is_repeatable(self) -> bool:
        return self.request.method in SAFE_METHODS and self.request.body is None

    def http1_fields(self) -> Headers:
        """A program's are left as they are. A browser's are spelled as it would have over HTTP/1.1."""
        request = self.request
        fields = list(request.headers)
        if is_from_browser(request):
            if self.scheme == "https" and "sec-ch-ua" in request.headers:
                # Chromium, which alone sends that field, states a priority only over HTTP/2.
                fields = list(request.headers.without("priority"))
            if any(name == "user-agent" for name, _ in fields):
                fields = [(_as_in_http1(name), value) for name, value in fields]
            if "connection" not in request.headers:
                fields.insert(0, ("Connection", "keep-alive"))
        if request.body is not None and "content-length" not in request.headers:
            fields.append(("Transfer-Encoding", "chunked"))
        return Headers([("Host", self.authority), *fields])


def _as_in_http1(name: str) -> str:
    """HTTP/2, which the browser speaks to the CSI, has every name in lower case."""
    if name.startswith("sec-ch-") or not name.islower():
        return name
    return {"dnt": "DNT", "sec-gpc": "Sec-GPC"}.get(name) or "-".join(map(str.capitalize, name.split("-")))


@dataclass(slots=True)
class Incoming:
    """A reply as its origin framed it. Its body raises OSError or BadReply if it breaks off."""

    status: int
    headers: Headers
    body: Body
    is_framed: bool
    """False if nothing but the connection's end marks the body's."""
    switched: Duplex | None = None
    """The connection, if it now carries the protocol that the request asked for."""


class Connection(ABC):
    """One connection to an origin. Whoever is lent it calls `send` once, or else `give_back`."""

    def __init__(self, duplex: Duplex) -> None:
        self.duplex = duplex
        self.borrowers = 0
        self.was_used = False
        self.on_change: Callable[[], None] = lambda: None
        """Is called when it may have room for another request, or has become useless."""

    @property
    @abstractmethod
    def has_room(self) -> bool:
        """Whether another request can be sent on it now."""

    @abstractmethod
    async def send(self, outgoing: Outgoing) -> Incoming:
        """The connection is given back when the reply's body has ended or been closed, or if this raises."""

    def give_back(self) -> None:
        self.borrowers -= 1
        self.was_used = True
        self.on_change()

    def close(self) -> None:
        self.duplex.close()
