"""Sends a delayed form: looks at its page again, sends it at most once, and says what came of it.

An exception leaves this module only while nothing has been sent, so the caller may then try again.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import BinaryIO

from msgspec.structs import replace

from artour_core.browsing.cookies import Cookie
from artour_core.browsing.form_checks import TOKEN_NAMES
from artour_core.http_cache.cache import Fetcher
from artour_core.hypertext.forms.accounts import is_sign_in_url
from artour_core.hypertext.forms.pages import Form
from artour_core.hypertext.forms.spans import CHUNK_BYTES, Span
from artour_core.hypertext.forms.submissions import Submission, parse_submission
from ssi.forms.changes import changed_fields, find_form, lasting
from ssi.forms.hops import Hops, Landing
from ssi.forms.outcomes import LOOK_FIRST, classify
from ssi.forms.sign_ins import sign_in_objection
from wire_protocol.failures import FailureKind
from wire_protocol.forms import FormCheck, Outcome, Verdict
from wire_protocol.http import (
    Body,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    location_of,
    origin_of,
)

log = logging.getLogger(__name__)

_TRY_LATER = frozenset({408, 429, 502, 503, 504})
_CHANGED = (
    "Not sent: the values on the site have changed since your copy, perhaps by an earlier form of yours."
)
_GONE = "Not sent: the form is no longer on its page. What it edits may have been deleted or locked."
_FETCHED = Verdict("refused", "Not sent again. A fresh form is here to put your values in.", checked=True)


@dataclass(slots=True)
class Delivery:
    verdict: Verdict
    url: str
    request_headers: Headers
    """Those of the request that `response` answers."""
    response: Response | None
    """The last page, unread: the result, or the form's page if nothing was sent. None if none arrived."""
    set_cookies: list[tuple[str, str]]
    """The URL and the line of every Set-Cookie on the way, in order."""


@dataclass(slots=True)
class _Review:
    landing: Landing
    objection: Verdict | None = None
    form: Form | None = None


async def deliver(
    request: Request,
    body: BinaryIO | None,
    check: FormCheck | None,
    fetch: Fetcher,
    send: Fetcher,
    cookies: Iterable[Cookie] = (),
) -> Delivery:
    """`send` is called at most once. `body` stands in for `request.body`.

    `cookies` are the site's, with their scopes. Without them only the request's own host gets any.
    """
    hops = Hops(request, fetch, cookies)
    submission = await _parse(request, body, check)
    url, checked = request.url, False
    if check and submission:
        review = await _review(hops, check.page_url or url, submission, check)
        if review.objection or check.only_fetches:
            return _delivery(review.objection or _FETCHED, review.landing, hops)
        await close_body(review.landing.response.body)
        tokens, checked = _fresh_tokens(review, url, check), review.form is not None
        submission = submission.with_values(tokens)
        if not tokens.keys().isdisjoint((query := parse_submission("GET", url)).values):
            url = query.with_values(tokens).url

    content = submission or Span.of(body or b"")
    headers = hops.headers_for(request.url)
    if body is not None:
        headers = headers.with_value("Content-Length", str(content.length))

    def new_body() -> Body:
        return _stream(content.chunks())

    outgoing = Request(request.method, url, headers, None if body is None else new_body())
    try:
        reply = await send(outgoing)
    except FetchError as error:
        if not error.sent:
            raise
        verdict = Verdict("unknown", f"No reply came. {_sentence(error)} {LOOK_FIRST}", True, checked)
        return Delivery(verdict, url, headers, None, hops.set_cookies)
    return await _conclude(hops, outgoing, reply, new_body, submission, check, checked=checked)


async def conclude(
    request: Request,
    reply: Response,
    check: FormCheck | None,
    fetch: Fetcher,
    body: BinaryIO | None = None,
    cookies: Iterable[Cookie] = (),
) -> Delivery:
    """Finishes a form that was sent live. Without `body`, a form that comes back cannot be recognised."""
    submission = await _parse(request, body, check) if body else None
    new_body = (lambda: _stream(Span.of(body).chunks())) if body else None
    return await _conclude(Hops(request, fetch, cookies), request, reply, new_body, submission, check, False)


