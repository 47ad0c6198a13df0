-- Every address that the robot has read, whether it is in the view or only leads there.
CREATE TABLE pages (
    url TEXT PRIMARY KEY,
    -- The peer's view that it came from. Empty if this robot fetched it.
    lender TEXT NOT NULL,
    -- In this view, but searched at the lender.
    is_away INTEGER NOT NULL,
    round INTEGER NOT NULL,
    page BLOB NOT NULL
);
CREATE INDEX pages_away ON pages (lender) WHERE is_away;
