"""The meter, with the means of spending less: profiles, block lists, and sync and hang up."""

import math
import re
from typing import Any

import msgspec
from starlette.datastructures import FormData
from starlette.responses import Response

from csi.edits import changes_in
from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.profiles import LISTS, Profile, items_in

_SITES_SHOWN = 25
_IN_WORDS = {
    "price_per_mb": "price per MB",
    "budget_mb": "budget in MB",
    "budget_money": "budget in money",
    "budget_start_day": "the month's first day",
    "allowance_mb": "each person's allowance",
    "ask_above_mb": "the size to ask above",
}


async def meter(visit: Visit, fault: str = "") -> Response:
    """With a `fault`, the profile's form is shown again as it was typed."""
    report = await visit.call("meter.report", days=visit.query.get("days", 30))
    peak = max(max(day["spent_bytes"], day["alone_bytes"]) for day in report["days"])
    return await visit.page(
        "meter.html",
        400 if fault else 200,
        fault=fault,
        typed=dict(visit.form),
        report=report,
        top_bytes=_round_up(peak),
        sites_shown=_SITES_SHOWN,
        profiles=await visit.call("profiles.all"),
        defaults=msgspec.to_builtins(Profile()),
        blocks=await visit.call("blocks.status"),
        sync=await visit.call("sync.progress"),
        host=visit.query.get("host", ""),
    )


async def save_profile(visit: Visit) -> Response:
    # An emptied field goes back to its default, except that an emptied limit means none.
    empty = msgspec.to_builtins(Profile(ask_above_mb=0))
    name, is_new = str(visit.form.get("name", "")), "is_new" in visit.form
    current = next((each for each in await visit.call("profiles.all") if each["name"] == name), None)

    def read(form: FormData) -> dict[str, Any]:
        typed = {key: str(form[key]) for key in empty if key in form}
        return {key: items_in(text) if key in LISTS else text or empty[key] for key, text in typed.items()}

    values = changes_in(visit.form, read, current)
    try:
        await visit.call("profiles.add" if is_new else "profiles.set", name=name, values=values)
    except UserError as error:
        fault = re.sub(r"\b[a-z]+(_[a-z]+)+\b", lambda key: _IN_WORDS.get(key[0], key[0]), error.on_page)
        return await meter(visit, fault) if visit.csi.person.is_admin else visit.back(fault, is_error=True)
    if is_new:
        await visit.call("profiles.use", name=name)
    return visit.back(f"The profile {name} is saved{' and in use' if is_new else ''}.")


def _round_up(size: int) -> int:
    """The top of the chart's scale, whose half is a round number too."""
    power: int = 10 ** int(math.log10(max(size, 1000)))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= size)


ROUTES = [route("/meter/", meter), route("/meter/profile", save_profile, "post")]
