-- The body that each entry was read from, so that a page which has only been revalidated is not read again.
CREATE TABLE sources (
    url TEXT PRIMARY KEY REFERENCES entries (url) ON DELETE CASCADE,
    name BLOB NOT NULL
) WITHOUT ROWID;
