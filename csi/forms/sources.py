"""Finds the page that a submission came from, with no marker in the request."""

import asyncio
from dataclasses import dataclass
from typing import BinaryIO

from csi.private_cache import PrivateCache, ShownPage
from hypertext.forms.matching import match
from hypertext.forms.pages import parse_page
from hypertext.forms.passwords import has_password
from hypertext.forms.submissions import Submission, parse_submission
from hypertext.title import title_of
from web_cache.forms import check_for
from web_cache.sites import site_of
from wire_protocol.forms import FormCheck
from wire_protocol.http import Request, normal_url, origin_of

_PAGES_TRIED = 8


@dataclass
class Source:
    has_password: bool
    page: ShownPage | None = None
    data: bytes = b""
    title: str = ""
    check: FormCheck | None = None


async def source_of(
    request: Request, body: BinaryIO | None, cache: PrivateCache, token_names: list[str]
) -> Source:
    pages = [(page, cache.bodies.find(page.saved.name)) for page in _likely_pages(request, cache)]
    return await asyncio.to_thread(_examine, request, body, pages, token_names)


def _likely_pages(request: Request, cache: PrivateCache) -> list[ShownPage]:
    referrer = request.headers.get("referer")
    if not referrer.startswith(("http://", "https://")):
        # A link or a typed address has no form behind it, but a page may hide itself from its own form.
        return [] if request.method == "GET" else cache.shown_pages(site_of(request.url))[:_PAGES_TRIED]
    named = cache.shown(referrer)
    if not named and (copies := cache.responses.of_url(referrer)):
        # The browser showed it from its own cache, or before this CSI started.
        named = ShownPage(copies[0], "GET", cache.cookies_for(referrer))
    # The referrer may have been cut to its origin, or changed by a script.
    others = [
        page
        for page in cache.shown_pages(site_of(referrer))
        if origin_of(page.saved.url) == origin_of(referrer) and page.saved.url != normal_url(referrer)
    ]
    return ([named] if named else []) + (others[:_PAGES_TRIED] if request.method != "GET" else [])


def _examine(
    request: Request,
    body: BinaryIO | None,
    pages: list[tuple[ShownPage, bytes | None]],
    token_names: list[str],
) -> Source:
    submission = _parsed(request, body)
    for page, data in pages if submission else ():
        content_type, url = page.saved.headers.get("content-type"), page.saved.url
        if submission and data and (found := match(parse_page(data, content_type, url).forms, submission)):
            facts = url, request.method, request.url, submission, page.cookies, token_names
            # The reply to a POST cannot be fetched again to compare.
            check = check_for(data, content_type, *facts) if page.method == "GET" else None
            return Source(
                has_password(found.submission, found.form), page, data, title_of(data, content_type), check
            )
    return Source(has_password(submission or parse_submission(request.method, request.url, "", body), None))


def _parsed(request: Request, body: BinaryIO | None) -> Submission | None:
    try:
        return parse_submission(request.method, request.url, request.headers.get("content-type"), body)
    except ValueError:
        return None
