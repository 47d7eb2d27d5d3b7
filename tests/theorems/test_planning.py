"""Chapter 8."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tdcheck import strategies as rl
from tdcheck.oracles import MDP, empirical_model, solve
from tdcheck.reference import planning, td
from tdcheck.reference.episodes import Step
from tdcheck.reference.schedules import SAMPLE_AVERAGE

FEW_EXAMPLES = settings(max_examples=max(1, settings().max_examples // 3))


@st.composite
def deterministic_mdps(draw):
    outcome = st.tuples(st.just(1), st.integers(0, 2), rl.rewards(), st.booleans())
    return MDP.from_table([[[draw(outcome)] for _ in range(2)] for _ in range(3)], [1 / 3] * 3)


@given(mdp=rl.mdps(), seed=rl.seeds(), alpha=rl.alphas(), cap=st.none() | st.integers(1, 5))
def test_no_planning_is_q_learning(learn, mdp, seed, alpha, cap):
    shared = {"alpha": alpha, "max_steps": cap, "planning_steps": 0, "kappa": 1, "initial": 0.5}
    plain = learn(td.q_learning, mdp.as_env(), seed, **shared)
    for learner in planning.dyna_q, planning.dyna_q_plus, planning.q_learning_with_replay:
        assert_array_equal(learn(learner, mdp.as_env(), seed, **shared), plain)


@pytest.mark.parametrize(
    "learner", [planning.dyna_q, planning.prioritized_sweeping, planning.q_learning_with_replay]
)
@FEW_EXAMPLES
@given(mdp=deterministic_mdps(), seed=rl.seeds(), gamma=rl.gammas(max_value=0.5))
def test_planning_converges_to_certainty_equivalence(learn, recorder, learner, mdp, seed, gamma):
    """The optimal values of the model of what has been seen, which need not be q*."""
    env, shared = recorder(mdp.as_env()), {"episodes": 2, "max_steps": 3, "threshold": 1e-9}
    q = learn(learner, env, seed, planning_steps=400, alpha=1, gamma=gamma, epsilon=1, **shared)
    assert_allclose(q, solve(empirical_model(env.episodes, 3, 2), gamma).q, atol=1e-5)


def test_replay_averages_a_pairs_outcomes_and_a_model_keeps_the_latest(learn, playback):
    """Replay's mean of 3,000 draws has a standard error under 0.01."""
    seen = [[Step(0, 0, reward, 0, True)] for reward in (0.0, 0.0, 1.0)]
    assert solve(empirical_model(seen, 1, 1), 1).start_value == pytest.approx(1 / 3)
    shared = {"episodes": 3, "planning_steps": 3000, "alpha": SAMPLE_AVERAGE}
    # Two thirds of the updates come before the 1, so the mean is a third of what planning sees.
    replayed = learn(planning.q_learning_with_replay, playback(seen, 1), **shared)
    assert 3 * replayed.item() == pytest.approx(1 / 3, abs=0.05)
    assert 3 * learn(planning.dyna_q, playback(seen, 1), **shared).item() == pytest.approx(1)
    shared["alpha"] = 1
    assert learn(planning.prioritized_sweeping, playback(seen, 1), **shared).item() == 1


@FEW_EXAMPLES
@given(kappa=rl.alphas(), wait=st.integers(0, 5), gamma=rl.gammas(max_value=0.5))
def test_dyna_q_plus_plans_with_the_bonus_of_the_time_since(
    learn, playback, recorder, kappa, wait, gamma
):
    """State 0 is seen once, and state 1 `wait` times after. The untried action is a self-loop."""
    seen = [[Step(state, 0, 1.0, 0, True)] for state in [0] + [1] * wait]
    env = recorder(playback(seen, 2, 2))
    shared = {"episodes": len(seen), "planning_steps": 250, "alpha": 1, "gamma": gamma}
    q = learn(planning.dyna_q_plus, env, kappa=kappa, **shared)
    tried, untried = 1 + kappa * np.sqrt(wait), kappa * np.sqrt(wait + 1)
    model = MDP.from_table([[[(1, 0, tried, True)], [(1, 0, untried, False)]]])
    first = env.steps[0].action
    assert_allclose(q[0, [first, 1 - first]], solve(model, gamma).q[0], atol=1e-6)


@given(length=st.integers(1, 8), budget=st.integers(0, 8))
def test_sweeping_carries_a_reward_back_one_state_for_each_update(learn, playback, length, budget):
    chain = [Step(s, 0, float(s == length - 1), s + 1, s == length - 1) for s in range(length)]
    shared = {"episodes": 1, "planning_steps": budget, "alpha": 1, "gamma": 0.5}
    q = learn(planning.prioritized_sweeping, playback([chain], length + 1), **shared)
    assert q[-2::-1, 0].tolist() == [0.5**k * (k < budget) for k in range(length)]
