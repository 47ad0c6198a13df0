"""Runs a page in a sandboxed browser, and reports what it drew and what it loaded."""
