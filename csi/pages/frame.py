"""What a view is made of: routes, a place in the navigation, and the visit that it answers."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from csi.api.calls import Download
from csi.errors import UserError
from csi.pages.rendering import render

if TYPE_CHECKING:
    from csi.interceptor import Csi

_MESSAGES = 100
_EXPIRED = "That did not come from a page of this artour, so nothing was done. Open the page again."


@dataclass(frozen=True)
class Section:
    path: str
    label: str
    order: int


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.csi: Csi = request.scope["csi"]
        self.query, self.params = request.query_params, request.path_params
        self.form = FormData()
        """Of a POST, once its token has been checked."""

    async def call(self, name: str, /, **arguments: Any) -> Any:
        return await self.csi.api.call(name, arguments)

    async def page(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        site = self.csi.site
        frame = {
            "sections": site.sections,
            "path": self.request.url.path,
            "here": self.link(),
            "link_to": self.link,
            "signed": self.signed,
            "token": site.signer.sign("forms"),
            "message": site.messages.get(self.query.get("said", "")),
            "facts": await self.call("link.status"),
        }
        return HTMLResponse(render(template, **frame | values), status_code)

    def link(self, **changes: object) -> str:
        """This page's address with some of its query changed. An empty value removes one."""
        query = {key: value for key, value in {**self.query, "said": "", **changes}.items() if value}
        return quote(self.request.url.path) + (f"?{urlencode(query)}" if query else "")

    def signed(self, path: str, **query: object) -> str:
        """A link to a `signed` route, which no other site can make."""
        text = urlencode(query)
        return f"{path}?{text}{'&' if text else ''}key={self.csi.site.signer.sign(f'{path}?{text}')}"

    def back(self, text: str = "", *, is_error: bool = False, to: str = "") -> Response:
        """Returns to the page that a form was on, with a message that no other site can put there."""
        path, _, query = (to or str(self.form.get("_back", "/"))).partition("?")
        pairs = [pair for pair in parse_qsl(query) if pair[0] != "said"]
        if text:
            messages, key = self.csi.site.messages, secrets.token_hex(4)
            messages[key] = {"text": text, "is_error": is_error}
            if len(messages) > _MESSAGES:
                del messages[next(iter(messages))]
            pairs.append(("said", key))
        return RedirectResponse("/" + path.lstrip("/\\") + (f"?{urlencode(pairs)}" if pairs else ""), 303)


type Handler = Callable[[Visit], Awaitable[Response]]


def route(path: str, handler: Handler, kind: Literal["get", "signed", "post"] = "get") -> Route:
    """A "get" must change nothing. A "signed" one answers only links made by `Visit.signed`."""

    async def answer(request: Request) -> Response:
        visit = Visit(request)
        try:
            if not await _is_ours(visit, kind):
                return await visit.page("error.html", 403, heading="Refused", text=_EXPIRED)
            return await handler(visit)
        except UserError as error:
            if kind == "post":
                return visit.back(str(error), is_error=True)
            return await visit.page("error.html", 400, heading="That cannot be shown", text=str(error))
        finally:
            await request.close()

    return Route(path, answer, methods=["POST" if kind == "post" else "GET"])


def attachment(download: Download) -> Response:
    """Never shown in place, since it may be a site's content."""
    fields = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.file_name, '')}"}
    if download.size is not None:
        fields["Content-Length"] = str(download.size)
    return StreamingResponse(download.chunks, 200, fields, "application/octet-stream")


async def _is_ours(visit: Visit, kind: str) -> bool:
    signer, url = visit.csi.site.signer, visit.request.url
    if kind == "signed":
        query, _, key = url.query.rpartition("key=")
        return signer.is_signed(f"{url.path}?{query.removesuffix('&')}", key)
    if kind == "post":
        visit.form = await visit.request.form()
        return signer.is_signed("forms", visit.form.get("_token"))
    return True
