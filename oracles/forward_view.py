"""The λ-return by its definition, with no recursion and no traces (Sutton & Barto, chapter 12).

An episode is a sequence of (state, action, reward, next_state, terminated). For action values,
number the pairs and give those as its states.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.batch import Episodes, Step, read_steps
from tdcheck.oracles.errors import fraction
from tdcheck.oracles.layouts import numbers


def lambda_returns(
    episode: Iterable[Sequence[Any]], v: ArrayLike, gamma: float, lam: float
) -> Floats:
    """For each step, (1 − λ)·Σ λⁿ⁻¹·Gₜ:ₜ₊ₙ, with the rest of the weight on the longest (12.3)."""
    values = numbers("v", v)
    steps = read_steps(episode, len(values))
    tails = np.array([0.0 if ends else values[there] for *_, there, ends in steps])
    return _blended(steps, tails, fraction("gamma", gamma), fraction("lam", lam))


def online_lambda_return(
    episodes: Episodes,
    features: ArrayLike,
    *,
    alpha: float,
    gamma: float,
    lam: float,
    initial: ArrayLike = 0.0,
) -> Floats:
    """The weights after redoing, at every step, all of the episode's updates so far (section 12.4).

    Each n-step return bootstraps from the weights that stood when its last state was reached.
    """
    x, alpha = numbers("the features", features), fraction("alpha", alpha)
    gamma, lam = fraction("gamma", gamma), fraction("lam", lam)
    w = np.full(x.shape[1], numbers("initial", initial))
    for episode in episodes:
        steps, first, tails = read_steps(episode, len(x)), w, []
        for horizon, (*_, there, ends) in enumerate(steps, 1):
            tails.append(0.0 if ends else x[there] @ w)
            targets, w = _blended(steps[:horizon], np.array(tails), gamma, lam), first
            for (state, *_), target in zip(steps, targets, strict=False):
                w = w + alpha * (target - x[state] @ w) * x[state]
    return w


def _blended(steps: list[Step], tails: Floats, gamma: float, lam: float) -> Floats:
    """`tails[t]` is the value of the state that step t leads to."""
    rewards, blended = np.array([step[2] for step in steps]), np.zeros(len(steps))
    for t in range(len(steps)):
        k = np.arange(len(steps) - t)
        n_step_returns = np.cumsum(gamma**k * rewards[t:]) + gamma ** (k + 1) * tails[t:]
        shares = lam**k * np.where(k < k[-1], 1 - lam, 1)
        blended[t] = shares @ n_step_returns
    return blended
