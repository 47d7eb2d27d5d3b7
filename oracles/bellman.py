"""The one equation behind every oracle: v(s) = max over the rows i of s of r_i + Σ_j w_ij·v(j).

A row's weights include the discount and leave out what terminates; the rest, 1 − Σ_j w_ij, is its
*leak*. For v* a state has a row for each action; for v_π, a single row that blends them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tdcheck.oracles.arrays import (
    EPS,
    TINY,
    Floats,
    Indices,
    Mask,
    offsets_of,
    owners_of,
    take_rows,
)
from tdcheck.oracles.mdp import MDP


@dataclass(frozen=True, eq=False)
class Equations:
    first_rows: Indices  # state → its rows
    offsets: Indices  # row → its entries; neither is ever empty
    targets: Indices
    weights: Floats
    leaks: Floats
    rewards: Floats
    reward_errors: Floats  # how far rounding may have moved each reward
    duration: float  # no policy takes more steps than this to leak away, on average

    @classmethod
    def of(cls, mdp: MDP, gamma: float) -> Equations:
        starts = mdp.offsets[:-1]
        ending = np.add.reduceat(mdp.probabilities * mdp.terminated, starts)
        magnitudes = np.add.reduceat(mdp.probabilities * abs(mdp.rewards), starts)
        return cls(
            first_rows=np.arange(mdp.n_states + 1) * mdp.n_actions,
            offsets=mdp.offsets,
            targets=mdp.next_states.astype(np.intp),
            weights=gamma * mdp.probabilities * ~mdp.terminated,
            leaks=1 - gamma + gamma * ending,
            rewards=mdp.expected_rewards.ravel(),
            reward_errors=(np.diff(mdp.offsets) + 2) * EPS * magnitudes,
            duration=1 / (1 - gamma) if gamma < 1 else np.inf,
        )

    @property
    def n_states(self) -> int:
        return len(self.first_rows) - 1

    @cached_property
    def row_states(self) -> Indices:
        return owners_of(self.first_rows)

    @cached_property
    def entry_rows(self) -> Indices:
        return owners_of(self.offsets)

    @cached_property
    def entry_states(self) -> Indices:
        return self.row_states[self.entry_rows]

    @cached_property
    def moves(self) -> Floats:
        """The weights, without those on a row's own state."""
        moves: Floats = self.weights * (self.targets != self.entry_states)
        return moves

    @cached_property
    def outflows(self) -> Floats:
        """What leaves each row's state. It is a sum, since 1 − (what stays) would cancel."""
        return self.leaks + self.row_sums(self.moves)

    def row_sums(self, entries: Floats) -> Floats:
        if len(entries) == len(self.rewards):
            return entries
        return np.add.reduceat(entries, self.offsets[:-1])

    def backup(self, v: Floats) -> Floats:
        return self.rewards + self.row_sums(self.weights * v[self.targets])

    def best(self, scores: Floats) -> Floats:
        return np.maximum.reduceat(scores, self.first_rows[:-1])

    def best_rows(self, scores: Floats) -> Indices:
        """For each state, its first row of the highest score."""
        winners = np.flatnonzero(~(scores < self.best(scores)[self.row_states]))  # NaN too
        return winners[np.searchsorted(winners, self.first_rows[:-1])]

    def advantages(self, v: Floats) -> tuple[Floats, Floats]:
        """Each row's backup minus its state's value, and a bound on the rounding in that.

        Summing differences of values keeps the rounding small where values are large and alike.
        """
        gains = self.weights * (v[self.targets] - v[self.entry_states])
        lost = self.leaks * v[self.row_states]
        magnitudes = self.row_sums(abs(gains)) + abs(lost) + abs(self.rewards)
        rounding = (np.diff(self.offsets) + 4) * EPS * magnitudes + self.reward_errors + TINY
        return self.rewards + self.row_sums(gains) - lost, rounding

    def select(self, rows: Indices, first_rows: Indices | None = None) -> Equations:
        """Keeps these rows: one for each state, unless `first_rows` shares them out otherwise."""
        offsets, entries = take_rows(self.offsets, rows)
        return Equations(
            np.arange(len(rows) + 1) if first_rows is None else first_rows,
            offsets,
            self.targets[entries],
            self.weights[entries],
            self.leaks[rows],
            self.rewards[rows],
            self.reward_errors[rows],
            self.duration,
        )

    def stopping(self, rows: Mask) -> Equations:
        """These rows end the episode instead, with no reward."""
        return replace(
            self,
            weights=self.weights * ~rows[self.entry_rows],
            leaks=np.where(rows, 1.0, self.leaks),
            rewards=self.rewards * ~rows,
            reward_errors=self.reward_errors * ~rows,
        )

    def with_stops(self) -> tuple[Equations, Indices]:
        """Gives each state a further row that stops. Also returns those rows."""
        firsts = self.first_rows[:-1]
        rows = np.insert(np.arange(len(self.rewards)), firsts, firsts)
        added = np.insert(np.zeros(len(self.rewards), dtype=bool), firsts, True)
        longer = self.select(rows, self.first_rows + np.arange(self.n_states + 1))
        return longer.stopping(added), np.flatnonzero(added)

    def joined(self, labels: Indices) -> tuple[Equations, Indices]:
        """States with one label become one, which has all their rows. Also each row's origin."""
        owners = labels[self.row_states]
        origins = np.argsort(owners, kind="stable")
        relabelled = replace(self, targets=labels[self.targets])
        return relabelled.select(origins, offsets_of(np.bincount(owners))), origins

    def blend(self, shares: Floats) -> Equations:
        """One row for each state: the mean of its rows, weighted by `shares`."""
        rows = np.flatnonzero(shares)
        counts = np.bincount(self.row_states[rows], minlength=self.n_states)
        used, shares = self.select(rows, offsets_of(counts)), shares[rows]

        def mean(values: Floats) -> Floats:
            return np.add.reduceat(shares * values, used.first_rows[:-1])

        return Equations(
            np.arange(self.n_states + 1),
            used.offsets[used.first_rows],
            used.targets,
            used.weights * shares[used.entry_rows],
            mean(used.leaks),
            mean(used.rewards),
            mean(used.reward_errors) + (counts + 2) * EPS * mean(abs(used.rewards)),
            self.duration,
        )

    def diverted(self, chance: float, detour: Equations) -> Equations:
        """With this chance, each row gives way to its state's row in `detour`.

        The detours become states of their own, numbered after the others, so the size only doubles.
        """
        n_rows, ends, kept = len(self.rewards), self.offsets[1:], 1 - chance
        offsets = self.offsets + np.arange(n_rows + 1)
        targets = np.insert(self.targets, ends, self.n_states + self.row_states)
        return Equations(
            np.concatenate((self.first_rows, n_rows + detour.first_rows[1:])),
            np.concatenate((offsets, offsets[-1] + detour.offsets[1:])),
            np.concatenate((targets, detour.targets)),
            np.concatenate((np.insert(kept * self.weights, ends, chance), detour.weights)),
            np.concatenate((kept * self.leaks, detour.leaks)),
            np.concatenate((kept * self.rewards, detour.rewards)),
            np.concatenate((kept * self.reward_errors, detour.reward_errors)),
            2 * self.duration,
        )
