"""The checks on values: the update, terminal handling, truncation and parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tdcheck.checks import departures
from tdcheck.checks.algorithm import Algorithm
from tdcheck.checks.edges import has_own_states
from tdcheck.checks.evidence import case_of, describe_cell, smallest_case
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.protocol import check_budget
from tdcheck.model.run import Role
from tdcheck.model.warrant import WORLD
from tdcheck.replay.engine import Replay, replay
from tdcheck.replay.rule import SYMBOLS, Rule
from tdcheck.replay.search import ENOUGH, Fit, fits, with_faults
from tdcheck.replay.tables import Cell
from tdcheck.replay.trace import Situation, Trace

WITHIN: frozenset[Situation] = frozenset({"update", "cap"})
UNTRUNCATED: frozenset[Situation] = frozenset({"update", "cap", "terminal"})
# One episode is truncated at the very step that terminates it.
TRUNCATING = {"lengths": (24, 6, 12, 3, 8, 5, 10, 7), "truncate_at": (22, 0, 7, 3, 1, 0, 6, 2)}
SIMPLER: tuple[tuple[str, Role | None, dict[str, Any]], ...] = (
    ("in short episodes", None, {"lengths": (5, 1, 6, 2)}),
    ("in episodes of more than one or two steps", None, {}),
    ("where rewards are positive", None, {"rewards": (0.5, 2.0)}),
    ("where rewards are negative", None, {"rewards": (-2.0, -0.5)}),
    ("when γ is 1, so it discounts wrongly", "gamma", {"gamma": 1.0}),
    ("when n is 1", "n", {"n": 1}),
    ("in a run of one episode, so it goes wrong from one to the next", None, {"lengths": (24,)}),
    (
        "while no state recurs within an episode",
        None,
        {"lengths": (2,) * 12, "starts": (0, 1), "live": (2, 3)},
    ),
    ("where episodes have one step", None, {"lengths": (1,) * 16}),
)
TRUNCATION_ATTEMPTS = 5
TRUNCATING_SMALL = {"lengths": (7, 3, 6), "truncate_at": (6, 0, 4)}


def check(
    lab: Lab,
    algorithm: Algorithm[Any],
    fit: Fit | None,
    rule: Rule,
    rules: Callable[[], Sequence[Rule]],
    findings: Findings,
) -> None:
    """`rule` is the closest of the right `rules`."""
    if not all(trace.learns for trace in lab.traces):
        _not_learning(lab, findings)
        return
    if fit:
        _report(lab, algorithm, fit, findings)
    else:
        _unexplained(lab, rule, rules(), findings)
        findings.settle("parameters", "pass" if _parameters_matter(lab) else "blocked")
    if "terminal" in algorithm.checks:
        _terminal(lab, fit, rule, findings)
    if not lab.profile.sees_truncation or lab.design.real:
        findings.settle("truncation", "inapplicable")
        return
    with findings.checking("truncation"):
        if lab.world.truncates:
            _truncation(lab, algorithm, fit, rule, findings)


def _unexplained(lab: Lab, rule: Rule, rules: Sequence[Rule], findings: Findings) -> None:
    case = smallest_case(lab, rule)
    if lab.first.run.shares_rows:  # no reading of the code makes its rows one object
        findings.observe("shared-rows", case, rests_on=())
    elif _shares_rows(lab.first):
        findings.observe("shared-rows", case)
    elif all(map(_moves_whole_rows, lab.traces)):
        findings.observe("whole-row-updated", case)
    elif mix := departures.wrong_weights(rule, lab.traces):
        findings.observe("wrong-weights", [mix, *case])
    else:
        message = departures.described(rule, lab.first) or _narrowed(lab, rules)
        findings.observe("wrong-update", case, message=message)


def _narrowed(lab: Lab, rules: Sequence[Rule]) -> str:
    """The first of some simpler probes on which a right rule does fit."""
    for words, role, fields in SIMPLER:
        if role in (None, *lab.profile.sets) and not (
            lab.design.real or ("live" in fields and has_own_states(lab))
        ):
            with suppress(Stopped):
                trace = lab.comparable(lab.probe("simpler", **{"lengths": (5, 3, 6, 4)} | fields))
                if trace.learns and any(replay(rule, trace, limit=200).matches for rule in rules):
                    return f"follows the rule only {words}"
    return ""


def _shares_rows(trace: Trace) -> bool:
    """Every write shows in every state at once."""
    record = trace.table
    alike = (
        len({(layer, column, value) for (layer, _, column), value in writes.items()})
        * len(record.initial[0])
        == len(writes)
        for _, writes in record.looks
    )
    return record.watched and record.per_action and len(record.initial[0]) > 2 and all(alike)


def _moves_whole_rows(trace: Trace) -> bool:
    """Every action of a state ends at one value, or has moved by one amount."""
    record = trace.table
    before, after = ([*table[0].values()] for table in (record.initial, record.final))
    rows = np.array([after, np.subtract(after, before)])[..., : trace.probe.n_actions]
    return rows.shape[2] > 1 and bool((np.ptp(rows, axis=2) <= record.tolerance).all(1).any())


def _not_learning(lab: Lab, findings: Findings) -> None:
    for trace in lab.traces:
        if found := trace.non_finite:
            findings.observe("nan", _became(trace, *found))
            return
    if lab.design.real:
        findings.leave_open("update", "its table was still unchanged after a run on its own env")
    elif "target_policy" in lab.profile.sets and _learns_from_single_steps(lab):
        cause = "it learned only from the shortest episodes, as where a ratio is 0 for all others"
        findings.leave_open("update", cause)
    else:
        steps = len(lab.first.steps)
        if _learns_whole_numbers(lab):
            text = f"{steps} small rewards changed no entry, and large ones left whole numbers."
            findings.observe("integer-table", [text])
            return
        findings.observe("no-learning", [f"After {steps} rewarded steps, no entry had changed."])


def _learns_from_single_steps(lab: Lab) -> bool:
    with suppress(Stopped):
        return lab.comparable(lab.probe("single", lengths=(1,) * 24)).learns
    return False


def _learns_whole_numbers(lab: Lab) -> bool:
    with suppress(Stopped):
        trace = lab.comparable(lab.probe("large", rewards=(-90.0, 90.0), episodes=12))
        values = {value for _, writes in trace.table.looks for value in writes.values()}
        return trace.learns and len(values) > 10 and all(value == int(value) for value in values)
    return False


def _parameters_matter(lab: Lab) -> bool:
    """With no rule to go by: each parameter at least changes what the code does."""
    first = lab.first
    for role in lab.profile.sets & {"alpha", "gamma", "n"}:
        other = getattr(first.probe, role) + 1 if role == "n" else getattr(first.probe, role) / 2
        try:
            if lab.run(lab.varied(first.probe, **{role: other})) == first.run:
                return False
        except Stopped:
            return False
    return True


def show_faults(lab: Lab, fit: Fit, findings: Findings) -> None:
    for fault in fit.faults:
        if fault.may_be_meant and not lab.knows_its_world:
            findings.warn("altered-update", fault.message, case_of(lab, fit, fault))
            continue
        # Code that is never told of an end may be written for a task that has none.
        # Nor do our endings stand for those of an env that it knows and we do not.
        is_told = lab.profile.sees_termination and not lab.profile.has_unseen_ends
        is_blind = fault.check == "terminal" and not is_told
        # Code with no discount, or with its own env, may be for a game that pays only at its end.
        may_suit = fault.needs_early_rewards and bool(lab.profile.own_env or not lab.given("gamma"))
        # An env has one player, but only the caller of an update knows whose turn comes next.
        may_suit |= fault.suits_games and not lab.profile.has_loop
        may_suit &= not lab.knows_its_world
        findings.observe(fault, case_of(lab, fit, fault), also=(WORLD,) * (is_blind or may_suit))
    if parameter := fit.ignored:
        used = "1/N" if fit.rule.step_size == "average" and parameter == "alpha" else None
        used = used or f"{getattr(fit.rule, parameter):g}"
        message = f"ignores the {SYMBOLS[parameter]} that it is given, and uses {used}"
        findings.observe("parameter-ignored", smallest_case(lab, fit.right), message=message)


def _report(lab: Lab, algorithm: Algorithm[Any], fit: Fit, findings: Findings) -> None:
    show_faults(lab, fit, findings)
    replays = [replay(fit.rule, trace, ignore=fit.trusted) for trace in lab.traces]
    if sum(result.compared()["update"] for result in replays) < ENOUGH:
        findings.leave_open("update", "too few of its updates moved a value to judge by")
    if _ignores_initial_values(lab.first):
        findings.observe("initial-values-ignored")
    if any(t.table.tolerance > 0.1 * max(map(abs, t.rewards)) > 0 for t in lab.traces):
        findings.leave_open("update", "its values are so large that rounding hides the rewards")
    findings.settle("update")
    findings.settle("parameters")
    if "on-policy" in algorithm.checks:
        findings.settle("on-policy")

    rule, first, record = fit.right, replays[0], lab.first.table
    findings.note(*rule.variants)
    for result in replays:
        _pass_on_warnings(result, findings)
    for parameter in rule.uses:
        schedule = {"alpha": first.alphas, "epsilon": first.epsilons}.get(parameter)
        if schedule and schedule.falls:
            findings.note(f"{parameter}-schedule")
        if (value := getattr(rule, parameter)) is not None:
            findings.note("hard-coded")
            start = schedule.values[0] if schedule and schedule.measured else value
            findings.inferred[parameter] = float(f"{start:.6g}")
    initial = [value for layer in record.initial for row in layer.values() for value in row]
    traits = {
        "initial-values": any(initial),
        "float32": record.precision > 1e-10,
        "frozen-targets": bool(rule.frozen),
        "updates-after-episode": "terminal" in algorithm.checks
        and record.watched
        and not lab.first.learns_within_episodes,
    }
    findings.note(*(variant for variant, present in traits.items() if present))
    if record.precision > 1e-4:
        findings.warn("half-precision")
    elif min(trace.table.rounding for trace in lab.traces) > 1e-4:
        message = f"rounds each value to {record.rounding:g}, so small updates are lost"
        findings.warn("half-precision", message)
    if rule.layers == 2 and (result_table := lab.first.run.returned):
        findings.note("returns-pair" if result_table.shape[0] == 2 else "returns-one-table")


def _ignores_initial_values(trace: Trace) -> bool:
    given, watched = trace.run.given, trace.run.watched
    if not (given and watched and given.shape == watched.initial.shape):
        return False
    return any(given.values) and not any(watched.initial.values)


def _pass_on_warnings(result: Replay, findings: Findings) -> None:
    for update, effect in result.made:
        # The very last steps of a step budget are nobody's loss.
        spent = update.situation == "cap" and update.episode == result.made[-1][0].episode
        if effect.choice.warning and not spent:
            findings.warn(effect.choice.warning)


def _terminal(lab: Lab, fit: Fit | None, rule: Rule, findings: Findings) -> None:
    if fit is None or fit.trusted:
        if fit and not fit.faults:
            findings.observe("wrong-terminal", smallest_case(lab, rule, ignore=WITHIN))
        right = fit.right if fit else rule
        holds = lab.first.table.watched and fits(right, lab.traces, WITHIN)
        findings.settle("terminal", "pass" if holds else "blocked")
        return
    findings.settle("terminal")
    if not (lab.profile.sees_termination or lab.world.ends_apart):
        findings.warn("no-terminal-mask")
    elif not (findings.is_faulted("terminal") or lab.design.real or lab.world.ends_apart):
        _aliased_ends(lab, rule, findings)


def _aliased_ends(lab: Lab, rule: Rule, findings: Findings) -> None:
    """Episodes end in live states, so that a value which is read there shows."""
    probe = lab.varied(lab.first.probe, terminal=lab.first.probe.live)

    def holds(held: Rule, **changes: Any) -> bool:
        with suppress(Stopped):
            trace = lab.trace(lab.varied(probe, **changes))
            return bool(trace.record and replay(held, trace).matches)
        return False

    if holds(rule, numpy_answers=True):
        return
    if holds(rule):
        message = "goes wrong where the env's flags and rewards are NumPy's, as `done is True` does"
        findings.warn("wrong-at-edge", message)
    elif holds(rule.changed({"unmasked": True}) or rule):
        findings.warn("no-terminal-mask")
    else:
        message = (
            "has wrong values where a terminal observation is also a live one, as on Blackjack"
        )
        findings.warn(
            "no-terminal-mask", f"{message}: it tells an ending by the state, not the step"
        )


def _truncation(
    lab: Lab, algorithm: Algorithm[Any], fit: Fit | None, rule: Rule, findings: Findings
) -> None:
    # With the update itself unexplained, only the steps at the time limit can be judged.
    trusted = fit.trusted if fit else UNTRUNCATED
    faults = [fault for fault in algorithm.faults if fault.check == "truncation"]
    suspects = list(with_faults([Fit(rule, rule)], faults))
    plainest = suspects[: 1 if rule.layers == 1 else None]  # each of a pair has its own branch
    # A next value of 0 hides the plainest fault, so go on until a trace tells it from right code.
    for attempt in range(TRUNCATION_ATTEMPTS):
        trace = _truncated_trace(lab, attempt, findings)
        if found := trace.non_finite:
            findings.observe("nan", _became(trace, *found), check="truncation")
            return
        results = {v.variants: replay(v, trace, ignore=trusted) for v in rule.at_truncation()}
        variants, result = max(results.items(), key=lambda each: each[1].matches)
        if not result.matches:
            break
        skips = any(effect.choice.warning for _, effect in result.made)
        plainest = [each for each in plainest if fits(each.rule, [trace], trusted)]
        if skips or findings.faults or not plainest:
            if "truncated-ignored" not in (warning.id for warning in findings.warnings):
                findings.note(*variants)
            _pass_on_warnings(result, findings)
            return
    named = next((s.faults[0] for s in suspects if fits(s.rule, [trace], trusted)), None)
    if result.exhausted:
        findings.leave_open("truncation", "it made too many hidden choices to search")
    elif named or (fit and not fit.faults):
        ignore = UNTRUNCATED if findings.faults else frozenset()
        right = fit.right if fit else rule
        evidence = smallest_case(lab, right, ignore=ignore, fallback=trace)
        findings.observe(named or "wrong-truncation", evidence)


def _truncated_trace(lab: Lab, attempt: int, findings: Findings) -> Trace:
    design: dict[str, Any] = TRUNCATING_SMALL if lab.design.small else TRUNCATING
    trace = lab.comparable(lab.probe(f"truncation {attempt}", live_states=2, **design))
    if any(trace.steps[step].truncated for episode in trace.episodes for step in episode[:-1]):
        findings.warn("truncated-ignored")
    if "steps" not in lab.profile.sets:
        check_budget(lab, trace, findings)
    return trace


def _became(trace: Trace, cell: Cell, value: float) -> list[str]:
    return [f"{describe_cell(trace, cell)} became {value}."]


def on_own_env(lab: Lab, algorithm: Algorithm[Any], fit: Fit, findings: Findings) -> None:
    """A real env can show what its stand-in does not, such as Blackjack's live terminal rows."""
    trace = lab.real_trace
    if trace is None or trace.record is None or fits(fit.rule, [trace]):
        return
    endings = [fault for fault in algorithm.faults if fault.check == "terminal"]
    for faulty in with_faults([fit], endings):
        if fits(faulty.rule, [trace]):
            findings.observe(faulty.faults[-1], smallest_case(lab, fit.right, fallback=trace))
            return
