"""The pages for asking shipped queries and reading their answers."""

from starlette.responses import Response

from csi.edits import changes_in
from csi.errors import UserError
from csi.pages.frame import Visit, route


async def queries(visit: Visit, fault: str = "") -> Response:
    typed = {"words": "", "url": "", "links": "2", "any_host": "", "saved": "", "text": "", "id": ""}
    if number := visit.query.get("edit"):
        like = await visit.call("query.show", id=number)
        typed |= {"id": number, "text": like["text"], "saved": "on" * like["saved"]}
    return await visit.page(
        "queries.html",
        400 if fault else 200,
        queries=await visit.call("query.all"),
        typed=typed | dict(visit.form),
        fault=fault,
    )


async def ask(visit: Visit) -> Response:
    """A faulty query comes back in its form, as it was typed."""
    form = visit.form
    try:
        simple = {key: form[key] for key in ("words", "url", "links", "any_host") if key in form}
        text = form["text"] if "text" in form else await visit.call("query.write", **simple)
        if form.get("id"):
            current = {"text": (await visit.call("query.show", id=form["id"]))["text"]}
            changes = changes_in(
                form, lambda each: {"text": each.get("text"), "saved": "saved" in each}, texts=current
            )
            added = await visit.call("query.edit", id=form["id"], **changes)
        else:
            added = await visit.call("query.run", text=text, saved="saved" in form)
    except UserError as error:
        return await queries(visit, fault=error.on_page)
    return visit.back(to=f"/queries/{added['id']}")


async def answer(visit: Visit) -> Response:
    query = await visit.call("query.show", id=visit.params["id"])
    return await visit.page("query.html", query=query)


ROUTES = [route("/queries/", queries), route("/queries/ask", ask, "post"), route("/queries/{id:int}", answer)]
