"""Hypothesis strategies for tabular reinforcement learning, for your own tests as well as ours."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from tdcheck.checks import space
from tdcheck.oracles import MDP
from tdcheck.reference.episodes import Step
from tdcheck.reference.schedules import Table

__all__ = [
    "alphas",
    "batches",
    "episodes",
    "epsilons",
    "gammas",
    "mdps",
    "policies",
    "probe_fields",
    "rewards",
    "seeds",
    "value_tables",
]


def _thousandths(low: float, high: float) -> st.SearchStrategy[float]:
    """These read well in a failure, and have none of the subnormals that only test rounding."""
    if not low <= high:
        raise InvalidArgument(f"the lower bound {low} is above the upper bound {high}")
    counts = st.integers(int(np.floor(low * 1000)), int(np.ceil(high * 1000)))
    return counts.map(lambda count: float(min(max(count / 1000, low), high)))


def _fractions(low: float, high: float) -> st.SearchStrategy[float]:
    if low < 0 or high > 1:
        raise InvalidArgument(f"the bounds {low} and {high} must lie from 0 to 1")
    # Measured down from the top, so that a failure does not shrink toward doing nothing.
    gaps = _thousandths(0, high - low)
    return gaps.map(lambda gap: float(min(max(round(high - gap, 12), low), high)))


def _sizes(name: str, low: int, high: int) -> st.SearchStrategy[int]:
    if not 1 <= low <= high:
        raise InvalidArgument(f"need 1 ≤ min_{name} ≤ max_{name}, not {low} and {high}")
    return st.integers(low, high)


def _exactly(count: int, elements: st.SearchStrategy[Any]) -> st.SearchStrategy[list[Any]]:
    return st.lists(elements, min_size=count, max_size=count)


def rewards(*, min_value: float = -2.0, max_value: float = 2.0) -> st.SearchStrategy[float]:
    return _thousandths(min_value, max_value)


def alphas(*, min_value: float = 0.01, max_value: float = 1.0) -> st.SearchStrategy[float]:
    return _fractions(min_value, max_value)


def gammas(*, min_value: float = 0.0, max_value: float = 0.95) -> st.SearchStrategy[float]:
    """Below 1 by default, since many faults vanish at γ = 1."""
    return _fractions(min_value, max_value)


def epsilons(*, min_value: float = 0.0, max_value: float = 1.0) -> st.SearchStrategy[float]:
    return _thousandths(max(min_value, 0), min(max_value, 1))


def seeds() -> st.SearchStrategy[int]:
    return st.integers(0, 2**32 - 1)


def value_tables(
    *shape: int, min_value: float = -5.0, max_value: float = 5.0
) -> st.SearchStrategy[Table]:
    """V for `value_tables(states)`, and Q for `value_tables(states, actions)`."""
    values = _exactly(int(np.prod(shape)), _thousandths(min_value, max_value))
    return values.map(lambda flat: np.reshape(flat, shape))


@st.composite
def policies(draw: st.DrawFn, n_states: int, n_actions: int, *, soft: bool = False) -> Table:
    """Probabilities [state, action]. A soft policy gives every action some."""
    weights = np.reshape(
        draw(_exactly(n_states * n_actions, st.integers(int(soft), 4))), (n_states, n_actions)
    )
    weights[weights.sum(axis=1) == 0, 0] = 1
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@st.composite
def mdps(
    draw: st.DrawFn,
    *,
    min_states: int = 1,
    max_states: int = 4,
    min_actions: int = 1,
    max_actions: int = 3,
    min_termination: float = 0.1,
    max_termination: float = 0.6,
    rewards: st.SearchStrategy[float] = rewards(),  # noqa: B008
) -> MDP:
    """MDPs that start anywhere, with self-loops, and with a reward on every outcome.

    Each action leads on to one or two states, or ends the episode with a chance between the
    termination bounds. So every policy terminates if the lower is above 0, and none does if the
    upper is 0. An ending names a live state, as on Blackjack, which shows up a missing mask.
    """
    n_states = draw(_sizes("states", min_states, max_states))
    n_actions = draw(_sizes("actions", min_actions, max_actions))
    if min_termination < 0 or max_termination > 1:
        raise InvalidArgument("the termination bounds must lie from 0 to 1")
    endings = _thousandths(min_termination, max_termination)
    arrivals = st.tuples(st.integers(0, n_states - 1), rewards)

    def outcomes() -> list[tuple[float, int, float, bool]]:
        ending, share = draw(endings), 1 - draw(st.integers(0, 3)) / 4
        chances = (ending, True), ((1 - ending) * share, False), ((1 - ending) * (1 - share), False)
        return [(chance, *draw(arrivals), ends) for chance, ends in chances if chance > 0]

    table = [[outcomes() for _ in range(n_actions)] for _ in range(n_states)]
    return MDP.from_table(table, np.full(n_states, 1 / n_states))


@st.composite
def episodes(
    draw: st.DrawFn,
    n_states: int,
    n_actions: int = 1,
    *,
    min_steps: int = 1,
    max_steps: int = 8,
    allow_truncated: bool = False,
    rewards: st.SearchStrategy[float] = rewards(),  # noqa: B008
) -> list[Step]:
    """Chains of (state, action, reward, next_state, terminated) steps."""
    _sizes("steps", min_steps, max_steps)
    states = st.integers(0, n_states - 1)
    state = draw(states)
    move = st.tuples(st.integers(0, n_actions - 1), rewards, states)
    steps = []
    for action, reward, next_state in draw(st.lists(move, min_size=min_steps, max_size=max_steps)):
        steps.append(Step(state, action, reward, next_state, False))
        state = next_state
    truncated = allow_truncated and draw(st.booleans())
    return [*steps[:-1], steps[-1]._replace(terminated=not truncated)]


def batches(
    n_states: int,
    n_actions: int = 1,
    *,
    min_episodes: int = 1,
    max_episodes: int = 5,
    **options: Any,
) -> st.SearchStrategy[list[list[Step]]]:
    """Lists of `episodes(n_states, n_actions, **options)`."""
    each = episodes(n_states, n_actions, **options)
    return st.lists(each, min_size=min_episodes, max_size=max_episodes)


@st.composite
def probe_fields(
    draw: st.DrawFn,
    *,
    spans: Mapping[str, tuple[float, float]] = space.SPANS,
    edges: Iterable[space.Edge] = space.EDGES,
) -> dict[str, Any]:
    """The fields of a probe: in each dimension, an ordinary value or one of its edges."""
    lengths = st.lists(st.integers(*space.ORDINARY_LENGTHS), min_size=1, max_size=6)
    fields: dict[str, Any] = {"seed": draw(st.integers(0, 2**31)), "lengths": tuple(draw(lengths))}
    for name, (low, high) in spans.items():
        whole = isinstance(low, int)
        fields[name] = draw(st.integers(int(low), int(high)) if whole else _fractions(low, high))
    dimensions: dict[str, list[space.Edge]] = {}
    for edge in edges:
        dimensions.setdefault(edge.dimension, []).append(edge)
    for ends in dimensions.values():
        # Long runs cost the most, so they are drawn the least.
        ordinary: list[space.Edge | None] = [None] * (20 if ends[0].needs_episodes else len(ends))
        if chosen := draw(st.sampled_from([*ordinary, *ends])):
            fields |= chosen.fields
    return fields
