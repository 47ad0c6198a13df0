"""What a kind of job is, and what one run of a job can do.

`catalog.py` lists the kinds.

A job's life:

1. The CSI writes the job to its disk: a kind, and a spec in JSON. A spec is data, and no code reaches an SSI.
2. When there is a link, the CSI places it. A changed spec has a higher version, which stops the run and starts
   another.
3. The scheduler runs it when it is due. A run commits its state together with its pages and reports, which go in an
   outbox. A run that a restart interrupts begins again from its last commit.
4. The CSI collects the outbox in order, and commits each item together with its place there, so each takes effect
   once. Bulk results have a lane of their own, and do not hold up short answers.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import msgspec
from msgspec import Struct

from artour_core.browsing.sites import site_of
from artour_core.http_cache.stored_response import StoredResponse, pack, unpack
from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.host import Host
from artour_core.jobs.outbox import Outbox
from artour_core.jobs.way import Document
from artour_core.storage.bodies import drop_refs, retain
from artour_core.storage.database import Statement
from artour_core.storage.quota import DiskQuota, kept_bytes
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError
from wire_protocol.messages import Lane

UNREACHABLE_RETRY_S = 300
"""How soon a job on a laptop runs again when it reached no site, since the network is likely to be gone."""
_PROGRESS_EVERY_S = 5


@dataclass(frozen=True)
class Kind[S]:
    """Tells the scheduler how to read, check and run the jobs of one kind."""

    spec: type[S]
    run: Callable[["Run[S]"], Awaitable[float | None]]
    """Returns the seconds until it should run again, or None. It must bear being stopped and run afresh."""
    check: Callable[[S, Host, int], None] = lambda spec, host, owner: None
    """Raises ValueError, with a message for the user, if this SSI will not run it."""
    lane: Lane = Lane.ANSWERS
    priority: Callable[[S], int] = lambda spec: 0
    """Among jobs that are due, a higher one runs first."""
    on_rest: Callable[[Host, int, bytes], Awaitable[None]] | None = None
    """Lets go of what a job holds between runs, when it is paused or deleted."""


class Status(Struct, omit_defaults=True):
    """What the job's line in the queue shows."""

    state: Literal["sending", "partial", "done", "failed", "held"]
    note: str = ""
    done: int = 0
    total: int = 0
    is_incomplete: bool = False
    """It is done, but without some of what it was to bring. The note says what."""


class Report(Struct, array_like=True, omit_defaults=True):
    status: Status | None = None
    content: msgspec.Raw = msgspec.Raw(b"null")


def refs_owner_of(owner: int, job_id: bytes) -> str:
    """Returns the owner in `body_refs` that protects a job's bodies from eviction."""
    return f"job {owner} {job_id.hex()}"


@dataclass
class Run[S]:
    """One run of a job. It gives the job its spec, its saved state and a crawler, and commits its results."""

    host: Host
    outbox: Outbox
    lane: Lane
    owner: int
    id: bytes
    version: int
    spec: S
    _packed_state: bytes | None = None
    _progress_at: float = 0
    has_stored: bool = False
    """Whether `store` has kept a body that the job did not have."""

    def state[T](self, kind: type[T]) -> T | None:
        """What the last `commit` saved. It outlives restarts, and changes to the spec."""
        return None if self._packed_state is None else unpack(self._packed_state, kind)

    def has_uncollected(self) -> bool:
        """Whether something that the job posted is still waiting for the laptop."""
        return bool(
            self.host.db.value("SELECT 1 FROM outbox WHERE owner = ? AND job_id = ?", self.owner, self.id)
        )

    async def crawler(self, start_url: str, bounds: Bounds, *, from_saved: bool = False) -> Crawler:
        if not from_saved:
            return Crawler(await self.host.fetcher_from(start_url), self.host.politeness, bounds)
        if not self.host.laptop:
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, "Only a laptop has saved pages.")
        return Crawler(partial(self.host.laptop.fetch_saved, self.id), None, bounds)

    async def store(self, document: Document, *, is_embed: bool = False) -> StoredResponse:
        """Keeps a document, to be sent by `commit`, until the job is deleted or calls `keeping_only`."""
        draft, limit_mb = self.host.bodies.draft(document.body), self.host.settings.job_disk_mb
        name, refs_owner = draft.name, refs_owner_of(self.owner, self.id)
        if self.host.db.value(
            "SELECT 1 FROM body_refs JOIN bodies USING (name) WHERE owner = ? AND name = ?", refs_owner, name
        ):
            draft.discard()
        elif not self._quota().claim(draft.size):
            draft.discard()
            raise FetchError(
                FailureKind.HTTP_REQUEST_DENIED, f"This device's jobs fill their {limit_mb} MB on the server."
            )
        else:
            await self.host.bodies.save(draft, site_of(document.url), retain(refs_owner, name))
            self.has_stored = True
        return StoredResponse.of(
            document.request, document.status, document.headers, name, draft.size, is_embed
        )

    def _quota(self) -> DiskQuota:
        count = partial(kept_bytes, self.host.db, refs_owner_of(self.owner, b""))
        return self.host.quotas.setdefault(self.owner, DiskQuota(self.host.settings.job_disk_mb, count))

    def keeping_only(self, names: Iterable[bytes]) -> list[Statement]:
        """Drops the references to the job's other bodies. Name any that may still be waiting to be collected."""
        refs_owner = refs_owner_of(self.owner, self.id)
        return [drop_refs(refs_owner), retain(refs_owner, *names)]

    async def commit(
        self,
        *statements: Statement,
        state: object = None,
        pages: Iterable[StoredResponse] = (),
        report: object = None,
        status: Status | None = None,
        key: str | None = None,
    ) -> None:
        """Saves the state and posts pages, then a report, all or nothing.

        A page replaces an uncollected one with its URL, and a report with a `key` one with that key.
        """
        items: list[tuple[str | None, StoredResponse | bytes]] = [(page.url, page) for page in pages]
        if report is not None or status:
            items.append((key, msgspec.json.encode(Report(status, msgspec.Raw(msgspec.json.encode(report))))))
        changes = list(statements)
        if items:
            changes.append(self.outbox.adding(self.owner, self.id, self.version, self.lane, items))
        packed = self._packed_state if state is None else pack(state)
        if packed != self._packed_state:
            changes.append(
                ("UPDATE jobs SET state = ? WHERE owner = ? AND id = ?", (packed, self.owner, self.id))
            )
        if changes:
            await self._write(changes)
        self._packed_state = packed
        self.outbox.announce(self.owner, self.lane)

    async def _write(self, changes: list[Statement]) -> None:
        """A run that is stopped ends only after its write, or the next run would begin from the state before it."""
        writing = asyncio.create_task(self.host.db.write(*changes))
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            await asyncio.gather(writing, return_exceptions=True)
            raise

    async def progress(self, note: str, done: int = 0, total: int = 0) -> None:
        """Call as often as is handy. Only every few seconds is it worth its bytes."""
        now = time.monotonic()
        self._progress_at = self._progress_at or now
        if now - self._progress_at >= _PROGRESS_EVERY_S:
            self._progress_at = now
            await self.commit(status=Status("sending", note, done, total), key="progress")
