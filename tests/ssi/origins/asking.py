import asyncio

from wire_protocol.http import Headers, Request, body_of, read_body

BROWSER = {"user-agent": "Mozilla/5.0", "accept": "text/html", "upgrade-insecure-requests": "1"}


async def ask(origins, url, method="GET", headers=None, body=None, owner=1):
    """The response, with its whole body as `body`."""
    request = Request(method, url, Headers((headers or {}).items()), None if body is None else body_of(body))
    response = await origins.fetch(owner, request)
    response.body = await read_body(response.body, 10**8)
    return response


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)
