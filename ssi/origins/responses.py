"""Turns a reply as it came from an origin into the well-formed response that the rest of artour sees.

A body that may be cut short is passed on as far as it goes and then broken off. A browser, or a job that reads
pages, is forgiven a faulty body on a redirect, and a missing or wrong checksum after whole compressed data. A
program gets an error for those, as it would from the site. A reply with no usable `Content-Type` that starts as
HTML does is given `text/html`.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from email.utils import formatdate
from functools import partial

from artour_core.browsing.sites import destination_of, is_from_browser
from artour_core.hypertext.document import SNIFFED_BYTES, is_open_to_sniffing, with_sniffed_type
from ssi.origins.content_codings import Leniency, decoded
from ssi.origins.exchange import SILENCE_TIMEOUT_S, Incoming, Outgoing
from ssi.origins.heads import BadReply
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    REDIRECTS,
    Body,
    ClosingBody,
    FetchError,
    Response,
    body_of,
    close_body,
    read_body,
)
from wire_protocol.messages import IMAGES_FIELD

_REDIRECT_BODY_BYTES = 1024 * 1024
_REDIRECT_BODY_S = 1
_DOCUMENTS = ("document", "iframe", "frame")


async def response_from(outgoing: Outgoing, incoming: Incoming) -> Response:
    """A browser, or a job that reads pages, is forgiven what a browser forgives. A program gets the error."""
    request, headers = outgoing.request, incoming.headers.end_to_end().without(IMAGES_FIELD)
    if incoming.status in (204, 205):
        # HTTP/2 clients take a length with no such body for a protocol error (RFC 9113 section 8.1.1).
        headers = headers.without("content-length")
    if "date" not in headers:
        # RFC 9110 section 6.6.1. Without it, a result that waited here for hours would arrive as new.
        headers = headers.plus(("Date", formatdate(usegmt=True)))
    destination = destination_of(request)
    is_browsing = bool(destination) or is_from_browser(request)
    body = ClosingBody(_chunks(incoming.body, outgoing.host), partial(close_body, incoming.body))
    leniency = Leniency(is_framed=incoming.is_framed) if is_browsing else None
    response = decoded(request.headers, Response(incoming.status, headers, body), leniency)
    if is_browsing and response.status in REDIRECTS and "location" in headers:
        return await _whole_redirect(response)
    if destination in _DOCUMENTS and response.status != 206 and is_open_to_sniffing(response.headers):
        return await _sniffed(response)
    return response


def failure_from(
    error: Exception, host: str, kind: FailureKind = FailureKind.HTTP_PROTOCOL_ERROR
) -> FetchError:
    if isinstance(error, TimeoutError):
        message = f"{host} was silent for {SILENCE_TIMEOUT_S // 60} minutes. Try again later."
        return FetchError(FailureKind.HTTP_RESPONSE_TIMEOUT, message)
    cause = str(error)[:200] if isinstance(error, BadReply) else "the connection broke"
    return FetchError(kind, f"{host} gave no whole reply: {cause}.")


async def _chunks(body: Body, host: str) -> AsyncGenerator[bytes]:
    try:
        async for chunk in body:
            yield chunk
    except (BadReply, OSError) as error:
        raise failure_from(error, host, FailureKind.HTTP_RESPONSE_INCOMPLETE) from None


async def _whole_redirect(response: Response) -> Response:
    """A browser never reads a redirect's body, so one that is faulty, slow or huge is left out."""
    with suppress(FetchError, TimeoutError):
        async with asyncio.timeout(_REDIRECT_BODY_S):
            if (data := await read_body(response.body, _REDIRECT_BODY_BYTES)) is not None:
                return Response(response.status, response.headers, body_of(data))
    headers = response.headers.without("content-encoding").with_value("Content-Length", "0")
    return Response(response.status, headers)


async def _sniffed(response: Response) -> Response:
    start, failure = b"", None
    try:
        while len(start) < SNIFFED_BYTES and (chunk := await anext(response.body, None)) is not None:
            start += chunk
    except FetchError as error:
        failure = error

    async def chunks() -> AsyncGenerator[bytes]:
        if start:
            yield start
        if failure:
            raise failure
        async for chunk in response.body:
            yield chunk

    body = ClosingBody(chunks(), partial(close_body, response.body))
    return Response(response.status, with_sniffed_type(response.headers, start), body)
