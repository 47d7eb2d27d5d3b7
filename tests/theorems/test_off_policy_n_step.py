"""Sections 7.3 to 7.6."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import strategies as rl
from tdcheck.oracles import evaluate, solve
from tdcheck.reference import n_step
from tdcheck.reference import off_policy_n_step as off
from tdcheck.reference.episodes import Step


@st.composite
def problems(draw, **sizes):
    mdp = draw(rl.mdps(min_actions=2, **sizes))
    shape = mdp.n_states, mdp.n_actions
    arguments = {"target_policy": draw(rl.policies(*shape)), "n": draw(st.integers(1, 3))}
    arguments |= {"behaviour_policy": draw(rl.policies(*shape, soft=True))}
    return mdp, arguments | {"alpha": draw(rl.alphas()), "gamma": draw(rl.gammas())}


CAPS = st.none() | st.integers(1, 5)


@given(problem=problems(), cap=CAPS, greedy=st.booleans())
def test_sigma_0_is_tree_backup(learn, problem, cap, greedy):
    mdp, shared = problem
    shared = shared | {"max_steps": cap} | ({"target_policy": None} if greedy else {})
    mixed = learn(off.q_sigma, mdp.as_env(), sigma=0, **shared)
    assert_allclose(mixed, learn(off.tree_backup, mdp.as_env(), **shared), atol=1e-9)


@given(problem=problems(), cap=CAPS)
def test_sigma_1_is_sarsa(learn, problem, cap):
    """On the policy, and without the control variate."""
    mdp, shared = problem
    shared = shared | {"target_policy": shared["behaviour_policy"], "max_steps": cap}
    mixed = learn(off.q_sigma, mdp.as_env(), sigma=1, control_variate=False, **shared)
    assert_allclose(mixed, learn(off.off_policy_n_step_sarsa, mdp.as_env(), **shared), atol=1e-9)


@given(problem=problems(), cap=CAPS)
def test_target_as_behaviour_is_the_on_policy_method(learn, arguments_for, problem, cap):
    mdp, shared = problem
    both = dict.fromkeys(["policy", "target_policy"], shared["behaviour_policy"])
    tables = [
        learn(learner, mdp.as_env(), max_steps=cap, episodes=1 if cap else 6, **shared | both)
        for learner in (off.off_policy_n_step_td, n_step.n_step_td)
    ]
    assert_allclose(*tables, atol=1e-12)

    def uniformly(learner, draws):
        """ε-greedy draws two numbers for an action, of which ε = 1 heeds the second."""
        rng = np.random.default_rng(0)
        numbers = iter(rng.random(1000).repeat(draws))
        stream = SimpleNamespace(random=numbers.__next__, integers=rng.integers)
        given = {name: shared[name] for name in ("n", "alpha", "gamma")} | {"max_steps": cap}
        arguments = arguments_for(learner, mdp.available.shape, episodes=1, epsilon=1, **given)
        return learner(mdp.as_env(), rng=stream, **arguments)

    assert_allclose(uniformly(off.off_policy_n_step_sarsa, 1), uniformly(n_step.n_step_sarsa, 2))


def paths(mdp, behaviour, state, action, n):
    """Each window that can follow the pair, with its chance."""
    row = state * mdp.n_actions + action
    for k in range(mdp.offsets[row], mdp.offsets[row + 1]):
        chance, after = mdp.probabilities[k], mdp.next_states[k]
        step = Step(state, action, mdp.rewards[k], after, mdp.terminated[k])
        if step.terminated:
            yield chance, [step], []
            continue
        for a, share in enumerate(behaviour[after]):
            rest = paths(mdp, behaviour, after, a, n - 1) if n > 1 else [(1, [], [])]
            for later, steps, pairs in rest:
                yield chance * share * later, [step, *steps], [(after, a), *pairs]


def expected_change(learner, mdp, table, arguments):
    """Of the learner's own update, summed over every window that can start in state 0."""
    behaviour, total = arguments["behaviour_policy"], np.zeros_like(table)
    env, fixed = mdp.as_env(), {"episodes": 1, "rng": np.random.default_rng(0), "initial": table}
    for action, share in enumerate(behaviour[0]):
        for chance, *window in paths(mdp, behaviour, 0, action, arguments["n"]):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(off, "windows", lambda *_, window=window: [window])
                after = learner.__wrapped__(env, **fixed, **arguments)
            total += share * chance * (after - table)
    return total


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (off.off_policy_n_step_td, {}),
        (off.off_policy_n_step_sarsa, {}),
        (off.tree_backup, {}),
        (off.q_sigma, {"sigma": 0.3}),
        (off.q_sigma, {"sigma": 0.8, "control_variate": False}),
    ],
)
@settings(max_examples=max(1, settings().max_examples // 5))
@given(problem=problems(max_states=3, max_actions=2))
def test_the_expected_update_vanishes_at_the_targets_values(learner, options, problem):
    """And lowers values that are all too high. With a greedy target, that is at q*."""
    mdp, arguments = problem
    truth = evaluate(mdp, arguments["target_policy"], arguments["gamma"])
    cases = [(truth.v if learner is off.off_policy_n_step_td else truth.q, arguments | options)]
    if learner is not off.off_policy_n_step_td:
        cases += [(solve(mdp, arguments["gamma"]).q, cases[0][1] | {"target_policy": None})]
    for exact, settings_used in cases:
        assert_allclose(expected_change(learner, mdp, exact, settings_used), 0, atol=1e-9)
    assert (expected_change(learner, mdp, cases[0][0] + 1, cases[0][1])[0] < -1e-6).all()


@settings(max_examples=max(1, settings().max_examples // 3))
@given(problem=problems(max_states=3, max_actions=2), data=st.data())
def test_a_control_variate_leaves_the_expected_update_that_of_sarsa(problem, data):
    """For any table."""
    mdp, arguments = problem
    q, arguments = data.draw(rl.value_tables(mdp.n_states, 2)), arguments | {"n": 2}
    sarsa = expected_change(off.off_policy_n_step_sarsa, mdp, q, arguments)
    assert_allclose(
        expected_change(off.q_sigma, mdp, q, arguments | {"sigma": 1}), sarsa, atol=1e-9
    )
