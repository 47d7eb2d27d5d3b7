"""Holds a finished table against the oracle: its value error, and what its policy earns."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from tdcheck import oracles
from tdcheck.oracles import MDP
from tdcheck.oracles.arrays import Floats, Indices, Mask
from tdcheck.ui.grid_drawing import grid_of


@dataclass(frozen=True, eq=False)
class TableAudit:
    """Errors cover the states in which an agent can have to act. Returns are exact expectations
    from the start, with no time limit; at γ = 1, a policy that pays for ever earns −∞."""

    kind: str  # "V" or "Q"
    target: str  # the values that the table was compared with
    max_error: float
    rms_error: float
    worst_state: Hashable
    missing_states: int  # those that a dict lacks; they count with its default, or 0
    greedy_return: float  # ties go to the first action, as with `argmax`
    greedy_return_random_ties: float
    optimal_return: float
    greedy_policy: Indices = field(repr=False)
    suboptimal_states: tuple[Hashable, ...] = field(repr=False)

    @property
    def regret(self) -> float:
        return max(self.optimal_return - self.greedy_return, 0.0)

    def __str__(self) -> str:
        lines = [
            f"{self.kind} against {self.target}: largest error {self.max_error:.4g} "
            f"(state {self.worst_state}), RMS error {self.rms_error:.4g}",
            f"Its greedy policy earns {self.greedy_return:.6g}; the best earns "
            f"{self.optimal_return:.6g}",
            f"States where its greedy action is not optimal: {len(self.suboptimal_states)}",
        ]
        if not np.isclose(self.greedy_return, self.greedy_return_random_ties):
            lines.append(
                f"With ties broken at random it earns {self.greedy_return_random_ties:.6g}"
            )
        if self.missing_states:
            lines.append(f"States missing from the table: {self.missing_states}")
        return "\n".join(lines)


def audit_table(
    table: Any,
    env_or_mdp: gymnasium.Env[Any, Any] | MDP,
    gamma: float,
    *,
    policy: ArrayLike | None = None,
    epsilon: float | None = None,
) -> TableAudit:
    """Compares V or Q with the optimal values; or with those of `policy`, for prediction; or with
    those of the best `epsilon`-soft policy, for SARSA. V is made greedy by a step of the model."""
    if policy is not None and epsilon is not None:
        raise ValueError("give a policy or an epsilon to compare with, not both")
    if isinstance(env_or_mdp, MDP):
        mdp, grid = env_or_mdp, None
    else:
        mdp, grid = MDP.from_env(env_or_mdp), grid_of(env_or_mdp)
    values, present = _read(table, mdp, None if grid is None else grid.states.shape)
    live, is_q = mdp.reachable(), values.ndim == 2
    counted = live[:, None] & mdp.available if is_q else live
    if not np.isfinite(values[counted]).all():
        state = np.argwhere(counted & ~np.isfinite(values))[0, 0]
        raise ValueError(f"the table has {values[state]} at state {mdp.observations[state]}")
    values = np.where(counted, values, 0.0)

    core = _confined(mdp, live)
    best = oracles.solve(core, gamma)
    truth: oracles.Values
    if policy is not None:
        target, truth = "the given policy's values", oracles.evaluate(core, policy, gamma)
    elif epsilon is not None:
        target, truth = "the best ε-soft policy's values", oracles.solve_soft(core, gamma, epsilon)
    else:
        target, truth = "the optimal values", best
    errors = abs(values - (truth.q if is_q else truth.v)) * counted

    scores = np.where(mdp.available, values if is_q else _one_step(mdp, values, gamma), -np.inf)
    ties, greedy = scores == scores.max(axis=1, keepdims=True), scores.argmax(axis=1)
    wrong = np.flatnonzero(live & ~best.optimal_actions[np.arange(mdp.n_states), greedy])
    return TableAudit(
        kind="Q" if is_q else "V",
        target=target,
        max_error=float(errors.max()),
        rms_error=float(np.sqrt(np.mean(errors[counted] ** 2))),
        worst_state=mdp.observations[int(np.unravel_index(errors.argmax(), errors.shape)[0])],
        missing_states=int((live & ~present).sum()),
        greedy_return=_earnings(mdp, greedy[:, None] == np.arange(mdp.n_actions), gamma),
        greedy_return_random_ties=_earnings(mdp, ties, gamma),
        optimal_return=best.start_value,
        greedy_policy=greedy + mdp.first_action,
        suboptimal_states=tuple(dict.fromkeys(mdp.observations[int(s)] for s in wrong)),
    )


def _confined(mdp: MDP, live: Mask) -> MDP:
    """Ends the episode in all other states, so that what never happens cannot diverge."""
    outside = np.repeat(~live, np.diff(mdp.offsets[:: mdp.n_actions]))
    columns = mdp.probabilities, mdp.next_states, mdp.rewards, mdp.terminated | outside
    return MDP(
        mdp.n_actions, mdp.offsets, *columns, start=mdp.start, action_counts=mdp.action_counts
    )


def _earnings(mdp: MDP, actions: Mask, gamma: float) -> float:
    policy = actions / actions.sum(axis=1, keepdims=True)
    try:
        return oracles.evaluate(_confined(mdp, mdp.reachable(actions)), policy, gamma).start_value
    except oracles.DivergenceError:  # the optimum is finite, so this can only be a loss
        return -np.inf
    except oracles.PrecisionError:  # it wanders for too long to tell
        return np.nan


def _one_step(mdp: MDP, v: Floats, gamma: float) -> Floats:
    later = mdp.probabilities * v[mdp.next_states] * ~mdp.terminated
    totals = np.add.reduceat(later, mdp.offsets[:-1])
    return mdp.expected_rewards + gamma * totals.reshape(mdp.n_states, mdp.n_actions)


def _read(table: Any, mdp: MDP, grid: tuple[int, ...] | None) -> tuple[Floats, Mask]:
    """The table as [state] or [state, action], and which states it has."""
    if hasattr(table, "to_dict"):  # pandas: go by its labels, not its order
        table = table.T.to_dict()
    if isinstance(table, Mapping):
        return _read_dict(table, mdp, grid)
    return _read_array(table, mdp, grid), np.ones(mdp.n_states, dtype=bool)


def _read_array(table: Any, mdp: MDP, grid: tuple[int, ...] | None) -> Floats:
    try:
        array = np.asarray(table, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the table should be a dict or an array of numbers: {error}") from None
    seen = np.array(mdp.observations)
    # The states' own order comes first, then the ways in which a learner would index them.
    layouts: dict[tuple[int, ...], Any] = {(mdp.n_states,): ...}
    if seen.ndim == 2:
        layouts[(32, 11, 2)] = tuple(seen.T)  # Blackjack's observation space
    elif len(distinct := np.unique(seen)) < mdp.n_states:
        layouts[distinct.shape] = seen
    if grid:
        layouts[grid] = np.unravel_index(seen, grid)
    for shape, index in layouts.items():
        if array.shape in (shape, (*shape, mdp.n_actions)):
            values: Floats = array[index]
            return values
    raise ValueError(
        f"the table has shape {array.shape}, but V should have {' or '.join(map(str, layouts))}, "
        f"and Q one more axis of {mdp.n_actions} actions"
    )


def _read_dict(
    table: Mapping[Any, Any], mdp: MDP, grid: tuple[int, ...] | None
) -> tuple[Floats, Mask]:
    states: dict[tuple[Any, ...], list[int]] = {}
    for state, observation in enumerate(mdp.observations):
        states.setdefault(_flat(observation), []).append(state)
    entries = dict(_leaves(table, mdp.first_action))
    if not entries:
        raise ValueError("the table is empty")
    depth, longest = len(next(iter(states))), max(map(len, entries))
    if grid and longest == 3:
        states, depth = {divmod(s, grid[1]): [s] for s in range(mdp.n_states)}, 2
    elif grid and set(entries) <= set(np.ndindex(grid)) and all(map(np.isscalar, table.values())):
        raise ValueError(
            "the keys could be (row, column) or (state, action); pass an array instead"
        )

    is_q = longest > depth
    values = np.empty((mdp.n_states, mdp.n_actions) if is_q else mdp.n_states)
    values[:] = _default(table)
    present, actions = np.zeros(mdp.n_states, dtype=bool), range(mdp.n_actions)
    for key, value in entries.items():
        if len(key) != depth + is_q or (
            is_q and key[-1] not in [a + mdp.first_action for a in actions]
        ):
            raise ValueError(f"the table's entry {key} names no state, or no action, of this env")
        if key[:depth] in states:
            found = states[key[:depth]]
            values[(found, int(key[-1]) - mdp.first_action) if is_q else found] = value
            present[found] = True
        elif isinstance(mdp.observations, range):  # Blackjack's learners also see bust hands
            raise ValueError(f"the table's entry {key} names no state of this env")
    if not present.any():
        raise ValueError(f"no key of the table is an observation such as {mdp.observations[0]}")
    return values, present


def _leaves(table: Any, first_action: int) -> Iterator[tuple[tuple[Any, ...], float]]:
    """Each number in nested dicts and rows, with the keys that lead to it as one flat tuple."""
    if isinstance(table, Mapping) or np.ndim(table):
        items = table.items() if isinstance(table, Mapping) else enumerate(table, first_action)
        for key, inner in items:
            for rest, value in _leaves(inner, first_action):
                yield _flat(key) + rest, value
    else:
        try:
            yield (), float(table)
        except (TypeError, ValueError):
            raise ValueError(f"the table holds {table!r}, which is not a number") from None


def _flat(key: Any) -> tuple[Any, ...]:
    return sum(map(_flat, key), ()) if isinstance(key, tuple) else (key,)


def _default(table: Any) -> ArrayLike:
    """What a defaultdict would give for a state it lacks, found without adding a key to it."""
    factory = getattr(table, "default_factory", None)
    if factory is None:
        return 0.0
    made = factory()
    return _default(made) if isinstance(made, Mapping) else made if np.size(made) else 0.0
