"""The tables of the CSI."""

from artour_core.storage.migrations import Schema

CSI_SCHEMA = Schema("csi", __name__)
