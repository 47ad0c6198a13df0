"""The tables of the SSI."""

from artour_core.storage.migrations import Schema

SSI_SCHEMA = Schema("ssi", __name__)
