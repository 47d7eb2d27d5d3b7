"""One anytime-valid test, which every statistical check uses.

If each trial succeeds with probability at most p, given all that came before, then for any
q > p the likelihood ratio of q to p is a nonnegative supermartingale, and so is a mean of such
ratios. By Ville's inequality it ever reaches 1/δ with probability at most δ.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FALSE_ALARM_BUDGET = 1e-6  # per target
MOST_TESTS = 1500  # that can convict one target
SHARE = 0.69  # of the budget; the rest is for saying that code never explores
CONVINCING = math.log(MOST_TESTS / (SHARE * FALSE_ALARM_BUDGET))
SUSPICIOUS = math.log(20)  # only ever asks for a longer run
_ALTERNATIVES = (0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 0.95, 0.999)

Mask = NDArray[np.bool_]


class Tally(NamedTuple):
    hits: int
    trials: int

    @classmethod
    def of(cls, hit: Mask, among: Mask) -> Tally:
        """`among` must be decided by what came before each trial."""
        return cls(int(np.count_nonzero(hit & among)), int(np.count_nonzero(among)))

    @property
    def rate(self) -> float:
        return self.hits / max(self.trials, 1)

    def above(self, p: float) -> float:
        """The log of the evidence that the rate is above p."""
        if p >= 1 or self.rate <= p:
            return 0.0
        misses = self.trials - self.hits
        logs = [
            self.hits * math.log1p(gap * (1 - p) / p) + misses * math.log1p(-gap)
            for gap in _ALTERNATIVES
        ]
        top = max(logs)
        return top + math.log(sum(math.exp(each - top) for each in logs) / len(logs))

    def below(self, p: float) -> float:
        return Tally(self.trials - self.hits, self.trials).above(1 - p) if self.trials else 0.0

    def exceeds(self, other: Tally, deviations: float) -> bool:
        """A rough comparison. It excuses code and names variants, but never convicts."""
        if not (self.trials and other.trials):
            return False
        pooled = (self.hits + other.hits) / (self.trials + other.trials)
        variance = pooled * (1 - pooled) * (1 / self.trials + 1 / other.trials)
        return self.rate - other.rate > deviations * math.sqrt(variance)

    def __str__(self) -> str:
        return f"{self.hits} of {self.trials} ({self.rate:.0%})"
