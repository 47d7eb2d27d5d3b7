"""The exploration check for code that should play a given policy, or uniformly."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np

from tdcheck.checks.decisions import NONE, PlayedActions
from tdcheck.checks.exploration import Charge
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.probing import policy
from tdcheck.checks.statistics import Tally
from tdcheck.checks.watching import (
    GREEDY,
    MILD,
    NEVER,
    WILD,
    convict,
    long_trace,
)
from tdcheck.replay.rule import Rule


def policy_charges(actions: PlayedActions) -> list[Charge]:
    probe = actions.trace.probe
    shares = np.array(probe.policy)
    # Action values may be predicted with exploring starts.
    starts = actions.trace.record is not None and actions.trace.table.per_action
    counted = ~(actions.opening & starts)
    charges = []
    for state in probe.live[:8]:
        for action, share in enumerate(shares[state, :8].tolist()):
            tally = Tally.of(actions.action == action, counted & (actions.state == state))
            weight = max(tally.above(share + NEVER), tally.below(share - NEVER) if share else 0)
            text = f"In state {state} it played action {action} in {tally} steps, not {share:.0%}."
            charges.append(Charge("policy-ignored", weight, text))
    left = actions.state[actions.previous]
    later = ~actions.opening & (left != actions.state)
    stale = Tally.of(actions.action == shares.argmax(1)[left], later)
    if stale.rate == 1 and shares.max() == 1:
        charges = [charge._replace(fault="stale-state") for charge in charges]
    for fault, earlier in (
        ("reseeded-exploration", actions.echo),
        ("exploration-correlated", actions.previous),
    ):
        alike = counted & (earlier != NONE) & (actions.state == actions.state[earlier])
        tally = Tally.of(actions.action == actions.action[earlier], alike)
        text = f"In the same state, it repeated its earlier action in {tally} steps."
        # One action for each state repeats itself too, but is another fault.
        varied = len(set(zip(actions.state, actions.action, strict=True))) > len(set(actions.state))
        charges.insert(
            0 if varied else len(charges), Charge(fault, tally.above(shares.max()), text)
        )
    return charges


def changes_its_policy(lab: Lab) -> bool:
    """In some state it keeps to one action and later to another, as no fixed policy does."""
    try:
        actions = PlayedActions(long_trace(lab, "mild", MILD))
    except Stopped:
        return False
    for state in actions.trace.probe.live:
        played = actions.action[~actions.opening & (actions.state == state)].tolist()
        spells = [(action, len([*alike])) for action, alike in groupby(played)]
        if len({a for a, length in spells if length >= 6}) > 1 and 6 * len(spells) < len(played):
            return True
    return False


def follows_policy(lab: Lab, rule: Rule | None, findings: Findings) -> None:
    if not lab.given("policy"):
        findings.settle("exploration", "inapplicable")
        return
    shape = lab.probe("shape")
    designs: list[dict[str, Any]] = [GREEDY | {"episodes": 40}]
    if lab.profile.stochastic_policy and not lab.given("target_policy"):
        certain = policy(lab.rng("certain"), shape.n_states, shape.n_actions, 1)
        if rule is None or "weighted" not in rule.variants:
            designs.insert(0, GREEDY | {"episodes": 6, "policy": certain})
    for index, design in enumerate(designs):

        def charges(
            scale: int, index: int = index, design: dict[str, Any] = design
        ) -> list[Charge]:
            return policy_charges(PlayedActions(long_trace(lab, f"policy {index}", design, scale)))

        if charge := convict(charges):
            findings.observe(charge.fault, [charge.evidence])
            return


def acts_uniformly(lab: Lab, findings: Findings) -> None:
    def charges(scale: int) -> list[Charge]:
        actions = PlayedActions(long_trace(lab, "uniform", WILD, scale))
        share = 1 / actions.count
        tallies = [Tally.of(actions.action == a, actions.time >= 0) for a in range(actions.count)]
        return [
            Charge(
                "uneven-exploration" if tally.hits else "action-never-explored",
                max(tally.above(share), tally.below(share)),
                f"Its ratios assume uniform play, but it played action {action} in {tally} steps.",
            )
            for action, tally in enumerate(tallies[:16])
        ]

    if charge := convict(charges):
        findings.observe(charge.fault, [charge.evidence])
