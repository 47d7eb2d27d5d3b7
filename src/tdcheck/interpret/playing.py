"""The actions of Monte Carlo control. Its policy may be fixed or lag behind, so these only warn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tdcheck.interpret.account import Account
from tdcheck.interpret.choices import Choice, tally
from tdcheck.interpret.episodes import exact_spans
from tdcheck.interpret.listing import Listing
from tdcheck.interpret.moves import share
from tdcheck.model.own_run import OwnRun, Stream

_MANY = 200  # episodes, or choices
_FEW_ACTIONS = 8  # more columns may be a part of the state


def check(account: Account, listing: Listing) -> None:
    writes, entries = account.track.writes, account.track.entries
    played = {entries[write.cell].column for write in writes}
    is_looking = any(write.looked for write in writes)
    is_control = listing.per_action and is_looking and len(played) <= _FEW_ACTIONS
    pairs = pairwise(listing.episodes)
    if is_control and all(a.moves and a.moves[-1].write.time < b.start for a, b in pairs):
        _check_choices(account, list(_choices(listing)))
    if is_control or len(played) == 1:
        _check_starts(account, listing)


def check_against_run(account: Account, listing: Listing, run: OwnRun) -> None:
    """What it gave its env, and what it made its last policy of."""
    if not listing.per_action:
        return
    for stream in (each for each in run.streams if each.given and not each.is_appended):
        _check_first_actions(account, listing, stream)
    keys = {entry.key for entry in account.track.entries}
    for other in (each for each in run.tracks if each is not account.track):
        is_summed = all([t.weight for t in w.terms if t.cells] in ([], [1]) for w in other.writes)
        is_count = all(write.new == write.old + 1 for write in other.writes)
        is_alike = share(entry.key in keys for entry in other.entries) > 0.5
        if other.ranked_at and is_summed and is_alike and not is_count:
            why = "by the sums of their returns, not the means"
            message = f"chooses actions at line {other.ranked_at.line} {why}"
            account.findings.warn("policy-not-greedy", message)


def _check_first_actions(account: Account, listing: Listing, answers: Stream) -> None:
    """A call that gets each later action as listed takes actions, and adds no noise to them."""
    first: list[bool] = []
    later: list[bool] = []
    for episode, span in zip(
        listing.episodes, exact_spans(listing.episodes, answers), strict=False
    ):
        for step, call in zip(episode.steps, span, strict=True):
            if (key := listing.keys[step]) and call < len(answers.given):
                (later if call > span.start else first).append(key[-1] == answers.given[call])
    if len(later) >= _MANY and all(later) and share(first) < 0.9:
        where = f"at the start of {first.count(False)} of {len(first)} episodes"
        message = f"credited another action than it gave its env {where}"
        account.findings.warn("plays-other-action", message)


def _choices(listing: Listing) -> Iterator[Choice]:
    """An episode's first write to a row finds it as it was played, among the actions tried."""
    tried: defaultdict[int, set[int]] = defaultdict(set)
    for index, episode in enumerate(listing.episodes):
        firsts = {move.entry.row: move for move in reversed(episode.moves)}
        moves = {move.entry.key: move for move in episode.moves}
        for move in filter(None, (moves.get(listing.keys[step]) for step in episode.steps)):
            row, known = firsts[move.entry.row].row, tried[move.entry.row]
            if move.entry.column in known:
                yield Choice(index, move, {column: row[column] for column in known & {*row}})
        for move in episode.moves:
            tried[move.entry.row].add(move.entry.column)


def _check_choices(account: Account, choices: list[Choice]) -> None:
    best, worst = tally(choices, max), tally(choices, min)
    explored = [each for each in choices if not each.takes(max)]
    taken = {each.move.entry.column for each in explored}
    passed_over = [
        column
        for each in explored
        for column, value in each.row.items()
        if column not in taken and value < max(each.row.values())
    ]
    if worst.trials >= _MANY and worst.rate > 2 * best.rate:
        message = f"plays its worst action at {worst} of its choices, which is right only for costs"
        account.findings.warn("minimises", message)
    elif len(passed_over) >= _MANY / 2:
        entry = next(e for e in account.track.entries if e.column == passed_over[0])
        message = f"never explores with the action of entry [{entry.label}]"
        account.findings.warn("other-exploration", message)


def _check_starts(account: Account, listing: Listing) -> None:
    """However it explores, an action that its first states have is at times their first."""
    entries = account.track.entries
    firsts = [listing.keys[each.steps[0]] for each in listing.episodes if each.steps]
    keys = set(firsts)
    started = [entry for entry in entries if entry.key in keys]
    rows, columns = {entry.row for entry in started}, {entry.column for entry in started}
    unstarted = [entry for entry in entries if entry.row in rows and entry.column not in columns]
    if len(firsts) >= _MANY and len(unstarted) > 1:
        action = f"the action of entry [{unstarted[0].label}]"
        message = f"started none of {len(firsts)} episodes with {action}"
        account.findings.warn("other-exploration", message)
