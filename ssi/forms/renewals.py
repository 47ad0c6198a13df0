"""Which of a delayed request's values are out of date, and which of those may take the page's present ones.

A token and a guard against lost edits look alike, and a new value in a guard would let the request overwrite a
colleague's work. So a value is renewed only on evidence that it does not belong to the record:

- it is named as tokens are, or the page also has it in its sign-out control, a `meta` element or a cookie for tokens;
- it is new on each of several loads, though nothing that the user sees has changed;
- a visitor with no cookies is given another one under the same name.

A clock is new on each load too, but sites compare it with a record's last change, so it is never renewed.

Several loads are three. A value that is only called a token is renewed once the user has signed in anew. Nothing
named like a version, a revision or a lock is renewed, unless it also has a token's name.
"""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from artour_core.browsing.cookies import cookie_pairs
from artour_core.browsing.tokens import (
    MIN_TOKEN_CHARS,
    is_guard_name,
    is_id_name,
    is_token_name,
    may_be_renewed_from_cookie,
    present_value,
    tells_time,
)
from artour_core.hypertext.forms.accounts import is_sign_out_url
from artour_core.hypertext.forms.matching import Match
from artour_core.hypertext.forms.pages import Form, Page
from artour_core.hypertext.forms.submissions import Submission, parse_submission
from wire_protocol.forms import FormCheck
from wire_protocol.http import Headers, origin_of

# The site's time zone is unknown.
_CLOCK_SLACK_S = 15 * 3600


class Place(NamedTuple):
    """Where a request has a value: a named field, a step of its path, or wherever a script put it."""

    kind: str
    name: str


type Values = dict[Place, str]


@dataclass(frozen=True)
class Renewals:
    """New values, and the old ones that they replace."""

    new: Values = field(default_factory=dict)
    old: Values = field(default_factory=dict)

    @property
    def by_value(self) -> dict[str, str]:
        return {self.old[place]: value for place, value in self.new.items() if self.old[place]}

    def in_fields(self, submission: Submission, *, is_upload: bool = False) -> Submission:
        """An upload has the form's values under names of its own, so there they are known by value."""
        by_value = self.by_value if is_upload else self._lifted
        values = {each.name: by_value[each.value] for each in submission.fields if each.value in by_value}
        named = {place.name: value for place, value in self.new.items() if place.kind == "field"}
        return submission.with_values(values if is_upload else values | named)

    def in_url(self, url: str, *, is_upload: bool = False) -> str:
        query = parse_submission("GET", url)
        if (renewed := self.in_fields(query, is_upload=is_upload)).fields != query.fields:
            url = renewed.url
        steps = {self.old[place]: value for place, value in self.new.items() if place.kind == "step"}
        steps = self.by_value if is_upload else steps
        path, mark, rest = url.partition("?")
        return "/".join(steps.get(step, step) for step in path.split("/")) + mark + rest

    def in_headers(self, headers: Headers) -> Headers:
        """A token may follow a scheme, such as "Bearer". The referrer and the cookies are not the script's."""
        by_value = {
            old: new
            for old, new in self.by_value.items()
            if len(old) >= MIN_TOKEN_CHARS and new.isprintable()
        }

        def renewed(text: str) -> str:
            scheme, space, value = text.rpartition(" ")
            return scheme + space + by_value.get(value, value)

        return Headers(
            (name, text if name.lower().startswith("if-") else renewed(text)) for name, text in headers
        )

    @property
    def _lifted(self) -> dict[str, str]:
        return {self.old[place]: value for place, value in self.new.items() if place.kind == "lifted"}


def submitted_values(submission: Submission, check: FormCheck) -> Values:
    named = parse_submission("GET", submission.url).values | submission.values
    values = {Place("field", name): each[0] for name, each in named.items() if len(set(each)) == 1}
    return (
        values | _steps(submission.url) | {Place("lifted", each.place): each.value for each in check.lifted}
    )


def offered_values(
    page: Page | None, found: Match | None, url: str, check: FormCheck, cookies: str
) -> Values:
    """What the page would now have a request to `url` carry."""
    values: Values = {}
    if found:
        action = found.form.target(found.button)[1]
        values = _fields(found.form, action) | (_steps(action) if action.count("/") == url.count("/") else {})
    elif page and not check.is_scripts:
        # When the user sends a form that is gone, another form for that origin may have the session's token.
        for form in page.forms:
            if form.action.startswith(origin_of(url) + "/"):
                values |= {
                    at: each for at, each in _fields(form, form.action).items() if _is_hinted(at, check)
                }
    for lifted in check.lifted:
        if value := present_value(lifted, page.text if page else "", cookies):
            values[Place("lifted", lifted.place)] = value
    return values


