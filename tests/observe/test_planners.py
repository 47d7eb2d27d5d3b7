"""The faults that a planner's own backups show, and planners too slow to finish."""

import pytest

from tdcheck.observe.holders import is_uniform

PLANNER = """
import numpy as np

gamma, V = 0.9, np.zeros(8)

def pay(s, a):
    return -0.5 + 0.1 * a

def moves(s):
    return [(0.75, min(s + 1, 7)), (0.25, s)], [(0.6, s // 2), (0.4, 0)]

P = {
    s: {
        a: [(p, t, pay(s, a) + 3 * (t == 7), t == 7) for p, t in outcomes]
        for a, outcomes in enumerate(moves(s))
    }
    for s in range(8)
}

def backup(s, a):
    total = 0.0
    for p, t, r, ends in P[s][a]:
        total += p * (r + gamma * V[t] * (not ends))
    return total

for _ in range(50):
    before = V.copy()
    for s in range(8):
        V[s] = max(backup(s, a) for a in (0, 1))
    if np.allclose(V, before):
        break
policy = [np.argmax([backup(s, a) for a in (0, 1)]) for s in range(8)]
"""
BACKUP = "p * (r + gamma * V[t] * (not ends))"
UNDISCOUNTED = {"policy = ": "gamma, kept = 1.0, gamma\npolicy = "}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "pass"),
        ({BACKUP: "p * r + p * gamma * V[t] * (not ends)"}, "pass"),
        ({"(50)": "(6)"}, "pass"),
        ({" * (not ends)": ""}, "terminated-ignored"),
        ({"V[t]": "V[s]"}, "bootstraps-from-same-state"),
        ({BACKUP: "r + gamma * V[t]", "(50)": "(9)"}, "probabilities-missing"),
        ({BACKUP: "r + p * gamma * V[t] * (not ends)"}, "reward-not-weighted"),
        ({BACKUP: "p * gamma * (r + V[t])"}, "gamma-misplaced"),
        ({"V.copy()": "V"}, "stops-early"),
        (UNDISCOUNTED | {"-0.5 + 0.1 * a": "-0.5 + 0.01 * a", "3 * (": "30 * ("}, "pass"),
        (UNDISCOUNTED | {"-0.5 + 0.1 * a": "0.7 * a", "= 0.9": "= 0.5"}, "gamma-missing"),
    ],
    ids=[
        *("right", "expanded", "horizon", "terminated", "same", "unweighted", "rewards"),
        *("discounted", "alias", "harmless", "policy"),
    ],
)
def test_a_fault_is_named_from_the_form_of_its_backups(watch, changes, expected):
    code = PLANNER
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    assert watch(code) == [("value-iteration", expected)]


SLOW = """
import numpy as np

gamma, size = 0.9, 900
V, policy = np.zeros(size), np.zeros(size, int)

def backup(s, a):
    total = -0.3 * a
    for k in range(50):
        total += 0.02 * (k % 3 + a * (s % 2) + gamma * V[(s + 7 * k + a) % size])
    return total

is_stable = False
while not is_stable:
    for _ in range(3):
        for s in range(size):
            V[s] = backup(s, policy[s])
    is_stable = True
    for s in range(size):
        best = np.argmax([backup(s, a) for a in (0, 1)])
        is_stable &= best == policy[s]
        policy[s] = best
"""


def test_a_slow_planner_is_judged_on_its_first_states(watch):
    assert watch(SLOW, seconds=0.25) == [("policy-iteration", "pass")]


def test_a_slow_planner_that_picks_its_worst_actions_does_not_pass(watch):
    outcomes = watch(SLOW.replace("np.argmax", "1 - np.argmax"), seconds=0.25)
    assert [outcome for _, outcome in outcomes] == ["unchecked"]


