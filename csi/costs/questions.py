"""Asking before a large download, and before going past the budget."""

import time
from collections import OrderedDict
from typing import TYPE_CHECKING

from artour_core.browsing.sites import is_from_browser, is_marked_download, is_navigation
from artour_core.http_cache.oversize import is_oversize
from csi.costs.profiles import MB
from csi.link.link import Link, LinkDown
from csi.wording import size_text
from wire_protocol.http import Body, ClosingBody, Request, Response, close_body, plain

if TYPE_CHECKING:
    from csi.interceptor import Csi

OVERDRAFT_MINUTES = 10
_CONSENT_S = 3600
_DECLINED_S = 5
_ANSWERS = 1000
# Enough for the scripts and pictures of a page that is loading as the budget runs out.
_GRACE_BYTES = MB


class Questions:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._links = csi, csi.links
        self._answers: OrderedDict[tuple[str, str], float] = OrderedDict()

    def max_bytes_on(self, link: Link) -> int:
        return round(self._links.profile.ask_above_mb * MB) if self._links.is_metered(link) else 0

    def max_bytes_for(self, request: Request, link: Link) -> int:
        """A page's own requests are never limited: nobody would see the question, and the page would break."""
        is_limited = request.method == "GET" and _is_users_own(request)
        return self.max_bytes_on(link) if is_limited and not self._has("any size", request.url) else 0

    def is_past_budget(self, link: Link) -> bool:
        return link is self._links.remote and self._csi.thrift.budget.is_spent and not self._has("overdraft")

    def about_budget(self, request: Request) -> Response:
        """Raises LinkDown for what should make do without the link."""
        warning = self._csi.thrift.budget.warning
        if not is_navigation(request) or self._has("do without", request.url):
            raise LinkDown(warning)
        choices = {
            f"Browse for {OVERDRAFT_MINUTES} more minutes": self._ticket(
                request, ("overdraft", ""), OVERDRAFT_MINUTES * 60
            ),
            "Show the saved copy, or queue it": self._ticket(
                request, ("do without", request.url), _DECLINED_S
            ),
        }
        return self._ask(request, "budget", "The budget is spent", warning, choices)

    def within_budget(self, request: Request, body: Body, link: Link) -> Body:
        """Nobody was asked about a page's own request, such as for a video, so it ends where the budget does."""

        async def chunks() -> Body:
            size = 0
            async for chunk in body:
                if (size := size + len(chunk)) > _GRACE_BYTES and self.is_past_budget(link):
                    raise LinkDown(self._csi.thrift.budget.warning)
                yield chunk

        return body if _is_users_own(request) else ClosingBody(chunks(), lambda: close_body(body))

    async def about_size(self, request: Request, response: Response, link: Link) -> Response | None:
        is_local = "fwd-status=304" in (status := response.headers.get("cache-status")) or "; hit" in status
        if is_local or not is_oversize(response.status, response.headers, self.max_bytes_for(request, link)):
            return None
        await close_body(response.body)
        text = self._about(response.headers.content_length)
        if is_from_browser(request) and not is_navigation(request):
            # A link marked as a download shows no page, and a frame may be hidden, so the queue asks too.
            await self._csi.queue.add([self._csi.queue.new_entry(request)])
        choices = {"Download it": self._ticket(request, ("any size", request.url), _CONSENT_S)}
        return self._ask(request, "large", "This is a large download", text, choices)

    def _about(self, size: int | None) -> str:
        if size is None:
            return "The site does not say how large this is, and the link is metered."
        price = self._links.profile.price_per_mb * size / MB
        cost = f", which would cost about {price:,.2f}" if price else ""
        budget = self._csi.thrift.budget
        warning = " That is more than is left of the budget." if budget.share_after(size) > 1 else ""
        return f"It is {size_text(size)}{cost}, and the link is metered.{warning}"

    def _ask(self, request: Request, why: str, heading: str, text: str, choices: dict[str, str]) -> Response:
        return self._csi.thrift.notice(request, 503, f'details="{why}"', heading, text, choices)

    def _ticket(self, request: Request, answer: tuple[str, str], lasts_s: float) -> str:
        url = request.url

        async def take(_: Request, __: str) -> Response:
            self._answers.pop(answer, None)
            self._answers[answer] = time.monotonic() + lasts_s
            if len(self._answers) > _ANSWERS:
                self._answers.popitem(last=False)
            return plain(303, "Going on.", ("Location", url))

        return self._csi.tickets.issue(url, take)

    def _has(self, answer: str, url: str = "") -> bool:
        return self._answers.get((answer, url), 0) > time.monotonic()


def _is_users_own(request: Request) -> bool:
    """A page, a link marked as a download, or a request from a program such as curl."""
    headers = request.headers
    if "sec-fetch-mode" in headers:
        return headers.get("sec-fetch-mode") == "navigate"
    return is_navigation(request) or is_marked_download(request) or not is_from_browser(request)
