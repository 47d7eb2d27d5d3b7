"""Solves equations that have one row a state, and so are linear."""

from collections.abc import Callable
from functools import cache

import numpy as np

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.bellman import Equations

_DENSE_STATES = 99
_FACTORED_STATES = 1000
_KRYLOV_STEPS = 100


def chain_values(chain: Equations, guess: Floats) -> Floats:
    """Corrects `guess` by its residual twice; the second round removes the first one's rounding."""
    invert = _inverse(chain)
    v = guess
    for _ in range(2):
        v = v + invert(chain.advantages(v)[0])
    return v


def _inverse(chain: Equations) -> Callable[[Floats], Floats]:
    n = chain.n_states
    # The diagonal is summed from what leaves a state, since 1 − (what stays) would cancel.
    moves = chain.weights * (chain.targets != chain.entry_states)
    diagonal = chain.leaks + chain.row_sums(moves)
    if n <= _DENSE_STATES:
        cells = chain.entry_states * n + chain.targets
        dense = np.diag(diagonal) - np.bincount(cells, moves, n * n).reshape(n, n)
        return lambda residual: np.asarray(np.linalg.solve(dense, residual), dtype=np.float64)

    from scipy.sparse import csc_array, linalg

    states = np.arange(n)
    places = np.concatenate((states, chain.entry_states)), np.concatenate((states, chain.targets))
    matrix = csc_array((np.concatenate((diagonal, -moves)), places), shape=(n, n))
    factors = cache(lambda: linalg.splu(matrix))

    def invert(residual: Floats) -> Floats:
        # Well-mixed chains, whose factors would fill in, are those that Krylov steps solve quickly.
        if n > _FACTORED_STATES and not factors.cache_info().currsize:
            scale = float(abs(residual).max()) or 1.0
            with np.errstate(all="ignore"):
                x, _ = linalg.bicgstab(matrix, residual / scale, rtol=1e-10, maxiter=_KRYLOV_STEPS)
                if abs(matrix @ x - residual / scale).max() < 1e-7:
                    return np.asarray(x * scale, dtype=np.float64)
        return np.asarray(factors().solve(residual), dtype=np.float64)

    return invert
