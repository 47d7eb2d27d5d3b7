"""The figures' numbers. Sampled ones get 5 standard errors: about 6e-7 false alarms each.

Each such number is also shown not to fit the learner that it is compared with.
"""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from PIL import Image

from tdcheck.experiments import classics, figures
from tdcheck.ui.cli import app
from tdcheck.ui.commands.reproduce import FIGURES


def near(estimate, known, slack=0.0):
    return abs(estimate.mean - known) <= 5 * estimate.standard_error + slack


def below(first, second):
    """The standard errors add, since experiments share their random numbers."""
    return second.mean - first.mean > 5 * (first.standard_error + second.standard_error)


def drawn_lines(name, results):
    return [line for axes in getattr(figures, name)(results).axes for line in axes.lines]


def test_cliff():
    results = classics.cliff(0, runs=400)
    sarsa, expected, q = results.values()
    assert sarsa.returns.exact == expected.returns.exact == pytest.approx(-20.7076773987, abs=1e-9)
    assert q.returns.exact == pytest.approx(-50.8000477, abs=1e-7)
    assert q.table.mean[36].max() == pytest.approx(-13)
    assert near(expected.returns[-1], -20.7076773987) and near(q.returns[-1], -50.8000477)
    assert not near(q.returns[-1], -20.7076773987)
    routes = drawn_lines("cliff", results)[-3:]
    assert [len(route.get_xdata()) - 1 for route in routes] == [17, 15, 13]


def test_maximization_bias():
    """The known figures are rounded means of 200,000 runs, hence the slack."""
    results = classics.maximization_bias(0, runs=4000)
    single, double = (result.openings for result in results.values())
    assert near(single[20], 0.939, 0.002) and near(single[299], 0.118, 0.002)
    assert near(double[0], 0.5) and near(double[299], 0.0695, 0.002)
    assert not near(double[20], 0.939, 0.002) and not near(single[299], 0.0695, 0.002)
    assert 15 <= single.mean.argmax() + 1 <= 28
    assert single.exact == double.exact == pytest.approx(0.05)
    assert_allclose(drawn_lines("maximization_bias", results)[0].get_ydata(), single.mean)


def test_windy_gridworld():
    """The book's run ends its 170 episodes near step 8,000."""
    result = classics.windy_gridworld(0)
    assert 7500 < result.elapsed.mean[-1] < 8700
    assert len(drawn_lines("windy_gridworld", result)[-1].get_xdata()) - 1 == 15


def test_td_beats_mc_on_the_random_walk():
    results = classics.random_walk_error(0)
    assert_allclose(results["TD", 0.1].exact_table[1:-1], np.arange(1, 6) / 6)
    best = results["TD", 0.05].errors[-1]
    assert all(below(best, r.errors[-1]) for (name, _), r in results.items() if name == "MC")
    assert len(drawn_lines("random_walk_error", results)) == 7


def test_one_episode_of_td_moves_one_value():
    results = classics.random_walk_values(0)
    changes = results[1].table.mean - 0.5
    assert_allclose(abs(changes[changes != 0]), [0.05])
    assert_allclose(drawn_lines("random_walk_values", results)[4].get_ydata(), np.arange(1, 6) / 6)


def test_batch_td_beats_batch_mc():
    results = classics.batch(0)
    td, mc = (result.errors for result in results.values())
    assert below(td.overall, mc.overall)
    assert_allclose(drawn_lines("batch", results)[0].get_ydata(), td.mean)


def test_an_intermediate_n_is_best(monkeypatch):
    monkeypatch.setattr(classics, "N_STEP_ALPHAS", np.array([0, 0.4, 0.8]))
    results = classics.n_step(0, runs=40)
    best = {
        n: min((r.errors.overall for r in row), key=lambda e: e.mean) for n, row in results.items()
    }
    assert below(best[4], best[1]) and below(best[4], best[512])
    assert results[1][0].errors.overall.mean == pytest.approx(np.sqrt(0.3))
    assert len(drawn_lines("n_step", results)) == 10


def test_exploring_pays_on_the_testbed():
    """The book's greedy learner levels off near a third, and ε = 0.1 reaches about 80%."""
    results = classics.testbed(0, runs=200)
    exploring, _, greedy = (result.openings for result in results.values())
    assert near(exploring[-1], 0.8) and near(greedy[-1], 0.35) and not near(greedy[-1], 0.8)
    assert near(greedy[0], 0.1)
    assert_allclose(drawn_lines("testbed", results)[3].get_ydata(), exploring.mean)


def test_planning_solves_the_maze_sooner():
    results = classics.dyna_maze(0, runs=10)
    alone, _, planning = (result.lengths for result in results.values())
    assert below(planning.overall, alone.overall) and 14 <= planning.mean[5:].mean() < 20
    assert drawn_lines("dyna_maze", results)[3].get_ydata()[0] == pytest.approx(14)


def test_an_intermediate_lambda_is_best_and_only_td_lambda_blows_up(monkeypatch):
    monkeypatch.setattr(classics, "TRACE_ALPHAS", np.array([0.04, 0.35, 0.8]))
    monkeypatch.setattr(classics, "LAMBDAS", (0, 0.8, 1))
    results = classics.traces(0, runs=40)
    for name, rows in results.items():
        none, some, whole = ([r.errors.overall for r in row] for row in rows.values())
        assert below(some[1], none[2]) and below(some[1], whole[0])
        assert (whole[2].mean < 2) == (name != "TD(λ)")
    assert len(drawn_lines("traces", results)) == 9


def reproduce(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)])


def test_every_figure_has_an_experiment_and_a_picture():
    names = [name.replace("-", "_") for name in FIGURES]
    assert all(hasattr(classics, name) and hasattr(figures, name) for name in names)


def test_reproduce_writes_pictures_and_replaces_its_own(tmp_path):
    out = tmp_path / "new" / "[b]é"
    for _ in range(2):
        result = reproduce("driving-home", "--out", out, "--runs", 1)
        assert (result.exit_code, result.stdout.strip()) == (0, str(out / "driving-home.png"))
    with Image.open(out / "driving-home.png") as picture:
        assert len(picture.getcolors(10**6)) > 100


def test_reproduce_leaves_other_files_alone(tmp_path):
    mine = tmp_path / "cliff.png"
    mine.write_bytes(b"my own plot")
    assert reproduce("--out", tmp_path).exit_code == 2
    assert reproduce("--out", mine).exit_code == 2
    assert reproduce("no-such-figure", "--out", tmp_path).exit_code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"my own plot"]
