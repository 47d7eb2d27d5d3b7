import inspect
import itertools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from tdcheck.oracles import MDP, tasks
from tdcheck.reference import (
    bandits,
    envs,
    linear,
    n_step,
    off_policy,
    off_policy_n_step,
    planning,
    td,
    traces,
)
from tdcheck.reference import monte_carlo as mc
from tdcheck.reference.batch import batch_mc, batch_td
from tdcheck.reference.off_policy import off_policy_mc_q, off_policy_mc_v
from tdcheck.reference.policies import draw, epsilon_greedy
from tdcheck.reference.schedules import Decay


def learners(*modules):
    members = (f for module in modules for _, f in inspect.getmembers(module, inspect.isfunction))
    return [f for f in members if hasattr(f, "__wrapped__")]


WHOLE_EPISODES = [*learners(mc, off_policy), linear.gradient_mc]
ON_ENVS = learners(bandits, mc, off_policy, td, n_step, off_policy_n_step, planning, linear, traces)
BOOTSTRAPPING = [f for f in ON_ENVS if f not in WHOLE_EPISODES + learners(bandits)]


def one_state(terminated):
    return MDP.from_table([[[(1.0, 0, 1.0, terminated)]]]).as_env()


@pytest.mark.parametrize("learner", ON_ENVS)
def test_runs_on_tuple_observations_and_repeats_with_its_seed(learn, learner):
    env, episodes = gymnasium.make("Blackjack-v1"), 40 if learner in learners(bandits) else 6
    first, again, other = (learn(learner, env, seed, episodes=episodes) for seed in (1, 1, 2))
    assert first.size / (32 * 11 * 2) in (1, 2, 4)
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("learner", [f for f in ON_ENVS if f is not bandits.gradient_bandit])
def test_termination_does_not_bootstrap_even_from_a_live_state(learn, learner):
    assert_allclose(learn(learner, one_state(True), episodes=30, alpha=1, initial=7), 1, 1e-6)


@pytest.mark.parametrize("learner", BOOTSTRAPPING)
@pytest.mark.parametrize(("episodes", "max_steps"), [(1, 400), (400, 1), (100, 4)])
def test_td_learns_a_task_that_never_terminates(learn, learner, episodes, max_steps):
    given = {"episodes": episodes, "max_steps": max_steps, "gamma": 0.5, "threshold": 0}
    if learner is traces.lambda_return:  # it bootstraps only once an episode
        given |= {"episodes": 50, "alpha": 1}
    assert_allclose(learn(learner, one_state(False), **given), 2)


@pytest.mark.parametrize("learner", WHOLE_EPISODES)
def test_mc_drops_truncated_episodes(learn, learner):
    env = gymnasium.wrappers.TimeLimit(one_state(False), 3)
    assert_array_equal(learn(learner, env, initial=7), 7)


def test_mc_control_can_keep_them(learn):
    q = learn(mc.mc_control, one_state(False), max_steps=3, alpha=1, gamma=1, keep_truncated=True)
    assert q.item() == 3


@pytest.mark.parametrize("learner", [td.sarsa, td.q_learning, td.expected_sarsa, mc.mc_control])
def test_alpha_counts_updates_and_epsilon_counts_episodes(learn, learner):
    asked = []
    q = learn(
        learner,
        one_state(True),
        episodes=3,
        alpha=[0.5, 0.25, 0.0].__getitem__,
        epsilon=lambda episode: asked.append(episode) or 0.1,
    )
    assert q.item() == 0.625
    assert sorted(set(asked)) == [0, 1, 2]


@pytest.mark.parametrize("learner", ON_ENVS)
def test_narrow_floats_give_what_their_doubles_give(learn, learner):
    narrow = dict.fromkeys(["alpha", "gamma", "epsilon"], np.float32(0.3))
    double = {name: float(value) for name, value in narrow.items()}
    walk = tasks.random_walk(left_reward=-0.1, steerable=True)
    assert_array_equal(learn(learner, walk, **narrow), learn(learner, walk, **double))


def test_decay():
    assert [Decay()(count) for count in range(3)] == pytest.approx([1, 1 / 2, 1 / 3])
    assert Decay(0.8, power=2, scale=10)(10) == 0.2
    assert Decay(floor=0.3)(100) == 0.3


def test_importance_weights_by_hand(learn):
    """Only action 0 exists for the target, and the behaviour takes it half the time."""
    mdp = MDP.from_table([[[(1.0, 0, 3.0, True)], [(1.0, 0, -1.0, True)]]])
    given = {"target_policy": [0], "episodes": 1, "initial": 9}
    ordinary, weighted = (
        {learn(off_policy_mc_v, mdp.as_env(), s, weighted=w, **given).item() for s in range(12)}
        for w in (False, True)
    )
    assert (ordinary, weighted) == ({6, 0}, {3, 9})


def test_only_offered_actions_are_tried(learn):
    q = learn(td.q_learning, tasks.maximization_bias(), episodes=200, epsilon=1, initial=5)
    assert (q[0, :2] != 5).all() and (q[0, 2:] == 5).all() and (q[1] != 5).all()


class Grid:
    """Stands in for a generator, and gives one set of uniform numbers."""

    def __init__(self, numbers):
        self.random = iter(numbers).__next__


def exact_shares(choose, n):
    points = (np.arange(60) + 0.5) / 60
    choices = [choose(Grid(draws)) for draws in itertools.product(points, repeat=2)]
    return np.bincount(choices, minlength=n) / len(choices)


