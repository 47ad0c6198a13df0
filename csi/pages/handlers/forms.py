"""A queued form's own page, and the sites whose scripts' writes are queued."""

import asyncio
from typing import Any

from starlette.responses import RedirectResponse, Response

from csi.difference import Passage, by_words
from csi.forms.thumbnails import thumbnail_of
from csi.pages.form_choices import choices_for
from csi.pages.frame import Visit, route


async def show(visit: Visit) -> Response:
    form = await visit.call("forms.show", id=visit.params["id"])
    return await visit.page(
        "form.html",
        form=form,
        choices=choices_for(form),
        conflicts=await asyncio.to_thread(_compared, form["conflicts"]),
    )


async def photo(visit: Visit) -> Response:
    async with visit.csi.stored_forms.open(visit.csi.queue.get(visit.params["id"])) as stored:
        fields = stored.submission.fields[visit.params["place"] :]
        data = await asyncio.to_thread(thumbnail_of, fields[0]) if fields else None
    return Response(data, 200 if data else 404, media_type="image/jpeg")


async def edit(visit: Visit) -> Response:
    address = await visit.call("forms.edit", id=visit.params["id"], fresh="original" not in visit.query)
    return RedirectResponse(address, 303)


async def review(visit: Visit) -> Response:
    return RedirectResponse(await visit.call("forms.review", id=visit.params["id"]), 303)


async def blank(visit: Visit) -> Response:
    return RedirectResponse(await visit.call("forms.blank", id=visit.params["id"]), 303)


async def copy(visit: Visit) -> Response:
    return RedirectResponse(f"/HTEP/form/{await visit.call('forms.copy', id=visit.params['id'])}", 303)


async def scripts(visit: Visit) -> Response:
    return await visit.page("form_scripts.html", sites=await visit.call("forms.script_sites"))


def _compared(conflicts: list[dict[str, Any]]) -> list[tuple[str, Passage]]:
    """Each field's label, and what the user's value changes in theirs."""
    return [
        (each["label"], by_words("\n".join(each["theirs"]), "\n".join(each["yours"]))) for each in conflicts
    ]


ROUTES = [
    route("/HTEP/form/{id:int}", show),
    route("/HTEP/form/{id:int}/photo/{place:int}", photo),
    route("/HTEP/form/{id:int}/edit", edit, "signed"),
    route("/HTEP/form/{id:int}/review", review, "signed"),
    route("/HTEP/form/{id:int}/blank", blank, "signed"),
    route("/HTEP/form/{id:int}/copy", copy, "post"),
    route("/HTEP/scripts", scripts),
]
