"""Body coding: pure functions that are safe to call from worker threads."""
