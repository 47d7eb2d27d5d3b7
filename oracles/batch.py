"""What batch updating and planning converge to (Sutton & Barto, sections 6.3 and 8.2).

An episode is a sequence of steps that begin (state, action, reward, next_state, terminated).
States that no step starts from have the value 0.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import fsum, isfinite
from typing import Any

import numpy as np

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.errors import fraction
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.solvers import evaluate

Episodes = Iterable[Iterable[Sequence[Any]]]
Step = tuple[int, Any, float, int, bool]


def certainty_equivalence(episodes: Episodes, n_states: int, gamma: float) -> Floats:
    """The values of the maximum-likelihood Markov reward process."""
    steps = (
        (state, 0, *outcome)
        for episode in episodes
        for state, _, *outcome in read_steps(episode, n_states)
    )
    return evaluate(empirical_model([steps], n_states, 1), np.zeros(n_states), gamma).v


def empirical_model(episodes: Episodes, n_states: int, n_actions: int) -> MDP:
    """The maximum-likelihood MDP. A pair that was never tried ends the episode with no reward."""
    seen: defaultdict[tuple[int, Any], Counter[tuple[int, float, bool]]] = defaultdict(Counter)
    for episode in episodes:
        for state, action, reward, next_state, terminated in read_steps(episode, n_states):
            if action not in range(n_actions):
                raise ValueError(f"the action {action} should be from 0 to {n_actions - 1}")
            seen[state, action][next_state, reward, terminated] += 1

    def row(outcomes: Counter[tuple[int, float, bool]]) -> list[tuple[float, int, float, bool]]:
        visits = outcomes.total()
        return [(n / visits, *outcome) for outcome, n in outcomes.items()] or [(1.0, 0, 0.0, True)]

    return MDP.from_table([[row(seen[s, a]) for a in range(n_actions)] for s in range(n_states)])


def sample_means(
    episodes: Episodes, n_states: int, gamma: float, *, first_visit: bool = False
) -> Floats:
    """The mean return after each state. An episode that was cut short counts as far as it goes."""
    gamma = fraction("gamma", gamma)
    samples: list[list[float]] = [[] for _ in range(n_states)]
    for episode in episodes:
        visits, following = [], 0.0
        for state, _, reward, _, _ in reversed(read_steps(episode, n_states)):
            following = reward + gamma * following
            visits.append((state, following))
        # Time runs backwards here, so a dict keeps each state's first visit.
        for state, sample in dict(visits).items() if first_visit else visits:
            samples[state].append(sample)
    return np.array([fsum(returns) / max(len(returns), 1) for returns in samples])


def read_steps(episode: Iterable[Sequence[Any]], n_states: int) -> list[Step]:
    steps, states = [], range(n_states)
    for step in episode:
        if len(step) < 5:
            raise ValueError(f"{step} should be (state, action, reward, next_state, terminated)")
        state, action, reward, next_state, terminated = step[:5]
        if terminated:  # then the next state has no bearing, and often no number
            next_state = state
        if not all(s == int(s) and int(s) in states for s in (state, next_state)):
            raise ValueError(f"the states in {step} should be from 0 to {n_states - 1}")
        if not isfinite(reward):
            raise ValueError(f"the reward in {step} should be finite")
        steps.append((int(state), action, float(reward), int(next_state), bool(terminated)))
    return steps
