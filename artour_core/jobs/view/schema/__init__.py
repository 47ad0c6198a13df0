"""The tables of a view's pages, beside its text index."""

from artour_core.storage.migrations import Schema

VIEW_SCHEMA = Schema("jobs.view", __name__)
