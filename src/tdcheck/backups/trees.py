"""Judges n-step tree backup, whose target holds the actions not taken at each step on the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tdcheck.backups import returns, traces
from tdcheck.backups.errors import FEWEST
from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.vectors import is_near
from tdcheck.backups.walk import Walk
from tdcheck.interpret.moves import share
from tdcheck.model.backups import Backup, Sparse
from tdcheck.model.own_run import Stream
from tdcheck.reference.rules import td_target, tree_backup_value

_LONGEST_WINDOW = 16


def branches(backups: Sequence[Backup]) -> bool:
    """Whether its targets read several entries in each of several rows."""
    row_of = {cell: min(backup.row) for backup in backups for cell in backup.row}
    spread = (len({row_of[c] for c in backup.ahead if c in row_of}) for backup in backups)
    return share(rows > 1 for rows in spread) > 0.05


def check(ruling: Ruling, streams: Sequence[Stream]) -> None:
    backups = ruling.ledger.backups
    ruling.memory, ruling.target = "tree", "expected"
    alphas = traces.step_sizes(backups)
    if not alphas or any(backup.remainder or backup.is_obscure for backup in backups):
        return ruling.puzzle("update", "it does not move the entry that it read toward a target")
    traces.check_step_sizes(ruling, Walk(backups), alphas)
    gammas = [1.0, *{value for value in ruling.ledger.held.values() if 0 < value < 1}]
    is_blank = not any(backups[0].row.values())  # so a terminal state's row may be read
    for n, windows in _readings(backups, streams):
        for gamma in gammas:
            if all(_is_tree(window, rewards, n, gamma, is_blank) for window, rewards in windows):
                ruling.findings.inferred |= {"gamma": gamma, "n": n}
                if any(len(window) <= n for window, _ in windows):
                    return ruling.findings.settle("terminal")
                return ruling.miss("terminal", "no episode reached a terminal state")
    return ruling.puzzle("update", f"its targets are not tree backups: {shown(backups[-1])}")


Window = tuple[Sequence[Backup], Sequence[float]]  # a backup and the next n, with their rewards


def _readings(
    backups: Sequence[Backup], streams: Sequence[Stream]
) -> Iterator[tuple[int, list[Window]]]:
    """Only windows that meet no state twice show each step's weights apart."""
    for stream in streams:
        is_cut = stream.numbers[3] if stream.flags[:2] == [2, 3] else [0.0] * len(stream.times)
        for n in range(2, _LONGEST_WINDOW + 1):
            episodes = [e for e in returns.episodes(backups, stream, n) if not any(is_cut[e[1]])]
            for column, rewards in enumerate(stream.numbers):
                windows: list[Window] = [
                    (window, rewards[steps][t : t + n])
                    for made, steps in episodes
                    for t in range(len(made) - n * (len(made) < steps.stop - steps.start))
                    if _are_apart((window := made[t : t + n + 1])[1:])
                ]
                if column not in stream.flags and any(rewards) and len(windows) >= 3 * FEWEST:
                    yield n, windows


def _are_apart(backups: Sequence[Backup]) -> bool:
    return len({min(backup.row, default=0) for backup in backups}) == len(backups)


def _is_tree(
    window: Sequence[Backup], rewards: Sequence[float], n: int, gamma: float, is_blank: bool
) -> bool:
    """Reads π off the weights, from the root down, and then backs the rewards up with it."""
    first, reach, policies = window[0], gamma, list[Sparse]()
    for depth, later in enumerate(window[1:], 1):
        policy = {cell: first.ahead.get(cell, 0.0) / reach for cell in later.row}
        taken = min(later.features)
        if depth < n:
            if policy[taken]:
                return False
            policy[taken] = round(1 - sum(policy.values()), 9)
        if not _is_soft(policy):
            return False
        policies.append(policy)
        if not (reach := reach * gamma * policy[taken]):
            break
    total = 0.0
    for depth in reversed(range(min(len(rewards), len(policies) + 1))):
        if depth + 1 < len(rewards) and depth < len(policies):
            policy = policies[depth]
            taken = list(policy).index(min(window[depth + 1].features))
            total = tree_backup_value([*policy.values()], [0.0] * len(policy), taken, total)
        total = td_target(rewards[depth], gamma, total)
    seen = {cell for policy in policies for cell in policy}
    is_ended = len(window) <= n and is_blank
    return is_near(total, first.reward) and (is_ended or seen.issuperset(first.ahead))


def _is_soft(policy: Sparse) -> bool:
    return min(policy.values()) >= 0 and is_near(sum(policy.values()), 1)
