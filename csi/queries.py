"""Keeps the answer to a shipped query."""

import msgspec

from artour_core.storage.database import Statement
from csi.jobs.records import JobRecord, Receiver


class QueryReceiver(Receiver):
    async def take_report(self, job: JobRecord, content: msgspec.Raw) -> list[Statement]:
        sql = "REPLACE INTO query_answers SELECT number, ? FROM jobs WHERE number = ? AND NOT is_deleted"
        return [(sql, (bytes(content), job.number))]

    def deleting(self, job: JobRecord) -> list[Statement]:
        return [("DELETE FROM query_answers WHERE number = ?", (job.number,))]
