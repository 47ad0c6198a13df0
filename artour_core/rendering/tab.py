"""One page in a browser: loading it, waiting until it has settled, and taking what it drew."""

import asyncio
import secrets
from contextlib import suppress
from functools import cache, partial
from importlib import resources

import msgspec

from artour_core.http_cache.cache import Fetcher
from artour_core.rendering.chromium import Browser
from artour_core.rendering.devtools import DevToolsError, Json
from artour_core.rendering.renderer import Drawing, Order, RenderFailed
from artour_core.rendering.traffic import Traffic
from wire_protocol.pages import PHONES_BELOW_PX

_LOADING_S = 6
"""How long a page that has been parsed may go on loading before it is taken as it is."""
_STRAGGLERS_S = 2.5
_LULL_S = 0.1
# How far the page's clock is run on, so that nobody waits for its timers. After about three seconds a page's
# slides begin to turn, which spoils a drawing and only adds to what it loads.
_TIMERS_MS = {"styled": 2000, "plain": 2000, "loads": 5000}
_STEP_MS = 200
_PARSED = ("Page.domContentEventFired", "Page.frameStoppedLoading")
_MARKUP = "document.documentElement.outerHTML.slice(0, 2e6).toWellFormed()"
_DRAWING_SCRIPTS = (
    "looks",
    "pictures",
    "forms",
    "folds",
    "standins",
    "copying",
    "styles",
    "markup",
    "drawing",
)


@cache
def _script(*names: str) -> str:
    folder = resources.files(__package__) / "scripts"
    return "\n".join((folder / f"{name}.js").read_text("utf-8") for name in names)


