"""What γ = 1 needs: which policies end, and where an agent can idle for ever at no cost."""

from dataclasses import dataclass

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


def trapped(equations: Equations) -> Mask:
    """The states from which no choice of rows ends."""
    return np.isinf(steps_to_end(equations))


def rows_towards(equations: Equations, steps: Floats, allowed: Mask | bool = True) -> Indices:
    """For each state, the allowed row that shortens `steps` most, among those that may at all."""
    steps = np.minimum(steps, equations.n_states)
    progress = equations.weights * (steps[equations.entry_states] - steps[equations.targets])
    may_advance = (equations.row_sums(np.maximum(progress, 0)) > 0) | (equations.leaks > 0)
    drift = equations.row_sums(progress) + equations.leaks * (steps[equations.row_states] + 1)
    return equations.best_rows(np.where(may_advance & allowed, drift, -np.inf))


def end_components(equations: Equations, kept: Mask) -> tuple[Mask, Indices]:
    """Those of the rows that can be followed for ever, and a label for each state that it shares
    with those it can visit and return from by them (the maximal end components)."""
    labels = np.arange(equations.n_states)
    tails, heads, possible = equations.entry_states, equations.targets, equations.weights > 0
    while kept.any():
        edges = kept[equations.entry_rows] & possible
        labels = graphs.strong_components(tails[edges], heads[edges], equations.n_states)
        leaving = edges & (labels[tails] != labels[heads])
        if not leaving.any():
            return kept, labels
        kept = _without(equations, kept, equations.entry_rows[leaving])
    return kept, np.arange(equations.n_states)


def _without(equations: Equations, kept: Mask, rows: Indices) -> Mask:
    """Drops these rows, then those that lead to a state with none left. A corridor thus unravels
    in one call, instead of by one state for each search of the whole graph."""
    kept = kept.copy()
    kept[rows] = False
    entries = np.flatnonzero(kept[equations.entry_rows] & (equations.weights > 0))
    entries = entries[np.argsort(equations.targets[entries])]
    arrivals = np.bincount(equations.targets[entries], minlength=equations.n_states)
    remaining = np.bincount(equations.row_states[kept], minlength=equations.n_states)
    emptied = np.flatnonzero((remaining == 0) & (arrivals > 0)).tolist()
    starts, sources = offsets_of(arrivals), equations.entry_rows[entries]
    while emptied:
        state = emptied.pop()
        for row in sources[starts[state] : starts[state + 1]].tolist():
            if kept[row]:
                kept[row], owner = False, equations.row_states[row]
                remaining[owner] -= 1
                if not remaining[owner]:
                    emptied.append(owner)
    return kept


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
    free = (original.leaks == 0) & (abs(original.rewards) <= original.reward_errors)
    idle, labels = end_components(original, free)
    if not idle.any():
        return Merged(original, original, labels, np.arange(len(idle)), idle)
    labels = np.unique(labels, return_inverse=True)[1]
    merged, origins = original.stopping(idle).joined(labels)
    return Merged(original, merged, labels, origins, idle)


def loitering(equations: Equations) -> Mask:
    """The rows that go nowhere and pay nothing or less, which no best policy needs."""
    useless: Mask = (equations.outflows == 0) & (equations.rewards + equations.reward_errors <= 0)
    return useless


def without_loitering(equations: Equations) -> Equations:
    rows = np.flatnonzero(~loitering(equations))
    if len(rows) == len(equations.rewards):
        return equations
    return equations.select(rows, offsets_of(np.bincount(equations.row_states[rows])))


def plateaus(equations: Equations, v: Floats, step: float) -> Indices:
    """A label for each state, equal for those joined by moves that change v by `step` at most."""
    tails, heads = equations.entry_states, equations.targets
    level = (equations.moves > 0) & (abs(v[tails] - v[heads]) <= step)
    labels = graphs.strong_components(tails[level], heads[level], equations.n_states)
    return np.unique(labels, return_inverse=True)[1]
