-- ssi/moving/__init__.py says what the stages are.
ALTER TABLE devices ADD COLUMN stage TEXT NOT NULL DEFAULT 'here';
CREATE INDEX devices_not_here ON devices (stage) WHERE stage != 'here';
-- Whether the release that it last connected with can follow a move.
ALTER TABLE devices ADD COLUMN can_move INTEGER NOT NULL DEFAULT 0;
-- Of one that has moved away: an invite with no secret, which says where it is served now.
ALTER TABLE devices ADD COLUMN moved_to TEXT NOT NULL DEFAULT '';
-- Of one that has moved here: the id by which it knows its journal, and when that was last restored elsewhere.
ALTER TABLE devices ADD COLUMN journal_id BLOB;
ALTER TABLE devices ADD COLUMN restored_at REAL NOT NULL DEFAULT 0;

-- Null for the runs that ended before this column was added.
ALTER TABLE ended_runs ADD COLUMN device_id INTEGER;
CREATE INDEX ended_runs_by_device ON ended_runs (device_id);
