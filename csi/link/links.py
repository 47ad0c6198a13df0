"""The CSI's two ways out, and which of them a request takes."""

import asyncio
import secrets
import time
from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import Literal

from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database, state_statement
from csi.events import Events
from csi.link.allowances import Allowances
from csi.link.budget import Budget
from csi.link.link import SET_OFFLINE, EmbeddedLink, Link
from csi.link.meter import Meter
from csi.link.networks import Network, Networks
from csi.link.pushes import Pushes
from csi.link.remote import RemoteLink
from csi.people import People
from csi.profiles import Profile, profiles_from
from csi.settings import CsiSettings, is_listed
from wire_protocol.conversation import Conversation
from wire_protocol.grants import Purse
from wire_protocol.greetings import PAGES
from wire_protocol.http import host_of
from wire_protocol.invites import Invite
from wire_protocol.messages import REF_BYTES, Fetch, Forget, Hosts, Images, Message, Push, Recall, Vetting
from wire_protocol.pace import SLOW_BELOW_BYTES_PER_S
from wire_protocol.pages import PageForm
from wire_protocol.parties import person_in
from wire_protocol.streams import Stream
from wire_protocol.transfer import answer_recall

type Mode = Literal["sync", "async", "offline"]

_REFS_PER_NOTICE = 2000


