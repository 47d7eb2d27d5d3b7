"""Sampled comparisons allow 5 standard errors: about 6e-7 false alarms each."""

from collections import namedtuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tdcheck.experiments import Estimate, lockstep, run
from tdcheck.experiments.lanes import LANES
from tdcheck.experiments.learners import METHODS
from tdcheck.experiments.sampling import alias_tables
from tdcheck.oracles import MDP, DivergenceError, evaluate, solve, tasks
from tdcheck.reference import bandits, monte_carlo, n_step, planning, td, traces
from tdcheck.reference.schedules import Decay

SCHEDULES = {"alpha": Decay(0.9, 0.7), "epsilon": Decay(0.8, 0.5, floor=0.2)}
SCHEDULES |= {"initial": 0.3, "max_steps": 5}
CONSTANT = {"alpha": 0.4, "epsilon": 0.3}
ENDLESS = MDP.from_table([[[(1.0, 0, 1.0, False)]]])
CONTROL = {"episodes": 20, "alpha": 0.5, "gamma": 1, "epsilon": 0.1}
# The same numbers as schedules, for which lone runs are compiled already.
AS_SCHEDULES = CONTROL | {"alpha": Decay(0.5, power=0), "epsilon": Decay(0.1, power=0)}


class Stream:
    """The random numbers of a run in an experiment's first wave. The env is seeded apart."""

    def __init__(self, seed, piece=0, lane=0, lanes=1):
        entropy = np.random.SeedSequence(seed).spawn(piece + 1)[piece]
        bits = np.random.SFC64()
        words = entropy.generate_state(4 * lanes, np.uint64)[lane::lanes].copy()
        bits.state = bits.state | {"state": {"state": words}}
        self.random = np.random.Generator(bits).random
        self.integers = np.random.default_rng(0).integers


def maze():
    """Deterministic, with self-loops, so that both kinds of learner use the same random numbers."""
    rng = np.random.default_rng(3)
    table = [[[(1.0, rng.integers(3), rng.normal(), a == s)] for a in range(4)] for s in range(3)]
    return MDP.from_table(table)


@pytest.mark.parametrize("learner", [f for f, method in METHODS.items() if method.loop is f])
def test_compiled_learner_matches_the_plain_one(arguments_for, learner):
    given = SCHEDULES | {"target_policy": np.tile([0.1, 0.2, 0.3, 0.4], (3, 1))}
    if learner is planning.dyna_q or learner.__module__ == traces.__name__:
        given |= CONSTANT  # as in their figures, which spares a compilation
    arguments = arguments_for(learner, (3, 4), episodes=40, **given)
    plain = np.array(learner(maze().as_env(), rng=Stream(7), **arguments))
    compiled = run(learner, maze(), runs=1, seed=7, **arguments).table.mean
    assert_allclose(compiled, plain.mean(axis=0) if learner is td.double_q else plain, atol=1e-12)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (td.sarsa, {}),
        (td.sarsa, CONSTANT),
        (td.q_learning, {}),
        (td.q_learning, CONSTANT),
        (td.expected_sarsa, CONSTANT),
        (td.expected_sarsa, {"greedy_target": True}),
        (td.double_q, {}),
        (n_step.n_step_sarsa, {"n": 3}),
        (n_step.n_step_q, {"n": 1}),
        (n_step.n_step_q, {"n": 9}),
        (n_step.n_step_expected_sarsa, {"n": 2}),
        (monte_carlo.mc_control, {}),
        (monte_carlo.mc_control, {"first_visit": False, "keep_truncated": True}),
    ],
)
def test_runs_in_lockstep_match_the_plain_learner(learner, options):
    mdp, runs = maze(), 2 * LANES + 5
    arguments = SCHEDULES | options | {"episodes": 12, "gamma": 0.9}
    streams = [Stream(7, *divmod(k, LANES), LANES) for k in range(runs)]
    tables = np.array([learner(mdp.as_env(), rng=s, **arguments) for s in streams])
    plain = Estimate.of(tables.mean(axis=1) if learner is td.double_q else tables)
    compiled = run(learner, mdp, runs=runs, seed=7, **arguments).table
    assert_allclose(compiled.band(), plain.band(), atol=1e-12)


