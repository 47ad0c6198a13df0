CREATE TABLE search_answers (
    number INTEGER PRIMARY KEY,
    answer BLOB NOT NULL,
    answered_at REAL NOT NULL
);
