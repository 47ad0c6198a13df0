CREATE TABLE jobs (
    -- The device that it is for.
    owner INTEGER NOT NULL,
    id BLOB NOT NULL,
    kind TEXT NOT NULL,
    version INTEGER NOT NULL,
    spec BLOB NOT NULL,
    state BLOB,
    -- Null when it has nothing more to do until its owner changes it.
    due_at REAL,
    priority INTEGER NOT NULL,
    -- What the clock said when due_at was set.
    scheduled_at REAL NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX jobs_by_due ON jobs (priority DESC, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX jobs_by_time ON jobs (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX jobs_by_kind ON jobs (owner, kind);

CREATE TABLE outbox (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    owner INTEGER NOT NULL,
    job_id BLOB NOT NULL,
    version INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    -- An item replaces an uncollected one of the same job with the same key.
    key TEXT,
    item BLOB NOT NULL,
    UNIQUE (owner, job_id, key),
    FOREIGN KEY (owner, job_id) REFERENCES jobs ON DELETE CASCADE
);
CREATE INDEX outbox_by_lane ON outbox (owner, lane, serial);
