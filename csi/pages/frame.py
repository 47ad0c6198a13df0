"""What a page is made of: routes, a place in the navigation, and the visit that it answers."""

import math
import secrets
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from cachetools import FIFOCache
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from csi.api.calls import Api
from csi.api.download import Download
from csi.api.rights import may_call
from csi.crew import Crew
from csi.deletions.deletions import Deletion
from csi.errors import UserError
from csi.interceptor import Csi
from csi.queue.entries import TROUBLED
from csi.rendering import render

_MESSAGES = 100
_EXPIRED = "That did not come from a page of this artour, so nothing was done. Open the page again."


class Section(NamedTuple):
    path: str
    label: str
    tab: str
    is_for_admins: bool = False


SECTIONS = (
    Section("/", "Overview", "Overview"),
    Section("/HTEP/", "Queue", "Queue"),
    Section("/cache/", "Saved pages", "Saved"),
    Section("/packages/", "Packages", "Saved"),
    Section("/search/", "Search", "Saved"),
    Section("/deleted/", "Recently deleted", "Saved"),
    Section("/watches/", "Watches", "Jobs"),
    Section("/recipes/", "Recipes", "Jobs"),
    Section("/queries/", "Queries", "Jobs"),
    Section("/meter/", "Meter", "Costs"),
    Section("/settings/", "Settings", "Settings", is_for_admins=True),
    Section("/people/", "People", "Settings"),
)
"""The navigation, in order. A tab opens its first section, and lists its others beneath."""


class Context:
    """What all of one person's visits share."""

    def __init__(self, csi: Csi, crew: Crew) -> None:
        self.csi = csi
        self.api = Api(csi, crew)
        self.messages: FIFOCache[str, dict[str, object]] = FIFOCache(_MESSAGES)


class Visit:
    """One request for a page, with the means of answering it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        context: Context = request.scope["context"]
        self.csi, self.api, self._messages = context.csi, context.api, context.messages
        self.query, self.params = request.query_params, request.path_params
        self.path = request.url.path if request.method != "POST" else "/"
        """Of the page that is shown. For a POST that is the page that its form was on."""
        self.form = FormData()
        """Of a POST, once its token has been checked."""
        self._deletion = Deletion()

    async def call(self, name: str, /, **arguments: Any) -> Any:
        """Whatever a visit's calls delete can be undone, as one, from the message that `back` shows."""
        if not self.api.is_undoable(name):
            return await self.api.call(name, arguments)
        async with self.csi.deletions.recording(self._deletion):
            return await self.api.call(name, arguments)

    async def page(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        facts = await self.call("link.status")
        frame = {
            "me": await self.call("people.me"),
            "may_call": partial(may_call, self.csi.person),
            "sections": [each for each in SECTIONS if self.csi.person.is_admin or not each.is_for_admins],
            "section": next(each for each in reversed(SECTIONS) if self.path.startswith(each.path)),
            "here": self.link(),
            "link_to": self.link,
            "signed": self.csi.signer.link,
            "token": self.csi.signer.sign("forms"),
            "message": self._messages.get(self.query.get("said", "")),
            "was": self.form.get("_was", ""),
            "deletions": self.csi.deletions.all(),
            "facts": facts,
            "awaited": self.csi.policy.awaited_by_jobs(self.csi.links.main),
            "attention_count": sum(facts["queue"].get(state, 0) for state in TROUBLED),
        }
        return HTMLResponse(render(template, **frame | values), status_code)

    def page_number(self, last: int = sys.maxsize, key: str = "page") -> int:
        """The one asked for, from 1. The last takes the place of one that deleting has emptied."""
        asked = self.query.get(key, "")[:9]
        return max(1, min(int(asked) if asked.isdecimal() else 1, last))

    def page_among(self, total: int, per_page: int) -> int:
        return self.page_number(math.ceil(total / per_page))

    def link(self, **changes: object) -> str:
        """This page's address with some of its query changed. An empty value removes one."""
        query = {key: value for key, value in {**self.query, "said": "", **changes}.items() if value}
        return quote(self.path) + (f"?{urlencode(query)}" if query else "")

    def back(self, text: str = "", *, is_error: bool = False, to: str = "") -> Response:
        """Returns to the page that a form was on, with a message that no other site can put there."""
        path, _, query = (to or str(self.form.get("_back", "/"))).partition("?")
        pairs = [pair for pair in parse_qsl(query) if pair[0] != "said"]
        if text or self._deletion.title:
            key = secrets.token_hex(4)
            self._messages[key] = {
                "text": text or "Deleted.",
                "is_error": is_error,
                "deletion_id": self._deletion.id,
            }
            pairs.append(("said", key))
        return RedirectResponse(_own_path(path) + (f"?{urlencode(pairs)}" if pairs else ""), 303)


type Handler = Callable[[Visit], Awaitable[Response]]


def route(path: str, handler: Handler, kind: Literal["get", "signed", "post"] = "get") -> Route:
    """A "get" must change nothing. A "signed" one answers only links made by `Signer.link`."""

    async def answer(request: Request) -> Response:
        visit = Visit(request)
        try:
            if not await _is_ours(visit, kind):
                return await visit.page("error.html", 403, heading="Refused", text=_EXPIRED)
            if kind == "post":
                visit.path = _own_path(str(visit.form.get("_back", "")).partition("?")[0])
            return await handler(visit)
        except UserError as error:
            if kind == "post":
                return visit.back(error.on_page, is_error=True)
            return await visit.page("error.html", 400, heading="That cannot be shown", text=error.on_page)
        finally:
            await request.close()

    return Route(path, answer, methods=["POST" if kind == "post" else "GET"])


def attachment(download: Download) -> Response:
    """Never shown in place, since it may be a site's content."""
    fields = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.file_name, '')}"}
    if download.size is not None:
        fields["Content-Length"] = str(download.size)
    return StreamingResponse(download.chunks, 200, fields, "application/octet-stream")


def _own_path(path: str) -> str:
    """A browser takes what follows two slashes for another host."""
    return "/" + path.lstrip("/\\")


async def _is_ours(visit: Visit, kind: str) -> bool:
    signer, url = visit.csi.signer, visit.request.url
    if kind == "signed":
        query, _, key = url.query.rpartition("key=")
        return signer.is_signed(f"{url.path}?{query.removesuffix('&')}", key)
    if kind == "post":
        visit.form = await visit.request.form()
        return signer.is_signed("forms", visit.form.get("_token"))
    return True
