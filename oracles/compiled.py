"""What the compiled solvers of large discounted models share. Importing this imports numba."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from tdcheck.oracles.arrays import EPS, TINY, Floats, Indices, Mask
from tdcheck.oracles.mdp import MDP

Function = TypeVar("Function", bound=Callable[..., object])
Result = TypeVar("Result")

_OUTCOMES_PER_THREAD = 500_000


def cached_jit(function: Function, **options: Any) -> Function:
    """Compiles on first use, and keeps the result on disk if there is a place to write it."""
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def kernel(function: Function, **options: object) -> Function:
    usual = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    return cached_jit(function, **usual | options)


def inlined(function: Function, **options: object) -> Function:
    return kernel(function, forceinline=True, **options)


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
        return cls(
            mdp.offsets.view(np.uint64),
            mdp.next_states.view(np.uint32),
            mdp.probabilities,
            mdp.terminated,
            mdp.expected_rewards,
            float(gamma),
            bool(mdp.terminated.any()),
        )


class Team(ThreadPoolExecutor):
    """Shares out passes in which states are independent, so the thread count changes no result.

    Unlike numba's own pool, these threads end with the solve, which keeps a later fork safe.
    """

    def __init__(self, mdp: MDP) -> None:
        cores: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        size = max(1, min(cores, len(mdp.rewards) // _OUTCOMES_PER_THREAD))
        super().__init__(size)
        self._ranges = list(pairwise(mdp.n_states * i // size for i in range(size + 1)))

    def share(self, task: Callable[..., Result], *arguments: object) -> list[Result]:
        """Calls `task(first, end, *arguments)` for each range of states."""
        others = [self.submit(task, *states, *arguments) for states in self._ranges[1:]]
        return [task(*self._ranges[0], *arguments), *(other.result() for other in others)]


class Certified(NamedTuple):
    v: Floats
    q: Floats
    error_bound: float
    policy: Indices


def certify(mdp: MDP, model: Model, team: Team, v: Floats, epsilon: float) -> Certified:
    """|v − v*| ≤ |Tv − v| / (1 − γ), whatever produced v. T is the best ε-soft backup."""
    q, policy = np.empty(model.rewards.shape), np.empty(len(v), dtype=np.int64)
    parts = team.share(_look_ahead, model, mdp.action_counts, epsilon, v, q, policy)
    residual, longest, leaked = np.max(parts, axis=0)
    low, high = v.min(), v.max()
    terms = longest + 4 + (mdp.n_actions + 4) * (epsilon > 0)
    rounding = terms * EPS * (2 * mdp.largest_reward + high - low + leaked) + TINY
    size = EPS * max(high, -low)
    return Certified(
        v, q, float((residual + rounding + size) / (1 - model.gamma) + 33 * size), policy
    )


@kernel
def _look_ahead(
    first: int,
    end: int,
    model: Model,
    offered: Indices,
    epsilon: float,
    v: Floats,
    q: Floats,
    policy: Indices,
) -> tuple[float, float, float]:
    """Fills q and its greedy policy, summing differences as `Equations.advantages` does."""
    offsets, next_states, probabilities, terminated, rewards, gamma, terminates = model
    n_actions = rewards.shape[1]
    residual, longest, leaked = 0.0, 0.0, 0.0
    for s in range(first, end):
        here, best, total, choice = v[s], -np.inf, 0.0, 0
        for a in range(n_actions):
            row = np.uint64(s * n_actions + a)
            begin, stop = offsets[row], offsets[row + np.uint64(1)]
            gain, ending = 0.0, 0.0
            for i in range(begin, stop):
                if terminates and terminated[i]:
                    ending += probabilities[i]
                else:
                    gain += probabilities[i] * (v[next_states[i]] - here)
            lost = (1 - gamma + gamma * ending) * here
            advantage = rewards[s, a] + gamma * gain - lost
            q[s, a] = here + advantage
            longest, leaked = max(longest, float(stop - begin)), max(leaked, abs(lost))
            choice = a if advantage > best else choice
            best, total = max(best, advantage), total + advantage * (a < offered[s])
        policy[s] = choice
        residual = max(residual, abs(best + epsilon * (total / offered[s] - best)))
    return residual, longest, leaked
