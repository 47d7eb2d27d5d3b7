"""Returns, advantages and targets by their definitions: plain sums, with no recursion.

The arguments are those of `tdcheck.reference.targets`.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

Numbers = Sequence[float] | NDArray[np.float64]
Flags = Sequence[bool] | NDArray[np.bool_]
Rows = Sequence[Numbers] | NDArray[np.float64]
Series = NDArray[np.float64]


def horizons(terminated: Flags, truncated: Flags) -> list[range]:
    """For each step, the steps from it to the last of its episode that the rollout holds."""
    size = len(terminated)
    stops = [t + 1 for t in range(size) if terminated[t] or truncated[t]] + [size]
    return [range(t, min(stop for stop in stops if stop > t)) for t in range(size)]


def _worth(next_values: Numbers, terminated: Flags) -> list[float]:
    return [0.0 if ended else value for value, ended in zip(next_values, terminated, strict=True)]


def _return(steps: range, rewards: Numbers, worth: Numbers, gamma: float) -> float:
    earned = sum(gamma**k * rewards[t] for k, t in enumerate(steps))
    return earned + gamma ** len(steps) * worth[steps[-1]]


def _errors(
    rewards: Numbers, values: Numbers, next_values: Numbers, terminated: Flags, gamma: float
) -> list[float]:
    steps = zip(rewards, _worth(next_values, terminated), values, strict=True)
    return [reward + gamma * ahead - value for reward, ahead, value in steps]


def td_targets(rewards: Numbers, next_values: Numbers, terminated: Flags, gamma: float) -> Series:
    return np.array(_errors(rewards, [0.0] * len(rewards), next_values, terminated, gamma))


def chosen_values(q: Rows, chooser: Rows) -> Series:
    """In each state, `q` of the action that is best by `chooser`."""
    best = np.array(chooser).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(np.array(q, float), best, axis=-1)[..., 0]


def dqn_targets(rewards: Numbers, next_q: Rows, terminated: Flags, gamma: float) -> Series:
    return td_targets(rewards, chosen_values(next_q, next_q), terminated, gamma)


def double_dqn_targets(
    rewards: Numbers, next_q: Rows, next_online_q: Rows, terminated: Flags, gamma: float
) -> Series:
    return td_targets(rewards, chosen_values(next_q, next_online_q), terminated, gamma)


def discounted_returns(
    rewards: Numbers, next_values: Numbers, terminated: Flags, truncated: Flags, gamma: float
) -> Series:
    """Σ γᵏ·Rₖ over the m steps left, + γᵐ·V."""
    worth = _worth(next_values, terminated)
    return np.array([_return(s, rewards, worth, gamma) for s in horizons(terminated, truncated)])


def n_step_returns(
    rewards: Numbers,
    next_values: Numbers,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    n: int,
) -> Series:
    worth = _worth(next_values, terminated)
    ahead = horizons(terminated, truncated)
    return np.array([_return(steps[:n], rewards, worth, gamma) for steps in ahead])


def lambda_returns(
    rewards: Numbers,
    next_values: Numbers,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float,
) -> Series:
    """(1 − λ)·Σ λⁿ⁻¹·G⁽ⁿ⁾ over n < m, + λᵐ⁻¹·G⁽ᵐ⁾ (Sutton & Barto, equation 12.9)."""
    worth = _worth(next_values, terminated)

    def mixture(steps: range) -> float:
        *short, full = (_return(steps[: k + 1], rewards, worth, gamma) for k in range(len(steps)))
        return (1 - lam) * sum(lam**k * g for k, g in enumerate(short)) + lam ** len(short) * full

    return np.array([mixture(steps) for steps in horizons(terminated, truncated)])


def gae(
    rewards: Numbers,
    values: Numbers,
    next_values: Numbers,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float,
) -> Series:
    """Σ (γλ)ᵏ·δₖ."""
    errors = _errors(rewards, values, next_values, terminated, gamma)
    ahead = horizons(terminated, truncated)
    return np.array([sum((gamma * lam) ** k * errors[t] for k, t in enumerate(s)) for s in ahead])


def retrace(
    rewards: Numbers,
    taken_q: Numbers,
    next_values: Numbers,
    ratios: Numbers,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float,
    c_max: float = 1.0,
) -> Series:
    """Q₀ + Σ γᵏ·(c₁⋯cₖ)·(Rₖ + γ·Vₖ₊₁ − Qₖ), with c = λ·min(c_max, ρ)."""
    errors = _errors(rewards, taken_q, next_values, terminated, gamma)
    traces = [lam * min(c_max, ratio) for ratio in ratios]
    return np.array(
        [
            taken_q[s[0]]
            + sum(gamma**k * prod(traces[s[0] + 1 : t + 1]) * errors[t] for k, t in enumerate(s))
            for s in horizons(terminated, truncated)
        ]
    )


def v_trace(
    rewards: Numbers,
    values: Numbers,
    next_values: Numbers,
    ratios: Numbers,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float = 1.0,
    rho_max: float = 1.0,
    c_max: float = 1.0,
) -> tuple[Series, Series]:
    """v = V₀ + Σ γᵏ·(c₀⋯cₖ₋₁)·ρₖ·δₖ, and the advantages ρ₀·(R₀ + γ·v₁ − V₀)."""
    errors = _errors(rewards, values, next_values, terminated, gamma)
    rhos = [min(rho_max, ratio) for ratio in ratios]
    traces = [lam * min(c_max, ratio) for ratio in ratios]

    def correction(s: range) -> float:
        return sum(gamma**k * prod(traces[s[0] : t]) * rhos[t] * errors[t] for k, t in enumerate(s))

    ahead = horizons(terminated, truncated)
    targets = [values[s[0]] + correction(s) for s in ahead]
    advantages = [rhos[s[0]] * (errors[s[0]] + gamma * correction(s[1:])) for s in ahead]
    return np.array(targets), np.array(advantages)
