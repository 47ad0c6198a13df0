"""Looks for evidence that a site took a write to which it made no objection that could be read.

A refusal may be in any language and have no markup. But it leaves the site as it was, and looking again costs the link
nothing. Where there is no evidence either way, the note says so, and quotes what is new in the reply.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from artour_core.browsing.records import gist_of
from artour_core.hypertext.forms.json_bodies import with_strings_as_fields
from artour_core.hypertext.forms.matching import match
from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.pages import CHOICES, Page
from artour_core.hypertext.forms.remarks import Remarks, is_short_complaint, is_thanks
from artour_core.hypertext.forms.submissions import Submission
from artour_core.hypertext.text import text_in
from ssi.forms.hops import Hops, Landing
from ssi.forms.outcomes import LOOK_FIRST, READS_LIKE_ERROR
from ssi.forms.records import Record
from wire_protocol.forms import UNCONFIRMED, Outcome
from wire_protocol.http import FetchError, close_body

type _Finding = tuple[Outcome, str]
type _Texts = dict[str, tuple[str, ...]]

_DELIVERED: _Finding = "done", "Delivered."
_UNCHANGED: _Finding = (
    "unknown",
    f"The site made no complaint, but it still shows the old values. {LOOK_FIRST}",
)
_SHOWN_ONCE = (
    f"The site led back to the form with your text still in it, as it does after a refusal. {LOOK_FIRST}"
)
_UNCONFIRMED = f"{UNCONFIRMED}. The site's answer does not show whether it was accepted."
_EDIT = re.compile(r"(^|_)(edit|change|update|modify|settings|preferences)(_|$)")
_MIN_TYPED_CHARS = 4
_TYPED_WORDS = 6
_NOTICE_LINES = 3
_NOTICE_CHARS = 200


@dataclass(frozen=True, slots=True)
class Before:
    """What the site showed just before the write."""

    page: Page | None = None
    record: Record | None = None


async def weigh(
    hops: Hops, method: str, landing: Landing, submission: Submission | None, remarks: Remarks, before: Before
) -> _Finding:
    """The state, and a note to which the remarks are still to be added."""
    if remarks.confirms:
        return _DELIVERED
    # A site that thanks its user and shows no change may be keeping it for a moderator.
    unchanged: _Finding = ("done", _UNCONFIRMED) if any(map(is_thanks, remarks.others)) else _UNCHANGED
    # Only a reply with words can be a refusal that was not understood.
    if before.record and landing.response.status == 200:
        has_changed = await before.record.has_changed(landing.text)
        if has_changed is not None:
            return _DELIVERED if has_changed else unchanged
    reply = await asyncio.to_thread(_Reply, method, landing, submission, before.page)
    if submission and before.page and (finding := await _look_again(hops, reply, submission, before.page)):
        return unchanged if finding is _UNCHANGED else finding
    if reply.shows_typed:
        return _DELIVERED

    def quoting(lines: tuple[str, ...]) -> str:
        return "" if remarks.others else Remarks((), lines[:_NOTICE_LINES]).quoted

    complaints = tuple(filter(is_short_complaint, reply.new_lines))
    if complaints and before.page and not reply.has_led_on:
        return "unknown", READS_LIKE_ERROR + quoting(complaints)
    # A site says yes by leading on, and an API by its status, unless either has words that might say no.
    is_plain = (reply.has_led_on or reply.is_data) and not remarks.others
    if is_plain or landing.response.status == 201 or any(map(is_thanks, remarks.others or reply.new_lines)):
        return _DELIVERED
    return "done", _UNCONFIRMED + quoting(reply.new_lines)


class _Reply:
    """Where a write ended, set against what was typed and against the form's page."""

    def __init__(
        self, method: str, landing: Landing, submission: Submission | None, own_page: Page | None
    ) -> None:
        page, is_redirected = landing.page, landing.request.method != method
        self.page = page
        self.is_back = bool(is_redirected and page and own_page and page.url == own_page.url)
        self.has_led_on = is_redirected and not self.is_back
        is_for_script = not is_redirected and not landing.request.headers.get("accept").startswith(
            "text/html"
        )
        is_piece = not page or (is_for_script and not page.document.select_one("title"))
        # A piece of a page that has a form in it may be the write's own, come back.
        has_form = "<form" in (page.text if page else landing.text)
        self.is_data = is_piece and not has_form
        text = text_in(page.document) if page else ""
        old = set(text_in(own_page.document).splitlines() if own_page else ())
        self.new_lines = tuple(
            each for each in text.splitlines() if each not in old and len(each) < _NOTICE_CHARS
        )
        self._typed = _typed_in(submission, own_page) if submission else []
        self.shows_typed = self.has_typed(text or landing.text)

    @property
    def only_thanks(self) -> bool:
        return len(self.new_lines) <= _NOTICE_LINES and any(map(is_thanks, self.new_lines))

    def has_typed(self, text: str) -> bool:
        words = _words_in(text)
        return any(each in words for each in self._typed)


