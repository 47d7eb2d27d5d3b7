"""Dynamic programming, judged against the oracles on random models."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck import oracles
from tdcheck.checks import stopping
from tdcheck.checks.algorithm import Algorithm, Tier
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.evidence import number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.models import LEAST_ENDING, random_model
from tdcheck.checks.stopping import discounts
from tdcheck.model.probe import Model, Probe
from tdcheck.model.run import Crash, Run

Array = NDArray[np.float64]
Outcomes = tuple[tuple[float, int, float, bool], ...]
# Values that only rise, only fall, or do both: a stopping test can be blind to one of them.
REWARDS = ((-1.0, 1.0), (-1.0, 0.0), (0.0, 1.0))
LOOSEST = 0.02  # of the values' size: past this, faults would hide in the tolerance
MODELS = {True: 6, False: 12}  # by whether values are returned; a policy alone says less


class Account(NamedTuple):
    gamma: float | None  # None is the γ given
    fault: Fault | None = None
    form: Any = None


def _rewritten(rewrite: Callable[[Outcomes], Outcomes]) -> dict[str, Any]:
    return {"model": lambda model: tuple(tuple(map(rewrite, rows)) for rows in model)}


def _overwriting(row: Outcomes) -> Outcomes:
    """The probability that was overwritten is lost, as if the episode ended with no reward."""
    kept = tuple({outcome[1]: outcome for outcome in row}.values())
    return (*kept, (max(1 - sum(p for p, *_ in kept), 0.0), 0, 0.0, True))


def _overwriting_probabilities(row: Outcomes) -> Outcomes:
    mean = sum(p * reward for p, _, reward, _ in row)
    return tuple((p, following, mean, ends) for p, following, _, ends in _overwriting(row))


def _first_rewards(weights: Callable[[int], list[float]]) -> dict[str, Any]:
    def rewrite(model: Model) -> Model:
        means = [[sum(p * r for p, _, r, _ in row) for row in rows] for rows in model]
        fixed = [float(np.dot(weights(len(each)), each)) for each in means]
        return tuple(
            tuple(tuple((p, to, reward, ends) for p, to, _, ends in row) for row in rows)
            for reward, rows in zip(fixed, model, strict=True)
        )

    return {"evaluated": rewrite}


TERMINATED_IGNORED = Fault(
    "terminated-ignored",
    "adds the next state's value after a transition that terminates",
    (_rewritten(lambda row: tuple((p, to, reward, False) for p, to, reward, _ in row)),),
    "terminal",
    "Termination belongs to the transition: the goals of CliffWalking and Taxi have live rows.",
)
NEGATIVE_VALUES = Fault(
    "negative-values",
    "is right only where no reward is negative",
    ({},),
    help="Start the search for a maximum at −∞, and test the absolute change for convergence.",
)
FAULTS = (
    TERMINATED_IGNORED,
    Fault("gamma-missing", "never discounts: γ is missing from its backup", ({"gamma": 1.0},)),
    Fault(
        "duplicates-overwritten",
        "keeps only the last of several outcomes that lead to one state",
        (_rewritten(_overwriting), _rewritten(_overwriting_probabilities)),
        help="A row of P may repeat a next state, so add with +=.",
    ),
    Fault(
        "first-outcome-only",
        "uses one outcome of each action, as if it were certain",
        (
            _rewritten(lambda row: ((1.0, *row[0][1:]),)),
            _rewritten(lambda row: ((1.0, *row[-1][1:]),)),
        ),
    ),
    Fault(
        "reward-not-weighted",
        "does not weight rewards by their probabilities",
        (_rewritten(lambda row: tuple((p, to, r / p, ends) for p, to, r, ends in row)),),
    ),
    NEGATIVE_VALUES,
)
OLD_REWARDS = Fault(
    "old-policy-rewards",
    "evaluates each new policy with the rewards of its first one",
    (
        _first_rewards(lambda n: [1.0] + [0.0] * (n - 1)),
        _first_rewards(lambda n: [1 / n] * n),
    ),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Planner(Algorithm[Account]):
    evaluates: bool = False  # a given policy, rather than finding the best

    @property
    def variants(self) -> tuple[str, ...]:
        return ("hard-coded",)

    def applies(self, lab: Lab) -> bool:
        return lab.profile.kind == "planner" and (lab.given("policy") or not self.evaluates)

    def plausible(self, lab: Lab) -> bool:
        return self.evaluates == lab.given("policy") or lab.claim == self.name

    def _probes(self, lab: Lab, *, absorbing: bool = True) -> Iterator[Probe]:
        count = MODELS[bool(_run(lab, _probe(lab, 0, True)).returned)]
        return (
            _probe(lab, index, absorbing) for index in range(count if absorbing else count // 3)
        )

    def _error(
        self, lab: Lab, probe: Probe, account: Account, *, exact_only: bool = False
    ) -> str | None:
        """How the code's answer differs from the exact one, if it does."""
        run, form = _run(lab, probe), account.form or {}
        assert probe.model is not None
        gamma = form.get("gamma", probe.gamma if account.gamma is None else account.gamma)
        policy = np.array(probe.policy) if self.evaluates else None
        if "evaluated" in form:
            if not run.returned:
                return "Only values can show which policy was evaluated"
            policy = np.array(run.policy) if run.policy else None
        model = form.get("model", form.get("evaluated", lambda same: same))(probe.model)
        try:
            mdp = oracles.MDP.from_table(model)
            exact = (
                oracles.solve(mdp, gamma)
                if policy is None
                else oracles.evaluate(mdp, policy, gamma)
            )
        except (oracles.ModelError, oracles.DivergenceError, ValueError) as error:
            return str(error)
        size, contraction = float(np.abs(exact.v).max()), gamma * (1 - LEAST_ENDING)
        slack = stopping.tolerance(lab, probe, contraction, size, run.precision)
        sweeps = max(lab.profile.constants, default=0)
        if exact_only:
            slack = 1e-11 * size
        elif not (lab.given("threshold") or stopping.thresholds(lab)) and sweeps >= 10:
            slack += size * contraction**sweeps
        if max(map(abs, probe.rewards)) > 100:
            slack = min(slack, LOOSEST * size)
        if run.returned:
            shape = run.returned.shape[1:]
            values, right = (
                np.reshape(run.returned.values, shape),
                exact.q if shape[1:] else exact.v,
            )
            for state in probe.live:
                for index in np.ndindex(right[state].shape):
                    got, want = values[state][index], right[state][index]
                    if not abs(got - want) <= slack:
                        entry = f"{'Q' if index else 'V'}[{', '.join(map(str, (state, *index)))}]"
                        return (
                            f"{entry} is {number(got)}, but should be {number(want)} ± {slack:.2g}"
                        )
        elif self.evaluates:
            raise Stopped("undriven", Crash("it returned no values"))
        if run.policy == [] and not self.evaluates:
            return "The policy that it returns does not give one action for each state"
        if run.policy and not self.evaluates and "evaluated" not in form:
            for state in probe.live:
                action = int(np.argmax(run.policy[state]))
                shortfall = exact.v[state] - np.dot(run.policy[state], exact.q[state])
                if not abs(shortfall) <= 2 * slack:
                    row = ", ".join(map(number, exact.q[state]))
                    return f"In state {state} its policy favours action {action}, but q* is [{row}]"
        return None

    def _fits(self, lab: Lab, account: Account, *, absorbing: bool = True) -> bool:
        probes = self._probes(lab, absorbing=absorbing)
        if account.fault is NEGATIVE_VALUES:
            probes = (probe for probe in probes if min(probe.rewards) >= 0)
        return not any(self._error(lab, probe, account) for probe in probes)

    def explain(self, lab: Lab, tier: Tier) -> Account | None:
        accounts = [Account(gamma) for gamma in discounts(lab)]
        if tier is Tier.FAULTY:
            faults = [fault for fault in self.faults if fault.check == "update"]
            accounts = [
                Account(a.gamma, f, form) for a in accounts for f in faults for form in f.forms
            ]
            accounts += [
                Account(gamma, stopping.GAMMA_IGNORED) for gamma in discounts(lab, ignoring=True)
            ]
        elif tier is not Tier.EXACT:
            return None
        return next((account for account in accounts if self._fits(lab, account)), None)

    def _evidence(self, lab: Lab, account: Account, *, absorbing: bool = True) -> list[str]:
        for probe in self._probes(lab, absorbing=absorbing):
            if error := self._error(lab, probe, account):
                gamma = number(probe.gamma if account.gamma is None else account.gamma)
                size = f"{len(probe.live)} states and {probe.n_actions} actions"
                return [f"On a random model of {size}, with γ={gamma}:", error]
        return []

    def examine(self, lab: Lab, explanation: Account | None, findings: Findings) -> None:
        right = Account(discounts(lab)[0])
        if explanation is None or explanation.fault:
            fault = explanation.fault if explanation else None
            findings.fail(fault or "wrong-update", self._evidence(lab, right))
        findings.settle("update")
        if explanation is None:
            return
        if explanation.gamma is not None and not explanation.fault:
            findings.note("hard-coded")
            findings.inferred["gamma"] = explanation.gamma
        with findings.checking("parameters"):
            first = _probe(lab, 0, True)
            inexact = self._error(lab, first, explanation, exact_only=True)
            if inexact and stopping.ignores_threshold(lab, first):
                findings.fail(stopping.THRESHOLD_IGNORED)
        if not lab.profile.sees_termination:
            findings.settle("terminal", "inapplicable")
            return
        with findings.checking("terminal"):
            self._terminal(lab, explanation, findings)

    def _terminal(self, lab: Lab, account: Account, findings: Findings) -> None:
        try:
            if self._fits(lab, account, absorbing=False):
                return
            ignoring = account._replace(form=TERMINATED_IGNORED.forms[0])
            named = self._fits(lab, ignoring, absorbing=False)
            evidence = self._evidence(lab, account, absorbing=False)
        except Stopped as stop:
            if stop.ending != "hung":
                raise
            named, evidence = True, ["It diverges where episodes end in states with live rows."]
        if (lab.profile.absorbing_ends and not lab.demanded) or not named:
            # It may tell terminal states by their rows, which is right on FrozenLake.
            findings.warn("no-terminal-mask")
        else:
            findings.fail(TERMINATED_IGNORED, evidence)


