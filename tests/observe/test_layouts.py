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


RECORDS = """
import random

Q = {s: [{"worth": 0.0, "visits": 0} for _ in range(2)] for s in range(9)}
till = {"cash": 1.0, "price": 2.0, "debt": 0.5, "stock": 3.0}

def push(s, a):
    for name in ("stock", "price", "debt"):
        till[name] = 0.5 * till[name] + 0.1 * till["cash"]
    till["cash"] = 0.9 * till["cash"] + 0.1 * till["price"]
    t = max(0, s + (1, -1)[a])
    return t, -1, t == 8

for _ in range(100_000):
    s, over = 0, False
    while not over:
        best = max((0, 1), key=lambda a: Q[s][a]["worth"])
        a = random.randrange(2) if random.random() < 0.4 else best
        t, r, over = push(s, a)
        entry = Q[s][a]
        entry["visits"] += 1
        ahead = max(each["worth"] for each in Q[t])
        entry["worth"] += RATE * (r + 0.9 * ahead - entry["worth"])
        s = t
"""


@pytest.mark.parametrize("rate", ["0.3", '1 / entry["visits"]'])
def test_counts_in_the_table_and_numbers_in_the_world_are_no_values(watch, rate):
    assert watch(RECORDS.replace("RATE", rate), writes=400) == [("q-learning", "pass")]
