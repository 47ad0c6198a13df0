CREATE TABLE sites (
    site TEXT PRIMARY KEY,
    is_kept INTEGER NOT NULL DEFAULT 0,
    queues_scripts INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- Only for sites with something queued or kept.
CREATE TABLE cookies (site TEXT PRIMARY KEY, mirror BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    queue TEXT NOT NULL,
    position INTEGER NOT NULL,
    state TEXT NOT NULL,
    method TEXT NOT NULL,
    url TEXT NOT NULL,
    site TEXT NOT NULL,
    origin TEXT NOT NULL,
    title TEXT NOT NULL,
    note TEXT NOT NULL,
    created_at REAL NOT NULL,
    finished_at REAL,
    is_unread INTEGER NOT NULL,
    -- An unsafe request that has not been delivered or set aside, and so holds back its site's later ones.
    is_in_line INTEGER NOT NULL,
    details BLOB NOT NULL
);
CREATE INDEX entries_by_state ON entries (state, queue, position);
CREATE INDEX entries_by_position ON entries (position);
CREATE INDEX entries_by_url ON entries (url);
CREATE INDEX entries_by_site ON entries (site);
CREATE INDEX entries_waiting ON entries (queue, position, origin, is_in_line)
    WHERE state IN ('queued', 'sending', 'partial') AND method != 'JOB';
CREATE INDEX entries_unread ON entries (finished_at) WHERE is_unread;
CREATE INDEX entries_in_line ON entries (site, position) WHERE is_in_line;

-- An entry's snapshots: its result, and for a form the page that it was filled in on, each with its embeds.
CREATE TABLE parts (
    entry_id INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    role TEXT NOT NULL,
    url TEXT NOT NULL,
    status INTEGER NOT NULL,
    headers BLOB NOT NULL,
    name BLOB NOT NULL,
    size INTEGER NOT NULL,
    received_at REAL NOT NULL,
    PRIMARY KEY (entry_id, role, url)
);
