"""The search page, and the description by which a browser takes it as a search engine."""

from functools import partial

from starlette.responses import Response

from csi.pages.frame import Section, Visit, route
from csi.pages.rendering import render
from web_cache.search.question import question_in
from web_cache.search.snippets import marked

_PER_PAGE = 10
_LAST_PAGE = 100
_FILTERS = "site", "after", "before"


async def search(visit: Visit) -> Response:
    asked = {key: visit.query.get(key, "").strip() for key in ("q", *_FILTERS)}
    text = " ".join([*(f"{key}:{asked[key]}" for key in _FILTERS if asked[key]), asked["q"]])
    number = visit.query.get("page", "")[:9]
    page = min(max(1, int(number)), _LAST_PAGE) if number.isdecimal() else 1
    phrases = question_in(text).phrases
    hits = await visit.call(
        "search.saved", text=text, limit=_PER_PAGE + 1, offset=(page - 1) * _PER_PAGE, is_patient=False
    )
    return await visit.page(
        "search.html",
        asked=asked,
        has_words=bool(phrases),
        hits=hits[:_PER_PAGE],
        page=page,
        has_more=len(hits) > _PER_PAGE and page < _LAST_PAGE,
        backlog=visit.csi.index.backlog,
        marked=partial(marked, phrases=phrases),
    )


async def description(visit: Visit) -> Response:
    return Response(render("opensearch.xml"), media_type="application/opensearchdescription+xml")


ROUTES = [route("/search/", search), route("/search/opensearch.xml", description)]
SECTION = Section("/search/", "Search", 30)
