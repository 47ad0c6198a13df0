-- When a form or a script last wrote from the page, and a JSON list of the page's ids that scripts have saved under.
ALTER TABLE pages ADD COLUMN written_at REAL NOT NULL DEFAULT 0;
ALTER TABLE pages ADD COLUMN written_ids TEXT NOT NULL DEFAULT '[]';

-- The length of the text that it has without its scripts. NULL if it has no scripts.
ALTER TABLE pages ADD COLUMN text_chars INTEGER;
-- The largest reply that its scripts read on opening and that is not saved. NULL if no browser has run them.
ALTER TABLE pages ADD COLUMN unsaved_bytes INTEGER;

-- Whether the user has been offered to keep the site: '', 'due', 'made' or 'declined'.
ALTER TABLE sites ADD COLUMN keep_offer TEXT NOT NULL DEFAULT '';

-- The scripts that have been searched for the chunks that they load.
CREATE TABLE searched_scripts (
    site TEXT NOT NULL,
    name BLOB NOT NULL REFERENCES bodies ON DELETE CASCADE,
    PRIMARY KEY (name, site)
);
