-- Durable. Only ssi/peers/records.py touches it.
CREATE TABLE peers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    -- One of these two is null: either the peer dials this SSI, or this SSI dials the peer.
    secret_hash BLOB UNIQUE,
    invite TEXT UNIQUE,
    -- Both separated by spaces.
    sites TEXT NOT NULL DEFAULT '',
    our_sites TEXT NOT NULL,
    seen_at REAL,
    fault TEXT NOT NULL DEFAULT ''
);
