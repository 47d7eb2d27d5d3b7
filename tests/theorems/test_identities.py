"""Pairs of learners that make the same updates when given the same random numbers."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tdcheck import strategies as rl
from tdcheck.experiments.learners import METHODS
from tdcheck.reference import monte_carlo as mc
from tdcheck.reference import n_step, off_policy, planning, td
from tdcheck.reference.schedules import SAMPLE_AVERAGE

TABULAR = {module.__name__ for module in (mc, n_step, off_policy, planning, td)}
ON_ENVS = [learner for learner in METHODS if learner.__module__ in TABULAR]
PARAMETERS = st.fixed_dictionaries(
    {
        "seed": rl.seeds(),
        "alpha": rl.alphas(),
        "gamma": rl.gammas(max_value=1),
        "epsilon": rl.epsilons(),
        "initial": rl.rewards(),
    }
)
CAPS = st.none() | st.integers(1, 5)


@given(mdp=rl.mdps(), shared=PARAMETERS, cap=CAPS)
def test_n_of_1_is_the_one_step_method(learn, mdp, shared, cap):
    """With or without truncation."""
    for many, one in (
        (n_step.n_step_td, td.td0),
        (n_step.n_step_sarsa, td.sarsa),
        (n_step.n_step_q, td.q_learning),
        (n_step.n_step_expected_sarsa, td.expected_sarsa),
    ):
        assert_array_equal(
            learn(many, mdp.as_env(), n=1, max_steps=cap, **shared),
            learn(one, mdp.as_env(), max_steps=cap, **shared),
        )


@given(mdp=rl.mdps(), shared=PARAMETERS)
def test_n_beyond_the_episode_is_every_visit_mc(learn, mdp, shared):
    """For complete episodes. SARSA draws an action more at the end, so it gets one episode."""
    for many, whole, episodes in (
        (n_step.n_step_td, mc.online_mc_v, 6),
        (n_step.n_step_q, mc.mc_control, 6),
        (n_step.n_step_sarsa, mc.mc_control, 1),
    ):
        assert_array_equal(
            learn(many, mdp.as_env(), episodes=episodes, n=10**6, **shared),
            learn(whole, mdp.as_env(), episodes=episodes, first_visit=False, **shared),
        )


@given(mdp=rl.mdps(), shared=PARAMETERS, cap=CAPS)
def test_expected_sarsa_with_a_greedy_target_is_q_learning(learn, mdp, shared, cap):
    assert_array_equal(
        learn(td.expected_sarsa, mdp.as_env(), greedy_target=True, max_steps=cap, **shared),
        learn(td.q_learning, mdp.as_env(), max_steps=cap, **shared),
    )


@given(
    mdp=rl.mdps(), shared=PARAMETERS, flags=st.tuples(st.booleans(), st.booleans()), data=st.data()
)
def test_off_policy_with_target_as_behaviour_is_on_policy(learn, mdp, shared, flags, data):
    """Weighted or ordinary, first- or every-visit."""
    policy = data.draw(rl.policies(mdp.n_states, mdp.n_actions))
    shared = shared | dict.fromkeys(["policy", "target_policy", "behaviour_policy"], policy)
    shared |= {"alpha": SAMPLE_AVERAGE, "weighted": flags[0], "first_visit": flags[1]}
    for off, on in (
        (off_policy.off_policy_mc_v, mc.online_mc_v),
        (off_policy.off_policy_mc_q, mc.online_mc_q),
    ):
        tables = [learn(learner, mdp.as_env(), **shared) for learner in (off, on)]
        assert_allclose(*tables, atol=1e-12)


@pytest.mark.parametrize("learner", ON_ENVS)
@settings(max_examples=max(1, settings().max_examples // 5))
@given(mdp=rl.mdps(min_states=2, min_actions=2), shared=PARAMETERS, data=st.data())
def test_relabelling_permutes_the_table_and_scaling_scales_it(learn, learner, mdp, shared, data):
    """For c > 0, if initial values are scaled too. A power of 2 keeps even the rounding."""
    label = np.array(data.draw(st.permutations(range(mdp.n_states))))
    c = 2.0 ** data.draw(st.integers(1, 8))
    env = gymnasium.wrappers.TransformObservation(mdp.as_env(), label.__getitem__, None)
    env = gymnasium.wrappers.TransformReward(env, lambda reward: c * reward)
    plain = learn(learner, mdp.as_env(), **shared)
    changed = learn(learner, env, **shared | {"initial": c * shared["initial"]})
    assert_array_equal(changed.take(label, axis=int(learner is td.double_q)), c * plain)
