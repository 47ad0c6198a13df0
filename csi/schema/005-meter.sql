-- Money is stored, not derived, because a price may change. A day is a local date, as 2026-01-31.
CREATE TABLE meter (
    day TEXT NOT NULL,
    profile TEXT NOT NULL,
    site TEXT NOT NULL,
    spent_bytes REAL NOT NULL,
    alone_bytes REAL NOT NULL,
    spent_money REAL NOT NULL,
    alone_money REAL NOT NULL,
    connections INTEGER NOT NULL,
    PRIMARY KEY (day, profile, site)
) WITHOUT ROWID;
