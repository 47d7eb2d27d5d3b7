"""The stages that every lockstep learner shares. Like the simulator, they run only compiled.

A lone run waits for each step before it can start the next, and for every mispredicted branch.
Here each lane holds a run, and a step is cut into stages that each loop over the lanes. Stages that
look things up visit the lanes in play. Stages that only calculate cover all lanes, and compile to
vector instructions.
"""

from typing import Any, NamedTuple

from tdcheck.experiments.intrinsics import fixed, lane, view
from tdcheck.experiments.simulator import WIDEST, Simulator, is_cut, take, tally
from tdcheck.reference.policies import epsilon_greedy
from tdcheck.reference.rules import Row, epsilon_greedy_value, greedy_value
from tdcheck.reference.schedules import Schedule, Table, at

LANES = 32
CELLS = WIDEST * LANES
TAKEN, GREEDY, EXPECTED = range(3)  # what a learner bootstraps from


class Settings(NamedTuple):
    """The arguments of any lockstep learner."""

    alpha: Schedule
    epsilon: Schedule
    initial: Table
    n: int = 1
    first_visit: bool = False
    keep_truncated: bool = False


class Wave(NamedTuple):
    """Pointers to room on the learner's stack."""

    playing: Any  # the lanes in play come first
    ended: Any  # the places in `playing` of the lanes whose episode has just ended
    rows: Table  # [table, action, lane]: Q in each lane's present state
    tables: int
    bootstrap: int


def open_wave(lanes: Simulator, wave: Wave, settings: Settings) -> int:
    """Starts a run in each lane that has one, and counts them."""
    count: int = min(LANES, lanes.runs - lanes.now.run)
    for entry in range(LANES * lanes.stride):
        lanes.visits[entry] = 0
    for k in range(count):
        wave.playing[k] = k
        for _ in range(wave.tables):
            lane(lanes, k).action_table(settings.initial)
        lane(lanes, k).now.step_size = at(settings.alpha, 0)
        _begin(lanes, k, wave, settings.epsilon)
    return count


def restart(lanes: Simulator, wave: Wave, count: int, n_ended: int, epsilon: Schedule) -> int:
    """Starts the next episode wherever one has ended, and counts the lanes still in play."""
    for j in range(n_ended - 1, -1, -1):
        k = wave.playing[wave.ended[j]]
        _begin(lanes, k, wave, epsilon)
        if lane(lanes, k).now.episode == lanes.episodes:
            count -= 1
            wave.playing[wave.ended[j]] = wave.playing[count]
    return count


def _begin(lanes: Simulator, k: int, wave: Wave, epsilon: Schedule) -> None:
    env = lane(lanes, k)
    env.reset()
    env.now.epsilon = at(epsilon, env.now.episode)
    look(lanes, k, wave)
    if wave.bootstrap == TAKEN:
        choose(env, row_of(env, k, wave, 0))


def choose(env: Any, row: Row) -> None:
    env.now.action = epsilon_greedy(row, env.now.epsilon, env)


def act(lanes: Simulator, wave: Wave) -> None:
    for k in range(LANES):
        env = lane(lanes, k)
        now, row = env.now, row_of(env, k, wave, 0)
        if wave.bootstrap != TAKEN:
            choose(env, row)
        now.estimate = pick(row, now.action)
        take(env, now.action)
    draw_luck(lanes)


def draw_luck(lanes: Simulator) -> None:
    if not lanes.deterministic:
        for k in range(LANES):
            env = lane(lanes, k)
            env.now.luck = env.random()


def arrive(env: Simulator, row: Row, bootstrap: int) -> None:
    tally(env)
    if bootstrap == TAKEN:
        choose(env, row)
    env.now.done = env.now.terminated | is_cut(env)


def next_value(env: Simulator, row: Row, bootstrap: int) -> float:
    if bootstrap == TAKEN:
        value = pick(row, env.now.action)
    elif bootstrap == GREEDY:
        value = greedy_value(row)
    else:
        value = epsilon_greedy_value(row, env.now.epsilon)
    return 0.0 if env.now.terminated else value


def look(lanes: Simulator, k: int, wave: Wave) -> None:
    env = lane(lanes, k)
    for table in range(wave.tables):
        row = stored_row(env, table)
        for action in range(len(row)):
            wave.rows[table * CELLS + action * LANES + k] = row[action]


def stored_row(env: Simulator, table: int) -> Row:
    tables = view(env.tables, (2 * env.states, env.width))
    return env.row(tables, table * env.states + env.now.state)


def row_of(env: Simulator, k: int, wave: Wave, table: int) -> Row:
    row: Row = fixed(view(wave.rows, (2, WIDEST, LANES))[table, :, k], env)
    return row


def pick(row: Row, action: int) -> float:
    """row[action], by comparisons, which vectors are quicker at than at lookups."""
    value = row[0]
    for other in range(1, len(row)):
        value = row[other] if other == action else value
    return value