def test_a_series_that_holds_its_discount_in_a_matrix_is_not_convicted(watch):
    squared = """
    import numpy as np
    gamma, V = 0.9, np.zeros(5)
    V[2] = 1.0
    M = gamma * np.full((5, 5), 0.2)
    while M.max() > 1e-16:
        V, M = V + M @ V, M @ M
    print(V[0])
    """
    assert {outcome for _, outcome in watch(squared)} == {"unchecked"}


ANEW = """
gamma = 0.9

def backup(V, s, a):
    return sum(p * ((t == 5) + gamma * V[t]) for p, t in [(0.8, min(5, s + a)), (0.2, s // 2)])

V = dict.fromkeys(range(6), 0.0)
V[5] = 1.0
for _ in range(70):
    V = {s: max([backup(V, s, a) for a in (0, 1, 2)]) for s in range(6)}
"""
APPENDED = """new = []
    for s in range(6):
        new.append(max(backup(V, s, a) for a in (0, 1)))
    V = new
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (ANEW, "pass"),
        (ANEW.replace("gamma * ", ""), "gamma-missing"),
        (ANEW[: ANEW.index("V = {")] + APPENDED, "pass"),
    ],
    ids=["comprehension", "undiscounted", "appended"],
)
def test_a_table_may_be_made_anew_for_each_sweep(watch, code, expected):
    assert watch(code) == [("value-iteration", expected)]


AVERAGED = """
import numpy as np

gamma, V = 0.9, np.zeros(8)

def worth(t):
    return 1.0 if t in (0, 7) else V[t]

for _ in range(90):
    new = np.zeros(8)
    for s in range(1, 7):
        for t in (s - 1, s + 1, (s + 3) % 8, (s + 4) % 8):
            new[s] += gamma * worth(t)
        new[s] /= 4
    V = new
"""


def test_a_sum_that_is_divided_afterwards_is_one_backup(watch):
    assert watch(AVERAGED) == [("policy-evaluation", "pass")]


def test_a_table_that_is_divided_between_sweeps_is_not_convicted(watch):
    code = AVERAGED.replace("new[s] /= 4", "").replace("V = new", "V = new / 4")
    assert watch(code) == [("policy-evaluation", "pass")]


GRID = """
import math
import numpy as np

gamma, moves = 0.6, [(0, 1), (1, 0), (0, -1)]

def q(V, i, j, move):
    x, y = min(2, max(0, i + move[0])), min(2, max(0, j + move[1]))
    return x * y - 1 + gamma * V[x][y]

V, cells = [[0.0] * 3 for _ in range(3)], list(np.ndindex(3, 3))
"""
IN_PLACE = """
for _ in range(14):
    for i, j in cells:
        V[i][j] = BACKUP
"""
ROW_BY_ROW = """
V[2][2] = 1.0
for _ in range(14):
    new = []
    for i in range(3):
        new.append([max(q(V, i, j, m) for m in moves) for j in range(3)])
    V = new
"""
ROUNDED = """
policy = dict.fromkeys(cells, 2)
for _ in range(4):
    for _ in range(16):
        for i, j in cells:
            V[i][j] = q(V, i, j, moves[policy[i, j]])
    for i, j in cells:
        policy[i, j] = np.round([q(V, i, j, m) for m in moves], 3).argmax()
