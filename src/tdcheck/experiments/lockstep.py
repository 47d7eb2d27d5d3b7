"""Control for many runs at once, in `lanes`, with the reference's own policy and update rules."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tdcheck.experiments.intrinsics import lane, on_stack, view
from tdcheck.experiments.lanes import (
    CELLS,
    EXPECTED,
    GREEDY,
    LANES,
    TAKEN,
    Settings,
    Wave,
    act,
    arrive,
    choose,
    draw_luck,
    look,
    next_value,
    open_wave,
    pick,
    restart,
    row_of,
    stored_row,
)
from tdcheck.experiments.simulator import Simulator, move, take
from tdcheck.reference import monte_carlo, n_step, td
from tdcheck.reference.policies import greedy
from tdcheck.reference.rules import Row, move_toward, n_step_return, td_target
from tdcheck.reference.schedules import Schedule, at, update

Loop = Callable[[Simulator, Settings, int], None]
# The steps of an episode that a lane has room for. The 8 keeps lanes off each other's cache sets.
TRAIL = 2**16 + 8
_BOTH = 2 * CELLS


class EpisodeTooLong(Exception):
    """For a lane. The runs must be made one at a time."""


def stand_in(learner: Callable[..., Any], arguments: Mapping[str, Any]) -> tuple[Loop, int] | None:
    """The learner's loop, and what that is to bootstrap from."""
    loops: dict[Callable[..., Any], tuple[Loop, int]] = {
        td.sarsa: (_one_step, TAKEN),
        td.q_learning: (_one_step, GREEDY),
        td.expected_sarsa: (_one_step, GREEDY if arguments.get("greedy_target") else EXPECTED),
        td.double_q: (_double, GREEDY),
        n_step.n_step_sarsa: (_n_step, TAKEN),
        n_step.n_step_q: (_n_step, GREEDY),
        n_step.n_step_expected_sarsa: (_n_step, EXPECTED),
        monte_carlo.mc_control: (_monte_carlo, GREEDY),
    }
    return loops.get(learner)


def _one_step(lanes: Simulator, settings: Settings, bootstrap: int) -> None:
    playing, ended = on_stack(np.int64, LANES), on_stack(np.int64, LANES)
    wave = Wave(playing, ended, on_stack(np.float64, CELLS), 1, bootstrap)
    count = open_wave(lanes, wave, settings)
    while count:
        act(lanes, wave)
        _move_and_look(lanes, wave, count)
        _count_visits(lanes, wave, count, settings.alpha)
        for k in range(LANES):
            env = lane(lanes, k)
            row = row_of(env, k, wave, 0)
            arrive(env, row, bootstrap)
            _refresh(env, k, wave, 0, row, _learn(env, next_value(env, row, bootstrap)))
        count = restart(lanes, wave, count, _store(lanes, wave, count), settings.epsilon)


def _double(lanes: Simulator, settings: Settings, bootstrap: int) -> None:
    playing, ended = on_stack(np.int64, LANES), on_stack(np.int64, LANES)
    wave = Wave(playing, ended, on_stack(np.float64, _BOTH), 2, bootstrap)
    count = open_wave(lanes, wave, settings)
    while count:
        for k in range(LANES):
            env = lane(lanes, k)
            now, first, second = env.now, row_of(env, k, wave, 0), row_of(env, k, wave, 1)
            choose(env, first + second)  # type: ignore[operator]
            now.table = env.random() >= 0.5
            now.estimate = pick(second if now.table else first, now.action)
            take(env, now.action)
        draw_luck(lanes)
        _move_and_look(lanes, wave, count)
        _count_visits(lanes, wave, count, settings.alpha)
        for k in range(LANES):
            env = lane(lanes, k)
            now, first, second = env.now, row_of(env, k, wave, 0), row_of(env, k, wave, 1)
            arrive(env, first, bootstrap)
            now.action = greedy(second if now.table else first, env)
            estimate = _learn(env, next_value(env, first if now.table else second, TAKEN))
            _refresh(env, k, wave, 0, first, estimate)
            _refresh(env, k, wave, 1, second, estimate)
        count = restart(lanes, wave, count, _store(lanes, wave, count), settings.epsilon)


def _move_and_look(lanes: Simulator, wave: Wave, count: int) -> None:
    for i in range(count):
        move(lane(lanes, wave.playing[i]))
        look(lanes, wave.playing[i], wave)


def _count_visits(lanes: Simulator, wave: Wave, count: int, alpha: Schedule) -> None:
    decays = at(alpha, 0) != at(alpha, 2**62)
    for i in range(count * decays):
        env = lane(lanes, wave.playing[i])
        entry = wave.playing[i] * lanes.stride + _updated_entry(env, wave)
        env.now.step_size = at(alpha, env.visits[entry])
        env.visits[entry] += 1


def _updated_entry(env: Simulator, wave: Wave) -> int:
    entry: int = env.now.entry + (wave.tables > 1) * env.now.table * env.entries
    return entry


