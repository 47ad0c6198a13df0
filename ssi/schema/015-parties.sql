-- Whom the body was last sent to. A personal one is a base for that party alone.
ALTER TABLE ledger ADD COLUMN party TEXT NOT NULL DEFAULT '';
