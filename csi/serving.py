"""Where requests enter a running CSI."""

import secrets
import socket
from collections.abc import Callable

from csi.answers.reloads import Reloads
from csi.crew import Crew
from csi.interceptor import Csi
from csi.page_forms.switching import toward_original
from csi.pages.site import Site
from csi.people import OWNER
from csi.proxy.handler import Credentials
from csi.requests import ClientRequest
from csi.settings import is_listed, is_own_host
from wire_protocol.conversation import Conversation
from wire_protocol.http import Request, Response, plain
from wire_protocol.invites import format_address
from wire_protocol.streams import Stream

_LOGGED_OUT = "This log-in has been changed or removed. Restart the browser to log in again."


class Desk:
    """Takes one person's requests: works out what and whose each is, and passes it to their pages or their router."""

    def __init__(self, csi: Csi, crew: Crew) -> None:
        self.site, self.router = Site(csi, crew), csi.router
        self.person, self.passthrough = csi.person.key, csi.passthrough
        self._sign_ins, self._tickets = csi.sign_ins, csi.tickets
        self._browser, self._reloads = csi.queue.browser, Reloads(csi.cache)
        self._signed = {"form": csi.editor.answer, "queued": csi.stand_ins.follow, **csi.switching.handlers}
        self._wishes = csi.wishes

    async def respond(self, received: Request) -> Response:
        request = ClientRequest.of(received, self.person)
        self._browser.observe(request)
        is_own = is_own_host(request.host)
        late_cookies = [] if is_own else self._sign_ins.identify(request)
        self._reloads.mark(request)
        if is_own:
            return await self._tickets.respond(request, self._signed) or await self.site.respond(request)
        if not (response := await self._tickets.respond(request, self._signed) or toward_original(request)):
            self._wishes.mark(request)
            response = await self.router.respond(request)
        self._wishes.observe(request, response)
        self._sign_ins.hand_over(request, late_cookies, response)
        return response


class Entrance:
    """The proxy's handler. It knows each log-in's person, and passes their requests to their desk."""

    def __init__(self, crew: Crew) -> None:
        self._crew, self._settings, self._people = crew, crew.box.settings, crew.box.people
        self._password = crew.box.settings.password
        self._desks: dict[str, Desk] = {}
        self.owners_desk = Desk(crew.owner, crew)

    async def identify(self, credentials: Credentials | None, is_owner: bool) -> str | None:
        """Returns a token for the log-in. The owner's is empty unless they give a password that was made for them."""
        if credentials and (token := self._people.token_for(*credentials)):
            return token
        if not self._password:
            # A browser sends its log-in only when it is asked for one, so with several people everybody is asked.
            return "" if is_owner and not self._people.has_log_ins else None
        is_right = credentials and secrets.compare_digest(credentials[1].encode(), self._password.encode())
        return "" if is_right else None

    async def respond(self, request: Request, person: str) -> Response:
        desk = self._desk_of(person)
        return await desk.respond(request) if desk else plain(403, _LOGGED_OUT)

    async def respond_unproxied(self, request: Request, is_owner: bool) -> Response:
        # Whoever could log in needs the set-up page first.
        may_set_up = is_owner or bool(self._password) or self._people.has_log_ins
        return await self.owners_desk.site.respond_unproxied(request, may_set_up=may_set_up)

    async def upgrade(self, request: Request, person: str) -> Response | tuple[Response, Stream]:
        desk = self._desk_of(person)
        return (
            await desk.router.upgrade(ClientRequest.of(request, desk.person))
            if desk
            else plain(403, _LOGGED_OUT)
        )

    async def tunnel(self, host: str, port: int, person: str) -> Response | Stream:
        desk = self._desk_of(person)
        return await desk.router.tunnel(host, port, desk.person) if desk else plain(403, _LOGGED_OUT)

    def _desk_of(self, token: str) -> Desk | None:
        """None if the log-in has ended since its connection was opened."""
        person = self._people.holder_of(token) if token else OWNER
        if not person or person.key not in self._crew.members:
            return None
        if person.is_owner:
            return self.owners_desk
        if person.key not in self._desks:
            self._desks = {key: desk for key, desk in self._desks.items() if key in self._crew.members}
            self._desks[person.key] = Desk(self._crew.members[person.key], self._crew)
        return self._desks[person.key]

    def note_handshake(self, host: str, person: str, *, was_used: bool, was_refused: bool) -> None:
        if desk := self._desk_of(person):
            desk.passthrough.note_handshake(host, was_used=was_used, was_refused=was_refused)

    def passes_through(self, host: str) -> bool:
        return not is_own_host(host) and is_listed(host, tuple(self._settings.passthrough))


async def serve(
    crew: Crew, sock: socket.socket, embedded_ssi: Callable[[Conversation], tuple[bytes, bytes]]
) -> str:
    """Starts the CSI and its proxy, and returns the token with which commands reach it."""
    # Imported here because mitmproxy takes long to load, and only a CSI that listens needs it.
    from csi.proxy.server import Proxy

    host, port = sock.getsockname()[:2]
    await crew.start(
        format_address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port), embedded_ssi
    )
    entrance = Entrance(crew)
    crew.box.tasks.start(Proxy(crew.box.folder, entrance, entrance.identify).serve(sock))
    return entrance.owners_desk.site.command_token
