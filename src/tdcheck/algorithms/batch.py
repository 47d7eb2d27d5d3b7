"""Batch TD(0) and batch Monte Carlo, judged against the answers that they converge to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck import oracles
from tdcheck.algorithms.common_faults import TRUNCATION_AS_TERMINATION
from tdcheck.algorithms.monte_carlo import VISITS, first_visits, returns
from tdcheck.checks import edges, stopping
from tdcheck.checks.algorithm import Algorithm, Tier
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.evidence import describe_step, number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.space import LARGE_BATCH
from tdcheck.model.run import Crash
from tdcheck.reference.rules import move_toward, td_target
from tdcheck.replay.trace import Trace, TraceStep

Array = NDArray[np.float64]
Batch = list[list[TraceStep]]
Answer = Callable[[Batch, int, float], Array]
# At most 14 steps, so that α · (largest visit count) < 1 for the α given and for any up to 0.1.
LENGTHS = ((1, 5, 2, 4), (6, 1, 5), (3, 4, 2, 3))
LOOSEST = 0.005  # of the values' size: past this, faults would hide in the tolerance
MOST_SWEEPS, MOST_STEPS = 5000, 300
# The fields that may vary: sweeps need their few steps, and a γ below 1 bounds their error.
OF_BATCHES = {"seed", "gamma", "zero_share", "decimals", "second_call", "patience"}


class BatchFit(NamedTuple):
    answer: Answer
    gamma: float | None  # None is the γ given
    variant: str = ""
    fault: Fault | None = None

    @property
    def faults(self) -> tuple[Fault, ...]:
        return (self.fault,) if self.fault else ()

    @property
    def freedom(self) -> int:
        return Tier.FAULT if self.fault else Tier.EXACT


def _td_targets(
    episode: list[TraceStep], values: Array, gamma: float
) -> Iterator[tuple[int, float]]:
    for step in episode:
        following = 0.0 if step.terminated else values[step.next_state]
        yield step.state, td_target(step.reward, gamma, following)


def _mc_targets(
    episode: list[TraceStep], values: Array, gamma: float
) -> Iterator[tuple[int, float]]:
    totals = returns([step.reward for step in episode], gamma)
    return zip((step.state for step in episode), totals, strict=True)


def _first_visit_means(batch: Batch, n_states: int, gamma: float) -> Array:
    return oracles.sample_means(batch, n_states, gamma, first_visit=True)


def _last_visit_means(batch: Batch, n_states: int, gamma: float) -> Array:
    tails = [e[len(e) - 1 - i :] for e in batch for i in first_visits([s.state for s in e[::-1]])]
    values = np.zeros(n_states)
    for state in {tail[0].state for tail in tails}:
        own = [returns([s.reward for s in t], gamma)[0] for t in tails if t[0].state == state]
        values[state] = np.mean(own)
    return values


@dataclass(frozen=True, kw_only=True, eq=False)
class BatchMethod(Algorithm[BatchFit]):
    answers: tuple[tuple[Answer, str], ...]  # with the variant that each one is
    targets: Callable[[list[TraceStep], Array, float], Iterator[tuple[int, float]]]
    sweeps: bool = True

    @property
    def variants(self) -> tuple[str, ...]:
        return (*self.own_variants, "hard-coded")

    def applies(self, lab: Lab) -> bool:
        return lab.profile.kind != "planner" and lab.design.small and not lab.first.table.per_action

    def plausible(self, lab: Lab) -> bool:
        return "threshold" in lab.profile.sets or lab.claim == self.name

    def resemblance(self, lab: Lab) -> float:
        return float(self.plausible(lab))

    def _sweeps(self, alpha: float, count: int, *, at_once: bool = True) -> Answer:
        def answer(batch: Batch, n_states: int, gamma: float) -> Array:
            values = np.zeros(n_states)
            for _ in range(count):
                before = values.copy()
                read = before if at_once else values
                for episode in batch:
                    for state, target in self.targets(episode, read, gamma):
                        values[state] += move_toward(read[state], target, alpha) - read[state]
                if not np.abs(values - before).max() > 1e-9 * np.abs(values).max():
                    break
            return values

        return answer

    def _accounts(self, lab: Lab, tier: Tier) -> Iterator[BatchFit]:
        gammas, (right, _) = stopping.discounts(lab), self.answers[0]
        given = [lab.probe("batch 0").alpha] if lab.given("alpha") else []
        alphas = given or stopping.thresholds(lab)[:3]
        counts = [int(c) for c in lab.profile.constants if 10 <= c <= MOST_SWEEPS and c == int(c)]
        if tier is Tier.EXACT:
            yield from (BatchFit(a, gamma, name) for gamma in gammas for a, name in self.answers)
        elif tier is Tier.SCHEDULED and "threshold" not in lab.profile.sets:
            sweeps = [self._sweeps(alpha, count) for alpha in alphas for count in counts[:3]]
            yield from (BatchFit(s, gamma, "fixed-sweeps") for gamma in gammas for s in sweeps)
        elif tier is Tier.FAULT and self.plausible(lab):
            for gamma in stopping.discounts(lab, ignoring=True):
                yield BatchFit(
                    right, gamma, fault=GAMMA_MISSING if gamma == 1 else stopping.GAMMA_IGNORED
                )
            for gamma in gammas[:2]:
                yield from (
                    BatchFit(form["answer"], gamma, fault=f)
                    for f in self.faults
                    for form in f.forms
                )
                for alpha in alphas:
                    yield from (
                        BatchFit(self._sweeps(alpha, n), gamma, fault=ONE_SWEEP) for n in (1, 2)
                    )
                    yield BatchFit(self._sweeps(alpha, 1, at_once=False), gamma, fault=ONE_SWEEP)
                    online = self._sweeps(alpha, MOST_SWEEPS, at_once=False)
                    yield BatchFit(online, gamma, fault=NOT_BATCHED)

    def explain(self, lab: Lab, tier: Tier) -> BatchFit | None:
        # One pass is TD(0) or constant-α MC, and right as that.
        if self.plausible(lab) or lab.profile.kind == "recorded":
            accounts = self._accounts(lab, tier)
            return next(
                (a for a in accounts if not any(_error(lab, t, a) for t in _traces(lab))), None
            )
        return None

    def examine(self, lab: Lab, explanation: BatchFit | None, findings: Findings) -> None:
        if explanation is None or explanation.fault:
            right = BatchFit(self.answers[0][0], stopping.discounts(lab)[0])
            evidence = next(filter(None, (_error(lab, trace, right) for trace in _traces(lab))), [])
            findings.observe(
                explanation.fault or "wrong-update" if explanation else "wrong-update", evidence
            )
        findings.settle("update")
        if explanation is None:
            return
        findings.note(*filter(None, [explanation.variant]))
        if explanation.gamma is not None and not explanation.fault:
            findings.note("hard-coded")
            findings.inferred["gamma"] = explanation.gamma
        first = next(_traces(lab))
        with findings.checking("parameters"):
            if stopping.ignores_threshold(lab, first.probe) and _error(
                lab, first, explanation, exact=True
            ):
                findings.observe(stopping.THRESHOLD_IGNORED)
        if not findings.faults:
            _edges(lab, explanation, findings)
        if "terminal" not in self.checks:
            return
        findings.settle("terminal")
        try:
            ends = first.probe.terminal if lab.world.ends_apart else first.probe.live
            if _error(lab, _trace(lab, "aliased", terminal=ends), explanation):
                findings.warn("no-terminal-mask")
        except Stopped:
            findings.warn("no-terminal-mask")
        if not lab.profile.sees_truncation:
            findings.settle("truncation", "inapplicable")
            return
        with findings.checking("truncation"):
            if lab.world.truncates:
                _truncation(lab, explanation, findings)


def _edges(lab: Lab, fit: BatchFit, findings: Findings) -> None:
    def trial(fields: Mapping[str, Any], explain: bool) -> edges.Slip | None:
        kept = {name: fields[name] for name in fields.keys() & OF_BATCHES}
        kept |= fields.get("batch", {})
        evidence = _error(lab, _trace(lab, "edge", plain=True, **{"gamma": 0.6} | kept), fit)
        return edges.Slip(evidence) if evidence else None

    usable = (edge for edge in edges.open_edges(lab) if edge.fields.keys() & OF_BATCHES)
    probes = {edge: edge.fields for edge in usable if edge.fields.get("gamma") != 1}
    # Past a number that may limit the steps or episodes used. So many need a small α.
    most = max((int(c) + 10 for c in edges.own_numbers(lab) if 14 < c <= MOST_STEPS), default=0)
    if most and lab.profile.sets >= {"alpha", "threshold"}:
        lengths = (*[1] * most, most)
        batch = {"lengths": lengths, "alpha": 0.45 / most, "gamma": 0.3, "threshold": 1e-6}
        probes[LARGE_BATCH] = {"batch": batch | {"live_states": 2}}
    edges.check(lab, probes, trial, findings)


def _truncation(lab: Lab, account: BatchFit, findings: Findings) -> None:
    def ended(batch: Batch, n_states: int, gamma: float) -> Array:
        cut = [[s._replace(terminated=s.terminated or s.truncated) for s in e] for e in batch]
        return account.answer(cut, n_states, gamma)

    live = lab.first.probe.live[:2]  # so that the state at a time limit has a value
    trace = _trace(lab, "truncation", lengths=(5, 3, 5), truncate_at=(3, 0, 2), live=live)
    if evidence := _error(lab, trace, account):
        named = not _error(lab, trace, account._replace(answer=ended))
        findings.observe(TRUNCATION_AS_TERMINATION if named else "wrong-truncation", evidence)


def _trace(
    lab: Lab, label: str, *, top: float = 1.0, plain: bool = False, **fields: object
) -> Trace:
    sizes = stopping.scaled(lab, lab.first.run.precision, -1, top, plain=plain)
    alpha = lab.probe("batch 0").alpha
    design: dict[str, Any] = {"lengths": LENGTHS[0], "alpha": alpha} | sizes | fields
    trace = lab.trace(lab.probe(label, **design))
    if trace.record is None or not trace.steps:
        raise Stopped("undriven", Crash("its table could not be found on every run"))
    return trace


def _traces(lab: Lab) -> Iterator[Trace]:
    for index, (lengths, gamma) in enumerate(zip(LENGTHS, (0.73, 0.52, 0.64), strict=True)):
        yield _trace(
            lab,
            f"batch {index}",
            top=0.0 if index == 1 else 1.0,
            plain=index == 2,
            lengths=lengths,
            gamma=gamma,
        )


def _error(lab: Lab, trace: Trace, account: BatchFit, *, exact: bool = False) -> list[str]:
    """How the code's values differ from the account's, if they do."""
    probe, batch = trace.probe, [trace.steps[e.start : e.stop] for e in trace.episodes]
    gamma = probe.gamma if account.gamma is None else account.gamma
    try:
        right = account.answer(batch, probe.n_states, gamma)
    except oracles.DivergenceError as error:
        return [str(error)]
    size = float(np.abs(right).max())
    # A sweep corrects this share of the error at least, even if it averages its increments.
    alpha = probe.alpha if lab.given("alpha") else min(stopping.thresholds(lab), default=0.01)
    share = alpha * (1 - min(gamma, 0.9))
    slack = stopping.tolerance(lab, probe, 1 - share, size, trace.run.precision)
    if exact:
        slack = 1e-11 * size
    elif probe.rewards[0] < -100:
        slack = min(slack, LOOSEST * size)
    final = trace.table.final[0]
    for state in sorted({step.state for step in trace.steps}):
        if not abs(final[state][0] - right[state]) <= slack:
            steps = [describe_step(trace, index) for index in range(len(trace.steps))]
            verdict = (
                f"V[{state}] is {number(final[state][0])}, but should be {number(right[state])}"
            )
            return [f"On this batch, with γ={number(gamma)}:", *steps, f"{verdict} ± {slack:.2g}"]
    return []


GAMMA_MISSING = Fault("gamma-missing", "never discounts: γ is missing from its target")
ONE_SWEEP = Fault("stops-early", "stops sweeping before its values have converged")
NOT_BATCHED = Fault(
    "not-batched",
    "applies each increment at once, not their sum after a pass over the batch",
)
FIXED_SWEEPS = {"fixed-sweeps": "a hard-coded number of sweeps takes the place of a threshold"}

BATCH_TD = BatchMethod(
    name="batch-td",
    title="batch TD(0)",
    section="6.3",
    trait="converges to the values of the maximum-likelihood model",
    hint=r"batch\w*td|td\w*batch|certaintyequiv",
    checks=("update", "terminal", "truncation", "parameters"),
    own_variants=FIXED_SWEEPS,
    faults=(GAMMA_MISSING, ONE_SWEEP, NOT_BATCHED),
    answers=((oracles.certainty_equivalence, ""),),
    targets=_td_targets,
)
BATCH_MC = BatchMethod(
    name="batch-mc",
    title="batch Monte Carlo",
    section="6.3",
    trait="converges to the mean of each state's returns",
    hint=r"batch\w*(mc|montecarlo)|(mc|montecarlo)\w*batch",
    checks=("update", "parameters"),
    own_variants=FIXED_SWEEPS | {name: VISITS[name] for name in ("first-visit", "every-visit")},
    faults=(
        GAMMA_MISSING,
        ONE_SWEEP,
        NOT_BATCHED,
        Fault(
            "last-visit",
            "counts a state's last visit in an episode, not its first",
            ({"answer": _last_visit_means},),
        ),
    ),
    answers=((oracles.sample_means, "every-visit"), (_first_visit_means, "first-visit")),
    targets=_mc_targets,
)