class Evidence:
    """Gathers the places whose values may be renewed, as a review goes on."""

    def __init__(self, submitted: Values, offered: Values, check: FormCheck) -> None:
        self._submitted, self._check = submitted, check
        stale = {place for place in offered if submitted.get(place, offered[place]) != offered[place]}
        self._proven = {place for place in stale if _is_hinted(place, check)}
        self.in_doubt = {
            place
            for place in stale - self._proven
            if submitted[place] and offered[place] and not self._may_guard(place, offered[place])
        }
        """Stale values that are neither known to be tokens nor taken for guards."""

    def note_page(self, page: Page, offered: Values, cookies: str, *, is_new_sign_in: bool) -> None:
        """Takes what belongs to the whole session. After a new sign-in, anything called a token is taken for that."""
        in_cookies = {unquote(value): name for name, value in cookie_pairs(cookies)}
        self._prove(
            place
            for place in self.in_doubt
            if len(value := offered[place]) >= MIN_TOKEN_CHARS
            and value in in_cookies
            and may_be_renewed_from_cookie(self._names_of(place), in_cookies[value])
        )
        shared = {
            each.attr("content") or ""
            for each in page.document.select("meta[name*=token i], meta[name*=srf i]")
        }
        for link in page.document.select("a[href]"):
            if is_sign_out_url(address := link.attr("href") or ""):
                shared |= {each.value or "" for each in parse_submission("GET", address).fields}
        for form in page.forms:
            shared |= set(form.hidden.values()) if is_sign_out_url(form.action) else set()
        self._prove(
            place
            for place in self.in_doubt
            if (len(offered[place]) >= MIN_TOKEN_CHARS and offered[place] in shared)
            or (is_new_sign_in and "token" in self._names_of(place).lower())
        )

    def note_loads(self, loads: list[Values], *, read_alike: bool) -> None:
        """Takes what was new each time.

        A new id is of a new blank only if the pages `read_alike`, and otherwise of another record. A script's writes
        share their page's ids, so each cannot be given its own.
        """
        may_take_ids = read_alike and not self._check.is_scripts
        if self._check.page_use != "same":
            self._prove(
                place
                for place in self.in_doubt
                if len({each.get(place) for each in loads} - {None}) == len(loads)
                and (may_take_ids or not self._is_id(place))
            )

    @property
    def has_stale_id(self) -> bool:
        return any(map(self._is_id, self.in_doubt))

    @property
    def may_have_token_in_doubt(self) -> bool:
        return any(len(self._submitted[place]) >= MIN_TOKEN_CHARS for place in self.in_doubt)

    def note_strangers_page(self, page: Page, offered: Values) -> None:
        """Takes what differs for a visitor with no cookies, who is often shown the sign-in form."""
        theirs = {place: each for form in page.forms for place, each in _fields(form, form.action).items()}
        theirs |= {
            Place("lifted", each.place): present_value(each, page.text, "") or ""
            for each in self._check.lifted
        }
        self._prove(
            place
            for place in self.in_doubt
            if len(theirs.get(place, "")) == len(offered[place]) >= MIN_TOKEN_CHARS
            and theirs[place] not in (offered[place], self._submitted[place])
            and not self._is_id(place)
        )

    def renewals(self, offered: Values) -> Renewals:
        return Renewals(
            {place: offered[place] for place in self._proven if place in offered}, self._submitted
        )

    def _prove(self, places: Iterable[Place]) -> None:
        self._proven |= set(places)
        self.in_doubt -= self._proven

    def _is_id(self, place: Place) -> bool:
        return place.kind == "step" or is_id_name(self._names_of(place)) or self._submitted[place].isdigit()

    def _may_guard(self, place: Place, value: str) -> bool:
        is_clock = tells_time(value, time.time(), _CLOCK_SLACK_S) and not re.search("[a-zA-SU-Y]", value)
        return is_clock or is_guard_name(self._names_of(place))

    def _names_of(self, place: Place) -> str:
        return next((each.name for each in self._check.lifted if place == ("lifted", each.place)), place.name)


def _is_hinted(place: Place, check: FormCheck) -> bool:
    for lifted in check.lifted:
        if place == ("lifted", lifted.place):
            is_header_token = lifted.is_in_header and re.search("(?i)token|authorization", lifted.name)
            return (
                lifted.is_from_cookie or bool(is_header_token) or any(map(is_token_name, lifted.name.split()))
            )
    return place.kind == "field" and (is_token_name(place.name) or place.name in check.token_names)


def _fields(form: Form, action: str) -> Values:
    in_action = {name: values[0] for name, values in parse_submission("GET", action).values.items() if values}
    shown = {control.name for control in form.controls if control.visible}
    return {
        Place("field", name): each for name, each in (in_action | form.hidden).items() if name not in shown
    }


def _steps(url: str) -> Values:
    return {Place("step", str(at)): step for at, step in enumerate(urlsplit(url).path.split("/"))}
