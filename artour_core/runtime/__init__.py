"""Running things: background tasks, worker processes, and waiting before another try."""
