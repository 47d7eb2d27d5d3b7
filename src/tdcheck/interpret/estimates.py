"""Importance sampling of one state's value, as running means of ρ·G over a list of episodes."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from tdcheck.algorithms.off_policy import OFF_POLICY_MC
from tdcheck.interpret.account import Account
from tdcheck.interpret.listing import Key
from tdcheck.interpret.moves import is_close, share
from tdcheck.model.own_run import OwnRun, Stream, Write

Steps = list[tuple[Key, ...]]  # each is a state and then an action, or an action alone
_FEWEST = 10  # episodes that follow the target


def interpret(account: Account, run: OwnRun) -> bool:
    """False unless the numbers are returns times a power of one ratio, or times 0."""
    writes = account.track.writes
    is_ordinary = all(write.terms[0].weight == 1 for write in writes)
    for episodes, returns in itertools.product(_episodes(writes, run), _returns(writes, run)):
        weighted = list(_ratios(writes[1:], episodes, returns, is_ordinary))
        followed = [(steps, ratio) for steps, ratio in weighted if ratio]
        if len(followed) < _FEWEST or not all(steps and ratio > 0 for steps, ratio in followed):
            continue
        ratio = followed[0][1] ** (1 / len(followed[0][0]))
        if ratio != 1 and all(is_close(whole, ratio ** len(steps)) for steps, whole in followed):
            account.algorithm, account.vouches = OFF_POLICY_MC.name, False
            account.findings.note("ordinary" if is_ordinary else "weighted")
            _check_ratio(account, ratio, weighted, episodes)
            return True
    return False


def _between(writes: Sequence[Write], stream: Stream) -> list[range]:
    bounds = [bisect_left(stream.times, write.time) for write in writes]
    return list(itertools.starmap(range, itertools.pairwise(bounds)))


def _episodes(writes: Sequence[Write], run: OwnRun) -> Iterator[list[Steps]]:
    for stream in (stream for stream in run.streams if stream.is_appended):
        spans, items = _between(writes, stream), [*zip(*stream.symbols, strict=True)]
        if all(span and stream.positions[span[-1]] == len(span) - 1 for span in spans):
            yield [items[span.start : span.stop] for span in spans]


def _returns(writes: Sequence[Write], run: OwnRun) -> Iterator[list[float]]:
    """The numbers that a call answered each whole episode with."""
    for stream in (stream for stream in run.streams if not stream.is_appended):
        spans = _between(writes, stream)
        if all(len(span) == 1 for span in spans):
            yield from ([column[span.start] for span in spans] for column in stream.numbers)


def _ratios(
    writes: Sequence[Write], episodes: Sequence[Steps], returns: Sequence[float], is_ordinary: bool
) -> Iterator[tuple[Steps, float]]:
    """NaN where an addend is no multiple of its return. A return of 0 may hide its ratio."""
    for write, steps, total in zip(writes, episodes, returns, strict=True):
        weight, addend = write.terms[0].weight, write.terms[0].value
        if not is_ordinary:
            yield steps, weight if is_close(addend, weight * total) else math.nan
        elif total or addend:
            yield steps, addend / total if total else math.nan


def _check_ratio(
    account: Account, ratio: float, weighted: Sequence[tuple[Steps, float]], played: Sequence[Steps]
) -> None:
    """The target has one action in each state, and the behaviour takes it once in `ratio` times."""
    target = {step for steps, whole in weighted if whole for step in steps}
    states = {step[:-1] for step in target}
    taken = [step in target for steps in played for step in steps if step[:-1] in states]
    error = abs(share(taken) - 1 / ratio)
    if len(states) < len(target) or any(target >= {*s} for s, whole in weighted if not whole):
        account.puzzle("update", "the episodes that it gives weight to follow no one policy")
    elif error > 0.02 + 2 / math.sqrt(len(taken)):
        often = f"{share(taken):.0%} of its steps follow the target"
        account.puzzle("update", f"it weights each step by {ratio:.3g}, though {often}")