def test_an_episode_too_long_for_a_lane_is_played_alone():
    mdp = MDP.from_table([[[(1.0, 0, 1.0, False)]] * 4])
    given = SCHEDULES | {"episodes": 1, "gamma": 0.5, "n": 2, "max_steps": lockstep.TRAIL + 1}
    result = run(n_step.n_step_q, mdp, runs=2 * LANES, **given | {"alpha": Decay(power=0)})
    assert result.lengths.mean == lockstep.TRAIL + 1
    assert_allclose(result.table.mean, 2)


def test_each_run_can_have_an_mdp_of_its_own():
    problems = [tasks.bandit([mean] * 4, std=0).mdp for mean in (1, 2, 6)]
    result = run(bandits.ucb, problems, runs=3, episodes=4, c=1, alpha=Decay())
    assert_allclose(result.table.mean, 3)
    assert_allclose(result.returns.standard_error, np.sqrt(7 / 3))
    assert result.exact_table is None


def test_lockstep_gives_the_curves_of_lone_runs_on_a_random_mdp(monkeypatch):
    rng = np.random.default_rng(5)

    def outcomes(count):
        chances = rng.dirichlet(np.ones(count))
        return [(p, rng.integers(3), rng.normal(), rng.random() < 0.3) for p in chances]

    mdp = MDP.from_table([[outcomes(1 + a + s) for a in range(4)] for s in range(3)], [0.3, 0, 0.7])
    arguments = SCHEDULES | {"runs": 20_001, "episodes": 6, "gamma": 0.9, "errors": True}
    together = run(td.sarsa, mdp, **arguments)
    monkeypatch.setattr(lockstep, "stand_in", lambda *_: None)
    alone = run(td.sarsa, mdp, **arguments)
    for name in "returns", "lengths", "elapsed", "openings", "truncations", "errors", "table":
        first, second = getattr(together, name), getattr(alone, name)
        allowed = 5 * np.hypot(first.standard_error, second.standard_error)
        assert (abs(first.mean - second.mean) <= allowed).all(), name
        assert_allclose(first.standard_error, second.standard_error, rtol=0.15, err_msg=name)
    assert not np.array_equal(together.table.mean, alone.table.mean)


def test_alias_tables_give_each_outcome_its_chance():
    rows = [[1.0], [0.0, 0.25, 0.75], np.random.default_rng(0).dirichlet(np.full(50, 0.2))]
    counts = [len(row) for row in rows]
    kept, outcomes = alias_tables(np.cumsum([0, *counts]), np.concatenate(rows))
    shares = np.column_stack((kept, 1 - kept)) / np.repeat(counts, counts)[:, None]
    assert_allclose(np.bincount(outcomes, shares.ravel()), np.concatenate(rows), atol=1e-15)


def test_result_follows_the_seed_and_not_the_workers():
    one, three, other = (
        run(td.sarsa, tasks.cliff().mdp, runs=130, seed=seed, workers=workers, **CONTROL).returns
        for seed, workers in [(1, 1), (1, 3), (2, 3)]
    )
    assert_array_equal(one.band(), three.band())
    assert not np.array_equal(one.mean, other.mean)


