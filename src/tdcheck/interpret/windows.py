"""n-step updates: each must hold the discounted sum of the latest rewards that the program got."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from tdcheck.algorithms.n_step import N_STEP_SARSA
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.model.own_run import Stream
from tdcheck.reference.rules import n_step_return

FAULTS = {fault.id: fault for fault in N_STEP_SARSA.faults}
Rewards = tuple[Sequence[int], Sequence[float]]  # with their times
_SAMPLE = 150
_MANY_ENDS = 10


def check(account: Account, chain: StepChain, streams: Iterable[Stream]) -> None:
    moves = [move for move in chain.moves if move.is_telling]
    gamma = min(move.gamma for move, _ in chain.pairs if move.is_complete) ** (1 / chain.lag)
    account.findings.inferred |= {"gamma": round(gamma, 6), "n": chain.lag}
    columns = _columns(streams)
    fits = (list(_sizes(moves, rewards, gamma, chain.lag)) for rewards in columns)
    if not (sizes := next((each for each in fits if each and all(each)), [])):
        return _name(account, chain, columns)
    ends = [
        i for i, move in enumerate(moves[:-1]) if not move.looks_ahead or chain.is_dead_end(move)
    ]
    # The updates that are pending when an episode ends may be made in any order.
    runs = itertools.groupby(enumerate(ends), key=lambda pair: pair[1] - pair[0])
    tails = [[i for _, i in run] for _, run in runs]
    flushed = [any(1 in sizes[i] for i in tail) for tail in tails[:-1] or tails]
    if any(moves[i].next_value for i in ends) and not all(len(m.reached) == 1 for m in moves):
        account.puzzle("terminal", "it reads values of states that it never learns about")
    elif not tails:
        account.miss("terminal", "no episode ended", "longer")
    elif len(flushed) > 3 and not any(flushed):
        shown = f"In its own run, no update held only the last reward of {len(flushed)} episodes."
        account.observe(FAULTS["tail-not-flushed"], moves[ends[-1]].write, [shown])
    elif not all(flushed):
        seen = "the last steps of an episode were not all learned from"
        account.puzzle("terminal", seen, "drops the pending updates of some episodes")
    else:
        account.findings.settle("terminal")
    return None


def are_single_steps(account: Account, chain: StepChain, streams: Iterable[Stream]) -> bool:
    """Whether the updates in between are other players', and not a window's."""
    gamma = chain.pairs[0][0].gamma
    is_held = any(is_close(gamma, value) for value in account.track.held.values())
    last = {round(abs(m.reward), 6) for m in chain.moves if m.is_telling and not m.looks_ahead}
    is_discounted = any(round(gamma * reward, 6) in last for reward in last if reward)
    ordinary = {round(move.reward, 6) for move, _ in chain.pairs}
    moves = [move for move, _ in chain.pairs]
    is_latest = any(_fits(moves, paid, [1.0], gamma) for paid in _columns(streams))
    # A window's last updates come in a row, and those of players whose episodes end do not.
    alone = [b.looks_ahead for a, b in itertools.pairwise(chain.moves) if not a.looks_ahead]
    is_apart = len(alone) > _MANY_ENDS and share(alone) > 0.7
    is_single = ordinary <= {0.0} or is_latest or is_apart
    return is_held and gamma < 1 and not is_discounted and is_single


def _columns(streams: Iterable[Stream]) -> list[Rewards]:
    return [(s.times, c) for s in streams for c in s.numbers if not math.isnan(c[-1])]


def _sizes(moves: Sequence[Move], paid: Rewards, gamma: float, n: int) -> Iterator[set[int]]:
    """For each move, how many of the latest rewards its target may hold. Stops at one with none."""
    times, rewards = paid
    for move in moves:
        stop = bisect_left(times, move.write.time)
        sizes = {
            size
            for size in range(1, min(n, stop) + 1)
            if not move.looks_ahead or is_close(move.gamma, gamma**size, 1e-4)
            if is_close(move.reward, n_step_return(rewards[stop - size : stop], gamma, 0.0), 1e-4)
        }
        yield sizes
        if not sizes:
            return


def _faulty_weights(gamma: float, n: int) -> Iterator[tuple[str, list[float], float]]:
    """Those of the latest rewards, oldest first, and that of the next value."""
    right = [gamma**k for k in range(n)]
    for power in {0, 1, n - 1, n + 1} - {n}:
        yield "bootstrap-power", right, gamma**power
    yield "rewards-undiscounted", [1.0] * n, gamma**n
    yield "exponents-off-by-one", [gamma * weight for weight in right], gamma**n
    yield "exponents-off-by-one", [weight / gamma for weight in right], gamma**n
    yield "exponents-reversed", right[::-1], gamma**n
    yield "window-short", [*right[:-1], 0.0], gamma**n
    yield "window-shifted", [*right, 0.0], gamma**n
    yield "bootstrap-step", [*right, gamma**n], gamma ** (n + 1)


def _name(account: Account, chain: StepChain, columns: Sequence[Rewards]) -> None:
    """By the full windows, with a discount that the code holds."""
    full = [move for move, _ in chain.pairs if move.is_telling]
    full = [move for move in full if move.write.turn != chain.lag][:_SAMPLE]
    is_telling = sum(bool(move.reward) for move in full) > 20
    gammas = {value for value in account.track.held.values() if 0 < value < 1}
    for gamma, paid in itertools.product(sorted(gammas), columns if is_telling else ()):
        if _fits(full, paid, [gamma**k for k in range(chain.lag)], gamma**chain.lag):
            break
        for fault, weights, tail in _faulty_weights(gamma, chain.lag):
            if _fits(full, paid, weights, tail):
                shown = ", ".join(f"{weight:.4g}" for weight in weights)
                weighed = f"In its own run it weighed its latest rewards by {shown},"
                rest = f"and the value {chain.lag} steps on by {tail:.4g}, with γ = {gamma:g}."
                return account.observe(FAULTS[fault], full[-1].write, [weighed, rest])
    return account.puzzle("update", f"its targets are not sums of {chain.lag} rewards that it got")


def _fits(moves: Sequence[Move], paid: Rewards, weights: Sequence[float], tail: float) -> bool:
    times, rewards = paid
    for move in moves:
        stop = bisect_left(times, move.write.time)
        latest = rewards[max(0, stop - len(weights)) : stop]
        total = sum(weight * reward for weight, reward in zip(weights, latest, strict=False))
        if not (is_close(move.gamma, tail, 1e-4) and is_close(move.reward, total, 1e-4)):
            return False
    return True
