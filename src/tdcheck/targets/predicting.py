"""What code with given faults would return. It depends on no code, so it is worked out once."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tdcheck.targets import estimators
from tdcheck.targets.conventions import Meaning
from tdcheck.targets.estimators import SUMS, Compute, Operands, Quantity, Scaling
from tdcheck.targets.faults import FAULTS
from tdcheck.targets.forms import TargetFault
from tdcheck.targets.rollouts import Flags, Numbers, Rollout

_FORMS = [(fault, form) for fault in FAULTS for form in fault.forms]
# Single precision is allowed anywhere, and in a normalised result so is an author's ε.
_TOLERANCE, _SCALED_TOLERANCE = 1e-4, 2e-3


class Supposition(NamedTuple):
    quantity: Quantity
    settings: tuple[tuple[str, float], ...] = ()  # those that are hard-coded
    scaling: Scaling | None = None
    forms: tuple[int, ...] = ()

    @property
    def faults(self) -> list[TargetFault]:
        return [_FORMS[index][0] for index in self.forms]

    @property
    def is_scaled(self) -> bool:
        faults = (fault.id for fault in self.faults)
        return self.scaling is not None or "returns-from-normalised" in faults

    def adding(self, *forms: int) -> Supposition:
        return self._replace(forms=tuple(sorted(self.forms + forms)))

    def without(self, fault: TargetFault) -> Supposition:
        return self._replace(forms=tuple(i for i in self.forms if _FORMS[i][0] is not fault))


def differing(seen: np.ma.MaskedArray, expected: Numbers, is_scaled: bool) -> Flags:
    """NaN is expected where nothing is asked."""
    asked = ~(np.ma.getmaskarray(seen) | np.isnan(expected))
    tolerance = _SCALED_TOLERANCE if is_scaled else _TOLERANCE
    with np.errstate(invalid="ignore"):
        wrong: Flags = asked & ~(abs(seen.data - expected) <= tolerance * (1 + abs(expected)))
    return wrong


class Predictor:
    """For the meanings that share a scope. It keeps each rollout, whose identity is its key."""

    def __init__(self) -> None:
        self._terms: dict[object, tuple[Rollout, Operands]] = {}
        self._totals: dict[object, Numbers] = {}
        self._extensions: dict[object, tuple[list[Supposition], Numbers]] = {}

    def terms(self, meaning: Meaning, explanation: Supposition, rollout: Rollout) -> Operands:
        key = id(rollout), estimators.view_of(meaning.given)
        if key not in self._terms:
            self._terms[key] = rollout, estimators.terms_of(rollout, meaning.given)
        settings: dict[str, Any] = dict(explanation.settings)
        terms = self._terms[key][1]
        return terms._replace(**settings) if settings else terms

    def _total(self, meaning: Meaning, explanation: Supposition, rollout: Rollout) -> Numbers:
        quantity, settings, _, forms = explanation
        key = id(rollout), estimators.view_of(meaning.given), quantity.sum, settings, forms
        if key not in self._totals:
            compute: Compute = SUMS[quantity.sum].compute
            for index in reversed(forms):  # so that the first listed misreads first
                compute = partial(_FORMS[index][1], compute)
            with np.errstate(all="ignore"):
                self._totals[key] = compute(self.terms(meaning, explanation, rollout))
        return self._totals[key]

    def expected(self, meaning: Meaning, explanation: Supposition, rollout: Rollout) -> Numbers:
        total = self._total(meaning, explanation, rollout)
        numbers = explanation.quantity.shifted(total, self.terms(meaning, explanation, rollout))
        if not (explanation.scaling or "valid" in meaning.given):
            return numbers
        judged = meaning.judged(rollout)
        if explanation.scaling:
            numbers = explanation.scaling.applied(numbers, judged)
        return np.where(judged, numbers, np.nan)

    def extensions(
        self, meaning: Meaning, explanation: Supposition, rollouts: list[Rollout], count: int
    ) -> tuple[list[Supposition], Numbers]:
        """With each `count` more faults that show on the last rollout but not on the first,
        and what each of those predicts there."""
        first, last = rollouts[0], rollouts[-1]
        view = estimators.view_of(meaning.given)
        key = id(last), view, "valid" in meaning.given, explanation, count

        def shows(index: int, x: Rollout) -> bool:
            after = self._total(meaning, explanation.adding(index), x)
            return bool((abs(after - self._total(meaning, explanation, x)) > 1e-9).any())

        if key not in self._extensions:
            has = {"", view[0], *SUMS[explanation.quantity.sum].uses}
            present = {fault.id for fault in explanation.faults}
            new = [
                index
                for index, (fault, _) in enumerate(_FORMS)
                if fault.needs in has and fault.id not in present
                if (first is last or not shows(index, first)) and shows(index, last)
            ]
            longer = [
                explanation.adding(*indexes)
                for indexes in itertools.combinations(new, count)
                if len({_FORMS[index][0].id for index in indexes}) == count
            ]
            numbers = [self.expected(meaning, each, last) for each in longer]
            self._extensions[key] = longer, np.reshape(numbers, (-1, *last.rewards.shape))
        return self._extensions[key]
