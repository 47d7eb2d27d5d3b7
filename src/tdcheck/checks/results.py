"""The checks on what a learner returns: its table, and any policy."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from tdcheck.checks import derived
from tdcheck.checks.evidence import describe_cell, number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.replay.tables import from_result, returns_its_table
from tdcheck.replay.trace import Trace


def returns_other_table(trace: Trace) -> bool:
    run = trace.run
    if not (run.returned and run.ending == "finished" and trace.table.watched):
        return False
    return not returns_its_table(trace.table, run.returned)


def check(lab: Lab, findings: Findings, *, controls: bool) -> None:
    """`controls`: a policy in the result should be greedy in the table."""
    for trace in filter(returns_other_table, lab.traces):
        if _is_rescaled(trace) and not lab.demanded:
            findings.warn("result-rescaled", evidence=_first_difference(trace))
        else:
            findings.observe("wrong-result", _first_difference(trace))
    if lab.first.run.loses_table:
        findings.warn("table-not-returned")
    if controls:
        _policy(lab, findings)
        _policies_aside(lab, findings)
        derived.check(lab, findings)


def _is_rescaled(trace: Trace) -> bool:
    """By a positive factor, which leaves the policy as it was."""
    assert trace.run.returned
    states = set(trace.table.final[0])
    result = from_result(trace.run, trace.run.returned, states, len(trace.steps))
    learned, given = (
        np.sum([[layer[state] for state in states] for layer in record.final], 0)
        for record in (trace.table, result)
    )
    if learned.shape != given.shape or not np.abs(given).max() > 0:
        return False
    return np.allclose(given / np.abs(given).max(), learned / np.abs(learned).max(), atol=1e-3)


def _first_difference(trace: Trace) -> list[str]:
    assert trace.run.returned
    learned = trace.table.final[0]
    result = from_result(trace.run, trace.run.returned, set(learned), len(trace.steps))
    if result.shape != trace.table.shape:
        return []
    pairs = (
        ((0, state, column), value, given)
        for state, row in learned.items()
        for column, (value, given) in enumerate(zip(row, result.final[0][state], strict=False))
    )
    cell, value, given = max(pairs, key=lambda pair: np.nan_to_num(abs(pair[1] - pair[2]), nan=1e9))
    return [
        f"It learned {describe_cell(trace, cell)} = {number(value)}, but returns {number(given)}"
    ]


def _policy(lab: Lab, findings: Findings) -> None:
    for trace in (each for each in lab.traces if each.run.policy and each.run.ending == "finished"):
        rows = dict(enumerate(trace.run.policy or ()))
        if lacking := sorted(
            state for state in {s.state for s in trace.steps} if not rows.get(state)
        ):
            message = (
                f"returns a policy that has no action for state {lacking[0]}, which it learned"
            )
            findings.warn("policy-not-greedy", message)
    answers = [policy_error(trace) for trace in lab.traces]
    if not (evidence := next(filter(None, answers), None)):
        return
    if not any(policy_error(trace, -1.0) for trace in lab.traces):
        findings.observe("worst-policy", evidence)
    elif lab.first.run.policy_is_function and not lab.promise:
        message = "returns a function of the state that is not greedy in its values"
        findings.warn("policy-not-greedy", message, evidence)
    else:
        findings.observe("wrong-policy", evidence)


def _policies_aside(lab: Lab, findings: Findings) -> None:
    """Only their names say that they are meant to be greedy, so they never convict."""
    for first in lab.traces if lab.profile.policies_aside else ():
        with suppress(Stopped):
            run = lab.run(lab.varied(first.probe, asks_aside=True))
            for name, setting in run.upset_aside:
                message = f"has `{name:.40}`, which changes `{setting:.40}` for all later training"
                findings.warn("odd-schedule", message)
            for name, policy in run.policies_aside.items() if run.calls == first.run.calls else ():
                if evidence := _departure(first, policy):
                    is_worst = not _departure(first, policy, -1.0)
                    how = "picks its worst actions" if is_worst else "is not greedy in its values"
                    message = f"has a policy, `{name:.40}`, that {how}"
                    findings.warn("policy-not-greedy", message, evidence)


def policy_error(trace: Trace, sign: float = 1.0) -> list[str]:
    return _departure(trace, trace.run.policy, sign) if trace.run.ending == "finished" else []


def _departure(trace: Trace, policy: list[list[float]] | None, sign: float = 1.0) -> list[str]:
    """A learned state in which the policy favours an action that was not best of late.

    It may have been derived at any time from the start of the last episode on, and from either
    table of a pair. A policy that favours no action is a behaviour, and says nothing.
    """
    record = trace.table
    if not (policy and record.per_action):
        return []
    looks = np.arange(trace.episodes[-1].start, len(trace.steps) + 1)
    for state in sorted({step.state for step in trace.steps if step.state < len(policy)}):
        shares = np.array(policy[state])
        if len(shares) != trace.probe.n_actions or not np.ptp(shares):
            continue
        pairs = sign * trace.timeline.rows(np.full(len(looks), state), looks)[..., : len(shares)]
        rows = np.concatenate([pairs.sum(1), *pairs.swapaxes(0, 1)])
        is_best = ~(rows < rows.max(1, keepdims=True) - 2 * record.tolerance)
        if not is_best[:, shares == shares.max()].any():
            row = ", ".join(map(number, sign * pairs[-1].sum(0)))
            action = int(shares.argmax())
            return [f"In state {state} it favours action {action}, but its values are [{row}]"]
    return []
