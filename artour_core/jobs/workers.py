"""The workers in which jobs run what a user wrote: an XPath, a selector or a pattern can take for ever."""

from artour_core.runtime.workers import MEMORY_GIB, TooHard, Workers

__all__ = ["MEMORY_GIB", "TooHard", "get_ready", "isolated"]

# All devices share these, so one job should not take every turn.
_WORKERS = Workers(4, idle_s=60)

isolated, get_ready = _WORKERS.run, _WORKERS.get_ready
