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
        assert tables - {values[1] for _, values in statements if values} == NOT_KEPT
    finally:
        await db.close()
