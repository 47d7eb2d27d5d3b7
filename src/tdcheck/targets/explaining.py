"""Finds the quantity, and the fewest faults, that reproduce all that a function returns."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tdcheck.targets import estimators
from tdcheck.targets.catalogue import convention_for
from tdcheck.targets.estimators import SUMS, Quantity
from tdcheck.targets.forms import TargetFault
from tdcheck.targets.predicting import Supposition, differing
from tdcheck.targets.rollouts import RHO_MAX, Rollout
from tdcheck.targets.trials import FunctionTrial

_MOST_FAULTS = 3
_MOST_CONSTANTS = 6


class Explained(NamedTuple):
    """An explanation that fits each output, under one convention."""

    trial: FunctionTrial
    outputs: dict[str, Supposition]

    @property
    def faults(self) -> list[TargetFault]:
        return list({f.id: f for each in self.outputs.values() for f in each.faults}.values())


class Unexplained(NamedTuple):
    """The nearest right answer to an output that nothing explains, and where they first part."""

    trial: FunctionTrial
    place: str
    nearest: Supposition
    rollout: Rollout
    is_partly_right: bool  # another output is


class Explainer:
    def __init__(self, constants: Iterable[float], allowed: Container[str]) -> None:
        """`allowed` holds the faults that a caller's convention may excuse."""
        self._constants, self._allowed = list(constants), allowed

    def best(self, trials: Iterable[FunctionTrial]) -> Explained | None:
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

    def unexcused(self, account: Explained) -> list[TargetFault]:
        """The faults that no caller's convention makes right."""
        given = account.trial.convention.meaning.given
        sums = {each.quantity.sum for each in account.outputs.values()}
        return [
            fault
            for fault in account.faults
            if not (fault.id in self._allowed and convention_for(fault.id, given, sums))
        ]

    def nearest(self, trials: Iterable[FunctionTrial]) -> Unexplained | None:
        ranked = []
        for trial in _distinct(trials):
            right = [p for p in trial.places if self._search(trial, p, self._bases(trial, p), 0)]
            place = next((p for p in trial.places if p not in right), trial.places[0])
            for base in self._bases(trial, place, is_main=True):
                if miss := trial.first_miss(place, base):
                    position, rollout = miss
                    error = trial.distance(place, base, rollout)
                    rank = -len(right), -position, error
                    ranked.append((rank, Unexplained(trial, place, base, rollout, bool(right))))
        return min(ranked, key=lambda each: each[0])[1] if ranked else None

    def _account(self, trial: FunctionTrial, budget: int) -> Explained | None:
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
            return Explained(trial, outputs)
        return None

    def _search(
        self, trial: FunctionTrial, place: str, bases: list[Supposition], budget: int
    ) -> Supposition | None:
        # Pairs of faults on one rollout are too many to try with each guess at the constants.
        at_once = 2 if len({base.settings for base in bases}) <= 2 else 1
        searches = (
            self._extended(trial, place, base, most, at_once)
            for most in range(budget + 1)
            for base in bases
        )
        return next(itertools.chain.from_iterable(searches), None)

    def _extended(
        self, trial: FunctionTrial, place: str, explanation: Supposition, budget: int, at_once: int
    ) -> Iterator[Supposition]:
        """Adds the faults that account for the first rollout that is not yet explained."""
        miss = trial.first_miss(place, explanation)
        if miss is None:
            yield explanation
            return
        position, rollout = miss
        if not trial.probes.is_designed(rollout) or (seen := trial.output(rollout, place)) is None:
            return
        for count in range(1, min(at_once, budget - len(explanation.forms)) + 1):
            candidates, predictions = trial.extensions(explanation, position, count)
            is_near = np.ravel(~differing(seen, predictions, is_scaled=True).any(axis=(1, 2)))
            for longer in itertools.compress(candidates, is_near):
                if all(trial.fits(place, longer, x) for x in trial.probes.designed[: position + 1]):
                    yield from self._extended(trial, place, longer, budget, at_once)

    def _bases(
        self, trial: FunctionTrial, place: str, *, is_main: bool = False
    ) -> list[Supposition]:
        meaning = trial.convention.meaning
        return [
            Supposition(quantity, settings, scaling)
            for scaling in dict.fromkeys([trial.scalings[place], None])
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


def _distinct(trials: Iterable[FunctionTrial]) -> list[FunctionTrial]:
    """Of those that give the same numbers with the same meaning, the first."""
    found: dict[object, FunctionTrial] = {}
    for trial in trials:
        designed = trial.probes.designed
        outputs = [*trial.outputs(designed[0]).values(), *trial.outputs(designed[-2]).values()]
        numbers = b"".join(each.filled(0).round(3).tobytes() for each in outputs)
        found.setdefault((trial.convention.meaning, numbers), trial)
    return list(found.values())
