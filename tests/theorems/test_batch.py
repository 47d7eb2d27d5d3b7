"""Batch methods (section 6.3), with α times the largest visit count at most 1."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import strategies as rl
from tdcheck.oracles import certainty_equivalence, sample_means, tasks
from tdcheck.reference.batch import batch_mc, batch_td

STATES = 3


@given(batch=rl.batches(STATES, allow_truncated=True), gamma=rl.gammas(max_value=0.9))
def test_batch_td_is_certainty_equivalence(batch, gamma):
    """For γ < 1, even if episodes are truncated."""
    expected = certainty_equivalence(batch, STATES, gamma)
    assert_allclose(batch_td(batch, STATES, gamma=gamma), expected, atol=1e-8)


@given(batch=rl.batches(STATES, max_steps=4), slowdown=st.integers(1, 3))
def test_batch_td_does_not_depend_on_alpha(batch, slowdown):
    """Here at γ = 1, which needs complete episodes."""
    v = batch_td(batch, STATES, gamma=1, alpha=1 / sum(map(len, batch)) / slowdown)
    assert_allclose(v, certainty_equivalence(batch, STATES, 1), atol=1e-8)


@given(batch=rl.batches(STATES, allow_truncated=True), gamma=rl.gammas(max_value=1))
def test_batch_mc_is_the_sample_means_and_least_squares(batch, gamma):
    """Over complete episodes, or over all if truncated ones are kept."""
    complete = [steps for steps in batch if steps[-1].terminated]
    dropping = batch_mc(batch, STATES, gamma=gamma)
    assert_allclose(dropping, sample_means(complete, STATES, gamma), atol=1e-8)

    states = [step.state for steps in batch for step in steps]
    observed = [
        sum(gamma**k * step.reward for k, step in enumerate(steps[t:]))
        for steps in batch
        for t in range(len(steps))
    ]
    least_squares = np.linalg.lstsq(np.eye(STATES)[states], observed, rcond=None)[0]
    keeping = batch_mc(batch, STATES, gamma=gamma, keep_truncated=True)
    assert_allclose(keeping, least_squares, atol=1e-8)
    assert_allclose(keeping, sample_means(batch, STATES, gamma), atol=1e-8)


def test_a_is_worth_three_quarters_to_td_and_nothing_to_mc():
    """Example 6.4."""
    assert_allclose(batch_td(tasks.AB_EPISODES, 3, gamma=1), [0.75, 0.75, 0], atol=1e-9)
    assert_allclose(batch_mc(tasks.AB_EPISODES, 3, gamma=1), [0, 0.75, 0], atol=1e-9)
