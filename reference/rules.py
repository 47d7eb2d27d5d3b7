"""The update rules. Learners, the checker's replay and compiled experiments all call these."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Row = Sequence[float] | Vector


def move_toward(estimate: float, target: float, step_size: float) -> float:
    """estimate + α·(target − estimate), the form of every update (section 2.4)."""
    return estimate + step_size * (target - estimate)


def td_target(reward: float, gamma: float, next_value: float) -> float:
    """R + γ·V(S′) (section 6.1). A terminal state's value is 0."""
    return reward + gamma * next_value


def n_step_return(rewards: Row, gamma: float, tail_value: float) -> float:
    """R₁ + γR₂ + … + γⁿ⁻¹Rₙ + γⁿ·tail_value (section 7.1)."""
    total = tail_value
    for k in range(len(rewards) - 1, -1, -1):
        total = td_target(rewards[k], gamma, total)
    return total


def greedy_value(row: Row) -> float:
    """max over a of Q(S′, a), which Q-learning bootstraps from (section 6.5)."""
    return max(row)


def epsilon_greedy_value(row: Row, epsilon: float) -> float:
    """Σ π(a|S′)·Q(S′, a) for ε-greedy π, which Expected SARSA bootstraps from (section 6.6)."""
    return (1 - epsilon) * greedy_value(row) + epsilon * sum(row) / len(row)


def td_error(reward: float, gamma: float, next_value: float, value: float) -> float:
    """δ = R + γ·V(S′) − V(S) (equation 6.5)."""
    return td_target(reward, gamma, next_value) - value


# Chapter 2: bandits


def upper_bound(value: float, pulls: int, t: int, c: float) -> float:
    """Q(a) + c·√(ln t / N(a)), and infinite for an untried action (equation 2.10)."""
    return value + c * math.sqrt(math.log(t) / pulls) if pulls else math.inf


def softmax(preferences: Vector) -> Vector:
    """π(a) = exp H(a) / Σ exp H(b) (equation 2.11)."""
    weights: Vector = np.exp(preferences - preferences.max())
    return weights / float(weights.sum())


def preference_step(policy: Vector, action: int, advantage: float, step_size: float) -> Vector:
    """α·(R − R̄)·(1[a = A] − π(a)), the change in each H(a) (equation 2.12)."""
    taken: Vector = 1.0 * (np.arange(len(policy)) == action)
    return step_size * advantage * (taken - policy)


# Chapter 7: off-policy returns. Each takes `later`, the return from (S′, A′), back by one step.


def expected_value(policy: Row, row: Row) -> float:
    """V̄(S′) = Σ π(a|S′)·Q(S′, a) (equation 7.8)."""
    return sum(share * value for share, value in zip(policy, row, strict=True))


def tree_backup_value(policy: Row, row: Row, action: int, later: float) -> float:
    """Σ π(a|S′)·Q(S′, a) over the actions not taken, plus π(A′|S′)·G (equation 7.16)."""
    return expected_value(policy, row) + policy[action] * (later - row[action])


def control_variate_value(policy: Row, row: Row, action: int, later: float, rho: float) -> float:
    """ρ·(G − Q(S′, A′)) + V̄(S′) (equation 7.14)."""
    return rho * (later - row[action]) + expected_value(policy, row)


def q_sigma_value(sampled: float, tree: float, sigma: float) -> float:
    """σ of a sampled backup and 1 − σ of a tree backup (equation 7.17)."""
    return sigma * sampled + (1 - sigma) * tree


# Chapter 8: planning


def reward_with_bonus(reward: float, kappa: float, elapsed: int) -> float:
    """r + κ·√τ, for a pair last tried τ real steps ago (section 8.3)."""
    return reward + kappa * math.sqrt(elapsed)


def priority(estimate: float, target: float) -> float:
    """|R + γ·max Q(S′, ·) − Q(S, A)| (section 8.4)."""
    return abs(target - estimate)


# Chapters 9, 10 and 12: linear features, where v̂ = wᵀx and its gradient is x


def gradient_step(w: Vector, x: Vector, target: float, step_size: float) -> Vector:
    """α·(U − wᵀx)·x, the change in w. The target U is not differentiated (equation 9.7)."""
    return step_size * (target - float(x @ w)) * x


def lambda_value(next_value: float, later: float, lam: float) -> float:
    """(1 − λ)·v̂(S′) + λ·G, which the λ-return bootstraps from (equation 12.18)."""
    return (1 - lam) * next_value + lam * later


def accumulating_trace(z: Vector, x: Vector, decay: float) -> Vector:
    """γλ·z + x (equation 12.5)."""
    return decay * z + x


def replacing_trace(z: Vector, x: Vector, decay: float) -> Vector:
    """1 for each binary feature that is present, and γλ·z for the others (equation 12.12)."""
    return np.where(x != 0, x, decay * z)


def dutch_trace(z: Vector, x: Vector, decay: float, step_size: float) -> Vector:
    """γλ·z + (1 − αγλ·zᵀx)·x (equation 12.11)."""
    return decay * z + (1 - step_size * decay * float(z @ x)) * x


def watkins_decay(row: Row, action: int, decay: float) -> float:
    """γλ, or 0 if the action is not a greedy one (section 12.10)."""
    return decay if row[action] == greedy_value(row) else 0.0


def trace_step(z: Vector, delta: float, step_size: float) -> Vector:
    """α·δ·z, the change in w (equation 12.7)."""
    return step_size * delta * z


def true_online_step(z: Vector, x: Vector, delta: float, drift: float, step_size: float) -> Vector:
    """α·(δ + V − V_old)·z − α·(V − V_old)·x, where `drift` is V − V_old (section 12.5)."""
    return trace_step(z, delta + drift, step_size) - step_size * drift * x
