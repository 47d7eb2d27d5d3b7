"""Dynamic programming, judged against the oracles on random models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

from tdcheck.algorithms import planning_faults
from tdcheck.algorithms.planning_answers import error, planned
from tdcheck.algorithms.planning_faults import FIRST_OUTCOME_ONLY, TERMINATED_IGNORED, Problem
from tdcheck.checks import edges, logs, stopping
from tdcheck.checks.algorithm import Algorithm, Tier
from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.checks.evidence import number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.models import random_model, twins
from tdcheck.checks.probing import policy, sharp_policy
from tdcheck.checks.space import MANY_STATES, MODEL_EDGES, SHARP_POLICY, SPARSE_POLICY, TWINS
from tdcheck.checks.stopping import discounts
from tdcheck.model.probe import Probe

# Values that only rise, only fall, or do both: a stopping test can be blind to one of them.
REWARDS = ((-1.0, 1.0), (-1.0, 0.0), (0.0, 1.0))
# A γ that is wrong only in the policy shows where the right one is low and the states are many.
GAMMAS = (0.83, 0.57, 0.91, 0.83, 0.21, 0.33)
SIZES: tuple[dict[str, int], ...] = (
    *({}, {"n_states": 8, "n_actions": 3}, {}, {}),
    *({"n_states": 19, "n_actions": 3}, {"n_states": 14}),
)
MODELS = {True: 6, False: 12}  # by whether values are returned; a policy alone says less
MOST_PINNED = 4
CAPS = range(10, 101)  # on sweeps; fewer is no slip, and more is no harm
PLAIN = 3  # the probe whose rewards are not scaled up
OF_EPISODES = {"lengths", "episodes", "live_states", "alpha", "epsilon", "n"}


class PlannerFit(NamedTuple):
    problem: Problem
    faults: tuple[Fault, ...] = ()
    pinned: float | None = None  # the only γ that it is right for, when it is given that

    @property
    def freedom(self) -> int:
        return sum(2 + fault.is_open for fault in self.faults)


@dataclass(frozen=True, kw_only=True, eq=False)
class PlanningAlgorithm(Algorithm[PlannerFit]):
    evaluates: bool = False  # a given policy, rather than finding the best

    @property
    def variants(self) -> tuple[str, ...]:
        return ("hard-coded",)

    def applies(self, lab: Lab) -> bool:
        return lab.profile.kind == "planner" and (lab.given("policy") or not self.evaluates)

    def plausible(self, lab: Lab) -> bool:
        return self.evaluates == lab.given("policy") or lab.claim == self.name

    def _evidence(self, lab: Lab, fit: PlannerFit, *, absorbing: bool = True) -> list[str]:
        """Where the code departs from a fit, if it does."""
        count = MODELS[bool(planned(lab, _probe(lab, 0, True)).returned)]
        for index in range(count if absorbing else count // 3):
            probe = _probe(lab, index, absorbing)
            probe = probe if fit.pinned is None else lab.varied(probe, gamma=fit.pinned)
            probe = _without_losses(probe) if fit.problem.any_losses else probe
            if wrong := self.mismatch(lab, probe, fit.problem):
                return wrong
        return []

    def mismatch(self, lab: Lab, probe: Probe, problem: Problem) -> list[str]:
        if not (wrong := error(lab, probe, problem, evaluates=self.evaluates)):
            return []
        gamma = number(probe.gamma if problem.gamma is None else problem.gamma)
        size = f"{len(probe.live)} states and {probe.n_actions} actions"
        return [f"On a model of {size}, with γ={gamma}:", wrong]

    def _candidates(self, lab: Lab, tier: Tier) -> Iterator[PlannerFit]:
        may_minimise = not (self.evaluates or lab.demanded or lab.view.negated)
        signs = (1.0, -1.0) if may_minimise else (1.0,)  # its model may be one of costs
        right = [Problem(gamma=gamma, sign=sign) for sign in signs for gamma in discounts(lab)]
        faults = [fault for fault in self.faults if fault.check != "terminal"]

        def with_faults(*, is_open: bool) -> Iterator[PlannerFit]:
            for fault in (fault for fault in faults if fault.is_open == is_open):
                wrong = (replace(problem, **form) for form in fault.forms for problem in right)
                yield from (PlannerFit(problem, (fault,)) for problem in wrong)

        if tier is Tier.EXACT:
            yield from map(PlannerFit, right)
        elif tier is Tier.FAULT:
            yield from with_faults(is_open=False)
            caps = [int(c) for c in lab.profile.constants if c in CAPS]
            # Outside an assignment, a cap may be a safeguard that suits its author's model.
            is_owed = "threshold" in lab.profile.sets and lab.promise is not None
            for cap in caps[:MOST_PINNED] if is_owed else ():
                capped = (replace(p, sweeps=cap, fewest_sweeps=cap) for p in right)
                yield from (PlannerFit(p, (planning_faults.SWEEPS_CAPPED,)) for p in capped)
            own = [gamma for gamma in discounts(lab, ignoring=True) if gamma is not None]
            for is_loose in (False, True)[: 1 + ("threshold" in lab.profile.sets)]:
                loose, also = (
                    Problem(own_threshold=is_loose),
                    (stopping.THRESHOLD_IGNORED,) * is_loose,
                )
                if is_loose:
                    yield from (PlannerFit(replace(p, own_threshold=True), also) for p in right)
                for gamma in own:
                    yield PlannerFit(replace(loose, gamma=gamma), (stopping.GAMMA_IGNORED, *also))
                for gamma in [gamma for gamma in own if gamma < 1][:MOST_PINNED]:
                    yield PlannerFit(loose, (stopping.GAMMA_NOT_PASSED_ON, *also), gamma)
            yield from with_faults(is_open=True)
            # Two slips share out marks. The best policy may survive a wrong backup, so it is last.
            second = [f for f in faults if not f.is_open or f is planning_faults.WRONG_VALUES]
            for fault, gamma in product(second, own[:2] if lab.promise else ()):
                kept = Problem(gamma=gamma, own_threshold=True)
                both = stopping.GAMMA_IGNORED, fault
                yield from (PlannerFit(replace(kept, **form), both) for form in fault.forms)

    def explain(self, lab: Lab, tier: Tier) -> PlannerFit | None:
        return next((f for f in self._candidates(lab, tier) if not self._evidence(lab, f)), None)

    def examine(self, lab: Lab, explanation: PlannerFit | None, findings: Findings) -> None:
        right = PlannerFit(Problem(gamma=discounts(lab)[0]))
        faults = {fault.id for fault in explanation.faults} if explanation else set()
        if explanation and explanation.problem.sign < 0 and "min-for-max" not in faults:
            findings.warn("minimises")
            right = PlannerFit(replace(right.problem, sign=-1.0))
        for fault in explanation.faults if explanation else ("wrong-update",):
            if fault is FIRST_OUTCOME_ONLY and not lab.knows_its_world:
                message = f"{FIRST_OUTCOME_ONLY.message}, so it is wrong on a slippery lake"
                findings.warn("wrong-at-edge", message, self._evidence(lab, right))
            else:
                findings.observe(fault, self._evidence(lab, right))
        findings.settle("update")
        if explanation is None:
            return
        logs.warn_of_copies(lab.run(_probe(lab, 0, True)), "sweep", findings)
        problem = explanation.problem
        if problem.gamma is not None and not explanation.faults:
            findings.note("hard-coded")
            findings.inferred["gamma"] = problem.gamma
        with findings.checking("parameters"):
            # Large rewards make a fine threshold of its own pass for an exact solution.
            first = _probe(lab, 0 if lab.promise is None else PLAIN, True)
            inexact = error(lab, first, problem, evaluates=self.evaluates, exactly=True)
            if inexact and not explanation.faults and stopping.ignores_threshold(lab, first):
                findings.observe(stopping.THRESHOLD_IGNORED)
        if not lab.profile.sees_termination:
            findings.settle("terminal", "inapplicable")
        elif not lab.world.ends_absorb:
            with findings.checking("terminal"):
                self._terminal(lab, explanation, findings)
        findings.settle("terminal")
        if not findings.faults and "edges" not in lab.omits:
            self._edges(lab, problem, findings)

    def _edges(self, lab: Lab, problem: Problem, findings: Findings) -> None:
        def trial(fields: Mapping[str, Any], explain: bool) -> edges.Slip | None:
            kept: dict[str, Any] = {"gamma": 0.6}
            kept |= {name: fields[name] for name in fields.keys() - OF_EPISODES}
            layout, support = kept.pop("layout", None), kept.pop("support", None)
            rarity = kept.pop("rarity", None)
            if not lab.design.vary_actions:
                kept.pop("n_actions", None)
            probe, held = model_probe(lab, "edge", PLAIN, **kept), problem
            if support:
                sparse = policy(lab.rng("sparse"), probe.n_states, probe.n_actions, support)
                probe = lab.varied(probe, policy=sparse)
            if rarity:
                probe = lab.varied(probe, policy=sharp_policy(probe, rarity))
            if layout:
                probe = lab.varied(probe, model=layout(probe))
                held = replace(problem, least_ending=0.0)
            if not (evidence := self.mismatch(lab, probe, held)):
                return None
            defaults = [] if probe.gamma or not explain else discounts(lab, ignoring=True)
            if any(not self.mismatch(lab, probe, replace(problem, gamma=g)) for g in defaults):
                return edges.Slip(evidence, FAULTS["zero-taken-for-missing"])
            return edges.Slip(evidence, what="has a wrong answer")

        probes = {
            edge: edge.fields for edge in edges.open_edges(lab) if edge.role in (None, "gamma")
        }
        own = (
            [SPARSE_POLICY, SHARP_POLICY] * lab.profile.stochastic_policy
            if self.evaluates
            else [TWINS]
        )
        for edge in (*MODEL_EDGES, *own):
            if edge.is_allowed(lab.world) and edge.role in (None, *lab.profile.sets):
                probes[edge] = _twins(lab) if edge is TWINS else edge.fields
        limits = [int(c) for c in edges.own_numbers(lab) if 18 < c <= 300]
        if limits and not edges.has_own_states(lab):
            probes[MANY_STATES] = {**MANY_STATES.fields, "n_states": max(limits) + 5}
        edges.check(lab, probes, trial, findings)
        if not self.evaluates and lab.profile.defaults.get("gamma", problem.gamma) == 1:
            _endless_policies(lab, findings)

    def _terminal(self, lab: Lab, fit: PlannerFit, findings: Findings) -> None:
        try:
            if not (evidence := self._evidence(lab, fit, absorbing=False)):
                return
            ignoring = fit._replace(problem=replace(fit.problem, **TERMINATED_IGNORED.forms[0]))
            is_named = not self._evidence(lab, ignoring, absorbing=False)
        except Stopped as stop:
            if stop.ending != "hung":
                raise
            is_named, evidence = True, ["It diverges where episodes end in states with live rows."]
        if is_named and lab.knows_its_world:
            findings.observe(TERMINATED_IGNORED, evidence)
        else:  # it may tell terminal states by their rows, which is right on FrozenLake
            findings.warn("no-terminal-mask", evidence=evidence * is_named)


def _without_losses(probe: Probe) -> Probe:
    """The same model, with each reward's size for the reward."""
    model = tuple(
        tuple(tuple((p, to, abs(r), ends) for p, to, r, ends in row) for row in rows)
        for rows in probe.model or ()
    )
    return Lab.varied(probe, model=model)


