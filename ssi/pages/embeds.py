"""Fits the pictures of a lite page to their boxes, and leaves out the text fonts of a full one."""

from functools import partial

from ssi.images.fitting import fitted, may_change
from ssi.images.reducer import MAX_IMAGE_BYTES
from ssi.pages.fonts import is_for_text, letterless_font
from ssi.replies import Reply
from wire_protocol.coding.worker import Worker
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, body_of, location_of, read_body
from wire_protocol.pages import Fit, Label, with_field

_LULL_S = 2
_ABOUT_CACHING = frozenset({"cache-control", "expires", "date", "age", "last-modified", "vary", "set-cookie"})


async def fit_picture(request: Request, response: Response, fit: Fit, worker: Worker) -> Response:
    if target := location_of(request.url, response):
        response.headers = response.headers.with_value("Location", fit.added_to(target))
    if response.status != 200 or request.method != "GET" or not may_change(response.headers):
        return response
    if (body := await read_body(response.body, MAX_IMAGE_BYTES)) is None:
        raise FetchError(FailureKind.HTTP_RESPONSE_BODY_SIZE, "It is too large for a picture.")
    smaller = await worker.run(partial(fitted, body, fit, request.headers.get("accept")), is_slow=True)
    if not smaller:
        return Response(200, response.headers, body_of(body))
    about = ("Content-Type", smaller.media_type), ("Content-Length", str(len(smaller.body)))
    return Response(200, _about_caching(response.headers).plus(*about), body_of(smaller.body))


async def leave_out_text_font(request: Request, response: Response, worker: Worker) -> Response:
    """The browser then shows the text in a font of its own."""
    if response.status != 200 or not may_change(response.headers):
        return response
    reply = await Reply.gather(request, response, _LULL_S)
    if reply.rest or not await worker.run(partial(is_for_text, reply.start), is_slow=True):
        return reply.as_response()
    label = Label("fontless", full_bytes=len(reply.start))
    body = letterless_font()
    headers = with_field(_about_caching(response.headers), label).plus(
        ("Access-Control-Allow-Origin", "*"),
        ("Content-Type", "font/woff2"),
        ("Content-Length", str(len(body))),
    )
    return Response(200, headers, body_of(body))


def _about_caching(headers: Headers) -> Headers:
    return Headers(pair for pair in headers if pair[0].lower() in _ABOUT_CACHING)
