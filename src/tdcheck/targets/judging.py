"""Turns what a function returns into evidence. Only `verdict.conviction` makes it a verdict."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.model.evidence import Evidence, Observation
from tdcheck.model.report import Finding, Status
from tdcheck.model.warrant import ALGORITHM, CALL, Reading, Warrant
from tdcheck.targets import arithmetic, catalogue, examples, roles, warrants
from tdcheck.targets.conventions import Meaning
from tdcheck.targets.estimators import SUMS, Quantity, bootstrap_of
from tdcheck.targets.explaining import Explained, Explainer, Unexplained
from tdcheck.targets.protocol import Function, Signature
from tdcheck.targets.rollouts import TERMINATES, TIMES_OUT
from tdcheck.targets.trials import FunctionTrials

_UNEXPLAINED = {
    "update": "its results are wrong; the cause is unknown",
    "terminal": "is wrong where an episode ends; cause unknown",
    "truncation": "is wrong at a time limit; cause unknown",
}


class Agreement(NamedTuple):
    """What a model solution shows of a task. Any layout and library will still do."""

    meaning: Meaning
    estimator: str
    conventions: frozenset[str]  # the faults that its caller makes right


def agreement_of(solution: Function, algorithm: str | None = None) -> Agreement:
    """Raises ValueError unless the solution is right."""
    explainer = Explainer(solution.signature.constants, catalogue.CONVENTIONS)
    account = explainer.best(FunctionTrials(solution, seed=0))
    if account is None or explainer.unexcused(account):
        raise ValueError(f"the solution's {solution.signature.name} does not pass")
    estimator = _estimator(account, algorithm)
    if algorithm not in (None, estimator):
        raise ValueError(f"the solution's {solution.signature.name} computes {estimator}")
    faults = frozenset(fault.id for fault in account.faults)
    return Agreement(account.trial.convention.meaning, estimator, faults)


def examine(
    function: Function,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    agreement: Agreement | None = None,
) -> Evidence:
    """`algorithm` holds the function to one of `catalogue.ESTIMATORS`."""
    signature = function.signature
    allowed: Container[str] = () if signature.adapter else catalogue.CONVENTIONS
    if agreement:
        algorithm, allowed = agreement.estimator, agreement.conventions
    trials = FunctionTrials(function, seed, agreement.meaning if agreement else None)
    explainer = Explainer(signature.constants, allowed)
    if account := explainer.best(trials):
        evidence = _explained(signature, explainer, account, algorithm)
    elif mismatch := explainer.nearest(trials):
        evidence = _unexplained(signature, mismatch, algorithm)
    elif agreement and not any(answer.is_missing for answer in trials.refusals):
        crash = Finding(id="crash", message=_why_not(signature, trials), check="update")
        checks: dict[str, Status] = dict.fromkeys(catalogue.CHECKS, "blocked")
        evidence = Evidence(observations=(Observation(crash, "crash", (CALL,)),), checks=checks)
    else:
        evidence = Evidence(cause=_why_not(signature, trials), remedy=_remedy(signature, trials))
    if agreement:
        stated = Reading(otherwise=Warrant("stated"), notes=evidence.reading.notes)
        evidence = replace(evidence, reading=stated)
    return replace(
        evidence,
        algorithm=algorithm or evidence.algorithm,
        demanded=algorithm is not None,
        file=signature.file,
        line=signature.line,
    )


def _estimator(account: Explained, demanded: str | None) -> str:
    def rank(quantity: Quantity) -> tuple[bool, int, bool]:
        name = quantity.estimator
        return name == demanded, len(SUMS[quantity.sum].uses), name == "gae"

    return max((each.quantity for each in account.outputs.values()), key=rank).estimator


def _explained(
    signature: Signature, explainer: Explainer, account: Explained, demanded: str | None
) -> Evidence:
    trial, meaning = account.trial, account.trial.convention.meaning
    estimator = _estimator(account, demanded)
    unexcused, observations, warnings = explainer.unexcused(account), [], []
    for fault in account.faults:
        place, explanation = next(
            each for each in account.outputs.items() if fault in each[1].faults
        )
        finding = Finding(
            id=fault.id,
            message=fault.message,
            check=fault.check,
            help=fault.help,
            evidence=tuple(examples.of_fault(trial, place, explanation, fault)),
        )
        if fault in unexcused:
            observations.append(Observation(finding, "named", warrants.rests_on(fault)))
        else:
            name, message = catalogue.CONVENTIONS[fault.id]
            warnings.append(replace(finding, id=name, message=message))
    if demanded not in (None, estimator):
        message = f"computes {estimator}, not {demanded}"
        other = Finding(id="other-algorithm", message=message, check="update")
        observations.append(Observation(other, "named", (CALL, ALGORITHM)))
    return Evidence(
        algorithm=estimator,
        observations=tuple(observations),
        reading=warrants.reading_of(
            signature,
            trial.convention,
            estimator,
            is_declared=bool(demanded),
            discounts=_hard_coded(account).get("gamma") != 1,
        ),
        checks=_checks(meaning),
        warnings=(*warnings, *_misnamed(meaning), *_fragility(account)),
        variants=tuple(name for name, holds in _variants(account, warnings).items() if holds),
        inferred=_hard_coded(account),
    )


def _hard_coded(account: Explained) -> dict[str, float]:
    """A trace of λ = 1, clipped at 1, is the papers' own, and no choice of the code's."""
    settings = (setting for each in account.outputs.values() for setting in each.settings)
    return {name: value for name, value in settings if name == "gamma" or value != 1}


def _checks(meaning: Meaning) -> dict[str, Status]:
    scope = meaning.scope
    seen = {
        "update": True,
        "terminal": TERMINATES in scope.endings + scope.last,
        "truncation": TIMES_OUT in scope.endings,
        "parameters": bool(meaning.given & (roles.SETTINGS | {"discounts"})),
    }
    return {check: "pass" if seen[check] else "inapplicable" for check in catalogue.CHECKS}


def _variants(account: Explained, warnings: list[Finding]) -> dict[str, bool]:
    (meaning, storage), outputs = account.trial.convention, account.outputs.values()
    given, first = meaning.given, account.trial.outputs(account.trial.probes.designed[0])
    is_longer = any(each.quantity.sum != "one-step" for each in outputs)
    is_folded = any(warning.id == "needs-folded-bootstrap" for warning in warnings)
    return {
        "flags-start-episodes": meaning.timing != "ends" or "episode_starts" in given,
        "discounts": "discounts" in given,
        "extra-row": bool(given & {"all_values", "values_and_blank"}),
        "folded-bootstrap": "folded_rewards" in given or is_folded,
        "whole-episodes": not given & roles.BOOTSTRAPS,
        "padded": "valid" in given,
        "normalised": any(each.scaling for each in outputs),
        "batch-major": storage.layout.startswith("N"),
        "first-step-only": any(map(np.ma.is_masked, first.values())),
        "greedy-bootstrap": is_longer and bootstrap_of(given) != "values",
        "hard-coded": bool(_hard_coded(account)),
    }


def _misnamed(meaning: Meaning) -> Iterator[Finding]:
    """Taken the usual way, these values would make it bootstrap from the state left."""
    if ("values", "next_values") in meaning.roles:
        name, message = catalogue.VALUES_AHEAD
        yield Finding(id=name, message=message, check="update")


def _fragility(account: Explained) -> Iterator[Finding]:
    """Normalising equal numbers gives NaN by definition, so there only a crash counts."""
    trial = account.trial
    for x in sorted(trial.probes.drawn, key=lambda rollout: rollout.rewards.size):
        error = trial.last_answer(x).error
        raw = (place for place, each in account.outputs.items() if not each.scaling)
        if error or any(trial.output(x, place) is None for place in raw):
            given = trial.convention.meaning.given
            settings = [
                f"{s}={arithmetic.number(getattr(x, s))}"
                for s in ("gamma", "lam", "n")
                if s in given
            ]
            size = "{} steps of {} env(s)".format(*x.rewards.shape)
            message = f"gives {error or 'no finite result'} for {', '.join([size, *settings])}"
            yield Finding(id=catalogue.FRAGILE[0], message=message, check="update")
            return


def _unexplained(signature: Signature, mismatch: Unexplained, demanded: str | None) -> Evidence:
    trial, place, nearest, rollout, _ = mismatch
    check = "update"
    if trial.probes.is_designed(rollout) and rollout is not trial.probes.designed[0]:
        check = (
            "truncation"
            if rollout.truncated.any()
            else "terminal"
            if rollout.dones[:-1].any()
            else check
        )
    lines = examples.of_mismatch(trial, place, nearest, rollout)
    finding = Finding(
        id=f"wrong-{check}", message=_UNEXPLAINED[check], check=check, evidence=tuple(lines)
    )
    is_named = roles.is_named_exactly(signature.name) and _is_recognisable(mismatch)
    estimator = demanded or nearest.quantity.estimator
    checks = _checks(trial.convention.meaning)
    later = catalogue.CHECKS[catalogue.CHECKS.index(check) + 1 :]
    checks |= {name: "blocked" for name in later if checks[name] == "pass"}
    return Evidence(
        algorithm=estimator,
        observations=(
            Observation(finding, "mismatch" if check == "update" else "local", (CALL, ALGORITHM)),
        ),
        reading=warrants.reading_of(
            signature, trial.convention, estimator, is_declared=bool(demanded) or is_named
        ),
        checks=checks,
    )


def _is_recognisable(mismatch: Unexplained) -> bool:
    """Whether it is wrong on ordinary steps, yet takes a reward in the place and at the scale
    that we give it. Otherwise it may follow a convention that we do not know."""
    trial, place, nearest, rollout, is_partly_right = mismatch
    if (
        is_partly_right
        or nearest.scaling
        or nearest.settings
        or rollout is not trial.probes.designed[0]
    ):
        return False
    rewards = rollout.rewards.copy()
    rewards[-1] *= -1
    changed = rollout._replace(rewards=rewards)
    after = trial.output(changed, place)
    if after is None:
        return False
    moved = (after - trial.outputs(rollout)[place]).filled(np.nan)
    due = trial.expected(nearest, changed) - trial.expected(nearest, rollout)
    return bool(np.allclose(moved[-1], due[-1], atol=1e-3))


def _why_not(signature: Signature, trials: FunctionTrials) -> str:
    if missing := [answer.error for answer in trials.refusals if answer.is_missing]:
        return missing[0]
    if not trials.refusals:
        unknown = [
            p.name for p in signature.parameters if p.required and not roles.roles_for(p.name)
        ]
        if unknown and not signature.adapter:
            return f"tdcheck does not know what to give it as `{unknown[0]}`"
        return "it is not handed a rollout that tdcheck can read"
    if ran := [answer for answer in trials.refusals if not answer.error]:
        shapes = ", ".join(str(array.shape) for array in ran[0].outputs.values())
        return "it returns no array with a number for each step" + f", but {shapes}" * bool(shapes)
    error = trials.refusals[0].error
    return f"{'the adapter' if signature.adapter else 'it'} crashes: {error}"


def _remedy(signature: Signature, trials: FunctionTrials) -> str:
    if any(answer.is_missing for answer in trials.refusals):
        return "Install it beside tdcheck."
    if signature.adapter:
        return f"It is given the layout {signature.adapter.layout!r}, and must return the same."
    return warrants.ADAPTER
