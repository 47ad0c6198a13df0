"""Forms sent while the browser waits. If the link drops, the device's errand takes over where one got to."""

import asyncio
import hashlib
from dataclasses import dataclass, replace

from cachetools import FIFOCache, TTLCache

from artour_core.browsing.sites import site_of
from artour_core.storage.bodies import read_file
from artour_core.storage.spool import Replay, Spool
from ssi.services import Services
from wire_protocol.http import Body, FetchError, Headers, Request, Response
from wire_protocol.messages import KEPT_UPLOAD_S, MIN_EXCERPT_BYTES, NAME_BYTES

_KEPT = 16
MAX_KEPT_UPLOAD_BYTES = 128 * 2**20


@dataclass
class LiveForm:
    request: Request
    spool: Spool
    sending: "asyncio.Task[tuple[int, Headers, Replay] | FetchError] | None" = None

    async def response(self) -> Response:
        assert self.sending
        outcome = await asyncio.shield(self.sending)
        if isinstance(outcome, FetchError):
            raise outcome
        status, headers, replay = outcome
        return Response(status, headers, replay.play())


class LiveForms:
    """One device's latest live forms. Nothing here reaches the disk in the clear, and nothing outlives the process."""

    def __init__(self, services: Services, device_id: int) -> None:
        self._services, self._device_id = services, device_id
        self._forms: FIFOCache[bytes, LiveForm] = FIFOCache(_KEPT)
        # A small spool is in memory, so there are never more than a few.
        self._uploads: TTLCache[tuple[str, bytes], Spool] = TTLCache(
            MAX_KEPT_UPLOAD_BYTES,
            KEPT_UPLOAD_S,
            getsizeof=lambda spool: max(spool.size, MAX_KEPT_UPLOAD_BYTES // 8),
        )

    def get(self, form_id: bytes) -> LiveForm | None:
        return self._forms.get(form_id)

    def sending_ids(self) -> list[bytes]:
        return [form_id for form_id, form in self._forms.items() if form.sending and not form.sending.done()]

    async def open_upload(self, site: str, name: bytes) -> Body | None:
        spool = self._uploads.get((site, name))
        return read_file(spool.as_file()) if spool else None

    def forget_uploads(self) -> None:
        self._uploads.clear()

    def expire_uploads(self) -> None:
        self._uploads.expire()

    def release(self, form_id: bytes) -> None:
        self._forms.pop(form_id, None)

    def stop(self) -> None:
        for form in self._forms.values():
            if form.sending:
                form.sending.cancel()

    async def send(self, form_id: bytes, request: Request) -> Response:
        """Contacts the origin only with the whole body in hand, and then carries on even if cancelled."""
        form = self._forms[form_id] = LiveForm(replace(request, body=None), Spool(self._services.folder))
        if request.body:
            digest = hashlib.sha256()
            async for chunk in request.body:
                form.spool.append(chunk)
                digest.update(chunk)
            is_multipart = request.headers.media_type == "multipart/form-data"
            if is_multipart and MIN_EXCERPT_BYTES <= form.spool.size <= MAX_KEPT_UPLOAD_BYTES:
                self._uploads[site_of(request.url), digest.digest()[:NAME_BYTES]] = form.spool
            request = replace(request, body=read_file(form.spool.as_file()))
        form.sending = self._services.tasks.start(self._send(form_id, request))
        return await form.response()

    async def _send(self, form_id: bytes, request: Request) -> tuple[int, Headers, Replay] | FetchError:
        try:
            response = await self._services.send_once(self._device_id, form_id, request)
        except FetchError as error:
            if not error.sent and (form := self._forms.get(form_id)):
                form.sending = None
            return error
        replay = Replay(self._services.folder)
        self._services.tasks.start(replay.record(response.body))
        return response.status, response.headers, replay
