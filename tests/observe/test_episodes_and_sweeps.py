"""Monte Carlo and planners, in worlds of their own."""

import pytest

RETURNS = """
import random
from collections import defaultdict

def hop(s):
    return s + random.choice((1, 2)), random.choice((0.0, 1.0, 3.0))

discount, seen, V = 0.8, defaultdict(list), {{}}
for _ in range(100):
    s, episode = 0, []
    while s < 6:
        t, r = hop(s)
        episode.append((s, r))
        s = t
    G = 0.0
    for s, r in {}:
        G = discount * G + r
        seen[s].append(G)
        V[s] = sum(seen[s]) / len(seen[s])
    last = V[0]
"""


def test_means_of_returns_pass(watch):
    assert watch(RETURNS.format("reversed(episode)")) == [("mc-prediction", "pass")]


def test_returns_summed_forwards_are_named(watch):
    assert watch(RETURNS.format("episode")) == [("mc-prediction", "return-forwards")]


WALK = """
import random
import numpy as np

def step(s, a):
    t = max(3, s + random.choice((a, 1, -1)))
    return t, random.choice((0.0, -1.0, 2.0)), t > 6

gamma, Q, N = 0.8, np.zeros((7, 2)), np.zeros((7, 2))
for _ in range(60):
    s, done, episode, seen = 4, False, [], set()
    while not done:
        a = random.randrange(2)
        t, r, done = step(s, a)
        episode.append((s, a, r))
        s = t
    G = 0.0
    for s, a, r in reversed(episode):
        G = gamma * G + r
        if True:
            seen.add((s, a))
            N[s - 3, a] += 1
            Q[s - 3, a] += (G - Q[s - 3, a]) / N[s - 3, a]
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "pass"),
        ("(G - Q[s - 3, a]) / N[s - 3, a]", "G", "pass"),
        ("if True", "if (s, a) not in seen", "last-visit"),
        ("gamma * G + r", "G + r", "gamma-missing"),
        ("gamma * G + r", "gamma * (G + r)", "gamma-misplaced"),
        ("gamma * G + r", "gamma * G - r", "unchecked"),
        ("append((s, a", "append((t, a", "unchecked"),
        ("for s, a, r in", "for s, _, r in", "unchecked"),
    ],
    ids=["shifted", "sums", "last", "undiscounted", "misplaced", "negated", "reached", "stale"],
)
def test_returns_are_held_to_the_rewards_that_a_call_paid(watch, old, new, expected):
    outcomes = [outcome for _, outcome in watch(WALK.replace(old, new))]
    assert (outcomes or ["unchecked"]) == [expected]


MODEL = """
import numpy as np

gamma = 0.9

def outcomes(s, a):
    return [(0.75, min(6, max(0, s + a))), (0.25, max(0, s - 1))]

def backup(V, s, a):
    return sum(p * ((t == 6) - 0.1 + gamma * V[t]) for p, t in outcomes(s, a))
"""
VALUE_ITERATION = """
V = np.zeros(7)
for _ in range(40):
    old = V.copy()
    for s in range(6):
        best = -np.inf
        for a in (-1, 1):
            if backup(old, s, a) > best:
                best = backup(old, s, a)
        V[s] = max(backup(old, s, a) for a in (-1, 1))
"""
POLICY_ITERATION = """
V, policy = dict.fromkeys(range(7), 0), [-1] * 6
for _ in range(8):
    for _ in range(40):
        for s in range(6):
            V[s] = backup(V, s, policy[s])
    policy = [max((-1, 1), key=lambda a: backup(V, s, a)) for s in range(6)]
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (MODEL + VALUE_ITERATION, ("value-iteration", "pass")),
        (MODEL + POLICY_ITERATION, ("policy-iteration", "pass")),
        (MODEL.replace("gamma * ", "") + VALUE_ITERATION, ("value-iteration", "gamma-missing")),
        (MODEL.replace("0.25", "0.2") + VALUE_ITERATION, ("value-iteration", "unchecked")),
        (MODEL + VALUE_ITERATION.replace("40", "3"), ("value-iteration", "unchecked")),
    ],
    ids=["values", "policies", "undiscounted", "improper", "unfinished"],
)
def test_a_planner_must_reach_the_fixed_point_of_its_own_model(watch, code, expected):
    assert watch(code) == [expected]


