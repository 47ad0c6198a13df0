"""Runs an ASGI application for one request, so that the CSI's pages need no server of their own."""

import asyncio
from collections.abc import AsyncGenerator
from urllib.parse import unquote

from starlette.types import ASGIApp, Message

from wire_protocol.http import ClosingBody, Headers, Request, Response, body_of, split_url


async def call_asgi(app: ASGIApp, request: Request, **context: object) -> Response:
    """`context` is added to the scope."""
    scheme, authority, target = split_url(request.url)
    path, _, query = target.partition("?")
    fields = request.headers.with_value("host", authority).to_bytes()
    scope = {
        **context,
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": scheme,
        "path": unquote(path),
        "query_string": query.encode("latin-1"),
        "headers": [(name.lower(), value) for name, value in fields],
    }
    body = request.body or body_of()
    sent: asyncio.Queue[Message] = asyncio.Queue(1)

    async def receive() -> Message:
        chunk = await anext(body, None)
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

    async def run() -> None:
        try:
            await app(scope, receive, sent.put)
        except Exception as error:
            await sent.put({"error": error})

    async def next_message() -> Message:
        if "error" in (message := await sent.get()):
            raise message["error"]
        return message

    async def chunks() -> AsyncGenerator[bytes]:
        message: Message = {"more_body": True}
        while message.get("more_body"):
            message = await next_message()
            yield bytes(message.get("body", b""))

    async def clean_up() -> None:
        task.cancel()

    task = asyncio.create_task(run())
    try:
        start = await next_message()
    except BaseException:
        task.cancel()
        raise
    return Response(start["status"], Headers.from_bytes(start["headers"]), ClosingBody(chunks(), clean_up))
