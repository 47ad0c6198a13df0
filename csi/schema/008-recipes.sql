CREATE TABLE recipe_outcomes (
    number INTEGER PRIMARY KEY,
    outcome BLOB NOT NULL,
    arrived_at REAL NOT NULL
);

CREATE TABLE recipe_rows (
    number INTEGER NOT NULL,
    -- Rows are read in this order: the newest run's first, each run's as its pages gave them.
    position INTEGER NOT NULL,
    -- Set for a recipe on a schedule, which has each row once.
    identity BLOB,
    cells BLOB NOT NULL,
    files BLOB NOT NULL,
    arrived_at REAL NOT NULL,
    PRIMARY KEY (number, position)
);
CREATE UNIQUE INDEX recipe_rows_by_identity ON recipe_rows (number, identity) WHERE identity IS NOT NULL;

CREATE TABLE recipe_files (
    number INTEGER NOT NULL,
    body BLOB NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    size INTEGER NOT NULL,
    PRIMARY KEY (number, body),
    UNIQUE (number, name)
);
