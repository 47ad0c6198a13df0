CREATE TABLE sign_ins (
    site TEXT NOT NULL,
    id TEXT NOT NULL,
    seen_at REAL NOT NULL,
    -- Digests by which its requests are known. If NULL, they are worked out from the jar.
    marks BLOB,
    -- The cookies themselves, only while the site has something queued or is kept.
    jar BLOB,
    PRIMARY KEY (site, id)
) WITHOUT ROWID;

-- The sign-in whose saved copies a browser without it has been allowed to read offline.
CREATE TABLE sign_in_choices (site TEXT PRIMARY KEY, chosen TEXT NOT NULL, chooser TEXT NOT NULL) WITHOUT ROWID;

-- All that was personal before sign-ins were told apart belongs to one.
INSERT INTO sign_ins SELECT site, 'earlier', 0, NULL, mirror FROM cookies;
DROP TABLE cookies;
UPDATE responses SET asker = 'earlier' WHERE is_personal;
