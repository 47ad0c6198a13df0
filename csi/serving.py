"""Where requests enter a running CSI."""

import secrets
import socket
from collections.abc import Callable

from artour_core.jobs.host import Laptop
from csi.answers.reloads import Reloads
from csi.interceptor import Csi
from csi.pages.site import Site
from csi.proxy.handler import Credentials
from csi.requests import ClientRequest
from csi.settings import is_listed, is_own_host
from wire_protocol.conversation import Conversation
from wire_protocol.http import Request, Response
from wire_protocol.invites import format_address
from wire_protocol.streams import Stream


class Entrance:
    """The proxy's handler. It works out what each request is, and passes it to artour's own pages or the router."""

    def __init__(self, csi: Csi) -> None:
        self.site = Site(csi)
        self._settings, self._router, self._tickets = csi.settings, csi.router, csi.tickets
        self._browser, self._reloads = csi.queue.browser, Reloads(csi.cache)
        self._signed = {"form": csi.editor.answer, "queued": csi.stand_ins.follow}
        self._password = csi.settings.password

    async def identify(self, credentials: Credentials | None, is_owner: bool) -> str | None:
        """With a password, whoever gives it is the one person. With none, only the CSI's own account is."""
        if not self._password:
            return "" if is_owner else None
        is_right = credentials and secrets.compare_digest(credentials[1].encode(), self._password.encode())
        return "" if is_right else None

    async def respond(self, plain: Request, person: str) -> Response:
        request = ClientRequest.of(plain)
        self._browser.observe(request)
        self._reloads.mark(request)
        if ticketed := await self._tickets.respond(request, self._signed):
            return ticketed
        return await (self.site if is_own_host(request.host) else self._router).respond(request)

    async def respond_unproxied(self, request: Request, is_owner: bool) -> Response:
        # Whoever could log in needs the set-up page first.
        return await self.site.respond_unproxied(request, may_set_up=is_owner or bool(self._password))

    async def upgrade(self, request: Request, person: str) -> Response | tuple[Response, Stream]:
        return await self._router.upgrade(ClientRequest.of(request))

    async def tunnel(self, host: str, port: int, person: str) -> Response | Stream:
        return await self._router.tunnel(host, port)

    def passes_through(self, host: str) -> bool:
        return not is_own_host(host) and is_listed(host, tuple(self._settings.passthrough))


async def serve(
    csi: Csi, sock: socket.socket, embedded_ssi: Callable[[Laptop, Conversation], tuple[bytes, bytes]]
) -> str:
    """Starts the CSI and its proxy, and returns the token with which commands reach it."""
    # Imported here because mitmproxy takes long to load, and only a CSI that listens needs it.
    from csi.proxy.server import Proxy

    host, port = sock.getsockname()[:2]
    await csi.start(format_address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port), embedded_ssi)
    entrance = Entrance(csi)
    csi.tasks.start(Proxy(csi.folder, entrance, entrance.identify).serve(sock))
    return entrance.site.command_token
