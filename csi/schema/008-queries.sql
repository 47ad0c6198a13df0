CREATE TABLE query_answers (
    number INTEGER PRIMARY KEY,
    answer BLOB NOT NULL
);
