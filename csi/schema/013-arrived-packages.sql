-- Whether the last page of a run has ever come, so that later runs are updates.
ALTER TABLE packages ADD COLUMN has_arrived INTEGER NOT NULL DEFAULT 0;
