"""What may use the link, and how much of it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from artour_core.browsing.sites import site_of_host
from csi.costs.block_lists import BlockLists
from csi.costs.browser_traffic import is_browser_traffic
from csi.costs.filter_rules import Use
from csi.link.link import Link, LinkDown
from csi.link.links import Links
from csi.profiles import MB
from csi.requests import ClientRequest
from csi.settings import CsiSettings, is_listed
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, split_url
from wire_protocol.messages import Hosts

_SYNC_ONLY = "The link is up only to send the queue."


@dataclass
class _Sync:
    is_running: bool = False
    is_for_queue_alone: bool = False


class CostPolicy:
    """The block lists, the budget and the profile's rules, which every part asks before it spends.

    The box has one, and each person a view of it that knows their allowance too.
    """

    def __init__(self, settings: CsiSettings, folder: Path, links: Links) -> None:
        self._settings, self._links = settings, links
        self.lists = BlockLists(settings, folder, links.note_block_lists)
        self.budget = links.budget
        self._sync = _Sync()
        self._person: str | None = None

    def for_person(self, key: str) -> "CostPolicy":
        view = copy.copy(self)
        view._person = key
        return view

    @property
    def warning(self) -> str:
        """What the user most needs to know of the limits now, if anything."""
        return self.why_spent(self._links.main) or self.budget.warning or self._links.networks.warning

    @contextmanager
    def syncing(self, *, is_for_queue_alone: bool) -> Iterator[None]:
        """Lets queued work go on a profile that holds it. A link that was raised only for that is closed to tabs."""
        self._sync.is_running, self._sync.is_for_queue_alone = True, is_for_queue_alone
        try:
            yield
        finally:
            self._sync.is_running = self._sync.is_for_queue_alone = False

    def why_blocked(self, host: str, page_site: str = "") -> str:
        """Empty if it is not. `page_site` is that of the page which embeds it, if it is an embed."""
        return self._why_listed(Use(host, page_site not in ("", site_of_host(host)), "", page_site))

    def answer(self, question: Hosts) -> Hosts:
        return Hosts([host for host in question.hosts if not self.why_blocked(host, question.page_site)])

    def is_barred_by_profile(self, host: str) -> bool:
        """True if the profile allows only other hosts. What is queued for this one waits for another profile."""
        allowed = self._links.profile.only_hosts
        return bool(allowed) and not is_listed(host, allowed) and not self._links.is_direct(host)

    def may_only_read_copy(self, request: ClientRequest) -> bool:
        """A profile keeps a host off the link, which what is saved does not need. A block list bars that too."""
        is_barred = request.method == "GET" and self.is_barred_by_profile(request.host)
        return is_barred and self.lists.list_against(_use_in(request)) is None

    def may_run_jobs(self, link: Link) -> bool:
        """A job may bring pages from any host."""
        return self.may_use(link) and not self._links.profile.only_hosts

    def awaited_by_jobs(self, link: Link) -> str:
        """What a job that has not run is waiting for, in words that follow "waiting for"."""
        if self.spent_limit(link) == "allowance":
            return "a larger allowance"
        if link is self._links.remote and self.budget.is_spent_for_queue:
            return "room in the budget"
        if self._links.mode == "offline" or link.state == "down":
            return "the link"
        if self._links.profile.only_hosts:
            return "another profile"
        return "its turn" if self.may_use(link) else "a sync"

    def may_use(self, link: Link) -> bool:
        """Whether queued work and jobs may go over this link now."""
        if link is self._links.remote and (self.budget.is_spent_for_queue or self.has_spent_allowance):
            return False
        return link is not self._links.main or not self._links.profile.hold_queue or self._sync.is_running

    def is_spent_on(self, link: Link) -> bool:
        """True if the link itself has stopped, for everybody."""
        return link is self._links.remote and self.budget.is_spent

    @property
    def has_spent_allowance(self) -> bool:
        return self._person is not None and self._links.allowances.room_bytes(self._person) <= 0

    def spent_limit(self, link: Link) -> Literal["allowance", "budget"] | None:
        """None if there is room for this person on this link."""
        if link is self._links.remote and self.has_spent_allowance:
            return "allowance"
        return "budget" if self.is_spent_on(link) else None

    def why_spent(self, link: Link) -> str:
        """Empty if nothing is."""
        if (limit := self.spent_limit(link)) == "allowance":
            return "Your allowance is spent. An administrator can raise it."
        return self.budget.warning if limit else ""

    def apply_limits(self) -> None:
        self._links.apply_limits()

    def allow_more(self, size: float, *, is_for_queue_too: bool) -> None:
        """The user's yes to going this far past the budget."""
        self.budget.allow_more(size, is_for_queue_too=is_for_queue_too)
        self._links.apply_limits()

    def max_bytes_on(self, link: Link) -> int:
        """The size above which a download asks first, or 0 if none does."""
        return round(self._links.profile.ask_above_mb * MB) if self._links.is_metered(link) else 0

    def check_live(self, link: Link) -> None:
        """Raises LinkDown if requests that the browser waits for must do without this link."""
        if self._sync.is_for_queue_alone and link is self._links.main:
            raise LinkDown(_SYNC_ONLY)

    def check_host(self, host: str) -> None:
        """Raises FetchError if the host is blocked, and counts that."""
        if reason := self._why_listed(Use(host)):
            self.lists.blocked_requests += 1
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, reason, sent=False)

    def refuse(self, request: ClientRequest) -> str:
        """Why this request is blocked, which is counted, or "" if it is not."""
        reason = self._why_listed(_use_in(request)) or self._why_not_for_the_browser(request)
        self.lists.blocked_requests += bool(reason)
        return reason

    def _why_listed(self, use: Use) -> str:
        host = use.host
        if self.is_barred_by_profile(host):
            return f"{host} is not among the hosts that the profile {self._links.profile_name} allows."
        found = self.lists.list_against(use)
        return "" if found is None else f"{host} is on your block list {found.file_name}."

    def _why_not_for_the_browser(self, request: ClientRequest) -> str:
        profile = self._links.profile
        if not (profile.metered and profile.block_browser_traffic and is_browser_traffic(request)):
            return ""
        is_excepted = is_listed(request.host, tuple(self._settings.never_block))
        return "" if is_excepted else "The browser's updates and telemetry are blocked on a metered link."


def _use_in(request: ClientRequest) -> Use:
    """A page that the user goes to is no third party, wherever the link was."""
    if request.is_navigation or request.initiator is None:
        return Use(request.host, False, split_url(request.url)[2], request.host)
    page_host = request.headers.get("referer").partition("://")[2].partition("/")[0].partition(":")[0]
    return Use(request.host, True, split_url(request.url)[2], page_host or request.initiator)
