"""Calls about packages."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from artour_core.jobs.package.questions import question_in
from artour_core.jobs.package.spec import Rules, depth_for
from csi.addresses import web_url
from csi.api.download import Download
from csi.api.undoable import undoable
from csi.errors import UserError, plain_complaint
from csi.interceptor import Csi
from csi.lists.addresses import Addresses
from csi.packages.readiness import PageState, page_states, stored
from csi.packages.records import Package, package_named, packages_where, question_of
from csi.queue.entries import OUTSTANDING
from csi.saved.marks import MARKS_LINKS
from csi.wording import count_text

type Record = dict[str, Any]

MAX_LIST_CHARS = 32_000_000
_CRAWLING = {"depth", "every_s"}


class PackageApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._db = csi, csi.db
        self._packages, self._recorder = csi.packages, csi.recorder

    async def add(
        self,
        name: str,
        urls: list[str] | None = None,
        lists: list[str] | None = None,
        rules: dict[str, Any] | None = None,
        signed_in: bool = False,
    ) -> Record:
        """Makes a package or adds to it. `lists` are the texts of lists, bookmark files, feeds or sitemaps.

        What `rules` leaves out stays as it was. An `every_s` of 0 ends the schedule.
        """
        known = packages_where(self._db, "name = ?", name.strip())
        checked = _changed_rules(known[0].rules if known else Rules(), rules or {})
        if checked.form != "full" and not self._csi.links.can_draw_on(self._csi.links.main):
            raise UserError(
                f"Only a paired server of this release or a later one can make {checked.form} pages."
            )
        if signed_in:
            _refuse_for_signed_in(checked, set(rules or ()))
        addresses = await _addresses_in(urls, lists)
        if not addresses.urls and (addresses.skipped or not (known and rules)):
            raise UserError(
                " ".join([*addresses.skipped[:5], "Give an address like https://example.org/page."])
            )
        if signed_in:
            await self._packages.add_signed_in(name, list(addresses.urls))
        else:
            await self._packages.add(name, list(addresses.urls), checked)
        return {
            "id": package_named(self._db, name).id,
            "added": len(addresses.urls),
            "skipped": addresses.skipped,
        }

    @undoable
    async def edit(
        self,
        name: str,
        rules: dict[str, Any] | None = None,
        add: list[str] | None = None,
        remove: list[str] | None = None,
    ) -> None:
        """Changes the rules that are given, adds and takes out addresses, and brings the package in line."""
        package = package_named(self._db, name)
        checked, added = _changed_rules(package.rules, rules or {}), await _addresses_in(add, None)
        if added.skipped:
            raise UserError(added.skipped[0])
        removed = [url if url in package.urls else web_url(url) for url in remove or ()]
        await self._packages.edit(name, checked, list(added.urls), removed)
        if removed:
            title = f"{count_text(len(removed), 'address', 'addresses')} of {package.name}"
            starts = [url for url in removed if url in package.urls]
            self._csi.deletions.undone_by(title, "package.edit", name=name, add=starts)

    async def all(self) -> list[Record]:
        """Every package, with how many of its pages are ready."""
        packages = packages_where(self._db, "1 ORDER BY name")
        return [
            await self._summary(
                package, await page_states(self._csi.cache, self._csi.store, self._csi.policy, package)
            )
            for package in packages
        ]

    async def show(self, name: str) -> Record:
        """A package, page by page."""
        package = package_named(self._db, name)
        if any(self._packages.pages_from(package, source) for source in ("browsed", "imported")):
            # Only the catalog knows what these need.
            await self._csi.catalog.settle()
        pages = await page_states(self._csi.cache, self._csi.store, self._csi.policy, package)
        return await self._summary(package, pages) | {"pages": pages, "urls": package.urls}

    async def progress(self, name: str) -> Record:
        """How far a package has got. It is quick enough to ask several times a second."""
        return self._progress(package_named(self._db, name))

    async def refresh(self, name: str) -> None:
        """Fetches what has changed."""
        await self._packages.refresh(name)

    async def pause(self, name: str) -> None:
        """Rests its schedule."""
        await self._packages.set_paused(name, True)

    async def resume(self, name: str) -> None:
        await self._packages.set_paused(name, False)

    async def approve(self, name: str) -> None:
        """Answers yes to what a held package asks: to go over its budget this once, or to give up pages."""
        await self._packages.approve(name)

    @undoable
    async def delete(self, name: str) -> None:
        """Deletes a package, with the pages that nothing else keeps."""
        await self._csi.watches.delete_those_of(package_named(self._db, name).id)
        await self._packages.delete(name)
        self._recorder.reload()

    async def record(self, name: str | None) -> None:
        """Adds to this package the pages that are opened from now on. None stops."""
        await self._recorder.record_into(None if name is None else await self._packages.named_or_new(name))

    async def mark_links(self, on: bool) -> None:
        """Whether a page that is read offline marks which of its links are saved."""
        await self._db.set_state(MARKS_LINKS, on)

    async def export(self, name: str, signed_in: bool = False) -> Download:
        """A package as a WARC file."""
        # warcio is loaded only by those who use it.
        from csi.packages.carrying import export

        package = package_named(self._db, name)
        await self._csi.catalog.settle()
        chunks = export(
            self._csi.cache, package, signed_in=signed_in, on_progress=self._announcing("export", name)
        )
        return Download(f"{package.name}.warc.gz", chunks)

    async def import_file(self, path: str, name: str | None = None) -> Record:
        """Adds to a package the responses in the WARC file at `path` on this laptop."""
        from csi.packages.carrying import import_file, name_for

        announce = self._announcing("import", path)
        try:
            with open(path, "rb") as file:
                return vars(
                    await import_file(
                        self._csi.cache, self._packages, name or name_for(path), file, on_progress=announce
                    )
                )
        except OSError as error:
            raise UserError(f"Cannot read {path}: {str(error.strerror).lower()}.") from None

    def _announcing(self, kind: str, source: str) -> Callable[[int, int], None]:
        """Publishes each whole percent, however many records there are."""
        # A path need not be UTF-8, but an event must be.
        source, announced = source.encode(errors="replace").decode(), 0

        def announce(done: int, total: int) -> None:
            nonlocal announced
            if (percent := 100 * done // max(total, 1)) > announced:
                announced = percent
                self._csi.events.publish(kind, source=source, percent=percent)

        return announce

    def _progress(self, package: Package) -> Record:
        job = self._packages.job_of(package)
        state = job.state if job else "cancelled" if package.urls else "done"
        refreshes = self._csi.store.with_urls("refresh", self._packages.pages_from(package, "browsed"))
        if state == "done" and any(entry.state in OUTSTANDING for entry in refreshes):
            state = "sending"
        link = self._csi.jobs.link_of(job) if job else self._csi.links.main
        hold = self._csi.jobs.hold_on(job) if job else None
        return {
            "state": state,
            "note": job.note if job else "",
            "done": job.done if job else 0,
            "total": job.total if job else 0,
            "hold": hold,
            "is_paused": bool(job and job.is_paused),
            "question": question_in(asked) if (asked := question_of(job)) else None,
            "link_bytes": self._db.value("SELECT link_bytes FROM packages WHERE id = ?", package.id),
            "is_busy": state in OUTSTANDING,
            "can_run": not hold and self._csi.jobs.can_use(link, is_local=bool(job and job.is_local)),
        }

    async def _summary(self, package: Package, pages: list[PageState]) -> Record:
        counts = Counter(page.state for page in pages)
        size, signed_in = await stored(self._db, package)
        return {
            "id": package.id,
            "name": package.name,
            **self._progress(package),
            **{state: counts[state] for state in ("ready", "partial", "missing")},
            "outdated": sum(bool(page.problem and page.saved_at) for page in pages),
            "size": size,
            "signed_in_files": signed_in,
            "saved_at": max((page.saved_at for page in pages if page.saved_at), default=None),
            "is_recording": package.is_recording,
            "rules": msgspec.structs.asdict(package.rules),
        }


async def _addresses_in(urls: list[str] | None, lists: list[str] | None) -> Addresses:
    if sum(map(len, lists or ())) > MAX_LIST_CHARS:
        raise UserError(f"A list may have {MAX_LIST_CHARS // 10**6} MB at most. Split it.")
    addresses = Addresses()
    for url in urls or ():
        addresses.add_typed(url)
    for text in lists or ():
        await asyncio.to_thread(addresses.add_list, text)
    return addresses


def _changed_rules(rules: Rules, changes: dict[str, Any]) -> Rules:
    never = {"every_s": None} if changes.get("every_s") in (0, "0") else {}
    if "scope" in changes and "depth" not in changes and not rules.depth:
        # Saying which links to follow would otherwise follow none.
        changes = changes | {"depth": depth_for(changes["scope"])}
    try:
        return msgspec.convert(msgspec.to_builtins(rules) | changes | never, Rules, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(
            f"The package's rules will not do: {error}.", on_page=plain_complaint(error, changes)
        ) from None


def _refuse_for_signed_in(rules: Rules, given: set[str]) -> None:
    if any(getattr(rules, key) for key in given & _CRAWLING):
        raise UserError(
            "Signed-in pages are never crawled or fetched on a schedule, since a request can sign you out or "
            "lock a page. List them all, or record them."
        )
    if unused := given - _CRAWLING:
        raise UserError(
            f"Signed-in pages are fetched just as listed, so {min(unused)} does not apply.",
            on_page="Signed-in pages are fetched just as listed. Leave the other choices as they were.",
        )
