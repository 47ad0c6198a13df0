"""The pages for watches: the list, a watch with its history, the form, and the Atom feed."""

import re
from datetime import UTC, datetime
from typing import Any

from starlette.datastructures import FormData
from starlette.responses import Response

from csi.edits import changes_in
from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.rendering import render

_WATCHES_SHOWN = 50
_HISTORY_SHOWN = 10
_LINES = (
    "every",
    "select",
    "xpath",
    "json_path",
    "match",
    "parts",
    "priority",
    "poll_hours",
    "notify_hours",
    "zone",
)
_LISTS = ("when", "ignore", "notify")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


async def watches(visit: Visit) -> Response:
    total = visit.csi.db.value("SELECT count(*) FROM watches")
    page = visit.page_among(total, _WATCHES_SHOWN)
    found = await visit.call("watch.all", limit=_WATCHES_SHOWN, offset=(page - 1) * _WATCHES_SHOWN)
    return await visit.page("watches.html", watches=found, page=page, total=total, per_page=_WATCHES_SHOWN)


async def watch(visit: Visit) -> Response:
    page = visit.page_number()
    shown = await visit.call(
        "watch.show", id=visit.params["id"], limit=_HISTORY_SHOWN, offset=(page - 1) * _HISTORY_SHOWN
    )
    return await visit.page("watch.html", watch=shown, page=page, per_page=_HISTORY_SHOWN)


async def new(visit: Visit) -> Response:
    url = visit.query.get("url", "")
    # Any site can link here, and only a Web address is its to suggest.
    url = url if url.startswith(("http://", "https://")) else ""
    return await _form(visit, None, {"url": url, "every": "10m"}, twin=_watch_of(visit, url))


async def edit(visit: Visit) -> Response:
    shown = await visit.call("watch.show", id=visit.params["id"], limit=0)
    terms = shown["terms"] | {key: "\n".join(shown["terms"][key]) for key in _LISTS}
    terms["zone"] *= bool(terms["poll_hours"] or terms["notify_hours"])
    return await _form(visit, shown["id"], terms | {"url": shown["url"]})


async def save(visit: Visit) -> Response:
    """Faulty terms come back in their form, as they were typed, and so do those that are to have more options."""
    typed: dict[str, Any] = {key: str(value) for key, value in visit.form.items()}
    typed["holds"] = visit.form.getlist("holds")
    number, url = visit.params.get("id"), typed.get("url", "")
    if "more" in typed:
        return await _form(visit, None, typed, twin=_watch_of(visit, url))
    try:
        if number:
            current = (await visit.call("watch.show", id=number, limit=0))["terms"]
            changes = changes_in(visit.form, _terms_in, {key: current[key] for key in _LISTS})
            terms = {key: value or None for key, value in changes.items() if value or key != "zone"}
            await visit.call("watch.update", id=number, terms=terms)
        else:
            terms = {key: value for key, value in _terms_in(visit.form).items() if value}
            added = await visit.call("watch.add", url=url, terms=terms, on_server="on_server" in typed)
            number = added["id"]
    except UserError as error:
        return await _form(visit, number, typed, fault=error.on_page)
    return visit.back("Saved." if "id" in visit.params else "", to=f"/watches/{number}")


def _terms_in(form: FormData) -> dict[str, Any]:
    terms: dict[str, Any] = {key: str(form.get(key, "")).strip() for key in (*_LINES, "recursive", "save")}
    terms |= {key: [line for line in str(form.get(key, "")).splitlines() if line.strip()] for key in _LISTS}
    # The quick form has none of these boxes, and the full one always sends "reason".
    holds = form.getlist("holds")
    terms["holds"] = [] if holds == ["reason", "difference"] else holds
    return terms | {"notify": [line.strip() for line in terms["notify"]]}


def _watch_of(visit: Visit, url: str) -> int | None:
    sql = "SELECT number FROM jobs WHERE kind = 'watch' AND name = ? AND NOT is_deleted"
    number: int | None = visit.csi.db.value(sql, url)
    return number


async def feed(visit: Visit) -> Response:
    number = visit.params.get("id")
    entries = await visit.call("watch.history", id=number)
    title = (await visit.call("watch.show", id=number, limit=0))["name"] if number else "Watches"
    for entry in entries:
        entry["updated"] = _stamp(entry["at"])
        entry["html"] = render("watch_difference.html", entry=entry).decode()
    updated = _stamp(max((entry["at"] for entry in entries), default=0))
    text = render("watches.atom", title=title, number=number, entries=entries, updated=updated).decode()
    return Response(_NOT_XML.sub("", text), media_type="application/atom+xml")


def _stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


async def _form(
    visit: Visit, number: int | None, typed: dict[str, Any], *, fault: str = "", twin: int | None = None
) -> Response:
    typed = dict.fromkeys((*_LINES, *_LISTS, "url", "recursive", "save", "on_server", "holds"), "") | typed
    values = {"number": number, "typed": typed, "fault": fault, "twin": twin}
    return await visit.page("watch_form.html", 400 if fault else 200, **values)


ROUTES = [
    route("/watches/", watches),
    route("/watches/new", new),
    route("/watches/add", save, "post"),
    route("/watches/feed.atom", feed),
    route("/watches/{id:int}", watch),
    route("/watches/{id:int}/edit", edit),
    route("/watches/{id:int}/update", save, "post"),
    route("/watches/{id:int}/feed.atom", feed),
]
