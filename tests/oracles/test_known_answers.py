"""Published and independently derived values of the classic tasks."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tdcheck.oracles import (
    MDP,
    certainty_equivalence,
    evaluate,
    sample_means,
    solve,
    solve_soft,
    tasks,
)


def model(env_id, **options):
    return MDP.from_env(gymnasium.make(env_id, **options))


def exactly(value):
    return pytest.approx(value, abs=1e-9, rel=0)


@pytest.mark.parametrize(
    ("env_id", "options", "gamma", "expected"),
    [
        ("FrozenLake-v1", {}, 0.99, 0.5420259320),
        ("FrozenLake-v1", {}, 1, 14 / 17),
        ("FrozenLake8x8-v1", {}, 1, 1),
        ("FrozenLake-v1", {"is_slippery": False}, 0.9, 0.9**5),
        ("FrozenLake-v1", {"success_rate": 1.0}, 0.9, 0.9**5),
        ("CliffWalking-v1", {}, 0.99, -12.2478977001),
        ("CliffWalking-v1", {}, 1, -13),
        ("Taxi-v4", {}, 0.99, 6.3274643149),
        ("Taxi-v4", {}, 1, 7.93),
        ("Blackjack-v1", {}, 1, -0.0431131054),
        ("tdcheck/Cliff-v0", {}, 0.99, -12.2478977001),
        ("tdcheck/WindyGridworld-v0", {}, 1, -15),
        ("tdcheck/WindyGridworld-v0", {"king_moves": True}, 1, -7),
        ("tdcheck/DrivingHome-v0", {}, 1, 43),
        ("tdcheck/ABBatch-v0", {}, 1, 0.75),
        ("tdcheck/MaximizationBias-v0", {}, 1, 0),
    ],
)
def test_the_optimal_policy_earns_the_known_start_value(env_id, options, gamma, expected):
    mdp = model(env_id, **options)
    solution = solve(mdp, gamma)
    assert solution.start_value == exactly(expected)
    assert solution.error_bound < 1e-9
    assert evaluate(mdp, solution.policy, gamma).v == exactly(solution.v)


def test_a_time_limit_counts_only_as_a_horizon():
    limited = solve(model("FrozenLake-v1"), 1, horizon=100)
    assert limited.start_value == pytest.approx(0.744190, abs=5e-7)
    assert evaluate(tasks.driving_home().mdp, [0] * 6, 1, horizon=2).start_value == 20


def test_policies_that_idle_for_ever_earn_nothing():
    assert evaluate(model("FrozenLake-v1"), [3] * 16, 1).start_value == 0
    lake = model("FrozenLake8x8-v1")
    first_optimal = solve(lake, 1).optimal_actions.argmax(axis=1)
    assert evaluate(lake, first_optimal, 1).start_value == 0


def test_200_taxi_states_have_tied_actions():
    assert (solve(model("Taxi-v4"), 1).optimal_actions.sum(axis=1) > 1).sum() == 200


def test_the_best_soft_policy_takes_the_middle_route_past_the_cliff():
    env = tasks.cliff()
    soft = solve_soft(env.mdp, 1, 0.1)
    assert soft.start_value == exactly(-20.7076773987)
    assert evaluate(env.mdp, soft.action_probabilities, 1).q == exactly(soft.q)
    state, _ = env.reset(seed=0)
    for _ in range(15):
        state, _, terminated, _, _ = env.step(soft.policy[state])
    assert terminated


def test_exploring_along_the_cliff_edge_is_costly():
    mdp = model("CliffWalking-v1")
    ties = solve(mdp, 1).optimal_actions
    policy = 0.9 * ties / ties.sum(axis=1, keepdims=True) + 0.1 / 4
    assert evaluate(mdp, policy, 1).start_value == pytest.approx(-50.8000477, abs=5e-8)


def test_blackjack_example_5_4():
    mdp = tasks.blackjack_example().mdp
    hit_below_20 = [total < 20 for total, _, _ in mdp.observations]
    assert evaluate(mdp, hit_below_20, 1).start_value == exactly(-0.2772041918)


@pytest.mark.parametrize(("n_states", "left"), [(5, 0), (19, -1), (3000, 0)])
def test_random_walk_values_are_linear(n_states, left):
    values = solve(tasks.random_walk(n_states, left_reward=left).mdp, 1).v
    assert values[1:-1] == exactly(np.linspace(left, 1, n_states + 2)[1:-1])


def test_exploration_covers_only_the_actions_that_a_state_offers():
    mdp = tasks.maximization_bias().mdp
    soft = solve_soft(mdp, 1, 0.1)
    assert soft.action_probabilities[0] == exactly([0.05, 0.95] + [0] * 8)
    assert soft.start_value == exactly(0.05 * -0.1)
    assert np.flatnonzero(soft.optimal_actions[0]).tolist() == [tasks.RIGHT]


def test_batch_td_and_batch_mc_disagree_about_a():
    assert certainty_equivalence(tasks.AB_EPISODES, 3, 1) == exactly([0.75, 0.75, 0])
    assert sample_means(tasks.AB_EPISODES, 3, 1) == exactly([0, 0.75, 0])


def test_first_visit_means_skip_revisits():
    episode = [(0, 0, 1.0, 0, False, "extra"), (0, 0, 2.0, None, True, "extra")]
    assert sample_means([episode], 1, 0.5) == exactly([2])
    assert sample_means([episode], 1, 1) == exactly([2.5])
    assert sample_means([episode], 1, 1, first_visit=True) == exactly([3])
    assert certainty_equivalence([episode], 1, 1) == exactly([3])


@pytest.mark.parametrize("oracle", [certainty_equivalence, sample_means])
@pytest.mark.parametrize("step", [(-1, 0, 0, 0, True), (0, 0, np.nan, 0, True), (0, 0, 1)])
def test_bad_steps_are_refused(oracle, step):
    with pytest.raises(ValueError, match="should be"):
        oracle([[step]], 2, 0.9)


@pytest.mark.parametrize("make", tasks.TASKS.values())
def test_tasks_keep_to_the_gymnasium_api(make):
    check_env(make(), skip_render_check=True)
