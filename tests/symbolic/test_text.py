"""Code that needs a robot, and so can only be read."""

from textwrap import dedent

import pytest

from tdcheck.symbolic.reading import read_updates

AGENT = """
import random
import numpy as np

class Agent:
    def __init__(self, rows, moves, alpha, gamma, epsilon):
        self.q = np.zeros((rows, moves))
        self.moves, self.alpha, self.gamma, self.epsilon = moves, alpha, gamma, epsilon

    def choose(self, s):
        if random.random() < self.epsilon:
            return np.random.randint(0, self.moves)
        return np.argmax(self.q[s])

    def learn(self, s, a, r, s2, a2, over):
        old, best = self.q[s, a], np.max(self.q[s2])
        self.q[s][a] = old + self.alpha * (r + self.gamma * best - old)

def train(agent, robot):
    for episode in range(100):
        s = robot.sense()
        a = agent.choose(s)
        while not robot.has_crashed():
            r = robot.drive(a)
            s2 = robot.sense()
            a2 = agent.choose(s2)
            agent.learn(s, a, r, s2, a2, robot.has_crashed())
            s, a = s2, a2
"""
UPDATE = "old + self.alpha * (r + self.gamma * best - old)"
STORE = f"self.q[s][a] = {UPDATE}"
BEST = "np.max(self.q[s2])"
SARSA = (BEST, "self.q[s2, a2]")
REDRAWS = ("r = robot.drive(a)", "a = agent.choose(s); r = robot.drive(a)")


@pytest.fixture
def read(tmp_path):
    def read(*edits, code=AGENT):
        for old, new in edits:
            assert old in code
            code = code.replace(old, new)
        (file := tmp_path / "agent.py").write_text(dedent(code), encoding="utf-8")
        found = read_updates(file)
        faults = {seen.finding.id for each in found for seen in each.observations}
        return " ".join(sorted(faults)) or ("right" if found else "unread")

    return read


@pytest.mark.parametrize(
    "formula",
    [
        UPDATE,
        "(1 - self.alpha) * old + self.alpha * (r + self.gamma * best)",
        "old - self.alpha * (old - r - best * self.gamma)",
        "0.9 * old + 0.1 * (r + 0.9 * best)",
        "old + self.alpha * (r + self.gamma * best * (1 - over) - old)",
        "old + self.alpha * (r + self.gamma * best * (not over) - old)",
        "old + self.alpha * ((r if over else r + self.gamma * best) - old)",
        "old + self.alpha * (-r + self.gamma * best - old)",
        "old + self.alpha * (1 + self.gamma * best - old)",
        "old + (r + self.gamma * best - old) / self.visits[s, a]",
        "r + self.gamma * best",
    ],
)
def test_right_formulas(read, formula):
    assert read((UPDATE, formula)) == "right"


@pytest.mark.parametrize(
    ("formula", "fault"),
    [
        ("old + self.alpha * (r + self.gamma * best)", "old-value-not-subtracted"),
        (
            "(1 - self.alpha) * old + self.alpha * (r + self.gamma * best - old)",
            "old-value-subtracted-twice",
        ),
        ("self.alpha * (r + self.gamma * best - old)", "old-value-dropped"),
        ("old + self.alpha * (r + self.gamma * best) - old", "old-value-dropped"),
        (f"old + {UPDATE}", "old-value-added-twice"),
        ("old - self.alpha * (r + self.gamma * best - old)", "error-sign"),
        ("old + self.alpha * (r + self.gamma * (best - old))", "gamma-misplaced"),
        ("old + self.alpha * (r + self.gamma + best - old)", "gamma-not-multiplied"),
        ("(1 - self.alpha) * old + self.alpha * r + self.gamma * best", "parentheses-misplaced"),
        ("old + self.alpha * (r + self.gamma * best * (1 - over))", "old-value-not-subtracted"),
    ],
)
def test_wrong_formulas(read, formula, fault):
    assert read((UPDATE, formula)) == fault


