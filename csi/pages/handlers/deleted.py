"""What was deleted a moment ago, and Undo."""

from starlette.responses import Response

from csi.deletions.deletions import UNDO_S
from csi.pages.frame import Visit, route


async def deleted(visit: Visit) -> Response:
    return await visit.page("deleted.html", undo_s=UNDO_S)


async def undo(visit: Visit) -> Response:
    deletion = visit.csi.deletions.get(str(visit.form.get("id")))
    for name, arguments in deletion.calls:
        await visit.api.call(name, arguments)
    await visit.csi.deletions.put_back(deletion.id)
    # What stays of a forgotten site is beside the point once it is not forgotten.
    return visit.back(f"Put back: {deletion.title}", to="/cache/" if visit.path == "/cache/left" else "")


async def erase(visit: Visit) -> Response:
    await visit.csi.deletions.erase_all()
    return visit.back("Erased for good.")


ROUTES = [
    route("/deleted/", deleted),
    route("/deleted/undo", undo, "post"),
    route("/deleted/erase", erase, "post"),
]
