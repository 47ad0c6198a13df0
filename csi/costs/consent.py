"""What one person has lately agreed to spend beyond what the policy allows unasked, and what awaits their answer."""

import asyncio
import time
from typing import Literal

from cachetools import LRUCache, TTLCache

from csi.costs.policy import CostPolicy
from csi.events import Events
from csi.link.link import Link, LinkDown
from csi.requests import ClientRequest
from csi.settings import OWN_HOST

type Answer = Literal["any size", "do without"]

QUESTION_LASTS_S = 600
_ANSWERS = 1000
_QUESTIONS = 20
_LASTS_S: dict[Answer, float] = {"any size": 3600, "do without": 5}


class Consent:
    """The user's answers to questions about what a request may cost, each for a while."""

    def __init__(self, policy: CostPolicy, events: Events) -> None:
        self._policy, self._events = policy, events
        self._until: LRUCache[tuple[Answer, str], float] = LRUCache(_ANSWERS)
        self.questions: TTLCache[str, str] = TTLCache(_QUESTIONS, QUESTION_LASTS_S)
        """By URL, what has been stopped for its size where no page could ask."""
        self._answered = asyncio.Event()

    def ask(self, url: str, text: str) -> None:
        if url not in self.questions:
            self._events.publish("budget", text=f"{text} See {OWN_HOST}/meter/")
        self.questions[url] = text

    def give(self, answer: Answer, url: str) -> None:
        self._until[answer, url] = time.monotonic() + _LASTS_S[answer]
        self.questions.pop(url, None)
        self._policy.apply_limits()
        self._answered.set()
        self._events.publish("retry")

    def has(self, answer: Answer, url: str) -> bool:
        return self._until.get((answer, url), 0) > time.monotonic()

    async def answer_about(self, url: str) -> bool:
        """Waits for as long as the question is open, and returns whether the answer was yes."""
        while url in self.questions:
            self._answered.clear()
            await asyncio.wait([waiting := asyncio.create_task(self._answered.wait())], timeout=5)
            waiting.cancel()
        return self.has("any size", url)

    def limit_for(self, url: str, link: Link) -> int:
        """The size above which what comes from this address, or goes to it, asks. Zero if nothing does."""
        return 0 if self.has("any size", url) else self._policy.max_bytes_on(link)

    def max_bytes_for(self, request: ClientRequest, link: Link) -> int:
        """For one response. What a page asks for by itself is limited as a whole, by `PageLoads`."""
        return self.limit_for(request.url, link) if request.method == "GET" and request.is_users_own else 0

    def admit(self, host: str, link: Link) -> None:
        """Raises FetchError if something that cannot be asked about may not use the link."""
        self._policy.check_host(host)
        self.check_room(link)
        self._policy.check_live(link)

    def check_room(self, link: Link) -> None:
        """Raises LinkDown if the budget or this person's allowance is spent."""
        if cause := self._policy.why_spent(link):
            error = LinkDown(cause)
            error.sent = False
            raise error
