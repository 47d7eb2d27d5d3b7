"""Holds a bandit to its method. Its estimates follow from its pulls, so its result will do."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from tdcheck.algorithms.methods import Method
from tdcheck.backups.probing import behaviour
from tdcheck.backups.probing.bench import Bench
from tdcheck.backups.probing.course import Course, history
from tdcheck.backups.probing.recipes import Numbers
from tdcheck.checks.exploration import Charge
from tdcheck.checks.findings import Findings
from tdcheck.checks.watching import convict
from tdcheck.model.backups import Weights
from tdcheck.reference import rules
from tdcheck.reference.rules import Vector
from tdcheck.replay.schedules import unbiased
from tdcheck.replay.trace import Trace

_PULLS = 260
_FEWEST = 30
_MOST_STARTS = 8


class Estimates(NamedTuple):
    values: Vector  # of each arm, before each pull and at the end
    variants: tuple[str, ...]


class _Seen(NamedTuple):
    values: Vector  # as `Estimates` has them; only the last row, if it was not watched
    starts: list[Vector]
    is_answer: bool


def played(bench: Bench, index: int = 0, scale: int = 1, **fields: Any) -> Trace:
    """Each pull is an episode, unless the code starts none after the first."""
    design = {"lengths": (1,), "episodes": _PULLS * scale, "truncate_at": (0,), "follows": ""}
    design |= {"live_states": 1, "starts": (), "rewards": (-2.0, 1.2), "alpha": 0.23 + index / 9}
    probe = bench.lab.varied(bench.probe(index, "pulls", **design | fields), lengths=(1,))
    crash = bench.lab.runs[probe].crash
    if crash and crash.misuse == "step-after-end" and "steps" not in bench.lab.profile.sets:
        probe = bench.lab.varied(probe, lengths=(2 * probe.episodes,))
    return bench.lab.trace(probe)


def check(bench: Bench, method: Method, findings: Findings, *, owes_result: bool = False) -> bool:
    """False if what it keeps does not tell."""
    traces = [played(bench, index) for index in (0, 1)]
    with findings.checking("protocol"):
        counted = [trace for trace in traces if trace.probe.lengths == (1,)]
        behaviour.check_protocol(bench.lab, counted, findings)
    if min(len(trace.steps) for trace in traces) < _FEWEST:
        return bool(findings.observations)
    found = [_estimates(bench, method, trace) for trace in traces]
    for trace, estimates in zip(traces, found, strict=True):
        if estimates is None:
            return _object(bench, method, trace, findings)
        findings.note(*estimates.variants)
    findings.settle("update")
    findings.settle("parameters")
    run = traces[0].run
    if owes_result and run.has_returned and not any(each.is_answer for each in run.weights):
        findings.observe("wrong-result")

    def valued(scale: int, index: int = 0, **fields: Any) -> tuple[Trace, Vector]:
        trace = played(bench, index, scale, **fields)
        if (estimates := _estimates(bench, method, trace)) is None:
            raise _Astray(trace)
        return trace, estimates.values

    try:
        with findings.checking("exploration"):
            _check_choices(bench, method, valued, findings)
    except _Astray as astray:
        return _object(bench, method, astray.args[0], findings)
    return True


class _Astray(Exception):
    """The estimates of a later run do not follow the rule."""


def _check_choices(
    bench: Bench, method: Method, valued: Callable[..., tuple[Trace, Vector]], findings: Findings
) -> None:
    def trace_at(epsilon: float, scale: int) -> Trace:
        trace, values = valued(scale, epsilon=epsilon)
        arms, pulls = {trace.probe.live[0]: np.eye(values.shape[1])}, [range(len(trace.steps))]
        return Course(trace, pulls, values, arms, values, per_action=True).as_trace()

    if not bench.lab.profile.acts:
        findings.settle("exploration", "inapplicable")
    elif method.targets == ("reward",):
        behaviour.check_greed(bench.lab, trace_at, findings)
    elif method.targets == ("bound",):
        for trace, values in (valued(1, index) for index in (0, 1)):
            _check_bounds(trace, values, bench.numbers(trace.probe), findings)
    elif charge := convict(lambda scale: _softmax_charges(*valued(scale))):
        findings.observe(charge.fault, [charge.evidence], message="does not pull by its softmax")


def _seen(trace: Trace, weights: Weights, numbers: Numbers) -> _Seen | None:
    arms, state = trace.probe.n_actions, trace.probe.live[0]
    if len(weights.initial) not in (arms, arms * trace.probe.n_states):
        return None
    first = arms * state * (len(weights.initial) > arms)
    values = history(weights, len(trace.steps))[:, first : first + arms]
    if weights.is_watched:
        return _Seen(values, [values[0]], weights.is_answer)
    starts = list(dict.fromkeys([0.0, 1.0, *reversed(numbers.constants)]))[:_MOST_STARTS]
    return _Seen(values[-1:], [np.full(arms, start) for start in starts], weights.is_answer)


def _candidates(bench: Bench, trace: Trace) -> list[_Seen]:
    """What it returns, if that may be its estimates."""
    numbers = bench.numbers(trace.probe)
    found = [seen for each in trace.run.weights if (seen := _seen(trace, each, numbers))]
    return [seen for seen in found if seen.is_answer] or found


def _estimates(bench: Bench, method: Method, trace: Trace) -> Estimates | None:
    numbers, slack = bench.numbers(trace.probe), max(1e-6, 1e3 * trace.run.precision)
    for seen in _candidates(bench, trace):
        for start in seen.starts:
            is_preferred = method.targets == ("preference",)
            for found in (_preferences if is_preferred else _means)(trace, start, seen, numbers):
                last = found.values[-len(seen.values) :]
                if np.isclose(last, seen.values, 10 * slack, slack)[_pulled(trace, seen)].all():
                    is_hopeful = not is_preferred and bool(start.min() > max(trace.rewards))
                    return Estimates(
                        found.values, found.variants + ("optimistic-start",) * is_hopeful
                    )
    return None


def _pulled(trace: Trace, seen: _Seen) -> Any:
    """The mean of no rewards may be NaN."""
    is_pulled = np.isin(np.arange(trace.probe.n_actions), [step.action for step in trace.steps])
    return is_pulled | ~np.isnan(seen.values)


def _means(trace: Trace, start: Vector, seen: _Seen, numbers: Numbers) -> Iterator[Estimates]:
    def moved(size: Callable[[int], float], *variants: str) -> Estimates:
        rows, counts = [start.tolist()], [0] * len(start)
        for _, arm, reward, *_ in trace.steps:
            counts[arm] += 1
            rows.append(rows[-1].copy())
            rows[-1][arm] = rules.move_toward(rows[-1][arm], reward, size(counts[arm]))
        return Estimates(np.array(rows), variants)

    if "alpha" not in numbers.given:
        yield moved(lambda n: 1 / n, "sample-averages")
        yield moved(lambda n: 1 / (n + 1), "sample-averages", "prior-count")
    for alpha in numbers.fractions("alpha"):
        yield moved(lambda n, a=alpha: a, "constant-step")  # type: ignore[misc]
        yield moved(partial(unbiased, alpha), "alpha-schedule")
    if len(seen.values) > 1 and _is_schedule(trace, seen.values, numbers):
        yield Estimates(seen.values, ("alpha-schedule",))


def _is_schedule(trace: Trace, values: Vector, numbers: Numbers) -> bool:
    """The same for every arm: it starts at 1 or at one of the code's numbers, and falls to one."""
    sizes: list[list[float]] = [[] for _ in values[0]]
    for (_, arm, reward, *_), (old, new) in zip(trace.steps, pairwise(values), strict=True):
        if np.count_nonzero(new != old) != 1 or reward == old[arm]:
            return False
        sizes[arm].append((new[arm] - old[arm]) / (reward - old[arm]))
    longest, firsts = max(sizes, key=len), [*numbers.fractions("alpha"), 1.0]
    floors = [*firsts, *numbers.constants, *(1 / c for c in numbers.constants if c > 2)]
    firsts = firsts[: 1 if "alpha" in numbers.given else None]
    is_shared = all(np.allclose(each, longest[: len(each)], 1e-3) for each in sizes)
    falls = (
        all(0 < b <= 1.001 * a for a, b in pairwise(longest)) and longest[-1] < 0.99 * longest[0]
    )
    falls &= longest[-1] < 0.9999 * longest[-2] or any(np.isclose(longest[-1], floors, 1e-3))
    return is_shared and falls and bool(np.isclose(longest[0], firsts, 1e-3).any())


