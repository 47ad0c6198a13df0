"""The cache management page."""

import asyncio
from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from csi.errors import UserError
from csi.pages.frame import Visit, route
from csi.saved.listing import count_pages, saved_pages, saved_sites

_PAGES_SHOWN = 50
_SITES_SHOWN = 8
_SITES_PER_PAGE = 100
_VERBS = {"pin": "Pinned.", "unpin": "Unpinned.", "refresh": "Asked for a refresh.", "delete": "Deleted."}


async def pages(visit: Visit) -> Response:
    db, site, search = visit.csi.db, visit.query.get("site", ""), visit.query.get("q", "").strip()
    pinned = "pinned" in visit.query
    total = await count_pages(db, site, search, pinned)
    page = visit.page_among(total, _PAGES_SHOWN)
    found, sites, pins = await asyncio.gather(
        saved_pages(db, visit.csi.store, site, search, pinned, _PAGES_SHOWN, (page - 1) * _PAGES_SHOWN),
        saved_sites(db, site, _SITES_SHOWN + 1),
        visit.call("cache.unsaved_pins", site=site),
    )
    asked = visit.query.get("offer")
    offers = (
        [asked] if asked and asked not in visit.csi.cache.kept_sites else await visit.call("cache.offers")
    )
    return await visit.page(
        "cache.html",
        pages=found,
        total=total,
        page=page,
        per_page=_PAGES_SHOWN,
        sites=sites[:_SITES_SHOWN],
        has_more_sites=len(sites) > _SITES_SHOWN,
        site=site,
        search=search,
        pinned=pinned,
        offers=offers,
        pins=pins,
        packages=await visit.call("package.all"),
    )


async def all_sites(visit: Visit) -> Response:
    counting = "SELECT count(*) FROM (SELECT site FROM pages UNION SELECT site FROM sites WHERE is_kept)"
    total = (await visit.csi.db.scan(counting))[0][0]
    page = visit.page_among(total, _SITES_PER_PAGE)
    sites = await saved_sites(visit.csi.db, "", _SITES_PER_PAGE, (page - 1) * _SITES_PER_PAGE)
    return await visit.page("cache_sites.html", sites=sites, page=page, total=total, per_page=_SITES_PER_PAGE)


async def open_copy(visit: Visit) -> Response:
    return RedirectResponse(visit.csi.copies.address(visit.query["url"]), 303)


async def act_on_ticked(visit: Visit) -> Response:
    verb, urls = str(visit.form.get("verb")), visit.form.getlist("urls")
    if verb not in _VERBS or not urls:
        raise UserError("Tick some pages first.")
    await visit.call(f"cache.{verb}", urls=urls)
    return visit.back(_VERBS[verb])


async def forget(visit: Visit) -> Response:
    """With "all", what plain forgetting leaves goes too, except for unfinished requests."""
    site = str(visit.form.get("site"))
    if "all" in visit.form:
        left = await visit.call("cache.remains", site=site)
        for number in left.watches:
            await visit.call("watch.delete", id=number)
        await visit.call("queue.delete", ids=left.results)
        for package in left.packages:
            await visit.call("package.delete", name=package.name)
    site = (await visit.call("cache.forget", site=site)).site
    if any(vars(await visit.call("cache.remains", site=site)).values()):
        return visit.back(
            "Its saved pages are deleted, except as listed here.",
            to=f"/cache/left?{urlencode({'site': site})}",
        )
    return visit.back(f"Forgotten: {site}.", to="/cache/")


async def left(visit: Visit) -> Response:
    site = visit.query.get("site", "")
    remains = await visit.call("cache.remains", site=site)
    watches = [await visit.call("watch.show", id=number, limit=0) for number in remains.watches]
    return await visit.page("cache_left.html", site=site, left=remains, watches=watches)


async def delete_results(visit: Visit) -> Response:
    """There may be more of them than a form can list."""
    remains = await visit.call("cache.remains", site=visit.form.get("site"))
    await visit.call("queue.delete", ids=remains.results)
    return visit.back()


ROUTES = [
    route("/cache/forget", forget, "post"),
    route("/cache/left", left),
    route("/cache/results", delete_results, "post"),
    route("/cache/", pages),
    route("/cache/sites", all_sites),
    route("/cache/open", open_copy, "signed"),
    route("/cache/ticked", act_on_ticked, "post"),
]
