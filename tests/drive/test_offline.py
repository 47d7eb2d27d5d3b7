"""Functions over recorded episodes, and planners."""

from pathlib import Path

import numpy as np
import pytest

from tdcheck.model.probe import Probe

MEANS = """
def mc_values(episodes, gamma):
    returns = defaultdict(list)
    for episode in episodes:
        g = 0
        for {step} in reversed(episode):
            {unpack}
            g = reward + gamma * g
            returns[state].append(g)
    return {{state: np.mean(found) for state, found in returns.items()}}
"""
# From state 0, action 0 ends with reward 1, and action 1 earns 0.5 and stays half the time.
ENDED = (((1.0, 2, 0.0, True),),) * 2
MODEL = (
    (((1.0, 2, 1.0, True),), ((0.5, 0, 0.5, False), (0.5, 1, 0.5, False))),
    (((1.0, 2, 2.0, True),), ((1.0, 2, -1.0, True),)),
    ENDED,
)
SMALL = {"seed": 0, "n_states": 3, "n_actions": 2, "live": (0, 1), "terminal": (2,), "gamma": 0.5}
OPTIMAL = [4 / 3, 2, 0]
SWEEPS = """
def value_iteration({signature}, gamma, theta=0.1, max_iterations=2):
    V = np.zeros({size})
    for _ in range(max_iterations):
        Q = {backup}
        V, change = Q.max(1), abs(Q.max(1) - V).max()
        if change < theta:
            break
    return {result}
"""
LISTED = (
    "np.array([[sum(p * (r + gamma * V[t] * (not d)) for p, t, r, d in {0}[s][a])"
    " for a in {0}[s]] for s in range(len(V))])"
)


@pytest.mark.parametrize(
    ("step", "unpack"),
    [
        ("state, reward", "pass"),
        ("state, _, reward", "pass"),
        ("state, action, next_state, reward", "pass"),
        ("reward, state", "pass"),
        ("x", "state = x[0]; reward = x[2]"),
        ("x", "state, reward = x.state, x.reward"),
    ],
)
def test_episodes_come_in_the_layout_that_the_code_reads(learner, tools, step, unpack):
    subject = learner(MEANS.format(step=step, unpack=unpack))
    probe = tools.probe(subject)
    run = subject.run(probe)
    assert subject.profile().kind == "recorded"
    np.testing.assert_allclose(run.returned.values, tools.mean_returns(probe, run))


def test_a_function_of_one_episode_and_a_table_is_watched(learner, tools):
    subject = learner("""
        def mc_update(states, rewards, V, N, gamma):
            g = 0
            for state, reward in zip(states[::-1], rewards[::-1]):
                g = reward + gamma * g
                N[state] += 1
                V[state] += (g - V[state]) / N[state]
    """)
    probe = tools.probe(subject)
    run = subject.run(probe)
    np.testing.assert_allclose(tools.final(run)[0], tools.mean_returns(probe, run))


def test_a_callback_for_episodes_is_supplied(learner, tools):
    text = MEANS.format(step="state, _, reward", unpack="pass")
    text = text.replace("(episodes,", "(env, generate_episode, num_episodes,")
    text = text.replace("in episodes", "in (generate_episode(env) for _ in range(num_episodes))")
    subject = learner(text)
    probe = tools.probe(subject)
    run = subject.run(probe)
    np.testing.assert_allclose(run.returned.values, tools.mean_returns(probe, run))


@pytest.mark.parametrize(
    ("signature", "size", "backup", "result"),
    [
        ("env", "env.nS", LISTED.format("env.unwrapped.P"), "Q.argmax(1), V"),
        ("P", "len(P)", LISTED.format("P"), "V, lambda s: Q[s].argmax()"),
        ("T, R", "len(T)", "R + gamma * T @ V", "V, np.eye(Q.shape[1])[Q.argmax(1)]"),
        ("T, R", "T.shape[1]", "(T * (R + gamma * V)).sum(2).T", "V, Q.argmax(1)"),
    ],
)
def test_planners_get_the_model_in_their_form(learner, signature, size, backup, result):
    subject = learner(SWEEPS.format(signature=signature, size=size, backup=backup, result=result))
    run = subject.run(Probe(model=MODEL, **SMALL))
    np.testing.assert_allclose(run.returned.values, OPTIMAL, atol=1e-8)
    assert run.policy[:2] == [[0, 1], [1, 0]]


@pytest.mark.parametrize("size", ["len(S)", "S"])
def test_a_planner_may_be_given_its_states_or_their_number(learner, size):
    text = SWEEPS.format(signature="S, A, T, R", size=size, backup="R + gamma * T @ V", result="V")
    assert learner(text).run(Probe(model=MODEL, **SMALL)).returned.values[1] == pytest.approx(2)


def test_dense_arrays_cannot_tell_of_termination_into_a_live_row(learner):
    text = SWEEPS.format(signature="T, R", size="len(T)", backup="R + gamma * T @ V", result="V")
    subject = learner(text)
    assert not subject.profile().sees_termination
    assert subject.run(Probe(model=(*MODEL[:2], MODEL[0]), **SMALL)).ending == "undriven"


COURSE = """
import tdcheck

class MDP(dict):
    def add(self, state, action, after, probability, reward):
        self.setdefault(state, {}).setdefault(action, []).append((after, probability, reward))

class ValueIteration:
    def __init__(self, mdp, gamma):
        self.mdp, self.gamma = mdp, gamma

    def solve(self, theta):
        V, change = defaultdict(float), theta
        while change >= theta:
            old = V.copy()
            for s, by in self.mdp.items():
                V[s] = max(sum(p * (r + self.gamma * old[t]) for t, p, r in o) for o in by.values())
            change = max(abs(V[s] - old[s]) for s in self.mdp)
        return V
"""


def test_the_documented_adapter_reaches_a_courses_own_mdp_class(verdicts):
    page = (Path(__file__).parents[2] / "docs/adapters.md").read_text(encoding="utf-8")
    adapter = page.partition("own MDP class")[2].split("```")[1].removeprefix("python")
    assert verdicts(COURSE, adapter) == {"adapted": ("pass",)}
    wrong = COURSE.replace("self.gamma * ", "")
    assert verdicts(wrong, adapter) == {"adapted": ("fail", "gamma-missing")}
