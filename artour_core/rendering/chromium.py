"""Starts a Chromium that is sandboxed and has no network, and measures what it uses.

The sandbox is never turned off. Chromium refuses to use it under root, so there it runs as the user `nobody`.
"""

import asyncio
import mmap
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from artour_core.rendering.devtools import MAX_MESSAGE_BYTES, DevTools, DevToolsError
from artour_core.rendering.renderer import INSTALL_COMMAND, Absent, Unavailable

MISSING = f"the server has no Chromium. Its operator can install it with `{INSTALL_COMMAND}`"
MAX_MEMORY_BYTES = 1024**3
MEASURE_EVERY_S = 0.5
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_NOBODY = 65534
_START_TIMEOUT_S = 60
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    # What is no request that can be answered (a socket, a preconnect, WebRTC) finds no host, even by its address.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--js-flags=--max-old-space-size=512",
    "--block-new-web-contents",
    "--deny-permission-prompts",
    "--autoplay-policy=user-gesture-required",
    "--hide-scrollbars",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    # The rest only save time and memory.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-sync",
    "--no-first-run",
    "--disable-features=Translate,OptimizationHints,MediaRouter,HttpsUpgrades,BackForwardCache,Prerender2,"
    "SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton",
)
# Chromium reads commands from file descriptor 3, and writes to 4.
_ON_PIPES = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh")
_WITHOUT_NETWORK = ("unshare", "--map-current-user", "--net")


class Usage(NamedTuple):
    cpu_s: dict[int, float]
    """By process, since it started."""
    memory_bytes: int
    """What the processes do not share with others. It is zero on another machine, and where there is no /proc."""


def find_program() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None) if os.name == "posix" else None


class Browser:
    """A running Chromium, wherever it is."""

    def __init__(self, devtools: DevTools) -> None:
        self.devtools = devtools

    async def usage(self) -> Usage:
        processes = (await self.devtools.call("SystemInfo.getProcessInfo"))["processInfo"]
        return Usage({each["id"]: each["cpuTime"] for each in processes}, 0)

    async def close(self) -> None:
        self.devtools.close()


class Chromium(Browser):
    """A browser on this machine, with an empty home folder that goes when it does."""

    def __init__(self, process: subprocess.Popen[bytes], devtools: DevTools, home: Path) -> None:
        super().__init__(devtools)
        self._process, self._home = process, home

    @classmethod
    async def start(cls) -> "Chromium":
        """Raises Unavailable."""
        program = find_program()
        if sys.platform == "win32" or not program:
            raise Absent(MISSING)
        confinement = await asyncio.to_thread(_confinement)
        ours, theirs = socket.socketpair()
        devtools = DevTools(*await asyncio.open_unix_connection(sock=ours, limit=MAX_MESSAGE_BYTES))
        with theirs, tempfile.TemporaryFile() as log:
            try:
                home = _new_home()
                process = subprocess.Popen(
                    [*confinement, *_ON_PIPES, program, *_FLAGS, f"--user-data-dir={home}"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=log,
                    cwd=home,
                    env={"HOME": str(home), "TMPDIR": str(home), "PATH": os.environ.get("PATH", os.defpath)},
                    start_new_session=True,
                    **_unprivileged(),
                )
            except OSError as error:
                devtools.close()
                raise Unavailable(f"the server's Chromium did not start ({error.strerror})") from None
            theirs.close()
            chromium = cls(process, devtools, home)
            try:
                await asyncio.wait_for(devtools.call("Browser.getVersion"), _START_TIMEOUT_S)
            except BaseException as error:
                await chromium.close()
                if not isinstance(error, DevToolsError | TimeoutError):
                    raise
                log.seek(0)
                if b"sandbox" in log.read().lower():
                    raise Unavailable("the server does not let Chromium start its sandbox") from None
                raise Unavailable("the server's Chromium did not start") from None
            return chromium

    async def usage(self) -> Usage:
        cpu_s = (await super().usage()).cpu_s
        return Usage(cpu_s, sum(map(_private_bytes, cpu_s)))

    def memory_bytes(self) -> int:
        """As in `usage`, for one who cannot ask the browser what its processes are."""
        with suppress(psutil.NoSuchProcess):
            first = psutil.Process(self._process.pid)
            return sum(_private_bytes(each.pid) for each in (first, *first.children(recursive=True)))
        return 0

    async def close(self) -> None:
        await super().close()
        if sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.to_thread(self._clear_away)

    def _clear_away(self) -> None:
        self._process.wait()
        shutil.rmtree(self._home, ignore_errors=True)


def _unprivileged() -> dict[str, Any]:
    is_root = sys.platform != "win32" and os.geteuid() == 0
    return {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if is_root else {}


def _new_home() -> Path:
    is_for_nobody = bool(_unprivileged())
    # Root's own folder for temporary files may be closed to others.
    home = tempfile.mkdtemp(prefix="artour-chromium-", dir="/tmp" if is_for_nobody else None)
    if is_for_nobody:
        shutil.chown(home, _NOBODY, _NOBODY)
    return Path(home)


@cache
def _confinement() -> tuple[str, ...]:
    """The command that gives Chromium a network namespace with nothing in it, if the system allows one."""
    with suppress(OSError, subprocess.CalledProcessError):
        # Twice, because Chromium's sandbox makes namespaces of its own inside ours.
        command = [*_WITHOUT_NETWORK, *_WITHOUT_NETWORK, "true"]
        subprocess.run(command, check=True, capture_output=True, cwd="/", **_unprivileged())
        return _WITHOUT_NETWORK
    return ()


def _private_bytes(pid: int) -> int:
    try:
        resident, shared = map(int, Path(f"/proc/{pid}/statm").read_text().split()[1:3])
    except OSError:
        return 0
    return (resident - shared) * mmap.PAGESIZE
