import pytest

PLANNER = """
import numpy as np

def learn(env, theta=1e-8, gamma=0.9):
    def q(s):
        rows = env.P[s].values()
        return [sum(p * (r + gamma * V[t] * (not over)) for p, t, r, over in row) for row in rows]

    V, change = np.zeros(env.nS), 1.0
    while change > theta:
        before = V.copy()
        for s in range(env.nS):
            V[s] = max(q(s))
        change = np.abs(V - before).max()
    policy = np.full((env.nS, env.nA), 0.1 / env.nA)
    for s in range(env.nS):
        policy[s, np.{}(q(s))] += 0.9
    return policy, V
"""


@pytest.mark.parametrize(("pick", "verdict"), [("argmax", "pass"), ("argmin", "fail")])
def test_an_epsilon_greedy_policy_is_judged_by_the_action_that_it_favours(
    check_source, pick, verdict
):
    assert check_source(PLANNER.format(pick), algorithm="value-iteration").verdict == verdict
