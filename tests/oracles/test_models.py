"""An MDP is validated, and is the one that its env really plays."""

from collections import Counter
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from tdcheck.oracles import MDP, ModelError, evaluate, solve, tasks

STAY_OR_GO = np.array([[[1, 0], [0, 1]], [[0, 0], [0, 0]]])


@pytest.mark.parametrize("terminal", [[1], {1}, 1, [False, True]])
@pytest.mark.parametrize("rewards", [[[1, 3], [9, 9]], [[[1, 9], [9, 3]], [[9, 9], [9, 9]]]])
def test_arrays_ignore_the_rows_of_terminal_states(rewards, terminal):
    mdp = MDP.from_arrays(STAY_OR_GO, rewards, terminal=terminal)
    assert solve(mdp, 0.5).q == pytest.approx(np.array([[2.5, 3], [0, 0]]))


def test_a_row_may_repeat_a_next_state_with_another_reward():
    row = [(0.25, 0, 4, False), (0.25, 0, -8, False), (0.5, 0, 0, True), (0.0, 0, 99, False)]
    assert solve(MDP.from_table({0: {0: row}}), 1).start_value == pytest.approx(-2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([], "state 0, action 0 has no outcomes|should list"),
        ([(0.9, 0, 0, True)], "sum 0.9"),
        ([(1.5, 0, 0, True), (-0.5, 0, 0, True)], "probability -0.5"),
        ([(1, -1, 0, True)], "next state -1"),
        ([(1, 0.5, 0, True)], "next state 0.5"),
        ([(1, 0, np.nan, True)], "reward nan"),
        ([(1, 0, "much", True)], "reward should be numeric"),
        ([(1, 0, True, -1)], "terminated flag -1"),
        ([(1, 0, 0)], "should list"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(row, message):
    with pytest.raises(ModelError, match=message):
        MDP.from_table([[row]])


@pytest.mark.parametrize(
    "change",
    [{"terminal": [2]}, {"terminal": [1, 1]}, {"start": 2}, {"start": [1, 1]}, {"rewards": [0, 0]}],
)
def test_bad_arrays_are_refused(change):
    with pytest.raises(ModelError, match=next(iter(change))):
        MDP.from_arrays(STAY_OR_GO, **{"rewards": np.zeros((2, 2)), "terminal": [1]} | change)


@pytest.mark.parametrize("policy", [[0, 2], [0, -1], [0], [[0.5, 0.6], [1, 0]]])
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(ValueError, match="the policy"):
        evaluate(MDP.from_arrays(STAY_OR_GO, np.zeros((2, 2)), terminal=[1]), policy, 0.9)


@pytest.mark.parametrize("gamma", [-0.1, 1.1, np.nan])
def test_a_bad_discount_is_refused(gamma):
    with pytest.raises(ValueError, match="gamma"):
        solve(tasks.cliff().mdp, gamma)


class Shifted(gymnasium.Env):
    """Observations and actions are numbered from −1, and the start is not declared."""

    observation_space = action_space = spaces.Discrete(2, start=-1)
    P: ClassVar = {
        -1: {-1: [(1, -1, 2, True)], 0: [(1, -1, 1, True)]},
        0: {-1: [(1, -1, 5, False)], 0: [(1, 0, 0, True)]},
    }
    bonus = 0

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return self.state, {}

    def step(self, action):
        _, self.state, reward, terminated = self.P[self.state][action][0]
        return self.state, reward + self.bonus, terminated, False, {}


class Disloyal(Shifted):
    bonus = 1


class CostlyLake(FrozenLakeEnv):
    def step(self, a):
        state, reward, *rest = super().step(a)
        return state, reward - 1, *rest


def test_spaces_may_start_below_zero():
    mdp = MDP.from_env(Shifted())
    assert dict(zip(mdp.observations, solve(mdp, 1).v, strict=True)) == {-1: 2, 0: 7}
    assert mdp.start.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wrappers.TransformReward(FrozenLakeEnv(), abs), "TransformReward"),
        (lambda: wrappers.Autoreset(FrozenLakeEnv()), "Autoreset"),
        (lambda: FrozenLakeEnv(success_rate=1.5), "probability -0.25"),
        (lambda: gymnasium.make("CartPole-v1"), "Discrete"),
        (CostlyLake, "overrides"),
        (Disloyal, "does not follow its P"),
    ],
)
def test_an_env_that_its_table_misdescribes_is_refused(make, message):
    with pytest.raises(ModelError, match=message):
        MDP.from_env(make())


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Taxi-v4", {"fickle_passenger": True}),
        ("Taxi-v4", {"fickle_passenger": True, "is_rainy": True}),
        ("CliffWalking-v1", {"is_slippery": True}),
        ("Blackjack-v1", {"sab": False, "natural": True}),
        ("tdcheck/WindyGridworld-v0", {"stochastic_wind": True}),
    ],
)
def test_the_real_env_takes_only_modelled_steps_and_earns_the_modelled_return(env_id, options):
    """Five standard errors: a false alarm for about one seed in a million."""
    env = gymnasium.make(env_id, **options).unwrapped
    mdp = MDP.from_env(env)
    solution, returns = solve(mdp, 1), []
    starts = {mdp.observations[state]: state for state in np.flatnonzero(mdp.start)}
    for seed in range(200):
        state, total, terminated = starts[env.reset(seed=seed)[0]], 0, False
        while not terminated:
            row = state * mdp.n_actions + solution.policy[state]
            seen, reward, terminated, _, _ = env.step(solution.policy[state])
            state = next(
                mdp.next_states[entry]
                for entry in range(mdp.offsets[row], mdp.offsets[row + 1])
                if (mdp.rewards[entry], mdp.terminated[entry]) == (reward, terminated)
                and (terminated or mdp.observations[mdp.next_states[entry]] == seen)
            )
            total += reward
        returns.append(total)
    assert abs(np.mean(returns) - solution.start_value) < 5 * np.std(returns) / len(returns) ** 0.5


