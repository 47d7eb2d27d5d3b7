"""Finds the quantity, and the fewest faults, that reproduce all that a function returns."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tdcheck.targets import estimators
from tdcheck.targets.catalogue import convention_for
from tdcheck.targets.estimators import SCALINGS, SUMS, Compute, Quantity, Scaling, Terms
from tdcheck.targets.faults import FAULTS, TargetFault
from tdcheck.targets.rollouts import RHO_MAX, Flags, Numbers, Rollout
from tdcheck.targets.trials import Trial

_FORMS = [(fault, form) for fault in FAULTS for form in fault.forms]
_MOST_FAULTS = 3
_MOST_CONSTANTS = 6
# Single precision is allowed anywhere, and in a normalised result so is an author's ε.
_TOLERANCE, _SCALED_TOLERANCE = 1e-4, 2e-3


class Explanation(NamedTuple):
    quantity: Quantity
    settings: tuple[tuple[str, float], ...] = ()  # those that are hard-coded
    scaling: Scaling | None = None
    forms: tuple[int, ...] = ()

    @property
    def faults(self) -> list[TargetFault]:
        return [_FORMS[index][0] for index in self.forms]

    def adding(self, *forms: int) -> Explanation:
        return self._replace(forms=tuple(sorted(self.forms + forms)))

    def without(self, fault: TargetFault) -> Explanation:
        return self._replace(forms=tuple(i for i in self.forms if _FORMS[i][0] is not fault))


class Account(NamedTuple):
    """An explanation of each output, under one convention."""

    trial: Trial
    outputs: dict[str, Explanation]

    @property
    def faults(self) -> list[TargetFault]:
        return list({f.id: f for each in self.outputs.values() for f in each.faults}.values())


class Mismatch(NamedTuple):
    """The nearest right answer to an output that nothing explains, and where they first part."""

    trial: Trial
    place: str
    nearest: Explanation
    rollout: Rollout
    is_partly_right: bool  # another output is


def differing(seen: np.ma.MaskedArray, expected: Numbers, is_scaled: bool) -> Flags:
    """NaN is expected where nothing is asked."""
    asked = ~(np.ma.getmaskarray(seen) | np.isnan(expected))
    tolerance = _SCALED_TOLERANCE if is_scaled else _TOLERANCE
    wrong: Flags = asked & ~(abs(seen.data - expected) <= tolerance * (1 + abs(expected)))
    return wrong


class Explainer:
    def __init__(self, constants: Iterable[float], allowed: Container[str]) -> None:
        """`allowed` holds the faults that a caller's convention may excuse."""
        self._constants, self._allowed = list(constants), allowed
        self._terms: dict[object, tuple[Rollout, Terms]] = {}
        self._totals: dict[object, Numbers] = {}
        self._extended_by: dict[object, tuple[list[Explanation], Numbers]] = {}

    def best(self, trials: Iterable[Trial]) -> Account | None:
        """Any convention under which it is right acquits it."""
        for trial in trials:
            if account := self._account(trial, 0):
                return account
        distinct = _distinct(trials)
        for budget in range(1, _MOST_FAULTS + 1):
            accounts = []
            for trial in distinct:
                if account := self._account(trial, budget):
                    if not self.unexcused(account):
                        return account
                    accounts.append(account)
            if accounts:
                return min(accounts, key=lambda each: len(self.unexcused(each)))
        return None

    def unexcused(self, account: Account) -> list[TargetFault]:
        """The faults that no caller's convention makes right."""
        given = account.trial.convention.meaning.given
        sums = {each.quantity.sum for each in account.outputs.values()}
        return [
            fault
            for fault in account.faults
            if not (fault.id in self._allowed and convention_for(fault.id, given, sums))
        ]

    def nearest(self, trials: Iterable[Trial]) -> Mismatch | None:
        ranked = []
        for trial in _distinct(trials):
            right = [p for p in trial.places if self._search(trial, p, self._bases(trial, p), 0)]
            place = next((p for p in trial.places if p not in right), trial.places[0])
            for base in self._bases(trial, place, is_main=True):
                if miss := self._first_miss(trial, place, base):
                    position, rollout = miss
                    seen = trial.outputs(rollout).get(place, np.nan)
                    error = np.nanmax(
                        np.ma.filled(abs(seen - self.expected(trial, base, rollout)), 0), initial=0
                    )
                    rank = -len(right), -position, error
                    ranked.append((rank, Mismatch(trial, place, base, rollout, bool(right))))
        return min(ranked, key=lambda each: each[0])[1] if ranked else None

    def terms(self, trial: Trial, explanation: Explanation, rollout: Rollout) -> Terms:
        given = trial.convention.meaning.given
        if (id(rollout), given) not in self._terms:
            self._terms[id(rollout), given] = rollout, estimators.terms_of(rollout, given)
        settings: dict[str, Any] = dict(explanation.settings)
        terms = self._terms[id(rollout), given][1]
        return terms._replace(**settings) if settings else terms

    def expected(self, trial: Trial, explanation: Explanation, rollout: Rollout) -> Numbers:
        meaning, (quantity, settings, scaling, forms) = trial.convention.meaning, explanation
        terms = self.terms(trial, explanation, rollout)
        key = id(rollout), estimators.view_of(meaning.given), quantity.sum, settings, forms
        if key not in self._totals:
            compute: Compute = SUMS[quantity.sum].compute
            for index in reversed(forms):  # so that the first listed misreads first
                compute = partial(_FORMS[index][1], compute)
            with np.errstate(all="ignore"):
                self._totals[key] = compute(terms)
        numbers = quantity.shifted(self._totals[key], terms)
        if scaling or "valid" in meaning.given:
            judged = meaning.judged(rollout)
            numbers = np.where(
                judged, scaling.applied(numbers, judged) if scaling else numbers, np.nan
            )
        return numbers

    def fits(self, trial: Trial, place: str, explanation: Explanation, rollout: Rollout) -> bool:
        seen = trial.output(rollout, place)
        if seen is None:
            return True
        expected = self.expected(trial, explanation, rollout)
        if differing(seen, expected, is_scaled(explanation)).any():
            return False
        return not (np.isnan(expected).all() and trial.probes.is_designed(rollout))

    def _first_miss(
        self, trial: Trial, place: str, explanation: Explanation
    ) -> tuple[int, Rollout] | None:
        numbered = enumerate(trial.probes)
        return next((n for n in numbered if not self.fits(trial, place, explanation, n[1])), None)

    def _account(self, trial: Trial, budget: int) -> Account | None:
        """One output must use all that is given. Others may be simpler, as TD errors are."""
        for main in trial.places:
            found = self._search(trial, main, self._bases(trial, main, is_main=True), budget)
            if found is None:
                continue
            outputs = {main: found}
            for place in trial.places:
                bases = self._bases(trial, place)
                alike = [base._replace(forms=found.forms) for base in bases]
                other = outputs.get(place) or (
                    self._search(trial, place, bases + alike, 0)
                    or self._search(trial, place, alike + bases, budget)
                )
                if other is None:
                    return None
                outputs[place] = other
            return Account(trial, outputs)
        return None

    def _search(
        self, trial: Trial, place: str, bases: list[Explanation], budget: int
    ) -> Explanation | None:
        # Pairs of faults on one rollout are too many to try with each guess at the constants.
        at_once = 2 if len({base.settings for base in bases}) <= 2 else 1
        searches = (
            self._extended(trial, place, base, most, at_once)
            for most in range(budget + 1)
            for base in bases
        )
        return next(itertools.chain.from_iterable(searches), None)

    def _extended(
        self, trial: Trial, place: str, explanation: Explanation, budget: int, at_once: int
    ) -> Iterator[Explanation]:
        """Adds the faults that account for the first rollout that is not yet explained."""
        miss = self._first_miss(trial, place, explanation)
        if miss is None:
            yield explanation
            return
        position, rollout = miss
        if not trial.probes.is_designed(rollout) or (seen := trial.output(rollout, place)) is None:
            return
        for count in range(1, min(at_once, budget - len(explanation.forms)) + 1):
            candidates, predictions = self._extensions(trial, explanation, position, count)
            is_near = np.ravel(~differing(seen, predictions, is_scaled=True).any(axis=(1, 2)))
            for longer in itertools.compress(candidates, is_near):
                if all(
                    self.fits(trial, place, longer, x)
                    for x in trial.probes.designed[: position + 1]
                ):
                    yield from self._extended(trial, place, longer, budget, at_once)

    def _extensions(
        self, trial: Trial, explanation: Explanation, position: int, count: int
    ) -> tuple[list[Explanation], Numbers]:
        """With each `count` faults that first show on this rollout, and what they predict."""
        first, rollout = trial.probes.designed[0], trial.probes.designed[position]
        given = trial.convention.meaning.given
        key = id(rollout), estimators.view_of(given), "valid" in given, explanation, count

        def shows(index: int, x: Rollout) -> bool:
            before = self.expected(trial, explanation, x)
            return bool(
                (abs(self.expected(trial, explanation.adding(index), x) - before) > 1e-9).any()
            )

        if key not in self._extended_by:
            new = [
                index
                for index in _possible(trial, explanation)
                if not (position and shows(index, first)) and shows(index, rollout)
            ]
            candidates = [
                explanation.adding(*indexes)
                for indexes in itertools.combinations(new, count)
                if len({_FORMS[index][0].id for index in indexes}) == count
            ]
            predictions = [self.expected(trial, each, rollout) for each in candidates]
            self._extended_by[key] = (
                candidates,
                np.reshape(predictions, (-1, *rollout.rewards.shape)),
            )
        return self._extended_by[key]

    def _bases(self, trial: Trial, place: str, *, is_main: bool = False) -> list[Explanation]:
        meaning, first = trial.convention.meaning, trial.probes.designed[0]
        seen, judged = trial.outputs(first)[place], meaning.judged(first)
        numbers = seen.filled(np.nan)
        unmoved = (
            scaling
            for scaling in SCALINGS
            if np.allclose(scaling.applied(numbers, judged)[judged], numbers[judged], atol=2e-3)
        )
        scalings = [*itertools.islice(unmoved, 1), None]
        return [
            Explanation(quantity, settings, scaling)
            for scaling in scalings
            for quantity in estimators.quantities(meaning.given)
            if not is_main or estimators.uses_all(quantity, meaning.given)
            for settings in self._settings(quantity, meaning.given)
        ]

    def _settings(
        self, quantity: Quantity, given: frozenset[str]
    ) -> Iterator[tuple[tuple[str, float], ...]]:
        """What cannot be set is sought among the code's constants."""
        uses = SUMS[quantity.sum].uses
        fractions = [c for c in self._constants if 0.1 < c < 1][:_MOST_CONSTANTS]
        counts = [int(c) for c in self._constants if 2 <= c <= 64 and c == int(c)]
        choices: dict[str, list[float]] = {
            "gamma": [*fractions, 1.0],
            "lam": [1.0] * ("ratios" in uses) + fractions,
            "n": [*counts[:_MOST_CONSTANTS]],
            "rho_max": [1.0],
            "c_max": [1.0] + [RHO_MAX] * ("rho_max" in given),
        }
        settable = given | ({"gamma"} if "discounts" in given else set())
        free = [name for name in choices if name in uses | {"gamma"} and name not in settable]
        for values in itertools.product(*(choices[name] for name in free)):
            yield tuple(zip(free, values, strict=True))


def is_scaled(explanation: Explanation) -> bool:
    faults = (fault.id for fault in explanation.faults)
    return explanation.scaling is not None or "returns-from-normalised" in faults


def _possible(trial: Trial, explanation: Explanation) -> list[int]:
    given = trial.convention.meaning.given
    has = {"", estimators.bootstrap_of(given), *SUMS[explanation.quantity.sum].uses}
    present = {fault.id for fault in explanation.faults}
    return [i for i, (f, _) in enumerate(_FORMS) if f.needs in has and f.id not in present]


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    """Of those that give the same numbers with the same meaning, the first."""
    found: dict[object, Trial] = {}
    for trial in trials:
        designed = trial.probes.designed
        outputs = [*trial.outputs(designed[0]).values(), *trial.outputs(designed[-2]).values()]
        numbers = b"".join(each.filled(0).round(3).tobytes() for each in outputs)
        found.setdefault((trial.convention.meaning, numbers), trial)
    return list(found.values())
