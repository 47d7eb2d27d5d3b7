from collections import defaultdict

import gymnasium
import numpy as np
import pytest

from tdcheck.oracles import MDP, solve, solve_soft, tasks
from tdcheck.table_audit import audit_table

Q_FORMS = {
    "array": lambda q: q,
    "lists": lambda q: q.tolist(),
    "grid": lambda q: q.reshape(4, 12, 4),
    "rows": lambda q: dict(enumerate(q)),
    "pairs": lambda q: dict(np.ndenumerate(q)),
    "nested": lambda q: {s: dict(enumerate(row)) for s, row in enumerate(q)},
    "cells": lambda q: {divmod(s, 12): row for s, row in enumerate(q)},
}


@pytest.mark.parametrize("form", Q_FORMS.values(), ids=Q_FORMS)
def test_every_form_of_q_shows_the_same_error(form):
    env = gymnasium.make("CliffWalking-v1")
    q = solve(MDP.from_env(env), 1).q.copy()
    q[37:] = 0  # the cliff and the goal, where no learner ever acts
    q[24, 0] += 2.5
    q[12, 2] -= 1
    audit = audit_table(form(q), env, 1)
    assert (audit.kind, audit.worst_state, audit.suboptimal_states) == ("Q", 24, (24,))
    assert audit.max_error == pytest.approx(2.5)
    assert audit.rms_error == pytest.approx(((2.5**2 + 1) / (37 * 4)) ** 0.5)
    assert (audit.greedy_return, audit.regret) == pytest.approx((-15, 2))


@pytest.mark.parametrize("form", [list, lambda v: dict(enumerate(v)), lambda v: v.reshape(4, 4)])
def test_v_is_made_greedy_by_a_step_of_the_model(form):
    env = gymnasium.make("FrozenLake-v1")
    audit = audit_table(form(solve(MDP.from_env(env), 0.99).v), env, 0.99)
    assert audit.kind == "V"
    assert audit.max_error < 1e-9
    assert audit.greedy_return == pytest.approx(0.5420259320)


def test_a_greedy_policy_that_never_arrives_earns_minus_infinity():
    audit = audit_table(np.zeros((48, 4)), tasks.cliff(), 1)
    assert audit.greedy_return == -np.inf < audit.greedy_return_random_ties
    assert "With ties broken at random" in str(audit)


def test_loops_off_the_greedy_path_do_not_count():
    q = solve(tasks.cliff().mdp, 1).q.copy()
    q[:12] = 0
    assert audit_table(q, tasks.cliff().mdp, 1).greedy_return == pytest.approx(-13)


def test_a_defaultdict_supplies_its_default_and_is_left_alone():
    table = defaultdict(lambda: np.full(4, 7.0), {36: np.zeros(4)})
    audit = audit_table(table, tasks.cliff(), 0)
    assert (audit.max_error, audit.missing_states, len(table)) == (107, 36, 1)


def test_blackjack_tables_go_by_observation():
    env = gymnasium.make("Blackjack-v1", sab=False)
    solution = solve(MDP.from_env(env), 1)
    rows = dict(zip(solution.mdp.observations, solution.q, strict=True)) | {(25, 3, 0): [0, 0]}
    array = np.zeros((32, 11, 2, 2))
    for seen, row in rows.items():
        array[seen] = row
    for table in (rows, array, {(seen, a): row[a] for seen, row in rows.items() for a in (0, 1)}):
        audit = audit_table(table, env, 1)
        assert max(audit.max_error, audit.regret) < 1e-9


def test_sarsa_and_prediction_have_targets_of_their_own():
    cliff, walk = tasks.cliff(), tasks.random_walk(steerable=True)
    q, v = solve_soft(cliff.mdp, 1, 0.1).q, np.arange(7) / 6
    assert (
        audit_table(q, cliff, 1, epsilon=0.1).max_error < 1e-9 < audit_table(q, cliff, 1).max_error
    )
    assert audit_table(v, walk, 1, policy=np.full((7, 2), 0.5)).max_error < 1e-9


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((4, 48)), "shape"),
        (np.zeros((12, 4)), "shape"),
        (np.full(48, np.nan), "nan at state 0"),
        ({}, "empty"),
        ({48: 0.0}, "no state"),
        ({(36, 4): 0.0}, "no action"),
        ({0: "high"}, "not a number"),
        ({(3, 0): 0.0, (2, 1): 0.0}, "row, column"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        audit_table(table, tasks.cliff(), 0.9)
