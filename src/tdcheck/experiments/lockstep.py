"""One-step control for many runs at once, with the reference's own policy and update rules.

A lone run waits for each step before it can start the next, and for every mispredicted branch.
Here each lane holds a run, and a step is cut into stages that each loop over the lanes. Stages that
look things up visit the lanes in play. Stages that only calculate cover all lanes, and compile to
vector instructions. Like the simulator, this runs only compiled.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tdcheck.experiments.intrinsics import fixed, lane, on_stack, view
from tdcheck.experiments.simulator import WIDEST, Simulator, is_cut, move, take, tally
from tdcheck.reference import td
from tdcheck.reference.policies import epsilon_greedy
from tdcheck.reference.rules import Row, epsilon_greedy_value, greedy_value, move_toward, td_target
from tdcheck.reference.schedules import Schedule, Table, at

LANES = 32
_CELLS = WIDEST * LANES
TAKEN, GREEDY, EXPECTED = range(3)  # what a learner bootstraps from
Settings = tuple[Schedule, Schedule, Table]  # α, ε and the initial values


def stand_in(
    learner: Callable[..., Any], arguments: Mapping[str, Any]
) -> Callable[..., None] | None:
    loops = {td.sarsa: _sarsa, td.q_learning: _q_learning, td.expected_sarsa: _expected_sarsa}
    return _q_learning if arguments.get("greedy_target") else loops.get(learner)


def _sarsa(lanes: Simulator, settings: Settings, _rng: Any) -> None:
    _control(lanes, TAKEN, *settings)


def _q_learning(lanes: Simulator, settings: Settings, _rng: Any) -> None:
    _control(lanes, GREEDY, *settings)


def _expected_sarsa(lanes: Simulator, settings: Settings, _rng: Any) -> None:
    _control(lanes, EXPECTED, *settings)


def _control(
    lanes: Simulator, bootstrap: int, alpha: Schedule, epsilon: Schedule, initial: Table
) -> None:
    playing, ended = on_stack(np.int64, LANES), on_stack(np.int64, LANES)
    rows = on_stack(np.float64, _CELLS)  # [action, lane]: Q in each lane's present state
    decays = at(alpha, 0) != at(alpha, 2**62)
    visits = np.zeros(LANES * lanes.stride * decays, np.int64)
    count = min(LANES, lanes.runs - lanes.now.run)
    for k in range(count):
        playing[k] = k
        lane(lanes, k).action_table(initial)
        lane(lanes, k).now.step_size = at(alpha, 0)
        _begin(lanes, k, rows, bootstrap, epsilon)
    while count:
        _act(lanes, rows, bootstrap)
        for i in range(count):
            move(lane(lanes, playing[i]))
            _look(lanes, playing[i], rows)
        for i in range(count * decays):
            now = lane(lanes, playing[i]).now
            entry = playing[i] * lanes.stride + now.entry
            now.step_size = at(alpha, visits[entry])
            visits[entry] += 1
        _learn(lanes, rows, bootstrap)
        n_ended = 0
        for i in range(count):
            env = lane(lanes, playing[i])
            env.first_table[env.now.entry] = env.now.estimate
            ended[n_ended] = i
            n_ended += env.now.done
        for j in range(n_ended - 1, -1, -1):
            k = playing[ended[j]]
            _begin(lanes, k, rows, bootstrap, epsilon)
            if lane(lanes, k).now.episode == lanes.episodes:
                count -= 1
                playing[ended[j]] = playing[count]


def _begin(lanes: Simulator, k: int, rows: Table, bootstrap: int, epsilon: Schedule) -> None:
    env = lane(lanes, k)
    env.reset()
    env.now.epsilon = at(epsilon, env.now.episode)
    _look(lanes, k, rows)
    if bootstrap == TAKEN:
        env.now.action = epsilon_greedy(_row(env, k, rows), env.now.epsilon, env)


def _act(lanes: Simulator, rows: Table, bootstrap: int) -> None:
    for k in range(LANES):
        env = lane(lanes, k)
        now, row = env.now, _row(env, k, rows)
        if bootstrap != TAKEN:
            now.action = epsilon_greedy(row, now.epsilon, env)
        now.estimate = _pick(row, now.action)
        take(env, now.action)
    if not lanes.deterministic:
        for k in range(LANES):
            env = lane(lanes, k)
            env.now.luck = env.random()


def _learn(lanes: Simulator, rows: Table, bootstrap: int) -> None:
    for k in range(LANES):
        env = lane(lanes, k)
        now, row = env.now, _row(env, k, rows)
        tally(env)
        if bootstrap == TAKEN:
            now.action = epsilon_greedy(row, now.epsilon, env)
            value = _pick(row, now.action)
        elif bootstrap == GREEDY:
            value = greedy_value(row)
        else:
            value = epsilon_greedy_value(row, now.epsilon)
        target = td_target(now.reward, env.gamma, 0.0 if now.terminated else value)
        now.estimate = move_toward(now.estimate, target, now.step_size)
        for action in range(len(row)):  # after a self-loop, the update is to this very row
            updated = now.state * env.width + action == now.entry
            rows[action * LANES + k] = now.estimate if updated else row[action]
        now.done = now.terminated | is_cut(env)


def _look(lanes: Simulator, k: int, rows: Table) -> None:
    env = lane(lanes, k)
    row = env.row(view(env.first_table, (env.states, env.width)), env.now.state)
    for action in range(len(row)):
        rows[action * LANES + k] = row[action]


def _row(env: Simulator, k: int, rows: Table) -> Row:
    row: Row = fixed(view(rows, (env.width, LANES))[:, k], env)
    return row


def _pick(row: Row, action: int) -> float:
    """row[action], by comparisons, which vectors are quicker at than at lookups."""
    value = row[0]
    for other in range(1, len(row)):
        value = row[other] if other == action else value
    return value
