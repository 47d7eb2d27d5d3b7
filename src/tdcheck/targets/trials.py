"""Calls a function under each convention, and keeps those under which it gives an answer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from tdcheck.targets import rollouts
from tdcheck.targets.conventions import Convention, Meaning, meanings, storages
from tdcheck.targets.protocol import Answer, Function
from tdcheck.targets.roles import FLAGS
from tdcheck.targets.rollouts import Rollout, Scope

Outputs = dict[str, np.ma.MaskedArray]


class Probes:
    """The rollouts for one scope. Only an explanation of the designed ones meets the others."""

    def __init__(self, scope: Scope, seed: int) -> None:
        self._scope, self._seed = scope, seed
        self.designed = rollouts.designed(scope, seed)

    @cached_property
    def drawn(self) -> list[Rollout]:
        from tdcheck.targets.strategies import sample

        return [*sample(self._scope, self._seed), rollouts.long(self._scope, self._seed)]

    def __iter__(self) -> Iterator[Rollout]:
        yield from self.designed
        yield from self.drawn

    def is_designed(self, rollout: Rollout) -> bool:
        return any(rollout is each for each in self.designed)


class Trial:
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


class Trials:
    """Every distinct way in which a function runs, found only as far as they are asked for."""

    def __init__(self, function: Function, seed: int, only: Meaning | None = None) -> None:
        self._function, self._seed = function, seed
        self._meanings = [only] if only else meanings(function.signature)
        self._probes: dict[Scope, Probes] = {}
        self._found: list[Trial] = []
        self._rest = self._search()
        self.refusals: list[Answer] = []  # from the conventions under which it did not run

    def __iter__(self) -> Iterator[Trial]:
        yield from self._found
        for trial in self._rest:
            self._found.append(trial)
            yield trial

    def _search(self) -> Iterator[Trial]:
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
                trial = self._trial(Convention(meaning, storage))
                if trial.places:
                    ran.add(untyped)
                    yield trial
                    continue
                refused.add(shapes)
                self.refusals.append(trial.last_answer(trial.probes.designed[0]))
                if self.refusals[-1].is_missing:
                    absent.add(storage.arrays)

    def _trial(self, convention: Convention) -> Trial:
        scope = convention.meaning.scope
        if scope not in self._probes:
            self._probes[scope] = Probes(scope, self._seed)
        return Trial(self._function, convention, self._probes[scope])


def _shapes(meaning: Meaning) -> tuple[object, ...]:
    """Meanings that differ only in what their flags say crash alike."""
    kinds = ("flag" if role in FLAGS - {"discounts"} else role for _, role in meaning.roles)
    return *zip(dict(meaning.roles), kinds, strict=True), meaning.timing == "starts+1"
