"""The returns, advantages and targets of deep RL: the same rules, over one env's rollout.

Step t leaves a state worth `values[t]`, earns `rewards[t]`, and reaches a state worth
`next_values[t]`. Where an episode ends, that is its final state, not the first of the next. The
rollout may stop in the middle of an episode.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tdcheck.reference.rules import Row, greedy_value, n_step_return, td_target

Flags = Sequence[bool] | NDArray[np.bool_]
Rows = Sequence[Row] | NDArray[np.float64]
Series = NDArray[np.float64]


def _is_last(t: int, terminated: Flags, truncated: Flags) -> bool:
    """Whether the rollout holds no later step of this episode."""
    return bool(terminated[t] or truncated[t] or t == len(terminated) - 1)


def td_targets(rewards: Row, next_values: Row, terminated: Flags, gamma: float) -> Series:
    """R + γ·V(S′) (section 6.1). A time limit changes nothing."""
    steps = zip(rewards, next_values, terminated, strict=True)
    return np.array([td_target(r, gamma, 0.0 if ended else v) for r, v, ended in steps])


def dqn_targets(rewards: Row, next_q: Rows, terminated: Flags, gamma: float) -> Series:
    """R + γ·max Q(S′, ·) (section 16.5)."""
    return td_targets(rewards, [greedy_value(row) for row in next_q], terminated, gamma)


def double_dqn_targets(
    rewards: Row, next_q: Rows, next_online_q: Rows, terminated: Flags, gamma: float
) -> Series:
    """The online network chooses the action, and the target network values it (section 6.7)."""
    chosen = [
        row[int(np.argmax(online))] for row, online in zip(next_q, next_online_q, strict=True)
    ]
    return td_targets(rewards, chosen, terminated, gamma)


def n_step_returns(
    rewards: Row, next_values: Row, terminated: Flags, truncated: Flags, gamma: float, n: int
) -> Series:
    """Up to n rewards, and then the value of the state reached (section 7.1)."""
    returns = np.zeros(len(rewards))
    for t in range(len(rewards)):
        last = t
        while last < t + n - 1 and not _is_last(last, terminated, truncated):
            last += 1
        tail = 0.0 if terminated[last] else next_values[last]
        returns[t] = n_step_return(rewards[t : last + 1], gamma, tail)
    return returns


def discounted_returns(
    rewards: Row, next_values: Row, terminated: Flags, truncated: Flags, gamma: float
) -> Series:
    """Every reward left in the episode, and a value only where it is cut short (section 3.3)."""
    return n_step_returns(rewards, next_values, terminated, truncated, gamma, n=len(rewards))


def lambda_returns(
    rewards: Row, next_values: Row, terminated: Flags, truncated: Flags, gamma: float, lam: float
) -> Series:
    """G = R + γ·((1 − λ)·V(S′) + λ·G′) (section 12.8)."""
    returns = np.zeros(len(rewards))
    for t in reversed(range(len(rewards))):
        ahead = 0.0 if terminated[t] else next_values[t]
        if not _is_last(t, terminated, truncated):
            ahead = (1 - lam) * ahead + lam * returns[t + 1]
        returns[t] = td_target(rewards[t], gamma, ahead)
    return returns


def gae(
    rewards: Row,
    values: Row,
    next_values: Row,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float,
) -> Series:
    """A = δ + γλ·A′ (Schulman et al., 2016)."""
    advantages = td_targets(rewards, next_values, terminated, gamma) - values
    for t in reversed(range(len(rewards))):
        if not _is_last(t, terminated, truncated):
            advantages[t] += gamma * lam * advantages[t + 1]
    return advantages


def retrace(
    rewards: Row,
    taken_q: Row,
    next_values: Row,
    ratios: Row,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float,
) -> Series:
    """G = R + γ·(V(S′) + c′·(G′ − Q(S′, A′))), with c = λ·min(1, ρ) (Munos et al., 2016).

    V is the mean of Q under the target policy π, and `ratios` holds ρ = π(A|S) / b(A|S).
    """
    targets = td_targets(rewards, next_values, terminated, gamma)
    for t in reversed(range(len(rewards))):
        if not _is_last(t, terminated, truncated):
            trace = lam * min(1.0, ratios[t + 1])
            targets[t] += gamma * trace * (targets[t + 1] - taken_q[t + 1])
    return targets


def v_trace(
    rewards: Row,
    values: Row,
    next_values: Row,
    ratios: Row,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float = 1.0,
    rho_max: float = 1.0,
    c_max: float = 1.0,
) -> tuple[Series, Series]:
    """The targets v, and the policy gradient's advantages (Espeholt et al., 2018).

    v = V + ρ·δ + γ·c·(v′ − V′), and the advantage is ρ·(R + γ·v′ − V), with ρ and c clipped.
    """
    rhos, traces = np.minimum(ratios, rho_max), lam * np.minimum(ratios, c_max)
    errors = rhos * (td_targets(rewards, next_values, terminated, gamma) - values)
    ahead = np.array(next_values, dtype=np.float64)
    for t in reversed(range(len(rewards))):
        if not _is_last(t, terminated, truncated):
            errors[t] += gamma * traces[t] * errors[t + 1]
            ahead[t] += errors[t + 1]
    return errors + values, rhos * (td_targets(rewards, ahead, terminated, gamma) - values)
