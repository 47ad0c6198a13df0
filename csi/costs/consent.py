"""What the user has lately agreed to spend, beyond what the policy allows unasked."""

import time
from typing import Literal

from cachetools import LRUCache

from csi.costs.policy import CostPolicy
from csi.link.link import Link, LinkDown
from csi.requests import ClientRequest

type Answer = Literal["any size", "do without"]

_ANSWERS = 1000


class Consent:
    """The user's answers to questions about what a request may cost, each for a while."""

    def __init__(self, policy: CostPolicy) -> None:
        self._policy = policy
        self._until: LRUCache[tuple[Answer, str], float] = LRUCache(_ANSWERS)

    def give(self, answer: Answer, url: str, lasts_s: float) -> None:
        self._until[answer, url] = time.monotonic() + lasts_s

    def has(self, answer: Answer, url: str) -> bool:
        return self._until.get((answer, url), 0) > time.monotonic()

    def max_bytes_for(self, request: ClientRequest, link: Link) -> int:
        """A page's own requests are never limited: nobody would see the question, and the page would break."""
        is_limited = (
            request.method == "GET" and request.is_users_own and not self.has("any size", request.url)
        )
        return self._policy.max_bytes_on(link) if is_limited else 0

    def admit(self, host: str, link: Link) -> None:
        """Raises FetchError if something that cannot be asked about may not use the link."""
        self._policy.check_host(host)
        if self._policy.is_spent_on(link):
            raise LinkDown(self._policy.budget.warning)
        self._policy.check_live(link)