async def _parse(request: Request, body: BinaryIO | None, check: FormCheck | None) -> Submission | None:
    """None for a body that cannot be read as fields, which still goes exactly as it was made."""
    encoding, content_type = check.encoding if check else "utf-8", request.headers.get("content-type")
    with suppress(ValueError):
        return await asyncio.to_thread(
            parse_submission, request.method, request.url, content_type, body, encoding
        )
    return None


async def _review(hops: Hops, page_url: str, submission: Submission, check: FormCheck) -> _Review:
    cookies = hops.cookies_for(page_url)
    earlier = None
    while True:
        landing = await _load(hops, page_url)
        if (status := landing.response.status) >= 500 and not check.despite_conflict:
            note = f"Not sent: the form's page gave an error (status {status}), so it could not be checked."
            return _Review(landing, Verdict("failed", note))
        found = await asyncio.to_thread(find_form, landing.page, submission, check)
        objection = sign_in_objection(check, landing, found is not None, cookies, hops.cookies_for(page_url))
        if objection or check.despite_conflict:
            return _Review(landing, objection, found.form if found else None)
        if found is None:
            return _Review(landing, Verdict("conflict", _GONE, checked=True))
        changes = changed_fields(found, check, date.today())
        if earlier and (changes := lasting(changes, earlier, found.form)):
            return _Review(
                landing, Verdict("conflict", _CHANGED, checked=True, theirs=tuple(changes.items()))
            )
        if not changes:
            return _Review(landing, None, found.form)
        # A second load shows which values change by themselves.
        earlier = found.form
        await close_body(landing.response.body)


async def _load(hops: Hops, page_url: str) -> Landing:
    try:
        landing = await hops.load(page_url)
    except FetchError as error:
        # Whatever became of this request, the form itself has not gone.
        raise FetchError(error.kind, str(error), sent=False) from error
    if (status := landing.response.status) in _TRY_LATER:
        await close_body(landing.response.body)
        raise FetchError(
            FailureKind.DESTINATION_UNAVAILABLE, f"The form's page gave status {status}.", sent=False
        )
    return landing


def _fresh_tokens(review: _Review, url: str, check: FormCheck) -> dict[str, str]:
    page = review.landing.page
    # When the user sends a form that is gone, another form for that origin may have the session's token.
    forms = [review.form] if review.form else page.forms if page else []
    names = TOKEN_NAMES.union(check.token_names)
    tokens: dict[str, str] = {}
    for form in forms:
        if form is review.form or form.action.startswith(origin_of(url) + "/"):
            in_action = parse_submission("GET", form.action).values
            tokens |= {name: values[0] for name, values in in_action.items() if values} | form.hidden
    return {name: value for name, value in tokens.items() if name in names}


async def _conclude(
    hops: Hops,
    request: Request,
    reply: Response,
    new_body: Callable[[], Body] | None,
    submission: Submission | None,
    check: FormCheck | None,
    checked: bool,
) -> Delivery:
    try:
        landing = await hops.follow(request, reply, new_body)
        state, note = await asyncio.to_thread(
            classify, request.method, reply.status, landing, submission, check
        )
    except Exception as error:
        if not isinstance(error, FetchError):
            log.exception("The reply to a form could not be read")
        state, note = _cut_short(request, reply, error)
        return Delivery(
            Verdict(state, note, True, checked), request.url, request.headers, None, hops.set_cookies
        )
    return _delivery(Verdict(state, note, True, checked), landing, hops)


def _cut_short(request: Request, reply: Response, error: Exception) -> tuple[Outcome, str]:
    if is_sign_in_url(location_of(request.url, reply) or ""):
        return "needs-sign-in", "The site led on to its sign-in page. Sign in, then send it again."
    return "unknown", f"The site's answer could not be read to its end. {_sentence(error)} {LOOK_FIRST}"


def _sentence(error: Exception) -> str:
    return str(error).removesuffix(".") + "."


def _delivery(verdict: Verdict, landing: Landing, hops: Hops) -> Delivery:
    verdict = replace(verdict, page_by_get=landing.request.method == "GET")
    return Delivery(verdict, landing.request.url, landing.request.headers, landing.response, hops.set_cookies)


async def _stream(chunks: Iterator[bytes]) -> AsyncGenerator[bytes]:
    def gather() -> bytes:
        block = bytearray()
        while len(block) < CHUNK_BYTES and (chunk := next(chunks, None)) is not None:
            block += chunk
        return bytes(block)

    while block := await asyncio.to_thread(gather):
        yield block