def test_curves_have_the_mean_and_spread_of_the_mdp():
    """Two starts, several outcomes and a normal reward; α = 0 makes every episode alike."""
    first = [(0.2, 0, 5.0, True, 0.0), (0.5, 0, -1.0, True, 2.0), (0.3, 1, 0.0, False, 0.0)]
    mdp = MDP.from_table([[first], [[(1.0, 0, 4.0, True, 0.0)]]], [0.75, 0.25])
    result = run(td.td0, mdp, runs=5000, policy=[0, 0], episodes=20, alpha=0, gamma=0.5)
    mean = 0.75 * (0.2 * 5 - 0.5 + 0.3 * 2) + 0.25 * 4
    variance = 0.75 * (0.2 * 25 + 0.5 * (1 + 4) + 0.3 * 4) + 0.25 * 16 - mean**2
    returns = result.returns
    assert returns.exact == pytest.approx(mean)
    assert abs(returns.overall.mean - mean) < 5 * returns.overall.standard_error
    assert returns.standard_error.mean() == pytest.approx(np.sqrt(variance / 5000), rel=0.02)
    assert returns.overall.standard_error == pytest.approx(np.sqrt(variance / 1e5), rel=0.06)
    assert_allclose(result.elapsed.mean, result.lengths.mean.cumsum())


def test_pooling_and_bands_match_the_textbook():
    samples = np.array([[1.0], [2.0], [6.0], [7.0], [9.0]])
    pooled = Estimate.of(samples[:2]).pooled(Estimate.of(samples[2:]))
    margin = 2.776445 * samples.std(ddof=1) / np.sqrt(5)
    assert_allclose(pooled.band(), [[5 - margin], [5 + margin]], rtol=1e-6)
    assert np.isnan(Estimate.of(samples[:1]).band()).all()


def test_errors_cover_only_what_can_be_visited():
    mdp = tasks.cliff().mdp
    result = run(td.q_learning, mdp, runs=1, errors=True, **AS_SCHEDULES)
    gaps = (result.table.mean - solve(mdp, 1).q)[:37]  # the rest is cliff and goal
    assert result.errors.mean[-1] == pytest.approx(np.sqrt((gaps**2).mean()))


def test_truncation_is_counted_and_the_exact_line_allows_for_it():
    given = {"policy": [0], "episodes": 50, "alpha": 1, "gamma": 0.5}
    result = run(td.td0, ENDLESS, runs=2, max_steps=3, **given)
    assert result.returns.exact == result.returns.mean[-1] == 1.75
    assert result.truncations.overall.mean == 1
    assert_allclose(result.table.mean, evaluate(ENDLESS, [0], 0.5).v)


def test_an_endless_task_is_refused_and_does_not_hang():
    given = {"runs": 1, "policy": [0], "episodes": 1, "alpha": 0.1, "gamma": 1}
    with pytest.raises(ValueError, match="give max_steps"):
        run(td.td0, ENDLESS, **given)
    with pytest.raises(ValueError, match="give max_steps"):
        run(td.q_learning, MDP.from_table([[[(1.0, 0, 1.0, False)]] * 4]), runs=64, **AS_SCHEDULES)
    with pytest.raises(DivergenceError):
        run(td.td0, ENDLESS, max_steps=5, errors=True, **given)
    assert run(td.td0, ENDLESS, max_steps=5, **given).exact_table is None


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"runs": 0}, "runs must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": lambda count: 0.1}, "a number or a Decay"),
        ({"rng": 1}, "give seed"),
        ({"beta": 1}, "beta"),
        ({"opening_action": 4}, "opening_action"),
        ({"initial": np.zeros(48)}, "initial"),
        ({"learner": len}, "not one of the learners"),
        ({"mdp": tasks.cliff()}, "MDP.from_env"),
        ({"mdp": [ENDLESS] * 2}, "an MDP for each run"),
        ({"mdp": [ENDLESS] * 2, "runs": 2, "errors": True}, "a single MDP"),
    ],
)
def test_bad_arguments_are_named(bad, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**{"learner": td.sarsa, "mdp": tasks.cliff().mdp, "runs": 1} | CONTROL | bad)


def test_the_simulators_methods_hide_no_field_of_another_named_tuple():
    other = namedtuple("Other", "weights step random")(1, 2.0, 3)
    assert numba.njit(lambda t: t.weights + t.step + t.random)(other) == 6
