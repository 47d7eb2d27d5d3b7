"""Batch updating (section 6.3): sum the increments over all episodes, apply them, and repeat.

Episodes are sequences of (state, action, reward, next_state, terminated, ...) tuples. Sweeps
stop when no value moves by more than `threshold`. They are stable if α times the largest number
of visits to a state is at most 1, and the default α is the largest such.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tdcheck.reference.arguments import fraction
from tdcheck.reference.envs import filled
from tdcheck.reference.episodes import Step, returns
from tdcheck.reference.rules import td_target
from tdcheck.reference.schedules import Table

Episodes = Sequence[Sequence[Sequence[Any]]]
MAX_SWEEPS = 1_000_000


def batch_td(
    episodes: Episodes,
    n_states: int,
    *,
    gamma: float,
    alpha: float | None = None,
    threshold: float = 1e-12,
    initial: float | Table = 0.0,
) -> Table:
    """Batch TD(0), which finds the values of the maximum-likelihood model."""
    steps = [step for episode in _read(episodes, n_states) for step in episode]
    return _settled(filled((n_states,), initial), steps, gamma, alpha, threshold)


def batch_mc(
    episodes: Episodes,
    n_states: int,
    *,
    gamma: float,
    alpha: float | None = None,
    threshold: float = 1e-12,
    initial: float | Table = 0.0,
    keep_truncated: bool = False,
) -> Table:
    """Batch every-visit MC, which finds each state's mean return.

    A truncated episode is dropped or, with `keep_truncated`, counts as far as it goes.
    """
    read, gamma = _read(episodes, n_states), fraction("gamma", gamma)
    steps = [step for episode in read for step in leaps(episode, gamma, keep_truncated)]
    return _settled(filled((n_states,), initial), steps, gamma, alpha, threshold)


def leaps(steps: Sequence[Step], gamma: float, keep_truncated: bool) -> list[Step]:
    """The episode as MC sees it: from each visit, one step to the end that pays the return."""
    visits = returns(steps, gamma, keep_truncated)
    return [Step(state, action, g, state, True) for state, action, g in visits]


def sweep_until_settled(
    v: Table, steps: Sequence[Step], gamma: float, alpha: float | None, threshold: float
) -> None:
    visits = np.zeros(v.shape, np.int64)
    for step in steps:
        visits[step.state] += 1
    step_size = 1 / max(1, visits.max()) if alpha is None else alpha
    for _ in range(MAX_SWEEPS):
        errors = np.zeros(v.shape)
        for state, _action, reward, next_state, terminated in steps:
            next_value = 0.0 if terminated else v[next_state]
            errors[state] += td_target(reward, gamma, next_value) - v[state]
        change = rounding = 0.0
        for state in range(len(v)):
            before = v[state]
            v[state] += step_size * errors[state]
            change = max(change, abs(v[state] - before))
            rounding = max(rounding, 1e-15 * abs(before))
        if change <= threshold + rounding:
            return
        if change > 1e100:
            raise ValueError("batch updating diverged: alpha is too large for so many visits")
    raise ValueError("batch updating did not settle: try a larger threshold or the default alpha")


def _settled(
    v: Table, steps: list[Step], gamma: float, alpha: float | None, threshold: float
) -> Table:
    gamma, alpha = fraction("gamma", gamma), None if alpha is None else fraction("alpha", alpha)
    if gamma == 1 and (stuck := [step for step in _endless(steps) if step.reward]):
        raise ValueError(f"no episode leads from state {stuck[0].state} to an end: use gamma < 1")
    sweep_until_settled(v, steps, gamma, alpha, threshold)
    return v


def _endless(steps: list[Step]) -> list[Step]:
    """The steps from states whose recorded successors never lead to an end."""
    stuck, before = {step.state for step in steps}, 0
    while len(stuck) != before:
        before = len(stuck)
        for step in reversed(steps):
            if step.terminated or step.next_state not in stuck:
                stuck.discard(step.state)
    return [step for step in steps if step.state in stuck]


def _read(episodes: Episodes, n_states: int) -> list[list[Step]]:
    read = [
        [Step(*step[:5])._replace(reward=float(step[2])) for step in episode]
        for episode in episodes
        if len(episode)
    ]
    for step in (step for episode in read for step in episode):
        states = [step.state] if step.terminated else [step.state, step.next_state]
        if not all(0 <= state < n_states for state in states) or not np.isfinite(step.reward):
            raise ValueError(f"{step} needs a finite reward and states from 0 to {n_states - 1}")
    return read