def _baselines(rewards: list[float], numbers: Numbers) -> Iterator[list[float]]:
    """None, or an average of the rewards before each or up to it."""
    yield [0.0] * len(rewards)
    own = (each for each in numbers.without("alpha").fractions("alpha") if each < 1)
    for size in (None, *numbers.fractions("alpha"), *own):
        for first in (0.0, rewards[0]):
            means = [first]
            for n, reward in enumerate(rewards, 1):
                means.append(rules.move_toward(means[-1], reward, size or 1 / n))
            yield from (means[1:], means[:-1])


def _preferences(trace: Trace, start: Vector, seen: _Seen, numbers: Numbers) -> Iterator[Estimates]:
    for baselines, alpha in product(_baselines(trace.rewards, numbers), numbers.fractions("alpha")):
        rows = [start]
        for t, (step, usual) in enumerate(zip(trace.steps, baselines, strict=True), 1):
            policy = rules.softmax(rows[-1])
            rows.append(
                rows[-1] + rules.preference_step(policy, step.action, step.reward - usual, alpha)
            )
            if (
                t == 3
                and len(seen.values) > 1
                and not np.allclose(rows, seen.values[:4], atol=1e-3)
            ):
                break
        else:
            yield Estimates(np.array(rows), ("baseline",) * any(baselines))