class Links:
    """Holds the link to the SSI inside this process and the one to a paired SSI, with the mode, meter and budget."""

    def __init__(
        self,
        settings: CsiSettings,
        db: Database,
        people: People,
        events: Events,
        tasks: Tasks,
        vet: Callable[[Hosts], Hosts],
    ) -> None:
        """`vet` gives those of some hosts that are not blocked."""
        self._vet = vet
        self._new_conversation = partial(Conversation, is_client=True, on_stream=self._accept)
        self._settings, self._db, self._events, self._tasks = settings, db, events, tasks
        self.mode: Mode = self._db.state("mode", Mode.__value__, "sync")
        self.pushes: dict[str, Pushes] = {}
        """Where each person's pushes go, by their key."""
        self.embedded = EmbeddedLink(self._new_conversation, self._changed)
        self.remote: RemoteLink | None = None
        self.sent_bytes = self.received_bytes = 0
        self.profile_name = settings.profile
        self.profile: Profile = profiles_from(settings.profiles)[settings.profile]
        self.meter = Meter(db, self.profile_name, self.profile)
        self.budget = Budget(db, self, events)
        self.allowances = Allowances(self, people, events)
        self.allowances.update(self.budget.since)
        self.networks = Networks(db)
        self._saved_upward_bytes_per_s = db.state("upward_bytes_per_s", float, 0.0)
        self._has_block_list = self._was_up = False
        self._running: asyncio.Task[None] | None = None
        self.is_started = False
        if pairing := self._db.state("pairing", str, ""):
            self._use(Invite.decode(pairing))

    @property
    def main(self) -> Link:
        return self.remote or self.embedded

    @property
    def paired_at(self) -> float:
        return self._db.state("paired_at", float, 0.0)

    @property
    def upward_bytes_per_s(self) -> float | None:
        """That of the link to a paired SSI when it was last up, which may have been before the CSI started."""
        return (
            (self.remote.speed.upward_bytes_per_s or self._saved_upward_bytes_per_s) if self.remote else None
        )

    def start(self, embedded_ssi: Callable[[Conversation], tuple[bytes, bytes]]) -> None:
        self.is_started = True
        self.embedded.join(embedded_ssi)
        if self.remote:
            self._running = self._tasks.supervise(self.remote.run)

    def is_direct(self, host: str) -> bool:
        return is_listed(host, tuple(self._settings.direct))

    def to_host(self, host: str) -> Link:
        return self.embedded if self.is_direct(host) else self.main

    def to(self, url: str) -> Link:
        return self.to_host(host_of(url))

    def mode_of(self, link: Link) -> Mode:
        """Modes are about the costly link, so beside a paired SSI the laptop's own networks ignore them."""
        return self.mode if link is self.main else "sync"

    def is_metered(self, link: Link) -> bool:
        return self.profile.metered and link is self.main

    def images_on(self, link: Link) -> Images:
        if not isinstance(link, RemoteLink):
            return "original"
        for chosen in (self._settings.images, self.profile.images):
            if chosen != "auto":
                return chosen
        is_slow = (link.speed.bytes_per_s or 0) < SLOW_BELOW_BYTES_PER_S
        return "lean" if is_slow or self.profile.metered else "original"

    def can_draw_on(self, link: Link) -> bool:
        """Only a paired SSI is on the far side of the link. It is taken to know how until its greeting says not."""
        conversation = link.conversation
        return isinstance(link, RemoteLink) and (not conversation or PAGES in conversation.pace.features)

    def pages_on(self, link: Link) -> PageForm:
        if not self.can_draw_on(link):
            return "full"
        for chosen in (self._settings.pages, self.profile.pages):
            if chosen != "auto":
                return chosen
        return "full"

    def note_block_lists(self, has_any: bool) -> None:
        self._has_block_list = has_any
        if self.remote:
            self.remote.speed.note_block_lists(
                self.remote.conversation, has_any or bool(self.profile.only_hosts)
            )

    async def set_mode(self, mode: Mode) -> None:
        await self._db.set_state("mode", mode)
        self.use_mode(mode)

    def use_mode(self, mode: Mode) -> None:
        """Changes the mode without saving it, so the change lasts until the CSI stops."""
        self.mode = mode
        self.apply_limits()
        self._changed()

    def use_profile(self, name: str) -> None:
        """Changes to this profile without saving the choice, and reads its values afresh."""
        self._settings.profile = self.profile_name = name
        before, self.profile = self.profile, profiles_from(self._settings.profiles)[name]
        self.meter.use_profile(name, self.profile)
        if before.only_hosts != self.profile.only_hosts:
            self.note_block_lists(self._has_block_list)
        self.update_limits()

    def update_limits(self) -> None:
        """Call when the meter has been saved."""
        self.budget.update()
        self.allowances.update(self.budget.since)
        self.apply_limits()

    def save_speed(self) -> None:
        speed = self.upward_bytes_per_s
        if speed and not 2 / 3 < self._saved_upward_bytes_per_s / speed < 3 / 2:
            self._saved_upward_bytes_per_s = speed
            self._db.write_later(state_statement("upward_bytes_per_s", speed))

    def apply_limits(self) -> None:
        """Call when the mode, the profile or what is left of the budget may have changed."""
        if not self.remote:
            return
        self.remote.note_costs(
            is_metered=self.profile.metered, draws_pages=self.pages_on(self.remote) != "full"
        )
        if self.mode == "offline":
            self.remote.switch_off(SET_OFFLINE)
        elif self.budget.is_spent:
            self.remote.switch_off(self.budget.warning)
        else:
            self.remote.switch_on()

    def arrive(self, network: Network) -> None:
        """Changes to the profile for this network, before anything but a handshake has crossed it."""
        name = self.networks.arrive(network, self.profile_name, profiles_from(self._settings.profiles))
        if name != self.profile_name:
            self.use_profile(name)
            why = "new, so it counts as metered" if self.networks.is_unknown else "known"
            self._events.publish("budget", text=f"This network is {why}. The profile is now {name}.")
            self._events.publish("retry")

    async def pair(self, invite: Invite | None) -> None:
        await self._db.set_state("paired_at", time.time())
        await self._db.set_state("store_id", secrets.token_bytes(4))
        # First, since the old link could otherwise follow a move and write over the new pairing.
        if self._running:
            self._running.cancel()
        await self._db.set_state("pairing", invite.encode() if invite else "")
        self.remote = None
        if invite:
            remote = self._use(invite)
            self._running = self._tasks.supervise(remote.run) if self.is_started else None
        self._changed()

    def _use(self, invite: Invite) -> RemoteLink:
        store_id = self._db.state("store_id", bytes, b"")
        metered = partial(
            self._new_conversation,
            purses_of=self.allowances.purses_of,
            on_stream_bytes=self.meter.count_stream,
        )
        hearers = self._changed, self._count, self.arrive, self._note_move
        self.remote = RemoteLink(invite, store_id, metered, *hearers, Purse(self.budget.room_bytes))
        self.note_block_lists(self._has_block_list)
        self.apply_limits()
        return self.remote

    def _note_move(self, invite: Invite) -> None:
        # If this write is lost, the old SSI says so again.
        self._db.write_later(state_statement("pairing", invite.encode()))

    def _count(self, sent: int, received: int) -> None:
        self.sent_bytes += sent
        self.received_bytes += received
        self.meter.count_link(sent + received)
        self._stop_if_spent()

    def _stop_if_spent(self) -> None:
        if self.budget.is_spent and self.remote and not self.remote.is_switched_off:
            self.budget.announce()
            self.apply_limits()

    def _changed(self) -> None:
        was_up, self._was_up = self._was_up, bool(self.remote and self.remote.state == "up")
        if self._was_up and not was_up:
            self.meter.count_connection()
            self._stop_if_spent()
        self._events.publish("link", state=self.main.state, mode=self.mode)

    def _accept(self, stream: Stream, opening: Message) -> None:
        if isinstance(opening, Push):
            page = stream.conversation.streams.get(opening.page_stream_id)
            # With the page's stream gone, nothing says whose it is, and the browser has left that page.
            if (
                page
                and isinstance(page.opening, Fetch)
                and (pushes := self.pushes.get(person_in(page.party)))
            ):
                stream.context, stream.party = page.context, page.party
                pushes.accept(stream, opening, page.opening)
            else:
                stream.reset()
        elif isinstance(opening, Vetting):
            stream.send(self._vet(opening.question))
            stream.end(hurry=True)
        elif isinstance(opening, Recall):
            stream.on_lost = self._tasks.start(answer_recall(stream, opening)).cancel
        else:
            stream.reset()

    def forget(self, names: list[bytes]) -> None:
        """Tells the SSI of bodies that the device holds no longer."""
        if self.remote:
            for batch in batched(names, _REFS_PER_NOTICE):
                self.remote.notify(Forget(b"".join(name[:REF_BYTES] for name in batch)))
