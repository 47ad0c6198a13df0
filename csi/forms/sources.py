"""Finds the page that a submission came from, with no marker in the request."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from artour_core.browsing.form_checks import check_for
from artour_core.hypertext.forms.accounts import is_sign_in_url, signed_in
from artour_core.hypertext.forms.matching import Match, match
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.forms.secrets import Secret, secret_in
from artour_core.hypertext.forms.submissions import Submission, parse_or_opaque
from artour_core.hypertext.title import title_of
from csi.cache.private_cache import ShownPage
from csi.cache.shown_forms import PageCopy, ShownForms
from wire_protocol.forms import FormCheck
from wire_protocol.http import Request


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

    @property
    def url(self) -> str:
        return self.page.saved.url if self.page else ""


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
    request: Request, body: BinaryIO | None, shown: ShownForms, token_names: list[str]
) -> Source:
    # A link or a typed address has no form behind it, and its "?p=2" is no password.
    is_get = request.method == "GET"
    named, others = shown.named_by(request), [] if is_get else shown.beside(request)
    is_masked = (lambda name: False) if is_get else partial(shown.is_password_name, request.url)
    return await asyncio.to_thread(_examine, request, body, named, others, is_masked, token_names)


def _examine(
    request: Request,
    body: BinaryIO | None,
    named: list[PageCopy],
    others: list[PageCopy],
    is_masked: Callable[[str], bool],
    token_names: list[str],
) -> Source:
    submission = parse_or_opaque(request.method, request.url, request.headers.get("content-type"), body)
    best = _likeliest(named, submission, is_named=True)
    if not best or not best.found.same_query:
        best = _likeliest(others, submission, is_named=False) or best
    if not best:
        return Source(secret_in(submission, None, is_masked))
    (shown, data), page, found = best.copy, best.page, best.found
    if submission.kind == "query" and not found.is_whole:
        # It is a link to a form's action, or else a script has made it of the form's values.
        return Source(secret_in(found.submission, found.form, is_masked))
    # The reply to a POST cannot be fetched again to compare.
    facts = request.method, request.url, submission, shown.cookies, token_names
    check = check_for(page, *facts) if shown.method == "GET" else None
    is_outside = not (check.sign_in.signed_in if check else signed_in(page))
    return Source(
        secret_in(found.submission, found.form, is_masked),
        shown,
        data,
        title_of(data, shown.saved.headers.get("content-type")),
        check,
        is_outside,
        is_outside and is_sign_in_url(request.url) and is_sign_in_url(page.url),
    )


def _likeliest(copies: list[PageCopy], submission: Submission, *, is_named: bool) -> _Candidate | None:
    """The newest of equals. A page that the request does not name must have its very address as an action."""
    candidates = []
    for shown, data in copies if submission.kind != "opaque" else ():
        page = parse_page(data, shown.saved.headers.get("content-type"), shown.saved.url)
        if (found := match(page.forms, submission)) and (is_named or found.same_query):
            candidates.append(_Candidate((shown, data), page, found))
            if found.same_query and candidates[-1].agreement == len(found.form.hidden):
                break
    return max(candidates, key=lambda each: (each.found.same_query, each.agreement), default=None)
