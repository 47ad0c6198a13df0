"""The bodies of queued forms, on disk from their first byte so that an upload outlives a restart of either end."""

import asyncio
import hashlib
from contextlib import ExitStack, suppress
from typing import BinaryIO

from artour_core.browsing.sites import site_of
from artour_core.storage.bodies import Bodies, read_file
from artour_core.storage.database import StoreError
from artour_core.storage.deleting import delete
from artour_core.storage.drafts import name_of_file
from artour_core.storage.spool import Spool, too_large
from ssi.errands.quota import ErrandQuota, disk_full, upload_label
from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, FetchError
from wire_protocol.messages import MAX_UPLOAD_BYTES, Accepted, Errand, Submission
from wire_protocol.streams import Stream
from wire_protocol.transfer import Holdings, receive_body


class Uploads:
    def __init__(self, bodies: Bodies, device_id: int, quota: ErrandQuota) -> None:
        self._bodies, self._device_id, self._quota = bodies, device_id, quota

    async def receive(
        self, stream: Stream, errand: Errand, submission: Submission, begun: Spool | None, holdings: Holdings
    ) -> None:
        """Returns with the whole body on disk. `begun` is what had come of it as a live form."""
        if submission.size > MAX_UPLOAD_BYTES:
            raise too_large()
        if not submission.is_repeat:
            self.delete(errand, submission)
        try:
            draft = await self._bodies.resume_draft(self._label(errand, submission))
        except StoreError:
            raise disk_full(sent=False) from None
        try:
            self._quota.take(max(submission.size - draft.size, 0))
            self._quota.promised[draft.path] = submission.size
            if begun:
                async for chunk in read_file(begun.as_file(), range(draft.size, begun.size)):
                    draft.write(chunk)
            stream.send(Accepted(draft.size), hurry=submission.is_repeat)
            # Even if nothing is lacking: the body's end is the device's word that it has noted this run.
            async for chunk in receive_body(stream, holdings):
                draft.write(chunk)
                if draft.size > submission.size:
                    break
        except StoreError:
            raise disk_full(sent=False) from None
        finally:
            self._quota.promised.pop(draft.path, None)
            draft.close()

    async def open(self, errand: Errand, submission: Submission) -> BinaryIO:
        """Checks what is on the disk now, which may not be what was written there."""
        if file := await self._intact(self._label(errand, submission), submission.name):
            return file
        self.delete(errand, submission)
        raise FetchError(
            FailureKind.HTTP_REQUEST_ERROR, "The server's copy was damaged, so it goes again.", sent=False
        )

    async def open_earlier(self, site: str, name: bytes) -> Body | None:
        """The body of a form that was not delivered."""
        file = await self._intact(self._label_of(site, name), name)
        return read_file(file) if file else None

    async def _intact(self, label: str, name: bytes) -> BinaryIO | None:
        with suppress(OSError), ExitStack() as stack:
            file = stack.enter_context(self._bodies.partial_path(label).open("rb"))
            if await asyncio.to_thread(name_of_file, file) == name:
                file.seek(0)
                stack.pop_all()
                return file
        return None

    def delete(self, errand: Errand, submission: Submission) -> None:
        delete(self._bodies.partial_path(self._label(errand, submission)))

    def _label(self, errand: Errand, submission: Submission) -> str:
        return self._label_of(site_of(errand.wanted[0].url), submission.name)

    def _label_of(self, site: str, name: bytes) -> str:
        # By content and not by id, so that a form which is sent again after a conflict does not cross again.
        key = f"{site} {name.hex()}"
        return upload_label(self._device_id, hashlib.sha256(key.encode()).hexdigest()[:32])
