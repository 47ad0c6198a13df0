-- A package holds its URLs under the owners "package ID SOURCE".
CREATE TABLE packages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    -- JSON: where the SSI starts, and how it goes on.
    urls BLOB NOT NULL,
    rules BLOB NOT NULL,
    -- Null if it needs no SSI, or if its job was cancelled.
    job_number INTEGER,
    is_recording INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX packages_by_job ON packages (job_number);

CREATE TABLE package_pages (
    package_id INTEGER NOT NULL REFERENCES packages ON DELETE CASCADE,
    url TEXT NOT NULL,
    -- 'crawled' by the SSI, 'browsed' with the user's cookies, or 'imported'.
    source TEXT NOT NULL,
    -- Where its redirects end.
    final_url TEXT NOT NULL,
    problem TEXT NOT NULL DEFAULT '',
    -- JSON: what the SSI found that it needs, each URL with the reason if it could not be had.
    parts TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (package_id, url)
) WITHOUT ROWID;
CREATE INDEX package_pages_by_end ON package_pages (package_id, final_url);
