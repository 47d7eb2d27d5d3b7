"""The shapes that right planners take, and the faults of stopping, each beside its lookalike."""

import runpy

import pytest

import tdcheck

MODEL = """
import numpy as np

gamma, states = 0.7, range(5)

def outcomes(s, a):
    return [(0.75, min(4, max(0, s + 2 * a - 1))), (0.25, max(0, s - 1))]

def q(V, s, a):
    return sum(p * ((t == 4) - 0.3 + gamma * V[t]) for p, t in outcomes(s, a))

P, R, V = np.zeros((2, 5, 5)), np.zeros((2, 5)), np.zeros(5)
for s, a in np.ndindex(5, 2):
    R[a, s] = q(V, s, a)
    for p, t in outcomes(s, a):
        P[a, s, t] += p
V, policy = np.zeros(5), np.zeros(5, int)
"""
STAGES = """
V = np.zeros((4, 5))
for k in (2, 1, 0):
    for s in states:
        V[k, s] = max(q(V[k + 1], s, a) for a in (0, 1))
"""
STACKED = """
for _ in range(20):
    V = np.stack([R[a] + gamma * P[a].T.T @ V for a in (0, 1)]).T.max(axis=1)
"""
PAIRWISE = """
for _ in range(20):
    V = np.maximum(R[0] + gamma * P[0] @ V, R[1] + gamma * P[1] @ V)
"""
BY_INDEX = """
for _ in range(20):
    for s in states:
        row = np.append(np.array([q(V, s, 0)]), q(V, s, 1))
        V[s] = row[np.argmax(row)]
"""
SQUARES = """
for _ in range(6):
    V = np.linalg.lstsq(np.eye(5) - gamma * P[policy, states], R[policy, states])[0]
    policy = (R + gamma * P @ V).argmax(axis=0)
"""
EVALUATE = """
def evaluate():
    while True:
        change = 0
        for s in states:
            old, V[s] = V[s], q(V, s, policy[s])
            change = max(change, abs(V[s] - old))
        if change < 1e-3:
            return
"""
ITERATE = """
while True:
    evaluate()
    before = policy.copy()
    for s in states:
        policy[s] = np.argmax([q(V, s, a) for a in (0, 1)])
    if (before == policy).all():
        break
"""
POLICIES = EVALUATE + ITERATE
CHOOSE = "policy[s] = np.argmax([q(V, s, a) for a in (0, 1)])"
TOLERANT = "policy[s] = int(q(V, s, 1) > q(V, s, 0) + 1e-9)"
LOOK = EVALUATE + "evaluate()\nfor s in states:\n    " + CHOOSE
VALUES = EVALUATE.replace("q(V, s, policy[s])", "max(q(V, s, a) for a in (0, 1))")
VALUES += "evaluate()\nfor s in states:\n    " + CHOOSE
STABLE = "(before == policy).all()"
SEARCHED = VALUES.replace(
    CHOOSE,
    """top = q(V, s, 0)
    for a in (1, 0):
        if (worth := q(V, s, a)) > top:
            policy[s] = a
""",
)
DENSE = """
for _ in range(20):
    for s in states:
        V[s] = max(R[a, s] + gamma * P[a, s] @ V for a in (0, 1))
policy = (R + gamma * P @ V).argmax(axis=0)
"""
SOLVED_FOR = DENSE.replace(
    "V[s] = max(R[a, s] + gamma * P[a, s] @ V",
    "V[s] = 0.0\n        V[s] = max((R[a, s] + gamma * P[a, s] @ V) / (1 - gamma * P[a, s, s])",
)
CARRIED = """
for _ in range(20):
    best = -9
    for s in states:
        for a in (0, 1):
            best = max(best, q(V, s, a))
        V[s] = best
"""
OTHER_Q = """
def q(V, s, a):
    return sum(p * (s - 1.5 + gamma * gamma * V[t]) for p, t in outcomes(s, a))
"""
FLOW = """
for _ in range(30):
    V = 0.2 + gamma * P[0].T @ V
"""
GYM = """
P = {s: {a: [(p, t, t == 4, t == 4) for p, t in outcomes(s, a)] for a in (0, 1)} for s in states}
def q(V, s, a):
    return sum(p * (r + gamma * V[t] * (not ends)) for p, t, r, ends in P[s][a])
"""