@pytest.mark.parametrize(
    "store",
    [
        # The old value comes from code that is not followed.
        "self.q[s][a] += self.alpha * (r + self.gamma * best - self.cache.old(s, a))",
        "part = r - self.cache.old(s); self.q[s][a] += self.alpha * (part + self.gamma * best)",
        # A gradient step towards a return.
        "self.q[a] -= self.alpha * (np.dot(self.q[a], s) - r) * s",
        "self.q[a] -= 0.00001 * (robot.value(self.q, s) - r) * s",
        # A planner's sum.
        "self.q[s][a] += a2 * (r + self.gamma * best)",
        # An importance ratio is no discount.
        "self.q[s][a] += self.alpha * a2 * (r + best - old)",
        # A weight on the old value is a step size all the same.
        "self.q[s][a] = self.alpha * old + (1 - self.alpha) * (r + self.gamma * best)",
        # Two players.
        "self.q[s][a] += self.alpha * (r - self.gamma * best - old)",
    ],
)
def test_what_may_be_right_is_not_judged(read, store):
    assert read((STORE, store)) == "unread"


def test_an_update_in_two_statements_is_one(read):
    halves = "self.q[s, a] *= 1 - self.alpha; self.q[s, a] += self.alpha * (r + self.gamma * best)"
    assert read((STORE, halves)) == "right"


def test_half_an_update_may_be_in_another_method(read):
    halves = (
        "self.q[s, a] += self.alpha * (r + self.gamma * best)\n"
        "    def fade(self, s, a):\n"
        "        self.q[s, a] *= 1 - self.alpha"
    )
    assert read((STORE, halves)) == "unread"


def test_a_formula_is_followed_through_helpers(read):
    helpers = (
        "self.put(s, a, self.mixed(self.get(s, a), r + self.gamma * best))\n"
        "    def get(self, s, a):\n"
        "        try: return self.q[(s, a)]\n"
        "        except KeyError: return 0\n"
        "    def put(self, s, a, value):\n"
        "        self.q[s + (a,)] = value\n"
        "    def mixed(self, old, target):\n"
        "        return old + self.alpha * (target - old)"
    )
    assert read((STORE, helpers)) == "right"
    assert read((STORE, helpers), ("(target - old)", "target")) == "old-value-not-subtracted"


@pytest.mark.parametrize(
    ("edits", "outcome"),
    [
        ([SARSA], "right"),
        ([(BEST, "self.q[s2, np.argmax(self.q[s2])]")], "right"),
        ([(BEST, "np.argmax(self.q[s2])")], "argmax-for-max"),
        ([(BEST, "max(self.q[s2], key=self.q[s2].get)")], "argmax-for-max"),
        ([(BEST, "self.q[s2, a]")], "bootstraps-from-same-action"),
        ([(BEST, "self.q[s2, a]"), ("np.argmax(self.q[s])", "0")], "right"),
        ([(BEST, "self.q[s2, self.choose(s2)]")], "next-action-redrawn"),
        ([SARSA, REDRAWS], "next-action-redrawn"),
        ([REDRAWS], "right"),
        ([SARSA, REDRAWS, ("< self.epsilon", "< 0")], "right"),
        ([SARSA, REDRAWS, ("s, a = s2, a2", "s = s2; robot.queue(a2)")], "right"),
        ([(BEST, "self.q[s2, (kept := self.choose(s2))]; self.next = kept")], "right"),
        ([("0, self.moves)", "0, self.moves - 1)")], "action-never-explored"),
        ([("0, self.moves)", "1, self.moves)")], "action-never-explored"),
        ([("np.random.randint(0, self.moves)", "random.randint(0, self.moves - 1)")], "right"),
    ],
)
def test_next_values_and_actions(read, edits, outcome):
    own = ("def train(agent, robot):", "def train(robot):\n    agent = Agent(9, 4, 0.1, 0.9, 0.1)")
    assert read(own, *edits) == outcome


LOOP = """
def train(q, robot, alpha, gamma):
    s = robot.sense()
    while True:
        a = robot.suggest(q[s])
        s2, r = robot.drive(a)
        q[s][a] += alpha * (r + gamma * max(q[s]) - q[s][a])
        s = s2
"""


def test_a_maximum_at_the_state_that_it_leaves(read):
    assert read(code=LOOP) == "bootstraps-from-same-state"


def test_a_row_may_be_a_player_of_a_game_with_no_states(read):
    assert read(("s = s2", "s = (s + 1) % 10"), code=LOOP) == "right"


