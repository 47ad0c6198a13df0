"""Looks at a delayed request's page as it is now, and decides whether the request may go, and with which values.

Some sites make a page for each new mail or draft, and redirect to it. If that page is gone or has been used, the
address that led there is asked for a new one, provided that each answer is a new page that reads the same.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from artour_core.browsing.form_checks import sign_in_cookies, split_digests, visible_defaults
from artour_core.hypertext.forms.matching import Match
from artour_core.hypertext.forms.submissions import Submission
from artour_core.hypertext.text import text_in
from ssi.forms.changes import Changes, changed_fields, find_form, lasting
from ssi.forms.hops import Hops, Landing
from ssi.forms.renewals import Evidence, Renewals, Values, offered_values, submitted_values
from ssi.forms.sign_ins import sign_in_objection
from wire_protocol.failures import FailureKind
from wire_protocol.forms import FormCheck, Verdict
from wire_protocol.http import FetchError, close_body

# A colleague's save may fall between two loads, but hardly between each pair of three.
_LOADS = 3
_TRY_LATER = frozenset({408, 429, 502, 503, 504})
_CHANGED = (
    "Not sent: the values on the site have changed since your copy, perhaps by an earlier form of yours."
)
_GONE = "Not sent: the form is no longer on its page. What it edits may have been deleted or locked."
_USED = (
    "Not sent: your copy of the page had been used before, and this might overwrite what was saved then. "
    "Edit puts your values into the site's new form."
)
_FILES_GONE = (
    "Not sent: the site no longer has the page to which you uploaded a file while there was a link. "
    "Sent anyway, it goes without that file."
)


@dataclass(slots=True)
class Review:
    """The page as it was last loaded, and what follows from it."""

    landing: Landing
    objection: Verdict | None = None
    is_found: bool = False
    """Whether the page still has the form, or for a script's write its tokens."""
    renewals: Renewals = field(default_factory=Renewals)

    @property
    def is_final(self) -> bool:
        """Whether another page could do no better, since the request may go or else waits for a sign-in."""
        return self.objection.state == "needs-sign-in" if self.objection else self.is_found


@dataclass(frozen=True, slots=True)
class _Load:
    landing: Landing
    found: Match | None
    values: Values


