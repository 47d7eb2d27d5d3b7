"""Picks the compiled method for a large discounted model. Each is poor on the other's models."""

import numpy as np

from tdcheck.oracles.compiled import Certified, Model, Team, certify, kernel
from tdcheck.oracles.gauss_seidel import sweep_values
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.modified_policy_iteration import iterate_values
from tdcheck.oracles.softening import softened

_SAMPLES, _DEPTH, _CROWD = 5, 6, 400


def solve_large(mdp: MDP, gamma: float, tolerance: float, epsilon: float = 0.0) -> Certified | None:
    """Gives up, with a bound above the tolerance, once exact policy iteration would be quicker."""
    given = Model.of(mdp, gamma)
    model = softened(given, mdp.action_counts, epsilon) if epsilon else given
    if model is None:
        return None
    residual = 0.6 * tolerance * (1 - gamma)  # the rest is left for rounding
    with Team(mdp) as team:
        mixing = _mixes_quickly(model)
        v = iterate_values(model, team, residual) if mixing else None
        if v is None:
            v = sweep_values(model, residual, 30 if mixing else 1000 + 5 * int(mdp.n_states**0.5))
        return certify(mdp, given, team, v, epsilon)


@kernel
def _mixes_quickly(model: Model) -> bool:
    """Whether a few steps lead to a crowd of states, as in a random graph and unlike on a grid."""
    n_states, n_actions = model.rewards.shape
    seen_from, found = np.zeros(n_states, np.uint8), np.empty(_CROWD, np.int64)
    crowds = 0
    for sample in range(1, _SAMPLES + 1):
        found[0], head, size = sample * n_states // (_SAMPLES + 1), 0, 1
        for _ in range(_DEPTH):
            layer_end = size
            while head < layer_end and size < _CROWD:
                first = found[head] * n_actions
                for i in range(model.offsets[first], model.offsets[first + n_actions]):
                    there = model.next_states[i]
                    if size < _CROWD and seen_from[there] != sample and not model.terminated[i]:
                        seen_from[there], found[size] = sample, there
                        size += 1
                head += 1
        crowds += size == _CROWD
    return crowds > 1
