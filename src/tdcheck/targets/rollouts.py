"""Rollouts: what a perfect collector would know, and the ones that every check uses."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
# How a step ends: it goes on, terminates, meets a time limit, or does both at once.
GOES_ON, TERMINATES, TIMES_OUT, BOTH = ".", "x", "|", "*"
# They differ from each other and from 1, so that no threshold can stand in for another.
RHO_MAX, C_MAX = 1.5, 1.25


class States(NamedTuple):
    """What the networks say of some states. `values` is the mean of `q` under `policy`."""

    values: Numbers
    q: Numbers
    online_q: Numbers
    policy: Numbers


class Rollout(NamedTuple):
    """Arrays over (step, env), from envs that reset within the step that ends an episode.

    `seen` has a row more than there are steps, as do `actions` and `behaviour`. Row t of
    `reached` is row t + 1 of `seen`, except where an episode ends: there it is the final state.
    """

    rewards: Numbers
    terminated: Flags
    truncated: Flags
    seen: States
    reached: States
    actions: NDArray[np.int64]
    behaviour: Numbers
    gamma: float
    lam: float
    n: int

    @property
    def dones(self) -> Flags:
        return self.terminated | self.truncated

    @property
    def values(self) -> Numbers:
        return self.seen.values[:-1]

    @property
    def next_values(self) -> Numbers:
        return self.reached.values

    @property
    def taken_q(self) -> Numbers:
        return self.taken(self.seen.q)[:-1]

    @property
    def ratios(self) -> Numbers:
        return (self.taken(self.seen.policy) / self.taken(self.behaviour))[:-1]

    def taken(self, rows: Numbers) -> Numbers:
        return np.take_along_axis(rows, self.actions[..., None], axis=-1)[..., 0]

    def part(self, steps: range, envs: slice) -> Rollout:
        rows, more = slice(steps.start, steps.stop), slice(steps.start, steps.stop + 1)
        return self._replace(
            rewards=self.rewards[rows, envs],
            terminated=self.terminated[rows, envs],
            truncated=self.truncated[rows, envs],
            seen=States(*(each[more, envs] for each in self.seen)),
            reached=States(*(each[rows, envs] for each in self.reached)),
            actions=self.actions[more, envs],
            behaviour=self.behaviour[more, envs],
        )


def _shuffled(row: Sequence[float], shape: tuple[int, ...], rng: np.random.Generator) -> Numbers:
    return rng.permuted(np.tile(row, (*shape, 1)), axis=-1)


def _states(values: ArrayLike, rng: np.random.Generator) -> States:
    means = np.array(values, float)
    policy = _shuffled((0.5, 0.25, 0.25), means.shape, rng)
    gaps = _shuffled((-2.0, 0.0, 4.0), means.shape, rng)
    q = means[..., None] + gaps - (policy * gaps).sum(axis=-1, keepdims=True)
    return States(
        means, q, means[..., None] + _shuffled((-1.0, 1.0, 2.0), means.shape, rng), policy
    )


def assemble(
    endings: Sequence[str],
    rewards: ArrayLike,
    values: ArrayLike,
    final_values: ArrayLike,
    rng: np.random.Generator,
    **settings: Any,
) -> Rollout:
    """`endings` has a string for each env. `rng` supplies action values, policies and actions."""
    codes = np.array([list(env) for env in endings]).T
    seen, reached = _states(values, rng), _states(final_values, rng)
    for following, final in zip(seen, reached, strict=True):
        final[codes == GOES_ON] = following[1:][codes == GOES_ON]
    return Rollout(
        np.array(rewards, float),
        np.isin(codes, (TERMINATES, BOTH)),
        np.isin(codes, (TIMES_OUT, BOTH)),
        seen,
        reached,
        rng.integers(3, size=seen.values.shape),
        _shuffled((0.125, 0.25, 0.625), seen.values.shape, rng),
        **settings,
    )


class Scope(NamedTuple):
    """The rollouts that a function is told enough about to get right."""

    endings: str = GOES_ON + TERMINATES + TIMES_OUT + BOTH
    last: Literal[".", "x", ""] = ""  # how the last step must end, if it is not told

    def narrowed(self, endings: str) -> str:
        kept = "".join(code if code in self.endings else GOES_ON for code in endings)
        return kept[:-1] + (self.last or kept[-1])

    def holds(self, rollout: Rollout) -> bool:
        """For a part of a rollout that it holds, where only the last step can be amiss."""
        last = rollout.terminated[-1] if self.last == TERMINATES else ~rollout.dones[-1]
        return not self.last or bool(last.all())


# Each adds one kind of step, so the first that goes wrong says where a fault lies.
_DESIGNS = (
    ("......", "......"),
    ("..x..x", "x...x."),
    (".xx...", "...x.."),
    ("..|..|", "|...|."),
    (".x|...", "|x.||x"),
    ("..*...", ".*...*"),
)


def designed(scope: Scope, seed: int) -> list[Rollout]:
    """They have one shape, which JAX compiles once. Rewards survive clipping to ±1."""
    rng = np.random.default_rng(seed)
    designs = dict.fromkeys(tuple(map(scope.narrowed, design)) for design in _DESIGNS)
    shape = len(_DESIGNS[0][0]), len(_DESIGNS[0])

    def away_from_zero(rows: int, most: float) -> Numbers:
        size = rows, shape[1]
        return np.asarray(rng.uniform(0.2, 1, size) * rng.choice((-most, most), size)).round(2)

    return [
        assemble(
            design,
            away_from_zero(shape[0], 1),
            away_from_zero(shape[0] + 1, 4),
            away_from_zero(shape[0], 4),
            rng,
            gamma=round(rng.uniform(0.8, 0.92), 2),
            lam=round(rng.uniform(0.56, 0.72), 2),
            n=3 + index % 2,
        )
        for index, design in enumerate([*designs, next(iter(designs))])
    ]


def long(scope: Scope, seed: int, steps: int = 48) -> Rollout:
    """One episode, on which distant rewards still count."""
    rng = np.random.default_rng(seed)
    numbers = rng.uniform(-1, 1, (3, steps + 1, 2)).round(2)
    endings = [scope.narrowed(GOES_ON * steps)] * 2
    settings = {"gamma": 0.99, "lam": 0.97, "n": 5}
    return assemble(endings, numbers[0, 1:], numbers[1], numbers[2, 1:], rng, **settings)


def smallest_first(scope: Scope, envs: int) -> Iterator[Rollout]:
    """Every way for up to three steps to end, with numbers that can be followed by hand."""
    for steps, seed in itertools.product((1, 2, 3), range(3)):
        ways = map("".join, itertools.product(scope.endings, repeat=steps))
        for endings in dict.fromkeys(map(scope.narrowed, ways)):
            offsets = 10.0 * np.arange(envs)
            yield assemble(
                [endings] * envs,
                np.tile(np.array([1, -1, 0.5])[:steps, None], envs),
                np.array([2, 5, 3, 8])[: steps + 1, None] + offsets,
                np.array([7, 4, 6])[:steps, None] + offsets,
                np.random.default_rng(seed),
                gamma=0.9,
                lam=0.8,
                n=2,
            )
