-- The URLs for which the text index may be out of date. Triggers write it, so no way of changing the cache is
-- missed, and it is still here after a kill.
CREATE TABLE unindexed (serial INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT NOT NULL);
INSERT INTO unindexed (url) SELECT url FROM responses;

CREATE TRIGGER response_added AFTER INSERT ON responses BEGIN
    INSERT INTO unindexed (url) VALUES (new.url);
END;
CREATE TRIGGER response_removed AFTER DELETE ON responses BEGIN
    INSERT INTO unindexed (url) VALUES (old.url);
END;
