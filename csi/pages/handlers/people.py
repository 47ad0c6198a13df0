"""The people who use this CSI, and their log-ins."""

from starlette.responses import Response

from csi.pages.frame import Visit, route


async def people(visit: Visit, log_in: dict[str, str] | None = None) -> Response:
    """A `log_in` that has just been made is shown this once."""
    everybody = await visit.call("people.all") if visit.csi.person.is_admin else []
    return await visit.page("people.html", people=everybody, log_in=log_in)


async def add(visit: Visit) -> Response:
    return await people(
        visit, await visit.call("people.add", name=visit.form.get("name"), admin="admin" in visit.form)
    )


async def new_password(visit: Visit) -> Response:
    return await people(visit, await visit.call("people.password", name=visit.form.get("name")))


ROUTES = [
    route("/people/", people),
    route("/people/add", add, "post"),
    route("/people/password", new_password, "post"),
]
