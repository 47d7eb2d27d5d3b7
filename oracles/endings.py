"""What γ = 1 needs: which policies end, and where an agent can idle for ever at no cost."""

from dataclasses import dataclass, replace

import numpy as np

from tdcheck.oracles import graphs
from tdcheck.oracles.arrays import Floats, Indices, Mask, offsets_of
from tdcheck.oracles.bellman import Equations


def steps_to(equations: Equations, goals: Mask, allowed: Mask | None = None) -> Floats:
    """The fewest steps in which each state may reach a goal state by allowed rows."""
    edges = equations.weights > 0
    if allowed is not None:
        edges &= allowed[equations.entry_rows]
    return graphs.distances(equations.targets[edges], equations.entry_states[edges], origins=goals)


def steps_to_end(equations: Equations) -> Floats:
    return steps_to(equations, equations.best(equations.leaks) > 0)


def rows_towards(equations: Equations, steps: Floats, allowed: Mask | bool = True) -> Indices:
    """For each state, the allowed row that shortens `steps` most, among those that may at all."""
    steps = np.minimum(steps, equations.n_states)
    progress = equations.weights * (steps[equations.entry_states] - steps[equations.targets])
    may_advance = (equations.row_sums(np.maximum(progress, 0)) > 0) | (equations.leaks > 0)
    drift = equations.row_sums(progress) + equations.leaks * (steps[equations.row_states] + 1)
    return equations.best_rows(np.where(may_advance & allowed, drift, -np.inf))


def idle_rows(equations: Equations) -> tuple[Mask, Indices]:
    """The rows that can be followed for ever without reward, and a label for each state that it
    shares with those it can visit and return from in that way (the maximal end components)."""
    idle = (equations.leaks == 0) & (abs(equations.rewards) <= equations.reward_errors)
    labels = np.arange(equations.n_states)
    tails, heads, possible = equations.entry_states, equations.targets, equations.weights > 0
    while idle.any():
        edges = idle[equations.entry_rows] & possible
        labels = graphs.strong_components(tails[edges], heads[edges], equations.n_states)
        leaving = edges & (labels[tails] != labels[heads])
        if not leaving.any():
            return idle, labels
        idle = _without(equations, idle, equations.entry_rows[leaving])
    return idle, np.arange(equations.n_states)


def _without(equations: Equations, idle: Mask, rows: Indices) -> Mask:
    """Drops these rows, then those that lead to a state with none left. A corridor thus unravels
    in one call, instead of by one state for each search of the whole graph."""
    idle = idle.copy()
    idle[rows] = False
    entries = np.flatnonzero(idle[equations.entry_rows] & (equations.weights > 0))
    entries = entries[np.argsort(equations.targets[entries])]
    arrivals = np.bincount(equations.targets[entries], minlength=equations.n_states)
    remaining = np.bincount(equations.row_states[idle], minlength=equations.n_states)
    emptied = np.flatnonzero((remaining == 0) & (arrivals > 0)).tolist()
    starts, sources = offsets_of(arrivals), equations.entry_rows[entries]
    while emptied:
        state = emptied.pop()
        for row in sources[starts[state] : starts[state + 1]].tolist():
            if idle[row]:
                idle[row], owner = False, equations.row_states[row]
                remaining[owner] -= 1
                if not remaining[owner]:
                    emptied.append(owner)
    return idle


@dataclass(frozen=True, eq=False)
class Merged:
    """Equations in which each idle region is one state, whose idle rows end the episode instead.

    Going on for ever is then never free, so the equations have only one solution.
    """

    original: Equations
    equations: Equations
    labels: Indices  # original state → merged state
    origins: Indices  # merged row → original row
    idle: Mask

    def original_rows(self, rows: Indices) -> Indices:
        """Unfolds a policy: in a region, walk to the state whose row was chosen."""
        chosen = self.origins[rows]
        leaders = np.zeros(self.original.n_states, dtype=bool)
        leaders[self.original.row_states[chosen]] = True
        if leaders.all():
            return chosen[self.labels]
        walk = rows_towards(self.original, steps_to(self.original, leaders, self.idle), self.idle)
        return np.where(leaders, chosen[self.labels], walk)


def merge_idle_regions(original: Equations) -> Merged:
    idle, labels = idle_rows(original)
    if not idle.any():
        return Merged(original, original, labels, np.arange(len(idle)), idle)
    labels = np.unique(labels, return_inverse=True)[1]
    owners = labels[original.row_states]
    origins = np.argsort(owners, kind="stable")
    stopping = replace(
        original,
        targets=labels[original.targets],
        weights=original.weights * ~idle[original.entry_rows],
        leaks=np.where(idle, 1.0, original.leaks),
        rewards=original.rewards * ~idle,
    )
    merged = stopping.select(origins, offsets_of(np.bincount(owners)))
    return Merged(original, merged, labels, origins, idle)
