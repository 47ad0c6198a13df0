"""Calls about watches: the five requests of a data agent, and a few more."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from artour_core.jobs.watch.spec import Spec, Terms
from csi.addresses import web_url
from csi.api.rights import check_may_name_files
from csi.api.undoable import undoable
from csi.cache.private_cache import has_password_in
from csi.errors import UserError, plain_complaint
from csi.interceptor import Csi
from csi.jobs.records import JobRecord
from csi.packages.records import package_named
from csi.watches import listing
from csi.watches.listing import Record

_TIMEOUT_S = 15
_CHECK_TIMEOUT_S = 120
_PACKAGE_EVERY = "6h"
_SELECTORS = ("select", "xpath", "json_path")

_WINDOWS_PATH = re.compile(r"/?[A-Za-z]:[/\\]|\\\\")


class WatchApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._jobs = csi, csi.jobs

    async def add(
        self, url: str = "", terms: dict[str, Any] | None = None, package: str = "", on_server: bool = False
    ) -> Record:
        """Watches a page, a package, or a file or folder given by its whole path."""
        if bool(url.strip()) == bool(package):
            raise UserError("Name one thing to watch: an address, a file or a package.")
        package_id = package_named(self._csi.db, package).id if package else None
        url, *pages = self._csi.watches.pages_of(package_id) if package_id else [_address(url)]
        terms, is_file = terms or {}, url.startswith("file:")
        if is_file:
            check_may_name_files(self._csi.person)
        if on_server and not is_file:
            raise UserError("Give the whole path of the file or folder on the server, as in /srv/notices.")
        if on_server and not self._csi.links.remote:
            raise UserError("No server is paired, so there is none whose files could be watched.")
        is_whole = package or self._csi.watches.is_pinned(url)
        parts = terms.get("parts", "embeds" if is_whole else "none")
        is_saved = parts == "embeds" or (parts == "none" and bool(self._csi.cache.responses.of_url(url)))
        defaults = {"parts": parts, "save": is_saved} | ({"every": _PACKAGE_EVERY} if package else {})
        spec = await self._with_terms(Spec(url, Terms(), pages), defaults | terms)
        job = await self._jobs.add(
            "watch",
            f"Package {package.strip()}" if package else url,
            spec,
            is_local=not on_server if is_file else self._csi.links.to(url) is not self._csi.links.main,
            is_standing=True,
            also=lambda number: [
                ("INSERT INTO watches (number, package_id) VALUES (?, ?)", (number, package_id))
            ],
        )
        if refusal := await self._refusal_of(job):
            await self._csi.watches.delete(job)
            raise UserError(refusal)
        return listing.watch_numbered(self._csi.db, job.number, self._awaited())

    async def all(self, limit: int | None = None, offset: int = 0) -> list[Record]:
        return await listing.watches(self._csi.db, limit, offset, self._awaited())

    async def show(self, id: int, limit: int = 10, offset: int = 0) -> Record:
        """A watch, with its latest text and the newest of its history."""
        db = self._csi.db
        job = self._jobs.get("watch", id)
        number, has_text = job.number, job.spec_as(Spec).terms.sends_text
        with db.snapshot():
            return listing.watch_numbered(db, number, self._awaited()) | {
                "text": db.value("SELECT latest FROM watch_texts WHERE number = ? AND ?", number, has_text),
                "history": listing.history(db, number, limit, offset),
                "history_count": db.value("SELECT count(*) FROM watch_history WHERE number = ?", number),
            }

    async def history(self, id: int | None = None, limit: int = 50, offset: int = 0) -> list[Record]:
        """Returns the history of one watch or of all, newest first."""
        return listing.history(self._csi.db, id and self._jobs.get("watch", id).number, limit, offset)

    async def update(self, id: int, terms: dict[str, Any]) -> Record:
        """Changes the terms that are given. None restores one's default."""
        old = self._jobs.get("watch", id).spec_as(Spec)
        replaced = dict.fromkeys(_SELECTORS) if any(map(terms.get, _SELECTORS)) else {}
        new = await self._with_terms(old, replaced | terms)
        job = await self._jobs.update(self._jobs.get("watch", id), new)
        if refusal := await self._refusal_of(job):
            await self._jobs.update(job, old)
            raise UserError(f"{refusal} The watch is as it was.")
        return listing.watch_numbered(self._csi.db, id, self._awaited())

    async def check(self, id: int, wait: bool = True) -> Record:
        """Has it looked at now, and fetches any news that was being kept. Then like `show`."""
        job = self._jobs.get("watch", id)
        spec = job.spec_as(Spec)
        with self._csi.events.subscribe() as events, suppress(TimeoutError):
            job = await self._jobs.update(job, replace(spec, asked=spec.asked + 1))
            async with asyncio.timeout(_CHECK_TIMEOUT_S):
                while wait and self._jobs.can_run(job) and not self._has_answered(id, spec.asked + 1):
                    await events.get()
        return await self.show(id) | {"is_answered": self._has_answered(id, spec.asked + 1)}

    async def acknowledge(self, id: int) -> None:
        """Makes the condition "acknowledged" true for the actions that are under way."""
        job = self._jobs.get("watch", id)
        spec = job.spec_as(Spec)
        await self._jobs.update(job, replace(spec, acknowledged=spec.acknowledged + 1))

    async def pause(self, id: int) -> None:
        """Stops its looks, except those of `check`, and keeps all that it knows."""
        await self._jobs.set_paused(self._jobs.get("watch", id), True)

    async def resume(self, id: int) -> None:
        """What has changed meanwhile gives one notice."""
        await self._jobs.set_paused(self._jobs.get("watch", id), False)

    @undoable
    async def delete(self, id: int) -> None:
        await self._csi.watches.delete(self._jobs.get("watch", id))

    def _awaited(self) -> str:
        link = self._csi.links.main
        return "" if self._jobs.can_use(link, is_local=False) else self._csi.policy.awaited_by_jobs(link)

    def _has_answered(self, number: int, asked: int) -> bool:
        answered = self._csi.db.value("SELECT answered FROM watches WHERE number = ?", number)
        return self._jobs.get("watch", number).state == "failed" or bool(answered >= asked)

    async def _with_terms(self, spec: Spec, changes: dict[str, Any]) -> Spec:
        merged = {
            key: each for key, each in (msgspec.to_builtins(spec.terms) | changes).items() if each is not None
        }
        if "zone" not in merged | changes and (changes.get("poll_hours") or changes.get("notify_hours")):
            from tzlocal import get_localzone_name

            if not (spec.terms.poll_hours or spec.terms.notify_hours):
                merged["zone"] = get_localzone_name() or "UTC"
        try:
            new = replace(spec, terms=msgspec.convert(merged, Terms, strict=False))
            new.check()
        except msgspec.ValidationError as error:
            raise UserError(
                f"The watch's terms will not do: {str(error).replace('$.', '')}.",
                on_page=plain_complaint(error, merged),
            ) from None
        except ValueError as error:
            raise UserError(str(error)) from None
        if new.pages and new.terms.parts != "embeds":
            raise UserError("A package is watched through its pages and their embeds.")
        if any(map(has_password_in, filter(re.compile("https?:").match, [new.url, *new.terms.notify]))):
            raise UserError("That address holds a password or a card number, which is never stored.")
        if new.terms.save and (not spec.terms.save or new.terms.view != spec.terms.view):
            pages = [new.url, *new.pages]
            held = await self._csi.watches.held_of(pages)
            new.held = {
                url: name for url, name in held.items() if new.terms.parts == "embeds" or url == new.url
            }
        return new

    async def _refusal_of(self, job: JobRecord) -> str:
        """Waits for the SSI's word, if it can be had soon. A later refusal comes as a notice."""
        placing = self._csi.watches.being_placed
        placing.add(job.number)
        try:
            with self._csi.events.subscribe() as events, suppress(TimeoutError):
                async with asyncio.timeout(_TIMEOUT_S):
                    job = self._jobs.get("watch", job.number)
                    while job.state == "queued" and self._jobs.can_run(job):
                        await events.get()
                        job = self._jobs.get("watch", job.number)
        finally:
            if job.state != "failed":
                placing.discard(job.number)
        return job.note if job.state == "failed" else ""


def _address(typed: str) -> str:
    """A path is read by its own form and not by this system's rules, since it may be on a server of another kind."""
    typed = typed.strip()
    path = (
        unquote(typed[len("file://") :])
        if typed.lower().startswith("file:///")
        else os.path.expanduser(typed)
    )
    if _WINDOWS_PATH.match(path):
        windows = PureWindowsPath(path.removeprefix("/")).as_posix()
        return ("file://" if windows.startswith("/") else "file:///") + quote(windows, safe="/:")
    if path.startswith("/"):
        return f"file://{quote(os.fsencode(PurePosixPath(path)))}"
    if path.startswith("~"):
        raise UserError(f"{typed[:200]!r} is not a whole path. Write it like /srv/notices.")
    return web_url(typed)
