-- What a package's unfinished crawl has fetched.
CREATE TABLE package_trails (
    owner INTEGER NOT NULL,
    job_id BLOB NOT NULL,
    url TEXT NOT NULL,
    footprint BLOB NOT NULL,
    PRIMARY KEY (owner, job_id, url),
    FOREIGN KEY (owner, job_id) REFERENCES jobs ON DELETE CASCADE
);
