"""What batch TD(0) and batch Monte Carlo converge to (Sutton & Barto, section 6.3).

An episode is a sequence of steps that begin (state, action, reward, next_state, terminated).
States that no step starts from have the value 0.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import fsum, isfinite
from typing import Any

import numpy as np

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.errors import fraction
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.solvers import evaluate

Episodes = Iterable[Iterable[Sequence[Any]]]


def certainty_equivalence(episodes: Episodes, n_states: int, gamma: float) -> Floats:
    """The values of the maximum-likelihood Markov reward process."""
    seen: list[Counter[tuple[int, float, bool]]] = [Counter() for _ in range(n_states)]
    for episode in episodes:
        for state, reward, next_state, terminated in _steps(episode, n_states):
            seen[state][next_state, reward, terminated] += 1
    table = []
    for outcomes in seen:
        visits = outcomes.total()
        row = [(count / visits, *outcome) for outcome, count in outcomes.items()]
        table.append([row or [(1.0, 0, 0.0, True)]])
    return evaluate(MDP.from_table(table), np.zeros(n_states), gamma).v


def sample_means(
    episodes: Episodes, n_states: int, gamma: float, *, first_visit: bool = False
) -> Floats:
    """The mean return after each state. An episode that was cut short counts as far as it goes."""
    gamma = fraction("gamma", gamma)
    samples: list[list[float]] = [[] for _ in range(n_states)]
    for episode in episodes:
        visits, following = [], 0.0
        for state, reward, _, _ in reversed(_steps(episode, n_states)):
            following = reward + gamma * following
            visits.append((state, following))
        # Time runs backwards here, so a dict keeps each state's first visit.
        for state, sample in dict(visits).items() if first_visit else visits:
            samples[state].append(sample)
    return np.array([fsum(returns) / max(len(returns), 1) for returns in samples])


def _steps(episode: Iterable[Sequence[Any]], n_states: int) -> list[tuple[int, float, int, bool]]:
    steps, states = [], range(n_states)
    for step in episode:
        if len(step) < 5:
            raise ValueError(f"{step} should be (state, action, reward, next_state, terminated)")
        state, _, reward, next_state, terminated = step[:5]
        if terminated:  # then the next state has no bearing, and often no number
            next_state = state
        if not all(s == int(s) and int(s) in states for s in (state, next_state)):
            raise ValueError(f"the states in {step} should be from 0 to {n_states - 1}")
        if not isfinite(reward):
            raise ValueError(f"the reward in {step} should be finite")
        steps.append((int(state), float(reward), int(next_state), bool(terminated)))
    return steps
