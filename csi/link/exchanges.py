"""Live requests over a link."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress

from artour_core.browsing.sites import context_of, priority_of
from artour_core.http_cache.cache import is_endless
from csi.link.link import Link, LinkDown
from wire_protocol.grants import Purse
from wire_protocol.greetings import PAGES
from wire_protocol.http import SAFE_METHODS, Body, ClosingBody, FetchError, Response
from wire_protocol.messages import Fetch, Head, Tunnel
from wire_protocol.pages import PAGE_FIELD, split_fit
from wire_protocol.streams import Priority, Stream, StreamLost
from wire_protocol.transfer import Base, BeforeEnd, BodyWriter, HeldRun, Holdings, receive_body


def is_outage(link: Link, error: FetchError) -> bool:
    """With no SSI between, a failure to resolve, connect or verify is all that a lost network looks like."""
    return isinstance(error, LinkDown) or (link.is_embedded and not error.sent and error.kind.is_unreachable)


async def exchange(
    link: Link,
    fetch: Fetch,
    body: Body | None,
    holdings: Holdings,
    bases: Sequence[Base] = (),
    timeout_s: float = 0,
    before_end: BeforeEnd | None = None,
    purses: Sequence[Purse] = (),
    held: Sequence[HeldRun] = (),
) -> Response:
    """Gives up, with LinkDown, if the link is down for `timeout_s` before the response begins."""
    request = fetch.request()
    fetch.has_body = body is not None
    is_repeatable = fetch.method in SAFE_METHODS and body is None
    while True:
        conversation = await link.ready()
        if PAGES not in conversation.pace.features:
            # This SSI would pass them on to the site.
            fetch.url, fetch.headers = split_fit(fetch.url)[0], fetch.headers.without(PAGE_FIELD)
        stream = conversation.open(
            fetch, priority_of(request), context_of(request), hurry=body is None, party=fetch.party
        )
        conversation.charge(stream, *purses)
        upload = None
        if body:
            writer = BodyWriter(stream, bases, held)
            upload = asyncio.create_task(_upload(link, stream, fetch.url, body, writer, before_end))
        try:
            async with link.outage_timeout(timeout_s):
                head = await stream.expect(Head)
        except BaseException as error:
            _finish(stream, upload, is_whole=stream.peer_ended)
            # The SSI was restarted, and the new one can be asked again.
            if not (isinstance(error, StreamLost) and stream.conversation.is_over and is_repeatable):
                raise
            is_repeatable = False
        else:
            return Response(head.status, head.headers, response_body(stream, head, holdings, upload))


async def open_duplex(link: Link, opening: Fetch | Tunnel, context: str, party: str) -> tuple[Head, Stream]:
    stream = (await link.ready()).open(opening, Priority.EMBED, context, party=party)
    try:
        async with link.outage_timeout(0):
            return await stream.expect(Head), stream
    except BaseException:
        stream.reset()
        raise


def response_body(
    stream: Stream, head: Head, holdings: Holdings, upload: asyncio.Task[None] | None = None
) -> Body:
    stream.is_open_ended = is_endless(head.headers)
    is_whole = False

    async def chunks() -> AsyncGenerator[bytes]:
        nonlocal is_whole
        async for chunk in receive_body(stream, holdings):
            yield chunk
        is_whole = True

    async def clean_up() -> None:
        _finish(stream, upload, is_whole=is_whole or stream.peer_ended)

    return ClosingBody(chunks(), clean_up)


async def _upload(
    link: Link, stream: Stream, url: str, body: Body, writer: BodyWriter, before_end: BeforeEnd | None
) -> None:
    with suppress(FetchError):
        await writer.write_all(
            body if link.is_embedded else link.uploads.record(url, body, stream.party), before_end
        )


def _finish(stream: Stream, upload: asyncio.Task[None] | None, *, is_whole: bool) -> None:
    if is_whole and (not upload or upload.done()):
        stream.end(hurry=stream.conversation.pace.is_local)
    else:
        stream.reset()
    if upload:
        upload.cancel()
