"""Name a fault of exploitation, once it is proved, by where all of its misses fall.

Which test convinces first depends on the seed. The narrowest account of a long run does not.
"""

from __future__ import annotations

from collections.abc import Sequence

from tdcheck.checks.decisions import Decisions
from tdcheck.checks.exploration import Charge
from tdcheck.checks.statistics import SUSPICIOUS, Tally

# These say only that it misses, or when, and a more telling account may exist.
VAGUE = {
    *("not-greedy", "negative-rows", "action-zero-falsy", "ties-misplayed"),
    *("reseeded-exploration", "exploration-correlated"),
}
NEARLY_ALL = 0.97


def renamed(charge: Charge, runs: Sequence[Decisions], mild: Decisions) -> Charge:
    """The runs are at ε = 0, where few actions are ever tried. In the mild one, all are."""
    charge = _narrowest(charge, runs)
    if (
        charge.fault == "negative-rows"
        and mild.explores(mild.rows.max(1) > 0).above(0.3) > SUSPICIOUS
    ):
        return charge._replace(fault="not-greedy")
    return charge


def _narrowest(charge: Charge, runs: Sequence[Decisions]) -> Charge:
    total = sum(d.misses(d.learned).hits for d in runs)
    if charge.fault not in VAGUE or not total:
        return charge
    accounts = []
    for each in zip(*(d.occasions() for d in runs), strict=False):
        (fault, words, _), *_ = each
        tallies = [d.misses(occasion) for d, (*_, occasion) in zip(runs, each, strict=True)]
        tally = Tally(*map(sum, zip(*tallies, strict=True)))
        if tally.hits >= NEARLY_ALL * total and not words.startswith("in state"):
            text = f"With ε=0, it missed the best action in {tally} steps {words}, and in "
            accounts.append((tally.trials, fault, f"{text}{total - tally.hits} others."))
    if accounts:
        _, fault, text = min(accounts)
        return Charge(fault, charge.weight, text)
    for rivals in zip(*(d.rivals() for d in runs), strict=True):
        (fault, words, _), *_ = rivals
        played = [
            d.misses(d.action == rival).hits for d, (*_, rival) in zip(runs, rivals, strict=True)
        ]
        known = [d.misses(rival >= 0).hits for d, (*_, rival) in zip(runs, rivals, strict=True)]
        if runs[0].count > 2 and sum(played) >= max(0.9 * sum(known), 0.3 * total):
            text = f"With ε=0, it played {words} in {sum(played)} of the {sum(known)} steps"
            return Charge(fault, charge.weight, f"{text} in which it missed the best.")
    return charge
