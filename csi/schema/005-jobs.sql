CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    spec BLOB NOT NULL,
    version INTEGER NOT NULL,
    -- It runs on the SSI inside this CSI even when another is paired.
    is_local INTEGER NOT NULL,
    -- The SSI goes on with it, or keeps its state, after it has reported.
    is_standing INTEGER NOT NULL,
    is_deleted INTEGER NOT NULL DEFAULT 0,
    -- The journal of the SSI that has this version, or empty.
    placed_with BLOB NOT NULL DEFAULT x'',
    entry_id INTEGER,
    state TEXT NOT NULL DEFAULT 'queued',
    note TEXT NOT NULL DEFAULT '',
    done INTEGER NOT NULL DEFAULT 0,
    total INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    -- The spec that an SSI took last, which the next one is coded against.
    placed_spec BLOB NOT NULL DEFAULT x''
);
CREATE INDEX jobs_by_name ON jobs (kind, name);
CREATE INDEX jobs_by_entry ON jobs (entry_id);
CREATE INDEX jobs_by_placing ON jobs (placed_with);
