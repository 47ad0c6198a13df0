-- Eviction spares a body that an owner refers to, and whatever is saved for a pinned URL or its embeds.
ALTER TABLE keeps RENAME TO body_refs;
ALTER TABLE holds RENAME TO url_pins;
-- An embed with a substitute is answered offline by that other URL.
ALTER TABLE embeds RENAME COLUMN stand_in TO substitute;
