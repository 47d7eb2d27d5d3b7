"""Programs that hold more than the one model, table or list that is judged."""

import pytest

MOVING_GOAL = """
import numpy as np

def outcomes(s, a, goal):
    reached = [(0.8, (s + 2 * a - 1) % 9), (0.2, (s + 3) % 9)]
    return [(p, t, 5.0 if t == goal else -0.1, t == goal) for p, t in reached]

P = {}
for goal in (2, 6):
    P = {}
    for s in range(9):
        P[s] = {a: outcomes(s, a, goal) for a in (0, 1)}
    V = np.zeros(9)
    for _ in range(60):
        for s in range(9):
            V[s] = max(
                sum(p * (r + 0.8 * V[t] * (not ends)) for p, t, r, ends in P[s][a]) for a in (0, 1)
            )
"""
MASK = " * (not ends)"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (MOVING_GOAL, "pass"),
        (MOVING_GOAL + "for s in P:\n    P[s] = {0: outcomes(s, 0, 4)}\n", "pass"),
        (MOVING_GOAL.replace("(2, 6)", "(2, 2)").replace(MASK, ""), "terminated-ignored"),
    ],
    ids=["earlier", "changed", "ignored"],
)
def test_a_sweep_is_not_held_to_the_ends_of_another_model(watch, code, expected):
    assert watch(code) == [("value-iteration", expected)]


def test_a_copy_for_printing_does_not_hide_the_table(watch):
    code = """
    def show(values):
        rows = [[0] * 3 for _ in range(2)]
        for s in range(6):
            rows[s // 3][s % 3] = values[s]

    V = dict.fromkeys(range(6), 0.0)
    show(V)
    for _ in range(40):
        new = {}
        for s in range(6):
            new[s] = 0
            for p, t in ((0.7, (s + 1) % 6), (0.3, s // 2)):
                new[s] += p * (t + 0.8 * V[t])
        V = new
    show(V)
    """
    assert watch(code) == [("policy-evaluation", "pass")]


PARALLEL = """
import random

def play():
    s, a = random.randrange(5), random.choice("LR")
    states, actions, rewards = [s], [a], [0]
    for _ in range(4):
        s = max(s + (1 if a == "R" else -1), 0)
        rewards.append(1.0 if s == 5 else -0.1 * s)
        states.append(s)
        if s == 5:
            break
        a = random.choice("LRR")
        actions.append(a)
    return states, actions, rewards

Q = {s: {"L": 0, "R": 0} for s in range(5)}
for _ in range(120):
    states, actions, rewards = play()
    pairs, G = list(zip(states, actions)), 0
    for t in range(len(states) - 2, -1, -1):
        G = rewards[t + 1] + 0.9 * G
        if pairs[t] not in pairs[:t]:
            s, a = pairs[t]
            Q[s][a] += 0.1 * (G - Q[s][a])
"""


def test_lists_beside_each_other_may_differ_by_their_last_item(watch):
    assert watch(PARALLEL) == [("mc-control", "pass")]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("[t + 1]", "[t]"), ("- 2,", "- 3,"), ("-1, -1)", "0, -1)"), ("[:t]", "[t + 1 :]")],
)
def test_a_slip_of_one_among_those_lists_does_not_pass(watch, right, wrong):
    assert "pass" not in [outcome for _, outcome in watch(PARALLEL.replace(right, wrong))]


BASE = """
import random

class Learner:
    def train(self):
        self.Q = [[0.0, 0.0] for _ in range(5)]
        for _ in range(60):
            s = 0
            while s < 4:
                s = self.turn(s, random.randrange(2))

    def learn(self, s, a, target):
        self.Q[s][a] += 0.5 * (target - self.Q[s][a])
"""
SUBCLASS = """
from base import Learner

class Agent(Learner):
    visits = [0] * 5

    def turn(self, s, a):
        self.visits[s] += 1
        t = max(0, s + (1, -1)[a])
        self.learn(s, a, {})
        return t
"""


def test_learners_that_share_a_line_of_their_base_class_answer_for_their_own(watch):
    wrong = SUBCLASS.format("0.9 * (max(self.Q[t]) - 1)")
    train = "import learner, other\nlearner.Agent().train()\nother.Agent().train()"
    right = SUBCLASS.format("0.9 * max(self.Q[t]) - 1")
    assert watch(right, base=BASE, other=wrong, train=train) == [("q-learning", "pass")]
