"""The env that compiled learners run on. It plays an MDP's flat arrays and keeps the statistics.

It has the methods of `reference.envs.Tabular`, and runs only compiled. There its arrays are bare
pointers, which spares the inner loop all reference counting, so they are flat and only indexed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.experiments.intrinsics import fixed, view
from tdcheck.reference.rules import move_toward
from tdcheck.reference.schedules import Table

RETURN, LENGTH, ELAPSED, OPENING, TRUNCATION, ERROR, MEASURES = range(7)
# Compiled code cannot be interrupted, so an episode with no `max_steps` is not left to run forever.
RUNAWAY_STEPS = 10_000_000
_RUNAWAY = f"an episode has not ended after {RUNAWAY_STEPS:,} steps: give max_steps"
# Up to this many actions, a compilation of their own makes the loops over them quicker.
WIDEST = 8

STATUS = {
    **dict.fromkeys(("run", "tables", "episode", "elapsed", "steps", "first_action"), "i8"),
    **dict.fromkeys(("gain", "discount"), "f8"),
    # The latest step: the flat index of its state and action, and what came of it.
    **dict.fromkeys(("entry", "state", "terminated"), "i8"),
    **dict.fromkeys(("luck", "reward"), "f8"),
    # In lockstep, what would be the learner's local variables.
    **dict.fromkeys(("action", "table", "done"), "i8"),
    **dict.fromkeys(("epsilon", "step_size", "estimate"), "f8"),
}
STREAM = dict.fromkeys(("a", "b", "c", "counter"), "u8")
_ONE = np.float64(1).view(np.uint64)


def record(fields: dict[str, str], words: NDArray[Any]) -> Any:
    """Lane 0 of `words[field, lane]`. Each further lane's record starts one word later."""
    offsets = [words.strides[0] * k for k in range(len(fields))]
    layout: Any = {"names": [*fields], "formats": [*fields.values()], "offsets": offsets}
    return words.ravel().view(np.dtype(layout | {"itemsize": words.nbytes}, align=True))[0]


def _uniform(stream: Any) -> float:
    """A uniform number from SFC64 on a STREAM record. Unlike NumPy's, it can be inlined."""
    a, b, c, counter = stream.a, stream.b, stream.c, stream.counter
    bits = a + b + counter
    stream.a = b ^ (b >> np.uint64(11))
    stream.b = c + (c << np.uint64(3))
    stream.c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    stream.counter = counter + np.uint64(1)
    # Filling the fraction of 1.0 needs no conversion, which few vector units have.
    return float(np.uint64(bits >> np.uint64(12) | _ONE).view(np.float64)) - 1


class Simulator(NamedTuple):
    # These two are compile-time constants.
    width: int  # the length of every row, or 0 to look each one up
    noisy: bool  # whether any reward has a deviation
    # Each lane has its own of these three.
    now: Any  # a STATUS record
    rng: Any  # a STREAM record
    tables: Table  # one, or Double Q's two in a row
    stride: int  # from one lane's tables to the next
    entries: int  # in one table
    runs: int
    episodes: int
    max_steps: int  # or 0
    gamma: float
    opening_action: int
    n_scored: int
    states: int
    actions: int
    deterministic: bool
    action_counts: NDArray[np.int64]
    # The outcomes of row s·A + a lie between two offsets. One more row is the start distribution.
    offsets: NDArray[np.int64]
    kept: Table  # these two are from `alias_tables`
    outcomes: NDArray[np.int64]
    next_states: NDArray[np.uint32]
    rewards: Table
    reward_stds: Table
    terminated: NDArray[np.uint8]
    scored: NDArray[np.int64]  # the flat table entries whose error is measured
    truth: Table  # their right values
    # In lockstep: two counts like the tables, and each lane's episode so far.
    visits: NDArray[np.int64]
    last_seen: NDArray[np.int64]
    trail_entries: NDArray[np.int64]
    trail_rewards: Table
    recorded: Table  # [episode]: the runs so far
    means: Table  # [episode, measure], over the runs so far
    squares: Table  # the summed squared deviations from those means
    totals: Table  # [run, measure], over the episodes so far

    def state_table(self, initial: Table) -> Table:
        return _lend_table(self, initial, (self.states,))

    def action_table(self, initial: Table) -> Table:
        return _lend_table(self, initial, (self.states, self.width or self.actions))

    def weights(self, initial: Table) -> Table:
        return _lend_table(self, initial, (self.entries,))

    def row(self, q: Table, state: int) -> Table:
        row: Table = fixed(q[np.uint64(state), : self.width or self.action_counts[state]], self)
        return row

    def random(self) -> float:
        """The simulator is also the learner's generator."""
        return _uniform(self.rng)

    def reset(self) -> tuple[int, None]:
        close_episode(self)
        row = self.states * self.actions
        several = self.offsets[row + 1] - self.offsets[row] > 1
        outcome = _draw(self, row, _uniform(self.rng)) if several else self.offsets[row]
        self.now.state = self.next_states[outcome]
        return self.now.state, None

    def step(self, action: int) -> tuple[int, float, bool, bool, None]:
        now = self.now
        take(self, action)
        if not self.deterministic:
            now.luck = _uniform(self.rng)
        move(self)
        tally(self)
        return now.state, now.reward, now.terminated != 0, _is_truncated(self), None


