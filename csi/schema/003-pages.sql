-- The saved responses that the user opened, as opposed to embeds.
CREATE TABLE pages (
    url TEXT PRIMARY KEY,
    site TEXT NOT NULL,
    name BLOB NOT NULL REFERENCES bodies ON DELETE CASCADE,
    saved_at REAL NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    -- Whether the title and the needs are those of this body.
    is_read INTEGER NOT NULL DEFAULT 0,
    -- A JSON list of the embeds without which it is not complete.
    needs TEXT NOT NULL DEFAULT '[]',
    -- Of the request that fetched it, as CookieMirror.stripped leaves them.
    fields BLOB NOT NULL
);
CREATE INDEX pages_by_site ON pages (site, saved_at);
CREATE INDEX pages_by_age ON pages (saved_at);
CREATE INDEX pages_by_name ON pages (name);
CREATE INDEX pages_unread ON pages (url) WHERE NOT is_read;
