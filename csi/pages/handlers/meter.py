"""The meter, with the means of spending less: profiles, block lists, and sync and hang up."""

import math

import msgspec
from starlette.responses import Response

from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.profiles import Profile

_SITES_SHOWN = 25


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
    values = {key: visit.form[key] or empty[key] for key in empty if key in visit.form}
    name, is_new = str(visit.form.get("name", "")), "is_new" in visit.form
    try:
        await visit.call("profiles.add" if is_new else "profiles.set", name=name, values=values)
    except UserError as error:
        return (
            await meter(visit, error.on_page)
            if visit.csi.person.is_admin
            else visit.back(error.on_page, is_error=True)
        )
    if is_new:
        await visit.call("profiles.use", name=name)
    return visit.back(f"The profile {name} is saved{' and in use' if is_new else ''}.")


def _round_up(size: int) -> int:
    """The top of the chart's scale, whose half is a round number too."""
    power: int = 10 ** int(math.log10(max(size, 1000)))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= size)


ROUTES = [route("/meter/", meter), route("/meter/profile", save_profile, "post")]
