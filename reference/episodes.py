"""Whole episodes, and their returns."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.random import Generator

from tdcheck.reference.envs import Episodic
from tdcheck.reference.policies import draw
from tdcheck.reference.rules import td_target
from tdcheck.reference.schedules import Table


class Step(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool


def play(env: Episodic, policy: Table, rng: Generator) -> list[Step]:
    """One episode. It was truncated if its last step is not `terminated`."""
    steps, state, done = [], env.reset()[0], False
    while not done:
        action = draw(policy[state], rng)
        next_state, reward, terminated, truncated, _info = env.step(action)
        steps.append(Step(state, action, reward, next_state, terminated))
        state, done = next_state, terminated or truncated
    return steps


def returns(
    steps: Sequence[Step], gamma: float, keep_truncated: bool = False
) -> list[tuple[int, int, float]]:
    """(Sₜ, Aₜ, Gₜ) for each step in order, or nothing if the episode was truncated."""
    backwards, g = [], 0.0
    if keep_truncated or steps[-1].terminated:
        for t in range(len(steps) - 1, -1, -1):
            g = td_target(steps[t].reward, gamma, g)
            backwards.append((steps[t].state, steps[t].action, g))
    backwards.reverse()
    return backwards
