CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- Kept narrow, because a filtered search reads a row for each match.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    url TEXT NOT NULL UNIQUE,
    -- With a dot in front, so that a site's hosts all end alike.
    host TEXT NOT NULL,
    name BLOB NOT NULL,
    title TEXT NOT NULL,
    type TEXT NOT NULL,
    language TEXT NOT NULL,
    dated_at REAL NOT NULL,
    length INTEGER NOT NULL
);

-- Compressed. Snippets are cut from these, and FTS5 needs an entry's words again to remove them.
CREATE TABLE texts (
    id INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    text BLOB NOT NULL,
    headings BLOB NOT NULL
);

-- It is given words that are already split and folded.
CREATE VIRTUAL TABLE words USING fts5 (title, address, headings, body, content = '', tokenize = "ascii tokenchars '+#'");

CREATE TABLE totals (entries INTEGER NOT NULL, length INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0);
CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    UPDATE totals SET entries = entries + 1, length = length + new.length;
END;
CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    UPDATE totals SET entries = entries - 1, length = length - old.length;
END;
