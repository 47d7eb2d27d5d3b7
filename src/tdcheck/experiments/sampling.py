"""Walker's alias method, which draws from a row of any length with no search and no branch.

A row of n outcomes has n equally likely slots. Each gives its own outcome or one other.
"""

import numpy as np

from tdcheck.oracles.arrays import Floats, Indices
from tdcheck.oracles.compiled import kernel


@kernel
def alias_tables(offsets: Indices, chances: Floats) -> tuple[Floats, Indices]:
    """For each slot, the share of it that its own outcome keeps, and the two outcomes in turn."""
    kept, outcomes = chances.copy(), np.empty(2 * len(chances), np.int64)
    under, over = [0], [0]
    for row in range(len(offsets) - 1):
        under.clear()
        over.clear()
        for slot in range(offsets[row], offsets[row + 1]):
            outcomes[2 * slot] = outcomes[2 * slot + 1] = slot
            kept[slot] *= offsets[row + 1] - offsets[row]
            (under if kept[slot] < 1 else over).append(slot)
        while under and over:
            slot, other = under.pop(), over[-1]
            outcomes[2 * slot + 1] = other
            kept[other] -= 1 - kept[slot]
            if kept[other] < 1:
                under.append(over.pop())
    return kept, outcomes
