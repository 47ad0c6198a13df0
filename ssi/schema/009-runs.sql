-- Durable. The runs of the SSI whose every mark is in this copy of the journal. Only ssi/records.py touches it.
CREATE TABLE ended_runs (id BLOB PRIMARY KEY) WITHOUT ROWID;
