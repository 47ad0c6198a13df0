-- What was deleted on artour's pages and can still be put back. Its bodies are held under the owner "deleted ID".
CREATE TABLE deletions (
    id TEXT PRIMARY KEY,
    deleted_at REAL NOT NULL,
    -- How many migrations the database had. Rows of another layout cannot be put back.
    layout INTEGER NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    -- JSON: the calls that put back what was not rows, each a name with its arguments.
    calls TEXT NOT NULL DEFAULT '[]'
) WITHOUT ROWID;

CREATE TABLE deleted_rows (
    deletion_id TEXT NOT NULL REFERENCES deletions ON DELETE CASCADE,
    -- The table that it was in.
    source TEXT NOT NULL,
    title TEXT,
    body BLOB,
    -- The site whose cookies it would need again.
    site TEXT,
    -- Its columns, in their order.
    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c16, c17, c18, c19, c20, c21, c22, c23
);
CREATE INDEX deleted_rows_by_source ON deleted_rows (deletion_id, source);
CREATE INDEX deleted_rows_by_site ON deleted_rows (site) WHERE site NOT NULL;