def test_a_discount_that_nothing_uses(read):
    undiscounted = ("gamma * max(q[s])", "max(q[s2])")
    assert read(undiscounted, ("gamma):", "gamma=0.9):"), code=LOOP) == "gamma-missing"
    assert read(undiscounted, ("gamma):", "gamma=1.0):"), code=LOOP) == "right"


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (("import random\n", ""), "crash"),
        (("np.random.randint", "numpy.random.randint"), "crash"),
        (("s, a = s2, a2", "s, a = s2, a2; steps.append(s)"), "crash"),
        (("old, best =", "self.choose(s, 1); old, best ="), "crash"),
        (("s, a = s2, a2", "s, a = s2, a2\n    plt.show()"), "right"),
        (("s, a = s2, a2", "s, a = s2, a2\n            if robot.verbose: log(s)"), "right"),
        (("import random\n", "from helpers import *\n"), "right"),
    ],
)
def test_only_a_crash_that_no_run_gets_past_counts(read, edit, outcome):
    assert read(edit) == outcome


def test_a_long_file_is_read_only_so_far(read):
    calls = "".join(f"def f{n}(x): return f{n + 1}(x) * f{n + 1}(x)\n" for n in range(40))
    assert read(code=f"{calls}{AGENT}\n" + "f0(1)\n" * 500) == "unread"


def test_a_next_action_that_is_chosen_for_the_state_before(read):
    assert read(SARSA, ("a2 = agent.choose(s2)", "a2 = agent.choose(s)")) == "stale-state"


def test_a_class_with_no_caller_may_never_explore_an_action(read):
    alone = AGENT.partition("def train")[0]
    assert read(code=alone) == "right"
    assert read(("0, self.moves)", "0, self.moves - 1)"), code=alone) == "action-never-explored"


def test_another_functions_variable_is_not_defined_here(read):
    assert read(("self.q[s, a], np", "self.q[s, a], robot.beep() or np")) == "crash"


def test_a_next_action_may_look_back_by_any_way_of_choosing(read):
    ties = ("np.argmax(self.q[s])", "random.choice(np.where(self.q[s] == max(self.q[s]))[0])")
    assert read(SARSA, ties) == "right"
    assert read(SARSA, ties, ("a2 = agent.choose(s2)", "a2 = agent.choose(s)")) == "stale-state"


def test_the_only_method_that_chooses_must_be_able_to(read):
    alone = AGENT.partition("def train")[0]
    broken = ("randint(0, self.moves)", "randint(0, MOVES)")
    spare = ("    def learn(", "    def roam(self): return random.randint(0, 3)\n    def learn(")
    assert read(broken, code=alone) == "crash"
    assert read(broken, spare, code=alone) == "right"


TRACED = """
def train(robot, alpha, gamma, lam):
    Q, E = np.zeros((9, 4)), np.zeros((9, 4))
    for episode in range(100):
        s, a = robot.reset()
        while not robot.is_over():
            r, s2, a2 = robot.drive(a)
            delta = r + gamma * Q[s2, a2] - Q[s, a]
            E[s, a] += 1
            Q += alpha * delta * E
            E *= gamma * lam
            s, a = s2, a2
"""
START = "s, a = robot.reset()"


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (("E[s, a] += 1", "E[s, :] = 0; E[s, a] = 1"), "trace-not-cleared"),
        ((START, "s, a = 0, 0"), "trace-not-cleared"),
        (("s, a = s2, a2", "if np.random.rand() < 0.1: E[:] = 0"), "trace-not-cleared"),
        (("s, a = s2, a2", "if np.random.rand() < 0.1 or robot.is_over(): E[:] = 0"), "right"),
        ((START, "s, a = robot.sense()"), "right"),  # its task may go on
        ((START, f"{START}; E = np.zeros((9, 4))"), "right"),
        ((START, f"{START}; E.fill(0)"), "right"),
        ((START, f"{START}; E *= 0"), "right"),
        ((START, f"{START}; E[:] = 0"), "right"),
        ((START, f"{START}; view = E; view[:] = 0"), "right"),
        ((START, "s, a = robot.reset(E)"), "right"),
        (("gamma * lam", "gamma * lam * (not robot.is_over())"), "right"),
        (("s, a = s2, a2", "s, a = s2, a2\n            if r: E[robot.path] = 0"), "right"),
    ],
)
def test_a_trace_that_nothing_could_clear(read, edit, outcome):
    assert read(edit, code="import numpy as np" + TRACED) == outcome


def test_a_next_state_in_two_parts_is_no_state_and_action(read):
    moved = ("s2 = robot.sense()", "s2 = s[0], s[1] + a")
    assert read(REDRAWS, moved) == "right"
