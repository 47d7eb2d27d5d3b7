"""Means and errors of returns. These hold for any episodes, up to rounding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import strategies as rl
from tdcheck.oracles import sample_means, tasks
from tdcheck.reference.episodes import returns
from tdcheck.reference.monte_carlo import mc_q, mc_v, online_mc_q, online_mc_v
from tdcheck.reference.rules import move_toward, td_target
from tdcheck.reference.td import td0

STATES = 3


@given(samples=st.lists(rl.rewards(), min_size=1), start=rl.rewards())
def test_incremental_mean_is_the_sample_mean_from_any_start(samples, start):
    mean = start
    for count, sample in enumerate(samples, 1):
        mean = move_toward(mean, sample, 1 / count)
    assert mean == pytest.approx(np.mean(samples), abs=1e-12)


@given(batch=rl.batches(STATES), gamma=rl.gammas(max_value=1), first_visit=st.booleans())
def test_listed_and_online_mc_both_give_the_sample_means(
    learn, playback, batch, gamma, first_visit
):
    """For complete episodes and α = 1/N. With one action, Q is V."""
    means = sample_means(batch, STATES, gamma, first_visit=first_visit)
    for learner in mc_v, mc_q, online_mc_v, online_mc_q:
        table = learn(
            learner,
            playback(batch, STATES),
            episodes=len(batch),
            gamma=gamma,
            alpha=lambda count: 1 / (count + 1),
            first_visit=first_visit,
        )
        assert_allclose(table.ravel(), means, atol=1e-12)


@given(batch=rl.batches(1, max_steps=1), alpha=rl.alphas(), start=rl.rewards())
def test_constant_alpha_mc_weights_returns_by_recency(learn, playback, batch, alpha, start):
    """Equation 2.6."""
    newest_first = [steps[0].reward for steps in reversed(batch)]
    weighted = sum(alpha * (1 - alpha) ** age * g for age, g in enumerate(newest_first))
    v = learn(online_mc_v, playback(batch, 1), episodes=len(batch), alpha=alpha, initial=start)
    assert v[0] == pytest.approx((1 - alpha) ** len(batch) * start + weighted, abs=1e-12)


def td_error(v, step, gamma):
    next_value = 0 if step.terminated else v[step.next_state]
    return td_target(step.reward, gamma, next_value) - v[step.state]


@given(steps=rl.episodes(STATES), v=rl.value_tables(STATES), gamma=rl.gammas(max_value=1))
def test_mc_error_is_the_discounted_sum_of_td_errors(steps, v, gamma):
    """Equation 6.6: for a complete episode during which V is held fixed."""
    for t, (state, _, g) in enumerate(returns(steps, gamma)):
        total = sum(gamma**k * td_error(v, step, gamma) for k, step in enumerate(steps[t:]))
        assert g - v[state] == pytest.approx(total, abs=1e-10)


@given(
    steps=rl.episodes(STATES),
    v=rl.value_tables(STATES),
    gamma=rl.gammas(max_value=1),
    alpha=rl.alphas(),
)
def test_mc_error_needs_a_correction_when_v_moves(learn, playback, steps, v, gamma, alpha):
    """Exercise 6.1: G₀ − V₀(S₀) = Σ γᵏδₖ + Σ γᵏ⁺¹·(Vₖ₊₁ − Vₖ)(Sₖ₊₁), over live Sₖ₊₁."""
    settings = {"episodes": 1, "alpha": alpha, "gamma": gamma, "initial": v}
    tables = [v] + [
        learn(td0, playback([steps[: k + 1]], STATES), **settings) for k in range(len(steps))
    ]
    errors = sum(gamma**k * td_error(tables[k], step, gamma) for k, step in enumerate(steps))
    correction = sum(
        gamma ** (k + 1) * (tables[k + 1] - tables[k])[step.next_state]
        for k, step in enumerate(steps[:-1])
    )
    state, _, g = returns(steps, gamma)[0]
    assert g - v[state] == pytest.approx(errors + correction, abs=1e-10)


@pytest.mark.parametrize(
    ("learner", "alpha", "totals"),
    [
        (online_mc_v, 1.0, [43, 43, 43, 43, 43, 43]),
        (td0, 1.0, [40, 35, 40, 43, 43, 43]),
        (online_mc_v, 0.5, [36.5, 41.5, 39, 41.5, 43, 43]),
        (td0, 0.5, [35, 37.5, 37.5, 41.5, 43, 43]),
    ],
)
def test_driving_home_mc_moves_to_the_outcome_and_td_to_the_next_guess(
    learn, learner, alpha, totals
):
    _, elapsed, to_go = zip(*tasks.DRIVING_HOME, strict=True)
    v = learn(learner, tasks.driving_home(), episodes=1, alpha=alpha, gamma=1, initial=to_go)
    assert list(v + elapsed) == totals
