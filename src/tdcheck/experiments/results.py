"""Means over independent runs, with their uncertainty."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from tdcheck.reference.schedules import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Estimate:
    runs: int
    mean: Table
    squares: Table  # the summed squared deviations from the mean

    @classmethod
    def of(cls, samples: Table) -> Estimate:
        mean = samples.mean(axis=0)
        return cls(len(samples), mean, ((samples - mean) ** 2).sum(axis=0))

    def pooled(self, other: Estimate) -> Estimate:
        runs, gap = self.runs + other.runs, other.mean - self.mean
        between = gap**2 * (self.runs * other.runs / runs)
        mean = self.mean + gap * (other.runs / runs)
        return Estimate(runs, mean, self.squares + other.squares + between)

    def __getitem__(self, index: Any) -> Estimate:
        return Estimate(self.runs, self.mean[index], self.squares[index])

    @property
    def standard_error(self) -> Table:
        """NaN for a single run."""
        return np.sqrt(self.squares / (self.runs * (self.runs - 1) or np.nan))

    def band(self, confidence: float = 0.95) -> tuple[Table, Table]:
        """Student's interval for each mean by itself."""
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
        margin = stdtrit(self.runs - 1, (1 + confidence) / 2) * self.standard_error
        return self.mean - margin, self.mean + margin


@dataclass(frozen=True, eq=False)
class Curve(Estimate):
    """A measure, episode by episode."""

    overall: Estimate  # of its average over a run's episodes
    exact: float | None  # the oracle's value for it at the learner's fixed point

    def plot(self, axes: Axes, label: str | None = None, **style: Any) -> None:
        """Draw the mean, its 95% band and, dashed, the exact line."""
        episodes = np.arange(1, len(self.mean) + 1)
        (line,) = axes.plot(episodes, self.mean, label=label, **style)
        axes.fill_between(episodes, *self.band(), color=line.get_color(), alpha=0.25, linewidth=0)
        if self.exact is not None:
            axes.axhline(self.exact, color=line.get_color(), linestyle="--", linewidth=1)


@dataclass(frozen=True, eq=False)
class Experiment:
    returns: Curve  # discounted by γ
    lengths: Curve
    elapsed: Curve  # the steps taken so far
    openings: Curve  # the share of runs whose episode began with `opening_action`
    truncations: Curve  # the share of runs whose episode was cut at `max_steps`
    errors: Curve | None  # RMS distance from `exact_table`, if asked for
    table: Estimate  # V or Q when a run ends
    exact_table: Table | None  # None where γ = 1 makes values infinite
