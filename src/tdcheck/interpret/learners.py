"""From an own run to an account of each learner in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tdcheck.interpret import returns, sampled, sweeps
from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import read_moves
from tdcheck.model.own_run import Errand, OwnRun, Track


def accounts(
    run: OwnRun, errand: Errand, claim: Callable[[Track], str | None]
) -> Iterator[Account]:
    """A track that is no learner, such as a log of scores, gets none."""
    for track in run.tracks:
        account = Account(track)
        if sweeps.is_planner(track):
            sweeps.interpret(account, claim(track))
        elif sampled.is_sampled(moves := read_moves(track)):
            sampled.interpret(account, moves, run, errand)
        elif not (returns.is_averaging(moves) and returns.interpret(account, moves, run.streams)):
            continue
        account.findings.settle("update")
        yield account
