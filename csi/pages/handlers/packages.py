"""The packages, and each one's readiness."""

from collections import defaultdict
from typing import Any

import msgspec
from starlette.datastructures import FormData, UploadFile
from starlette.responses import Response

from artour_core.jobs.package.spec import MAX_DEPTH, Rules, depth_for
from csi.edits import changes_in
from csi.errors import UserError
from csi.lists.addresses import Addresses
from csi.lists.formats import list_text
from csi.pages.frame import Visit, route
from csi.saved.marks import MARKS_LINKS
from csi.wording import count_text

_PAGES_SHOWN = 100
_SKIPPED_SHOWN = 10
_FIELDS = "depth", "scope", "budget_mb", "every_s", "pages", "form"
_PATTERNS = "include", "exclude"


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
    package = await _shown(visit)
    page = visit.page_among(len(package["pages"]), _PAGES_SHOWN)
    pages = package["pages"][(page - 1) * _PAGES_SHOWN : page * _PAGES_SHOWN]
    return await visit.page(
        "package.html", package=package, pages=pages, page=page, per_page=_PAGES_SHOWN, max_depth=MAX_DEPTH
    )


async def add(visit: Visit) -> Response:
    form, lists = visit.form, [str(visit.form.get("urls", ""))]
    try:
        if isinstance(file := form.get("file"), UploadFile):
            lists.append(list_text(await file.read(), file.filename or "That file"))
        rules = {key: value for key, value in _rules_in(form).items() if value}
        added = await visit.call(
            "package.add", name=form.get("name", ""), lists=lists, rules=rules, signed_in="signed_in" in form
        )
    except UserError as error:
        return await packages(visit, error.on_page)
    text = f"Added {count_text(added['added'], 'address', 'addresses')}." if added["added"] else "Changed."
    return _back_to(visit, added["id"], text, added["skipped"])


async def edit(visit: Visit, fault: str = "") -> Response:
    """With a `fault`, the form is shown again as it was sent."""
    package = await _shown(visit)
    rules = package["rules"]
    typed = {key: f"{rules[key]:.12g}" for key in ("budget_mb", "pages")}
    typed["depth"] = "" if rules["depth"] in (0, MAX_DEPTH) else str(rules["depth"])
    typed |= {key: " ".join(rules[key]) for key in _PATTERNS}
    typed["form"] = rules["form"].replace("full", "")
    typed["scope"] = rules["scope"] if rules["depth"] else ""
    typed["every_s"] = f"{rules['every_s']:.12g}" if rules["every_s"] else ""
    typed["urls"] = "\n".join(package["urls"])
    return await visit.page(
        "package_edit.html",
        400 if fault else 200,
        package=package,
        typed=defaultdict(str, visit.form if fault else typed),
        fault=fault,
    )


async def save(visit: Visit) -> Response:
    package, addresses = await _shown(visit), Addresses()
    defaults = msgspec.structs.asdict(Rules(every_s=0))
    typed = changes_in(visit.form, _rules_in, package["rules"])
    if changes_in(visit.form, lambda form: {"scope": form.get("scope")}) == {"scope": ""}:
        typed["depth"] = 0
    before = set(package["urls"])
    lines = changes_in(visit.form, _addresses_in, package).get("urls", package["urls"])
    try:
        # An address that is there already is not read again, so nothing in it can be taken for a title.
        addresses.add_list("\n".join("" if line.strip() in before else line for line in lines))
        if addresses.skipped:
            raise UserError(" ".join(addresses.skipped[:_SKIPPED_SHOWN]))
        await visit.call(
            "package.edit",
            name=package["name"],
            rules={key: value or defaults[key] for key, value in typed.items()},
            add=list(addresses.urls),
            remove=list(before - {*map(str.strip, lines), *addresses.urls}),
        )
    except UserError as error:
        return await edit(visit, error.on_page)
    return visit.back("Changed.", to=f"/packages/{package['id']}")


async def import_file(visit: Visit) -> Response:
    # warcio is loaded only by those who use it.
    from csi.packages.carrying import import_file, name_for

    file = visit.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise UserError("Choose a WARC, WACZ or ARC file first.")
    result = await import_file(visit.csi.cache, visit.csi.packages, name_for(file.filename), file.file)
    return _back_to(visit, result.id, f"Imported {count_text(result.pages, 'page')}.", result.skipped)


async def _shown(visit: Visit) -> dict[str, Any]:
    name = visit.csi.db.value("SELECT name FROM packages WHERE id = ?", min(visit.params["id"], 2**62))
    if name is None:
        raise UserError("There is no such package. It may have been deleted.")
    shown: dict[str, Any] = await visit.call("package.show", name=name)
    return shown


def _rules_in(form: FormData) -> dict[str, Any]:
    """Each is empty if its field is, except that links which are to be followed get a depth."""
    typed = {key: str(form.get(key, "")) for key in (*_FIELDS, *_PATTERNS)}
    if not typed["depth"].strip("0"):
        is_following = typed["scope"] or typed["include"].strip()
        typed["depth"] = str(depth_for(typed["scope"])) if is_following else ""
    return {key: value.split() if key in _PATTERNS else value for key, value in typed.items()}


def _addresses_in(form: FormData) -> dict[str, Any]:
    return {"urls": [line.strip() for line in str(form.get("urls", "")).splitlines()]}


def _back_to(visit: Visit, package_id: int, text: str, skipped: list[str]) -> Response:
    about = [f"Skipped {len(skipped):,}:", *skipped[:_SKIPPED_SHOWN]] if skipped else []
    return visit.back(" ".join([text, *about]), is_error=bool(skipped), to=f"/packages/{package_id}")


ROUTES = [
    route("/packages/", packages),
    route("/packages/{id:int}", readiness),
    route("/packages/{id:int}/edit", edit),
    route("/packages/{id:int}/update", save, "post"),
    route("/packages/add", add, "post"),
    route("/packages/import", import_file, "post"),
]
