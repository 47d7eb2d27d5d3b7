"""The env that compiled learners run on. It plays an MDP's flat arrays and keeps the statistics.

It has the methods of `reference.envs.Tabular`, and runs only compiled. There its arrays are bare
pointers, which spares the inner loop all reference counting, so they are flat and only indexed.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from tdcheck.reference.rules import move_toward
from tdcheck.reference.schedules import Table

RETURN, LENGTH, ELAPSED, OPENING, TRUNCATION, ERROR, MEASURES = range(7)
# Compiled code cannot be interrupted, so an episode with no `max_steps` is not left to run forever.
RUNAWAY_STEPS = 10_000_000
_RUNAWAY = f"an episode has not ended after {RUNAWAY_STEPS:,} steps: give max_steps"

_SETTINGS = "states", "actions", "deterministic", "max_steps", "opening_action", "scored"
_COUNTERS = "run", "tables", "episode", "elapsed", "steps", "state", "first_action", "truncated"
STATUS = np.dtype(
    [(name, "i8") for name in _SETTINGS + _COUNTERS]
    + [(name, "f8") for name in ("gamma", "gain", "discount")],
    align=True,
)
STREAM = np.dtype([(name, "u8") for name in ("a", "b", "c", "counter")], align=True)


def random(stream: Any) -> float:
    """`Generator(SFC64).random()` on a STREAM record. Unlike NumPy's, it can be inlined."""
    a, b, c, counter = stream.a, stream.b, stream.c, stream.counter
    bits = a + b + counter
    stream.a = b ^ (b >> np.uint64(11))
    stream.b = c + (c << np.uint64(3))
    stream.c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    stream.counter = counter + np.uint64(1)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


class Simulator(NamedTuple):
    # These two are compile-time constants.
    width: int  # the length of every row, or 0 to look each one up
    noisy: bool  # whether any reward has a deviation
    now: Any  # a STATUS record
    rng: Any  # a STREAM record
    action_counts: NDArray[np.int64]
    # The outcomes of row s·A + a lie between two offsets. One more row is the start distribution.
    offsets: NDArray[np.int64]
    cumulative: Table  # probabilities, summed along each row
    next_states: NDArray[np.uint32]
    rewards: Table
    reward_stds: Table
    terminated: NDArray[np.uint8]
    scored: NDArray[np.int64]  # the flat table entries whose error is measured
    truth: Table  # their right values
    first_table: Table
    second_table: Table
    means: Table  # [episode, measure], over the runs so far
    squares: Table  # the summed squared deviations from those means
    totals: Table  # [run, measure], over the episodes so far

    def state_table(self, initial: Table) -> Table:
        return _lend_table(self, initial, (self.now.states,))

    def action_table(self, initial: Table) -> Table:
        return _lend_table(self, initial, (self.now.states, self.width or self.now.actions))

    def row(self, q: Table, state: int) -> Table:
        return q[state, : self.width or self.action_counts[state]]

    def reset(self) -> tuple[int, None]:
        close_episode(self)
        state = int(np.int64(self.next_states[_draw(self, self.now.states * self.now.actions)]))
        self.now.state = state
        return state, None

    def step(self, action: int) -> tuple[int, float, bool, bool, None]:
        now = self.now
        row = now.state * (self.width or now.actions) + action
        outcome = row if now.deterministic else _draw(self, row)
        state, reward = int(np.int64(self.next_states[outcome])), self.rewards[outcome]
        if self.noisy and self.reward_stds[outcome] > 0:
            reward += self.reward_stds[outcome] * _standard_normal(self.rng)
        if now.steps == 0:
            now.first_action = action
        now.state = state
        now.steps += 1
        now.gain += now.discount * reward
        now.discount *= now.gamma
        terminated = self.terminated[outcome] != 0
        truncated = now.steps == (now.max_steps or RUNAWAY_STEPS) and not terminated
        if truncated:
            if not now.max_steps:
                raise ValueError(_RUNAWAY)
            now.truncated = 1
        return state, reward, terminated, truncated, None


def _lend_table(env: Simulator, initial: Table, shape: tuple[int, ...]) -> Table:
    """Tables are lent, so that their error can be measured while the learner runs."""
    memory = env.second_table if env.now.tables else env.first_table
    env.now.tables += 1
    for entry in range(len(initial)):
        memory[entry] = initial[entry]
    table: Table = numba.carray(memory, shape)  # type: ignore[attr-defined, call-overload]
    return table


def _draw(env: Simulator, row: int) -> int:
    first, last = env.offsets[row], env.offsets[row + 1] - 1
    if first < last:
        u = random(env.rng)
        while first < last:
            middle = (first + last) >> 1
            first, last = (middle + 1, last) if env.cumulative[middle] <= u else (first, middle)
    return int(first)


def _standard_normal(stream: Any) -> float:
    """By the Box-Muller transform."""
    return math.sqrt(-2 * math.log(1 - random(stream))) * math.cos(2 * math.pi * random(stream))


def estimate(env: Simulator, entry: int) -> float:
    """An entry of the learner's table, or its mean over Double Q's two."""
    value: float = env.first_table[entry]
    return (value + env.second_table[entry]) / 2 if env.now.tables == 2 else value


def open_run(env: Simulator, run: int) -> None:
    now = env.now
    now.run, now.tables, now.episode, now.elapsed = run, 0, 0, 0


def close_episode(env: Simulator) -> None:
    """Record the episode just played, whose updates are all made by now, and start afresh."""
    now = env.now
    if now.steps > 0:
        now.elapsed += now.steps
        squared = 0.0
        for k in range(now.scored):
            error = estimate(env, env.scored[k]) - env.truth[k]
            squared += error * error
        _record(env, RETURN, now.gain)
        _record(env, LENGTH, float(now.steps))
        _record(env, ELAPSED, float(now.elapsed))
        _record(env, OPENING, 1.0 if now.first_action == now.opening_action else 0.0)
        if now.max_steps:
            _record(env, TRUNCATION, float(now.truncated))
        if now.scored:
            _record(env, ERROR, math.sqrt(squared / now.scored))
        now.episode += 1
    now.steps, now.truncated, now.gain, now.discount = 0, 0, 0.0, 1.0


def _record(env: Simulator, measure: int, value: float) -> None:
    """Welford's update, so that memory does not grow with runs times episodes."""
    cell = env.now.episode * MEASURES + measure
    before = env.means[cell]
    after = move_toward(before, value, 1 / (env.now.run + 1))
    env.means[cell] = after
    env.squares[cell] += (value - before) * (value - after)
    env.totals[env.now.run * MEASURES + measure] += value
