"""What a run on a made-up world can show: the learner's rule, and nothing of its author's world."""

from __future__ import annotations

from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import read_moves
from tdcheck.model.own_run import Invention, OwnRun

# These are in the weights of a write, whichever states and rewards it was given.
OF_THE_FORMULA = {
    *("old-value-not-subtracted", "old-value-subtracted-twice", "old-value-added-twice"),
    *("old-value-dropped", "error-sign", "alpha-misplaced", "parentheses-misplaced"),
    *("gamma-misplaced", "gamma-not-multiplied", "gamma-missing", "first-update-reward-only"),
    *("alpha-gamma-swapped", "terminal-error-incomplete", "argmax-for-max"),
}
OF_THE_ACTIONS = {"next-action-redrawn"}


def holds_on_any_world(account: Account, run: OwnRun, made_up: Invention) -> bool:
    """Whether its verdict would stand on the world that it was written for."""
    if made_up.has_computed or account.track.sweeps or not account.is_decided:
        return False
    if faults := {fault.id for fault in account.findings.faults}:
        return faults <= (OF_THE_FORMULA | (set() if made_up.has_improvised else OF_THE_ACTIONS))
    # Bins and features may give a terminal state the row of one that goes on.
    is_unmasked = any(each.id == "no-terminal-mask" for each in account.findings.warnings)
    moves = read_moves(account.track)
    has_ends = account.findings.statuses.get("terminal") == "pass"
    is_unmasked |= has_ends and all(move.looks_ahead for move in moves if move.olds)
    return not ((is_unmasked and made_up.was_measured) or (run.mishap and run.mishap.within))
