"""The tables of what the index of saved pages was made from."""

from artour_core.storage.migrations import Schema

SOURCES_SCHEMA = Schema("csi.search", __name__)
