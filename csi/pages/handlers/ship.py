"""The ship's packages."""

from starlette.responses import Response

from csi.pages.frame import Visit, route

_PAGES_SHOWN = 100


async def ships_packages(visit: Visit) -> Response:
    packages, person = await visit.call("ship.packages"), visit.csi.person
    marked = {each["name"] for each in packages if each["kept_by"] == person.name}
    names = [each["name"] for each in await visit.call("package.all")] if person.is_admin else []
    own = [(name, name in marked) for name in names]
    return await visit.page("ship.html", packages=packages, own=own, pages_shown=_PAGES_SHOWN)


ROUTES = [route("/packages/ship", ships_packages)]
