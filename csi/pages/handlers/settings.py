"""The settings page."""

from typing import Any

from starlette.datastructures import FormData
from starlette.responses import Response

from csi.edits import changes_in
from csi.errors import UserError
from csi.pages.frame import Visit, route


async def settings(visit: Visit, fault: str = "", typed: dict[str, Any] | None = None) -> Response:
    """With a `fault`, the form is shown again as it was typed."""
    return await visit.page(
        "settings.html",
        400 if fault else 200,
        values=await visit.call("settings.show"),
        typed=typed or {},
        fault=fault,
    )


async def save(visit: Visit) -> Response:
    current, form = await visit.call("settings.show"), visit.form

    def read(form: FormData) -> dict[str, Any]:
        return {
            name: _value(str(form[name]), current[name])
            for name in current.keys() & form.keys() - {"password"}
        }

    # A flag that this run was given must not end up in the file.
    changed = changes_in(form, read, current)
    changes = {name: value for name, value in changed.items() if str(value) != str(current[name])}
    if form.get("password") or form.get("no_password"):
        changes["password"] = "" if form.get("no_password") else form["password"]
    try:
        later = await visit.call("settings.change", changes=changes)
    except UserError as error:
        return await settings(visit, error.on_page, read(form))
    return visit.back(
        "Saved. Restart artour for the proxy's address or password to change." if later else "Saved."
    )


def _value(text: str, current: object) -> Any:
    if isinstance(current, list):
        return text.replace(",", " ").split()
    return text == "true" if isinstance(current, bool) else text.strip()


ROUTES = [route("/settings/", settings), route("/settings/save", save, "post")]
