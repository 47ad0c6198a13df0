CREATE INDEX entries_unread ON entries (finished_at) WHERE is_unread;