"""
WEIGHTED = "max(p * q(V, i, j, m) for p, m in zip(CHANCES, moves))"


@pytest.mark.parametrize(
    ("backup", "expected"),
    [
        (WEIGHTED.replace("CHANCES", "(0.8, 0.1, 0.1)"), "max-over-outcomes"),
        ("max(q(V, i, j, m) / 3 for m in moves)", "max-over-outcomes"),
        (WEIGHTED.replace("CHANCES", "(1.0, 0.9, 0.5)"), "pass"),  # a move may be fatal
        ("max(math.fsum([0.5 * q(V, i, j, m), 0.5 * q(V, j, i, m)]) for m in moves)", "pass"),
    ],
    ids=["outcomes", "uniform", "risks", "fsum"],
)
def test_a_maximum_over_the_parts_of_one_expectation_is_named(watch, backup, expected):
    assert watch(GRID + IN_PLACE.replace("BACKUP", backup)) == [("value-iteration", expected)]


def test_a_grid_may_be_made_anew_row_by_row(watch):
    assert watch(GRID + ROW_BY_ROW) == [("value-iteration", "pass")]
    doubled = GRID.replace("gamma * V[x][y]", "gamma * (V[x][y] + V[y][x] / 2)")
    assert watch(doubled + ROW_BY_ROW) == [("value-iteration", "probabilities-not-normalised")]


def test_backups_may_be_rounded_before_they_are_compared(watch):
    assert watch(GRID + ROUNDED) == [("policy-iteration", "pass")]


def test_evaluations_without_end_are_judged_once_one_has_converged(watch):
    endless = """
def evaluate(V):
    while True:
        change = 0
        for i, j in cells:
            old, V[i][j] = V[i][j], sum(q(V, i, j, m) / 3 for m in moves)
            change = max(change, abs(V[i][j] - old))
        if change < 1e-3:
            return

while True:
    evaluate(np.zeros((3, 3)))
"""
    assert watch(GRID + endless, seconds=0.1) == [("policy-evaluation", "pass")]


def test_a_large_dict_that_each_sweep_fills_anew_is_judged_on_its_first_states(watch):
    large = """
    gamma, size = 0.9, 10**4
    V = dict.fromkeys(range(size), 0.0)
    while True:
        new = {}
        for s in range(size):
            new[s] = max(a - s % 3 + gamma * V[(s * 7 + a) % size] for a in range(3))
        V = new
    """
    assert watch(large, seconds=0.15) == [("value-iteration", "pass")]


BUMPING = """
for _ in range(25):
    for i, j in cells:
        if j:
            V[i][j] = i - 1 + gamma * V[i][j - 1]
        else:
            V[i][j] = i - 1 + gamma * V[i][j]
"""
COPIED_BACK = """
V, new = np.zeros((3, 3)), np.zeros((3, 3))
for _ in range(14):
    for i, j in cells:
        new[i, j] = max(q(V, i, j, m) for m in moves)
    V[:] = new
"""
MERGING = """
def outcomes(i, j, a):
    merged = dict.fromkeys(moves, 0.0)
    for p, k in ((0.8, a), (0.1, a - 1), (0.1, a * a % 3)):
        merged[moves[k]] += p
    return merged.items()

def backup(i, j, a):
    return sum(p * q(V, i, j, m) for m, p in outcomes(i, j, a))
"""


@pytest.mark.parametrize(
    ("code", "algorithm"),
    [
        (BUMPING, "policy-evaluation"),
        (COPIED_BACK, "value-iteration"),
        (COPIED_BACK.replace("V[:] = new", "np.copyto(V, new), new[0]"), "value-iteration"),
        (
            IN_PLACE.replace("BACKUP", "max((q(V, i, j, m), m) for m in moves)[0]"),
            "value-iteration",
        ),
        (
            MERGING + IN_PLACE.replace("BACKUP", "max(backup(i, j, a) for a in range(3))"),
            "value-iteration",
        ),
    ],
    ids=["bumping", "slice", "copyto", "pairs", "merging"],
)
def test_a_planner_is_seen_through_its_habits(watch, code, algorithm):
    assert watch(GRID + code, writes=200) == [(algorithm, "pass")]


def test_a_grid_may_hold_its_two_terminal_rewards_but_a_record_of_counts_is_no_table():
    assert is_uniform([0.0] * 9 + [1, -1], 0)
    assert not is_uniform([0.0] * 9 + [1, -1, 7], 0)
    assert not is_uniform({"sum": 0.5, "mean": 0.25, "best": 0.5, "visits": 2}, 0)
