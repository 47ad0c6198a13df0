"""Keeps the answer to a queued search."""

import time

import msgspec

from artour_core.storage.database import Statement
from csi.jobs.records import JobRecord, Receiver


class SearchReceiver(Receiver):
    async def take_report(self, job: JobRecord, content: msgspec.Raw) -> list[Statement]:
        sql = "REPLACE INTO search_answers SELECT number, ?, ? FROM jobs WHERE number = ? AND NOT is_deleted"
        return [(sql, (bytes(content), time.time(), job.number))]

    def deleting(self, job: JobRecord) -> list[Statement]:
        return [("DELETE FROM search_answers WHERE number = ?", (job.number,))]
