"""Backups that some model would make right, though hardly the one that their author has."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tdcheck.interpret.account import Account
from tdcheck.interpret.bellman import alternatives, mass
from tdcheck.interpret.moves import is_close, share
from tdcheck.interpret.naming import idle_discount
from tdcheck.model.own_run import Term, Write

_WHOLE = 0.94  # of the probability; the tails of a distribution are often cut off


def check(account: Account, last: Sequence[Write], discount: float) -> None:
    name, gamma = idle_discount(account.track.held, ()) or ("", 0.0)
    power = math.log(discount, gamma) if gamma and discount > 0 else 0.0
    chances = [_chance(b) for write in last for b in alternatives(write.terms) if mass(b)]
    if round(power) > 1 and is_close(power, round(power), 1e-9):
        message = f"discounts by `{name}` to the power of {round(power)}"
        account.findings.warn("departs-from-rule", message)
    elif share(chance < _WHOLE for chance in chances) > 0.7:
        least = f"{min(chances):.3g}"
        message = (
            f"leaves outcomes out of its backups: their probabilities sum to as little as {least}"
        )
        account.findings.warn("departs-from-rule", message)


def _chance(backup: Sequence[Term]) -> float:
    """Rewards tell the whole probability, if each was weighted along with its next value."""
    paid = [term for term in backup if not term.is_estimate and (term.factors or term.value)]
    is_told = paid and all(term.factors and term.weight >= 0 for term in paid)
    total = sum(term.weight for term in paid)
    return total if is_told and mass(backup) <= total + 1e-9 else 1.0
