-- `artour view` writes these rows, and a running SSI follows. Only the robot writes `progress`.
CREATE TABLE views (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL,
    plan BLOB NOT NULL,
    progress BLOB NOT NULL
);

-- The scope base: the views that each peer last offered. It is kept so that a search can say what it misses.
CREATE TABLE scope_base (peer_id INTEGER PRIMARY KEY, offers BLOB NOT NULL);