def _twins(lab: Lab) -> dict[str, Any]:
    """Past any number in the code that may cap its rounds, or the share of states that change."""
    own = edges.own_numbers(lab)
    length = max([12, *(int(c) + 3 for c in own if 10 <= c <= 50)])
    shares = [min(c, 1 - c) for c in own if 0.009 < min(c, 1 - c) <= 0.1]
    n_states = max(2 * length + 1, round(2.2 / min(shares, default=1)))
    n_states = lab.profile.n_states or lab.world.n_states or n_states
    return {**TWINS.fields, "layout": partial(twins, length=length), "n_states": n_states}


def _endless_policies(lab: Lab, findings: Findings) -> None:
    """Undiscounted, a policy that never ends has no values, and code must not wait for them."""
    probe = model_probe(
        lab, "endless", PLAIN, gamma=1.0, rewards=(-1.0, -0.5), patience=edges.PATIENCE
    )
    assert probe.model is not None
    model = tuple(
        (((1.0, state, -1.0, False),), *rows[1:]) if state in probe.live else rows
        for state, rows in enumerate(probe.model)
    )
    if lab.world.lowest_reward < 0 and lab.runs[lab.varied(probe, model=model)].ending in (
        "hung",
        "crashed",
    ):
        message = (
            "fails at its own γ of 1 where its first policy never ends, as on Taxi and the cliff"
        )
        findings.warn("wrong-at-edge", message)


