"""For grids and other models in which value travels far, one neighbour at a time.

Values start at a constant below v* and are swept in place, in breadth-first order from the states
that can beat that constant. States whose successors have stopped changing are passed over.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.oracles.arrays import EPS, Floats, Indices
from tdcheck.oracles.compiled import Model, inlined, kernel
from tdcheck.oracles.vectors import add_scaled

_SIDE = 4
_CHUNK = 16
Places = NDArray[np.uint32]
Four = tuple[float, float, float, float]


class Tiles(NamedTuple):
    """The model in sweep order. A state's actions come in groups of four, and a group's outcomes in
    dense tiles of four successors by four actions: on a grid, one tile a state and no branches."""

    first_entries: Places  # group → its entries, four to a tile
    successors: Places  # [entry]
    weights: Floats  # [entry, action]
    rewards: Floats  # [group, action]


def sweep_values(model: Model, residual: float, max_sweeps: int) -> Floats:
    """Values whose Bellman residual is at most `residual`, if `max_sweeps` are enough."""
    floor, order = _sweep_order(model)
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=np.uint32)
    tiles = _tile(model, order, places)
    v = np.full(len(order), floor)
    limits = _relaxation_limits(tiles, len(v))
    _sweep(tiles, *_chunk_successors(tiles, len(v)), limits, v, residual, max_sweeps)
    values: Floats = v[places]
    return values


@kernel
def _sweep_order(model: Model) -> tuple[float, Places]:
    offsets, next_states, probabilities, terminated, rewards, gamma, _ = model
    n_states, n_actions = rewards.shape
    # The highest constant that each state can sustain, and its distinct successors.
    sustained = np.full(n_states, -np.inf)
    edges, edge_ends = np.empty(len(next_states), np.uint32), np.empty(n_states, np.uint64)
    seen_from, counts = np.full(n_states, -1, np.int32), np.zeros(n_states + 2, np.uint32)
    n_edges = 0
    for s in range(n_states):
        seen_from[s] = s
        for a in range(n_actions):
            ending = 0.0
            for i in range(offsets[s * n_actions + a], offsets[s * n_actions + a + 1]):
                there = next_states[i]
                if terminated[i]:
                    ending += probabilities[i]
                elif seen_from[there] != s:
                    seen_from[there] = s
                    counts[there + 2] += 1
                    edges[n_edges] = there
                    n_edges += 1
            sustained[s] = max(sustained[s], rewards[s, a] / (1 - gamma + gamma * ending))
        edge_ends[s] = n_edges

    for s in range(n_states):
        counts[s + 2] += counts[s + 1]
    predecessors, edge = np.empty(n_edges, np.uint32), 0
    for s in range(n_states):
        while edge < edge_ends[s]:
            predecessors[counts[edges[edge] + 1]] = s
            counts[edges[edge] + 1] += 1
            edge += 1

    floor = sustained.min()
    queued = sustained > floor + 1e-12 * abs(floor)
    order, size = np.empty(n_states, np.uint32), 0
    for s in range(n_states):
        if queued[s]:
            order[size] = s
            size += 1
    head = 0
    while head < size:
        for i in range(counts[order[head]], counts[order[head] + 1]):
            if not queued[predecessors[i]]:
                queued[predecessors[i]] = True
                order[size] = predecessors[i]
                size += 1
        head += 1
    for s in range(n_states):
        if not queued[s]:
            order[size] = s
            size += 1
    return floor, order


@kernel
def _tile(model: Model, order: Places, places: Places) -> Tiles:
    offsets, next_states, probabilities, terminated, rewards, gamma, _ = model
    n_states, n_actions = rewards.shape
    groups = (n_actions + _SIDE - 1) // _SIDE
    # Room for the worst case; pages that are never written cost nothing.
    capacity = len(next_states) + _SIDE * groups * n_states
    successors, weights = np.empty(capacity, np.uint32), np.empty((capacity, _SIDE))
    first_entries = np.zeros(n_states * groups + 1, np.uint32)
    scaled_rewards = np.full((n_states * groups, _SIDE), -np.inf)
    slots, size = np.full(n_states, -1), 0
    for place in range(n_states):
        s = order[place]
        for group in range(groups):
            begin = size
            for lane in range(min(_SIDE, n_actions - group * _SIDE)):
                a = group * _SIDE + lane
                first, end = offsets[s * n_actions + a], offsets[s * n_actions + a + 1]
                # Solving for a state's own value removes its self-loops.
                staying = 0.0
                for i in range(first, end):
                    if next_states[i] == s and not terminated[i]:
                        staying += probabilities[i]
                scale = 1 / (1 - gamma * staying)
                scaled_rewards[place * groups + group, lane] = scale * rewards[s, a]
                for i in range(first, end):
                    there = next_states[i]
                    if there != s and not terminated[i]:
                        if slots[there] < begin:
                            slots[there], successors[size] = size, places[there]
                            for other in range(_SIDE):
                                weights[size, other] = 0.0
                            size += 1
                        weights[slots[there], lane] += scale * gamma * probabilities[i]
            while size % _SIDE or size == begin:
                successors[size] = place
                for other in range(_SIDE):
                    weights[size, other] = 0.0
                size += 1
            first_entries[place * groups + group + 1] = size
    return Tiles(first_entries, successors[:size], weights[:size], scaled_rewards)


@kernel
def _chunk_successors(tiles: Tiles, n_states: int) -> tuple[Indices, Places]:
    """For each run of `_CHUNK` states, the runs whose values it reads."""
    groups, n_chunks = len(tiles.rewards) // n_states, (n_states + _CHUNK - 1) // _CHUNK
    starts, seen_from = np.zeros(n_chunks + 1, np.int64), np.full(n_chunks, -1)
    read, size = np.empty(tiles.successors.size, np.uint32), 0
    for chunk in range(n_chunks):
        first, end = chunk * _CHUNK * groups, min((chunk + 1) * _CHUNK, n_states) * groups
        for entry in range(tiles.first_entries[first], tiles.first_entries[end]):
            other = tiles.successors[entry] // _CHUNK
            if seen_from[other] != chunk:
                seen_from[other], read[size] = chunk, other
                size += 1
        starts[chunk + 1] = size
    return starts, read


@kernel
def _relaxation_limits(tiles: Tiles, n_states: int) -> Floats:
    """How far above 1 each chunk's ω may go. Along a line of states that each put the weight L on
    states swept earlier, the best ω is 1/L, and above it a change grows as the sweep carries it."""
    groups = len(tiles.rewards) // n_states
    forward = np.zeros((n_states + _CHUNK - 1) // _CHUNK)
    for s in range(n_states):
        most = 0.0
        for group in range(s * groups, (s + 1) * groups):
            earlier = 0.0, 0.0, 0.0, 0.0
            for entry in range(tiles.first_entries[group], tiles.first_entries[group + 1]):
                earlier = add_scaled(earlier, tiles.weights, entry, tiles.successors[entry] < s)
            most = max(most, max(earlier))
        forward[s // _CHUNK] += most / _CHUNK
    for chunk in range(len(forward)):
        forward[chunk] = min(1.1 * (1 / max(forward[chunk], 0.5) - 1), 1.0)
    return forward


@inlined
def _best_backup(tiles: Tiles, v: Floats, group: Any) -> float:
    """The best of the group's four actions."""
    first, end = tiles.first_entries[group], tiles.first_entries[group + np.uint64(1)]
    q = add_scaled((-0.0, -0.0, -0.0, -0.0), tiles.rewards, group, 1.0)
    q = _add_tile(q, tiles, v, first)  # apart, since there is seldom another
    for entry in range(first + _SIDE, end, _SIDE):
        q = _add_tile(q, tiles, v, entry)
    return max(max(q[0], q[1]), max(q[2], q[3]))


