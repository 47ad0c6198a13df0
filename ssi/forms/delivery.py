"""Sends a delayed form: looks at its page again, sends it at most once, and says what came of it.

An exception leaves this module only while nothing has been sent, so the caller may then try again.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from msgspec.structs import replace

from artour_core.browsing.cookies import Cookie
from artour_core.http_cache.cache import Fetcher
from artour_core.hypertext.forms.accounts import is_sign_in_url
from artour_core.hypertext.forms.json_bodies import with_strings_as_fields
from artour_core.hypertext.forms.spans import CHUNK_BYTES, Span
from artour_core.hypertext.forms.submissions import Submission, parse_submission
from ssi.forms.confirmation import Before, weigh
from ssi.forms.hops import Hops, Landing
from ssi.forms.outcomes import LOOK_FIRST, classify
from ssi.forms.records import Record
from ssi.forms.renewals import Renewals
from ssi.forms.review import Review, Reviewer
from wire_protocol.forms import FormCheck, Outcome, Seen, Upload, Verdict
from wire_protocol.http import (
    Body,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    location_of,
)

log = logging.getLogger(__name__)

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


async def deliver(
    request: Request,
    body: BinaryIO | None,
    check: FormCheck | None,
    fetch: Fetcher,
    send: Fetcher,
    cookies: Iterable[Cookie] = (),
    uploads: Sequence[Upload] = (),
    seen: Seen | None = None,
) -> Delivery:
    """`send` is called at most once, for the first request that writes. `body` stands in for `request.body`.

    `cookies` are the site's, with their scopes. Without them only the request's own host gets any.
    """
    hops, files = Hops(request, fetch, cookies), []
    if body and uploads:
        sizes = [upload.size for upload in uploads]
        body, *files = Span.of(body).as_files([Span.of(body).length - sum(sizes), *sizes])
    submission = await _parse(request, body, check)
    writes = _Writes(hops, check)
    if check and submission:
        review = await Reviewer(hops, submission, check).review()
        if review.objection or check.only_fetches:
            return _delivery(review.objection or _FETCHED, review.landing, hops)
        await close_body(review.landing.response.body)
        writes.review = review
    if seen and submission:
        writes.record = Record(hops, seen, submission, writes.renewals)
        if objection := await writes.record.objection():
            return _delivery(*objection, hops)

    for upload, file in zip(uploads, files, strict=True):
        asked = Request(upload.method, upload.url, Headers(upload.fields))
        done = await writes.send(asked, file, await _parse(asked, file, None), send, is_upload=True)
        if done.verdict.state != "done":
            state = done.verdict.state if done.verdict.state == "needs-sign-in" else "refused"
            note = f"Not sent, since its file did not arrive. {done.verdict.note.replace(LOOK_FIRST, '')}"
            done.verdict = Verdict(state, " ".join(note.split()), True, done.verdict.checked)
            return done
        await close_body(done.response.body if done.response else None)
        send = fetch
    return await writes.send(request, body, submission, send)


@dataclass(slots=True)
class _Writes:
    """Sends the requests of one delivery, which are a form and any uploads before it, with the review's values."""

    hops: Hops
    check: FormCheck | None
    review: Review | None = None
    record: Record | None = None
    has_begun: bool = False

    @property
    def renewals(self) -> Renewals:
        return self.review.renewals if self.review else Renewals()

    async def send(
        self,
        request: Request,
        body: BinaryIO | None,
        submission: Submission | None,
        send: Fetcher,
        *,
        is_upload: bool = False,
    ) -> Delivery:
        hops, renewals = self.hops, self.renewals
        url = renewals.in_url(request.url, is_upload=is_upload)
        checked = any(each and each.is_found for each in (self.review, self.record))
        headers = hops.headers_for(request.url)
        if is_upload:
            headers = request.headers.with_value("Cookie", hops.cookies_for(url))
        headers = renewals.in_headers(headers)
        if submission and renewals.new:
            submission = renewals.in_fields(with_strings_as_fields(submission), is_upload=is_upload)
        content = submission or Span.of(body or b"")
        if body is not None:
            headers = headers.with_value("Content-Length", str(content.length))

        def new_body() -> Body:
            return _stream(content.chunks())

        outgoing = Request(request.method, url, headers, None if body is None else new_body())
        try:
            reply = await send(outgoing)
        except FetchError as error:
            if not error.sent and not self.has_begun:
                raise
            verdict = Verdict("unknown", f"No reply came. {_sentence(error)} {LOOK_FIRST}", True, checked)
            if not error.sent:
                verdict = Verdict("failed", f"Not sent. {_sentence(error)}", True, checked)
            return Delivery(verdict, url, headers, None, hops.set_cookies)
        self.has_begun = True
        own_page = self.review.landing.page if self.review else None
        before = Before(own_page, None if is_upload else self.record)
        return await _conclude(hops, outgoing, reply, new_body, submission, self.check, checked, before)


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
    return await _conclude(
        Hops(request, fetch, cookies), request, reply, new_body, submission, check, False, Before()
    )


async def _parse(request: Request, body: BinaryIO | None, check: FormCheck | None) -> Submission | None:
    """None for a body that cannot be read as fields, which still goes exactly as it was made."""
    encoding, content_type = check.encoding if check else "utf-8", request.headers.get("content-type")
    with suppress(ValueError):
        return await asyncio.to_thread(
            parse_submission, request.method, request.url, content_type, body, encoding
        )
    return None


async def _conclude(
    hops: Hops,
    request: Request,
    reply: Response,
    new_body: Callable[[], Body] | None,
    submission: Submission | None,
    check: FormCheck | None,
    checked: bool,
    before: Before,
) -> Delivery:
    try:
        landing = await hops.follow(request, reply, new_body)
        state, note, remarks = await asyncio.to_thread(
            classify, request.method, reply.status, landing, submission, check, before.page
        )
        if state == "done":
            state, note = await weigh(hops, request.method, landing, submission, remarks, before)
        note += remarks.quoted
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
