"""The faults that a planner's own backups show, and planners too slow to finish."""

import pytest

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
