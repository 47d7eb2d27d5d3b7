"""n-step updates: each must hold the discounted sum of the latest rewards that the program got."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, is_close
from tdcheck.model.own_run import Stream
from tdcheck.reference.rules import n_step_return


def check(account: Account, chain: StepChain, streams: Iterable[Stream]) -> None:
    moves = [move for move in chain.moves if move.is_telling]
    gamma = min(move.gamma for move, _ in chain.pairs if move.is_complete) ** (1 / chain.lag)
    account.findings.inferred |= {"gamma": round(gamma, 6), "n": chain.lag}
    fits = (
        sizes
        for stream in streams
        for column in stream.numbers
        if not math.isnan(column[-1])
        if (sizes := list(_sizes(moves, stream.times, column, gamma, chain.lag))) and all(sizes)
    )
    if not (sizes := next(fits, [])):
        return account.puzzle(
            "update", f"its targets are not sums of {chain.lag} rewards that it got"
        )
    ends = [
        i for i, move in enumerate(moves[:-1]) if not move.looks_ahead or chain.is_dead_end(move)
    ]
    # The updates that are pending when an episode ends may be made in any order.
    tails = [[i for _, i in run] for _, run in groupby(enumerate(ends), key=lambda p: p[1] - p[0])]
    if any(moves[i].next_value for i in ends) and not all(len(m.reached) == 1 for m in moves):
        account.puzzle("terminal", "it reads values of states that it never learns about")
    elif not tails:
        account.miss("terminal", "no episode ended", "longer")
    elif not all(any(1 in sizes[i] for i in tail) for tail in tails[:-1] or tails):
        account.puzzle("terminal", "the last steps of an episode were not all learned from")
    else:
        account.findings.settle("terminal")
    return None


def _sizes(
    moves: Sequence[Move], times: Sequence[int], rewards: Sequence[float], gamma: float, n: int
) -> Iterator[set[int]]:
    """For each move, how many of the latest rewards its target may hold. Stops at one with none."""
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
