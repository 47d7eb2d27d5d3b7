"""Judges a learner whose every update is planned, as in prioritized sweeping.

No update is known to be of a real step, so each is looked up among the world's own answers.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from tdcheck.backups import endings, errors, traces
from tdcheck.backups.ruling import Ruling
from tdcheck.backups.vectors import is_near
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup, Ledger
from tdcheck.model.own_run import Stream

State = tuple[int, ...]


def judge(ledger: Ledger, streams: Sequence[Stream]) -> Ruling | None:
    """None unless it is right: a step that cannot be found may only be kept in another form."""
    backups, ruling = ledger.backups, Ruling(ledger, "queue", "best")
    gammas = [errors.discount(b, b.options, "best") or 0.0 for b in backups if b.ahead]
    alphas = traces.step_sizes(backups)
    if len(gammas) < 3 * errors.FEWEST or not (alphas and 0 < gammas[0] <= 1):
        return None
    if not all(is_near(gamma, gammas[0]) for gamma in gammas) or any(b.remainder for b in backups):
        return None
    walk = Walk(backups)
    is_heard = any(
        _were_taken(ledger, stream, state, reward)
        for stream in streams
        for state, reward in permutations(range(len(stream.numbers)), 2)
        if reward not in stream.flags
    )
    if not (is_heard and _spreads_backwards(ledger)):
        return None
    errors.check_form(ruling, walk)
    traces.check_step_sizes(ruling, walk, alphas)
    ruling.findings.inferred["gamma"] = round(errors.meant_discount(ruling, walk, gammas[0]), 6)
    is_dead_end = endings.dead_ends(ruling)
    last = [backup for backup in backups if not backup.ahead or is_dead_end(backup)]
    if not last or any(backup.value_ahead for backup in last):
        return None
    endings.check_terminal(ruling, last)
    return None if ruling.is_closed else ruling


def _states(ledger: Ledger, backup: Backup) -> tuple[State | None, State | None]:
    ahead = min((cell for option in backup.options for cell in option.features), default=-1)
    return ledger.states.get(min(backup.features, default=-1)), ledger.states.get(ahead)


def _were_taken(ledger: Ledger, stream: Stream, state: int, reward: int) -> bool:
    """Whether each backup is of a step before it. Where an episode started is not known."""
    reached, rewards = stream.symbols[state], stream.numbers[reward]
    learned = {_states(ledger, backup)[0] for backup in ledger.backups}
    steps: defaultdict[State | None, list[int]] = defaultdict(list)
    for i, each in enumerate(reached):
        steps[each].append(i)
        if each not in learned or any(stream.numbers[flag][i] for flag in stream.flags):
            steps[None].append(i)
    firsts = {0, *(i + 1 for i in steps[None])}
    for backup in ledger.backups:
        (left, ahead), now = _states(ledger, backup), bisect_right(stream.times, backup.time)
        if not any(
            is_near(rewards[i], backup.reward) and (i in firsts or reached[i - 1] == left)
            for i in steps[ahead]
            if i < now
        ):
            return False
    return True


def _spreads_backwards(ledger: Ledger) -> bool:
    """Whether its updates are all needed, and mostly follow those of the states that they reach."""
    updated: set[State | None] = set()
    following = 0
    for backup in ledger.backups:
        left, ahead = _states(ledger, backup)
        following += ahead in updated
        updated.add(left)
    idle = sum(not backup.error for backup in ledger.backups)
    return following > len(ledger.backups) / 2 > 2 * idle