def test_a_fickle_passenger_changes_destination_once_with_the_stated_chance():
    env = gymnasium.make("Taxi-v4", fickle_passenger=True).unwrapped
    mdp = MDP.from_env(env)

    def south(state):
        entries = slice(*mdp.offsets[state * 6 : state * 6 + 2])
        return dict(zip(mdp.next_states[entries], mdp.probabilities[entries], strict=True))

    first = south(env.encode(0, 0, 4, 1))
    seen = {mdp.observations[state]: chance for state, chance in first.items()}
    assert seen == pytest.approx({env.encode(1, 0, 4, d): 0.7 if d == 1 else 0.1 for d in range(4)})
    assert all(len(south(state)) == 1 for state in first)


@pytest.mark.parametrize(
    ("options", "win", "dealer_21"),
    [({"sab": False}, 1, False), ({"sab": False, "natural": True}, 1.5, False), ({}, 1, True)],
)
def test_a_natural_is_paid_by_the_rules_in_force(options, win, dealer_21):
    mdp = MDP.from_env(gymnasium.make("Blackjack-v1", **options))
    drawn, natural = (s for s, seen in enumerate(mdp.observations) if seen == (21, 10, 1))
    stick = mdp.expected_rewards[:, 0]
    assert stick[natural] == pytest.approx(12 / 13 if dealer_21 else win * stick[drawn])


def test_an_mdp_plays_its_own_probabilities_and_noise():
    """Each tolerance is over five standard errors."""
    rows = [[[(0.2, 0, 10, True, 0), (0.8, 0, -1, True, 1)]]]
    env, rewards = MDP.from_table(rows).as_env(), []
    env.reset(seed=0)
    for _ in range(4000):
        rewards.append(env.step(0)[1])
        env.reset()
    assert Counter(rewards)[10] / 4000 == pytest.approx(0.2, abs=0.035)
    noisy = [reward for reward in rewards if reward != 10]
    assert (np.mean(noisy), np.std(noisy)) == pytest.approx((-1, 1), abs=0.1)


def test_misplay_is_an_error():
    env = tasks.maximization_bias()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(-1)
    env.step(tasks.RIGHT)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
