"""Turns dense arrays and gymnasium's `P` tables into the flat columns of an `MDP`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdcheck.oracles.arrays import Floats, Indices, Mask, offsets_of
from tdcheck.oracles.errors import ModelError

# The number of actions, offsets, probabilities, next states, rewards and terminated flags.
Columns = tuple[int, Indices, ArrayLike, ArrayLike, ArrayLike, ArrayLike]


def numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} should be numeric and regular in shape: {error}") from None


def read_arrays(transitions: ArrayLike, rewards: ArrayLike, terminal: ArrayLike) -> Columns:
    chances, means = numbers("transitions", transitions).copy(), numbers("rewards", rewards)
    shape = chances.shape
    if len(shape) != 3 or shape[0] != shape[2]:
        raise ModelError(f"transitions has shape {shape}, but should be [state, action, state]")
    if means.shape not in (shape, shape[:2]):
        raise ModelError(f"rewards has shape {means.shape}, but should have {shape[:2]} or {shape}")
    if np.shape(terminal) == shape:
        ending, final = np.asarray(terminal), np.zeros(shape[0], dtype=bool)
    else:
        final = _terminal_states(terminal, shape[0])
        ending = np.broadcast_to(final, shape)
    chances[final] = 0
    chances[final, :, final] = 1
    entries = np.nonzero(chances)
    return (
        shape[1],
        offsets_of(np.count_nonzero(chances, axis=2)),
        chances[entries],
        entries[2],
        np.where(final[entries[0]], 0.0, means[entries[: means.ndim]]),
        ending[entries],
    )


def _terminal_states(terminal: ArrayLike | None, n_states: int) -> Mask:
    given = np.asarray(list(terminal or ()) if isinstance(terminal, set | None) else terminal)
    if given.dtype == bool and given.shape == (n_states,):
        return given
    listed = given.dtype != bool and np.isin(given, np.arange(n_states)).all()
    # A mask of zeros and ones repeats itself, and must not be read as states 0 and 1.
    if not listed or len(np.unique(given)) < given.size:
        raise ModelError(f"terminal should be distinct states below {n_states}, or a boolean mask")
    return np.isin(np.arange(n_states), given)


def read_table(table: Any) -> tuple[Columns, dict[str, Any]]:
    """The columns, and the constructor's keywords that the table also determines."""
    try:
        states = [table[state] for state in range(len(table))]
        action_counts = [len(actions) for actions in states]
        n_actions = max(action_counts)
        rows = [actions[a % len(actions)] for actions in states for a in range(n_actions)]
        columns = list(zip(*[outcome for row in rows for outcome in row], strict=True))
        chances, next_states, rewards, terminated = columns[:4]
        (stds,) = columns[4:] or [(0.0,)]
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise ModelError(
            "P[s][a] should list (probability, next_state, reward, terminated) for states and "
            f"actions numbered from 0, but reading it gave {type(error).__name__}: {error}"
        ) from None
    offsets = offsets_of(list(map(len, rows)))
    details = {"reward_stds": np.squeeze(stds), "action_counts": action_counts}
    return (n_actions, offsets, chances, next_states, rewards, terminated), details