@lru_cache(maxsize=32)
def _probe(lab: Lab, index: int, absorbing: bool) -> Probe:
    label = f"model {index} {absorbing}"
    sizes = {"n_states": 8, "n_actions": 3} if index % 3 == 1 and lab.vary_actions else {}
    pilot = lab.probe("pilot model", rewards=(-1.0, 1.0), threshold=1e-4)
    pilot = lab.varied(pilot, model=random_model(lab.rng("pilot rows"), pilot))
    scale = stopping.scaled(lab, lab.run(pilot).precision, *REWARDS[index % 3], plain=index == 3)
    shape = lab.probe(label, gamma=(0.83, 0.57, 0.91)[index % 3], **sizes | scale)
    if not lab.profile.live:  # a sweep that misses a state must miss a live one
        terminal = lab.profile.terminal or ((shape.n_states - 1, 2, 0)[index % 3],)
        live = tuple(state for state in range(shape.n_states) if state not in terminal)
        shape = lab.varied(shape, live=live, terminal=terminal)
    model = random_model(lab.rng(f"{label} rows"), shape, absorbing=absorbing)
    return lab.varied(shape, model=model)


def _run(lab: Lab, probe: Probe) -> Run:
    run = lab.run(probe)
    size = (probe.n_states, probe.n_actions)
    table, policy = run.returned, run.policy
    if not table and not policy:
        raise Stopped("undriven", Crash("it returned neither values nor a policy"))
    sound = not table or (
        table.shape in ((1, *size), (1, size[0])) and len(table.values) == np.prod(table.shape)
    )
    if not sound or (policy and [len(row) for row in policy] != [size[1]] * size[0]):
        raise Stopped("undriven", Crash("its result does not have the model's shape"))
    return run


CHECKS = ("update", "terminal", "parameters")

POLICY_EVALUATION = Planner(
    name="policy-evaluation",
    title="policy evaluation",
    section="4.1",
    trait="computes the values of a given policy",
    hint=r"policyeval|evaluatepolicy|evalpolicy",
    checks=CHECKS,
    faults=FAULTS,
    evaluates=True,
)
VALUE_ITERATION = Planner(
    name="value-iteration",
    title="value iteration",
    section="4.4",
    trait="computes the optimal values",
    hint=r"valueiter|^vi$",
    checks=CHECKS,
    faults=FAULTS,
)
POLICY_ITERATION = Planner(
    name="policy-iteration",
    title="policy iteration",
    section="4.3",
    trait="computes the optimal policy",
    hint=r"policyiter|policyimprov|howard|^pi$",
    checks=CHECKS,
    faults=(*FAULTS, OLD_REWARDS),
)
