"""For random graphs and other models that forget their starting state in a few steps.

There the slow part of the error is a constant, so values are kept as v = h + shift, and each sweep
of the policy solves for the shift. A state's actions are not compared again until h has moved by
as much as the best one led.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.oracles.arrays import EPS, Floats, Indices
from tdcheck.oracles.compiled import Model, Team, kernel

_MAX_ROUNDS, _MAX_SWEEPS = 100, 300
_LANES = 4


class Chain(NamedTuple):
    """The rows of the current policy, interleaved four states at a time so that their lookups
    overlap. Each block of four has room for its longest row under any policy."""

    starts: NDArray[np.uint64]  # block → its entries
    targets: NDArray[np.uint32]  # [entry, lane]
    weights: Floats  # [entry, lane]
    rewards: Floats
    leaks: Floats
    behind: Floats  # the weight on states that a sweep has yet to reach


class Policy(NamedTuple):
    actions: Indices
    leads: Floats  # how far the action was ahead of the next best, at the last look
    drifts: Floats  # how far h had moved by then


def iterate_values(model: Model, team: Team, residual: float) -> Floats | None:
    """Values whose Bellman residual is down to `residual` or to rounding; None if this stalls."""
    n_states = len(model.rewards)
    policy, chain = _first_policy(model)
    team.share(_load_range, model, policy.actions, chain)
    h, shift, drift, wanted = np.zeros(len(chain.rewards)), 0.0, 0.0, np.inf
    for _ in range(_MAX_ROUNDS):
        earlier = h.copy()
        step, change = _evaluate(chain, h, shift, wanted, residual)
        if change == np.inf:
            break
        moves = np.subtract(h, earlier, out=earlier)
        # An outcome that terminates keeps the value 0, so it moves against the shift.
        fixed = -step if model.terminates else moves[0]
        drift += moves.max(initial=fixed) - moves.min(initial=fixed)
        shift += step
        gains, switches = zip(
            *team.share(_improve, model, policy, chain, h, shift, drift), strict=True
        )
        settled = max(gains) <= residual / 4
        if settled and (change <= residual or wanted == 0):
            return h[:n_states] + shift
        # Evaluate only as finely as the switches still to come could make worthwhile.
        wanted = 0.0 if settled else max(gains) * (sum(switches) / n_states) ** 0.5 / 5
    return None


@kernel
def _first_policy(model: Model) -> tuple[Policy, Chain]:
    """The policy that is greedy for v = 0."""
    offsets, rewards = model.offsets, model.rewards
    n_states, n_actions = rewards.shape
    n_blocks = (n_states + _LANES - 1) // _LANES
    actions, starts = np.empty(n_states, np.int64), np.zeros(n_blocks + 1, np.uint64)
    for s in range(n_states):
        best, choice, longest = -np.inf, 0, starts[s // _LANES + 1]
        for a in range(n_actions):
            row = np.uint64(s * n_actions + a)
            longest = max(longest, offsets[row + np.uint64(1)] - offsets[row])
            choice = a if rewards[s, a] > best else choice
            best = max(best, rewards[s, a])
        actions[s], starts[s // _LANES + 1] = choice, longest
    for block in range(n_blocks):
        starts[block + 1] += starts[block]
    entries, padded = (np.int64(starts[-1]), _LANES), n_blocks * _LANES
    chain = Chain(
        starts,
        np.zeros(entries, np.uint32),
        np.zeros(entries),
        np.zeros(padded),
        np.zeros(padded),
        np.zeros(padded),
    )
    return Policy(actions, np.zeros(n_states), np.zeros(n_states)), chain


@kernel
def _load_range(first: int, end: int, model: Model, actions: Indices, chain: Chain) -> None:
    _load(model, actions, chain, np.arange(first, end))


@kernel
def _load(model: Model, actions: Indices, chain: Chain, states: Indices) -> None:
    offsets, next_states, probabilities, terminated, rewards, gamma, terminates = model
    starts, targets, weights, chosen_rewards, leaks, behind = chain
    for s in states:
        row, block, lane = s * rewards.shape[1] + actions[s], s // _LANES, np.uint64(s % _LANES)
        slot, ending, staying, later = starts[block], 0.0, 0.0, 0.0
        for i in range(offsets[row], offsets[row + 1]):
            weight = gamma * probabilities[i]
            if terminates and terminated[i]:
                ending, weight = ending + weight, 0.0
            elif next_states[i] == s:
                staying, weight = staying + weight, 0.0
            later += weight * (next_states[i] >= block * _LANES)
            targets[slot, lane], weights[slot, lane] = next_states[i], weight
            slot += np.uint64(1)
        for unused in range(slot, starts[block + 1]):
            weights[unused, lane] = 0.0
        # A self-loop would converge slowest of all, so it is solved for.
        scale = 1 / (1 - staying) if staying else 1.0
        if staying:
            for used in range(starts[block], slot):
                weights[used, lane] *= scale
        chosen_rewards[s], behind[s] = scale * rewards[s, actions[s]], scale * later
        leaks[s] = scale * (1 - gamma + ending)


@kernel
def _evaluate(
    chain: Chain, h: Floats, shift: float, wanted: float, residual: float
) -> tuple[float, float]:
    """Sweeps h in place. Gives the shift's change, and a residual bound: infinite on failure."""
    starts, targets, weights = chain.starts, chain.targets.ravel(), chain.weights.ravel()
    rewards, leaks, behind = chain.rewards, chain.leaks, chain.behind
    total_leak, most_leak, size, first, moved = 0.0, 0.0, 0.0, 0.0, 0.0
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(_LANES)
    for sweep in range(_MAX_SWEEPS):
        largest, left = 0.0, 0.0
        for block in range(np.uint64(len(starts) - 1)):
            sum0 = sum1 = sum2 = sum3 = 0.0
            for entry in range(starts[block], starts[block + one]):
                i = entry * four
                sum0 += weights[i] * h[targets[i]]
                sum1 += weights[i + one] * h[targets[i + one]]
                sum2 += weights[i + two] * h[targets[i + two]]
                sum3 += weights[i + three] * h[targets[i + three]]
            sums = sum0, sum1, sum2, sum3
            for lane in range(four):
                s = block * four + lane
                change = rewards[s] - shift * leaks[s] + sums[lane] - h[s]
                h[s] += change
                largest = abs(change) if abs(change) > largest else largest
                left += behind[s] * change
                if sweep == 0:
                    total_leak, most_leak = total_leak + leaks[s], max(most_leak, leaks[s])
                    size = max(size, abs(h[s]) + abs(shift) * leaks[s])
        # Most of the shift that makes the residuals left by this sweep sum to about zero.
        step = 0.8 * left / total_leak
        shift, moved = shift + step, moved + step
        change = largest + abs(step) * most_leak
        if sweep == 0:
            first, wanted = change, change / 10 if wanted == np.inf else wanted
        if not change <= 1e3 * first:
            break
        if change <= max(wanted, residual, 16 * EPS * size):
            return moved, change
    return moved, np.inf


