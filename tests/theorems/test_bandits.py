"""Chapter 2."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import strategies as rl
from tdcheck.oracles import recency_weights, reward_gradient, tasks
from tdcheck.reference import bandits, rules
from tdcheck.reference.schedules import SAMPLE_AVERAGE, at

MEANS = st.lists(rl.rewards(), min_size=2, max_size=4)


@given(st.lists(rl.alphas(), max_size=30))
def test_the_recency_weights_sum_to_1(step_sizes):
    assert_allclose(recency_weights(step_sizes).sum(), 1)


@given(rl.alphas(), st.integers(1, 30))
def test_a_constant_step_weighs_geometrically_and_1_over_n_evenly(alpha, n):
    """Equations 2.6 and 2.3."""
    geometric = [(1 - alpha) ** n, *(alpha * (1 - alpha) ** (n - i) for i in range(1, n + 1))]
    assert_allclose(recency_weights([alpha] * n), geometric)
    assert_allclose(recency_weights(1 / np.arange(1, n + 1)), [0] + [1 / n] * n)


@given(means=MEANS, alpha=rl.alphas() | st.just(SAMPLE_AVERAGE), initial=rl.rewards())
def test_each_estimate_is_the_weighted_sum_of_its_rewards(learn, recorder, means, alpha, initial):
    for learner in bandits.epsilon_greedy_bandit, bandits.ucb:
        env = recorder(tasks.bandit(means))
        (q,) = learn(learner, env, episodes=15, alpha=alpha, initial=initial)
        for arm, value in enumerate(q):
            rewards = [step.reward for step in env.steps if step.action == arm]
            weights = recency_weights([at(alpha, k) for k in range(len(rewards))])
            assert_allclose(value, weights @ [initial, *rewards], atol=1e-12)


@given(means=MEANS, seed=rl.seeds(), alpha=rl.alphas())
def test_optimism_and_ucb_try_each_arm_before_any_twice(learn, recorder, means, seed, alpha):
    for learner, initial in (bandits.epsilon_greedy_bandit, 5), (bandits.ucb, 0):
        env = recorder(tasks.bandit(means, std=0))
        learn(learner, env, seed, episodes=len(means), alpha=alpha, epsilon=0, initial=initial)
        assert len({step.action for step in env.steps}) == len(means)


@given(gap=st.floats(0.5, 2), c=st.floats(0.5, 2))
def test_ucb_pulls_a_worse_arm_logarithmically_often(learn, recorder, gap, c):
    """With no noise, it pulls that arm when its bonus is more than the gap above the other's."""
    env, t = recorder(tasks.bandit([gap, 0], std=0)), 100
    learn(bandits.ucb, env, episodes=t, c=c, alpha=SAMPLE_AVERAGE)
    worse = sum(step.action for step in env.steps)
    lead = gap + c * np.sqrt(np.log(t) / (t - worse))
    assert abs(worse - c**2 * np.log(t) / lead**2) <= 1.1


@given(means=MEANS, baseline=rl.rewards(), alpha=rl.alphas(), data=st.data())
def test_the_expected_step_is_the_exact_gradient(means, baseline, alpha, data):
    """Whatever the baseline. The oracle's gradient is held against finite differences."""
    h = data.draw(rl.value_tables(len(means)))
    policy, gradient = rules.softmax(h), reward_gradient(h, means)
    steps = [rules.preference_step(policy, a, r - baseline, alpha) for a, r in enumerate(means)]
    assert_allclose(policy @ steps, alpha * gradient, atol=1e-12)
    nudges = 1e-5 * np.eye(len(h))
    slopes = [(rules.softmax(h + d) - rules.softmax(h - d)) @ means / 2e-5 for d in nudges]
    assert_allclose(slopes, gradient, atol=1e-8)


@given(means=MEANS, seed=rl.seeds(), shift=st.integers(1, 100))
def test_only_a_baseline_makes_the_level_of_rewards_irrelevant(learn, means, seed, shift):
    def difference(baseline):
        plain, shifted = (
            learn(bandits.gradient_bandit, tasks.bandit(arms), seed, baseline=baseline)
            for arms in (means, np.add(means, shift))
        )
        return abs(plain - shifted).max()

    assert difference(True) < 1e-9 < 1e-4 < difference(False)


def test_the_gradient_bandit_comes_to_prefer_the_best_arm(learn):
    (h,) = learn(bandits.gradient_bandit, tasks.bandit([4, 6, 3], std=0.1), episodes=300, alpha=0.1)
    assert rules.softmax(h)[1] > 0.9