def test_epsilon_greedy_explores_over_all_actions_and_splits_ties():
    row = [-3.0, -1.0, -2.0, -1.0, -1.0]
    shares = exact_shares(lambda rng: epsilon_greedy(row, 0.25, rng), 5)
    assert_allclose(shares, [0.05, 0.3, 0.05, 0.3, 0.3])


def test_draw_follows_the_probabilities_and_never_picks_an_impossible_action():
    assert_allclose(exact_shares(lambda rng: draw([0, 0.25, 0.75, 0], rng), 4), [0, 0.25, 0.75, 0])
    assert draw([0.5, 0.4999999, 0], Grid([0.99999999])) == 1


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 3], start=[1, -1]),
        spaces.MultiBinary(3),
        spaces.Tuple([spaces.Discrete(2, start=5), spaces.MultiDiscrete([2, 2])]),
        spaces.Dict(b=spaces.Discrete(2), a=spaces.Discrete(3)),
    ],
    ids=str,
)
def test_spaces_are_numbered_one_to_one(space):
    elements = [envs.element_at(space, index) for index in range(envs.size(space))]
    assert all(element in space for element in elements)
    assert [envs.index_of(space, element) for element in elements] == list(range(len(elements)))


def test_spaces_that_start_elsewhere_than_zero_learn_the_same(learn):
    env = gymnasium.wrappers.TransformObservation(
        tasks.cliff(), lambda s: s + 5, spaces.Discrete(48, start=5)
    )
    env = gymnasium.wrappers.TransformAction(env, lambda a: a + 1, spaces.Discrete(4, start=-1))
    assert_array_equal(
        learn(td.sarsa, env, max_steps=20), learn(td.sarsa, tasks.cliff(), max_steps=20)
    )


@pytest.mark.parametrize(
    ("learner", "bad", "message"),
    [
        (td.sarsa, {"alpha": 1.5}, "alpha must be a number from 0 to 1"),
        (td.sarsa, {"gamma": float("nan")}, "gamma must be"),
        (td.sarsa, {"epsilon": Decay(0.1, floor=0.5)}, "floor ≤ start"),
        (td.sarsa, {"episodes": 1e3}, "episodes must be a whole number"),
        (td.sarsa, {"max_steps": 0}, "max_steps must be"),
        (td.sarsa, {"initial": np.inf}, "initial"),
        (td.sarsa, {"initial": [1.0, 2.0]}, r"initial .* shape \(1, 1\)"),
        (n_step.n_step_q, {"n": 0}, "n must be"),
        (td.td0, {"policy": [[0.5]]}, "no distribution over the actions in state 0"),
        (td.td0, {"policy": len}, "array of probabilities"),
        (off_policy_mc_q, {"target_policy": None}, "array of probabilities"),
        (bandits.ucb, {"c": -1}, "c must be"),
        (planning.dyna_q, {"planning_steps": 0.5}, "planning_steps must be"),
        (traces.td_lambda, {"lam": 2}, "lam must be"),
        (traces.td_lambda, {"trace": "Dutch"}, "one of accumulating, replacing, dutch"),
        (linear.lstd, {"ridge": 0}, "ridge must be"),
        (linear.gradient_mc, {"policy": lambda _: 3}, "an action or 1 probabilities, not 3"),
        (linear.gradient_mc, {"features": np.ones((2, 3))}, r"in the shape \(1,\)"),
        (linear.gradient_mc, {"features": lambda _: [1.0]}, "initial must be a vector"),
        (traces.sarsa_lambda, {"features": lambda _: [1.0], "initial": [0]}, r"give \(1, 1\)"),
    ],
)
def test_bad_arguments_are_named(learn, learner, bad, message):
    with pytest.raises(ValueError, match=message):
        learn(learner, one_state(True), **bad)


def test_other_refusals(learn):
    with pytest.raises(ValueError, match="discrete observations"):
        learn(td.sarsa, gymnasium.make("CartPole-v1"))
    with pytest.raises(ValueError, match="behaviour_policy never does"):
        learn(off_policy_mc_q, tasks.cliff(), behaviour_policy=np.zeros(48, int))
    with pytest.raises(ValueError, match="alpha is too large"):
        batch_td(tasks.AB_EPISODES, 3, gamma=1, alpha=0.9)
    with pytest.raises(ValueError, match="from state 0 to an end"):
        batch_td([[(0, 0, 1.0, 0, False)]], 1, gamma=1)
    with pytest.raises(ValueError, match="states from 0 to 0"):
        batch_mc(tasks.AB_EPISODES, 1, gamma=1)


def test_batch_updating_settles_on_values_too_large_for_its_threshold():
    batch = [[(0, 0, 1e9 * reward, 0, True)] for reward in (0.1, 0.7, 1.3)]
    assert_allclose(batch_mc(batch, 1, gamma=1), 0.7e9)


def test_rules_load_alone_and_learners_load_no_oracle():
    script = """
import sys, tdcheck.reference.rules
assert "gymnasium" not in sys.modules
from tdcheck.reference import batch, monte_carlo, n_step, off_policy, td
print(*{name.split(".")[1] for name in sys.modules if name.startswith("tdcheck.")})
assert "numba" not in sys.modules
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "reference" in loaded and not {"oracles", "experiments", "checks"} & set(loaded)
