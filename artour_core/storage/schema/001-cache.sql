CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE bodies (
    name BLOB PRIMARY KEY,
    size INTEGER NOT NULL,
    site TEXT NOT NULL,
    used_at REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX bodies_by_use ON bodies (used_at);

-- Small bodies. A large one is a file.
CREATE TABLE contents (name BLOB NOT NULL UNIQUE REFERENCES bodies ON DELETE CASCADE, data BLOB NOT NULL);

CREATE TABLE responses (
    url TEXT NOT NULL,
    variant BLOB NOT NULL,
    images TEXT NOT NULL,
    site TEXT NOT NULL,
    status INTEGER NOT NULL,
    headers BLOB NOT NULL,
    name BLOB NOT NULL REFERENCES bodies ON DELETE CASCADE,
    size INTEGER NOT NULL,
    received_at REAL NOT NULL,
    is_personal INTEGER NOT NULL,
    -- Something has shown that it may be out of date, so it is only good for reading offline.
    is_doubted INTEGER NOT NULL DEFAULT 0,
    UNIQUE (url, variant, images)
);
CREATE INDEX responses_by_name ON responses (name);
CREATE INDEX responses_by_site ON responses (site, size);

-- What a page needs. An embed with a stand-in is answered offline by that other URL.
CREATE TABLE embeds (
    page_url TEXT NOT NULL,
    url TEXT NOT NULL,
    stand_in TEXT,
    PRIMARY KEY (page_url, url)
) WITHOUT ROWID;
CREATE INDEX embeds_by_url ON embeds (url);

-- Eviction spares a body that an owner keeps, and whatever is saved for a held URL or its embeds.
CREATE TABLE keeps (owner TEXT NOT NULL, name BLOB NOT NULL, PRIMARY KEY (owner, name)) WITHOUT ROWID;
CREATE INDEX keeps_by_name ON keeps (name);
CREATE TABLE holds (owner TEXT NOT NULL, url TEXT NOT NULL, PRIMARY KEY (owner, url)) WITHOUT ROWID;
CREATE INDEX holds_by_url ON holds (url);

CREATE VIEW spared AS
SELECT name FROM keeps
UNION SELECT name FROM responses WHERE url IN (
    SELECT url FROM holds UNION SELECT embeds.url FROM embeds JOIN holds ON holds.url = embeds.page_url
);
