"""A queued form read back from the disk: its fields, and the pages that it can be shown in."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

from artour_core.browsing.calls import Call
from artour_core.browsing.records import Values, values_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.json_bodies import with_strings_as_fields
from artour_core.hypertext.forms.matching import Match, match
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.forms.submissions import Field, Submission, parse_or_opaque
from artour_core.storage.bodies import Bodies
from csi.errors import UserError
from csi.forms.labels import Labels
from csi.queue.entries import Entry, Role
from csi.queue.store import Store
from wire_protocol.http import Headers


@dataclass(frozen=True)
class Copy:
    """A saved page that has the form in it."""

    role: Role
    saved: Saved
    data: bytes
    page: Page
    found: Match


@dataclass(frozen=True)
class StoredForm:
    entry: Entry
    submission: Submission
    original: Copy | None
    """The page that it was filled in on."""
    fresh: Copy | None
    """The form as the site has it now, or as it came back with the site's objections."""

    @cached_property
    def editable(self) -> Submission:
        """The submission, with the strings of a JSON body as its fields."""
        return with_strings_as_fields(self.submission)

    @cached_property
    def call(self) -> Call:
        return Call(self.submission, self.entry.request.headers, self.entry.created_at)

    @cached_property
    def saved_values(self) -> Values:
        """For a script's save that is compared with its record, the values that it gives that."""
        return values_of(self.call) if self.entry.details.seen else {}

    @cached_property
    def labels(self) -> Labels:
        return Labels(*(copy.found.form for copy in (self.original, self.fresh) if copy))


class StoredForms:
    """Reads entries back as forms."""

    def __init__(self, store: Store, bodies: Bodies) -> None:
        self._store, self._bodies = store, bodies

    @asynccontextmanager
    async def open(self, entry: Entry) -> AsyncIterator[StoredForm]:
        name = entry.details.body_name
        if (body := await self._bodies.open_file(name) if name else io.BytesIO()) is None:
            raise UserError(f"The stored body of entry {entry.id} is damaged.")
        roles: list[Role] = ["page", "result"] if entry.state in ("conflict", "refused") else ["page"]
        check = entry.details.check
        if (check and check.is_scripts) or entry.details.tie:
            # Its page has no form for it, though one may look a little like it.
            roles = []
        pages = {
            role: (saved, data)
            for role in roles
            if (saved := self._store.page_of(entry, role))
            and saved.headers.media_type == "text/html"
            and (data := self._bodies.find(saved.name))
        }
        with body:
            yield await asyncio.to_thread(_read, entry, body, pages)

    @asynccontextmanager
    async def open_attachments(self, entry: Entry) -> AsyncIterator[list[Field]]:
        """The files that go with a form."""
        with ExitStack() as files:
            fields: list[Field] = []
            for each in entry.details.attachments:
                if (body := await self._bodies.open_file(each.body_name)) is None:
                    raise UserError(f"A stored file of entry {entry.id} is damaged.")
                facts = (
                    each.method,
                    each.url,
                    Headers(each.fields).get("content-type"),
                    files.enter_context(body),
                )
                fields += [
                    field
                    for field in (await asyncio.to_thread(parse_or_opaque, *facts)).fields
                    if field.filename
                ]
            yield fields


def _read(entry: Entry, body: BinaryIO, pages: dict[Role, tuple[Saved, bytes]]) -> StoredForm:
    submission = parse_or_opaque(entry.method, entry.url, entry.request.headers.get("content-type"), body)
    copies = {}
    for role, (saved, data) in pages.items():
        page = parse_page(data, saved.headers.get("content-type"), saved.url)
        if found := match(page.forms, submission):
            copies[role] = Copy(role, saved, data, page, found)
    first = next(iter(copies.values()), None)
    return StoredForm(
        entry, first.found.submission if first else submission, copies.get("page"), copies.get("result")
    )
