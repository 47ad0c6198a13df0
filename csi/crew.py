"""A whole CSI: the box, and a `Csi` for each of its people.

Each person has a database, a cache, a queue and an index of their own, so nothing personal can reach another by a
query that forgets to ask whose it is. What they share is in `Box`, and in `csi.cache.commons`.
"""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from artour_core.browsing.sites import foreign_initiator
from artour_core.jobs.host import Offline
from artour_core.storage.database import Database
from csi.box import Box
from csi.database import open_database
from csi.interceptor import Csi
from csi.jobs.mail import Post
from csi.people import OWNER, Person
from csi.queue.sync import Sync
from csi.settings import CsiSettings, SaveSettings
from wire_protocol.conversation import Conversation
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response, host_of


class Crew:
    """The box and all its people.

    Opening it gives access to what is stored, and starting it also uses the link.
    """

    def __init__(self, box: Box) -> None:
        self.box = box
        self.members: dict[str, Csi] = {}
        """By each person's key."""
        self.sync = Sync(self.members.values(), box.links, box.policy, box.events, box.tasks)
        self._post = Post(self.members.values(), box.links, box.policy, box.events)

    @classmethod
    async def open(cls, folder: Path, settings: CsiSettings, save_settings: SaveSettings) -> "Crew":
        db, crew = await open_database(folder), None
        try:
            crew = cls(Box(folder, settings, db, save_settings))
            for person in crew.box.people.all():
                await crew._admit(person)
            crew.share_cache()
        except BaseException:
            # A writer's thread would keep the process from ending.
            await (crew.close() if crew else db.close())
            raise
        return crew

    @property
    def owner(self) -> Csi:
        return self.members[OWNER.key]

    async def start(self, address: str, embedded_ssi: Callable[[Conversation], tuple[bytes, bytes]]) -> None:
        self.box.address = address
        for csi in self.members.values():
            await csi.prepare()
        self.box.links.start(embedded_ssi)
        self.box.tasks.supervise(self.box.accounts.run)
        self.box.tasks.supervise(self._post.run)
        for csi in self.members.values():
            csi.start()

    async def close(self) -> None:
        await asyncio.gather(*(csi.stop() for csi in self.members.values()))
        await self.box.tasks.cancel()
        for csi in self.members.values():
            await csi.close()
        await self.box.db.close()

    async def add(self, name: str, *, is_admin: bool) -> tuple[Person, str]:
        """Returns the new person and their password."""
        person, password = await self.box.people.add(name, is_admin=is_admin)
        csi = await self._admit(person)
        self.share_cache()
        if self.box.address:
            await csi.prepare()
            csi.start()
        return person, password

    async def remove(self, person: Person) -> None:
        """Erases all that was theirs. Their bytes stay in the meter, without the names of the sites."""
        csi = self.members[person.key]
        await self.owner.jobs.cancel_for_another(csi.jobs.where("1"))
        await self.box.people.remove(person)
        del self.members[person.key]
        await csi.stop()
        await csi.close()
        await asyncio.to_thread(shutil.rmtree, csi.folder)
        await self.box.accounts.forget(person.key)
        self.share_cache()

    def share_cache(self) -> None:
        """Gives each person an equal part of the room that the settings allow."""
        for csi in self.members.values():
            csi.bodies.limit_bytes = self.box.settings.cache_mb * 2**20 // len(self.members)

    # The SSI inside this CSI calls the next two.

    async def fetch_saved(self, job_id: bytes, request: Request) -> Response:
        for csi in self.members.values():
            if csi.jobs.where("id = ?", job_id):
                return await csi.cache.fetch_saved(request)
        raise FetchError(FailureKind.HTTP_REQUEST_DENIED, "Its job has been deleted.", sent=False)

    def admit(self, start_url: str, request: Request) -> None:
        links, policy = self.box.links, self.box.policy
        is_offline = links.mode == "offline" and links.to(request.url) is links.main
        if is_offline or policy.is_barred_by_profile(host_of(start_url)):
            raise Offline
        if reason := policy.why_blocked(host_of(request.url), foreign_initiator(request) or ""):
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, reason, sent=False)

    async def _admit(self, person: Person) -> Csi:
        db: Database = (
            self.box.db if person.is_owner else await open_database(person.folder_in(self.box.folder))
        )
        try:
            self.members[person.key] = Csi(self.box, person, db)
        except BaseException:
            if not person.is_owner:
                await db.close()
            raise
        return self.members[person.key]
