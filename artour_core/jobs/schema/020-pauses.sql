-- A paused job runs only when it is asked for: from when it gets a new version until that has had its run.
ALTER TABLE jobs ADD COLUMN is_paused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN is_asked INTEGER NOT NULL DEFAULT 0;
