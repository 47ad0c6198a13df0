"""Joins a new write with those that wait: a form takes its page's uploads along, and a repeat takes no new place.

The same form sent again into a frame, without its page being opened anew, is a repeat. So is a GET that is already
waiting, and a script's save of the same record that has a value for all that the last one had.

A save that is about another field, row or language, or that is a list of changes, is no repeat. The same typed
words again are a retry while their entry waits and for 10 minutes after it went, or within 2 minutes if the write
holds the time. Any other write that is like the last of its kind, but for what a script makes afresh, may or may not be
a retry. It is held, and its user is asked, unless something else was done to its record in between.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cachetools import LRUCache
from msgspec.structs import replace

from artour_core.browsing.calls import Call
from artour_core.browsing.form_checks import digest, split_digests
from artour_core.browsing.records import with_earlier
from artour_core.browsing.repeats import is_dated, likeness_of, replaces, typed_further
from artour_core.storage.database import StoreError
from artour_core.storage.drafts import Draft
from csi.errors import UserError
from csi.forms.seen_records import SeenRecords
from csi.forms.sources import Source
from csi.forms.stored import StoredForms
from csi.forms.visits import Visits
from csi.queue.activity import Editing
from csi.queue.entries import TROUBLED, Attachment, Entry, Subject
from csi.queue.lines import depends_on
from csi.queue.queue import Queue
from csi.queue.states import FoundAlike, Revised, SetAside
from csi.queue.store import Store
from csi.requests import ClientRequest

_RETRY_S = 600
_DATED_RETRY_S = 120
_SITES = 200
_IF_BOTH = "If you meant both, send this too. Otherwise discard it."
_ALIKE = (
    "It looks like another try at entry {}, which artour had already taken, whatever the page said. "
    + _IF_BOTH
)
_AUTOSAVE = "It looks like the page's automatic save of what you went on to send as entry {}. " + _IF_BOTH
_AUTOSAVES_SEARCHED = 50
_OUTDATED = "A later save of the same thing has since gone to the site, and sending this one would undo it."


class Joining:
    """Relates a write to the others of its site. Uploads and forms count only within one opening of their page."""

    def __init__(
        self,
        store: Store,
        queue: Queue,
        editing: Editing,
        forms: StoredForms,
        visits: Visits,
        seen: SeenRecords,
    ) -> None:
        self._store, self._queue, self._editing = store, queue, editing
        self._forms, self._visits, self._seen = forms, visits, seen
        self._sent_live_at: LRUCache[str, float] = LRUCache(_SITES)

    def may_join(self, request: ClientRequest) -> bool:
        """A quick test of whether the queue has anything that this write might repeat or take along."""
        if not request.wants_page and self._recent(request.site):
            return True
        opened_at = self._visits.behind(request).opened_at
        return bool(opened_at and self._store.writes_since(request.site, opened_at))

    def repeated_by(self, request: ClientRequest, source: Source) -> Entry | None:
        """The entry that says the same already. A page that shows no receipt leaves its user to press again."""
        if not (ours := source.subject) or not ours.content:
            return None
        if ours.is_scripts and not source.tie:
            return self._retried_by(request, ours)
        for each in self._from_same_opening(request.site, source.url):
            theirs = each.details.subject
            if (
                theirs
                and (theirs.record, theirs.content) == (ours.record, ours.content)
                and each.state not in TROUBLED
            ):
                return each
        return None

    async def question_about(self, request: ClientRequest, source: Source) -> FoundAlike | None:
        """What to ask if a script's write may be another try at the last one of its kind."""
        if not (ours := source.subject) or not ours.likeness:
            return None
        # One that is itself in question must not keep the site's writes in question for as long as it is held.
        settled = (each for each in self._recent(request.site) if each.hold_reason != "repeat")
        recent = [(each, own) for each in settled if (own := each.details.subject)]
        last, theirs = next(
            (each for each in reversed(recent) if each[1].outline == ours.outline), (None, None)
        )
        if not last or not theirs or theirs.likeness != ours.likeness or last.state in ("refused", "failed"):
            return None
        if not last.has_author_of(self._queue.trial_entry(request)):
            return None
        likeness = await asyncio.to_thread(likeness_of, request.call) if request.call else None
        old = split_digests(theirs.mentions)
        new = [each for each in (likeness.ids if likeness else ()) if digest(each) not in old]
        # On, off and on again is no retry.
        is_undone = any(_may_undo(each, own, theirs) for each, own in recent if each.id > last.id)
        if not new and (is_undone or (request.call and request.call.is_save)):
            return None
        # An id is a record's if it was in use before, or a write has made it. A draft of this try may only mention it.
        used = b"".join(own.mentions for each, own in recent if each.id < last.id)
        made = b"".join(own.names for _, own in recent)
        is_records = any(digest(each) in used or digest(f"id={each}") in made for each in new)
        if is_records or await self._seen.has_shown_any(request.site, new):
            return None
        return FoundAlike(_ALIKE.format(last.id), b"".join(map(digest, new)))

    async def attachments_for(self, site: str, source: Source) -> list[Attachment]:
        """The uploads that wait for a form, and those that its page has so far sent only to another end, as a draft."""
        if not source.subject or source.tie:
            return []
        earlier = [each.details for each in self._from_same_opening(site, source.url)]
        end = source.subject.action, source.subject.is_scripts
        alike = [
            each for each in earlier if each.subject and (each.subject.action, each.subject.is_scripts) == end
        ]
        taken = {each.body_name: each for details in earlier for each in details.attachments}
        attachments = [
            each for each in taken.values() if not any(each in other.attachments for other in alike)
        ]
        for upload in self._uploads_for(site, source):
            async with self._forms.open(upload) as stored:
                names = [field.filename for field in stored.submission.fields if field.filename]
            own = upload.details
            attachments.append(
                Attachment(upload.method, upload.url, own.fields, own.body_name, own.body_size, names)
            )
        return attachments

    async def let_go_of_uploads(self, form: Entry, source: Source) -> None:
        """Call once the form is stored with them."""
        taken = [
            each.id
            for each in self._uploads_for(form.site, source)
            if each.details.body_name in form.body_names[1:]
        ]
        if taken:
            with suppress(UserError):
                await self._queue.delete(taken)

    async def overtake_autosaves(self, new: Entry) -> None:
        """Stops what a script has sent of the same form while it was being typed. Call once `new` is stored.

        With no reply, the page never learnt the id of its first save, so each would make a record. They are deleted
        only if the browser itself has now sent the form, with all that they had and only long texts typed further,
        since "Cabin 1" is no draft of "Cabin 12". Otherwise their user is asked. A form of one line has no drafts.
        """
        if not (ours := new.details.subject) or not new.has_blank or new.stands_aside:
            return
        for old in self._from_same_opening(new.site, new.details.form_url)[-_AUTOSAVES_SEARCHED:]:
            theirs = old.details.subject
            is_waiting = (old.state == "queued" or old.stands_aside) and not old.details.was_offered
            is_same_form = old.has_blank and (old.method, old.url) == (new.method, new.url)
            if not (theirs and theirs.is_scripts and is_waiting and is_same_form) or old.id == new.id:
                continue
            if ours.is_scripts and (old.stands_aside or ours.likeness == theirs.likeness):
                continue
            with suppress(UserError, StoreError):
                await self._overtake(
                    old, new, is_final=not ours.is_scripts, is_same_end=ours.action == theirs.action
                )

    async def _overtake(self, old: Entry, new: Entry, *, is_final: bool, is_same_end: bool) -> None:
        async with self._forms.open(new) as later, self._forms.open(old) as earlier:
            grown = await asyncio.to_thread(typed_further, later.call, earlier.call)
        controls = (
            [each for each in later.original.found.form.controls if each.name] if later.original else []
        )
        long_texts = {each.name for each in controls if each.kind == "textarea"}
        is_one_line = not long_texts and sum(each.kind == "text" for each in controls) < 2
        if is_one_line or old.id in self._editing:
            return
        has_files = all(each in new.details.attachments for each in old.details.attachments)
        if is_final and has_files and grown is not None and grown <= long_texts:
            await self._queue.delete([old.id])
        elif grown is not None or (is_final and is_same_end):
            await self._store.apply([old.id], FoundAlike(_AUTOSAVE.format(new.id), b""))

    async def collapse(self, new: Entry, body: Draft, call: Call | None) -> Entry | None:
        """Puts a script's save in the place of its last one of the same thing, and returns that entry, if it can."""
        if not call or not call.is_whole or not call.is_save:
            return None
        line = self._store.line_of(new.site)
        last = next((each for each in reversed(line) if depends_on(new, each)), None)
        if not last or not await self._is_replaced_by(last, new, call):
            return None
        # The record is still as it was before the first of them.
        seen = with_earlier(new.details.seen, last.details.seen)
        hold_reason, ours, theirs = last.hold_reason, new.details.subject, last.details.subject
        if (
            hold_reason == "repeat"
            and ours
            and theirs
            and (not ours.likeness or ours.likeness != theirs.likeness)
        ):
            # Its user has typed on in it, so it is a record of its own.
            hold_reason = self._queue.as_configured(new).hold_reason
        event = Revised(new.url, replace(new.details, seen=seen), hold_reason)

        def if_unchanged(now: Entry) -> Revised | None:
            return event if now == last and now.id not in self._editing else None

        return await self._queue.replace_write(last, if_unchanged, body)

    async def note_sent_live(self, request: ClientRequest, source: Callable[[], Awaitable[Source]]) -> None:
        """For a script's write. A save sets aside the stuck saves that it has overtaken, and says so."""
        self._sent_live_at[request.site] = time.time()
        stuck = [each for each in self._store.line_of(request.site) if each.state in TROUBLED]
        if stuck and request.call and request.call.is_save:
            subject = (await source()).subject
            await self._store.apply(
                [each.id for each in stuck if _is_about(each, subject)], SetAside(_OUTDATED)
            )

    async def _is_replaced_by(self, old: Entry, new: Entry, call: Call) -> bool:
        is_alike = old.method == new.method and old.has_author_of(new) and _is_about(old, new.details.subject)
        if not is_alike or old.state not in ("queued", "held") or old.details.was_offered:
            return False
        async with self._forms.open(old) as stored:
            return await asyncio.to_thread(replaces, call, stored.call)

    def _retried_by(self, request: ClientRequest, ours: Subject) -> Entry | None:
        """A page that does not take status 202 for a success tells its user to try again."""
        last = next((each for each in reversed(self._recent(request.site)) if _is_about(each, ours)), None)
        if not last or last.state in TROUBLED or not last.has_author_of(self._queue.trial_entry(request)):
            return None
        if request.call and is_dated(request.call) and time.time() - last.created_at > _DATED_RETRY_S:
            # Such as a log's "nothing to report", an hour later.
            return None
        return last if last.details.subject and last.details.subject.content == ours.content else None

    def _recent(self, site: str) -> list[Entry]:
        """The writes that wait, after those that were delivered lately and have not been followed by a live one."""
        since = max(time.time() - _RETRY_S, self._sent_live_at.get(site, 0))
        return [*self._store.delivered_since(site, since), *self._store.line_of(site)]

    def _uploads_for(self, site: str, source: Source) -> list[Entry]:
        earlier = self._from_same_opening(site, source.url)
        return [
            each for each in earlier if each.hold_reason == "upload" and each.details.tie in source.carried
        ]

    def _from_same_opening(self, site: str, page_url: str) -> list[Entry]:
        if not page_url:
            return []
        # After a restart, when the page was opened is not known, and only what has not been delivered can count.
        opened_at = self._visits.to(page_url).opened_at
        writes = self._store.writes_since(site, opened_at) if opened_at else self._store.line_of(site)
        return [each for each in writes if each.details.form_url == page_url]


def _is_about(entry: Entry, subject: Subject | None) -> bool:
    own = entry.details.subject
    return bool(own and subject and own.is_scripts and own.record == subject.record)


def _may_undo(entry: Entry, own: Subject, earlier: Subject) -> bool:
    """False only if the two are known to be about different records."""
    names, others = split_digests(own.names), split_digests(earlier.names)
    return entry.method == "DELETE" or not names or not others or not set(names).isdisjoint(others)
