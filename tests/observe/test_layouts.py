"""A table's rows are found from what the program compares, however its keys are made."""

import pytest

SARSA = """
import random
from collections import defaultdict
import numpy as np

class Cell:
    def __init__(self):
        self.worth = [0.0, 0.0, 0.0]

Q = {table}

def choose(s):
    if random.random() < 0.4:
        return random.randrange(3)
    return int(np.argmax([{entry} for a in range(3)]))

for _ in range(100_000):
    s, a = 0, choose(0)
    while s < 11:
        t = max(0, s + (1, -1, 2)[a])
        b = choose(t)
        {entry} += 0.3 * (-1 + 0.9 * {ahead} - {entry})
        s, a = t, {then}
"""
LAYOUTS = [
    ("np.zeros((3, 13))", "Q[{a}, {s}]"),
    ("np.zeros(39)", "Q[3 * {s} + {a}]"),
    ("defaultdict(float)", "Q[str({s}) + '/' + str({a})]"),
    ("[np.zeros(13) + 0 for _ in range(3)]", "Q[{a}][{s}]"),
    ("defaultdict(Cell)", "Q[{s}].worth[{a}]"),
]


@pytest.mark.parametrize(("table", "entry"), LAYOUTS)
@pytest.mark.parametrize(("then", "outcome"), [("b", "pass"), ("choose(t)", "next-action-redrawn")])
def test_the_verdict_does_not_depend_on_the_layout(watch, table, entry, then, outcome):
    here, ahead = entry.format(s="s", a="a"), entry.format(s="t", a="b")
    code = SARSA.format(table=table, entry=here, ahead=ahead, then=then)
    assert watch(code, writes=400) == [("sarsa", outcome)]


def test_neighbours_that_are_compared_are_no_row(watch):
    code = """
    import random
    V = [0.0] * 12
    for _ in range(100_000):
        s = 1
        while s < 10:
            ways = [max(0, s - 1), s + 1, s + 2]
            t = random.choice(ways) if random.random() < 0.4 else max(ways, key=lambda t: V[t])
            V[s] += 0.3 * (-1 + 0.9 * V[t] - V[s])
            s = t
    """
    assert watch(code, writes=400) == [("td0", "pass")]
