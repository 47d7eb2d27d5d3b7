"""Which rulings on a made-up world would stand on the world that the code was written for."""

from __future__ import annotations

from tdcheck.algorithms.method_faults import BOUND_FAULTS, CUT_FAULTS, GRADIENT_FAULTS, TRACE_FAULTS
from tdcheck.algorithms.methods import FAULTS
from tdcheck.backups.hearing import Hearing
from tdcheck.interpret.invented import OF_THE_ACTIONS, OF_THE_FORMULA

_OF_THE_RULE = {fault.id for fault in (*TRACE_FAULTS, *GRADIENT_FAULTS, *BOUND_FAULTS)}
_OF_THE_RULE = (_OF_THE_RULE | OF_THE_FORMULA | {"count-shared"}) - {"trace-not-cleared"}
# The real world may have had its own way to act, or to end an episode.
_OF_THE_LOOP = {"trace-not-cleared", "planning-overwrites-state", "model-forgets"}
_OF_THE_LOOP |= OF_THE_ACTIONS | {fault.id for fault in CUT_FAULTS}


def holds_on_any_world(hearing: Hearing) -> bool:
    """Withdraws the faults that may be the world's doing."""
    ruling, run = hearing.ruling, hearing.traced.run
    made_up, findings = run.invention, ruling.findings
    if made_up is None or made_up.has_computed or not ruling.is_decided:
        return False
    if faults := {fault.id for fault in findings.faults}:
        standing = _OF_THE_RULE if made_up.has_improvised else _OF_THE_RULE | _OF_THE_LOOP
        for fault in faults - standing:
            findings.withdraw(fault)
            ruling.miss(FAULTS[fault].check, "its world was made up")
        return bool(findings.faults)
    # Bins and features may give a terminal state the weights of one that goes on.
    is_unmasked = any(each.id == "no-terminal-mask" for each in findings.warnings)
    is_shared = made_up.was_measured or "linear-features" in findings.variants
    return not ((is_unmasked and is_shared) or (run.mishap and run.mishap.within))
