DROP INDEX entries_waiting;
ALTER TABLE entries RENAME COLUMN queue TO kind;
UPDATE entries SET kind = CASE
    WHEN method = 'JOB' THEN 'job'
    WHEN method IN ('GET', 'HEAD', 'OPTIONS', 'TRACE') THEN 'page'
    ELSE 'write'
END WHERE kind = 'main';
CREATE INDEX entries_waiting ON entries (kind, position, origin)
    WHERE state IN ('queued', 'sending', 'partial');

-- Empty unless the state is 'held'.
ALTER TABLE entries ADD COLUMN hold_reason TEXT NOT NULL DEFAULT '';
UPDATE entries SET hold_reason = CASE
    WHEN note = 'Held when artour started.' THEN 'start'
    WHEN note LIKE 'It is a copy of entry %' THEN 'copy'
    WHEN note LIKE 'It is % Release it to fetch it.' THEN 'size'
    WHEN id IN (SELECT entry_id FROM jobs WHERE jobs.state = 'held') THEN 'size'
    ELSE 'user'
END WHERE state = 'held';
UPDATE entries SET note = '' WHERE hold_reason IN ('start', 'user');
