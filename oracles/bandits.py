"""Closed forms for bandits (Sutton & Barto, chapter 2)."""

import numpy as np
from numpy.typing import ArrayLike

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.layouts import numbers


def recency_weights(step_sizes: ArrayLike) -> Floats:
    """The weights of the initial estimate and of each reward, after these steps (equation 2.6).

    The weight of reward i is αᵢ·Π (1 − αⱼ) over the later steps j.
    """
    alphas = numbers("the step sizes", step_sizes)
    surviving = np.cumprod(np.append(1, 1 - alphas[::-1]))[::-1]
    return np.asarray(np.append(1, alphas) * surviving)


def reward_gradient(preferences: ArrayLike, means: ArrayLike) -> Floats:
    """∂E[R]/∂H(a) = π(a)·(q*(a) − E[R]), for the soft-max policy π (equation 2.13)."""
    h, q = numbers("the preferences", preferences), numbers("the means", means)
    if h.ndim != 1 or h.shape != q.shape:
        raise ValueError("there should be one preference and one mean for each arm")
    policy = np.exp(h - np.logaddexp.reduce(h))
    return np.asarray(policy * (q - policy @ q))
