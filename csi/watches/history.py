"""Turns a data agent's news into a watch's history.

Rows are added by way of the watch, which may be deleted meanwhile.
"""

import asyncio
import sqlite3
import time
from collections.abc import Sequence

import msgspec

from artour_core.jobs.watch.spec import News, Notice, Terms
from artour_core.storage.database import Database, Statement
from csi.difference import Passage, difference

KEPT_PER_WATCH = 200
_TOGETHER_S = 60
_HELD_UP_S = 10


async def recording(
    db: Database, number: int, terms: Terms, news: News, of_pages: Sequence[Passage] = ()
) -> tuple[list[str], list[Statement]]:
    """What is new to the user, and the statements that store it. However many notices wait, they are one change."""
    seen = msgspec.json.decode(
        db.value("SELECT notices FROM watches WHERE number = ?", number) or "[]", type=set[Notice]
    )
    fresh = [notice for notice in news.notices if notice not in seen]
    texts = db.rows("SELECT told, earlier FROM watch_texts WHERE number = ? AND view = ?", number, news.view)
    latest = news.text or ""
    if texts:
        told, earlier = texts[0]
    else:
        # A first text that comes with a change is shown as all new.
        told = earlier = "" if any(each.is_change for each in fresh) else latest
    if news.is_first and texts and told != latest and "changed" in terms.when and not fresh:
        # Another SSI has taken the watch over, and knows nothing of the text before.
        fresh.append(Notice(0, news.checked_at, "It has changed.", True))
    statements: list[Statement] = []
    if failures := [notice for notice in fresh if not notice.is_change]:
        statements.append(_adding(number, failures[-1], [each.text for each in failures], []))
    if changes := [notice for notice in fresh if notice.is_change]:
        sentences, before = [each.text for each in changes], _just_before(db, number, changes[-1].at)
        if before:
            sentences = list(dict.fromkeys(msgspec.json.decode(before["notices"]) + sentences))
            statements.append(("DELETE FROM watch_history WHERE id = ?", (before["id"],)))
        else:
            earlier = told
        told = told if news.text is None else latest
        counting = "UPDATE watches SET changes = changes + ?, changed_at = ? WHERE number = ?"
        passages = [*await asyncio.to_thread(difference, earlier, told), *of_pages]
        statements += [
            _adding(number, changes[-1], sentences, passages),
            (counting, (not before, changes[-1].at, number)),
        ]
    if news.text is not None:
        storing = "REPLACE INTO watch_texts SELECT number, ?, ?, ?, ? FROM watches WHERE number = ?"
        statements.append((storing, (news.view, latest, told, earlier, number)))
    facts = """UPDATE watches SET title = ?, problem = ?, checked_at = coalesce(nullif(?, 0), checked_at), notices = ?,
        answered = ? WHERE number = ?"""
    pruning = """DELETE FROM watch_history WHERE number = ?1 AND id <=
        (SELECT id FROM watch_history WHERE number = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)"""
    row = news.title, news.problem, news.checked_at, msgspec.json.encode(news.notices), news.answered, number
    statements.append((facts, row))
    if fresh:
        statements.append((pruning, (number, KEPT_PER_WATCH)))
    return [notice.text for notice in fresh], statements


def _adding(number: int, last: Notice, sentences: list[str], passages: object) -> Statement:
    encoded = map(msgspec.json.encode, (sentences, passages))
    sql = "INSERT INTO watch_history SELECT NULL, number, ?, ?, ?, ?, ? FROM watches WHERE number = ?"
    return sql, (last.at, time.time(), last.is_change, *encoded, number)


def _just_before(db: Database, number: int, at: float) -> sqlite3.Row | None:
    """A change that was on its way when the link went silent, and so has only just come ahead of the rest.

    The two happened further apart than they arrived, which can be told without comparing the two ends' clocks.
    """
    sql = """SELECT id, at, arrived_at, notices FROM watch_history WHERE number = ? AND is_change
        ORDER BY id DESC LIMIT 1"""
    for row in db.rows(sql, number):
        gap_s = time.time() - row["arrived_at"]
        if 0 <= gap_s < _TOGETHER_S and at - row["at"] > gap_s + _HELD_UP_S:
            return row
    return None