def take(env: Simulator, action: int) -> None:
    now = env.now
    now.entry = now.state * (env.width or env.actions) + action
    now.first_action += action * (now.steps == 0)


def move(env: Simulator) -> None:
    now = env.now
    outcome = now.entry if env.deterministic else _draw(env, now.entry, now.luck)
    now.state, now.terminated = env.next_states[outcome], env.terminated[outcome]
    now.reward = env.rewards[outcome]
    if env.noisy and env.reward_stds[outcome] > 0:
        now.reward += env.reward_stds[outcome] * _standard_normal(env.rng)


def tally(env: Simulator) -> None:
    now = env.now
    now.steps += 1
    now.gain += now.discount * now.reward
    # Subnormal numbers are slow, and multiplying by a γ above 1/2 never leaves them.
    now.discount *= env.gamma if now.discount > 1e-200 else 0.0


def is_cut(env: Simulator) -> bool:
    return bool(env.now.steps == (env.max_steps or RUNAWAY_STEPS))


def _is_truncated(env: Simulator) -> bool:
    truncated: bool = is_cut(env) & (env.now.terminated == 0)
    if not env.max_steps and truncated:
        raise ValueError(_RUNAWAY)
    return truncated


def _lend_table(env: Simulator, initial: Table, shape: tuple[int, ...]) -> Table:
    """Tables are lent, so that their error can be measured while the learner runs."""
    table: Table = view(env.tables, (2, *shape))[env.now.tables]
    for entry in range(len(initial)):
        env.tables[env.now.tables * env.entries + entry] = initial[entry]
    env.now.tables += 1
    return table


def _draw(env: Simulator, row: int, luck: float) -> int:
    first = env.offsets[row]
    scaled = luck * (env.offsets[row + 1] - first)
    slot = first + int(scaled)
    return int(env.outcomes[2 * slot + (scaled - int(scaled) >= env.kept[slot])])


def _standard_normal(stream: Any) -> float:
    """By the Box-Muller transform."""
    radius = math.sqrt(-2 * math.log(1 - _uniform(stream)))
    return radius * math.cos(2 * math.pi * _uniform(stream))


def estimate(env: Simulator, entry: int) -> float:
    """An entry of the learner's table, or its mean over Double Q's two."""
    value: float = env.tables[entry]
    return (value + env.tables[env.entries + entry]) / 2 if env.now.tables == 2 else value


def open_run(env: Simulator, run: int) -> None:
    now = env.now
    now.run, now.tables, now.episode, now.elapsed, now.steps = run, 0, 0, 0, 0


def close_episode(env: Simulator) -> None:
    """Record the episode just played, whose updates are all made by now, and start afresh."""
    now = env.now
    if now.steps > 0 and now.episode < env.episodes:  # an idle lane goes on counting steps
        truncated = _is_truncated(env)
        now.elapsed += now.steps
        env.recorded[now.episode] += 1
        share = 1 / env.recorded[now.episode]
        _record(env, RETURN, now.gain, share)
        _record(env, LENGTH, float(now.steps), share)
        _record(env, ELAPSED, float(now.elapsed), share)
        _record(env, OPENING, 1.0 * (now.first_action == env.opening_action), share)
        if env.max_steps:
            _record(env, TRUNCATION, 1.0 * truncated, share)
        if env.n_scored:
            squared = 0.0
            for k in range(env.n_scored):
                error = estimate(env, env.scored[k]) - env.truth[k]
                squared += error * error
            _record(env, ERROR, math.sqrt(squared / env.n_scored), share)
        now.episode += 1
    now.steps, now.first_action, now.gain, now.discount = 0, 0, 0.0, 1.0


def _record(env: Simulator, measure: int, value: float, share: float) -> None:
    """Welford's update, so that memory does not grow with runs times episodes."""
    cell = env.now.episode * MEASURES + measure
    before = env.means[cell]
    after = move_toward(before, value, share)
    env.means[cell] = after
    env.squares[cell] += (value - before) * (value - after)
    env.totals[env.now.run * MEASURES + measure] += value
