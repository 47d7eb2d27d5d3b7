"""Judges a learner whose targets span several steps: n-step and Monte Carlo, over features."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from tdcheck.backups import errors, traces
from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.vectors import is_near
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup
from tdcheck.model.own_run import Stream
from tdcheck.reference.rules import n_step_return

_LONGEST_LAG = 32


def lagged(backups: Sequence[Backup]) -> Walk | None:
    for lag in range(2, _LONGEST_LAG + 1):
        if Walk(backups[: 60 + lag], lag=lag).strength > 0.95:
            return Walk(backups, lag=lag)
    return None


def check_window(ruling: Ruling, walk: Walk, streams: Sequence[Stream]) -> None:
    ruling.memory = "window"
    if discount := errors.identify(ruling, walk):
        _check(ruling, walk, streams, [discount ** (1 / walk.lag)])


def check_episodes(ruling: Ruling, walk: Walk, streams: Sequence[Stream]) -> None:
    ruling.memory, ruling.target = "episode", "played" if walk.controls else "state"
    held = [value for value in ruling.ledger.held.values() if 0 < value < 1]
    _check(ruling, walk, streams, [1.0, *dict.fromkeys(held)])


def _check(ruling: Ruling, walk: Walk, streams: Sequence[Stream], gammas: Sequence[float]) -> None:
    backups = walk.backups
    alphas = traces.step_sizes(backups)
    if not alphas or any(backup.remainder or backup.is_obscure for backup in backups):
        return ruling.puzzle("update", "its updates are not along its features")
    traces.check_step_sizes(ruling, walk, alphas)
    n = walk.lag if ruling.memory == "window" else None
    for stream in streams:
        episodes = list(_episodes(backups, stream, n))
        for rewards in stream.numbers if episodes else ():
            for gamma in gammas:
                if all(_fits(made, rewards[steps], gamma, n) for made, steps in episodes):
                    ruling.findings.inferred |= {"gamma": round(gamma, 6)} | ({"n": n} if n else {})
                    if all(made[-1].ahead for made, _ in episodes):
                        ruling.wishes.append("longer")
                        return ruling.miss("terminal", "no episode reached a terminal state")
                    return ruling.findings.settle("terminal")
    cause = f"its targets are not the returns of the rewards that were seen: {shown(backups[-1])}"
    return ruling.puzzle("update", cause)


def _episodes(
    backups: Sequence[Backup], stream: Stream, n: int | None
) -> Iterator[tuple[Sequence[Backup], slice]]:
    """An episode is over when there has been a backup for each step. The last may be cut short."""
    answered = [bisect_right(stream.times, backup.time) for backup in backups]
    first = 0
    start = earlier = max(0, answered[0] - (n or answered.count(answered[0])))
    for t, count in enumerate(answered):
        if count == earlier + t + 1 and count < len(stream.times):
            yield backups[first : t + 1], slice(start, count)
            first, start = t + 1, count
    if n and not first and answered[0] < answered[-1]:
        yield backups[: answered.index(answered[-1])], slice(start, answered[-1])


def _fits(made: Sequence[Backup], rewards: Sequence[float], gamma: float, n: int | None) -> bool:
    if n is None:
        returns = [0.0]
        for reward in reversed(rewards):
            returns.append(n_step_return([reward], gamma, returns[-1]))
        targets = [backup.reward for backup in made]
        return any(all(map(is_near, targets, order)) for order in (returns[1:], returns[:0:-1]))
    for t, backup in enumerate(made):
        if not is_near(backup.reward, n_step_return(rewards[t : t + n], gamma, 0.0)):
            return False
        is_due = t + n < len(rewards) or len(made) < len(rewards)
        if (is_due and not backup.ahead) or (not is_due and backup.value_ahead):
            return False
    return True
