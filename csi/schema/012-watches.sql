CREATE TABLE watches (
    number INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    -- The package whose pages it follows, if any.
    package_id INTEGER,
    title TEXT NOT NULL DEFAULT '',
    problem TEXT NOT NULL DEFAULT '',
    checked_at REAL,
    changed_at REAL,
    -- The latest request for news that has been answered.
    answered INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 0,
    -- JSON: the notices in the latest news, which later news repeats.
    notices BLOB NOT NULL DEFAULT '[]',
    -- Where a permanent redirect leads, until all that names the old address has been brought up to date.
    moved_to TEXT NOT NULL DEFAULT ''
);
CREATE INDEX watches_by_package ON watches (package_id) WHERE package_id IS NOT NULL;
CREATE INDEX watches_moved ON watches (moved_to) WHERE moved_to != '';

-- The latest text, that at the latest change, and that at the one before.
CREATE TABLE watch_texts (
    number INTEGER PRIMARY KEY REFERENCES watches ON DELETE CASCADE,
    view TEXT NOT NULL,
    latest TEXT NOT NULL,
    told TEXT NOT NULL,
    earlier TEXT NOT NULL
);

-- What a package's pages said before their new versions came, until the news that follows those.
CREATE TABLE watch_replaced_texts (
    number INTEGER NOT NULL REFERENCES watches ON DELETE CASCADE,
    url TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (number, url)
);

CREATE TABLE watch_history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    number INTEGER NOT NULL REFERENCES watches ON DELETE CASCADE,
    at REAL NOT NULL,
    arrived_at REAL NOT NULL,
    is_change INTEGER NOT NULL,
    -- JSON: sentences, and passages of runs that are gone (-1), the same (0) or new (1).
    notices BLOB NOT NULL,
    difference BLOB NOT NULL
);
CREATE INDEX watch_history_by_watch ON watch_history (number, id);
