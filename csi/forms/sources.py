"""Finds the page that a submission came from, with no marker in the request.

It goes by the form's address, field names, hidden values and the button that was pressed. Each copy of a recent
page with forms stays in memory, so a form in an old tab is compared with what that tab showed.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from artour_core.browsing.calls import Call
from artour_core.browsing.form_checks import check_for, sign_in_of
from artour_core.browsing.sites import site_of
from artour_core.browsing.tokens import lifted_tokens
from artour_core.hypertext.forms.accounts import is_sign_in_url, signed_in
from artour_core.hypertext.forms.json_bodies import with_strings_as_fields
from artour_core.hypertext.forms.matching import Match, match
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.forms.secrets import Secret, secret_in
from artour_core.hypertext.forms.submissions import Submission, parse_or_opaque
from artour_core.hypertext.title import title_of
from csi.cache.private_cache import ShownPage
from csi.cache.shown_forms import PageCopy, ShownForms
from csi.forms.labels import Labels
from csi.forms.subjects import awaits_text, is_upload, subject_of, tie_of
from csi.queue.entries import Subject, Typed
from csi.requests import ClientRequest
from wire_protocol.forms import FormCheck


@dataclass
class Source:
    """What is known of where a submission came from."""

    secret: Secret | None
    page: ShownPage | None = None
    data: bytes = b""
    title: str = ""
    check: FormCheck | None = None
    is_outside: bool = False
    """Its page is known, and does not offer to sign out."""
    is_sign_in_step: bool = False
    """Such as the user's name, which many sites ask for before the password."""
    subject: Subject | None = None
    """Every write has one."""
    carried: frozenset[str] = frozenset()
    """Its short values and the steps of its address, among which are any ids that its page gave it."""
    tie: str = ""
    """For a script's upload, the id that it shares with a form that is still to be sent."""
    needs_reply: bool = False
    """It is a script's upload with no such id, so its form can learn of the file only from the site's reply."""
    typed: Typed | None = None

    @property
    def url(self) -> str:
        return self.page.saved.url if self.page else ""


class _Pages(NamedTuple):
    """Where a submission may come from: its referrer, other pages with forms, and for a script any page."""

    named: list[PageCopy]
    others: list[PageCopy]
    behind: list[PageCopy]


@dataclass(frozen=True)
class _Candidate:
    copy: PageCopy
    page: Page
    found: Match

    @property
    def agreement(self) -> int:
        """Tokens and edit guards tell apart two copies of one page."""
        return sum(map(self.found.agrees_on, self.found.form.hidden))


async def source_of(
    request: ClientRequest, body: BinaryIO | None, shown: ShownForms, token_names: list[str]
) -> Source:
    # A link or a typed address has no form behind it, and its "?p=2" is no password.
    is_get = request.method == "GET"
    pages = _Pages(
        shown.named_by(request),
        [] if is_get else shown.beside(request),
        [] if is_get or request.wants_page else shown.behind(request),
    )
    is_masked = (lambda name: False) if is_get else partial(shown.is_password_name, request.url)
    return await asyncio.to_thread(_examine, request, body, pages, is_masked, token_names)


def _examine(
    request: ClientRequest,
    body: BinaryIO | None,
    pages: _Pages,
    is_masked: Callable[[str], bool],
    token_names: list[str],
) -> Source:
    submission = parse_or_opaque(request.method, request.url, request.headers.get("content-type"), body)
    best = _likeliest(pages.named, submission, is_named=True)
    if not best or not best.found.same_query:
        best = _likeliest(pages.others, submission, is_named=False) or best
    found = best.found if best else None
    call = Call(found.submission if found else submission, request.headers, time.time())
    secret = secret_in(call.submission, found.form if found else None, is_masked)
    if submission.kind == "query":
        # One that is not whole is a link to a form's action, or else a script has made it of the form's values.
        if not best or not best.found.is_whole:
            return Source(secret)
        return _on_page(secret, best.copy, _typed_in(call.submission, found))
    source = _upload_source(secret, call, pages.behind)
    if not source and best:
        source = _form_source(secret, request, best, call, token_names)
    source = source or _script_source(secret, call, pages.behind)
    if not source.tie and not found and pages.behind:
        source.needs_reply = is_upload(call) and awaits_text(call, _parsed(pages.behind[0]))
    is_unseen = bool(source.tie) or (request.purpose == "frame" and _has_long_text(found))
    source.subject = subject_of(
        call,
        None if source.tie else found,
        source.url,
        is_scripts=not request.wants_page,
        with_content=is_unseen,
    )
    source.typed = _typed_in(call.submission, found)
    source.carried = frozenset(
        [*call.steps, *(value for _, value in call.in_query + call.values if len(value) < 200)]
    )
    return source