class Tab:
    """A tab in a browser context of its own, which is good for one render."""

    def __init__(self, browser: Browser, context_id: str, frame_id: str, session: str) -> None:
        self.browser = browser
        self._context_id, self._frame_id, self._session = context_id, frame_id, session
        self._events: set[str] = set()
        self._has_stopped_clock = False

    @classmethod
    async def open(cls, browser: Browser) -> "Tab":
        call = browser.devtools.call
        # Asked of the browser and not of the tab, this also catches what workers ask for.
        await call("Fetch.enable")
        context_id = (await call("Target.createBrowserContext"))["browserContextId"]
        await call("Browser.setDownloadBehavior", behavior="deny", browserContextId=context_id)
        target = await call("Target.createTarget", url="about:blank", browserContextId=context_id)
        attached = await call("Target.attachToTarget", targetId=target["targetId"], flatten=True)
        tab = cls(browser, context_id, target["targetId"], attached["sessionId"])
        await tab._call("Page.enable")
        await tab._call("Page.addScriptToEvaluateOnNewDocument", source=_script("before"))
        return tab

    async def close(self) -> None:
        await self.browser.devtools.call("Target.disposeBrowserContext", browserContextId=self._context_id)

    async def render(self, order: Order, fetch: Fetcher) -> Drawing:
        traffic = Traffic(self.browser.devtools, self._frame_id, order, fetch)
        try:
            with self.browser.devtools.listening(partial(self._take_event, traffic)):
                return await self._render(order, traffic)
        finally:
            await traffic.close()

    async def _render(self, order: Order, traffic: Traffic) -> Drawing:
        await self._act_as_the_user(order)
        await self._load(order, traffic)
        if order.wants == "loads" and await self._evaluate("String(localStorage.length)") != "0":
            # A site that keeps its scripts in local storage asks for other bundles on a second visit.
            traffic.pages_due = 1
            await self._load(order, traffic)
        elif order.wants != "loads" and traffic.has_tried_to_reload:
            # Many do so once, when they have stored the reader's language or time zone.
            traffic.pages_due, traffic.leaves_for = 1, ""
            await self._load(order, traffic)
        traffic.is_stopped = True
        if traffic.failure:
            raise traffic.failure
        if order.wants != "loads":
            return await self._draw(order, traffic)
        markup = await self._evaluate(_MARKUP)
        return Drawing(markup, leaves_for=traffic.leaves_for, is_starved=traffic.has_tried_to_write)

    async def _act_as_the_user(self, order: Order) -> None:
        is_phone = order.width < PHONES_BELOW_PX
        size = {"width": order.width, "height": 800, "screenWidth": order.width, "screenHeight": 800}
        await self._call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=is_phone, **size)
        if is_phone:
            await self._call("Emulation.setTouchEmulationEnabled", enabled=True)
        languages = ",".join(each.partition(";")[0] for each in order.languages.split(","))
        await self._call(
            "Emulation.setUserAgentOverride", userAgent=order.user_agent, acceptLanguage=languages
        )
        for cookie in order.cookies:
            scope = {"url": order.url, "path": cookie.path, "secure": cookie.secure}
            # A request does not show which of its cookies scripts may read, so they may read none.
            with suppress(DevToolsError):
                await self._call(
                    "Network.setCookie", name=cookie.name, value=cookie.value, httpOnly=True, **scope
                )

    async def _load(self, order: Order, traffic: Traffic) -> None:
        self._events.clear()
        if (await self._call("Page.navigate", url=order.url)).get("errorText"):
            raise RenderFailed("the server's browser would not open it")
        # Once the page's clock has been run on, it moves only when it is told to, and so does the parser.
        while self._has_stopped_clock and self._events.isdisjoint(_PARSED):
            await self._run_timers(_STEP_MS)
        await self._wait_for(*_PARSED)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOADING_S):
                await traffic.wait_for_lull(0, _STRAGGLERS_S)
                await self._evaluate(_script("scrolling"))
                await self._run_timers(_TIMERS_MS[order.wants])
                await traffic.wait_for_lull(_LULL_S, _STRAGGLERS_S)

    async def _run_timers(self, duration_ms: int) -> None:
        """The page's clock jumps from one timer to the next, and stands still while a request is unanswered."""
        self._has_stopped_clock = True
        self._events.discard("Emulation.virtualTimeBudgetExpired")
        policy = "Emulation.setVirtualTimePolicy"
        await self._call(
            policy,
            policy="pauseIfNetworkFetchesPending",
            budget=duration_ms,
            maxVirtualTimeTaskStarvationCount=100,
        )
        try:
            await asyncio.wait_for(self._wait_for("Emulation.virtualTimeBudgetExpired"), _STRAGGLERS_S)
        except TimeoutError:
            await self._call(
                policy, policy="advance", budget=duration_ms, maxVirtualTimeTaskStarvationCount=100
            )
            await self._wait_for("Emulation.virtualTimeBudgetExpired")

    async def _draw(self, order: Order, traffic: Traffic) -> Drawing:
        if traffic.leaves_for:
            raise RenderFailed("its scripts lead on to another page")
        is_styled = order.wants == "styled"
        mark = f"artour{secrets.token_hex(8)}"
        given = {
            "url": order.url,
            "isStyled": is_styled,
            "mark": mark,
            "sheets": traffic.sheets if is_styled else {},
            "sprites": traffic.sprites if is_styled else {},
            "redirects": traffic.redirects,
        }
        source = f"const given = {msgspec.json.encode(given).decode()};\n{_script(*_DRAWING_SCRIPTS)}"
        try:
            drawing = msgspec.json.decode(await self._evaluate(f"{{{source}}}"), type=Drawing)
        except msgspec.DecodeError as error:
            raise DevToolsError(f"a malformed drawing: {error}") from None
        is_starved = traffic.has_tried_to_write or traffic.has_tried_to_reload
        return msgspec.structs.replace(drawing, mark=mark, is_starved=is_starved)

    async def _evaluate(self, source: str) -> str:
        """Runs it in a world of its own, where the page's scripts have changed no built-in function."""
        world = await self._call("Page.createIsolatedWorld", frameId=self._frame_id)
        answer = await self._call(
            "Runtime.evaluate", expression=source, contextId=world["executionContextId"]
        )
        if "exceptionDetails" in answer:
            raise DevToolsError(answer["result"].get("description", "a script failed"))
        return str(answer["result"].get("value", ""))

    async def _wait_for(self, *events: str) -> None:
        while self._events.isdisjoint(events):
            if not self.browser.devtools.is_open:
                raise DevToolsError("the browser has gone")
            await asyncio.sleep(0.02)

    async def _call(self, method: str, **params: object) -> Json:
        return await self.browser.devtools.call(method, self._session, **params)

    def _take_event(self, traffic: Traffic, event: str, params: Json, session: str) -> None:
        if event == "Fetch.requestPaused":
            traffic.take(params)
        elif event == "Inspector.targetCrashed":
            self.browser.devtools.close()
        elif session == self._session and params.get("frameId", self._frame_id) == self._frame_id:
            self._events.add(event)
