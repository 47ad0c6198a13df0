"""One text index. It has a database to itself, so that writing to it never holds up the cache."""

import asyncio
import json
import math
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import zstandard

from artour_core.search.entries import Entry, Hit, address_words
from artour_core.search.question import Filters, Phrase, Question
from artour_core.search.ranking import Candidate, Findings, damping
from artour_core.search.schema import INDEX_SCHEMA
from artour_core.search.snippets import snippet_of
from artour_core.search.worker import in_worker
from artour_core.storage.database import Database, Statement, StoreError, state_statement
from artour_core.storage.faults import Damaged
from artour_core.storage.migrations import Schema
from wire_protocol.http import host_of, origin_of, split_url

SNIPPET_CHARS = 200
_WEIGHTS = 12, 4, 4, 1
"""Of a word in the title, in the address, in a heading and in the text."""
_BM25 = "bm25(words, {}, {}, {}, {})".format(*_WEIGHTS)
_ENDLESS_BM25 = "bm25(words, 1e18, 1e18, 1e18, 1e18)"
_FTS5_DAMPING = 1.2, 0.75
"""Its constants of BM25, which cannot be set."""
_SPARE_CANDIDATES = 100
"""For duplicates, and for pages that rank higher by their pairs, or among several indexes, than FTS5 has them."""
_CANDIDATES_STEP = 50
"""The next pages of hits are mostly cut from the same candidates, so they neither repeat a hit nor skip one."""
_COMMON_PAGES = 500
_DAMAGE_WORDS = "is malformed", "malformed database schema", "is not a database", "no such table"
_LISTED = "(SELECT value FROM json_each(?))"
_SPREADS = "SELECT (SELECT count(*) FROM words(value)) FROM json_each(?) ORDER BY key"
_ENTRIES = f"""SELECT url, title, text, type, language, dated_at, headings, id FROM entries JOIN texts USING (id)
    WHERE url IN {_LISTED}"""


FAILURES = StoreError, sqlite3.Error, zstandard.ZstdError
"""What using an index can raise, as when its disk is full or its file is damaged."""


def is_damage(error: Exception) -> bool:
    """Whether the failure will last until the index is made again."""
    # A StoreError has only SQLite's words, not its code.
    has_words = isinstance(error, FAILURES) and any(words in str(error) for words in _DAMAGE_WORDS)
    return has_words or isinstance(error, Damaged | zstandard.ZstdError)


