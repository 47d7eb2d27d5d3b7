"""Random models, for planners and for runs that are meant to converge."""

from __future__ import annotations

import random
from collections.abc import Callable
from itertools import pairwise

from tdcheck.model.probe import Model, Probe, Promise

LEAST_ENDING = 0.2 / 3.2  # the least probability with which an action ends the episode
Outcomes = tuple[tuple[float, int, float, bool], ...]
ANY_WORLD = Promise()


def random_model(
    rng: random.Random, shape: Probe, *, absorbing: bool = True, world: Promise = ANY_WORLD
) -> Model:
    """Every action may end the episode, so values are finite at γ = 1.

    Rows repeat next states with different rewards, as the slippery cliff's do. Unless
    `absorbing`, episodes end in states whose own rows go on, as the cliff's goal does.
    """

    def row(state: int) -> Outcomes:
        if state not in shape.live:
            return ((1.0, state, 0.0 if shape.decimals else 0, True),)
        onward = rng.choices(shape.live, k=2)
        end = rng.choice(shape.terminal if absorbing else shape.live)
        outcomes = [(onward[0], False), (onward[1], False), (end, True), (onward[0], False)]
        if not world.stochastic:
            # Ending, or moving to an earlier state, keeps values finite here too.
            earlier = [(other, False) for other in shape.live if other < state]
            outcomes = [rng.choice([(end, True), *earlier[-2:], *earlier[-2:]])]
        elif not world.repeats_outcomes:
            outcomes = list((dict(outcomes) | {end: True}).items())
        weights = [rng.uniform(0.2, 0.5) if ends else rng.uniform(0.3, 1) for _, ends in outcomes]
        return tuple(
            (weight / sum(weights), following, shape.reward(rng), ends)
            for weight, (following, ends) in zip(weights, outcomes, strict=True)
        )

    return tuple(tuple(row(s) for _ in range(shape.n_actions)) for s in range(shape.n_states))


def corridor(
    shape: Probe, *, stay: float = 0.0, slip: float = 0.0, parts: int = 1, blank: bool = False
) -> Model:
    """States in a row, of which only the last pays, and ends the episode whatever the action.

    Each action moves on, or with about the chance `stay` does not, or with the chance `slip`
    ends at once, and pays far more. Each outcome is listed as so many equal `parts`,
    after one of no chance if `blank`.
    """
    pay, end = max(shape.rewards, key=abs), shape.terminal[0]
    following = dict(pairwise(shape.live))

    def row(state: int, action: int) -> Outcomes:
        if state not in following:
            return ((1.0, end, pay / (1 + action), True),)
        moves = (1 - stay - slip) / (1 + bool(stay) * action / 4)
        outcomes = (
            (moves, following[state], 0.0, False),
            (1 - moves - slip, state, 0.0, False),
            (slip, end, 0.1 / (slip or 1) * pay, True),
        )
        listed = ((p / parts, to, r, ends) for p, to, r, ends in outcomes * parts if p > 1e-9)
        return (*[(0.0, state, 0.0, False)] * blank, *listed)

    return _model(shape, row)


def twins(shape: Probe, *, length: int = 12) -> Model:
    """Two rows of states, in each of which improvement spreads back by one state a round.

    Actions 1 and 2 leave or go on, the other way round in the second row, so that the changes of
    a round cancel in any sum or count. The rest leave for less.
    """
    pay, end, half = max(shape.rewards), shape.terminal[0], min(len(shape.live) // 2, length)
    first, second = shape.live[:half], shape.live[half : 2 * half]
    following = dict(pairwise(first)) | dict(pairwise(second))

    def row(state: int, action: int) -> Outcomes:
        leaves, goes = (2, 1) if state in second else (1, 2)
        if state not in (*first, *second):
            return ((1.0, end, 0.0, True),)
        if action == goes and state in following:
            return ((1.0, following[state], 0.0, False),)
        return ((1.0, end, pay * {leaves: 0.25, goes: 1.0}.get(action, 0.125), True),)

    return _model(shape, row)


def loops(shape: Probe, *, signs: tuple[float, ...]) -> Model:
    """One state for each sign keeps returning to itself, and pays that. All others end at once."""
    pay, end = max(map(abs, shape.rewards)), shape.terminal[0]
    paid = dict(zip(shape.live[len(shape.live) // 2 :], signs, strict=False))

    def row(state: int, action: int) -> Outcomes:
        if state not in paid:
            return ((1.0, end, 0.0, True),)
        return (0.98, state, pay * paid[state], False), (0.02, end, 0.0, True)

    return _model(shape, row)


def traps(shape: Probe) -> Model:
    """States that only look terminal: one pays for ever, and one ends by its first action."""
    pay, (trap, door, *_) = max(shape.rewards), (*shape.live, -1)

    def row(state: int, action: int) -> Outcomes:
        if state == trap:
            return ((1.0, state, pay, False),)
        return (
            ((1.0, state, 0.0, True),)
            if (state, action) == (door, 0)
            else ((1.0, trap, 0.0, False),)
        )

    return _model(shape, row)


def _model(shape: Probe, row: Callable[[int, int], Outcomes]) -> Model:
    """With these rows for the live states. The others absorb."""
    return tuple(
        tuple(
            row(s, a) if s in shape.live else ((1.0, s, 0.0, True),) for a in range(shape.n_actions)
        )
        for s in range(shape.n_states)
    )
