"""The completion notice: raised once, then quiet until the queue page is visited or all is read."""

import asyncio
import html
import shutil
import subprocess
import time
from typing import TYPE_CHECKING

from artour_core.browsing.sites import is_navigation
from artour_core.http_cache.responses import Saved
from artour_core.storage.database import state_statement
from csi.queue.entries import Entry
from csi.settings import OWN_HOST
from wire_protocol.http import Request

if TYPE_CHECKING:
    from csi.interceptor import Csi

# Whoever is looking at the queue page or a stand-in has seen the result by then, and needs no popup.
_GRACE_S = 2
_TITLE_CHARS = 120
_APPLE_SCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "artour"\nend run'


class News:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._queue = csi, csi.queue
        self._seen_at = csi.db.state("queue_seen_at", float, 0.0)
        self._popup: asyncio.Task[None] | None = None
        self._queue.has_news = self._first_unseen() is not None
        csi.cache.on_shown.append(self._note_shown)

    def mark_seen(self) -> None:
        self._seen_at = time.time()
        if self._queue.has_news:
            self._queue.has_news = False
            self._csi.db.write_later(state_statement("queue_seen_at", self._seen_at))

    async def run(self) -> None:
        async for batch in self._csi.events.batches():
            for warning in (event["text"] for event in batch if event["kind"] == "budget"):
                self._csi.tasks.start(self._notify(warning))
            entry, had_news = self._first_unseen(), self._queue.has_news
            self._queue.has_news = entry is not None
            if entry and not had_news:
                self._csi.events.publish("notice", id=entry.id)
                if self._popup:
                    self._popup.cancel()
                self._popup = self._csi.tasks.start(self._pop_up())

    def _note_shown(self, request: Request, saved: Saved) -> None:
        """A result is also read by following the same link again."""
        sql = """SELECT id FROM entries JOIN parts ON entry_id = id AND role = 'result' AND parts.url = ?1
            WHERE entries.url = ?1 AND is_unread AND method = 'GET' AND name = ?2"""
        if is_navigation(request) and (rows := self._csi.db.rows(sql, saved.url, saved.name)):
            self._csi.tasks.start(self._queue.mark_read(*(row[0] for row in rows)))

    def _first_unseen(self) -> Entry | None:
        unseen = "is_unread AND finished_at > ? ORDER BY finished_at LIMIT 1"
        return next(iter(self._queue.entries.where(unseen, self._seen_at)), None)

    async def _pop_up(self) -> None:
        await asyncio.sleep(_GRACE_S)
        if entry := self._first_unseen():
            fate = "Ready" if entry.state == "done" else "Needs attention"
            await self._notify(f"{fate}: {(entry.title or entry.url)[:_TITLE_CHARS]}. See {OWN_HOST}/HTEP/")

    async def _notify(self, text: str) -> None:
        text = "".join(filter(str.isprintable, text))
        # notify-send reads markup and backslash escapes, and a title is a site's choice.
        literal = html.escape(text, quote=False).replace("\\", "\\\\")
        commands = ["notify-send", "--", "artour", literal], ["osascript", "-e", _APPLE_SCRIPT, text]
        command = next((each for each in commands if shutil.which(each[0])), None)
        if command and self._csi.settings.notify:
            await asyncio.create_subprocess_exec(
                *command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
