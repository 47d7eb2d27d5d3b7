"""Draws the results of `classics`. Bands are 95% intervals, and dashed lines are exact."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tdcheck.experiments import classics
from tdcheck.experiments.results import Curve, Experiment
from tdcheck.oracles import solve, tasks
from tdcheck.reference.schedules import Table

EXACT: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}


def _chart(title: str, x: str, y: str, figure: Figure | None = None, place: Any = 111) -> Axes:
    axes = (figure or _canvas()).add_subplot(place)
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _canvas(width: float = 7, height: float = 4.4) -> Figure:
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def _finish(axes: Axes, exact: str | None = None, **legend: Any) -> Figure:
    if exact:
        axes.plot([], [], label=exact, **EXACT)
    axes.legend(frameon=False, **legend)
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _errors(experiment: Experiment) -> Curve:
    assert experiment.errors is not None
    return experiment.errors


def _runs(*experiments: Experiment) -> str:
    runs = experiments[0].table.runs
    return f"{runs:,} runs" if runs > 1 else "one run"


def _draw_routes(axes: Axes, grid: tasks.GridEnv, tables: list[Table]) -> None:
    """The greedy route of each table, in the order of the colour cycle."""
    mdp, (height, width) = grid.mdp, grid.shape
    for k, q in enumerate(tables):
        route = [int(mdp.start.argmax())]
        while len(route) <= mdp.n_states:
            outcome = mdp.offsets[route[-1] * mdp.n_actions + q[route[-1]].argmax()]
            route.append(int(mdp.next_states[outcome]))
            if mdp.terminated[outcome]:
                break
        rows, columns = np.add(np.divmod(route, width), 0.14 * (k - (len(tables) - 1) / 2))
        axes.plot(columns, rows, color=f"C{k}", linewidth=2, zorder=2.5)
    for letter, state in ("S", mdp.start.argmax()), ("G", mdp.next_states[mdp.terminated][0]):
        row, column = divmod(int(state), width)
        disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0}
        axes.text(column, row, letter, ha="center", va="center", weight="bold", bbox=disc)
    axes.vlines(np.arange(width + 1) - 0.5, -0.5, height - 0.5, color="0.8", linewidth=0.7)
    axes.hlines(np.arange(height + 1) - 0.5, -0.5, width - 0.5, color="0.8", linewidth=0.7)
    axes.set(aspect="equal", xlim=(-0.55, width - 0.45), ylim=(height - 0.45, -0.55))
    axes.set_axis_off()


def testbed(results: dict[float, Experiment]) -> Figure:
    figure = _canvas(10)
    figure.suptitle(f"The 10-armed testbed, {_runs(*results.values())}")
    rewards = _chart("", "Pull", "Reward", figure, 121)
    best = _chart("", "Pull", "Share of runs that pull the best arm", figure, 122)
    for k, (epsilon, result) in enumerate(results.items()):
        result.returns.plot(rewards, linewidth=0.6)
        result.openings.plot(best, f"ε = {epsilon:g}", linewidth=0.9)
        if epsilon:
            best.axhline(1 - epsilon + epsilon / classics.ARMS, color=f"C{k}", ls="--", lw=1)
    best.set_ylim(0, 1.02)
    return _finish(best, "exact, in the limit", loc="lower right", ncols=2)


def driving_home(results: dict[str, Experiment]) -> Figure:
    stages, elapsed, to_go = zip(*tasks.DRIVING_HOME, strict=True)
    before, figure = np.add(elapsed, to_go), _canvas(10)
    labels = [stage.replace(" ", "\n") for stage in stages]
    for k, (name, result) in enumerate(results.items()):
        title = f"Driving home: what {name} changes, α = 1"
        axes = _chart(title, "", "Predicted total minutes", figure, 121 + k)
        axes.plot(labels, before, "o-", label="predicted on the way")
        arrow = {"arrowstyle": "->", "color": "C3", "shrinkA": 0, "shrinkB": 0}
        for stage, after in enumerate(elapsed + result.table.mean):
            if after != before[stage]:
                axes.annotate("", (stage, after), (stage, before[stage]), arrowprops=arrow)
        axes.axhline(elapsed[-1], **EXACT)
        _finish(axes, "actual outcome", loc="lower right")
    return figure


def random_walk_values(results: dict[int, Experiment]) -> Figure:
    axes = _chart("Random walk: one run of TD(0), α = 0.1", "State", "Estimated value")
    axes.plot(list("ABCDE"), [0.5] * 5, "o-", color="0.6", label="at the start")
    for episodes, result in results.items():
        axes.plot(result.table.mean[1:-1], "o-", label=f"after episode {episodes}")
    axes.plot(np.asarray(result.exact_table)[1:-1], **EXACT)
    return _finish(axes, "true values")


def random_walk_error(results: dict[tuple[str, float], Experiment]) -> Figure:
    title = f"Random walk: TD(0) against constant-α MC, {_runs(*results.values())}"
    axes = _chart(title, "Episode", "RMS error over states")
    shades = [*colormaps["Blues"]([0.5, 0.75, 1.0]), *colormaps["Oranges"]([0.4, 0.6, 0.8, 1.0])]
    for ((name, alpha), result), color in zip(results.items(), shades, strict=True):
        _errors(result).plot(axes, f"{name}, α = {alpha}", color=color)
    axes.set_ylim(0, 0.25)
    return _finish(axes, ncols=2)


def batch(results: dict[str, Experiment]) -> Figure:
    title = f"Random walk: batch training, {_runs(*results.values())}"
    axes = _chart(title, "Episodes in the batch", "RMS error over states")
    for name, result in results.items():
        _errors(result).plot(axes, name)
    axes.set_ylim(0, 0.25)
    return _finish(axes)


def windy_gridworld(result: Experiment) -> Figure:
    grid, figure = tasks.windy_gridworld(), _canvas(10)
    title = f"Windy gridworld: α = 0.5, ε = 0.1, {_runs(result)}"
    axes = _chart(title, "Time steps", "Episodes", figure, 121)
    episodes = np.arange(1, len(result.elapsed.mean) + 1)
    axes.plot(result.elapsed.mean, episodes, label="SARSA")
    axes.fill_betweenx(episodes, *result.elapsed.band(), alpha=0.25, linewidth=0)
    shortest = -solve(grid.mdp, 1).start_value
    axes.plot(shortest * episodes, episodes, **EXACT)
    _draw_routes(
        _chart("Greedy route of the mean table", "", "", figure, 122), grid, [result.table.mean]
    )
    return _finish(axes, f"the shortest route, {shortest:.0f} steps", loc="lower right")


def cliff(results: dict[str, Experiment]) -> Figure:
    figure = _canvas(9.5, 3.8)
    places = figure.add_gridspec(1, 2, width_ratios=(3, 2))
    title = f"The cliff: α = 0.5, ε = 0.1, {_runs(*results.values())}"
    axes = _chart(title, "Episode", "Return", figure, places[0])
    for name, result in results.items():
        result.returns.plot(axes, name, linewidth=0.9)
    axes.set_ylim(-100, -10)
    routes = _chart("Greedy routes of the mean tables", "", "", figure, places[1])
    routes.add_patch(Rectangle((0.5, 2.5), 10, 1, color="0.8", zorder=3))
    routes.text(5.5, 3, "cliff", ha="center", va="center", zorder=4)
    _draw_routes(routes, tasks.cliff(), [result.table.mean for result in results.values()])
    return _finish(axes, "exact, at the fixed point", loc="lower right")


def maximization_bias(results: dict[str, Experiment]) -> Figure:
    title = f"Maximization bias: α = 0.1, ε = 0.1, {_runs(*results.values())}"
    axes = _chart(title, "Episode", "Share of runs that go left from A")
    for name, result in results.items():
        result.openings.plot(axes, name)
    axes.set_ylim(0, 1)
    return _finish(axes, "optimal under ε-greedy")


def n_step(results: dict[int, list[Experiment]]) -> Figure:
    title = f"n-step TD on the 19-state random walk, {_runs(*results[1])}"
    axes = _chart(title, "α", "RMS error over states and the first 10 episodes")
    for n, row in results.items():
        _error_against_alpha(axes, classics.N_STEP_ALPHAS, row, f"n = {n}")
    return _finish(axes, loc="center left", bbox_to_anchor=(1, 0.5))


def _error_against_alpha(axes: Axes, alphas: Table, row: list[Experiment], label: str) -> None:
    """Up to the first α that is off the chart, since beyond it a learner may diverge."""
    errors = [_errors(result).overall for result in row]
    shown = next((k + 1 for k, error in enumerate(errors) if not error.mean < 0.56), len(errors))
    axes.plot(alphas[:shown], [error.mean for error in errors[:shown]], label=label)
    low, high = np.transpose([error.band() for error in errors[:shown]])
    axes.fill_between(
        alphas[:shown], np.where(high - low < 0.2, low, np.nan), high, alpha=0.2, linewidth=0
    )
    axes.set(xlim=(0, 1), ylim=(0.24, 0.56))


def dyna_maze(results: dict[int, Experiment]) -> Figure:
    grid, figure = tasks.dyna_maze(), _canvas(10)
    title = f"Dyna maze: α = 0.1, ε = 0.1, {_runs(*results.values())}"
    axes = _chart(title, "Episode", "Steps", figure, 121)
    for n, result in results.items():
        result.lengths.plot(axes, f"{n} planning steps")
    shortest = 1 + np.emath.logn(0.5, solve(grid.mdp, 0.5).start_value)
    axes.axhline(shortest, **EXACT)
    axes.set(xlim=(2, 50), ylim=(0, 850))  # before the first reward, planning has nothing to spread
    routes = _chart("Greedy routes of the mean tables", "", "", figure, 122)
    for row, column in tasks.MAZE_WALLS:
        routes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, color="0.6"))
    _draw_routes(routes, grid, [result.table.mean for result in results.values()])
    return _finish(axes, f"the shortest route, {shortest:.0f} steps")


def traces(results: dict[str, dict[float, list[Experiment]]]) -> Figure:
    figure = _canvas(12)
    for k, (name, rows) in enumerate(results.items()):
        measure = "" if k else "RMS error over states and the first 10 episodes"
        axes = _chart(name, "α", measure, figure, 131 + k)
        for lam, row in rows.items():
            _error_against_alpha(axes, classics.TRACE_ALPHAS, row, f"λ = {lam:g}")
    figure.suptitle(f"The 19-state random walk, {_runs(*row)}")
    return _finish(axes, loc="center left", bbox_to_anchor=(1, 0.5))


def draw(name: str, *, seed: int = 0, runs: int | None = None) -> Figure:
    """Run the experiment of that name in `classics`, and draw it. `runs` replaces the book's."""
    experiment = getattr(classics, name)
    averages = "runs" in inspect.signature(experiment).parameters
    picture: Callable[[Any], Figure] = globals()[name]
    return picture(experiment(seed, runs) if runs and averages else experiment(seed))