async def _look_again(hops: Hops, reply: _Reply, submission: Submission, own_page: Page) -> _Finding | None:
    """Loads the form's page once more, if what it then shows could tell."""
    before, sent = _texts_in(own_page, submission), submission.values
    typed = [name for name, values in before.items() if _differ(values, sent[name])]
    is_edit = _is_for_editing(own_page.url, submission) and any(any(before[name]) for name in typed)
    shown = _texts_in(reply.page, submission) if reply.page and reply.is_back else {}
    # Many sites refuse a form by showing it once more with the text in it. A saved edit would stay.
    echoed = [name for name in typed if any(shown.get(name, ())) and list(shown[name]) == sent[name]]
    is_settled = reply.shows_typed or reply.only_thanks or (reply.has_led_on and not is_edit)
    if not echoed and (is_settled or not typed):
        return None
    with suppress(FetchError):
        again = await hops.load(own_page.url)
        await close_body(again.response.body)
        if not again.page or not (now := await asyncio.to_thread(_texts_in, again.page, submission)):
            return None
        changed = [name for name in echoed or typed if now.get(name) != before[name]]
        if any(echoed or not _differ(now.get(name, ()), sent[name]) for name in changed):
            return _DELIVERED
        if reply.has_typed(await asyncio.to_thread(text_in, again.page.document)):
            return _DELIVERED
        if echoed:
            return "unknown", _SHOWN_ONCE
        if is_edit and not changed and not again.may_be_stale:
            return _UNCHANGED
    return None


def _typed_in(submission: Submission, own_page: Page | None) -> list[str]:
    """The start of each value that the form's page did not have."""
    known = f"{_words_in(own_page.text)} {_words_in(text_in(own_page.document))}" if own_page else ""
    values = (each.value or "" for each in with_strings_as_fields(submission).fields)
    starts = {" ".join(_words_in(each[:_NOTICE_CHARS]).split()[:_TYPED_WORDS]) for each in values}
    # With no page to rule them out, short values are as likely to be those of buttons and switches.
    shortest = _MIN_TYPED_CHARS * (1 if own_page else 3)
    longest_first = sorted(starts, key=len, reverse=True)[:100]
    return [each for each in longest_first if len(each) >= shortest and each not in known]


def _texts_in(page: Page, submission: Submission) -> _Texts:
    found, sent = match(page.forms, submission), submission.values
    controls = found.form.controls if found else ()
    return {
        each.name: each.defaults
        for each in controls
        if each.visible and each.kind not in CHOICES and each.name in sent
    }


def _differ(shown: tuple[str, ...], sent: list[str]) -> bool:
    return gist_of(" ".join(shown)) != gist_of(" ".join(sent))


def _is_for_editing(page_url: str, submission: Submission) -> bool:
    method = "".join(submission.values.get("_method", ())).upper()
    return method in ("PUT", "PATCH") or bool(_EDIT.search(words_of(" ".join(urlsplit(page_url)[2:4]))))


def _words_in(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))
