"""Moves exploration into the model, so that its best policy is the best ε-soft one of the original.

Each action's outcomes become 1 − ε of its own and ε of the mean over its state's actions.
"""

from typing import Any

import numpy as np

from tdcheck.oracles.arrays import Floats, Indices
from tdcheck.oracles.compiled import Model, kernel

_MOST_GROWTH = 12  # where actions share no successors, the model grows by their number


def softened(model: Model, offered: Indices, epsilon: float) -> Model | None:
    """None if it would be too large."""
    n_actions = model.rewards.shape[1]
    slots, successors, firsts = _slots(model)
    if n_actions * len(successors) > _MOST_GROWTH * len(slots):
        return None
    columns = _mixed(model, offered, epsilon, slots, successors, firsts)
    for column in columns:
        column.flags.writeable = False  # as an MDP's are, or numba would compile the solvers anew
    return Model(*columns, model.gamma, model.terminates)


@kernel
def _slots(model: Model) -> tuple[Indices, Indices, Indices]:
    """Each outcome's place in the list of each state's distinct successors, that list, and where
    each state's part of it starts. The successor −1 stands for all that ends the episode."""
    n_states, n_actions = model.rewards.shape
    slots, successors = (
        np.empty(len(model.next_states), np.int64),
        np.empty(len(model.next_states), np.int64),
    )
    latest, firsts, size = np.full(n_states + 1, -1), np.zeros(n_states + 1, np.int64), 0
    for s in range(n_states):
        for i in range(model.offsets[s * n_actions], model.offsets[(s + 1) * n_actions]):
            there = -1 if model.terminated[i] else np.int64(model.next_states[i])
            if latest[there] < firsts[s]:
                latest[there], successors[size] = size, there
                size += 1
            slots[i] = latest[there] - firsts[s]
        firsts[s + 1] = size
    return slots, successors[:size], firsts


@kernel
def _mixed(
    model: Model,
    offered: Indices,
    epsilon: float,
    slots: Indices,
    successors: Indices,
    firsts: Indices,
) -> tuple[Any, Any, Any, Any, Any]:
    n_states, n_actions = model.rewards.shape
    size = n_actions * len(successors)
    offsets, rewards = np.zeros(len(model.offsets), np.uint64), np.empty((n_states, n_actions))
    next_states, chances, ends = np.empty(size, np.uint32), np.empty(size), np.empty(size, np.bool_)
    shared: Floats = np.zeros(len(successors))
    for s in range(n_states):
        first, width, share, bonus = firsts[s], firsts[s + 1] - firsts[s], epsilon / offered[s], 0.0
        for i in range(model.offsets[s * n_actions], model.offsets[s * n_actions + offered[s]]):
            shared[first + slots[i]] += share * model.probabilities[i]
        for a in range(offered[s]):
            bonus += share * model.rewards[s, a]
        for a in range(n_actions):
            row, begin = s * n_actions + a, first * n_actions + a * width
            for k in range(width):
                there = successors[first + k]
                next_states[begin + k], ends[begin + k] = max(there, 0), there < 0
                chances[begin + k] = shared[first + k]
            for i in range(model.offsets[row], model.offsets[row + 1]):
                chances[begin + slots[i]] += (1 - epsilon) * model.probabilities[i]
            offsets[row + 1] = begin + width
            rewards[s, a] = (1 - epsilon) * model.rewards[s, a] + bonus
    return offsets, next_states, chances, ends, rewards
