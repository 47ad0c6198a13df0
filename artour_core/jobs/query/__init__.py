"""Shipped queries. docs/queries.md describes the language, and `home.py` how it is spread over peers."""
