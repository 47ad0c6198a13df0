-- A device knows its place in a lane by serial, so an item that came with it from another SSI keeps the one that it had.
ALTER TABLE outbox ADD COLUMN moved_serial INTEGER;
DROP INDEX outbox_by_lane;
CREATE INDEX outbox_by_lane ON outbox (owner, lane, coalesce(moved_serial, serial));
