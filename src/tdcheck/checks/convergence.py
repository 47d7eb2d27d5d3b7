"""The optional check that a long run ends near the oracle's values."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from tdcheck import oracles
from tdcheck.checks.evidence import describe_cell, number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab
from tdcheck.checks.models import random_model
from tdcheck.replay.search import Fit

SETTING: dict[str, Any] = {
    "alpha": 0.02,
    "gamma": 0.7,
    "epsilon": 0.5,
    "n": 2,
    "episodes": 2500,
    "lengths": (7,),
}
ENOUGH_VISITS = 800
# Returns have a standard deviation under 0.9, and α = 0.02 leaves a tenth of it in the table.
TOLERANCE = 0.6


def check(lab: Lab, limit: str | None, fit: Fit | None, findings: Findings) -> None:
    """Applies only where we set every parameter, and the code holds α still or averages."""
    rule = fit.right if fit else None
    tunable = rule is None or (
        "falling" not in rule.step_size and all(getattr(rule, p) is None for p in rule.uses)
    )
    knows_policy = limit != "policy" or lab.given("policy") or not lab.profile.acts
    if not (limit and tunable and knows_policy and lab.given("gamma") and not lab.design.real):
        findings.settle("convergence", "inapplicable")
        return
    shape = lab.probe(
        "convergence", n_states=4, n_actions=2, steady=True, rewards=(0.0, 2.0), **SETTING
    )
    model = random_model(lab.rng("convergence model"), shape)
    probe = lab.varied(shape, model=model)
    trace, mdp = lab.trace(probe), oracles.MDP.from_table(model)
    if limit == "policy" or (limit == "soft" and probe.policy and not lab.given("epsilon")):
        ends = [oracles.evaluate(mdp, np.array(probe.policy), probe.gamma)]
    else:
        ends = [oracles.solve(mdp, probe.gamma)]
        if limit == "soft":  # a schedule ends somewhere between the two
            ends.append(oracles.solve_soft(mdp, probe.gamma, 1.0))
    exact = np.array([end.q if trace.table.per_action else end.v[:, None] for end in ends])
    visits = Counter(trace.cell(step) for step in range(len(trace.steps)))
    cells = [cell for cell, count in visits.items() if count >= ENOUGH_VISITS]
    if not cells:
        findings.leave_open("convergence", "it visited no entry often enough to converge")
    for state, column in cells:
        learned = float(np.mean([layer[state][column] for layer in trace.table.final]))
        nearest = float(
            np.clip(learned, exact[:, state, column].min(), exact[:, state, column].max())
        )
        if not abs(learned - nearest) <= TOLERANCE:
            entry = describe_cell(trace, (0, state, column))
            text = f"After {visits[state, column]} visits {entry} is {number(learned)}"
            findings.observe("no-convergence", [f"{text}, but should be near {number(nearest)}."])
            return
