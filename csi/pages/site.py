"""artour.web.express, and the little that is served at the proxy's own address."""

import secrets
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING

import msgspec
from starlette import requests, responses
from starlette.routing import Route, Router

from csi.errors import UserError
from csi.pages.asgi import call_asgi
from csi.proxy.authority import certificate_pem
from wire_protocol.http import Request, Response, host_of, plain

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Site:
    def __init__(self, csi: "Csi") -> None:
        self.command_token = secrets.token_urlsafe(24)
        self._csi = csi
        set_up = [Route("/ca.pem", self._authority), Route("/proxy.pac", self._pac)]
        self._pages = Router(set_up)
        self._unproxied = Router([*set_up, Route("/api/{name}", self._call, methods=["POST"])])

    async def run(self) -> None:
        pass

    async def respond(self, request: Request) -> Response:
        return await call_asgi(self._pages, request)

    async def respond_unproxied(self, request: Request) -> Response:
        # A name could be any site's, pointed at this address to read what is served here.
        with suppress(ValueError):
            if (host := host_of(request.url)) == "localhost" or ip_address(host):
                return await call_asgi(self._unproxied, request)
        return plain(421, f"This is artour's proxy. Open http://{self._csi.address}/ to set it up.")

    async def _authority(self, _: requests.Request) -> responses.Response:
        return responses.Response(certificate_pem(self._csi.folder), media_type="application/x-x509-ca-cert")

    async def _pac(self, _: requests.Request) -> responses.Response:
        script = f'function FindProxyForURL(url, host) {{ return "PROXY {self._csi.address}"; }}\n'
        return responses.Response(script, media_type="application/x-ns-proxy-autoconfig")

    async def _call(self, request: requests.Request) -> responses.Response:
        given = request.headers.get("authorization", "").encode()
        if not secrets.compare_digest(given, f"Bearer {self.command_token}".encode()):
            return responses.PlainTextResponse("This needs the token in the data directory.", 403)
        try:
            result = await self._csi.api.call(request.path_params["name"], await request.json())
        except UserError as error:
            return responses.PlainTextResponse(str(error), 400)
        return responses.Response(msgspec.json.encode(result), media_type="application/json")
