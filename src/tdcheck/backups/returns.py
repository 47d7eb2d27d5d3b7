"""Judges a learner whose targets span several steps: n-step and Monte Carlo, over features."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise, product

from tdcheck.backups import errors, traces
from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.vectors import is_near
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup
from tdcheck.model.own_run import Stream
from tdcheck.reference.rules import n_step_return, td_target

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
    heard = [
        (played, rewards)
        for stream in streams
        if (played := list(episodes(backups, stream, n)))
        for column, rewards in enumerate(stream.numbers)
        if column not in stream.flags and any(rewards)
    ]
    for fault, fits in (_WINDOWS if n else _RETURNS).items():
        for (played, rewards), gamma in product(heard, gammas):
            if all(fits(made, rewards[steps], gamma, n or 0) for made, steps in played):
                return _conclude(ruling, walk, fault, gamma, [made[-1] for made, _ in played])
    cause = f"its targets are not the returns of the rewards that were seen: {shown(backups[-1])}"
    return ruling.puzzle("update", cause)


def _conclude(ruling: Ruling, walk: Walk, fault: str, gamma: float, last: Sequence[Backup]) -> None:
    ruling.findings.inferred["gamma"] = round(gamma, 6)
    ruling.findings.inferred |= {"n": walk.lag} if ruling.memory == "window" else {}
    errors.meant_discount(ruling, walk, gamma)
    if fault:
        ruling.observe(fault, last[0], f"At an episode's last update {shown(last[0])}.")
    elif _stands_still(walk.backups, last):
        ruling.puzzle("update", "all the updates of an episode have the same features")
    elif all(backup.ahead for backup in last):
        ruling.wishes.append("longer")
        ruling.miss("terminal", "no episode reached a terminal state")
    else:
        ruling.findings.settle("terminal")


def _stands_still(backups: Sequence[Backup], last: Sequence[Backup]) -> bool:
    moves = sum(a.features != b.features for a, b in pairwise(backups))
    return moves <= len(last) < len(backups) / 3


def episodes(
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


Fits = Callable[[Sequence[Backup], Sequence[float], float, int], bool]


def _returns(rewards: Sequence[float], gamma: float) -> list[float]:
    """From the last step back."""
    return list(accumulate(reversed(rewards), lambda later, r: td_target(r, gamma, later)))


def _are_returns(made: Sequence[Backup], rewards: Sequence[float], gamma: float, n: int) -> bool:
    targets, returns = [backup.reward for backup in made], _returns(rewards, gamma)
    return any(all(map(is_near, targets, order)) for order in (returns, returns[::-1]))


def _are_windows(made: Sequence[Backup], rewards: Sequence[float], gamma: float, n: int) -> bool:
    for t, backup in enumerate(made):
        if not is_near(backup.reward, n_step_return(rewards[t : t + n], gamma, 0.0)):
            return False
        is_due = t + n < len(rewards) or len(made) < len(rewards)
        if (is_due and not backup.ahead) or (not is_due and backup.value_ahead):
            return False
    return True


# The right rule, and then each fault.
_RETURNS: dict[str, Fits] = {
    "": _are_returns,
    "rewards-summed-forwards": lambda made, rewards, gamma, n: all(
        map(is_near, (backup.reward for backup in made), _returns(rewards[::-1], gamma))
    ),
}
_WINDOWS: dict[str, Fits] = {"": _are_windows}
