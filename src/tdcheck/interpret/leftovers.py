"""What right sweeps leave behind may still be wrong: a state left out, or the policy."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tdcheck.interpret.account import Account
from tdcheck.interpret.bellman import alternatives, is_among_backups, mass, value
from tdcheck.interpret.moves import is_close, share
from tdcheck.model.own_run import Term, Write

Outcomes = frozenset[tuple[tuple[int, ...], float]]  # the chance of each next state
_SAMPLE = 20


def check(account: Account, last: Sequence[Write], slack: float) -> None:
    """Its author may mean any of these, so they are warnings."""
    _check_states(account, last)
    track = account.track
    is_optimal = any(term.options for write in last for term in write.terms)
    if not (is_optimal and track.is_whole) or account.findings.warnings:
        return
    for path, place in track.choosers.items():
        choices = [each for each in track.choices if each.path == path and is_among_backups(each)]
        is_apart = path not in track.sweeping and len(choices) > len(last) / 2
        if is_apart and (why := _flaw(choices, last, slack, is_outrun=path in track.outrun)):
            account.findings.warn(
                "policy-not-greedy", f"chooses actions at line {place.line} {why}"
            )


def _check_states(account: Account, last: Sequence[Write]) -> None:
    entries, live = account.track.entries, account.track.live_states
    swept = {write.cell for write in last}
    terms = (term for write in last for backup in alternatives(write.terms) for term in backup)
    read = {cell for term in terms if term.weight for cell in term.cells}
    if missed := sorted(cell for cell in read - swept if entries[cell].key in live):
        seen = f"In its own run, its sweeps read {account.label(missed[0])} and never wrote it."
        account.findings.warn("state-not-swept", evidence=[seen, "By its model, steps lead on."])


def _flaw(choices: Sequence[Term], last: Sequence[Write], slack: float, *, is_outrun: bool) -> str:
    table = {write.cell: write.new for write in last}
    states = {_actions(alternatives(write.terms)) for write in last} - {frozenset()}
    unlike = [own for own in (_actions(choice.options) for choice in choices) if own not in states]
    compared = [option for choice in choices for option in choice.options]
    # It may choose among more actions than it backs up, or fewer.
    strange = (not any(own <= each or own >= each for each in states) for own in unlike[:_SAMPLE])
    if len(unlike) > len(choices) / 3 and share(strange) > 0.5:
        return "by other outcomes or probabilities than its backups have"
    if any(abs(value(option, table) - value(option, {})) > slack for option in compared):
        return "by other values than its last ones"
    picks = {term.pick for write in last for term in write.terms if term.options}
    if picks == {"max"} and {choice.pick for choice in choices} == {"min"}:
        return "by the lowest of its backups, whose highest it keeps"
    if picks == {"max"} and is_outrun:
        return "by comparing them with one that a better one has already beaten"
    if picks == {"max"} and (loss := _loss(choices, last, table)) > slack:
        return f"by other sums than its backups, and so picks one that is worth {loss:.3g} less"
    return ""


def _loss(choices: Sequence[Term], last: Sequence[Write], table: Mapping[int, float]) -> float:
    """Of its picks, by the backups of a state whose actions have the same outcomes."""
    worths: defaultdict[frozenset[Outcomes], list[dict[Outcomes, float]]] = defaultdict(list)
    for write in last:
        backups = sorted(alternatives(write.terms), key=lambda backup: value(backup, table))
        worths[_actions(backups)].append({_outcomes(each): value(each, table) for each in backups})
    losses = [0.0]
    for choice in choices:
        best = max(value(option, table) for option in choice.options)
        picked = [_outcomes(each) for each in choice.options if is_close(value(each, table), best)]
        lost = [
            max(worth.values()) - max(worth.get(each, math.inf) for each in picked)
            for worth in worths[_actions(choice.options)]
        ]
        losses.append(min(lost, default=0.0))
    return max(losses)


def _actions(backups: Iterable[Sequence[Term]]) -> frozenset[Outcomes]:
    return frozenset(_outcomes(backup) for backup in backups if mass(backup))


def _outcomes(backup: Iterable[Term]) -> Outcomes:
    chances: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for term in backup:
        if term.cells and term.weight:
            chances[term.cells] += term.weight
    return frozenset((cells, round(p / sum(chances.values()), 4)) for cells, p in chances.items())
