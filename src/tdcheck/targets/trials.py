"""Calls a function under each convention, and keeps those under which it gives an answer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
from msgspec.structs import replace

from tdcheck.targets import rollouts
from tdcheck.targets.conventions import Convention, Meaning, meanings, storages
from tdcheck.targets.estimators import SCALINGS, Operands, Scaling
from tdcheck.targets.predicting import Predictor, Supposition, differing
from tdcheck.targets.protocol import Answer, Function
from tdcheck.targets.roles import FLAGS
from tdcheck.targets.rollouts import Numbers, Rollout, Scope

Outputs = dict[str, np.ma.MaskedArray]


class Probes:
    """The rollouts for one scope. Only an explanation of the designed ones meets the others."""

    def __init__(self, scope: Scope, seed: int) -> None:
        self._scope, self._seed = scope, seed
        self.designed = rollouts.designed(scope, seed)
        self.predictor = Predictor()

    @cached_property
    def drawn(self) -> list[Rollout]:
        from tdcheck.targets.strategies import sample

        return [*sample(self._scope, self._seed), rollouts.long(self._scope, self._seed)]

    @cached_property
    def smallest(self) -> list[Rollout]:
        return [x for envs in (1, 2) for x in rollouts.smallest_first(self._scope, envs)]

    def __iter__(self) -> Iterator[Rollout]:
        yield from self.designed
        yield from self.drawn

    def is_designed(self, rollout: Rollout) -> bool:
        return any(rollout is each for each in self.designed)


# A class of submissions, or a search for a fix, meets the same probes again and again.
_probes_for = lru_cache(maxsize=16)(Probes)


class FunctionTrial:
    """A function under one convention. It is called once for each rollout."""

    def __init__(self, function: Function, convention: Convention, probes: Probes) -> None:
        self._function, self.convention, self.probes = function, convention, probes
        self._seen: dict[int, tuple[Rollout, Answer, Outputs]] = {}

    def _run(self, rollout: Rollout) -> tuple[Rollout, Answer, Outputs]:
        if id(rollout) not in self._seen:
            answers = self._function.answer(self.convention.calls(rollout)) or [Answer()]
            self._seen[id(rollout)] = rollout, answers[-1], self.convention.read(rollout, answers)
        return self._seen[id(rollout)]

    def last_answer(self, rollout: Rollout) -> Answer:
        return self._run(rollout)[1]

    def outputs(self, rollout: Rollout) -> Outputs:
        return self._run(rollout)[2]

    def output(self, rollout: Rollout, place: str) -> np.ma.MaskedArray | None:
        """None if it has no finite answer to a drawn rollout, whose sizes may not be meant."""
        found = self.outputs(rollout).get(place)
        if self.probes.is_designed(rollout):
            return np.ma.masked_array(np.nan * rollout.rewards) if found is None else found
        return found if found is not None and np.isfinite(found.compressed()).all() else None

    @cached_property
    def places(self) -> list[str]:
        """The outputs to judge: those with a number for each step, but for inputs handed back."""
        x = self.probes.designed[0]
        inputs = x.rewards, x.values, x.next_values, x.taken_q, x.dones, ~x.dones
        outputs = self.outputs(x)
        computed = [
            place
            for place, numbers in outputs.items()
            if not any(np.allclose(numbers.filled(np.nan), given, atol=1e-5) for given in inputs)
        ]
        return computed or list(outputs)

    @cached_property
    def scalings(self) -> dict[str, Scaling | None]:
        """For each output, a way to normalise that leaves it as it is."""
        first = self.probes.designed[0]
        judged = self.convention.meaning.judged(first)

        def scaling_of(seen: Numbers) -> Scaling | None:
            moves = ((each, abs(each.applied(seen, judged) - seen)[judged]) for each in SCALINGS)
            return next((each for each, moved in moves if moved.max() < 2e-3), None)

        return {p: scaling_of(self.outputs(first)[p].filled(np.nan)) for p in self.places}

    def terms(self, explanation: Supposition, rollout: Rollout) -> Operands:
        return self.probes.predictor.terms(self.convention.meaning, explanation, rollout)

    def expected(self, explanation: Supposition, rollout: Rollout) -> Numbers:
        return self.probes.predictor.expected(self.convention.meaning, explanation, rollout)

    def extensions(
        self, explanation: Supposition, position: int, count: int
    ) -> tuple[list[Supposition], Numbers]:
        so_far = self.probes.designed[: position + 1]
        return self.probes.predictor.extensions(self.convention.meaning, explanation, so_far, count)

    def fits(self, place: str, explanation: Supposition, rollout: Rollout) -> bool:
        seen = self.output(rollout, place)
        if seen is None:
            return True
        expected = self.expected(explanation, rollout)
        if differing(seen, expected, explanation.is_scaled).any():
            return False
        return not (np.isnan(expected).all() and self.probes.is_designed(rollout))

    def first_miss(self, place: str, explanation: Supposition) -> tuple[int, Rollout] | None:
        numbered = enumerate(self.probes)
        return next((each for each in numbered if not self.fits(place, explanation, each[1])), None)

    def distance(self, place: str, explanation: Supposition, rollout: Rollout) -> float:
        gaps = self.outputs(rollout).get(place, np.inf) - self.expected(explanation, rollout)
        return float(np.nansum(np.ma.filled(abs(gaps), 0)))


class FunctionTrials:
    """Every distinct way in which a function runs, found only as far as they are asked for."""

    def __init__(self, function: Function, seed: int, only: Meaning | None = None) -> None:
        self._function, self._seed = function, seed
        self._meanings = [only] if only else meanings(function.signature)
        self._found: list[FunctionTrial] = []
        self._rest = self._search()
        self.refusals: list[Answer] = []  # from the conventions under which it did not run

    def __iter__(self) -> Iterator[FunctionTrial]:
        yield from self._found
        for trial in self._rest:
            self._found.append(trial)
            yield trial

    def _search(self) -> Iterator[FunctionTrial]:
        absent, ran = set(), set()
        for storage in storages(self._function.signature, self._meanings):
            refused = set()
            for meaning in self._meanings:
                # Flags of another type give the same numbers, unless two are set at once.
                untyped = meaning, replace(storage, flags="float")
                is_typed = rollouts.BOTH in meaning.scope.endings or storage.arrays == "python"
                if storage.arrays in absent or (untyped in ran and not is_typed):
                    continue
                if (shapes := _shapes(meaning)) in refused:
                    continue
                probes = _probes_for(meaning.scope, self._seed)
                trial = FunctionTrial(self._function, Convention(meaning, storage), probes)
                if trial.places:
                    ran.add(untyped)
                    yield trial
                    continue
                refused.add(shapes)
                self.refusals.append(trial.last_answer(trial.probes.designed[0]))
                if self.refusals[-1].is_missing:
                    absent.add(storage.arrays)


def _shapes(meaning: Meaning) -> tuple[object, ...]:
    """Meanings that differ only in what their flags say crash alike."""
    kinds = ("flag" if role in FLAGS - {"discounts"} else role for _, role in meaning.roles)
    return *zip(dict(meaning.roles), kinds, strict=True), meaning.timing == "starts+1"
