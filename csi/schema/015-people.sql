-- Read only in the owner's database. The owner has the number 0, and a row only once they have a password.
CREATE TABLE people (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    is_admin INTEGER NOT NULL,
    password_digest BLOB NOT NULL
);

-- `person` is that person's key: empty for the owner.
CREATE TABLE meter_by_person (
    day TEXT NOT NULL,
    profile TEXT NOT NULL,
    site TEXT NOT NULL,
    spent_bytes REAL NOT NULL,
    alone_bytes REAL NOT NULL,
    spent_money REAL NOT NULL,
    alone_money REAL NOT NULL,
    connections INTEGER NOT NULL,
    person TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (day, profile, site, person)
);
INSERT INTO meter_by_person SELECT *, '' FROM meter;
DROP TABLE meter;
ALTER TABLE meter_by_person RENAME TO meter;

-- Everybody on the box sees such a package, and finds its public pages.
ALTER TABLE packages ADD COLUMN is_ships INTEGER NOT NULL DEFAULT 0;
