"""Finds the best row for each state of a Bellman equation, and its values."""

import numpy as np

from tdcheck.oracles import endings
from tdcheck.oracles.arrays import EPS, Floats, Indices
from tdcheck.oracles.bellman import Equations
from tdcheck.oracles.errors import PrecisionError
from tdcheck.oracles.linear import chain_values

_SWEEPS_PER_LOOK = 8


def warm_up(equations: Equations, guess: Floats | None = None) -> tuple[Floats, Indices]:
    """Value iteration until the greedy policy settles, since sweeps are cheaper than solves."""
    v = np.zeros(equations.n_states) if guess is None else guess
    rows = equations.best_rows(equations.backup(v))
    if guess is not None or len(rows) == len(equations.rewards):
        return v, rows
    for _ in range(min(equations.n_states // _SWEEPS_PER_LOOK, 4 * int(len(v) ** 0.5))):
        for _ in range(_SWEEPS_PER_LOOK):
            scores = equations.backup(v)
            v = equations.best(scores)
        previous, rows = rows, equations.best_rows(scores)
        if (v - scores[previous] <= 1e-6 * abs(v)).all():
            break
    return v, rows


def improve(equations: Equations, v: Floats, rows: Indices) -> tuple[Floats, Indices, int | None]:
    """Policy iteration from a policy that ends.

    It stops short of a policy that does not end, and then also gives a state that this would trap.
    """
    tried = set()
    while True:
        v = chain_values(equations.select(rows), v)
        if not np.isfinite(v).all():
            raise PrecisionError.overflow()
        advantages, rounding = equations.advantages(v)
        # A row's advantage feels the rounding in v only as far as the row leaves its state.
        grain = EPS * (abs(v) + EPS * abs(v).max())
        noise = rounding + grain[equations.row_states] * equations.outflows / 2
        best = equations.best_rows(advantages - noise)
        ahead = advantages[best] - advantages[rows] > noise[best] + noise[rows]
        better = np.where(ahead, best, rows)
        # Any return to a policy, not just the last one, means that only rounding is left.
        tried.add(hash(rows.tobytes()))
        if hash(better.tobytes()) in tried:
            return v, rows, None
        if np.isinf(equations.duration):
            trapped = endings.trapped(equations.select(better))
            if trapped.any():
                return v, rows, int(trapped.argmax())
        rows = better
