import inspect
import re

from csi.api.calls import CREW_GROUPS, GROUPS
from csi.api.undoable import UNDOABLE
from csi.database import open_database
from csi.deletions import rows

# Nothing that Undo must bring back is in these.
NOT_KEPT = {
    *("bodies", "contents", "deleted_rows", "deletions", "meter", "migrations", "people", "search_answers"),
    *("searched_scripts", "sites", "sqlite_sequence", "state", "unindexed"),
}


async def test_every_table_of_user_data_can_be_copied_aside_and_put_back(tmp_path):
    db = await open_database(tmp_path)
    try:
        tables = {name for (name,) in db.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")}
        statements = rows.putting_back(db, "none")
        await db.write(*statements)
        kept = [values[1] for _, values in statements if values]
        assert tables - set(kept) == NOT_KEPT
        # A row stays away if its parent is missing, so a parent must be put back first.
        for at, table in enumerate(kept):
            parents = {name for (name,) in db.rows('SELECT "table" FROM pragma_foreign_key_list(?)', table)}
            assert not parents & set(kept[at:]), table
    finally:
        await db.close()


def test_every_call_that_deletes_can_be_undone_except_removing_a_person():
    deletes = re.compile(r"async def (delete|remove|forget|unpin)|\.(delete|undone_by|_before_erasing)\(")
    calls = {
        f"{group}.{name}": method
        for group, calls in (GROUPS | CREW_GROUPS).items()
        for name, method in inspect.getmembers(calls, inspect.iscoroutinefunction)
        if not name.startswith("_")
    }
    deleting = {name for name, method in calls.items() if deletes.search(inspect.getsource(method))}
    # Removing a person promises erasure, and adding a watch deletes it again only if the SSI refuses it.
    assert {name for name in calls if calls[name] in UNDOABLE} == deleting - {"people.remove", "watch.add"}
