"""Takes in a data agent's news, and the new versions of saved pages that come with it."""

from dataclasses import replace

import msgspec

from artour_core.browsing.redirects import PERMANENT
from artour_core.http_cache.responses import Saved
from artour_core.jobs.watch.spec import News, Spec, can_be_moved_to
from artour_core.storage.database import Statement
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.events import Events
from csi.jobs.records import JobRecord, Receiver
from csi.packages.records import AS_PAGE
from csi.saved.keeping import Keeping
from csi.watches import pages
from csi.watches.history import recording
from csi.watches.moves import redirect
from csi.watches.notices import WatchNotices
from wire_protocol.http import Headers, Response, location_of


class WatchReceiver(Receiver):
    """Turns a watch's reports into history and notices, and its pages into newer saved copies."""

    def __init__(self, cache: PrivateCache, keeping: Keeping, notices: WatchNotices, events: Events) -> None:
        self._db, self._cache, self._keeping = cache.db, cache, keeping
        self._notices, self._events = notices, events

    async def take_report(self, job: JobRecord, content: msgspec.Raw) -> list[Statement]:
        news, spec = msgspec.json.decode(content, type=News), job.spec_as(Spec)
        passages, forgetting = await pages.differences(self._cache, job.number, spec)
        sentences, statements = await recording(self._db, job.number, spec.terms, news, passages)
        statements.append(forgetting)
        if sentences:
            name = job.name if spec.pages else news.title or job.name
            await self._notices.tell(job.number, name, " ".join(sentences))
        # A file that is renamed, as a log is, may well be made again under the name that is watched.
        if not spec.is_file and can_be_moved_to(news.moved_to) and not has_password_in(news.moved_to):
            statements.append(
                ("UPDATE watches SET moved_to = ? WHERE number = ?", (news.moved_to, job.number))
            )
        return statements

    async def take_page(self, job: JobRecord, page: Saved, data: bytes | None) -> list[Statement]:
        if has_password_in(page.url):
            return []
        copies = self._cache.responses.of_url(page.url)
        if self._is_page(job, page) and any(copy.is_personal for copy in copies):
            # What a stranger sees must not replace it. It is asked for with the user's cookies, against this body.
            if copies[0].name != page.name:
                await self._keeping.refresh([page.url])
            return []
        if await self._cache.impostors.find(page, data, is_watched=True):
            return []
        statements: list[Statement] = []
        if page.status in PERMANENT:
            await self._follow_move(page)
        elif page.status == 200 and copies:
            statements += await pages.keeping_text(self._cache, job, copies[0])
            # Offline, an older copy that suits the browser's request better would be shown in its place.
            statements.append(("DELETE FROM responses WHERE url = ?", (page.url,)))
        return statements + self._cache.responses.storing(replace(page, is_personal=False))

    def committed(self, job: JobRecord, page: Saved | None) -> None:
        if not page:
            has_moved = self._db.value("SELECT moved_to FROM watches WHERE number = ?", job.number)
            state = "moved" if has_moved else "checked"
            return self._events.publish("job", job_kind=job.kind, number=job.number, state=state)
        self._cache.announce_if_saved(page, AS_PAGE if self._is_page(job, page) else Headers())

    def deleting(self, job: JobRecord) -> list[Statement]:
        return [("DELETE FROM watches WHERE number = ?", (job.number,))]

    async def _follow_move(self, page: Saved) -> None:
        target = location_of(page.url, Response(page.status, page.headers))
        is_in_package = self._db.value("SELECT 1 FROM package_pages WHERE final_url = ?", page.url)
        if target and is_in_package and not has_password_in(target):
            await redirect(self._cache, page.url, target)

    def _is_page(self, job: JobRecord, page: Saved) -> bool:
        if page.url == job.name or self._db.value("SELECT 1 FROM pages WHERE url = ?", page.url):
            return True
        return page.headers.is_html and not self._db.value("SELECT 1 FROM embeds WHERE url = ?", page.url)
