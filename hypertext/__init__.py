"""Pure functions on documents."""