def model_probe(
    lab: Lab, label: str, index: int = 0, *, absorbing: bool = True, **fields: Any
) -> Probe:
    pilot = lab.probe("pilot model", rewards=(-1.0, 1.0), threshold=1e-4)
    pilot = _on_promised(lab, "pilot", pilot) or lab.varied(
        pilot, model=random_model(lab.rng("pilot rows"), pilot, world=lab.world)
    )
    scale = stopping.scaled(
        lab, lab.run(pilot).precision, *REWARDS[index % 3], plain=index == PLAIN
    )
    if max(map(abs, fields.get("rewards", [0]))) > 100:
        scale["threshold"] *= 1000  # or rounding could keep the changes above it for ever
    shape = lab.probe(label, **{"gamma": GAMMAS[index % 6]} | scale | fields)
    if promised := _on_promised(lab, label, shape):
        return promised
    if not lab.profile.live:  # a sweep that misses a state must miss a live one
        terminal = lab.profile.terminal or ((shape.n_states - 1, 2, 0)[index % 3],)
        live = tuple(state for state in range(shape.n_states) if state not in terminal)
        shape = lab.varied(shape, live=live, terminal=terminal)
    model = random_model(lab.rng(f"{label} rows"), shape, absorbing=absorbing, world=lab.world)
    return lab.varied(shape, model=model)


