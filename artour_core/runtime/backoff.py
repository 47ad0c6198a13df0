"""Exponential back-off, with no clock of its own."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """How long to wait before trying again. The caller counts the failures and does the waiting."""

    first_s: float
    longest_s: float
    factor: float = 2

    def delay_s(self, earlier_failures: int) -> float:
        """Returns `first_s` when nothing failed before, and `factor` times as much for each failure that did."""
        if not 0 < self.first_s < self.longest_s or self.factor == 1:
            return min(self.first_s, self.longest_s)
        steps_to_longest = math.ceil(math.log(self.longest_s / self.first_s, self.factor))
        steps = min(earlier_failures, steps_to_longest)
        return min(self.first_s * math.pow(self.factor, steps), self.longest_s)
