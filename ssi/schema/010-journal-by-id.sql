-- A form is looked for under every invite, since a restored device may have forgotten a later one.
CREATE INDEX journal_by_id ON journal (id) WHERE expires_at IS NULL;