CASES = {
    "stages": (STAGES, "pass"),
    "stacked": (STACKED, "pass"),
    "pairwise": (PAIRWISE, "pass"),
    "by index": (BY_INDEX, "pass"),
    "a model that stays put": (
        "P[:] = np.eye(5)"
        + STAGES.replace("q(V[k + 1], s, a)", "R[a, s] + gamma * P[a, s] @ V")
        .replace("V = np.zeros((4, 5))", "")
        .replace("(2, 1, 0)", "range(30)")
        .replace("V[k, s]", "V[s]"),
        "pass",
    ),
    "least squares": (SQUARES, "pass"),
    "tolerance": (POLICIES.replace(CHOOSE, TOLERANT), "pass"),
    "scaled": (POLICIES.replace("[q(", "[0.5 * q("), "pass"),
    "costs": (
        "policy += 1" + POLICIES.replace(CHOOSE, "policy[s] = int(q(V, s, 1) < q(V, s, 0))"),
        "pass minimises",
    ),
    "costs, best at once": (
        POLICIES.replace(CHOOSE, "policy[s] = int(q(V, s, 1) + 5 < q(V, s, 0))"),
        "pass minimises",
    ),
    "no copy": (POLICIES.replace(".copy()", ""), "stops-early"),
    "no copy, by a flag": (
        POLICIES.replace(".copy()", "").replace(f"if {STABLE}", f"same = {STABLE}\n    if same"),
        "stops-early",
    ),
    "out of rounds": (
        "left = 1" + POLICIES.replace(f"if {STABLE}", f"left -= 1\n    if {STABLE} or left == 0"),
        "unchecked unconverged",
    ),
    "switched": ("once = True" + POLICIES.replace(STABLE, "once"), "unchecked unconverged"),
    "all values 0": (
        "R[:] = 0\nR[1, 3] = 1" + SQUARES + "    if policy.all() == V.all(): break",
        "stops-early",
    ),
    "own entry solved for": (SOLVED_FOR, "unchecked"),
    "by key": (VALUES.replace(CHOOSE, "max((0, 1, 0), key=lambda a: q(V, s, a))"), "pass"),
    "best kept": (SEARCHED.replace("= a\n", "= a; top = worth\n"), "pass"),
    "best not kept": (SEARCHED, "pass policy-not-greedy"),
    "one look": (LOOK, "pass unconverged"),
    "asked": (
        POLICIES.replace("(before == policy).all()", "input() or True"),
        "unchecked unconverged",
    ),
    "no abs": (POLICIES.replace("abs", ""), "stops-early"),
    "no abs, rising": ("V -= 9" + POLICIES.replace("abs", ""), "pass"),
    "transposed": (
        "gamma = 0.9" + SQUARES.replace("states], R", "states].T, R"),
        "probabilities-not-normalised",
    ),
    "flow": (FLOW, "unchecked"),
    "values": (GYM + VALUES, "pass"),
    "left out": (GYM + VALUES.replace("in states", "in states[1:]"), "pass state-not-swept"),
    "whole numbers": (
        "V = V.astype(int)" + VALUES.replace("a) for a in (0, 1))", "a) + 2 for a in (0, 1))"),
        "integer-table",
    ),
    "carried": (CARRIED, "max-over-states"),
    "not carried": (
        CARRIED.replace(
            "    best = -9\n    for s in states:", "    for s in states:\n        best = -9"
        ),
        "pass",
    ),
    "twice discounted": (OTHER_Q + VALUES, "pass departs-from-rule"),
    "one outcome": (
        OTHER_Q.replace("gamma * gamma", "gamma").replace("a))", "a)[:1])") + VALUES,
        "unchecked departs-from-rule",
    ),
    "worst": (VALUES.replace("argmax", "argmin"), "pass policy-not-greedy"),
    "first outcome": (
        VALUES.replace("[q(V, s, a)", "[R[a, s] + gamma * V[outcomes(s, a)[0][1]]"),
        "pass policy-not-greedy",
    ),
}


@pytest.mark.parametrize(("code", "expected"), CASES.values(), ids=CASES)
def test_a_planner_is_judged_by_what_it_does(accounts, code, expected):
    (account,) = accounts(MODEL + code)
    findings = account.findings
    said = [each.id for each in findings.faults] or ["unchecked" if account.doubts else "pass"]
    assert " ".join([*said, *(each.id for each in findings.warnings)]) == expected


def test_a_driver_may_store_the_backups_that_the_file_computes(watch):
    driver = """
    from learner import V, best
    for _ in range(20):
        for s in range(5):
            V[s] = best(s)
    """
    code = MODEL + "def best(s):\n    return max(q(V, s, a) for a in (0, 1))"
    assert watch(code, main=driver) == [("value-iteration", "pass")]


def test_a_floor_of_zero_is_right_on_a_world_without_losses(tmp_path):
    code = """
def value_iteration(P, gamma=0.5, theta=1e-6):
    V = [0.0] * len(P)
    while True:
        delta = 0.0
        for s in P:
            best = 0.0
            for a in P[s]:
                best = max(best, sum(p * (r + gamma * V[t]) for p, t, r, _ in P[s][a]))
            delta, V[s] = max(delta, abs(best - V[s])), best
        if delta < theta:
            return V

def outcomes(s, a):
    reached = min(s + a, 7), max(s - 1, 0)
    return [(0.5, t, float(t == 7), False) for t in reached]

value_iteration({s: {a: outcomes(s, a) for a in (0, 1)} for s in range(8)})
"""
    (file := tmp_path / "planner.py").write_text(code, encoding="utf-8")
    (report,) = tdcheck.check_file(file, find_fix=False)
    assert report.verdict == "pass"
    assert "own-env-only" in [warning.id for warning in report.warnings]


def test_a_row_of_weights_that_is_moved_whole_is_no_sweep(watch):
    code = """
    import numpy as np

    def train(gamma=0.9):
        w, bias = np.zeros((3, 8)), 0.0
        for episode in range(10**4):
            x, steps = np.random.random(8), 0
            while steps < 50:
                a, ahead, steps = np.random.randint(3), np.random.random(8), steps + 1
                target = -1 + gamma * max([np.dot(ahead, w[b]) + bias for b in range(3)])
                error = 0.001 * (float(np.dot(x, w[a]) + bias) - target)
                w[a] -= error * x
                bias -= error
                x = ahead

    train()
    """
    assert watch(code, seconds=0.5) == []


def test_a_planner_with_no_caller_may_take_its_settings_in_an_object(tmp_path):
    code = """
def value_iteration(env, opts, gamma):
    V = [0.0] * env.observation_space.n
    while True:
        old = V
        V = [
            max(sum(p * (r + gamma * V[t] * (not d)) for p, t, r, d in o) for o in P.values())
            for P in env.P.values()
        ]
        if max(abs(a - b) for a, b in zip(old, V)) < opts.enough:
            return V
"""
    (file := tmp_path / "planner.py").write_text(code, encoding="utf-8")
    planner = runpy.run_path(str(file))["value_iteration"]
    assert tdcheck.check(planner, find_fix=False).verdict == "pass"
