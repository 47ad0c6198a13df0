"""A queued form read back from the disk: its fields, and the pages that it can be shown in."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.filling import option_value
from artour_core.hypertext.forms.json_bodies import with_strings_as_fields
from artour_core.hypertext.forms.matching import Match, match
from artour_core.hypertext.forms.pages import BUTTONS, Control, Page, parse_page
from artour_core.hypertext.forms.submissions import Field, Submission, parse_or_opaque
from artour_core.storage.bodies import Bodies
from csi.errors import UserError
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

    def label_of(self, name: str) -> str:
        controls = self._controls.get(name, [])
        if controls and controls[0].kind in BUTTONS:
            return "Button pressed"
        # Of several controls with one name, each is labelled with its own value.
        return controls[0].label if len(controls) == 1 and controls[0].label else name

    def words_for(self, name: str, value: str) -> str:
        """What the page calls a choice or a button, whose value is often only a number."""
        return self._captions.get((name, value)) or value

    @cached_property
    def _controls(self) -> dict[str, list[Control]]:
        controls: dict[str, list[Control]] = {}
        for copy in filter(None, (self.fresh, self.original)):
            own: dict[str, list[Control]] = {}
            for control in copy.found.form.controls:
                own.setdefault(control.name, []).append(control)
            controls |= own
        return controls

    @cached_property
    def _captions(self) -> dict[tuple[str, str], str]:
        captions: dict[tuple[str, str], str] = {}
        for copy in filter(None, (self.original, self.fresh)):
            for control in copy.found.form.controls:
                name, value = control.name, control.element.attr("value")
                if control.kind == "select":
                    options = control.element.select("option")
                    captions |= {(name, option_value(each)): each.text.strip() for each in options}
                elif control.kind in ("checkbox", "radio"):
                    is_alone = len(self._controls[name]) == 1
                    captions[name, "on" if value is None else value] = "Yes" if is_alone else control.label
                elif control.kind in BUTTONS:
                    captions[name, value or ""] = control.label
        return captions

    @property
    def hidden_names(self) -> set[str]:
        form = self.original.found.form if self.original else None
        return form.hidden.keys() - {each.name for each in form.controls if each.visible} if form else set()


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
