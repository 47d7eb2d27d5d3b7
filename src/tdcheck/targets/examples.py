"""The shortest rollout on which a function goes wrong, with its arithmetic."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from tdcheck.targets import arithmetic
from tdcheck.targets.forms import TargetFault
from tdcheck.targets.predicting import Supposition, differing
from tdcheck.targets.rollouts import Rollout
from tdcheck.targets.trials import FunctionTrial

_MOST_CALLS = 60
_MOST_LINES = 12


def of_fault(
    trial: FunctionTrial, place: str, explanation: Supposition, fault: TargetFault
) -> list[str]:
    """If it can, a rollout on which no other fault of the code shows."""

    def matters(removed: TargetFault, rollout: Rollout) -> bool:
        both = (trial.expected(e, rollout) for e in (explanation, explanation.without(removed)))
        return bool((abs(np.subtract(*both)) > 0.01).any())

    def alone(rollout: Rollout) -> bool:
        return all(matters(each, rollout) == (each is fault) for each in explanation.faults)

    right = explanation._replace(forms=())
    pool = [*trial.probes.smallest, *trial.probes.designed]
    ordered = itertools.chain(filter(alone, pool), (x for x in pool if matters(fault, x)))
    for rollout in ordered:
        if _is_wrong(trial, place, right, rollout) and trial.fits(place, explanation, rollout):
            return _lines(trial, place, right, rollout)
    return []


def of_mismatch(trial: FunctionTrial, place: str, right: Supposition, known: Rollout) -> list[str]:
    def is_wrong(rollout: Rollout) -> bool:
        return _is_wrong(trial, place, right, rollout)

    if not is_wrong(known):
        error = trial.last_answer(known).error or "a result of another shape"
        steps = arithmetic.steps(trial.terms(right, known), trial.convention.meaning.given)
        return [f"It gives {error} on this rollout:", *(f"  {line}" for line in steps)]
    small = next(filter(is_wrong, itertools.islice(trial.probes.smallest, _MOST_CALLS)), None)
    return _lines(trial, place, right, small or _trimmed(trial, known, is_wrong))


def _trimmed(
    trial: FunctionTrial, rollout: Rollout, is_wrong: Callable[[Rollout], bool]
) -> Rollout:
    """Drops envs and steps for as long as it stays wrong."""
    steps, envs = rollout.rewards.shape
    pieces = [(range(steps), slice(env, env + 1)) for env in range(envs) if envs > 1]
    for cut in (steps // 2, 1) if steps > 1 else ():
        pieces += [(range(cut, steps), slice(envs)), (range(steps - cut), slice(envs))]
    parts = filter(trial.convention.meaning.scope.holds, itertools.starmap(rollout.part, pieces))
    smaller = next(filter(is_wrong, parts), None)
    return _trimmed(trial, smaller, is_wrong) if smaller else rollout


def _is_wrong(trial: FunctionTrial, place: str, right: Supposition, rollout: Rollout) -> bool:
    if place not in trial.outputs(rollout) or (seen := trial.output(rollout, place)) is None:
        return False
    return bool(differing(seen, trial.expected(right, rollout), right.is_scaled).any())


def _lines(trial: FunctionTrial, place: str, right: Supposition, rollout: Rollout) -> list[str]:
    seen, expected = trial.outputs(rollout)[place], trial.expected(right, rollout)
    unscaled = trial.expected(right._replace(scaling=None), rollout)
    terms = trial.terms(right, rollout)
    wrong = np.argwhere(differing(seen, expected, right.is_scaled))
    # An error spreads backwards, so the last is nearest its source.
    t, env = wrong[0] if right.scaling else wrong[-1]
    steps = list(arithmetic.steps(terms, trial.convention.meaning.given))
    if len(steps) > _MOST_LINES:
        steps[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["…"]
    where = f"step {t}" + f" of env {env}" * (rollout.rewards.shape[1] > 1)
    name = f"The {right.quantity.noun} of {where}" + f", in result{place}," * bool(place)
    answer = arithmetic.number(unscaled[t, env])
    written = arithmetic.right_answer(terms, right.quantity, t, env)
    answer = answer if written in ("", answer) else f"{written} = {answer}"
    if right.scaling:
        answer += f", which is {arithmetic.number(expected[t, env])} when normalised"
    return [
        f"Smallest case: {arithmetic.settings(terms, right.quantity)}",
        *(f"  {line}" for line in steps),
        f"{name} is {arithmetic.number(seen[t, env])}, but should be {answer}",
    ]
