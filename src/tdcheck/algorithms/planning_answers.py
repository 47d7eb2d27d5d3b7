"""Hold a planner's values and policy against the exact answer to a problem."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tdcheck import oracles
from tdcheck.algorithms.planning_faults import Problem
from tdcheck.checks import stopping
from tdcheck.checks.evidence import number
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.model.probe import Model, Probe
from tdcheck.model.run import Crash, Run
from tdcheck.replay.tables import rounding_of

Array = NDArray[np.float64]
LOOSEST = 0.02  # of the values' size: past this, faults would hide in the tolerance


def planned(lab: Lab, probe: Probe) -> Run:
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


def error(
    lab: Lab, probe: Probe, problem: Problem, *, evaluates: bool, exactly: bool = False
) -> str | None:
    """How the code's answer differs from the problem's, if it does."""
    run = planned(lab, probe)
    assert probe.model is not None
    if evaluates and not run.returned:
        raise Stopped("undriven", Crash("it returned no values"))
    needs_both = problem.own_policy or problem.any_policy or problem.any_values
    has_policy = run.policy is not None if problem.any_policy else run.policy  # [] is a garbled one
    if needs_both and not (run.returned and has_policy):
        return "It does not return both values and a policy"
    gamma = probe.gamma if problem.gamma is None else problem.gamma
    policy = np.array(probe.policy if evaluates else run.policy)
    policy = np.full(policy.shape, 1 / probe.n_actions) if problem.uniform else policy
    model = problem.rewrite(probe.model, gamma)
    try:
        mdp = oracles.MDP.from_table(_signed(model, problem.sign))
        is_fixed = evaluates or problem.own_policy
        exact = oracles.evaluate(mdp, policy, gamma) if is_fixed else oracles.solve(mdp, gamma)
    except (oracles.ModelError, oracles.DivergenceError, ValueError) as refusal:
        return str(refusal)
    v, q = problem.sign * exact.v, problem.sign * exact.q
    size = float(np.abs(v).max())
    slack = 1e-11 * size if exactly else _slack(lab, probe, problem, size)
    if run.returned and not problem.any_values:
        values = np.reshape(run.returned.values, run.returned.shape[1:])
        wrong = _value_error(values, q if values.ndim == 2 else v, probe, slack)
        early = _early_values(model, gamma, policy if evaluates else None, problem)
        if wrong and values.ndim == 1 and any(np.allclose(values, each) for each in early):
            return None
        if wrong:
            return wrong
    if is_fixed or problem.any_policy or run.policy is None:
        return None
    if problem.policy_gamma is not None:
        q = np.array([_lookahead(rows, v, problem.policy_gamma) for rows in model])
    return _policy_error(run.policy, q, probe, slack, problem.sign * problem.policy_sign)


def _signed(model: Model, sign: float) -> Model:
    return tuple(
        tuple(tuple((p, to, sign * r, ends) for p, to, r, ends in row) for row in rows)
        for rows in model
    )


def _lookahead(
    rows: tuple[tuple[tuple[float, int, float, bool], ...], ...], v: Array, gamma: float
) -> list[float]:
    return [sum(p * (r + gamma * v[to] * (not ends)) for p, to, r, ends in row) for row in rows]


def _early_values(
    model: Model, gamma: float, policy: Array | None, problem: Problem
) -> Iterator[Array]:
    """After each of the first sweeps from 0, made in place or with two arrays."""
    for in_place in (True, False):
        values = np.zeros(len(model))
        for done in range(1, problem.sweeps + 1):
            read = values if in_place else values.copy()
            for state, rows in enumerate(model):
                q = _lookahead(rows, read, gamma)
                values[state] = max(q) if policy is None else policy[state] @ q
            if done >= problem.fewest_sweeps:
                yield values.copy()


def _slack(lab: Lab, probe: Probe, problem: Problem, size: float) -> float:
    contraction = (probe.gamma if problem.gamma is None else problem.gamma) * (
        1 - problem.least_ending
    )
    contraction = min(contraction, 0.995)  # even a corridor ends, so γ = 1 has a bound
    precision = lab.run(probe).precision
    slack = stopping.tolerance(lab, probe, contraction, size, precision, own=problem.own_threshold)
    if returned := lab.run(probe).returned:
        slack += rounding_of(returned.values) / (1 - contraction)
    sweeps = max(lab.profile.constants, default=0)
    if not (lab.given("threshold") or stopping.thresholds(lab)) and sweeps >= 10:
        slack += size * contraction**sweeps
    return min(slack, LOOSEST * size) if max(map(abs, probe.rewards)) > 100 else slack


def _value_error(values: Array, right: Array, probe: Probe, slack: float) -> str | None:
    for state in probe.live:
        for index in np.ndindex(right[state].shape):
            got, want = values[state][index], right[state][index]
            if not abs(got - want) <= slack:
                entry = f"{'Q' if index else 'V'}[{', '.join(map(str, (state, *index)))}]"
                return f"{entry} is {number(got)}, but should be {number(want)} ± {slack:.2g}"
    return None


def _policy_error(
    policy: list[list[float]], q: Array, probe: Probe, slack: float, sign: float
) -> str | None:
    if not policy:
        return "The policy that it returns does not give one action for each state"
    for state in probe.live:
        weights = np.array(policy[state])
        if np.isclose(weights.sum(), 1):  # an ε-greedy policy is judged by what it favours
            favoured = np.isclose(weights, weights.max())
            weights = favoured / favoured.sum()
        shortfall = max(sign * q[state]) - np.dot(weights, sign * q[state])
        if not abs(shortfall) <= 2 * slack:
            action, row = int(np.argmax(policy[state])), ", ".join(map(number, q[state]))
            return f"In state {state} its policy favours action {action}, but q* is [{row}]"
    return None
