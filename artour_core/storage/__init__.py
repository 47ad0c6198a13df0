"""The disk: SQLite, bodies by hash, and key files."""