def _typed_in(submission: Submission, found: Match | None) -> Typed | None:
    editable, labels = with_strings_as_fields(submission), Labels(found.form) if found else Labels()
    return None if editable.kind == "opaque" else labels.typed_in(editable)


def _has_long_text(found: Match | None) -> bool:
    """Nobody means to send the same letter twice, as they may mean to press the same lone button."""
    return found is not None and any(control.kind == "textarea" for control in found.form.controls)


def _on_page(secret: Secret | None, copy: PageCopy, typed: Typed | None = None) -> Source:
    shown, data = copy
    return Source(secret, shown, data, title_of(data, shown.saved.headers.get("content-type")), typed=typed)


def _form_source(
    secret: Secret | None, request: ClientRequest, best: _Candidate, call: Call, token_names: list[str]
) -> Source:
    source, shown, page = _on_page(secret, best.copy), best.copy[0], best.page
    # The reply to a POST cannot be fetched again to compare.
    if shown.method == "GET":
        source.check = check_for(
            page, request.method, request.url, call.submission, shown.cookies, token_names
        )
    if source.check and not request.wants_page:
        added = [each for each in call.in_query + call.values if each[0] not in best.found.form.names]
        source.check = replace(source.check, lifted=lifted_tokens(request.headers, added, page.text))
    source.is_outside = not (source.check.sign_in.signed_in if source.check else signed_in(page))
    source.is_sign_in_step = source.is_outside and is_sign_in_url(request.url) and is_sign_in_url(page.url)
    return source


def _upload_source(secret: Secret | None, call: Call, behind: list[PageCopy]) -> Source | None:
    for copy in behind if any(field.filename for field in call.submission.fields) else ():
        page = _parsed(copy)
        if tie := tie_of(call, page):
            source = _on_page(secret, copy)
            source.tie, source.check = tie, _script_check(call, copy[0], page)
            return source
    return None


def _script_source(secret: Secret | None, call: Call, behind: list[PageCopy]) -> Source:
    """The page that a script took its tokens from, or else the one that it most likely runs in."""
    for copy in behind:
        if check := _script_check(call, copy[0], _parsed(copy)):
            source = _on_page(secret, copy)
            source.check = check
            return source
    return _on_page(secret, behind[0]) if behind else Source(secret)


def _script_check(call: Call, shown: ShownPage, page: Page) -> FormCheck | None:
    lifted = lifted_tokens(call.headers, call.in_query + call.values, page.text)
    if not lifted or shown.method != "GET" or site_of(page.url) != site_of(call.submission.url):
        return None
    return FormCheck(page.url, sign_in=sign_in_of(page, shown.cookies), is_scripts=True, lifted=lifted)


def _parsed(copy: PageCopy) -> Page:
    shown, data = copy
    return parse_page(data, shown.saved.headers.get("content-type"), shown.saved.url)


def _likeliest(copies: list[PageCopy], submission: Submission, *, is_named: bool) -> _Candidate | None:
    """The newest of equals. A page that the request does not name must have its very address as an action."""
    candidates = []
    for copy in copies if submission.kind != "opaque" else ():
        page = _parsed(copy)
        if (found := match(page.forms, submission)) and (is_named or found.same_query):
            candidates.append(_Candidate(copy, page, found))
            if found.same_query and candidates[-1].agreement == len(found.form.hidden):
                break
    return max(candidates, key=lambda each: (each.found.same_query, each.agreement), default=None)
