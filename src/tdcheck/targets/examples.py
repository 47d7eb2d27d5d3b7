"""The shortest rollout on which a function goes wrong, with its arithmetic."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from tdcheck.targets import arithmetic
from tdcheck.targets.explaining import Explainer, Explanation, differing, is_scaled
from tdcheck.targets.faults import TargetFault
from tdcheck.targets.rollouts import Rollout, smallest_first
from tdcheck.targets.trials import Trial

_MOST_CALLS = 60
_MOST_LINES = 12


def of_fault(
    explainer: Explainer, trial: Trial, place: str, explanation: Explanation, fault: TargetFault
) -> list[str]:
    """If it can, a rollout on which no other fault of the code shows."""

    def matters(removed: TargetFault, rollout: Rollout) -> bool:
        both = (
            explainer.expected(trial, e, rollout)
            for e in (explanation, explanation.without(removed))
        )
        return bool((abs(np.subtract(*both)) > 0.01).any())

    def alone(rollout: Rollout) -> bool:
        return all(matters(each, rollout) == (each is fault) for each in explanation.faults)

    right = explanation._replace(forms=())
    pool = [*_small(trial), *trial.probes.designed]
    ordered = itertools.chain(filter(alone, pool), (x for x in pool if matters(fault, x)))
    for rollout in ordered:
        if _is_wrong(explainer, trial, place, right, rollout) and explainer.fits(
            trial, place, explanation, rollout
        ):
            return _lines(explainer, trial, place, right, rollout)
    return []


def of_mismatch(
    explainer: Explainer, trial: Trial, place: str, right: Explanation, known: Rollout
) -> list[str]:
    def is_wrong(rollout: Rollout) -> bool:
        return _is_wrong(explainer, trial, place, right, rollout)

    if not is_wrong(known):
        error = trial.last_answer(known).error or "a result of another shape"
        steps = arithmetic.steps(
            explainer.terms(trial, right, known), trial.convention.meaning.given
        )
        return [f"It gives {error} on this rollout:", *(f"  {line}" for line in steps)]
    small = next(filter(is_wrong, itertools.islice(_small(trial), _MOST_CALLS)), None)
    return _lines(explainer, trial, place, right, small or _trimmed(trial, known, is_wrong))


def _small(trial: Trial) -> Iterator[Rollout]:
    scope = trial.convention.meaning.scope
    return itertools.chain(smallest_first(scope, envs=1), smallest_first(scope, envs=2))


def _trimmed(trial: Trial, rollout: Rollout, is_wrong: Callable[[Rollout], bool]) -> Rollout:
    """Drops envs and steps for as long as it stays wrong."""
    steps, envs = rollout.rewards.shape
    pieces = [(range(steps), slice(env, env + 1)) for env in range(envs) if envs > 1]
    for cut in (steps // 2, 1) if steps > 1 else ():
        pieces += [(range(cut, steps), slice(envs)), (range(steps - cut), slice(envs))]
    parts = filter(trial.convention.meaning.scope.holds, itertools.starmap(rollout.part, pieces))
    smaller = next(filter(is_wrong, parts), None)
    return _trimmed(trial, smaller, is_wrong) if smaller else rollout


def _is_wrong(
    explainer: Explainer, trial: Trial, place: str, right: Explanation, rollout: Rollout
) -> bool:
    if place not in trial.outputs(rollout) or (seen := trial.output(rollout, place)) is None:
        return False
    return bool(differing(seen, explainer.expected(trial, right, rollout), is_scaled(right)).any())


def _lines(
    explainer: Explainer, trial: Trial, place: str, right: Explanation, rollout: Rollout
) -> list[str]:
    seen, expected = trial.outputs(rollout)[place], explainer.expected(trial, right, rollout)
    unscaled = explainer.expected(trial, right._replace(scaling=None), rollout)
    terms = explainer.terms(trial, right, rollout)
    wrong = np.argwhere(differing(seen, expected, is_scaled(right)))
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
