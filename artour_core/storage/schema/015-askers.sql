-- The sign-in that a response was fetched under, and the other site that asked for it, if one did.
ALTER TABLE responses ADD COLUMN asker TEXT NOT NULL DEFAULT '';
-- Other people on the same box may be given it.
ALTER TABLE responses ADD COLUMN is_shareable INTEGER NOT NULL DEFAULT 0;
