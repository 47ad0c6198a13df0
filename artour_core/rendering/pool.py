"""Renders a few pages at a time, in browsers on this machine or on others.

A Chromium that has had nothing to draw for ten minutes is stopped.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from artour_core.http_cache.cache import Fetcher
from artour_core.rendering.chromium import MAX_MEMORY_BYTES, MEASURE_EVERY_S, Browser
from artour_core.rendering.devtools import DevToolsError
from artour_core.rendering.renderer import Absent, Drawing, Order, RenderFailed
from artour_core.rendering.tab import Tab
from artour_core.runtime.tasks import Tasks

log = logging.getLogger(__name__)

type StartBrowser = Callable[[], Awaitable[Browser]]
"""Raises Unavailable."""

TIMEOUT_S = 30
_IDLE_S = 600
_ATTEMPTS = 3


class _Gone(RenderFailed):
    """The browser went away, or its machine did. That need not be the page's doing."""

    def __init__(self) -> None:
        super().__init__("the server's browser failed on it")


class BrowserPool:
    """A `Renderer` with a Chromium for each page that it may render at once.

    A browser has one page at a time, in a context that is made for that page and is never written to a disk. So
    a page that hangs or swells takes only its own browser with it.
    """

    def __init__(
        self, at_once: int, start: StartBrowser, tasks: Tasks, on_rendered: Callable[[float, int], object]
    ) -> None:
        """`on_rendered` hears of the processor time and the peak memory of each render."""
        self._at_once, self._start, self._tasks, self._on_rendered = at_once, start, tasks, on_rendered
        self._slots = asyncio.Semaphore(at_once)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._idle: dict[Tab, asyncio.Task[None]] = {}
        """Each browser that is waiting with an empty tab, and the task that will close it if no page comes."""
        self._preparing: set[asyncio.Task[None]] = set()
        self._running = 0

    async def render(self, order: Order, fetch: Fetcher, owner: str) -> Drawing:
        if not self._at_once:
            raise Absent("the server's operator has turned rendering off")
        # Only one render of each owner's stands in the line for a slot, so none can crowd the others out.
        async with self._turns.setdefault(owner, asyncio.Lock()):
            await self._slots.acquire()
        try:
            # A render only reads, so it can be done again.
            for _ in range(_ATTEMPTS - 1):
                with suppress(_Gone):
                    return await self._render_in(await self._take_tab(), order, fetch)
            return await self._render_in(await self._take_tab(), order, fetch)
        finally:
            self._slots.release()

    def warm_up(self) -> None:
        """Starts a browser for a page that is expected, which then need not wait for one."""
        if self._at_once and not (self._idle or self._preparing or self._running):
            self._prepare(None)

    async def close(self) -> None:
        """Call once the tasks have been cancelled."""
        while self._idle:
            await self._idle.popitem()[0].browser.close()

    async def _take_tab(self) -> Tab:
        while not self._idle and self._preparing:
            await asyncio.wait(self._preparing, return_when=asyncio.FIRST_COMPLETED)
        while self._idle:
            tab, closing = self._idle.popitem()
            closing.cancel()
            if tab.browser.devtools.is_open:
                return tab
            await tab.browser.close()
        return await self._new_tab(None)

    async def _render_in(self, tab: Tab, order: Order, fetch: Fetcher) -> Drawing:
        meter = _Meter(tab.browser)
        self._running += 1
        is_sound = False
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await meter.measure()
                watching = asyncio.create_task(meter.watch())
                try:
                    drawing = await tab.render(order, fetch)
                finally:
                    watching.cancel()
                await meter.measure()
            self._on_rendered(meter.cpu_s, meter.peak_bytes)
            is_sound = True
            return drawing
        except TimeoutError:
            raise RenderFailed(f"it was not drawn within {TIMEOUT_S} s") from None
        except DevToolsError as error:
            log.debug("A render failed: %s", error)
            if tab.browser.devtools.was_cut:
                raise _Gone from None
            is_swollen = meter.peak_bytes > MAX_MEMORY_BYTES
            cause = "it took too much memory" if is_swollen else "the server's browser failed on it"
            raise RenderFailed(cause) from None
        finally:
            self._running -= 1
            if is_sound:
                self._prepare(tab)
            else:
                await tab.browser.close()

    def _prepare(self, used: Tab | None) -> None:
        async def prepare() -> None:
            with suppress(RenderFailed):
                tab = await self._new_tab(used)
                self._idle[tab] = self._tasks.start(self._close_when_idle(tab))

        self._preparing.add(task := self._tasks.start(prepare()))
        task.add_done_callback(self._preparing.discard)

    async def _close_when_idle(self, tab: Tab) -> None:
        await asyncio.sleep(_IDLE_S)
        del self._idle[tab]
        await tab.browser.close()

    async def _new_tab(self, used: Tab | None) -> Tab:
        """An empty tab, in the browser of one that has been used or else in a new one."""
        browser = used.browser if used else await self._start()
        try:
            async with asyncio.timeout(TIMEOUT_S):
                if used:
                    await used.close()
                return await Tab.open(browser)
        except BaseException as error:
            await browser.close()
            if not isinstance(error, DevToolsError | TimeoutError):
                raise
            if browser.devtools.was_cut:
                raise _Gone from None
            raise RenderFailed("the server's browser could not open a tab") from None


class _Meter:
    """Follows what a browser uses for one render, and cuts it off if that is too much memory."""

    def __init__(self, browser: Browser) -> None:
        self.peak_bytes = 0
        self._browser = browser
        self._first: dict[int, float] = {}
        self._last: dict[int, float] = {}

    @property
    def cpu_s(self) -> float:
        return sum(cpu_s - self._first.get(pid, 0) for pid, cpu_s in self._last.items())

    async def measure(self) -> None:
        usage = await self._browser.usage()
        self._first = self._first or usage.cpu_s
        self._last |= usage.cpu_s
        self.peak_bytes = max(self.peak_bytes, usage.memory_bytes)

    async def watch(self) -> None:
        with suppress(DevToolsError):
            while self.peak_bytes <= MAX_MEMORY_BYTES:
                await asyncio.sleep(MEASURE_EVERY_S)
                await self.measure()
            self._browser.devtools.close()
