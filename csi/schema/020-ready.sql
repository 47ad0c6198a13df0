-- At most what the run that is arriving, or arrived last, takes on the link. 0 until the SSI has said.
ALTER TABLE packages ADD COLUMN link_bytes INTEGER NOT NULL DEFAULT 0;
