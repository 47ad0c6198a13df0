"""The pages for running recipes and reading their rows."""

from typing import Any

from starlette.datastructures import FormData
from starlette.responses import Response

from csi.edits import changes_in
from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.recipes.parameters import parameters_of

PER_PAGE = 200


async def recipes(visit: Visit, fault: str = "", trial: dict[str, Any] | None = None) -> Response:
    typed = {"url": "", "text": "", "parameters": "", "saved": "", "id": ""}
    if number := visit.query.get("edit"):
        like = await visit.call("recipe.show", id=number, limit=0)
        typed["id"] = number
        pairs = (f"{name}={value}" for name, values in like["parameters"].items() for value in values)
        typed |= {"text": like["text"], "parameters": "\n".join(pairs), "saved": "on" * like["saved"]}
    return await visit.page(
        "recipes.html",
        400 if fault else 200,
        recipes=await visit.call("recipe.all"),
        typed=typed | dict(visit.form),
        fault=fault,
        trial=trial,
    )


async def run(visit: Visit) -> Response:
    """A recipe that is faulty, or only tried, comes back in its form as it was typed."""
    form = visit.form
    try:
        if "url" in form:
            added = await visit.call("recipe.readable", url=form["url"])
        else:
            recipe = _recipe_in(form)
            if "try" in form:
                trial = await visit.call("recipe.trial", text=recipe["text"], parameters=recipe["parameters"])
                return await recipes(visit, trial=trial)
            if form.get("id") and "copy" not in form:
                text = (await visit.call("recipe.show", id=form["id"], limit=0))["text"]
                added = await visit.call(
                    "recipe.edit",
                    id=form["id"],
                    drop_columns="drop_columns" in form,
                    **changes_in(form, _recipe_in, texts={"text": text}),
                )
            else:
                added = await visit.call("recipe.run", **recipe)
    except UserError as error:
        return await recipes(visit, fault=error.on_page)
    return visit.back(to=f"/recipes/{added['id']}")


def _recipe_in(form: FormData) -> dict[str, Any]:
    parameters = parameters_of(str(form.get("parameters", "")).splitlines())
    return {"text": form.get("text"), "parameters": parameters, "saved": "saved" in form}


async def again(visit: Visit) -> Response:
    return visit.back(to=f"/recipes/{(await visit.call('recipe.again', id=visit.params['id']))['id']}")


async def rows(visit: Visit) -> Response:
    page = visit.page_number()
    recipe = await visit.call(
        "recipe.show", id=visit.params["id"], offset=(page - 1) * PER_PAGE, limit=PER_PAGE
    )
    return await visit.page("recipe.html", recipe=recipe, page=page, per_page=PER_PAGE)


ROUTES = [
    route("/recipes/", recipes),
    route("/recipes/run", run, "post"),
    route("/recipes/{id:int}", rows),
    route("/recipes/{id:int}/again", again, "post"),
]
