"""The search page, a hit's links, and the description by which a browser takes it as a search engine."""

from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace
from starlette.responses import Response

from artour_core.jobs.view.messages import Ask
from artour_core.jobs.view.scope import Scope
from artour_core.search.question import question_in
from artour_core.search.snippets import marked
from csi.addresses import web_url
from csi.api.search import LINKS_AT_ONCE, ask_for
from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.rendering import render

_PER_PAGE = 10
_LAST_PAGE = 100
_FILTERS = "site", "after", "before"
_FIELDS = "q", *_FILTERS, "view", "near", "depth"


async def search(visit: Visit) -> Response:
    asked = {key: visit.query.get(key, "").strip() for key in _FIELDS}
    text = " ".join([*(f"{key}:{asked[key]}" for key in _FILTERS if asked[key]), asked["q"]])
    depth = min(int(asked["depth"][:9]), 100) if asked["depth"].isdecimal() else 2
    try:
        scope = Scope(around=asked["near"], links=depth) if asked["near"] else None
        return await _hits_page(visit, asked, ask_for(text, asked["view"], scope))
    except UserError as error:
        return await _hits_page(visit, asked, ask_for(text), fault=error.on_page)


async def links(visit: Visit) -> Response:
    return await _links_page(visit, Ask(links_of=web_url(visit.query.get("url", "")), limit=LINKS_AT_ONCE))


async def queued(visit: Visit) -> Response:
    ask = visit.csi.jobs.get("search", visit.params["number"]).spec_as(Ask)
    if ask.links_of:
        return await _links_page(visit, ask)
    return await _hits_page(visit, dict.fromkeys(_FIELDS, "") | {"q": ask.text, "view": ask.view}, ask)


async def ask_server(visit: Visit) -> Response:
    try:
        ask = msgspec.json.decode(str(visit.form.get("ask")))
    except msgspec.DecodeError:
        raise UserError("That search cannot be read. Type it again.") from None
    await visit.call("search.ask", ask=ask, may_queue="unasked" not in visit.form)
    return visit.back()


async def description(visit: Visit) -> Response:
    return Response(render("opensearch.xml"), media_type="application/opensearchdescription+xml")


async def _hits_page(visit: Visit, asked: dict[str, str], ask: Ask, fault: str = "") -> Response:
    page, phrases = visit.page_number(_LAST_PAGE), question_in(ask.text).phrases
    hits = await visit.call(
        "search.saved", text=ask.text, limit=_PER_PAGE + 1, offset=(page - 1) * _PER_PAGE, is_patient=False
    )
    return await visit.page(
        "search.html",
        asked=asked,
        fault=fault,
        has_words=bool(phrases),
        form_count=len(await visit.call("queue.find", show="forms", search=asked["q"])) if asked["q"] else 0,
        hits=hits[:_PER_PAGE],
        page=page,
        has_more=len(hits) > _PER_PAGE and page < _LAST_PAGE,
        backlog=visit.csi.index.backlog,
        marked=partial(marked, phrases=phrases),
        remote=await _remote(visit, ask),
    )


async def _links_page(visit: Visit, ask: Ask) -> Response:
    values = {"url": ask.links_of, "marked": partial(marked, phrases=()), "remote": await _remote(visit, ask)}
    return await visit.page("search_links.html", **values)


async def _remote(visit: Visit, ask: Ask) -> dict[str, Any]:
    if "remote_page" in visit.query:
        ask = replace(ask, offset=(visit.page_number(_LAST_PAGE, "remote_page") - 1) * ask.limit)
    page = ask.offset // ask.limit + 1
    record: dict[str, Any] = await visit.call("search.peek", ask=msgspec.to_builtins(ask))
    # A page that another site sent the browser to spends nothing until the user presses its button.
    is_automatic = record["is_due"] and record["has_link"] and not _is_sent_by_another_site(visit)
    return record | {"ask": msgspec.json.encode(ask).decode(), "page": page, "is_automatic": is_automatic}


def _is_sent_by_another_site(visit: Visit) -> bool:
    headers, url = visit.request.headers, visit.request.url
    own = f"{url.scheme}://{url.netloc}/"
    return headers.get("sec-fetch-site") == "cross-site" or not headers.get("referer", own).startswith(own)


ROUTES = [
    route("/search/", search),
    route("/search/links", links),
    route("/search/queued/{number:int}", queued),
    route("/search/ask", ask_server, "post"),
    route("/search/opensearch.xml", description),
]
