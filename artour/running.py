"""Runs either end until it is told to stop."""

import asyncio
import errno
import gc
import json
import logging
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import filelock

from artour.data import RUNNING_FILE, DataDirectory, explaining_files
from artour.settings import load_settings, save_csi_settings
from artour.stores import main_databases_of, mend, mind_reserve, refuse_after_loss, refuse_if_unusable
from artour_core.storage.database import StoreError
from artour_core.storage.deleting import delete
from artour_core.storage.faults import Damaged
from artour_core.storage.key_files import write_private
from csi.errors import UserError
from csi.settings import CsiSettings
from ssi.settings import SsiSettings
from wire_protocol.invites import format_address, parse_address

log = logging.getLogger(__name__)

_LOCK_TIMEOUT_S = 3
_OPEN_FILES = 10_240  # The most that macOS allows.
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def run[T](work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        # Of asyncio's own loops there, one cannot watch the link's socket and the other stops at 512 sockets.
        from winloop import new_event_loop
    else:
        from uvloop import new_event_loop
    with _explaining_stores():
        return asyncio.run(work, loop_factory=new_event_loop)


@contextmanager
def _explaining_stores() -> Iterator[None]:
    try:
        with explaining_files():
            yield
    except StoreError as error:
        raise UserError(str(error)) from None


@contextmanager
def locked(folder: Path, what: str) -> Iterator[None]:
    with _explaining_stores():
        refuse_if_unusable(folder)
    try:
        lock = filelock.FileLock(folder / "lock").acquire(_LOCK_TIMEOUT_S)
    except filelock.Timeout:
        raise UserError(
            f"Another {what} is using {folder.parent}. Stop it, or name another with --data."
        ) from None
    with lock:
        # Commands believe this file while the lock is held, and a process that was killed leaves it behind.
        delete(folder / RUNNING_FILE)
        mind_reserve(folder)
        with _explaining_stores():
            for database in main_databases_of(folder):
                mend(database)
        yield


async def mending[T](folder: Path, opening: Callable[[], Awaitable[T]]) -> T:
    """Opens an end, and if that meets damage in a database, mends it and opens the end again."""
    try:
        return await opening()
    except Damaged:
        for database in main_databases_of(folder):
            mend(database)
        return await opening()


async def run_csi(
    data: DataDirectory,
    flags: dict[str, Any],
    ssi_flags: dict[str, Any],
    on_ready: Callable[[str, str | None], object],
) -> None:
    """Runs the CSI until a signal stops it. `on_ready` is given the proxy's address and the paired SSI's."""
    from csi.crew import Crew
    from csi.serving import serve
    from ssi.interceptor import Ssi

    async with AsyncExitStack() as stack:
        stack.enter_context(locked(data.make("csi"), "CSI"))
        refuse_after_loss(data.csi)
        settings = load_settings(data.settings_file, CsiSettings, flags)
        ssi_settings = load_settings(data.settings_file, SsiSettings, ssi_flags)
        sock = stack.enter_context(_listen(settings.listen))
        # The SSI is built after the CSI that it runs inside, and must outlast it.
        after_crew = await stack.enter_async_context(AsyncExitStack())
        opening = partial(Crew.open, data.csi, settings, partial(save_csi_settings, data.settings_file))
        crew = await mending(data.csi, opening)
        stack.push_async_callback(crew.close)
        ssi = await Ssi.open(data.embedded_ssi, ssi_settings, crew)
        after_crew.push_async_callback(ssi.close)
        box = crew.box
        settings.check_closed(has_log_ins=box.people.has_log_ins)
        token = await serve(crew, sock, ssi.join)
        write_private(data.running_file, json.dumps({"address": box.address, "token": token}).encode())
        stack.callback(delete, data.running_file)
        server = box.links.remote.invite.address if box.links.remote else None
        await _until_stopped(partial(on_ready, box.address, server))
        await ssi.finish_sending()


async def run_ssi(data: DataDirectory, flags: dict[str, Any], on_ready: Callable[[str], object]) -> None:
    from ssi.identity import key_file
    from ssi.interceptor import Ssi

    async with AsyncExitStack() as stack:
        stack.enter_context(locked(data.make("ssi"), "SSI"))
        refuse_after_loss(data.ssi)
        settings = load_settings(data.settings_file, SsiSettings, flags)
        sock = stack.enter_context(_listen(settings.listen))
        # A damaged key must stop it here, before it says that it is listening.
        key_file(data.ssi)
        ssi = await Ssi.open(data.ssi, settings)
        stack.push_async_callback(ssi.close)
        if settings.metrics:
            with _explaining(settings.metrics, "--metrics"):
                stack.enter_context(ssi.services.metrics.served(*parse_address(settings.metrics)))
        serving = ssi.services.tasks.start(ssi.serve(sock), quiet=True)
        stopping = ssi.services.tasks.start(
            _until_stopped(partial(on_ready, format_address(*sock.getsockname()[:2]))), quiet=True
        )
        # An SSI that no longer listens must end, so that whatever supervises it starts another.
        ended, _ = await asyncio.wait((serving, stopping), return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
        await ssi.finish_sending()


async def run_renderer(listen: str, key_file: str, browsers: int, on_ready: Callable[[str], object]) -> None:
    from artour_core.rendering.chromium import Chromium
    from artour_core.rendering.remote import Lender, shared_key_context
    from artour_core.rendering.renderer import Unavailable
    from artour_core.runtime.tasks import Tasks

    try:
        tls, sock = shared_key_context(key_file, is_renderer=True), _listen(listen)
        # A renderer that cannot draw must not pass a health check.
        await (await Chromium.start()).close()
    except ValueError as error:
        raise UserError(f"{str(error).rstrip('.')}.") from None
    except Unavailable as error:
        raise UserError(f"Cannot render, because {error}.") from None
    lender, tasks = Lender(browsers), Tasks()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.start(lender.lend(reader, writer))

    server = await asyncio.start_server(accept, sock=sock, ssl=tls)
    await _until_stopped(partial(on_ready, format_address(*sock.getsockname()[:2])))
    server.close()
    await tasks.cancel()


def _listen(address: str) -> socket.socket:
    host, port = parse_address(address)
    with _explaining(address, "--listen"):
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )


@contextmanager
def _explaining(address: str, flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (
            "that port is in use"
            if error.errno == errno.EADDRINUSE
            else str(error.strerror).partition(" (")[0].lower()
        )
        raise UserError(f"Cannot listen on {address}: {cause}. Choose another address with {flag}.") from None


def _warm_up() -> None:
    """Spares the first page the loading of data and modules, and later ones a collection over every module."""
    from artour_core.browsing.sites import site_of_host

    site_of_host("example.org")
    # The event loop gives up the interpreter's lock at every system call, and waits this long to have it back.
    sys.setswitchinterval(0.0005)
    gc.freeze()


def _allow_many_files() -> None:
    """Raises the limit on open files. Each connection is a file, and macOS starts a program with room for only 256."""
    if sys.platform != "win32":
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        if 0 <= now < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _on_hang_up(handler: Callable[..., None] | signal.Handlers) -> None:
    """Sets the handler for SIGHUP.

    A terminal that is closed may send this signal twice, and `nohup` asks for it to be ignored.
    """
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handler)


async def _until_stopped(announce: Callable[[], object]) -> None:
    """Waits for a signal to stop.

    A second signal ends the process at once, which loses nothing that was acknowledged.
    """
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()

    def stop(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        _on_hang_up(signal.SIG_IGN)
        loop.call_soon_threadsafe(stopped.set)

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    _on_hang_up(stop)
    _allow_many_files()
    _warm_up()
    announce()
    await stopped.wait()
    log.info("Stopping.")
