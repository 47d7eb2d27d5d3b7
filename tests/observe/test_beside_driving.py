"""What a file's own run settles, of what driving it would doubt."""

import pytest

import tdcheck

GREEDY = """
import gymnasium as gym, numpy as np

env, Q = gym.make("CliffWalking-v1"), np.full((48, 4), 0.0)
for _ in range(60):
    s, done = env.reset()[0], False
    while not done:
        a = {}
        t, r, done, _, _ = env.step(a)
        Q[s, a] += 0.5 * (r + 0.9 * Q[t].max() * (not done) - Q[s, a])
        s = t
"""
PLANNER = """
import numpy as np

def value_iteration(x, V, rewards, gamma=0.9):
    ahead = np.clip(x + [[0, 1], [1, 0], [0, -1]], 0, 2).T
    return np.max(rewards[ahead[0], ahead[1]] + gamma * V[ahead[0], ahead[1]])

V, rewards = np.zeros((3, 3)), np.eye(3)
for _ in range(200):
    for i in range(3):
        for j in range(3):
            V[i, j] = value_iteration(np.array([i, j]), V, rewards)
"""


@pytest.fixture
def verdicts(tmp_path):
    def verdicts(code):
        (file := tmp_path / "learner.py").write_text(code, encoding="utf-8")
        reports = tdcheck.check_file(file, find_fix=False)
        return [(each.verdict, *(fault.id for fault in each.faults)) for each in reports]

    return verdicts


def test_an_optimistic_start_is_exploration(verdicts):
    assert verdicts(GREEDY.format("Q[s].argmax()")) == [("pass",)]


def test_an_optimistic_start_excuses_no_coin_that_never_falls(accounts):
    never = "env.action_space.sample() if np.random.randint(1, 9) < 0.1 else Q[s].argmax()"
    (account,) = accounts(GREEDY.format(never))
    assert "exploration" not in account.findings.statuses


def test_a_function_that_computes_a_planners_backup_is_no_second_learner(verdicts):
    assert verdicts(PLANNER) == [("pass",)]


TWO_LEARNERS = """
import random

def slide(s, a):
    return max(0, s + (1, -1)[a])

class Agent:
    def q_learning(self, world, episodes):
        Q = [[0.0, 0.0] for _ in range(5)]
        for _ in range(episodes):
            s = 0
            while s < 4:
                a = random.randrange(2)
                t = world[0](s, a)
                Q[s][a] += 0.5 * (-1 + 0.9 * max(Q[t]) - Q[s][a])
                s = t

    def td(self, gamma, world):
        V = [0.0] * 5
        for _ in range(40):
            s = 0
            while s < 4:
                t = world[0](s, random.randrange(2))
                V[s] += 0.5 * (-1 + {})
                s = t
"""


@pytest.mark.parametrize(
    ("error", "verdict"),
    [("gamma * V[t] - V[s]", ("pass",)), ("gamma * (V[t] - V[s])", ("fail", "gamma-misplaced"))],
)
def test_an_idle_learner_is_run_in_place_of_another(tmp_path, error, verdict):
    (tmp_path / "agent.py").write_text(TWO_LEARNERS.format(error), encoding="utf-8")
    driver = "from agent import *\nAgent().q_learning([slide], 40)"
    (tmp_path / "train.py").write_text(driver, encoding="utf-8")
    (link := tmp_path.with_name(f"link to {tmp_path.name}")).symlink_to(tmp_path)
    reports = tdcheck.check_file(link / "agent.py", find_fix=False)
    assert [(r.verdict, *(f.id for f in r.faults)) for r in reports] == [("pass",), verdict]
