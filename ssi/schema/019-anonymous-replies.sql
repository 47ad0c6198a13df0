-- The shared cache now keeps less, and a stored reply does not say which fields its request had.
DELETE FROM responses;
