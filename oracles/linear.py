"""Solves equations that have one row a state, and so are linear."""

from collections.abc import Callable
from functools import cache

import numpy as np

from tdcheck.oracles.arrays import EPS, Floats
from tdcheck.oracles.bellman import Equations
from tdcheck.oracles.errors import PrecisionError

_DENSE_STATES = 99
_FACTORED_STATES = 1000
_KRYLOV_STEPS = 100
_MOST_ROUNDS = 20
# Keeps the matrix regular where a leak is too small to change a sum. The rounds take it out again.
_DIAGONAL = 1 + 4 * EPS


def chain_values(chain: Equations, guess: Floats) -> Floats:
    """Corrects `guess` by its residual; each further round removes the last one's rounding."""
    if not chain.outflows.all():
        raise PrecisionError.no_digit()
    invert, v = _inverse(chain), guess
    for done in range(_MOST_ROUNDS):
        try:
            correction = invert(chain.advantages(v)[0] / chain.outflows)
        except (np.linalg.LinAlgError, RuntimeError):  # how NumPy and SciPy say "singular"
            raise PrecisionError.no_digit() from None
        v = v + correction
        if done and not abs(correction).max() > 1e-9 * abs(v).max():
            break
    return v


def _inverse(chain: Equations) -> Callable[[Floats], Floats]:
    n = chain.n_states
    diagonal, moves = np.full(n, _DIAGONAL), chain.moves / chain.outflows[chain.entry_rows]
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
