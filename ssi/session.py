"""A device, and the SSI's side of one conversation with it."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from cachetools import LRUCache

from artour_core.browsing.sites import destination_of, foreign_initiator, is_navigation
from ssi.buffers import Buffers
from ssi.earlier_uploads import WithUploads
from ssi.errands.errands import Errands
from ssi.host_vetting import HostVetting
from ssi.ledger import Ledger
from ssi.live_forms import LiveForms
from ssi.predictor import PushPredictor
from ssi.records import CONVERSATION_ID_BYTES
from ssi.services import Services
from ssi.streams import run_stream
from wire_protocol import messages
from wire_protocol.conversation import Conversation
from wire_protocol.greetings import GRANTS
from wire_protocol.http import Request, host_of
from wire_protocol.pace import Pace
from wire_protocol.parties import person_in
from wire_protocol.streams import Stream
from wire_protocol.transfer import Holdings

type Serve = Callable[["Session", Stream, messages.Message], Coroutine[Any, Any, None]]

_PEOPLE = 100


class Device:
    """What the SSI holds for a device from one conversation to the next."""

    def __init__(self, services: Services, device_id: int) -> None:
        self.id, self._records = device_id, services.records
        self.session: Session | None = None
        self.image_accept = ""
        self.erasing_lock = asyncio.Lock()
        self.fetchers = services.fetchers_of(device_id)
        self.share = services.shares[device_id]
        self._new_predictor = partial(PushPredictor, services.db, device_id)
        self.predictors: LRUCache[str, PushPredictor] = LRUCache(_PEOPLE)
        self.live_forms = LiveForms(services, device_id)
        self.errands = Errands(services, device_id, self.live_forms)

    def predictor_of(self, party: str) -> PushPredictor:
        if (person := person_in(party)) not in self.predictors:
            self.predictors[person] = self._new_predictor(person)
        return self.predictors[person]

    def is_sending(self) -> bool:
        """Whether an unsafe request has left for its site, and its outcome is neither stored nor with the device."""
        streams = self.session.conversation.streams.values() if self.session else ()
        live = [stream.opening.once_id for stream in streams if isinstance(stream.opening, messages.Fetch)]
        ids = live + self.live_forms.sending_ids() + self.errands.running_ids()
        return any(self._records.mark_of(self.id, each) == "sent" for each in ids)

    async def stop(self) -> None:
        """Once this returns, nothing more is stored for it."""
        if self.session:
            self.session.conversation.end()
            await self.session.ledger.forget_recent(lambda site: True)
        self.live_forms.stop()
        await self.errands.stop()


class Session:
    """The state that all streams of one conversation share. It lasts through cuts in the connection."""

    def __init__(self, services: Services, device: Device, pace: Pace, serve: Serve) -> None:
        self._serve = serve
        self.id = secrets.token_bytes(CONVERSATION_ID_BYTES)
        self.services, self.device, self.pace = services, device, pace
        self.ledger = Ledger(services.db, services.bodies, services.tasks, device.id)
        self.conversation = Conversation(is_client=False, pace=pace, on_stream=self._accept)
        self.buffers = Buffers(self.conversation)
        self._address: str | None = None
        self.connected = asyncio.Event()
        """Clear while the device is known to be away."""
        self.connected.set()
        self.vetting = services.vettings[device.id] = HostVetting(self.conversation, self.connected)
        if device.session:
            device.session.conversation.end()
        device.session = self
        self.run(self.conversation.notices, self._take_notices())

    def note_address(self, address: str) -> None:
        """A device that has changed networks may be unable to pay for its old grants, so it speaks first."""
        if self._address not in (None, address) and GRANTS in self.pace.features:
            self.conversation.hold_until_heard()
        self._address = address

    def holdings(self, site: str) -> Holdings:
        """What a request's body for this site may be made from."""
        sources = self.device.live_forms.open_upload, self.device.errands.uploads.open_earlier
        return WithUploads(self.ledger.holdings(site), site, sources)

    def note_request(self, request: Request) -> None:
        page_site = "" if is_navigation(request) else foreign_initiator(request) or ""
        self.vetting.note(host_of(request.url), page_site, is_allowed=True)
        if destination_of(request) == "image":
            self.device.image_accept = request.headers.get("accept")

    def run(self, stream: Stream, work: Coroutine[Any, Any, None]) -> None:
        run_stream(self.services.tasks, stream, work)

    def _accept(self, stream: Stream, opening: messages.Message) -> None:
        self.run(stream, self._serve(self, stream, opening))

    async def _take_notices(self) -> None:
        while notice := await self.conversation.notices.receive():
            match notice:
                case messages.Report():
                    self.pace.bytes_per_s = min(max(notice.bytes_per_s, 100), 10**10)
                    self.pace.rtt_s = min(max(notice.rtt_ms, 0), 60_000) / 1000
                    self.pace.is_metered = notice.is_metered
                    self.vetting.note_block_list(notice.has_block_list)
                    if notice.draws_pages:
                        self.services.renderer.warm_up()
                case messages.Release():
                    self.device.errands.release(notice.id)
                case messages.Forget():
                    self.ledger.forget(messages.split_refs(notice.refs))
                case messages.Unused():
                    for predictor in self.device.predictors.values():
                        predictor.note_unused(notice.urls)
