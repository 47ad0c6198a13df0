"""Both ends of a connection to a Chromium on another machine.

A renderer starts a Chromium for each connection, passes the DevTools protocol through, and ends it with the connection.
So every request of a page is still answered by the SSI, and any renderer is as good as another. Whoever can speak that
protocol can read the browser's files, so both ends show one shared key, over TLS.
"""

import asyncio
import logging
import ssl
from contextlib import suppress

from artour_core.rendering.chromium import MAX_MEMORY_BYTES, MEASURE_EVERY_S, Browser, Chromium
from artour_core.rendering.devtools import MAX_MESSAGE_BYTES, DevTools, DevToolsError
from artour_core.rendering.renderer import Unavailable
from wire_protocol.invites import parse_address

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_CONNECT_TIMEOUT_S = 20
_CHUNK_BYTES = 256 * 1024


def shared_key_context(key_file: str, *, is_renderer: bool) -> ssl.SSLContext:
    """Shows the file's certificate, and trusts no other. Raises ValueError."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_renderer else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    try:
        context.load_cert_chain(key_file, password="")
        context.load_verify_locations(key_file)
    except OSError as error:
        cause = (
            "it must hold a key and its certificate" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise ValueError(f"Cannot use {key_file} as the renderers' key: {str(cause).lower()}.") from None
    return context


async def connect_to_renderer(address: str, tls: ssl.SSLContext) -> Browser:
    """Raises Unavailable. Behind a balancer, each attempt may reach another renderer."""
    for _ in range(_ATTEMPTS):
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                return await _connect(address, tls)
        except ssl.SSLCertVerificationError as error:
            log.warning("The renderer at %s was not used: %s.", address, error.verify_message)
            raise Unavailable("the server and its renderers do not have the same key") from None
        except (OSError, DevToolsError) as error:
            log.debug("No renderer at %s: %r", address, error)
    raise Unavailable("none of the server's renderers can be reached, or has room")


async def _connect(address: str, tls: ssl.SSLContext) -> Browser:
    streams = await asyncio.open_connection(*parse_address(address), ssl=tls, limit=MAX_MESSAGE_BYTES)
    browser = Browser(DevTools(*streams))
    try:
        await browser.devtools.call("Browser.getVersion")
    except BaseException:
        await browser.close()
        raise
    return browser


class Lender:
    """A renderer's work: it lends a Chromium to each connection, up to a number of them."""

    def __init__(self, browsers: int) -> None:
        self._room = asyncio.Semaphore(browsers)

    async def lend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if self._room.locked():
                return log.warning("Turned an SSI away, since every browser is in use. Raise --browsers.")
            async with self._room:
                await _pass_through(await Chromium.start(), reader, writer)
        except Unavailable as error:
            log.warning("Turned an SSI away, because %s.", error)
        finally:
            writer.transport.abort()


async def _pass_through(
    chromium: Chromium, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    tasks: list[asyncio.Task[None]] = []
    try:
        events, commands = await chromium.devtools.detach()
        tasks += map(
            asyncio.create_task, (_copy(reader, commands), _copy(events, writer), _swelling(chromium))
        )
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await chromium.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while (data := await reader.read(_CHUNK_BYTES)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()


async def _swelling(chromium: Chromium) -> None:
    """Returns once it has too much memory, which the SSI cannot see from where it is."""
    while chromium.memory_bytes() <= MAX_MEMORY_BYTES:
        await asyncio.sleep(MEASURE_EVERY_S)
    log.warning("Ended a browser that took too much memory.")
