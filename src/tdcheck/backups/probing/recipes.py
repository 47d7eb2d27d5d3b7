"""The variants of each method, with each number that the code may be using."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

from tdcheck.algorithms.methods import Memory, Method, Target
from tdcheck.backups.probing.backward import Backward, Postponed
from tdcheck.backups.probing.course import Course
from tdcheck.backups.probing.fitting import Recipe
from tdcheck.backups.probing.forward import WHOLE, Correction, Forward, PolicyKind, Timing
from tdcheck.backups.probing.planned import MOST_PLANNED, Drawing, Requeuing, Sweeping
from tdcheck.model.probe import Probe
from tdcheck.reference.traces import Trace

_MOST_CONSTANTS = 10
_LONGEST_WINDOW = 16
_LARGEST_PRUNED = 0.1


@dataclass(frozen=True)
class Numbers:
    """What a role's value may be: the probe's if it was given, or else one of the code's own."""

    probe: Probe
    given: frozenset[str]
    constants: Sequence[float]
    ignored: str = ""  # a role that may have no effect at all

    def fractions(self, role: str, *usual: float) -> list[float]:
        if role in self.given:
            return [getattr(self.probe, role)]
        own = [each for each in self.constants if 0 < each < 1]
        none = [1.0 if role == "alpha" else 0.0] * (role == self.ignored)
        return list(dict.fromkeys([*own[-_MOST_CONSTANTS:], *usual, *none]))

    def counts(self, role: str, most: int) -> list[int]:
        if role in self.given:
            return [getattr(self.probe, role)]
        own = {int(each) for each in self.constants if 1 <= each <= most and each % 1 == 0}
        return sorted(own) + [0] * (role == self.ignored == "planning_steps")

    def without(self, role: str) -> Numbers:
        """For code that ignores what it is given, or is out by one."""
        value = getattr(self.probe, role)
        near = (value - 1, value + 1) if isinstance(value, int) else ()
        return Numbers(self.probe, self.given - {role}, [*self.constants, *near], role)


def recipes(method: Method, course: Course, numbers: Numbers) -> list[Recipe]:
    """The book's own come first."""
    targets = [each for each in method.targets if (each != "state") == course.per_action]
    return [
        recipe
        for gamma in numbers.fractions("gamma", 1.0)
        for target in targets
        for recipe in _BY_MEMORY[method.memory](method, gamma, target, numbers)
    ]


def _stepwise(method: Method, gamma: float, target: Target, numbers: Numbers) -> Iterator[Recipe]:
    epsilons = numbers.fractions("epsilon") if target == "expected" else [0.0]
    lams = numbers.fractions("lam", 1.0) if method.memory != "none" else [0.0]
    for epsilon, lam in product(epsilons, lams):
        variants = ("expected-target",) * (target == "expected")
        plain = Backward(gamma=gamma, target=target, lam=lam, epsilon=epsilon, variants=variants)
        for online in _traces(method, plain, numbers):
            yield online
            for is_frozen in (False, True) * (target == "state" and not online.least):
                later = (*online.variants, "updates-after-episode", *["frozen-targets"] * is_frozen)
                yield Postponed(online=online, is_frozen=is_frozen, variants=later)


def _traces(method: Method, plain: Backward, numbers: Numbers) -> Iterator[Backward]:
    if method.memory == "none":
        yield plain
    elif method.memory == "true-online":
        yield replace(plain, trace="dutch", is_true_online=True, variants=("dutch-traces",))
    else:
        small = [each for each in numbers.constants if 0 < each <= _LARGEST_PRUNED]
        # A trace may be tested before it fades, or after.
        floors = [0.0, *(each * k for each in small[:4] for k in (1, plain.gamma * plain.lam))]
        cuts = (True, False) if plain.target == "best" else (False,)
        clearings = (False, True) if plain.target != "state" else (False,)
        for least, clears, is_cut, trace in product(floors, clearings, cuts, get_args(Trace)):
            variants = (
                *plain.variants,
                f"{trace}-traces",
                *["naive-traces"] * (plain.target == "best" and not is_cut),
                *["clears-other-actions"] * clears,
                *["pruned-traces"] * bool(least),
            )
            changes = {"trace": trace, "is_cut": is_cut, "clears_others": clears, "least": least}
            yield replace(plain, variants=variants, **changes)


def _timed(recipe: Forward, *timings: Timing) -> Iterator[Forward]:
    for timing in timings:
        later = ("updates-after-episode",) * (recipe.n < WHOLE and timing == "forwards")
        yield replace(recipe, timing=timing, variants=recipe.variants + later)


