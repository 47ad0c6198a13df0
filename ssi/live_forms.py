"""Forms sent while the browser waits. If the link drops, the device's errand takes over where one got to."""

import asyncio
from dataclasses import dataclass, replace

from cachetools import FIFOCache

from artour_core.storage.bodies import read_file
from artour_core.storage.spool import Replay, Spool
from ssi.services import Services
from wire_protocol.http import FetchError, Headers, Request, Response

_KEPT = 16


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

    def get(self, form_id: bytes) -> LiveForm | None:
        return self._forms.get(form_id)

    def release(self, form_id: bytes) -> None:
        self._forms.pop(form_id, None)

    async def send(self, form_id: bytes, request: Request) -> Response:
        """Contacts the origin only with the whole body in hand, and then carries on even if cancelled."""
        form = self._forms[form_id] = LiveForm(replace(request, body=None), Spool(self._services.folder))
        if request.body:
            async for chunk in request.body:
                form.spool.append(chunk)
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
