"""The tables of the jobs that an SSI runs."""

from artour_core.storage.migrations import Schema

JOBS_SCHEMA = Schema("jobs", __name__)
