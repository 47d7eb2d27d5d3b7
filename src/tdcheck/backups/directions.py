"""The direction of each update: the features themselves, or a trace of them.

One rule serves all: z ← trace(z, x), then Δw = α·δ·z. Its memory z is carried over from the step
before or cleared, and where it is cleared tells the methods and their faults apart.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, cast

import numpy as np

from tdcheck.backups.vectors import TOLERANCE, dense, is_near, numbering
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup
from tdcheck.reference.rules import Vector
from tdcheck.reference.traces import Trace, traced

Carried = Literal["kept", "cleared", "either"]
_KINDS: tuple[Trace, ...] = ("accumulating", "replacing", "dutch")
_LARGEST_PRUNED = 0.1
# Wrong ways to mark a trace, by fault. Each is given z faded once, x, the decay and α.
MISMARKINGS: dict[str, Callable[[Vector, Vector, float, float], Vector]] = {
    "trace-faded-twice": lambda z, x, decay, _: np.where(x != 0, decay * z, z) + x,
    "dutch-trace-wrong": lambda z, x, _, alpha: z + (1 - alpha * z * x) * x,
}


@dataclass(frozen=True)
class TraceRule:
    kind: str  # of trace, or else a mismarking
    decay: float
    is_per_entry: bool = False  # each entry has a step size of its own, as with 1/N(s, a)
    delay: int = 0  # the trace holds the features of this many steps earlier

    def marked(self, z: Vector, x: Vector, alpha: float) -> Vector:
        if mark := MISMARKINGS.get(self.kind):
            return mark(self.decay * z, x, self.decay, alpha)
        return traced(cast(Trace, self.kind), z, x, self.decay, alpha)


class TraceFit(NamedTuple):
    rule: TraceRule
    carried: dict[int, Carried]  # into each step
    alphas: list[float]
    variants: set[str]


class Directions:
    def __init__(self, walk: Walk, last_steps: set[int]) -> None:
        self._walk, self._last_steps, backups = walk, last_steps, walk.backups
        self._columns = numbering(v for b in backups for v in (b.features, b.direction))
        self._x = dense([backup.features for backup in backups], self._columns)
        self._u = dense([backup.direction for backup in backups], self._columns)

    def fit(self, delay: int = 0, kinds: Sequence[str] = _KINDS) -> TraceFit | None:
        """The first episode may have begun before the weights were known for what they are."""
        starts = sorted({0, min(self._last_steps, default=-1) + 1})
        decays = self._decays()
        for start, is_per_entry, decay, kind in product(starts, (False, True), decays, kinds):
            is_enough = len(self._u) - start >= 10
            if is_enough and (
                fit := self._follow(TraceRule(kind, decay, is_per_entry, delay), start)
            ):
                return fit
        return None

    def fits_but_for_repeats(self) -> bool:
        """Whether a trace fits each episode up to an error that is applied twice to one entry."""
        kept, is_spoiled, spoiled = list[Backup](), False, 0
        ends = set[int]()
        for t, backup in enumerate(self._walk.backups):
            spoiled += backup.repeats and not is_spoiled
            if not (is_spoiled := is_spoiled or backup.repeats):
                kept.append(backup)
            if t in self._last_steps:
                is_spoiled = False
                ends.add(len(kept) - 1)
        return spoiled > 1 and Directions(Walk(kept), ends).fit() is not None

    def _decays(self) -> list[float]:
        found = [decay for decay in self._suggested() if 1e-6 < decay < 2]
        exact = {round(decay, 5): decay for decay in found}
        return [exact[d] for d, _ in Counter(round(decay, 5) for decay in found).most_common(3)]

    def _suggested(self) -> Iterator[float]:
        x, u = self._x, self._u
        for t in np.flatnonzero(np.count_nonzero(u, 1) > 1)[:150].tolist():
            faded = (x[t] == 0) & (u[t] != 0) & (u[t - 1] != 0)
            if faded.any():
                yield float(np.median(u[t, faded] / u[t - 1, faded]))
                if (before := u[t] @ x[t - 1]) and (now := u[t] @ x[t]):
                    yield float(before / now)
            elif t:
                yield float(np.linalg.lstsq(np.stack([u[t - 1], x[t]], 1), u[t], None)[0][0])

    def _follow(self, rule: TraceRule, start: int) -> TraceFit | None:
        fit, blank = TraceFit(rule, {}, [], set()), np.zeros(self._u.shape[1])
        z, alphas = blank, blank  # each entry's last step size
        for t in range(start, len(self._u) - (rule.delay < 0)):
            x, u = self._marked(t, rule.delay), self._u[t]
            if x is None:
                z = u / (fit.alphas[-1] if fit.alphas else np.abs(u).max() or 1.0)
                continue
            alpha = fit.alphas[-1] if fit.alphas else float(u @ x / (x @ x or 1.0))
            kept, cleared = (rule.marked(each, x, alpha) for each in (z, blank))
            if rule.is_per_entry and t + 1 < len(self._x):  # a visit may be counted as it is chosen
                is_next = (self._x[t + 1] != 0) & (x == 0) & (kept * u != 0)
                alphas = np.where(is_next, np.minimum(alphas, u / (kept + ~is_next)), alphas)
            sizes = [_step_size(u, each, x, alphas, rule.is_per_entry) for each in (kept, cleared)]
            if t == start and sizes[1] is None:  # the trace may be older than the first backup
                kept, sizes[0] = u / alpha, alpha
            variant = self._dropping(t, kept, u) if sizes[0] is None else ""
            if variant and (sizes[1] is None or variant == "clears-other-actions"):
                kept = kept * (u != 0)
                sizes[0] = _step_size(u, kept, x, alphas, rule.is_per_entry)
                fit.variants.update([variant] * (sizes[1] is None))
            if sizes == [None, None] and "pruned-traces" in fit.variants:  # and visited at once
                z = z * ((x == 0) | (np.abs(rule.decay * z) > _LARGEST_PRUNED))
                kept = rule.marked(z, x, alpha) * (u != 0)
                sizes[0] = _step_size(u, kept, x, alphas, rule.is_per_entry)
            if sizes == [None, None]:
                return None
            is_kept = sizes[1] is None
            if sizes[0] is None or sizes[1] is None:
                fit.carried[t] = "kept" if is_kept else "cleared"
            else:
                fit.carried[t] = "either"
                is_kept = not is_near(sizes[1], alpha) and t - 1 not in self._last_steps
                is_kept |= is_near(sizes[0], alpha)
            z = kept if is_kept else cleared
            fit.alphas.append(sizes[not is_kept] or 0.0)
            alphas = np.where(x != 0, fit.alphas[-1], alphas)
        fit.carried.pop(start, None)
        return fit

    def _marked(self, t: int, delay: int) -> Vector | None:
        """None where a delayed trace would reach into another episode."""
        if delay and (t - (delay > 0) in self._last_steps or t < delay):
            return None
        return self._x[t - delay]  # type: ignore[no-any-return]

    def _dropping(self, t: int, kept: Vector, u: Vector) -> str:
        dropped = (u == 0) & (kept != 0)
        if not dropped.any() or dropped[self._x[t] != 0].any():  # its own step is never let go
            return ""
        before, now = self._walk.backups[t - 1], self._walk.backups[t]
        others = [*now.row, *(c for o in before.options for c in o.features)] * self._walk.has_rows
        elsewhere = dropped.copy()
        elsewhere[[self._columns[cell] for cell in others if cell in self._columns]] = False
        if not elsewhere.any():
            return "clears-other-actions"
        return "pruned-traces" * bool(np.abs(kept[elsewhere]).max() <= _LARGEST_PRUNED)


def _step_size(u: Vector, z: Vector, x: Vector, alphas: Vector, is_per_entry: bool) -> float | None:
    """The α for which u = α·z. If each entry has its own, that of the entries just visited."""
    present = z * (x != 0) if is_per_entry else z
    if not (alpha := float(u @ present / (present @ present or 1.0))):
        return None
    sizes = np.where(x != 0, alpha, alphas) if is_per_entry else alpha
    is_rising = is_per_entry and bool(((alphas != 0) & (sizes > alphas * (1 + TOLERANCE))).any())
    is_fit = np.abs(u - sizes * z).max() <= TOLERANCE * np.abs(u).max()
    return alpha if is_fit and not is_rising else None
