"""What the rest of the CSI asks before it spends."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from artour_core.browsing.sites import destination_of, is_navigation
from artour_core.storage.database import StoreError
from csi.costs.alone import Alone
from csi.costs.block_lists import BlockLists
from csi.costs.browser_traffic import is_browser_traffic
from csi.costs.budget import Budget
from csi.costs.profiles import profiles_from
from csi.costs.questions import Questions
from csi.costs.sync import Sync
from csi.link.link import Link, LinkDown
from csi.settings import OWN_HOST, is_listed
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response, host_of, plain

if TYPE_CHECKING:
    from csi.interceptor import Csi

_TICK_S = 2
_SYNC_ONLY = "The link is up only to send the queue."


class Thrift:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._links = csi, csi.links
        self.lists = BlockLists(csi.settings, csi.folder, csi.links.note_block_lists)
        self.budget = Budget(csi.db, csi.links, csi.events)
        self.sync = Sync(csi)
        self.blocked_requests = 0
        self._settling = asyncio.Lock()
        self._questions = Questions(csi)
        self._alone = Alone(csi.links.meter)
        csi.dispatcher.is_blocked = lambda host: self.lists.list_with(host) is not None
        csi.dispatcher.max_bytes_on = self._questions.max_bytes_on
        csi.dispatcher.may_use = self._may_use
        csi.live.max_bytes_for = self._questions.max_bytes_for

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_lists())
            try:
                while True:
                    await asyncio.sleep(_TICK_S)
                    await self.settle()
            finally:
                await self.settle()

    async def settle(self) -> None:
        """Brings the stored meter and the budget up to this moment."""
        # Cancelled in mid-write, it would save the same bytes again.
        await asyncio.shield(self._settle())

    async def _settle(self) -> None:
        async with self._settling:
            with suppress(StoreError):
                await self._links.meter.save(self._links.profile_name, self._links.profile)
            self.budget.update()

    async def change(self, **changes: Any) -> None:
        """Saves these settings and puts them into effect."""
        saved, settings = self._csi.save_settings(changes), self._csi.settings
        await self.settle()
        # A profile that was added to the file by hand can be chosen at once.
        for name in {*changes, "profiles"}:
            setattr(settings, name, getattr(saved, name))
        profiles = profiles_from(settings.profiles)
        self._links.profile_name = settings.profile if settings.profile in profiles else saved.profile
        self._links.profile = profiles[self._links.profile_name]
        self.budget.update()
        await self.lists.refresh()
        self._csi.events.publish("retry")

    async def forget(self, site: str) -> None:
        await self.settle()
        await self._links.meter.forget(site)

    def refusal_of(self, request: Request) -> Response | None:
        host = host_of(request.url)
        if not (reason := self._why_blocked(host) or self._why_not_for_the_browser(request, host)):
            return None
        self.blocked_requests += 1
        choices = {"Change what is blocked": f"http://{OWN_HOST}/meter/?host={host}#blocking"}
        return self.notice(request, 403, "error=http_request_denied", "This is blocked", reason, choices)

    def admit(self, host: str, link: Link) -> None:
        """For what cannot be asked about: raises FetchError if it may not use the link."""
        if reason := self._why_blocked(host):
            self.blocked_requests += 1
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, reason, sent=False)
        if self._questions.is_past_budget(link):
            raise LinkDown(self.budget.warning)
        if self.sync.holds_live and link is self._links.main:
            raise LinkDown(_SYNC_ONLY)

    def ask_before(self, request: Request, link: Link) -> Response | None:
        """A question in place of a read that needs the link. Raises LinkDown if it must do without."""
        if self.sync.holds_live and link is self._links.main:
            raise LinkDown(_SYNC_ONLY)
        if self._links.is_metered(link) and _is_guess(request):
            return plain(503, "Nothing is prefetched on a metered link.")
        is_paid_for = self._links.pushes.has_promised(request.url)
        if self._questions.is_past_budget(link) and not is_paid_for:
            return self._questions.about_budget(request)
        return None

    async def ask_first(self, request: Request, response: Response, link: Link) -> Response | None:
        """A question in place of a response whose head has arrived."""
        question = await self._questions.about_size(request, response, link)
        if not question and not link.is_embedded:
            was_pushed = "detail=pushed" in response.headers.get("cache-status")
            self._alone.count(request, response, was_pushed=was_pushed)
            response.body = self._questions.within_budget(request, response.body, link)
        return question

    def count_alone(self, request: Request, response: Response) -> None:
        """For the first use of a push that went into the cache. Other cache hits count for nothing."""
        self._alone.count(request, response, was_pushed=True)

    def notice(
        self, request: Request, status: int, report: str, heading: str, text: str, choices: dict[str, str]
    ) -> Response:
        field = "Proxy-Status", f"artour; {report}"
        if not is_navigation(request):
            return plain(
                status, "\n".join([text, *(f"{what}: {url}" for what, url in choices.items())]), field
            )
        values = {"heading": heading, "text": text, "choices": choices}
        response = self._csi.notices.page(request, status, "question.html", **values)
        response.headers = response.headers.plus(field)
        return response

    async def _follow_lists(self) -> None:
        while True:
            await self.lists.refresh()
            await asyncio.sleep(_TICK_S)

    def _may_use(self, link: Link) -> bool:
        if link is self._links.remote and self.budget.is_spent:
            return False
        return (
            link is not self._links.main or not self._links.profile.hold_queue or self.sync.state == "running"
        )

    def _why_blocked(self, host: str) -> str:
        found = self.lists.list_with(host)
        return "" if found is None else f"{host} is on your block list {found.file_name}."

    def _why_not_for_the_browser(self, request: Request, host: str) -> str:
        profile = self._links.profile
        if not (profile.metered and profile.block_browser_traffic and is_browser_traffic(request)):
            return ""
        is_excepted = is_listed(host, tuple(self._csi.settings.never_block))
        return "" if is_excepted else "The browser's updates and telemetry are blocked on a metered link."


def _is_guess(request: Request) -> bool:
    """Not the embeds of a page that is being prerendered: it may be shown, and would be shown without them."""
    purpose = request.headers.get("sec-purpose") or request.headers.get("purpose")
    return purpose.startswith("prefetch") and (
        "prerender" not in purpose or destination_of(request) == "document"
    )
