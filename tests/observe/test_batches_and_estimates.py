"""Learners whose values are not written step by step: batch updating, and one running mean."""

import pytest

BATCH = """
import random
import numpy as np

def play():
    states = [2]
    while 0 < states[-1] < 4:
        states.append(states[-1] + random.choice((-1, 1)))
    return states, float(states[-1] == 4)

V, batch = np.array([0, 0.3, 0.2, 0.6, 0]), []
for _ in range(30):
    batch.append(play())
    for _ in range(10**6):
        sums = np.zeros(5)
        for states, result in batch:
            for s, t in zip(states, states[1:]):
                sums[s] += result * (t == 4) + V[t] - V[s]
        V += 0.001 * sums
"""
TD = "result * (t == 4) + V[t]"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", [("batch-td", "pass")]),
        (TD, "result", [("batch-mc", "pass")]),
        ("V[t]", "V[min(t + 1, 4)]", [("batch-td", "unchecked")]),
        (TD, "result * (t == 4)", [("batch-mc", "unchecked")]),
        ("V += ", "V -= ", []),
    ],
    ids=["td", "mc", "strayed", "no return", "subtracted"],
)
def test_errors_that_are_summed_over_a_batch_must_move_the_table(watch, old, new, expected):
    assert watch(BATCH.replace(old, new)) == expected


ESTIMATE = """
import random
import numpy as np

def play():
    steps = []
    while not steps or random.random() < 0.5:
        steps.append((len(steps) % 2, random.randrange(2)))
    return random.choice((-1.0, 1.0)), steps

def estimate(episodes):
    ratios, weighted = [], []
    for _ in range(episodes):
        result, steps = play()
        ratios.append(np.prod([2.0 * (state == action) for state, action in steps]))
        weighted.append(ratios[-1] * result)
    return np.cumsum(weighted) / np.arange(1, episodes + 1)

estimate(10**5)
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", [("off-policy-mc", "pass")]),
        ("np.arange(1, episodes + 1)", "np.cumsum(ratios)", [("off-policy-mc", "pass")]),
        ("2.0 *", "0.5 *", [("off-policy-mc", "unchecked")]),
        ("ratios[-1] * result", "result", []),
    ],
    ids=["ordinary", "weighted", "inverted", "a learning curve"],
)
def test_one_state_may_be_estimated_by_running_sums(watch, old, new, expected):
    assert watch(ESTIMATE.replace(old, new)) == expected