def _whole(method: Method, gamma: float, target: Target, numbers: Numbers) -> Iterator[Recipe]:
    is_mixed = method.memory == "lambda-return"
    for lam in numbers.fractions("lam") if is_mixed else [1.0]:
        for is_first_visit in (False, True)[: 2 - is_mixed]:
            plain = Forward(gamma=gamma, n=WHOLE, target=target, lam=lam)
            plain = replace(plain, is_first_visit=is_first_visit)
            yield from _timed(
                plain, "forwards", "backwards", *("frozen", "frozen-backwards") * is_mixed
            )


def _windows(method: Method, gamma: float, target: Target, numbers: Numbers) -> Iterator[Recipe]:
    epsilons: list[PolicyKind] = [*numbers.fractions("epsilon")]
    is_on_policy = method.memory in ("window", "mean-window")
    pis: list[PolicyKind] = [0.0, *epsilons]
    if "target_policy" in numbers.given:
        pis = ["target_policy"]
    elif target == "state" and not is_on_policy:  # values of states give no greedy policy
        pis = []
    elif is_on_policy:
        pis = epsilons if target == "expected" else [0.0]
    behaviours: list[PolicyKind] = ["policy"] if "policy" in numbers.given else [*epsilons, 1.0]
    sigmas = {"tree": [0.0], "sigma": numbers.fractions("sigma")}.get(method.memory, [1.0])
    corrections: tuple[Correction, ...] = ("",)
    if method.memory in ("ratios", "sigma"):
        corrections = ("whole", "control-variate", "per-decision", "whole-but-last")
    for n, pi, sigma, correction in product(
        numbers.counts("n", _LONGEST_WINDOW), pis, sigmas, corrections
    ):
        plain = Forward(gamma=gamma, n=n, target=target, pi=pi, sigma=sigma, correction=correction)
        # With no ratio but 1, it would be an on-policy method.
        for behaviour in [b for b in behaviours if b != pi] if correction else behaviours[:1]:
            variants = ("expected-target",) * (target == "expected" and len(method.targets) > 1)
            variants += (f"{correction}-ratios",) * (correction in corrections[1:3])
            recipe = replace(plain, behaviour=behaviour, variants=variants)
            yield from _timed(recipe, "online", "forwards", "late")


def planning_role(numbers: Numbers) -> str:
    """The book calls it n."""
    return "n" if numbers.given & {"n", "planning_steps"} == {"n"} else "planning_steps"


def _drawing(method: Method, gamma: float, target: Target, numbers: Numbers) -> Iterator[Recipe]:
    for count in numbers.counts(planning_role(numbers), MOST_PLANNED):
        plain = Drawing(gamma=gamma, planning_steps=count)
        if method.memory == "steps":
            for real, waits in product(("first", "never", "last"), (False, True)):
                yield replace(plain, keeps_all=True, real=real, waits=waits)  # type: ignore[arg-type]
            continue
        kappas = numbers.fractions("kappa") if method.memory == "clock" else [0.0]
        for real, kappa, plans_untried in product(("first", "last"), kappas, (False, True)):
            variants = ("untried-pairs-stay",) * plans_untried
            for lead in (0, 1, -1) if kappa else (0,):
                changes = {"real": real, "kappa": kappa, "plans_untried": plans_untried}
                yield replace(plain, lead=lead, variants=variants, **changes)  # type: ignore[arg-type]


def _sweeping(method: Method, gamma: float, target: Target, numbers: Numbers) -> Iterator[Recipe]:
    for (forgets, counts_first), real, count, threshold, requeuing in product(
        product((False, True), repeat=2),
        ("never", "before", "after"),
        numbers.counts(planning_role(numbers), 200),
        numbers.fractions("threshold", 0.0),
        get_args(Requeuing),
    ):
        plain = Sweeping(
            gamma=gamma, planning_steps=count, threshold=threshold, requeuing=requeuing
        )
        yield replace(plain, real=real, forgets=forgets, counts_first=counts_first)


_BY_MEMORY: dict[Memory, Callable[[Method, float, Target, Numbers], Iterator[Recipe]]] = {
    "none": _stepwise,
    "trace": _stepwise,
    "true-online": _stepwise,
    "episode": _whole,
    "lambda-return": _whole,
    "window": _windows,
    "mean-window": _windows,
    "tree": _windows,
    "ratios": _windows,
    "sigma": _windows,
    "model": _drawing,
    "clock": _drawing,
    "steps": _drawing,
    "queue": _sweeping,
}
