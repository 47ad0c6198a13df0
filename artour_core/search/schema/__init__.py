"""The tables of a text index."""

from artour_core.storage.migrations import Schema

INDEX_SCHEMA = Schema("web_cache.search", __name__)
