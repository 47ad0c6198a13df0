"""Asks before a large download, page or upload, and before going past the budget, and says what is blocked."""

from collections.abc import Callable
from functools import partial

from artour_core.http_cache.oversize import is_oversize
from csi.costs.consent import Consent
from csi.costs.policy import CostPolicy
from csi.link.link import Link, LinkDown
from csi.link.links import Links
from csi.link.pushes import Pushes
from csi.queue.queue import Queue
from csi.rendering import notice_page
from csi.requests import ClientRequest
from csi.settings import OWN_HOST
from csi.tickets import Tickets
from csi.wording import cost_text, size_text
from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, FetchError, Request, Response, close_body, plain


class Questions:
    """Checks a request against the block lists and the limits on cost.

    Each `check` returns the page to show in a request's place, or None if the request may go on.
    """

    def __init__(
        self,
        links: Links,
        pushes: Pushes,
        policy: CostPolicy,
        consent: Consent,
        queue: Queue,
        tickets: Tickets,
        *,
        is_admin: bool,
    ) -> None:
        self._is_admin = is_admin
        self._links, self._policy, self._consent = links, policy, consent
        self._pushes, self._queue, self._tickets = pushes, queue, tickets

    def may_only_read_copy(self, request: ClientRequest) -> bool:
        return self._policy.may_only_read_copy(request)

    def check_blocked(self, request: ClientRequest) -> Response | None:
        if not (reason := self._policy.refuse(request)):
            return None
        choices = {"Change what is blocked": f"http://{OWN_HOST}/meter/?host={request.host}#blocking"}
        return _question(request, 403, "error=http_request_denied", "This is blocked", reason, choices)

    def check_request(self, request: ClientRequest, link: Link) -> Response | None:
        """For a read that needs the link. Raises LinkDown if it must do without."""
        self._policy.check_live(link)
        if self._links.is_metered(link) and request.purpose == "prefetch":
            return plain(503, "Nothing is prefetched on a metered link.")
        if self._pushes.has_promised(request.url) and not request.is_navigation:
            return None
        if cause := self._policy.why_spent(link):
            return self._about_budget(request, cause)
        if request.is_navigation and (text := self._consent.questions.get(request.url)):
            choices = {
                "Load all of it": self._any_size_ticket(request.url),
                **self._doing_without(request.url),
            }
            return _question(request, 503, 'details="large"', "This is a large page", text, choices)
        if request.is_navigation and self._consent.has("do without", request.url):
            raise LinkDown("You chose not to load it now.")
        return None

    async def check_upload(self, request: ClientRequest, link: Link) -> Response | None:
        """For a write that cannot wait in the queue. A page's is kept waiting while the user is asked."""
        size, limit_bytes = request.headers.content_length, self._consent.limit_for(request.url, link)
        if limit_bytes and size is None and request.body:
            request.body = self._asking_beyond(limit_bytes, request, request.body)
        if not size or not 0 < limit_bytes < size:
            return None
        text = f"An upload to {request.host} is {self._cost(size)}, and the link is metered."
        if request.is_from_browser:
            self._consent.ask(request.url, f"{text} It waits for your word.")
            if await self._consent.answer_about(request.url):
                return None
        choices = {"Allow it, and then send it again": self._any_size_ticket(request.url)}
        return _question(
            request, 503, 'details="large"', "This is a large upload", f"{text} It was not sent.", choices
        )

    async def check_response(self, request: ClientRequest, response: Response, link: Link) -> Response | None:
        """Asks before the body of a response whose head shows that it is too large."""
        status = response.headers.get("cache-status")
        is_local = "fwd-status=304" in status or "; hit" in status
        max_bytes = self._consent.max_bytes_for(request, link)
        if is_local or not is_oversize(response.status, response.headers, max_bytes):
            return None
        await close_body(response.body)
        text = self._about(response.headers.content_length)
        if request.is_from_browser and not request.is_navigation:
            # A link marked as a download shows no page, and a frame may be hidden, so the queue asks too.
            await self._queue.add([self._queue.new_entry(request)])
        choices = {"Download it": self._any_size_ticket(request.url)}
        return _question(request, 503, 'details="large"', "This is a large download", text, choices)

    async def _asking_beyond(self, limit_bytes: int, request: ClientRequest, body: Body) -> Body:
        """Passes on an upload of unknown size until it has reached the limit, and the rest after a yes."""
        size = 0
        async for chunk in body:
            size += len(chunk)
            if size > limit_bytes and not self._consent.has("any size", request.url):
                text = (
                    f"An upload to {request.host} is over {self._cost(limit_bytes)}, and the link is metered."
                )
                self._consent.ask(request.url, f"{text} The rest waits for your word.")
                if not await self._consent.answer_about(request.url):
                    raise FetchError(FailureKind.HTTP_REQUEST_DENIED, f"{text} The rest was not sent.")
            yield chunk

    def _about_budget(self, request: ClientRequest, cause: str) -> Response:
        if not request.is_navigation or self._consent.has("do without", request.url):
            raise LinkDown(cause)
        heading, choices = "Your allowance is spent", {}
        if not self._policy.has_spent_allowance:
            heading, step = "The budget is spent", self._policy.budget.step_bytes
            if self._is_admin:
                choices[f"Browse for {self._cost(step)} more"] = self._tickets.issue(
                    request.url, partial(self._allow_more, request.url, step)
                )
        choices |= self._doing_without(request.url)
        return _question(request, 503, 'details="budget"', heading, cause, choices)

    async def _allow_more(self, url: str, size: int, click: ClientRequest, _: str) -> Response:
        """The site's scripts can read the question and follow its links. Only a browser can say that a person did."""
        is_by_person = "sec-fetch-user" in click.headers or not click.is_from_browser
        if click.headers.get("sec-fetch-mode") != "navigate" or not is_by_person:
            return plain(303, "Say so on the meter page.", ("Location", f"http://{OWN_HOST}/meter/"))
        self._policy.allow_more(size, is_for_queue_too=False)
        return plain(303, "Going on.", ("Location", url))

    def _doing_without(self, url: str) -> dict[str, str]:
        return {
            "Show the saved copy, or queue it": self._ticket(
                url, partial(self._consent.give, "do without", url)
            )
        }

    def _cost(self, size: float) -> str:
        return cost_text(size, self._links.profile.price_of(size))

    def _about(self, size: int | None) -> str:
        if size is None:
            return "The site does not say how large this is, and the link is metered."
        price = self._links.profile.price_of(size)
        cost = f", which would cost about {price:,.2f}" if price else ""
        is_over = self._policy.budget.share_after(size) > 1
        warning = " That is more than is left of the budget." if is_over else ""
        return f"It is {size_text(size)}{cost}, and the link is metered.{warning}"

    def _any_size_ticket(self, url: str) -> str:
        return self._ticket(url, partial(self._consent.give, "any size", url))

    def _ticket(self, url: str, answer: Callable[[], object]) -> str:
        """An address that records the answer and then leads back to `url`."""

        async def take(_: Request, __: str) -> Response:
            answer()
            return plain(303, "Going on.", ("Location", url))

        return self._tickets.issue(url, take)


def _question(
    request: ClientRequest, status: int, report: str, heading: str, text: str, choices: dict[str, str]
) -> Response:
    field = "Proxy-Status", f"artour; {report}"
    if not request.is_navigation:
        return plain(status, "\n".join([text, *(f"{what}: {url}" for what, url in choices.items())]), field)
    response = notice_page(
        status, "question.html", url=request.url, heading=heading, text=text, choices=choices
    )
    response.headers = response.headers.plus(field)
    return response