class TextIndex:
    """Indexes the text of pages in SQLite, and finds the pages that match a question."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path, *schemas: Schema) -> "TextIndex":
        """Opens the index, or makes it. `schemas` add tables that change in step with the index."""
        return cls(await Database.open(path, [INDEX_SCHEMA, *schemas]))

    @property
    def size(self) -> int:
        return int(self.db.value("SELECT entries FROM totals"))

    @property
    def has_traces(self) -> bool:
        """Whether words of removed entries may still be on the disk."""
        return self.db.state("has_traces", bool, False)

    def has(self, url: str) -> bool:
        return bool(self.db.value("SELECT 1 FROM entries WHERE url = ?", url))

    async def entries(self, urls: Iterable[str]) -> dict[str, Entry]:
        return {entry.url: entry for entry in (await self._stored(urls)).values()}

    async def change(self, added: Sequence[Entry], removed: Sequence[str], *statements: Statement) -> None:
        """Adds and removes entries in one transaction. An entry replaces the one with its URL."""
        async with self._lock:
            old = await self._stored([*removed, *(entry.url for entry in added)])
            size = sum(len(entry.text) for entry in (*old.values(), *added))
            changes = await in_worker(size, _changes, old, added) if old or added else []
            if not {entry.url for entry in old.values()}.isdisjoint(removed):
                changes.append(state_statement("has_traces", True))
            # Synced, because the caller then forgets that this was to do.
            await self.db.write(*changes, *statements, durable=True)

    async def scrub(self) -> None:
        """Rewrites the index, so that removed words leave the disk. FTS5 otherwise only marks them as gone."""
        async with self._lock:
            if self.has_traces:
                merge = "INSERT INTO words (words) VALUES ('optimize')", ()
                await self.db.write(merge, state_statement("has_traces", False))
                await self.db.empty_log()

    async def find(
        self, question: Question, wanted: int, accept: Callable[[list[str]], set[str]] | None = None
    ) -> Findings:
        """Returns enough candidates for `wanted` hits. `accept` picks among URLs, for what filters cannot say."""
        entries, length = self.db.rows("SELECT entries, length FROM totals")[0]
        if not entries or not question.phrases:
            return Findings(entries, length, (0,) * len(question.phrases), [])
        limit = math.ceil(wanted / _CANDIDATES_STEP) * _CANDIDATES_STEP + _SPARE_CANDIDATES
        rows = await self._best(question, limit, accept)
        ids = json.dumps([row["id"] for row in rows])
        phrases = question.phrases + (question.pairs if rows else ())
        shares_of = [await self._shares(phrase, ids) for phrase in phrases]
        candidates = []
        for entry_id, url, name, its_length in rows:
            # The totals were read first, so they may be from before this entry came.
            drag = damping(its_length, max(1, length) / entries, *_FTS5_DAMPING)
            shares = (min(found.get(entry_id, 0), 0.999999) for found in shares_of)
            counts = tuple(round(drag * share / (1 - share)) for share in shares)
            candidates.append(Candidate(url, name, its_length, counts))
        spreads = await self.db.scan(_SPREADS, json.dumps(list(map(_quoted, question.phrases))))
        return Findings(entries, length, tuple(spread for (spread,) in spreads), candidates)

    async def describe(self, urls: list[str], question: Question, size: int = SNIPPET_CHARS) -> list[Hit]:
        """Returns the hits in the order given, without any that have gone since they were found."""
        entries = await self.entries(urls)

        def hit_for(entry: Entry) -> Hit:
            # Most pages open with their title, which is shown anyway.
            text = entry.text.removeprefix(f"{entry.title}\n")
            return Hit(
                entry.url,
                entry.title,
                snippet_of(text, question.phrases + question.pairs, size),
                entry.dated_at,
            )

        return await asyncio.to_thread(lambda: [hit_for(entries[url]) for url in urls if url in entries])

    def like(self, url: str, limit: int) -> list[Hit]:
        """Pages of the same origin whose title or address has words from the end of this address."""
        path, _, query = split_url(url)[2].partition("?")
        values = (pair.rpartition("=")[2] for pair in query.split("&"))
        words = address_words(" ".join([path.rstrip("/").rpartition("/")[2], *values]))[:8]
        # A word that is in very many titles says little, and ranking them all would hold up the page that asks.
        is_common = "SELECT 1 FROM words(?) LIMIT 1 OFFSET ?"
        words = [w for w in words if not self.db.value(is_common, f'{{title address}}: "{w}"', _COMMON_PAGES)]
        sql = f"""SELECT url, entries.title FROM words(?) JOIN entries ON id = words.rowid
            WHERE instr(url, ?) = 1 AND url != ? ORDER BY {_BM25} LIMIT ?"""
        match = "{title address}: (" + " OR ".join(_quoted((word,)) for word in words) + ")"
        rows = self.db.rows(sql, match, f"{origin_of(url)}/", url, limit) if words else []
        return [Hit(url, title, "") for url, title in rows]

    async def _stored(self, urls: Iterable[str]) -> dict[int, Entry]:
        rows = await self.db.scan(_ENTRIES, json.dumps(list(urls)))
        return {
            entry_id: Entry(url, title, _unpacked(text), text_type, language, dated_at, _unpacked(headings))
            for url, title, text, text_type, language, dated_at, headings, entry_id in rows
        }

    async def _best(
        self, question: Question, limit: int, accept: Callable[[list[str]], set[str]] | None
    ) -> list[Any]:
        where, values = _conditions(question.filters)
        source = f"CROSS JOIN entries ON id = words.rowid WHERE {where}" if where else ""
        sql = f"""SELECT id, url, name, length FROM
            (SELECT words.rowid AS id, {_BM25} AS cost FROM words(?) {source} ORDER BY cost LIMIT ?)
            CROSS JOIN entries USING (id) ORDER BY cost"""
        match = " ".join(map(_quoted, question.phrases))
        rows = await self.db.scan(sql, match, *values, -1 if accept else limit)
        if not accept:
            return rows
        kept: list[Any] = []
        for at in range(0, len(rows), limit):
            urls = accept([row["url"] for row in rows[at : at + limit]])
            kept += [row for row in rows[at : at + limit] if row["url"] in urls]
            if len(kept) >= limit:
                break
            await asyncio.sleep(0)
        return kept

    async def _shares(self, phrase: Phrase, ids: str) -> dict[int, float]:
        """count / (count + damping), for those of the entries that have the phrase.

        FTS5 tells a count only by way of its score. Dividing by the score for an endless count takes the rest out.
        """
        sql = f"SELECT rowid, {_BM25} / {_ENDLESS_BM25} FROM words(?) WHERE +rowid IN {_LISTED}"
        return {row[0]: row[1] for row in await self.db.scan(sql, _quoted(phrase), ids)}


def _changes(old: dict[int, Entry], added: Sequence[Entry]) -> list[Statement]:
    forget = (
        "INSERT INTO words (words, rowid, title, address, headings, body) VALUES ('delete', ?, ?, ?, ?, ?)"
    )
    changes: list[Statement] = [
        (forget, [(entry_id, *map(" ".join, entry.columns())) for entry_id, entry in old.items()]),
        ("DELETE FROM entries WHERE id = ?", [(entry_id,) for entry_id in old]),
    ]
    facts: list[tuple[Any, ...]] = []
    texts: list[tuple[Any, ...]] = []
    words: list[tuple[Any, ...]] = []
    for url, entry in {entry.url: entry for entry in added}.items():
        columns = entry.columns()
        host, length = f".{host_of(url)}", sum(map(len, columns))
        facts.append((url, host, entry.name, entry.title, entry.type, entry.language, entry.dated_at, length))
        texts.append((_packed(entry.text), _packed(entry.headings), url))
        words.append((url, *map(" ".join, columns)))

    its_id = "(SELECT id FROM entries WHERE url = ?)"
    return [
        *changes,
        ("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", facts),
        (f"INSERT INTO texts (text, headings, id) VALUES (?, ?, {its_id})", texts),
        (f"INSERT INTO words (rowid, title, address, headings, body) VALUES ({its_id}, ?, ?, ?, ?)", words),
    ]


def _packed(text: str) -> bytes:
    return zstandard.compress(text.encode())


def _unpacked(text: bytes) -> str:
    return zstandard.decompress(text).decode()


def _quoted(phrase: Phrase) -> str:
    """A word holds no quote, so nothing in a search text is ever read as FTS5's syntax."""
    return f'"{" ".join(phrase)}"'


def _conditions(filters: Filters) -> tuple[str, list[object]]:
    start_s, stop_s = filters.span
    options_by_test: dict[str, Sequence[object]] = {
        "instr(host || '/', ?)": [f".{host}/" for host in filters.hosts],
        "instr(language || '-', ?) = 1": [f"{language}-" for language in filters.languages],
        "type = ?": filters.types,
        "dated_at >= ?": [start_s] if filters.after else [],
        "dated_at < ?": [stop_s] if filters.before else [],
    }
    groups = (" OR ".join([test] * len(options)) for test, options in options_by_test.items() if options)
    values = [option for options in options_by_test.values() for option in options]
    return " AND ".join(f"({group})" for group in groups), values
