"""Shipped queries. docs/queries.md describes the language, and how it is spread over peers."""
