"""A finite MDP as a sparse list of outcomes, validated once and read-only afterwards."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdcheck.oracles import graphs, layouts
from tdcheck.oracles.arrays import Floats, Indices, Mask, offsets_of, owners_of
from tdcheck.oracles.errors import ModelError

if TYPE_CHECKING:
    import gymnasium

    from tdcheck.oracles.playing import MDPEnv

# Admits probabilities that were once float32; what passes is rescaled to sum to 1.
SUM_TOLERANCE = 1e-6


class MDP:
    """The outcomes of action a in state s are entries `offsets[i]:offsets[i + 1]`, i = s·A + a, of
    `probabilities`, `next_states`, `rewards`, `reward_stds` and `terminated`.

    Termination belongs to the outcome, not to the state it names. `rewards` are the means of
    normal distributions with the deviations `reward_stds`. State s offers only its first
    `action_counts[s]` actions; any other action a repeats action `a % action_counts[s]`.
    `observations[s]` is what an agent sees in state s, and `first_action` is its name for action 0.
    """

    def __init__(
        self,
        n_actions: int,
        offsets: ArrayLike,
        probabilities: ArrayLike,
        next_states: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike,
        *,
        start: ArrayLike | None = None,
        reward_stds: ArrayLike = 0.0,
        action_counts: ArrayLike | None = None,
        observations: Sequence[Hashable] | None = None,
        first_action: int = 0,
    ) -> None:
        self.offsets: Indices = np.array(offsets, dtype=np.int64)
        self.n_actions = int(n_actions)
        n_rows = len(self.offsets) - 1
        if self.n_actions < 1 or n_rows < 1 or n_rows % self.n_actions or self.offsets[0]:
            raise ModelError("an MDP needs a state, an action, and a row of outcomes for each pair")
        self.n_states = n_rows // self.n_actions
        self._require_rows(np.diff(self.offsets) > 0, "has no outcomes")

        chances = self._column("probability", probabilities)
        self._require(chances >= 0, "probability", chances, "at least 0")
        totals = np.add.reduceat(chances, self.offsets[:-1])
        self._require_rows(abs(totals - 1) <= SUM_TOLERANCE, "has probabilities of sum", totals)
        targets = self._column("next state", next_states)
        known = (targets >= 0) & (targets < self.n_states) & (targets == np.floor(targets))
        self._require(known, "next state", targets, f"one of 0 to {self.n_states - 1}")
        flags = self._column("terminated flag", terminated)
        self._require((flags == 0) | (flags == 1), "terminated flag", flags, "true or false")
        means, stds = self._column("reward", rewards), self._column("deviation", reward_stds)
        self._require(stds >= 0, "reward deviation", stds, "at least 0")

        possible = chances > 0
        self.probabilities: Floats = (chances / np.repeat(totals, np.diff(self.offsets)))[possible]
        self.offsets = offsets_of(np.add.reduceat(possible, self.offsets[:-1], dtype=np.int64))
        self.next_states: Indices = targets[possible].astype(np.int32)
        self.terminated: Mask = flags[possible].astype(bool)
        self.rewards: Floats = means[possible]
        self.reward_stds: Floats = stds[possible] if stds.any() else np.zeros(len(self.rewards))
        self.expected_rewards: Floats = np.add.reduceat(
            self.probabilities * self.rewards, self.offsets[:-1]
        ).reshape(self.n_states, self.n_actions)
        self.largest_reward = float(max(self.rewards.max(), -self.rewards.min()))
        self.start = _start_distribution(start, self.n_states)
        self.action_counts = self._action_counts(action_counts)
        self.observations = range(self.n_states) if observations is None else observations
        if len(self.observations) != self.n_states:
            raise ModelError(f"there should be {self.n_states} observations, one for each state")
        self.first_action = first_action
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @classmethod
    def from_arrays(
        cls,
        transitions: ArrayLike,
        rewards: ArrayLike,
        *,
        terminal: ArrayLike = (),
        start: ArrayLike | None = None,
    ) -> MDP:
        """From `transitions[s, a, s']` and `rewards[s, a]` or `rewards[s, a, s']`.

        `terminal` gives the terminal states, as numbers or a mask; their own rows are ignored.
        A mask shaped like `transitions` marks single transitions instead. `start` is a state or a
        distribution, by default state 0.
        """
        return cls(*layouts.read_arrays(transitions, rewards, terminal), start=start)

    @classmethod
    def from_table(cls, P: Any, start: ArrayLike | None = None, **details: Any) -> MDP:
        """From `P[s][a] = [(probability, next_state, reward, terminated), ...]`.

        States may have different numbers of actions. A fifth item in each outcome is the standard
        deviation of its reward. `details` go to the constructor.
        """
        columns, found = layouts.read_table(P)
        return cls(*columns, **{"start": start, **found, **details})

    @classmethod
    def from_env(cls, env: gymnasium.Env[Any, Any], start: ArrayLike | None = None) -> MDP:
        """The MDP that `env` follows, time limit aside, or `ModelError` if that is unknown."""
        from tdcheck.oracles.environments import model_of

        return model_of(env, start)

    def as_env(self) -> MDPEnv:
        """A gymnasium env that plays this MDP, and shows its states by number."""
        from tdcheck.oracles.playing import MDPEnv

        return MDPEnv(self)

    @cached_property
    def available(self) -> Mask:
        """[s, a]: whether state s offers action a."""
        return np.arange(self.n_actions) < self.action_counts[:, None]

    def reachable(self, actions: Mask | None = None) -> Mask:
        """The states in which an agent can have to act, if it keeps to `actions[s, a]`."""
        rows = owners_of(self.offsets)
        live = ~self.terminated if actions is None else ~self.terminated & actions.ravel()[rows]
        edges = rows[live] // self.n_actions, self.next_states[live]
        return np.isfinite(graphs.distances(*edges, origins=self.start > 0))

    def __repr__(self) -> str:
        return f"<MDP: {self.n_states} states, {self.n_actions} actions>"

    def _column(self, name: str, values: ArrayLike) -> Floats:
        column = layouts.numbers(f"each {name}", values)
        if column.shape not in ((), (self.offsets[-1],)):
            raise ModelError(f"each of the {self.offsets[-1]} outcomes should have one {name}")
        column = np.broadcast_to(column, self.offsets[-1])
        self._require(np.isfinite(column), name, column, "finite")
        return column

    def _require(self, holds: Mask, name: str, values: Floats, wanted: str) -> None:
        if not holds.all():
            entry = int(holds.argmin())
            place = self._place(int(np.searchsorted(self.offsets, entry, side="right")) - 1)
            raise ModelError(f"{place} has the {name} {values[entry]:g}, which should be {wanted}")

    def _require_rows(self, holds: Mask, fault: str, totals: Floats | None = None) -> None:
        if not holds.all():
            row = int(holds.argmin())
            detail = "" if totals is None else f" {totals[row]:.9g}, which should be 1"
            raise ModelError(f"{self._place(row)} {fault}{detail}")

    def _place(self, row: int) -> str:
        return f"state {row // self.n_actions}, action {row % self.n_actions}"

    def _action_counts(self, given: ArrayLike | None) -> NDArray[np.int64]:
        if given is None:
            return np.full(self.n_states, self.n_actions)
        counts = np.array(given, dtype=np.int64)
        if counts.shape != (self.n_states,) or counts.min() < 1 or counts.max() > self.n_actions:
            raise ModelError(f"each state should offer from 1 to {self.n_actions} actions")
        return counts


def _start_distribution(start: ArrayLike | None, n_states: int) -> Floats:
    given = layouts.numbers("start", 0 if start is None else start)
    if given.ndim == 0:
        given = (np.arange(n_states) == given).astype(np.float64)
    if given.shape != (n_states,) or given.min() < 0 or not abs(given.sum() - 1) <= SUM_TOLERANCE:
        raise ModelError(f"start should be one of the {n_states} states, or a distribution on them")
    return given / float(given.sum())
