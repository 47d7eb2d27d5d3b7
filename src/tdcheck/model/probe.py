"""A probe: a tiny world and hyper-parameters, on which the code under test is run once.

A learner never sees a model, so most probes are scripts: the seed fixes every state, reward
and ending, whatever the actions. That lets a check order exactly the situations it needs, and
lets the judge rebuild a trace from the actions alone, without trusting the code's own account.
"""

from __future__ import annotations

import math
import random
from typing import NamedTuple

from msgspec import Struct

CAP = 50_000  # given as the limit on an episode's steps; no ordinary probe reaches it
FAR = 1000, 1e8  # whole numbers between these are lowered on a probe that hastens
Policy = tuple[tuple[float, ...], ...]
# model[s][a] lists (probability, next state, reward, terminated), as gymnasium's `P` does.
Model = tuple[tuple[tuple[tuple[float, int, int | float, bool], ...], ...], ...]


def hastened(value: object) -> int:
    """What a large whole number is lowered to, from 60 to 160 and in order. For all else, 0."""
    if not (
        isinstance(value, int | float) and FAR[0] < abs(value) <= FAR[1] and value == int(value)
    ):
        return 0
    size = round(20 * math.log10(abs(value))) - (value % 100 == 99)  # as in `t % 5000 == 4999`
    return size if value > 0 else -size


class Promise(Struct, frozen=True, kw_only=True):
    """What is known of the envs that code is written for. The defaults promise nothing."""

    lowest_reward: float = -math.inf  # probes keep only the signs of these two
    highest_reward: float = math.inf
    shortest_episode: int = 1
    ends_absorb: bool = False  # in `P`, a terminal state loops to itself with reward 0
    ends_apart: bool = False  # no terminal observation is also a live one, as on Blackjack
    pays_at_end: bool = False  # every reward is 0 but an episode's last
    truncates: bool = True
    stochastic: bool = True  # False when each row of `P` has one outcome
    repeats_outcomes: bool = True  # False when no row of `P` names a next state twice
    n_states: int | None = None
    n_actions: int | None = None
    starts: tuple[int, ...] = ()  # the state that every episode starts in, if there is one
    model: Model = ()  # if given, planners are tried on this one in place of random ones


class Probe(Struct, frozen=True, kw_only=True):
    seed: int
    n_states: int = 5
    n_actions: int = 4
    live: tuple[int, ...] = (0, 1, 2, 3)
    starts: tuple[int, ...] = ()  # any live state if empty
    terminal: tuple[int, ...] = (4,)  # may overlap `live`, as on Blackjack
    lengths: tuple[int, ...] = (6, 1, 9, 2, 12, 4)  # steps to termination, cycled over episodes
    truncate_at: tuple[int, ...] = (0,)  # step that first reports truncation, cycled; 0 is never
    rewards: tuple[float, float] = (-2.0, 2.0)
    decimals: int = 6  # with 0, rewards are of type int
    payouts: tuple[float, ...] = ()  # if any, half of the rewards are drawn from these
    zero_share: float = 0.0  # of the rewards; no other one is 0
    pays_at_end: bool = False
    model: Model | None = None  # replaces the script; planners read it as `P`
    real: bool = False  # let code that makes its own env keep it, and record that

    episodes: int = 12
    alpha: float = 0.5
    gamma: float = 0.9
    epsilon: float = 0.3
    n: int = 3
    threshold: float = 1e-9
    # Only some methods have these. None leaves the code its own.
    lam: float | None = None
    sigma: float | None = None
    kappa: float | None = None
    c: float | None = None
    planning_steps: int | None = None
    policy: Policy = ()  # the policy to follow, for code that takes one
    target_policy: Policy = ()  # the policy to evaluate, for code that takes two
    # Ask for constant α and ε by setting each floor that the code accepts to the starting value.
    steady: bool = False
    cap: int = CAP  # for code that takes a limit on an episode's steps
    runs: int = 1  # for code that takes a number of independent runs
    hastens: bool = False  # lower the code's large numbers, so that what happens late happens soon
    numpy_answers: bool = False  # rewards and flags are NumPy's scalars, as many envs give them
    shows_logs: bool = False  # report `Run.arrays`, `Run.logs` and `Run.repeated_copies`
    shows_coins: bool = False  # report `Run.coins`
    traces_backups: bool = False  # report each change to the weights, as `Run.traced`
    follows: str | None = None  # the name of the weights to report as `Run.weights`, or "" for all
    asks_aside: bool = False  # also read `Profile.policies_aside`, once it has trained
    second_call: bool = False  # after one with other rates, and with nothing restored in between
    lenient: bool = False  # one step after a termination repeats it, for no reward
    patience: float | None = None  # seconds of CPU time without progress, before it counts as hung

    def reward(self, rng: random.Random) -> float:
        if self.zero_share and rng.random() < self.zero_share:
            return 0.0 if self.decimals else 0
        if self.payouts and rng.random() < 0.5:
            return rng.choice(self.payouts)
        (low, high), scale = self.rewards, 10**self.decimals  # far faster than rounding to decimals
        units = round((low + (high - low) * rng.random()) * scale) or (1 if high > 0 else -1)
        return units / scale if self.decimals else units

    def length(self, episode: int) -> int:
        return self.lengths[episode % len(self.lengths)]

    @property
    def steps(self) -> int:
        """The budget for code that counts steps: what `episodes` scripted episodes take."""
        return sum(map(self.length, range(self.episodes)))


class Outcome(NamedTuple):
    state: int
    reward: float
    terminated: bool
    truncated: bool


class World:
    """Plays a probe. It stays live after a truncation, as gymnasium's TimeLimit does."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.episode = 0  # counts only episodes in which a step was taken
        self.elapsed = 0
        self.state = probe.live[0]
        self.running = False
        self._rng = random.Random(probe.seed)

    def reset(self) -> int:
        self.episode += self.elapsed > 0
        self.elapsed = 0
        self.running = True
        starts = self.probe.starts or self.probe.live
        self.state = starts[int(self._rng.random() * len(starts))]
        return self.state

    def step(self, action: int) -> Outcome:
        probe, draw = self.probe, self._rng.random
        self.elapsed += 1
        if probe.model is None:
            terminated = self.elapsed >= probe.length(self.episode)
            states = probe.terminal if terminated else probe.live
            self.state = states[int(draw() * len(states))]
            reward = probe.reward(self._rng) if terminated or not probe.pays_at_end else 0.0
        else:
            row = probe.model[self.state][action]
            ((_, self.state, reward, terminated),) = self._rng.choices(row, [p for p, *_ in row])
        self.running = not terminated
        limit = probe.truncate_at[self.episode % len(probe.truncate_at)]
        return Outcome(self.state, reward, terminated, 0 < limit <= self.elapsed)