@kernel
def _improve(
    first: int,
    end: int,
    model: Model,
    policy: Policy,
    chain: Chain,
    h: Floats,
    shift: float,
    drift: float,
) -> tuple[float, int]:
    """Makes the policy greedy. Gives the largest gain from a switch, and the number of switches."""
    offsets, next_states, probabilities, terminated, rewards, gamma, terminates = model
    actions, leads, drifts = policy
    n_actions = rewards.shape[1]
    due, n_due = np.empty(end - first, np.int64), 0
    for s in range(first, end):
        due[n_due] = s
        n_due += leads[s] <= drift - drifts[s]
    q, switched, gain = np.empty(n_actions), 0, 0.0
    for look in range(n_due):
        state = np.uint64(due[look])
        best, second, choice = -np.inf, -np.inf, 0
        for a in range(n_actions):
            row, total = state * np.uint64(n_actions) + np.uint64(a), 0.0
            for i in range(offsets[row], offsets[row + np.uint64(1)]):
                ends = terminates and terminated[i]
                total += probabilities[i] * (-shift if ends else h[next_states[i]])
            q[a] = value = rewards[state, a] + gamma * total
            choice = a if value > best else choice
            second, best = max(second, min(best, value)), max(best, value)
        leads[state], drifts[state] = best - second, drift
        gain = max(gain, best - q[actions[state]])
        due[switched] = state
        switched += choice != actions[state]
        actions[state] = choice
    _load(model, actions, chain, due[:switched])
    return gain, switched
