"""Turns a data agent's news into a watch's history.

Rows are added by way of the watch, which may be deleted meanwhile.
"""

import asyncio
import sqlite3
import time
from collections.abc import Sequence

import msgspec

from artour_core.jobs.watch.conditions import Facts, Judge
from artour_core.jobs.watch.passed import MAX_VERSIONS, Version, passed, version_of, with_version
from artour_core.jobs.watch.spec import News, Notice, Terms
from artour_core.storage.database import Database, Statement
from csi.difference import Passage, difference
from csi.wording import when_text

KEPT_PER_WATCH = 200
_QUOTED = 3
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
    said: list[str] = []
    if failures := [notice for notice in fresh if not notice.is_change]:
        statements.append(_adding(number, failures[-1], [each.text for each in failures], [], []))
    last = _last_change(db, number)
    kept = msgspec.json.decode(last["passed"], type=list[Version]) if last else []
    versions = [
        each
        for each in news.passed
        if not any(_tells_of(notice, each) for notice in seen)
        and not any((each.serial, each.at) == (other.serial, other.at) for other in kept)
    ]
    if changes := [notice for notice in fresh if notice.is_change]:
        sentences = [each.text for each in changes]
        before = last if last and _was_held_up(last, changes[-1].at) else None
        said = [
            f"At {when_text(each.at)} it said “{each.said[0]}”." for each in versions[-_QUOTED:] if each.said
        ]
        if before:
            overtaken = version_of(0, int(before["at"]), earlier, told)
            versions[:0] = passed([*kept, overtaken], latest)
            sentences = list(dict.fromkeys(msgspec.json.decode(before["notices"]) + sentences))
            statements.append(("DELETE FROM watch_history WHERE id = ?", (before["id"],)))
        else:
            earlier = told
        told = told if news.text is None else latest
        counting = "UPDATE watches SET changes = changes + ?, changed_at = ? WHERE number = ?"
        passages = [*await asyncio.to_thread(difference, earlier, told), *of_pages]
        statements += [
            _adding(number, changes[-1], sentences, passages, versions[-MAX_VERSIONS:]),
            (counting, (not before, changes[-1].at, number)),
        ]
    elif last and versions:
        # The warning that the last notice told of went on to say more.
        for version in versions:
            kept = with_version(kept, version)
        updating = "UPDATE watch_history SET passed = ? WHERE id = ?"
        statements.append((updating, (msgspec.json.encode(kept), last["id"])))
    judge = Judge(lambda name: latest)
    if not changes and "changed" not in terms.when and not judge.is_in_force(terms.when, Facts(b"latest")):
        # What the last notice told of is over, so the next is a change from this text.
        told = latest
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
    return [*(notice.text for notice in fresh), *said], statements


def _tells_of(notice: Notice, version: Version) -> bool:
    """A serial alone is not enough, since another SSI counts afresh."""
    return notice.serial >= version.serial and notice.at >= version.at


def _adding(
    number: int, last: Notice, sentences: list[str], passages: object, versions: list[Version]
) -> Statement:
    encoded = map(msgspec.json.encode, (sentences, passages, versions))
    sql = "INSERT INTO watch_history SELECT NULL, number, ?, ?, ?, ?, ?, ? FROM watches WHERE number = ?"
    return sql, (last.at, time.time(), last.is_change, *encoded, number)


def _last_change(db: Database, number: int) -> sqlite3.Row | None:
    sql = """SELECT id, at, arrived_at, notices, passed FROM watch_history WHERE number = ? AND is_change
        ORDER BY id DESC LIMIT 1"""
    return next(iter(db.rows(sql, number)), None)


def _was_held_up(change: sqlite3.Row, next_at: float) -> bool:
    """Whether it was on its way when the link went silent, and so has only just come ahead of the rest.

    The two happened further apart than they arrived, which can be told without comparing the two ends' clocks.
    """
    gap_s = time.time() - change["arrived_at"]
    return bool(0 <= gap_s < _TOGETHER_S and next_at - change["at"] > gap_s + _HELD_UP_S)
