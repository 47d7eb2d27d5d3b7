"""What the compiled solvers of large discounted models share. Importing this imports numba."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from tdcheck.oracles.arrays import EPS, Floats, Indices, Mask
from tdcheck.oracles.mdp import MDP

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


class Model(NamedTuple):
    """Indices are unsigned, which spares every lookup numba's test for a negative index."""

    offsets: NDArray[np.uint64]
    next_states: NDArray[np.uint32]
    probabilities: Floats
    terminated: Mask
    rewards: Floats  # [s, a]
    gamma: float
    terminates: bool

    @classmethod
    def of(cls, mdp: MDP, gamma: float) -> "Model":
        indices = mdp.offsets.view(np.uint64), mdp.next_states.view(np.uint32)
        columns = mdp.probabilities, mdp.terminated, mdp.expected_rewards
        return cls(*indices, *columns, float(gamma), bool(mdp.terminated.any()))


class Certified(NamedTuple):
    v: Floats
    q: Floats
    error_bound: float
    policy: Indices


def certify(mdp: MDP, model: Model, v: Floats) -> Certified:
    """|v − v*| ≤ |Tv − v| / (1 − γ), whatever produced v."""
    q, policy = np.empty(model.rewards.shape), np.empty(len(v), dtype=np.int64)
    residual, longest, leaked = _look_ahead(model, v, q, policy)
    low, high = v.min(), v.max()
    rounding = (longest + 4) * EPS * (2 * mdp.largest_reward + high - low + leaked)
    size = EPS * max(high, -low)
    return Certified(
        v, q, float((residual + rounding + size) / (1 - model.gamma) + 33 * size), policy
    )


@kernel
def _look_ahead(model: Model, v: Floats, q: Floats, policy: Indices) -> tuple[float, float, float]:
    """Fills q and its greedy policy, summing differences as `Equations.advantages` does."""
    offsets, next_states, probabilities, terminated, rewards, gamma, _ = model
    n_states, n_actions = rewards.shape
    residual, longest, leaked = 0.0, 0.0, 0.0
    for s in range(n_states):
        here, best, choice = v[s], -np.inf, 0
        for a in range(n_actions):
            row = np.uint64(s * n_actions + a)
            first, end = offsets[row], offsets[row + np.uint64(1)]
            gain, ending = 0.0, 0.0
            for i in range(first, end):
                if terminated[i]:
                    ending += probabilities[i]
                else:
                    gain += probabilities[i] * (v[next_states[i]] - here)
            lost = (1 - gamma + gamma * ending) * here
            advantage = rewards[s, a] + gamma * gain - lost
            q[s, a] = here + advantage
            longest, leaked = max(longest, float(end - first)), max(leaked, abs(lost))
            choice = a if advantage > best else choice
            best = max(best, advantage)
        policy[s] = choice
        residual = max(residual, abs(best))
    return residual, longest, leaked