@inlined
def _add_tile(q: Four, tiles: Tiles, v: Floats, first: int) -> Four:
    for j in range(_SIDE):
        entry = np.uint64(first + j)
        q = add_scaled(q, tiles.weights, entry, v[tiles.successors[entry]])
    return q


@partial(inlined, fastmath=True)  # these only steer ω, so they may be summed in any order
def _compare(changes: Floats, earlier: Floats, first: np.uint64) -> tuple[float, float, float]:
    """The largest change; Σ change·earlier; and what that would be had no sign flipped."""
    largest, agreement, unanimity = 0.0, 0.0, 0.0
    for k in range(np.uint64(_CHUNK)):
        largest = max(largest, abs(changes[k]))
        agreement += changes[k] * earlier[first + k]
        unanimity += abs(changes[k] * earlier[first + k])
        earlier[first + k] = changes[k]
    return largest, agreement, unanimity


@kernel
def _sweep(
    tiles: Tiles,
    starts: Indices,
    read: Places,
    limits: Floats,
    v: Floats,
    residual: float,
    max_sweeps: int,
) -> None:
    """Over-relaxes each chunk by an ω that rises while its changes keep their signs. Whenever the
    largest change surges or stalls, all limits shrink towards plain sweeps, which must converge."""
    n_chunks, groups, one = len(limits), np.uint64(len(tiles.rewards) // len(v)), np.uint64(1)
    changed_at, swept_at = np.zeros(n_chunks, np.int64), np.zeros(n_chunks, np.int64)
    excess, last_change = np.zeros(n_chunks), np.zeros(n_chunks * _CHUNK)
    changes = np.zeros(_CHUNK)
    clock, began, daring, lowest, stalled = 0, -1, 1.0, np.inf, 0
    while began < clock < max_sweeps * n_chunks:
        began, peak = clock, 0.0
        for chunk in range(n_chunks):
            latest = 0
            for i in range(starts[chunk], starts[chunk + 1]):
                latest = max(latest, changed_at[read[i]])
            if latest < swept_at[chunk]:
                continue
            clock += 1
            swept_at[chunk] = clock
            omega, first = 1 + excess[chunk], np.uint64(chunk * _CHUNK)
            changes[:] = 0.0
            for s in range(first, min(first + np.uint64(_CHUNK), np.uint64(len(v)))):
                best = _best_backup(tiles, v, s * groups)
                for group in range(s * groups + one, (s + one) * groups):
                    best = max(best, _best_backup(tiles, v, group))
                change = best - v[s]
                # Leaving small changes unmade keeps every resting state's residual known.
                change = change if abs(change) > residual + 4 * EPS * abs(v[s]) else 0.0
                v[s] += omega * change
                changes[s - first] = change
            largest, agreement, unanimity = _compare(changes, last_change, first)
            if largest > 0:
                changed_at[chunk], peak = clock, max(peak, largest)
                if agreement >= 0.95 * unanimity:
                    excess[chunk] += 0.025 * (daring * limits[chunk] - excess[chunk])
                else:
                    excess[chunk] *= 0.9
            if peak > 4 * lowest or stalled > 40:
                daring, lowest, stalled = 0.75 * daring, np.inf, 0
                excess.fill(0.0)
        lowest, stalled = min(lowest, peak), 0 if peak < lowest else stalled + 1
