"""What has been done with each page in the browser: how it was reached, when it was opened, and what it wrote.

A page that a site made for one new record carries that record's id. Its saved copy is the same however often it is
opened, so a second record that is written from it would replace the first.
"""

import json
import re
import time
from dataclasses import dataclass, field
from urllib.parse import unquote

from cachetools import LRUCache
from msgspec.structs import replace

from artour_core.browsing.calls import Call, is_id_step
from artour_core.browsing.tokens import is_id_name, is_token_name
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.accounts import is_sign_in_url, is_sign_out_url
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.cache.shown_forms import ShownForms
from csi.forms.sources import Source
from csi.forms.subjects import is_named_new
from csi.requests import ClientRequest
from wire_protocol.forms import FormCheck
from wire_protocol.http import Response, location_of, normal_url, origin_of

_PAGES = 400
_IDS_PER_PAGE = 20
_REDIRECTS_SEARCHED = 200


@dataclass
class Visit:
    """What is known of one address."""

    opened_at: float = 0
    written_at: float = 0
    written_ids: list[str] = field(default_factory=list)
    """The ids in the page under which its scripts have saved."""
    uploaded_at: float = 0
    """When a script of it last got a file to the site."""
    is_reused: bool = False
    """What was last opened is a saved copy that had been written from before."""

    @property
    def has_live_upload(self) -> bool:
        return self.uploaded_at > self.opened_at


