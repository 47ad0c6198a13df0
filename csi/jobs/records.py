"""A job on the laptop, and what a kind of job must provide there."""

from dataclasses import dataclass

import msgspec

from artour_core.http_cache.responses import Saved
from artour_core.storage.database import Statement

ENDED = ("done", "failed", "held")


@dataclass(frozen=True)
class JobRecord:
    """A row of the table `jobs`. The user knows a job by its `number`, and an SSI by its `id`."""

    number: int
    id: bytes
    kind: str
    name: str
    spec: bytes
    version: int
    is_local: bool
    is_standing: bool
    is_deleted: bool
    placed_with: bytes
    entry_id: int | None
    state: str
    """A queue state: "queued" until an SSI has it, then "sending" until it reports another."""
    note: str
    done: int
    total: int
    created_at: float
    placed_spec: bytes
    is_paused: bool

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED

    def spec_as[S](self, kind: type[S]) -> S:
        return msgspec.json.decode(self.spec, type=kind)


class Receiver:
    """What the laptop does with the mail of one kind of job.

    The statements that its methods return are committed together with the fact that the mail was collected.
    """

    entry_path = ""
    """If set, a job whose entry in the queue was cleared gets a new one when a run ends. {} stands for its number."""

    async def take_report(self, job: JobRecord, content: msgspec.Raw) -> list[Statement]:
        return []

    async def take_page(self, job: JobRecord, page: Saved, data: bytes | None) -> list[Statement]:
        """Its body is stored in the same transaction, and is evicted in time unless these keep or hold it.

        `data` is that body, unless it is large.
        """
        return []

    def committed(self, job: JobRecord, page: Saved | None) -> None:
        """Follows each of the two above."""

    def spec_to_go_on(self, job: JobRecord) -> object:
        """For when the user releases a job that held itself, or retries one that failed."""
        return msgspec.Raw(job.spec)

    def goes_on(self, job: JobRecord) -> bool:
        """Whether an SSI that does not have this standing job should be given it unasked."""
        return True

    def outlives_entry(self, job: JobRecord) -> bool:
        """Whether it stays when its entry in the queue is deleted."""
        return job.is_standing and job.state == "done"

    def deleting(self, job: JobRecord) -> list[Statement]:
        return []
