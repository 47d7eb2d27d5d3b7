"""Taxi with `fickle_passenger=True`, whose dynamics are not those of its `P`."""

from typing import Any

import numpy as np

from tdcheck.oracles.arrays import offsets_of, owners_of, take_rows
from tdcheck.oracles.mdp import MDP

_IN_TAXI, _DESTINATIONS = 4, 4


def fickle_taxi(env: Any, plain: MDP) -> MDP:
    """The passenger may pick another destination once, when the taxi first moves with them.

    The observation does not show whether that moment has passed. States 0 to 499 are before it,
    and the rest repeat the undelivered states for after it.
    """
    fickleness = float(np.clip(getattr(env, "fickle_probability", 0.3), 0, 1))
    row, column, passenger, destination = np.indices((5, 5, _IN_TAXI + 1, _DESTINATIONS)).reshape(
        4, -1
    )
    undelivered = passenger != destination
    observations = np.concatenate((np.arange(plain.n_states), np.flatnonzero(undelivered)))
    settled = np.arange(plain.n_states)
    settled[undelivered] = np.arange(plain.n_states, len(observations))

    plain_rows = observations[:, None] * plain.n_actions + np.arange(plain.n_actions)
    offsets, entries = take_rows(plain.offsets, plain_rows.ravel())
    state = owners_of(offsets) // plain.n_actions
    here, there = observations[state], plain.next_states[entries]
    undecided = state < plain.n_states
    moves = (row[here] != row[there]) | (column[here] != column[there])
    decides = undecided & moves & (passenger[here] == _IN_TAXI)

    # An outcome that decides splits into one for each destination, the old one first.
    splits = offsets_of(np.where(decides, _DESTINATIONS, 1))
    source = owners_of(splits)
    shift = np.arange(len(source)) - splits[source]
    there, entries = there[source], entries[source]
    there = there - destination[there] + (destination[there] + shift) % _DESTINATIONS
    share = np.where(shift, fickleness / (_DESTINATIONS - 1), 1 - fickleness * decides[source])
    return MDP(
        plain.n_actions,
        splits[offsets],
        plain.probabilities[entries] * share,
        np.where((undecided & ~decides)[source], there, settled[there]),
        plain.rewards[entries],
        plain.terminated[entries],
        start=np.pad(plain.start, (0, undelivered.sum())),
        observations=observations.tolist(),
    )
