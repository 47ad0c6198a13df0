"""The background queue page, and the page of one entry."""

from starlette.responses import RedirectResponse, Response

from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.wording import count_text

PER_PAGE = 50
_FATES_SHOWN = 3
_DONE = {
    "hold": "held",
    "release": "released",
    "front": "moved to the front",
    "retry": "being tried now",
    "mark_read": "marked as read",
    "delete": "deleted",
}
_UNFILTERED = {"queue": "main", "show": "all", "search": ""}


async def queue_page(visit: Visit) -> Response:
    visit.csi.news.mark_seen()
    chosen = {name: visit.query.get(name, default) for name, default in _UNFILTERED.items()}
    ids = await visit.call("queue.find", order="news", **chosen)
    page = visit.page_among(len(ids), PER_PAGE)
    return await visit.page(
        "queue.html",
        entries=await visit.call("queue.describe", ids=ids[(page - 1) * PER_PAGE : page * PER_PAGE]),
        summary=await visit.call("queue.summary", queue=chosen["queue"]),
        chosen=chosen,
        page=page,
        per_page=PER_PAGE,
        total=len(ids),
        newest_id=max(ids, default=0),
    )


async def entry_page(visit: Visit) -> Response:
    return await visit.page("queue_entry.html", entry=await visit.call("queue.show", id=visit.params["id"]))


async def open_result(visit: Visit) -> Response:
    return RedirectResponse(visit.csi.snapshots.address(visit.csi.queue.get(visit.params["id"])), 303)


async def add(visit: Visit) -> Response:
    entries = await visit.call("queue.add", urls=[visit.form.get("urls", "")], hold="hold" in visit.form)
    fates = {
        entry["id"]: f"held. {entry['note']}" if entry["state"] == "held" else "in the queue."
        for entry in entries
    }
    if len(fates) > _FATES_SHOWN:
        return visit.back(f"Added {count_text(len(fates), 'entry', 'entries')}.")
    return visit.back(" ".join(f"Entry {number} is {fate}" for number, fate in fates.items()))


async def act_on_many(visit: Visit) -> Response:
    form, verb = visit.form, visit.params["verb"]
    ids = form.getlist("ids")
    if newest_id := form.get("all_up_to"):
        # What was queued after the page was drawn has not been seen, and so was not meant.
        chosen = {name: form.get(name, default) for name, default in _UNFILTERED.items()}
        ids = [each for each in await visit.call("queue.find", **chosen) if each <= int(str(newest_id))]
    if not ids or verb not in _DONE:
        raise UserError("Tick some entries first.")
    count = await visit.call(f"queue.{verb}", ids=ids)
    return visit.back(f"{count_text(count, 'entry', 'entries')} {_DONE[verb]}.")


ROUTES = [
    route("/HTEP/", queue_page),
    route("/HTEP/{id:int}", entry_page),
    route("/HTEP/{id:int}/open", open_result, "signed"),
    route("/HTEP/add", add, "post"),
    route("/HTEP/many/{verb}", act_on_many, "post"),
]
