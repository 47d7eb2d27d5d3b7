import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdcheck.reference.features import TileCoding, per_action
from tdcheck.reference.linear import semi_gradient_td0
from tdcheck.reference.traces import sarsa_lambda

POINTS = st.tuples(st.floats(-1, 3), st.floats(-1, 3))


@given(first=POINTS, second=POINTS, tilings=st.sampled_from([1, 4, 8]))
def test_points_share_tiles_only_if_they_are_near(first, second, tilings):
    """Along one axis, the share of common tiles falls linearly to 0 at one tile's width."""
    tiles = TileCoding([0, 0], [2, 2], tiles=4, tilings=tilings)
    assert tiles(first).sum() == tilings and len(tiles(first)) == tiles.size
    widths = abs(np.clip(first[0], 0, 2) - np.clip(second[0], 0, 2)) / 0.5
    shared = tiles(first) @ tiles((second[0], first[1]))
    assert abs(shared - tilings * max(0, 1 - widths)) <= 1 + 1e-9


def test_an_unbounded_box_is_refused():
    space = gymnasium.make("CartPole-v1").observation_space
    with pytest.raises(ValueError, match="finite bounds"):
        TileCoding(space.low, space.high)


def test_sarsa_lambda_with_tiles_learns_mountain_car():
    env = gymnasium.make("MountainCar-v0", max_episode_steps=1000)
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    tiles = TileCoding(env.observation_space.low, env.observation_space.high, tiles=6, tilings=4)
    given = {"episodes": 20, "lam": 0.9, "alpha": 0.2, "gamma": 1, "epsilon": 0}
    start = {"initial": np.zeros(3 * tiles.size), "rng": np.random.default_rng(0)}
    sarsa_lambda(env, per_action(tiles, 3), trace="replacing", **given, **start)
    assert env.length_queue[0] > 400 > 250 > np.median(list(env.length_queue)[-5:])


class Counter(gymnasium.Env):
    """Counts to 3 in one array, which it changes in place."""

    observation_space = gymnasium.spaces.Box(0, 3, (1,))
    action_space = gymnasium.spaces.Discrete(1)

    def reset(self, **_):
        self.count = np.zeros(1)
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, self.count[0] == 3, False, {}


def test_prediction_takes_functions_of_an_observation_that_is_changed_in_place():
    given = {"policy": lambda _: 0, "features": lambda seen: [1, seen[0]], "initial": [0, 0]}
    rng = np.random.default_rng(0)
    w = semi_gradient_td0(Counter(), episodes=300, alpha=0.2, gamma=1, rng=rng, **given)
    assert w == pytest.approx([3, -1], abs=1e-6)
