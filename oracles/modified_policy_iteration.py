"""For random graphs and other models that forget their starting state in a few steps.

There the slow part of the error is a constant, so values are kept as v = h + shift, and each sweep
of the policy solves for the shift. An action is not looked at again until h has moved, in span, by
as much as the action was behind.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.oracles.arrays import EPS, Floats, Indices
from tdcheck.oracles.compiled import Model, kernel

_MAX_ROUNDS, _MAX_SWEEPS = 100, 300


class Chain(NamedTuple):
    """The rows of the current policy, side by side. Each state has room for its longest row."""

    actions: Indices
    starts: NDArray[np.uint64]
    targets: NDArray[np.uint32]
    weights: Floats
    rewards: Floats
    leaks: Floats
    behind: Floats  # the weight on states that a sweep has yet to reach


@kernel
def iterate_values(model: Model, residual: float) -> tuple[Floats, bool]:
    """Values, and whether their Bellman residual came down to `residual` or to rounding."""
    chain, due, soonest = _first_policy(model)
    n_states = len(soonest)
    h, earlier = np.zeros(n_states), np.zeros(n_states)
    shift, drift, wanted = 0.0, 0.0, np.inf
    for _ in range(_MAX_ROUNDS):
        moved, change = _evaluate(chain, h, shift, wanted, residual)
        if change == np.inf:
            break
        low, high = np.inf, -np.inf
        for s in range(n_states):
            low, high = min(low, h[s] - earlier[s]), max(high, h[s] - earlier[s])
            earlier[s] = h[s]
        if model.terminates:  # an outcome that terminates keeps the value 0
            low, high = min(low, shift - moved), max(high, shift - moved)
        shift, drift = moved, drift + high - low
        gain, switched = _improve(model, chain, h, shift, drift, due, soonest)
        if gain <= residual / 4 and (change <= residual or wanted == 0):
            return h + shift, True
        # Evaluate only as finely as the switches still to come could make worthwhile.
        wanted = 0.0 if gain <= residual / 4 else gain * min(0.1, (switched / n_states) ** 0.5 / 4)
    return h + shift, False


@kernel
def _first_policy(model: Model) -> tuple[Chain, Floats, Floats]:
    """The policy that is greedy for v = 0, and the drift at which each action is due a look."""
    n_states, n_actions = model.rewards.shape
    starts = np.zeros(n_states + 1, np.uint64)
    actions, due = np.empty(n_states, np.int64), np.empty((n_states, n_actions))
    for s in range(n_states):
        best, choice, longest = -np.inf, 0, np.uint64(0)
        for a in range(n_actions):
            row = np.uint64(s * n_actions + a)
            longest = max(longest, model.offsets[row + np.uint64(1)] - model.offsets[row])
            choice = a if model.rewards[s, a] > best else choice
            best = max(best, model.rewards[s, a])
        for a in range(n_actions):
            due[s, a] = best - model.rewards[s, a]
        actions[s], starts[s + 1] = choice, starts[s] + longest
    size = np.int64(starts[-1])
    chain = Chain(
        actions,
        starts,
        np.zeros(size, np.uint32),
        np.empty(size),
        np.empty(n_states),
        np.empty(n_states),
        np.empty(n_states),
    )
    _load(model, chain, np.arange(n_states))
    return chain, due, np.zeros(n_states)


@kernel
def _load(model: Model, chain: Chain, states: Indices) -> None:
    offsets, next_states, probabilities, terminated, rewards, gamma, _ = model
    actions, starts, targets, weights, chosen_rewards, leaks, behind = chain
    for s in states:
        row, slot = s * rewards.shape[1] + actions[s], starts[s]
        ending, later = 0.0, 0.0
        for i in range(offsets[row], offsets[row + 1]):
            weight = gamma * probabilities[i]
            ending += weight if terminated[i] else 0.0
            weight = 0.0 if terminated[i] else weight
            later += weight * (next_states[i] >= s)
            targets[slot], weights[slot] = next_states[i], weight
            slot += np.uint64(1)
        for unused in range(slot, starts[s + 1]):
            weights[unused] = 0.0
        chosen_rewards[s], leaks[s], behind[s] = rewards[s, actions[s]], 1 - gamma + ending, later


@kernel
def _evaluate(
    chain: Chain, h: Floats, shift: float, wanted: float, residual: float
) -> tuple[float, float]:
    """Sweeps h in place. Gives the new shift, and a bound on the residual: infinite on failure."""
    _, starts, targets, weights, rewards, leaks, behind = chain
    total_leak, most_leak, first = leaks.sum(), leaks.max(), 0.0
    for sweep in range(_MAX_SWEEPS):
        largest, size, left = 0.0, 0.0, 0.0
        for s in range(np.uint64(len(h))):
            value = rewards[s] - shift * leaks[s]
            for i in range(starts[s], starts[s + np.uint64(1)]):
                value += weights[i] * h[targets[i]]
            change = value - h[s]
            h[s] = value
            largest, size = max(largest, abs(change)), max(size, abs(value))
            left += behind[s] * change
        # The shift that makes the residuals left by this sweep sum to about zero.
        step = left / total_leak
        shift += step
        change = largest + abs(step) * most_leak
        first = change if sweep == 0 else first
        if not change <= 1e3 * first:
            break
        rounding = 16 * EPS * (size + abs(shift) * most_leak)
        if change <= max(
            min(wanted, first / 10) if wanted == np.inf else wanted, residual, rounding
        ):
            return shift, change
    return shift, np.inf


@kernel
def _improve(
    model: Model, chain: Chain, h: Floats, shift: float, drift: float, due: Floats, soonest: Floats
) -> tuple[float, int]:
    """Makes the policy greedy. Gives the largest gain from a switch, and the number of switches."""
    offsets, next_states, probabilities, terminated, rewards, gamma, _ = model
    n_states, n_actions = rewards.shape
    looks, q = np.empty(n_actions + 1, np.uint64), np.empty(n_actions)
    switches, switched, gain = np.empty(n_states, np.int64), 0, 0.0
    for s in range(n_states):
        if soonest[s] > drift:
            continue
        current, n_looks = chain.actions[s], 0
        due[s, current] = drift
        for a in range(n_actions):
            looks[n_looks] = a
            n_looks += due[s, a] <= drift
        best, choice = -np.inf, np.uint64(0)
        for look in range(n_looks):
            action, total = looks[look], 0.0
            row = np.uint64(s * n_actions) + action
            for i in range(offsets[row], offsets[row + np.uint64(1)]):
                total += probabilities[i] * (-shift if terminated[i] else h[next_states[i]])
            q[action] = value = rewards[s, action] + gamma * total
            choice = action if value > best else choice
            best = max(best, value)
        for look in range(n_looks):
            due[s, looks[look]] = drift + best - q[looks[look]]
        due[s, choice], earliest = np.inf, np.inf
        for a in range(n_actions):
            earliest = min(earliest, due[s, a])
        soonest[s], gain = earliest, max(gain, best - q[current])
        chain.actions[s], switches[switched] = choice, s
        switched += np.int64(choice) != current
    _load(model, chain, switches[:switched])
    return gain, switched