def _learn(env: Simulator, value: float) -> float:
    now = env.now
    estimate = move_toward(now.estimate, td_target(now.reward, env.gamma, value), now.step_size)
    now.estimate = estimate
    return estimate


def _refresh(env: Simulator, k: int, wave: Wave, table: int, row: Row, estimate: float) -> None:
    """After a self-loop, the update is to the very row that the lane holds."""
    updated = _updated_entry(env, wave) - table * env.entries - env.now.state * env.width
    for action in range(len(row)):
        value = row[action]
        wave.rows[table * CELLS + action * LANES + k] = estimate if action == updated else value


def _store(lanes: Simulator, wave: Wave, count: int) -> int:
    """Writes each lane's update to its table, and lists and counts the episodes that ended."""
    n_ended = 0
    for i in range(count):
        env = lane(lanes, wave.playing[i])
        env.tables[_updated_entry(env, wave)] = env.now.estimate
        wave.ended[n_ended] = i
        n_ended += env.now.done
    return n_ended


def _n_step(lanes: Simulator, settings: Settings, bootstrap: int) -> None:
    playing, ended = on_stack(np.int64, LANES), on_stack(np.int64, LANES)
    wave = Wave(playing, ended, on_stack(np.float64, CELLS), 1, bootstrap)
    count = open_wave(lanes, wave, settings)
    while count:
        _step_on_trail(lanes, wave, count)
        n_ended = 0
        for i in range(count):
            k = playing[i]
            env = lane(lanes, k)
            now = env.now
            if now.done:
                for t in range(max(now.steps - settings.n, 0), now.steps):
                    _update_n_step(env, k, t, now.steps - t, bootstrap, settings.alpha)
            elif now.steps >= settings.n:
                _update_n_step(
                    env, k, now.steps - settings.n, settings.n, bootstrap, settings.alpha
                )
            if bootstrap != TAKEN:
                look(lanes, k, wave)
            ended[n_ended] = i
            n_ended += env.now.done
        count = restart(lanes, wave, count, n_ended, settings.epsilon)


def _update_n_step(env: Simulator, k: int, t: int, n: int, bootstrap: int, alpha: Schedule) -> None:
    if bootstrap == TAKEN:  # one lane at a time, a lookup is quicker than `pick`
        tail = 0.0 if env.now.terminated else env.tables[env.now.state * env.width + env.now.action]
    else:
        tail = next_value(env, stored_row(env, 0), bootstrap)
    first = np.uint64(k * TRAIL + t)
    rewards = view(env.trail_rewards, (LANES * TRAIL,))[first : first + np.uint64(n)]
    _update(env, k, t, n_step_return(rewards, env.gamma, tail), alpha)


def _monte_carlo(lanes: Simulator, settings: Settings, bootstrap: int) -> None:
    playing, ended = on_stack(np.int64, LANES), on_stack(np.int64, LANES)
    wave = Wave(playing, ended, on_stack(np.float64, CELLS), 1, bootstrap)
    count = open_wave(lanes, wave, settings)
    while count:
        _step_on_trail(lanes, wave, count)
        n_ended = 0
        for i in range(count):
            look(lanes, playing[i], wave)
            ended[n_ended] = i
            n_ended += lane(lanes, playing[i]).now.done
        for j in range(n_ended):
            k = playing[ended[j]]
            env, g = lane(lanes, k), 0.0
            steps = env.now.steps if env.now.terminated or settings.keep_truncated else 0
            for t in range(k * TRAIL + steps - 1, k * TRAIL - 1, -1):
                g = env.trail_rewards[t] = td_target(env.trail_rewards[t], env.gamma, g)
            episode = env.now.run * env.episodes + env.now.episode + 1
            for t in range(steps):
                entry = k * env.stride + env.trail_entries[k * TRAIL + t]
                if not (settings.first_visit and env.last_seen[entry] == episode):
                    env.last_seen[entry] = episode
                    _update(env, k, t, env.trail_rewards[k * TRAIL + t], settings.alpha)
        count = restart(lanes, wave, count, n_ended, settings.epsilon)


def _step_on_trail(lanes: Simulator, wave: Wave, count: int) -> None:
    """One step in each lane, added to its episode's entries and rewards."""
    act(lanes, wave)
    for i in range(count):
        k = wave.playing[i]
        env = lane(lanes, k)
        move(env)
        if env.now.steps == TRAIL:
            raise EpisodeTooLong
        t = k * TRAIL + env.now.steps
        env.trail_entries[t], env.trail_rewards[t] = env.now.entry, env.now.reward
        if wave.bootstrap == TAKEN:
            look(lanes, k, wave)
    for k in range(LANES):
        env = lane(lanes, k)
        arrive(env, row_of(env, k, wave, 0), wave.bootstrap)


def _update(env: Simulator, k: int, t: int, target: float, alpha: Schedule) -> None:
    """Of the pair at step t of the lane's episode."""
    visits = view(env.visits, (LANES, env.stride))[np.uint64(k)]
    update(env.tables, visits, np.uint64(env.trail_entries[k * TRAIL + t]), target, alpha)
