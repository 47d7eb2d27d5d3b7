"""Chapters 9 to 11."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import oracles
from tdcheck import strategies as rl
from tdcheck.oracles import MDP, ModelError, tasks
from tdcheck.reference import linear, monte_carlo, n_step, rules, td
from tdcheck.reference.off_policy_n_step import off_policy_n_step_td
from tdcheck.reference.schedules import Decay


def small_features(*shape):
    return rl.value_tables(*shape).map(lambda x: np.round(x / 2.5) / 2)


@st.composite
def problems(draw, pairs=False):
    """An MDP, a policy, two features and γ. Some never end, but all have one distribution."""
    mdp = draw(rl.mdps(min_termination=0))
    policy = draw(rl.policies(mdp.n_states, mdp.n_actions))
    try:
        oracles.on_policy_distribution(mdp, policy)
    except ModelError:
        assume(False)
    return mdp, policy, draw(small_features(*policy.shape[: 1 + pairs], 2)), draw(rl.gammas())


@given(mdp=rl.mdps(), seed=rl.seeds(), alpha=rl.alphas(), cap=st.none() | st.integers(1, 5))
def test_one_hot_features_give_the_tabular_method(learn, mdp, seed, alpha, cap):
    shared = {"alpha": alpha, "max_steps": cap, "initial": 0.5, "first_visit": False}
    for approximate, tabular in (
        (linear.gradient_mc, monte_carlo.online_mc_v),
        (linear.semi_gradient_td0, td.td0),
        (linear.n_step_semi_gradient_td, n_step.n_step_td),
        (linear.semi_gradient_sarsa, td.sarsa),
        (linear.n_step_semi_gradient_sarsa, n_step.n_step_sarsa),
        (linear.semi_gradient_q_learning, td.q_learning),
    ):
        table = learn(tabular, mdp.as_env(), seed, **shared)
        assert_allclose(learn(approximate, mdp.as_env(), seed, **shared), table.ravel())
    shared |= {"target_policy": np.zeros(mdp.n_states, int), "n": 1, "max_steps": None}
    pair = linear.off_policy_semi_gradient_td0, off_policy_n_step_td
    assert_allclose(*(learn(learner, mdp.as_env(), seed, **shared) for learner in pair))


@given(mdp=rl.mdps(min_states=2), seed=rl.seeds(), data=st.data())
def test_rotating_the_features_rotates_the_weights(learn, mdp, seed, data):
    """So what holds for one-hot features is no accident of theirs. Distinct values avoid ties."""
    rng = np.random.default_rng(seed)
    learner = data.draw(
        st.sampled_from([linear.semi_gradient_sarsa, linear.semi_gradient_q_learning])
    )
    size = mdp.n_states * mdp.n_actions
    rotation, w = np.linalg.qr(rng.normal(size=(size, size)))[0], rng.normal(size=size)
    features = rotation.reshape(mdp.n_states, mdp.n_actions, size)
    rotated = learn(learner, mdp.as_env(), features=features, initial=w @ rotation)
    assert_allclose(rotation @ rotated, learn(learner, mdp.as_env(), initial=w), atol=1e-9)


@pytest.mark.parametrize("pairs", [False, True])
@given(data=st.data())
def test_the_expected_update_is_b_minus_aw_and_vanishes_at_the_fixed_point(pairs, data):
    """For TD(0) on V, and for SARSA with a fixed policy on Q."""
    mdp, policy, x, gamma = problem = data.draw(problems(pairs))
    by_pair = x if pairs else np.repeat(x[:, None], mdp.n_actions, axis=1)
    shares = oracles.on_policy_distribution(mdp, policy)[:, None] * policy

    def expected_update(w):
        v, total = (policy * (by_pair @ w)).sum(axis=1), np.zeros(2)
        for row, pair in enumerate(np.ndindex(policy.shape)):
            for k in range(mdp.offsets[row], mdp.offsets[row + 1]):
                next_value = 0 if mdp.terminated[k] else v[mdp.next_states[k]]
                target = rules.td_target(mdp.rewards[k], gamma, next_value)
                step = rules.gradient_step(w, by_pair[pair], target, 1)
                total += shares[pair] * mdp.probabilities[k] * step
        return total

    (a, b), w = oracles.td_system(*problem), data.draw(rl.value_tables(2))
    assert_allclose(expected_update(w), b - a @ w, atol=1e-9)
    assert_allclose(expected_update(oracles.td_fixed_point(*problem)), 0, atol=1e-9)
    assert np.linalg.eigvalsh(a + a.T).min() > -1e-12  # so on the policy, TD is stable


@given(problem=problems(), lam=st.just(0) | rl.epsilons())
def test_the_fixed_points_error_is_within_its_bound_of_the_least(problem, lam):
    """Equations 9.14 and 12.8. At λ = 1 it is the least."""
    gamma, best = problem[-1], oracles.best_weights(*problem)
    least = oracles.value_error(*problem, best)
    error = oracles.value_error(*problem, oracles.td_fixed_point(*problem, lam=lam))
    assert least - 1e-9 <= error <= (1 - gamma * lam) / (1 - gamma) * least + 1e-9
    assert_allclose(oracles.td_fixed_point(*problem, lam=1), best, atol=1e-7)


@given(batch=rl.batches(3), x=small_features(3, 2), gamma=rl.gammas())
def test_lstd_solves_the_recorded_steps(learn, playback, batch, x, gamma):
    """With one-hot features that is certainty equivalence."""
    certain = oracles.certainty_equivalence(batch, 3, gamma)
    assert_allclose(oracles.least_squares_td(batch, np.eye(3), gamma), certain, atol=1e-9)
    w = learn(linear.lstd, playback(batch, 3), episodes=len(batch), features=x, gamma=gamma)
    assert_allclose(w, oracles.least_squares_td(batch, x, gamma), atol=1e-3, rtol=1e-3)


def test_the_walk_spends_most_time_in_its_middle():
    mu = oracles.on_policy_distribution(tasks.random_walk().mdp, [0] * 7)
    assert_allclose(mu, np.array([0, 1, 2, 3, 2, 1, 0]) / 9)
    apart = MDP.from_table([[[(1, s, 0, False)]] for s in range(2)], [0.5, 0.5])
    with pytest.raises(ModelError, match="several regions"):
        oracles.on_policy_distribution(apart, [0, 0])


def test_mc_finds_the_best_weights_and_td_its_own_fixed_point(learn):
    """Three states in a row, of which the first two share a feature, and a reward at the end."""
    mdp = MDP.from_table([[[(1, min(s + 1, 2), s == 2, s == 2)]] for s in range(3)])
    problem = mdp, [0, 0, 0], np.array([[1.0, 0], [1, 0], [0, 1]]), 0.5
    shared = {"features": problem[2], "gamma": 0.5, "episodes": 1500, "alpha": Decay(scale=3)}
    best, fixed = oracles.best_weights(*problem), oracles.td_fixed_point(*problem)
    assert_allclose([best, fixed], [[3 / 8, 1], [1 / 3, 1]])
    assert_allclose(learn(linear.gradient_mc, mdp.as_env(), **shared), best, atol=2e-3)
    assert_allclose(learn(linear.semi_gradient_td0, mdp.as_env(), **shared), fixed, atol=2e-3)


@settings(max_examples=max(1, settings().max_examples // 10))
@given(seed=rl.seeds(), gamma=rl.gammas(min_value=0.98, max_value=0.99))
def test_bairds_example_diverges_off_the_policy_only(learn, seed, gamma):
    """Although the true values, all 0, can be represented."""
    x, behaviour = tasks.BAIRD_FEATURES, tasks.BAIRD_BEHAVIOUR
    shared = {"features": x, "initial": tasks.BAIRD_WEIGHTS, "behaviour_policy": behaviour}
    shared |= {"episodes": 1, "max_steps": 2000, "alpha": 0.01, "gamma": gamma}
    for target, diverges in (tasks.BAIRD_TARGET, True), (behaviour, False):
        a, _ = oracles.td_system(tasks.baird().mdp, target, x, gamma, behaviour=behaviour)
        assert (np.linalg.eigvals(a).real.min() < -1e-9) == diverges
        learner = linear.off_policy_semi_gradient_td0
        w = learn(learner, tasks.baird(), seed, target_policy=target, **shared)
        assert (abs(x @ w).max() > 100) == diverges
