-- JSON: what the page said for a while between the two texts of `difference`.
ALTER TABLE watch_history ADD COLUMN passed BLOB NOT NULL DEFAULT '[]';
-- Its schedule rests. It still runs when its user asks.
ALTER TABLE jobs ADD COLUMN is_paused INTEGER NOT NULL DEFAULT 0;