class Visits:
    """Follows the pages that the browser opens. What was written from a saved page is remembered with it."""

    def __init__(self, cache: PrivateCache, shown: ShownForms) -> None:
        self._cache, self._shown, self._db = cache, shown, cache.db
        self._visits: LRUCache[str, Visit] = LRUCache(_PAGES)
        self._lead_ins: LRUCache[str, str] = LRUCache(_PAGES)
        cache.on_shown.append(self._note_opened)

    def to(self, url: str) -> Visit:
        if not (visit := self._visits.get(url)):
            rows = self._db.rows("SELECT written_at, written_ids FROM pages WHERE url = ?", url)
            visit = self._visits[url] = Visit(0, rows[0][0], json.loads(rows[0][1])) if rows else Visit()
        return visit

    def behind(self, request: ClientRequest) -> Visit:
        """The visit to its referrer."""
        referrer = request.headers.get("referer")
        return self.to(normal_url(referrer)) if referrer.startswith(("http://", "https://")) else Visit()

    def note_reply(self, request: ClientRequest, response: Response) -> None:
        if request.method == "GET":
            if request.wants_page and (target := location_of(request.url, response)):
                self._lead_ins[normal_url(target)] = request.url
        elif request.call and request.call.intent == "write" and response.status < 400:
            self._note_save(request, request.call)
            is_live = 'details="queued"' not in response.headers.get("proxy-status")
            if is_live and _has_file(request.call):
                self.behind(request).uploaded_at = time.time()
                self.note_form(request)

    def note_form(self, request: ClientRequest, page_url: str = "") -> None:
        if (url := page_url or request.headers.get("referer")).startswith(("http://", "https://")):
            self._note_written(normal_url(url), [])

    def _note_save(self, request: ClientRequest, call: Call) -> None:
        """Notes the page, if there is one, that gave a script the id under which it is saving."""
        if (
            call.method == "POST"
            and call.values
            and all(is_token_name(n) or is_id_name(n) for n, _ in call.values)
        ):
            # It has saved nothing that was typed.
            return
        in_values = [value for name, value in call.record if is_id_name(name)]
        every = list(filter(is_id_step, [*call.steps, *in_values]))
        own = list(filter(is_id_step, [*call.steps[-2:], *in_values] if call.is_save else call.steps[-1:]))
        for page, data in self._shown.behind(request) if every else ():
            url = page.saved.url
            if is_named_new(url):
                ids = [each for each in every if _is_given(each, data)]
            else:
                ids = [each for each in own if each in _values_in(url) or _is_hidden_value(each, data)]
            if ids:
                self._note_written(url, ids)
                return

    def is_spent(self, saved: Saved, data: bytes, *, is_write_waiting: bool) -> bool:
        """Whether a script has saved a record from this copy, so that the copy lacks what was saved."""
        visit = self.to(saved.url)
        is_older = is_write_waiting or saved.received_at <= visit.written_at
        return is_older and any(
            each in _values_in(saved.url) or _is_given(each, data) for each in visit.written_ids
        )

    def check_for(
        self, request: ClientRequest, source: Source, *, has_files: bool = False
    ) -> FormCheck | None:
        """Adds to a form's check what is known of how its page was reached and used."""
        if not source.check or source.check.is_scripts:
            return source.check
        visit = self.to(source.url)
        check = replace(source.check, lead_in=self._lead_in(request, source.url, source.carried))
        if visit.has_live_upload:
            return replace(check, page_use="same")
        # Files that were sent to the page's id for an earlier form would go with this one too.
        is_used = visit.is_reused or (has_files and bool(check.lead_in))
        return replace(check, page_use="new") if is_used else check

    def _lead_in(self, request: ClientRequest, page_url: str, carried: frozenset[str]) -> str:
        """The address that redirected to a page and gave it an id that is among `carried`, if one did."""
        source = self._lead_ins.get(page_url) or self._saved_redirect_to(page_url, request.site)
        if not source or origin_of(source) != origin_of(page_url) or has_password_in(source):
            return ""
        minted = (_values_in(page_url) - _values_in(source)) & carried
        is_harmless = not is_sign_in_url(source) and not is_sign_out_url(source)
        return source if is_harmless and any(is_id_step(each) or len(each) >= 16 for each in minted) else ""

    def _saved_redirect_to(self, url: str, site: str) -> str:
        sql = "SELECT * FROM responses WHERE site = ? AND size < 4096 AND status IN (302, 303, 307) LIMIT ?"
        for saved in map(Saved.from_row, self._db.rows(sql, site, _REDIRECTS_SEARCHED)):
            target = location_of(saved.url, Response(saved.status, saved.headers))
            if target and normal_url(target) == url:
                return saved.url
        return ""

    def _note_opened(self, request: ClientRequest, saved: Saved) -> None:
        if request.wants_page and saved.headers.is_html:
            visit = self.to(saved.url)
            visit.opened_at = time.time()
            visit.is_reused = saved.received_at <= visit.written_at and not self._cache.is_fresh(
                request, saved
            )

    def _note_written(self, url: str, ids: list[str]) -> None:
        visit = self.to(url)
        visit.written_at = time.time()
        visit.written_ids = list(dict.fromkeys([*visit.written_ids, *ids]))[-_IDS_PER_PAGE:]
        if self._db.value("SELECT 1 FROM pages WHERE url = ?", url):
            sql = "UPDATE pages SET written_at = ?, written_ids = ? WHERE url = ?"
            self._db.write_later((sql, (visit.written_at, json.dumps(visit.written_ids), url)))


def _has_file(call: Call) -> bool:
    """A multipart body that is too long to be looked at is taken to have one."""
    is_multipart = call.headers.media_type == "multipart/form-data"
    return is_multipart and (not call.is_whole or any(each.filename for each in call.submission.fields))


def _values_in(url: str) -> set[str]:
    return set(re.split("[/?&=]", unquote(url.partition("://")[2].partition("/")[2])))


def _is_given(value: str, data: bytes) -> bool:
    """Whether a page's markup or scripts give this value to something that they call an id."""
    named = rb"""(?i)(?:id|pk|draft)\\?["']?\s*(?:[:=]|value=)\s*\\?["']?%b(?![\w-])""" % re.escape(
        value.encode()
    )
    in_address = rb"""/%b(?:/\w+)?["'`]""" % re.escape(value.encode())
    return bool(re.search(named, data) or re.search(in_address, data)) or _is_hidden_value(value, data)


def _is_hidden_value(value: str, data: bytes) -> bool:
    tags = re.findall(
        rb"""(?i)<input\s[^<>]*\bvalue=["']?%b(?![\w-])[^<>]*""" % re.escape(value.encode()), data
    )
    return any(
        b"hidden" in tag and re.search(rb"(?i)id\b|draft", tag.replace(b"hidden", b"")) for tag in tags
    )
