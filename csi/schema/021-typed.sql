-- A form's values and the names of its files, for searching. NULL for an entry that is no form.
ALTER TABLE entries ADD COLUMN typed TEXT;
UPDATE entries SET typed = '' WHERE kind = 'write';
CREATE INDEX entries_forms ON entries (state) WHERE typed NOT NULL;
