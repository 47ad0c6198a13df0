"""Browse the Web over a link that is slow, costly or often gone."""
