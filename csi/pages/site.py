"""artour.web.express, and the little that is served at the proxy's own address."""

import secrets
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from starlette import requests, responses
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from csi.api.download import Download
from csi.crew import Crew
from csi.errors import UserError
from csi.interceptor import Csi
from csi.pages.asgi import call_asgi
from csi.pages.frame import Context, Visit, attachment
from csi.pages.guard import SAFETY_FIELDS, is_admitted
from csi.pages.handlers import (
    actions,
    cache,
    deleted,
    forms,
    meter,
    overview,
    packages,
    people,
    queries,
    queue,
    recipes,
    search,
    settings,
    ship,
    watches,
)
from csi.pages.reaching import is_name_of_box
from csi.requests import ClientRequest
from csi.settings import OWN_HOST
from wire_protocol.http import Request, Response, host_of, plain, port_of, split_url

_PUBLIC = ("/ca.pem", "/ca.crt", "/ca.mobileconfig", "/proxy.pac", "/static/icon.svg")
"""Browsers fetch these by themselves, with no referrer."""
_HANDLERS = (
    overview,
    people,
    queue,
    forms,
    cache,
    packages,
    ship,
    deleted,
    search,
    watches,
    recipes,
    queries,
    meter,
    settings,
    actions,
)


class Site:
    """Answers the requests that are for artour itself."""

    def __init__(self, csi: Csi, crew: Crew) -> None:
        self.command_token = secrets.token_urlsafe(24)
        self._csi = csi
        self._context = Context(csi, crew)
        router = Router([each for handler in _HANDLERS for each in handler.ROUTES], default=_not_found)
        self._pages = ExceptionMiddleware(router, {404: _error_page})
        commands = Route("/api/{name}", self._command, methods=["POST"])
        self._unproxied = Router([*overview.SET_UP_ROUTES, actions.STATIC, commands])

    async def respond(self, request: ClientRequest) -> Response:
        if request.host != OWN_HOST:
            return plain(404, f"artour's pages are at http://{OWN_HOST}/.", *SAFETY_FIELDS)
        if not is_admitted(request) and split_url(request.url)[2] not in _PUBLIC:
            return plain(403, "Other sites cannot use artour's pages.", *SAFETY_FIELDS)
        return await self._answer(self._pages, request)

    async def respond_unproxied(self, request: Request, *, may_set_up: bool) -> Response:
        if not may_set_up and not self._has_token(request.headers.get("authorization")):
            return plain(403, "This proxy serves only the account that runs it, until that sets a password.")
        with suppress(ValueError):
            if is_name_of_box(host_of(request.url)) and port_of(request.url):
                return await self._answer(self._unproxied, request)
        return plain(
            421, "This is artour's proxy. To set it up, open it by its IP address or its name in .local."
        )

    async def _answer(self, app: ASGIApp, request: Request) -> Response:
        response = await call_asgi(app, request, context=self._context)
        response.headers = response.headers.plus(*SAFETY_FIELDS, ("Cache-Control", "no-store"))
        if request.url.startswith("https:"):
            # Browsers heed this only over https, and complain of it elsewhere.
            response.headers = response.headers.plus(("Cross-Origin-Opener-Policy", "same-origin"))
        return response

    def _has_token(self, authorization: str) -> bool:
        return secrets.compare_digest(authorization.encode(), f"Bearer {self.command_token}".encode())

    async def _command(self, request: requests.Request) -> responses.Response:
        if not self._has_token(request.headers.get("authorization", "")):
            return responses.PlainTextResponse("This needs the token in the data directory.", 403)
        if request.path_params["name"] == "events":
            return responses.StreamingResponse(self._event_lines(), media_type="application/jsonl")
        try:
            result = await self._context.api.call(request.path_params["name"], await request.json())
        except UserError as error:
            return responses.PlainTextResponse(str(error).encode(errors="replace"), 400)
        if isinstance(result, Download):
            return attachment(result)
        return responses.Response(msgspec.json.encode(result), media_type="application/json")

    async def _event_lines(self) -> AsyncIterator[bytes]:
        async for batch in self._csi.events.batches():
            yield msgspec.json.Encoder().encode_lines(batch)


async def _not_found(*_: object) -> None:
    raise HTTPException(404)


async def _error_page(request: requests.Request, _: Exception) -> responses.Response:
    text = "artour has no page at this address."
    return await Visit(request).page("error.html", 404, heading="No such page", text=text)
