"""The packages, and each one's readiness."""

from collections import defaultdict

import webencodings
from starlette.datastructures import UploadFile
from starlette.responses import Response

from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.saved.marks import MARKS_LINKS
from csi.wording import count_text

_PAGES_SHOWN = 100
_SKIPPED_SHOWN = 10


async def packages(visit: Visit, fault: str = "") -> Response:
    """With a `fault`, the form is shown again as it was sent."""
    return await visit.page(
        "packages.html",
        400 if fault else 200,
        packages=await visit.call("package.all"),
        marks_links=visit.csi.db.state(MARKS_LINKS, bool, False),
        fault=fault,
        typed=defaultdict(str, visit.form),
    )


async def readiness(visit: Visit) -> Response:
    name = visit.csi.db.value("SELECT name FROM packages WHERE id = ?", min(visit.params["id"], 2**62))
    if name is None:
        raise UserError("There is no such package. It may have been deleted.")
    package = await visit.call("package.show", name=name)
    page = visit.page_among(len(package["pages"]), _PAGES_SHOWN)
    pages = package["pages"][(page - 1) * _PAGES_SHOWN : page * _PAGES_SHOWN]
    return await visit.page("package.html", package=package, pages=pages, page=page, per_page=_PAGES_SHOWN)


async def add(visit: Visit) -> Response:
    form, lists = visit.form, [str(visit.form.get("urls", ""))]
    if isinstance(file := form.get("file"), UploadFile):
        lists.append(webencodings.decode(await file.read(), "utf-8")[0])
    rules: dict[str, object] = {
        key: form[key] for key in ("depth", "scope", "budget_mb", "every_s", "pages") if form.get(key)
    }
    rules |= {key: words for key in ("include", "exclude") if (words := str(form.get(key, "")).split())}
    try:
        added = await visit.call(
            "package.add", name=form.get("name", ""), lists=lists, rules=rules, signed_in="signed_in" in form
        )
    except UserError as error:
        return await packages(visit, str(error))
    text = f"Added {count_text(added['added'], 'address', 'addresses')}." if added["added"] else "Changed."
    return _back_to(visit, added["id"], text, added["skipped"])


async def import_file(visit: Visit) -> Response:
    # warcio is loaded only by those who use it.
    from csi.packages.carrying import import_file, name_for

    file = visit.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise UserError("Choose a WARC file first.")
    result = await import_file(visit.csi.cache, visit.csi.packages, name_for(file.filename), file.file)
    return _back_to(visit, result.id, f"Imported {count_text(result.pages, 'page')}.", result.skipped)


def _back_to(visit: Visit, package_id: int, text: str, skipped: list[str]) -> Response:
    about = [f"Skipped {len(skipped):,}:", *skipped[:_SKIPPED_SHOWN]] if skipped else []
    return visit.back(" ".join([text, *about]), is_error=bool(skipped), to=f"/packages/{package_id}")


ROUTES = [
    route("/packages/", packages),
    route("/packages/{id:int}", readiness),
    route("/packages/add", add, "post"),
    route("/packages/import", import_file, "post"),
]
