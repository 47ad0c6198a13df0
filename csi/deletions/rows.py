"""The SQL that copies rows aside as they are deleted, and puts them back.

Triggers do the copying, so it is part of the deleting transaction and misses no cascade. They exist only within that
transaction: other writes pay nothing, and are never taken for part of a deletion.
"""

from typing import Any, NamedTuple

from artour_core.storage.database import Database, Statement
from csi.cache.pins import PINS_PACKAGE, package_owner


class _Table(NamedTuple):
    name: str
    title: str = "NULL"
    """This and the next two are expressions for the columns of `deleted_rows`."""
    body: str = "NULL"
    site: str = "NULL"
    link: str = ""
    """A column that a deletion empties in rows that it leaves."""
    removal: str = "DELETE ON {}"


_TITLE = "coalesce(nullif(old.title, ''), old.url)"
# Each comes after those that it refers to.
_TABLES = (
    _Table("packages", "old.name", link="job_number"),
    _Table(
        "entries",
        f"iif(old.kind = 'refresh', NULL, {_TITLE})",
        site="iif(old.state = 'done', NULL, old.site)",
    ),
    _Table("jobs", "old.name", link="entry_id", removal="UPDATE OF is_deleted ON {} WHEN NOT old.is_deleted"),
    _Table("pages", _TITLE, "old.name"),
    _Table("url_pins", "old.url"),
    _Table("responses", body="old.name"),
    _Table("body_refs", body="old.name"),
    *map(_Table, ("package_pages", "parts", "embeds", "sign_ins", "sign_in_choices", "query_answers")),
    *map(_Table, ("recipe_outcomes", "recipe_rows", "recipe_files")),
    *map(_Table, ("watches", "watch_texts", "watch_replaced_texts", "watch_history")),
)
_STRAY_PINS = f"""DELETE FROM url_pins WHERE owner GLOB '{package_owner("*")}'
    AND NOT EXISTS (SELECT 1 FROM packages WHERE {PINS_PACKAGE})"""


def owner_of(deletion_id: str) -> str:
    """The key in `body_refs` that keeps a deletion's bodies on the disk."""
    return f"deleted {deletion_id}"


def copying(db: Database, deletion_id: str) -> tuple[list[Statement], list[Statement]]:
    """What goes before and after the statements of a transaction whose deleted rows are to be kept."""
    before: list[Statement] = []
    after: list[Statement] = []
    for table in _TABLES:
        columns = _columns(db, table.name)
        events = {table.removal.format(table.name): table.title}
        if table.link:
            events[f"UPDATE OF {table.link} ON {table.name} WHEN new.{table.link} IS NULL"] = "NULL"
        for event, title in events.items():
            trigger = f"copying_{len(before)}"
            sql = f"""CREATE TEMP TRIGGER {trigger} AFTER {event} BEGIN
                INSERT INTO deleted_rows (deletion_id, source, title, body, site, {_places(columns)})
                SELECT id, '{table.name}', {title}, {table.body}, {table.site}, old.{", old.".join(columns)}
                FROM deletions WHERE id = '{deletion_id}'; END"""
            before.append((sql, ()))
            after.append((f"DROP TRIGGER {trigger}", ()))
    holding = "INSERT OR IGNORE INTO body_refs SELECT ?, body FROM deleted_rows WHERE deletion_id = ? AND body NOT NULL"
    return before, [*after, (holding, (owner_of(deletion_id), deletion_id))]


def putting_back(db: Database, deletion_id: str) -> list[Statement]:
    """A row gives way to one that has since taken its place, and stays away if what it belongs to has gone."""
    statements: list[Statement] = []
    for table in _TABLES:
        columns = _columns(db, table.name)
        parents = "".join(
            f" AND c{columns.index(column)} IN (SELECT {_key(db, parent)} FROM {parent})"
            for column, parent in db.rows(
                'SELECT "from", "table" FROM pragma_foreign_key_list(?)', table.name
            )
        )
        link, key = table.link, _key(db, table.name)
        relinking = link and f"ON CONFLICT ({key}) DO UPDATE SET {link} = coalesce({link}, excluded.{link})"
        sql = f"""INSERT INTO {table.name} SELECT {_places(columns)} FROM deleted_rows
            WHERE deletion_id = ? AND source = ?{parents} ORDER BY rowid {relinking} ON CONFLICT DO NOTHING"""
        statements.append((sql, (deletion_id, table.name)))
    return [*statements, (_STRAY_PINS, ())]


def deleted_from(db: Database, deletion_id: str, table: str) -> list[dict[str, Any]]:
    columns = _columns(db, table)
    sql = f"SELECT {_places(columns)} FROM deleted_rows WHERE deletion_id = ? AND source = ? ORDER BY rowid"
    return [dict(zip(columns, row, strict=True)) for row in db.rows(sql, deletion_id, table)]


def title_of(db: Database, deletion_id: str) -> str:
    """Names the largest thing that was deleted: a package, say, and not its pages. Empty if nothing was."""
    sql = "SELECT title, count(*), min(rowid) FROM deleted_rows WHERE deletion_id = ? AND source = ? AND title NOT NULL"
    for table in _TABLES:
        title, count, _ = db.rows(sql, deletion_id, table.name)[0]
        if count:
            return f"{title} and {count - 1:,} more" if count > 1 else str(title)
    return ""


def _columns(db: Database, table: str) -> list[str]:
    return [name for (name,) in db.rows("SELECT name FROM pragma_table_info(?)", table)]


def _key(db: Database, table: str) -> str:
    return str(db.value("SELECT name FROM pragma_table_info(?) WHERE pk", table))


def _places(columns: list[str]) -> str:
    return ", ".join(f"c{at}" for at in range(len(columns)))
