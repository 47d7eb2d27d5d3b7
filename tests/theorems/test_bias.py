"""Which estimators are biased, and which way.

The sampled tests allow 5 standard errors. By the normal approximation, a comparison raises a
false alarm with probability 6e-7. Each is also run on a learner for which it must fail.
"""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdcheck import strategies as rl
from tdcheck.experiments import run
from tdcheck.oracles import MDP, tasks
from tdcheck.reference.off_policy import off_policy_mc_v
from tdcheck.reference.policies import greedy
from tdcheck.reference.rules import greedy_value
from tdcheck.reference.td import double_q, q_learning

Z = 5


def looks_unbiased(mdp, target, **variant):
    """Whether the estimate from one episode has the right mean in the start state, state 0."""
    behaviour = (target + 1 / mdp.n_actions) / 2
    policies = {"target_policy": target, "behaviour_policy": behaviour}
    result = run(off_policy_mc_v, mdp, runs=4000, episodes=1, gamma=0.9, **policies, **variant)
    start = result.table[0]
    return abs(start.mean - result.exact_table[0]) <= Z * start.standard_error + 1e-9


@settings(max_examples=max(1, settings().max_examples // 4))
@given(mdp=rl.mdps(min_actions=2, min_termination=0.5), data=st.data())
def test_ordinary_first_visit_importance_sampling_is_unbiased(mdp, data):
    """If the behaviour covers the target. Ratios below 2 keep the variance finite here."""
    columns = mdp.offsets, mdp.probabilities, mdp.next_states, mdp.rewards, mdp.terminated
    target = data.draw(rl.policies(mdp.n_states, mdp.n_actions))
    assert looks_unbiased(MDP(mdp.n_actions, *columns, start=0), target, weighted=False)


def test_weighted_and_every_visit_sampling_are_biased():
    loop = [(0.5, 0, 1.0, False), (0.5, 0, 1.0, True)]
    mdp, target = MDP.from_table([[loop, [(1.0, 0, -1.0, True)]]]), np.array([[1.0, 0.0]])
    assert looks_unbiased(mdp, target, weighted=False)
    assert not looks_unbiased(mdp, target, weighted=True)
    assert not looks_unbiased(mdp, target, weighted=False, first_visit=False)


def expected_estimates(arms):
    """Of the best mean, by each estimator, when an arm pays either of its two rewards."""
    samples, rng = list(product(*arms)), np.random.default_rng(0)
    single = np.mean([greedy_value(sample) for sample in samples])
    choices = [greedy(sample, rng) for sample in samples]
    return single, np.mean([other[choice] for choice in choices for other in samples])


@given(st.lists(st.tuples(rl.rewards(), rl.rewards()), min_size=1, max_size=4))
def test_single_estimator_never_underestimates_and_double_never_overestimates(arms):
    """In expectation, for independent and unbiased samples. The expectation is exact."""
    single, double = expected_estimates(arms)
    assert double - 1e-12 <= max(map(np.mean, arms)) <= single + 1e-12


def test_both_biases_can_be_strict():
    """The best mean is 0.5."""
    assert expected_estimates([(0.5, 0.5), (-1, 1)]) == pytest.approx((0.75, 0.25))


def value_of_left(learner, seed):
    mdp = tasks.maximization_bias().mdp
    result = run(learner, mdp, runs=500, seed=seed, episodes=30, alpha=0.1, gamma=1, epsilon=0.1)
    return result.table[0, tasks.LEFT]


def overestimates_less(learner):
    """Than Q-learning does; the true value is −0.1."""
    single, other = value_of_left(q_learning, 1), value_of_left(learner, 2)
    assert single.mean - Z * single.standard_error > -0.1
    return single.mean - other.mean > Z * np.hypot(single.standard_error, other.standard_error)


def test_double_q_overestimates_less_on_the_maximization_bias_task():
    assert overestimates_less(double_q)


def test_a_learner_that_values_its_own_choice_does_not():
    assert not overestimates_less(q_learning)
