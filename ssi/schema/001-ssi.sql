-- Durable. Only ssi/records.py touches these three.
CREATE TABLE devices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    secret_hash BLOB NOT NULL UNIQUE,
    invited_at REAL NOT NULL,
    seen_at REAL,
    revoked_at REAL,
    store_id BLOB NOT NULL DEFAULT x''
);
CREATE UNIQUE INDEX devices_by_name ON devices (name) WHERE revoked_at IS NULL;

CREATE TABLE journal (
    device_id INTEGER NOT NULL,
    id BLOB NOT NULL,
    mark TEXT NOT NULL,
    -- Null for anything that a device may offer again, which is kept for good.
    expires_at REAL,
    PRIMARY KEY (device_id, id)
) WITHOUT ROWID;

CREATE TABLE results (
    device_id INTEGER NOT NULL,
    id BLOB NOT NULL,
    result BLOB NOT NULL,
    finished_at REAL NOT NULL,
    PRIMARY KEY (device_id, id)
);

-- The rest can be lost at the price of bytes.
CREATE TABLE ledger (
    device_id INTEGER NOT NULL,
    site TEXT NOT NULL,
    url TEXT NOT NULL,
    name BLOB NOT NULL,
    kind TEXT NOT NULL,
    sketch BLOB NOT NULL,
    is_personal INTEGER NOT NULL,
    fresh_until REAL NOT NULL,
    UNIQUE (device_id, url, name)
);
CREATE INDEX ledger_by_name ON ledger (device_id, name);
CREATE INDEX ledger_by_kind ON ledger (device_id, site, kind);

CREATE TABLE habits (
    device_id INTEGER NOT NULL,
    page_key BLOB NOT NULL,
    url TEXT NOT NULL,
    -- Empty when it was pushed and not used.
    kind TEXT NOT NULL,
    is_cors INTEGER NOT NULL,
    PRIMARY KEY (device_id, page_key, url)
);
