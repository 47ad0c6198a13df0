"""Other SSIs that this one works with."""
