"""The settings page, whose form follows the fields of CsiSettings."""

from typing import Any, get_args, get_type_hints

from starlette.responses import Response

from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.settings import CsiSettings


async def settings(visit: Visit, fault: str = "", typed: dict[str, Any] | None = None) -> Response:
    """With a `fault`, the form is shown again as it was typed."""
    return await visit.page(
        "settings.html",
        400 if fault else 200,
        values=await visit.call("settings.show"),
        choices={name: get_args(kind) for name, kind in get_type_hints(CsiSettings).items()},
        typed=typed or {},
        fault=fault,
    )


async def save(visit: Visit) -> Response:
    # Only what was changed is written, so a flag that this run was given does not end up in the file.
    current, form = await visit.call("settings.show"), visit.form
    given = {
        name: _value(str(form[name]), current[name]) for name in current.keys() & form.keys() - {"password"}
    }
    changes = {name: value for name, value in given.items() if str(value) != str(current[name])}
    if form.get("password") or form.get("no_password"):
        changes["password"] = "" if form.get("no_password") else form["password"]
    try:
        later = await visit.call("settings.change", changes=changes)
    except UserError as error:
        return await settings(visit, error.on_page, given)
    return visit.back(f"Saved. Restart artour to change {' and '.join(later)}." if later else "Saved.")


def _value(text: str, current: object) -> Any:
    if isinstance(current, list):
        return text.replace(",", " ").split()
    return text == "true" if isinstance(current, bool) else text.strip()


ROUTES = [route("/settings/", settings), route("/settings/save", save, "post")]