def _object(bench: Bench, method: Method, trace: Trace, findings: Findings) -> bool:
    candidates = _candidates(bench, trace)
    arms, kept = trace.probe.n_actions, (w for w in trace.run.weights if w.is_answer and w.writes)
    pulled = len({step.action for step in trace.steps})
    sizes = {len(each.initial) for each in kept if each.is_watched}
    if not any(each.is_answer for each in candidates) and sizes & {arms - 1, arms + 1, pulled}:
        findings.observe(
            "wrong-update", [f"It does not keep one estimate for each of {arms} arms."]
        )
        return True
    has_loop = bench.lab.profile.has_loop
    if not (candidates and (candidates[0].is_answer or (len(candidates) == 1 and not has_loop))):
        return False
    seen, numbers = candidates[0], bench.numbers(trace.probe)
    rule = _preferences if method.targets == ("preference",) else _means
    right = next(rule(trace, seen.starts[0], seen._replace(values=seen.values[-1:]), numbers), None)
    line = f"After {len(trace.steps)} pulls it holds {np.round(seen.values[-1], 4)}"
    line += f", where the rule gives {np.round(right.values[-1], 4)}." if right else "."
    findings.observe("wrong-update", [line])
    return True


def _check_bounds(trace: Trace, values: Vector, numbers: Numbers, findings: Findings) -> None:
    """Each pull bounds c from above and below."""
    arms = np.array([step.action for step in trace.steps])
    pulled = np.eye(values.shape[1])[arms]
    counts, times = np.cumsum(pulled, 0) - pulled, np.arange(len(arms))
    later = times > 2 * values.shape[1]
    given = numbers.probe.c if "c" in numbers.given else None
    for lead, more in product((1, 0, 2), (0, 1)):
        if not (counts[later] + more).all():
            continue
        bonuses = np.sqrt(np.log(times[later] + lead)[:, None] / (counts[later] + more))
        gains, leads = (
            each[np.arange(len(each)), arms[later], None] - each
            for each in (bonuses, values[:-1][later])
        )
        with np.errstate(all="ignore"):
            limits = -(leads + 1e-5) / gains
        low, high = limits[gains > 0].max(initial=0.0), limits[gains < 0].min(initial=math.inf)
        # Its constant may stand under the root, or beside UCB1's 2.
        meant = (given, given * math.sqrt(2), math.sqrt(given)) if given else (low,)
        if (leads[gains == 0] > -1e-5).all() and any(
            0 < low <= c <= high < math.inf for c in meant
        ):
            return
    seen = f"No bonus of c·√(ln t / N){f', with c = {given:g},' if given else ''} gives its pulls."
    message = "does not pull the arm with the highest upper bound"
    findings.observe("not-greedy", [seen], message=message, kind="mismatch")


def _softmax_charges(trace: Trace, values: Vector) -> list[Charge]:
    """The likelihood ratio of each rival to the softmax is a supermartingale."""
    arms, preferences = [step.action for step in trace.steps], values[:-1]

    def likelihood(rows: Vector) -> float:
        shifted = rows - rows.max(1, keepdims=True)
        return float(np.sum(shifted[range(len(arms)), arms] - np.log(np.exp(shifted).sum(1))))

    rivals = [k * preferences for k in (0.0, 0.5, 2.0, 50.0)]
    rivals += [preferences + k * arm for arm in np.eye(values.shape[1])[:8] for k in (-3, 1.5)]
    weight = max(map(likelihood, rivals)) - likelihood(preferences)
    return [Charge("policy-ignored", weight, f"Its {len(arms)} pulls are unlike the softmax's.")]