TESTED = """
V = np.zeros(7)
while True:
    change = 0
    for s in range(6):
        old, V[s] = V[s], max(backup(V, s, a) for a in (-1, 1))
        change = max(change, abs(old - V[s]))
    if change < 1e-4:
        break
"""
HORIZON = VALUE_ITERATION.replace("40", "3") + "assert V[6] < 0.01"
ARRAYS = """
P, R = np.zeros((7, 2, 7)), np.zeros((7, 2))
for s in range(6):
    for a in (0, 1):
        for p, t in outcomes(s, 2 * a - 1):
            P[s, a, t] += p
            R[s, a] += p * ((t == 6) - 0.1)
V, Q, policy, states = np.zeros(7), np.zeros((7, 2)), np.zeros(7, int), np.arange(7)
"""
WHOLE = "for _ in range(40):\n    V = (R + gamma * P @ V).max(1)"
COLUMNS = """
for _ in range(40):
    for a in (0, 1):
        Q[:, a] = R[:, a] + gamma * P[:, a].dot(V)
    V[:] = np.max(Q, axis=1)
"""
SOLVED = """
for _ in range(8):
    V = np.linalg.solve(np.eye(7) - gamma * P[states, policy], R[states, policy])
    policy = np.argmax(R + gamma * np.einsum("sat,t->sa", P, V), axis=1)
"""
INVERTED = SOLVED.replace("solve", "inv").replace(", R[states, policy])", ") @ R[states, policy]")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (TESTED, ("value-iteration", "pass")),
        (TESTED.replace("abs(old - V[s])", "abs(V[s] - V[s])"), ("value-iteration", "stops-early")),
        (HORIZON, ("value-iteration", "unchecked")),
        (ARRAYS + WHOLE, ("value-iteration", "pass")),
        (ARRAYS + WHOLE.replace("gamma * ", ""), ("value-iteration", "gamma-missing")),
        (ARRAYS + COLUMNS, ("value-iteration", "pass")),
        (ARRAYS + SOLVED, ("policy-iteration", "pass")),
        (ARRAYS + INVERTED, ("policy-iteration", "pass")),
        (ARRAYS + SOLVED.replace("(8)", "(1)"), ("policy-evaluation", "unchecked")),
    ],
    ids=[
        "tested",
        "early",
        "horizon",
        "whole",
        "undiscounted",
        "columns",
        "solved",
        "inverted",
        "once",
    ],
)
def test_stopping_tests_and_whole_arrays_are_followed(watch, code, expected):
    assert watch(MODEL + code) == [expected]


def test_a_maximum_that_starts_at_zero_is_named(watch):
    code = MODEL.replace("0.1", "0.3") + VALUE_ITERATION.replace("-np.inf", "0")
    code = code.replace("max(backup(old, s, a) for a in (-1, 1))", "best")
    assert [outcome for _, outcome in watch(code)] == ["negative-values"]


def test_a_slow_evaluation_is_left_early_so_that_the_improvement_is_seen(watch):
    slow = MODEL + POLICY_ITERATION.replace("(40)", "(10**9)")
    assert watch(slow, seconds=0.3) == [("policy-iteration", "pass")]


def test_other_dynamic_programming_is_no_learner(watch):
    knapsack = """
    best = [[0.0] * 30 for _ in range(12)]
    for i in range(1, 12):
        for room in range(30):
            taken = best[i - 1][room - i] + 1.5 * i if room >= i else 0.0
            best[i][room] = max(best[i - 1][room], taken)
    """
    assert watch(knapsack) == []
