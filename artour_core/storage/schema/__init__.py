"""The tables of bodies, saved responses and small state, which both ends have."""

from artour_core.storage.migrations import Schema

STORAGE_SCHEMA = Schema("web_cache", __name__)
