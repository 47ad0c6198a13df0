"""Notices that the CSI's data was restored from a backup, and remembers which forms that puts in doubt."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from artour_core.storage.database import Database, StoreError, state_statement
from artour_core.storage.witness import Witness
from csi.link.links import Links
from wire_protocol.errand_ids import runs_since, stem_of

log = logging.getLogger(__name__)


class Restores:
    """The forms that were in a backup may have gone since it was made.

    Each is offered with a run id that stands for all the runs that the CSI has forgotten. An SSI sends it only if its
    journal covers all that time and lacks the form. Any other, such as the one inside the CSI, says `unknown`.
    """

    def __init__(self, db: Database, links: Links) -> None:
        self._links, self._witness = links, Witness(db)
        self._stems = db.state("restored_forms", set[bytes], set())

    async def check(self, errand_ids: Iterable[bytes]) -> None:
        """Runs at start, with the id under which each undelivered form would go next."""
        stems = set(map(stem_of, errand_ids))
        if not self._witness.is_copy:
            self._stems &= stems
        else:
            self._stems = stems
            log.warning(
                "This data was restored or copied. A form that may have gone since is not sent again."
            )
        # A full disk must not stop the start. No form leaves until this has been stored.
        with suppress(StoreError):
            await self.outdate_backups()

    async def outdate_backups(self) -> None:
        """Runs before a queued form leaves, so that a backup which lacks its leaving can be told from a crash."""
        await self._witness.renew(state_statement("restored_forms", self._stems))

    def forgotten_runs(self, errand_id: bytes, created_at: float, *, is_embedded: bool) -> list[bytes]:
        """What to add to the run ids of a form that is offered."""
        if stem_of(errand_id) not in self._stems:
            return []
        has_one_journal = not is_embedded and created_at > self._links.paired_at
        return [runs_since(created_at if has_one_journal else 0)]