def _on_promised(lab: Lab, label: str, shape: Probe) -> Probe | None:
    """Its γ follows the seed, so that answers cannot be learned by heart."""
    own = lab.world.model
    if not own or (len(own), len(own[0])) != (shape.n_states, shape.n_actions):
        return None
    scale = max(map(abs, shape.rewards))
    model = tuple(
        tuple(tuple((p, to, scale * r, ends) for p, to, r, ends in row) for row in rows)
        for rows in own
    )
    terminal = {to for rows in own for row in rows for _, to, _, ends in row if ends}
    live = tuple(state for state in range(len(own)) if state not in terminal)
    gamma = round(shape.gamma * lab.rng(f"{label} gamma").uniform(0.9, 1), 3)
    return lab.varied(shape, model=model, live=live, terminal=tuple(sorted(terminal)), gamma=gamma)


@lru_cache(maxsize=32)
def _probe(lab: Lab, index: int, absorbing: bool) -> Probe:
    sizes = SIZES[index % 6] | ({} if lab.design.vary_actions else {"n_actions": 4})
    label = f"model {index} {absorbing}"
    return model_probe(lab, label, index, absorbing=absorbing, shows_logs=not index, **sizes)


CHECKS = ("update", "terminal", "parameters")

POLICY_EVALUATION = PlanningAlgorithm(
    name="policy-evaluation",
    title="policy evaluation",
    section="4.1",
    trait="computes the values of a given policy",
    hint=r"policyeval|evaluatepolicy|evalpolicy",
    checks=CHECKS,
    faults=planning_faults.EVALUATION_FAULTS,
    evaluates=True,
)
VALUE_ITERATION = PlanningAlgorithm(
    name="value-iteration",
    title="value iteration",
    section="4.4",
    trait="computes the optimal values",
    hint=r"valueiter|^vi$",
    checks=CHECKS,
    faults=planning_faults.CONTROL_FAULTS,
)
POLICY_ITERATION = PlanningAlgorithm(
    name="policy-iteration",
    title="policy iteration",
    section="4.3",
    trait="computes the optimal policy",
    hint=r"policyiter|policyimprov|howard|^pi$",
    checks=CHECKS,
    faults=(planning_faults.OLD_REWARDS, *planning_faults.CONTROL_FAULTS),
)
