"""The laptop's cache, and what is learned of the pages that pass through it."""