class Reviewer:
    """Reviews one request. A page that served once may be gone or used up, so its lead-in is asked for a new one."""

    def __init__(self, hops: Hops, submission: Submission, check: FormCheck) -> None:
        self._hops, self._submission, self._check = hops, submission, check
        self._submitted = submitted_values(submission, check)
        self._page_url = check.page_url or submission.url
        self._cookies = hops.cookies_for(self._page_url)

    async def review(self) -> Review:
        """Raises FetchError, as not sent, if the page cannot be had now."""
        check = self._check
        if check.lead_in and check.page_use == "new":
            return await self._review_new_page() or await self._review(self._page_url)
        own = await self._review(self._page_url)
        may_start_afresh = check.lead_in and (check.page_use != "same" or check.despite_conflict)
        if may_start_afresh and not own.is_final and (new := await self._review_new_page()):
            await close_body(own.landing.response.body)
            return new
        return own

    async def _review_new_page(self) -> Review | None:
        review = await self._review(self._check.lead_in, must_be_new=True)
        if review.is_final:
            return review
        await close_body(review.landing.response.body)
        return None

    async def _review(self, url: str, *, must_be_new: bool = False) -> Review:
        loads = [first := await self._load(url)]
        evidence = Evidence(self._submitted, first.values, self._check)
        if (objection := self._objection_to(first)) or not self._has_form(first):
            return Review(first.landing, objection, self._has_form(first), evidence.renewals(first.values))
        changes = self._changes_in(first)
        if page := first.landing.page:
            is_new_sign_in = self._has_new_cookies and not changes
            evidence.note_page(page, first.values, self._hops.cookies_for(url), is_new_sign_in=is_new_sign_in)
        if not (must_be_new or evidence.in_doubt or changes):
            return Review(first.landing, None, True, evidence.renewals(first.values))

        # Further loads show which values change by themselves.
        while len(loads) == 1 or (len(loads) < _LOADS and not _are_alike(*loads)):
            await close_body(loads[-1].landing.response.body)
            loads.append(last := await self._load(url))
            if (objection := self._objection_to(last)) or not self._has_form(last):
                return Review(last.landing, objection)
        read_alike = await asyncio.to_thread(_read_alike, loads)
        if must_be_new and not (read_alike and len({each.landing.request.url for each in loads}) == _LOADS):
            return Review(last.landing)
        changes = lasting(self._changes_in(last), [each.found.form for each in loads if each.found])
        if changes and not self._check.despite_conflict:
            conflict = Verdict("conflict", _CHANGED, checked=True, theirs=tuple(changes.items()))
            return Review(last.landing, conflict, True)
        evidence.note_loads([each.values for each in loads], read_alike=read_alike)
        if self._check.page_use == "new" and evidence.has_stale_id and not self._check.despite_conflict:
            return Review(last.landing, Verdict("conflict", _USED, checked=True), True)
        if evidence.may_have_token_in_doubt:
            await self._ask_as_stranger(url, evidence, last.values)
        return Review(last.landing, None, True, evidence.renewals(last.values))

    @property
    def _has_new_cookies(self) -> bool:
        return not set(split_digests(self._check.sign_in.cookies)) <= set(sign_in_cookies(self._cookies))

    def _changes_in(self, load: _Load) -> Changes:
        return changed_fields(load.found, self._check, date.today()) if load.found else {}

    def _has_form(self, load: _Load) -> bool:
        return bool(load.values if self._check.is_scripts else load.found)

    def _objection_to(self, load: _Load) -> Verdict | None:
        check, landing = self._check, load.landing
        if (status := landing.response.status) >= 500 and not check.despite_conflict:
            note = f"Not sent: the form's page gave an error (status {status}), so it could not be checked."
            return Verdict("failed", note)
        cookies_left = self._hops.cookies_for(self._page_url)
        if objection := sign_in_objection(check, landing, self._has_form(load), self._cookies, cookies_left):
            return objection
        if check.is_scripts or check.despite_conflict:
            return None
        if check.page_use == "same" and (not load.found or landing.request.url != self._page_url):
            return Verdict("conflict", _FILES_GONE, checked=True)
        return None if load.found else Verdict("conflict", _GONE, checked=True)

    async def _ask_as_stranger(self, url: str, evidence: Evidence, offered: Values) -> None:
        with suppress(FetchError):
            landing = await self._hops.as_stranger().load(url)
            await close_body(landing.response.body)
            if landing.page:
                evidence.note_strangers_page(landing.page, offered)

    async def _load(self, url: str) -> _Load:
        landing = await self._hops.load(url)
        if (status := landing.response.status) in _TRY_LATER:
            await close_body(landing.response.body)
            raise FetchError(
                FailureKind.DESTINATION_UNAVAILABLE, f"The form's page gave status {status}.", sent=False
            )
        check, submission = self._check, self._submission
        found = (
            None if check.is_scripts else await asyncio.to_thread(find_form, landing.page, submission, check)
        )
        cookies = self._hops.cookies_for(landing.request.url)
        return _Load(landing, found, offered_values(landing.page, found, submission.url, check, cookies))


def _are_alike(one: _Load, other: _Load) -> bool:
    defaults = [visible_defaults(each.found.form) if each.found else {} for each in (one, other)]
    return one.values == other.values and defaults[0] == defaults[1]


def _read_alike(loads: list[_Load]) -> bool:
    """Whether the pages differ only in their own values and the time, as blanks do and records do not."""
    readings = set()
    for load in loads:
        if page := load.landing.page:
            own = {
                value for at, value in load.values.items() if any(e.values.get(at) != value for e in loads)
            }
            words = re.findall(
                r"[\w-]+", re.sub(r"\d+(:\d\d)+|\d+\.\d+ ?(m?s|sec\w*)\b", "", text_in(page.document))
            )
            pictures = [(each.attr("src") or "").partition("?")[0] for each in page.document.select("img")]
            readings.add((*(word for word in words if word not in own), *pictures))
    return len(readings) == 1
