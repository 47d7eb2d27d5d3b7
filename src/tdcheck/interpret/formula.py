"""Whether each write is old + α·(R + γ·next − old), and if not, what it is instead."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tdcheck.algorithms.common_faults import ENDING_FAULTS, MOVE_FAULTS, TARGET_FAULTS
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import formula_fault
from tdcheck.model.names import is_step_size

# A run cannot show that there is only one player.
_OF_GAMES = [fault for fault in TARGET_FAULTS if fault.suits_games]
_FAULTS = [fault for fault in (*MOVE_FAULTS, *TARGET_FAULTS) if fault not in _OF_GAMES]
_AT_ENDS = [f for f in ENDING_FAULTS if f.id != "bootstraps-across-reset"]  # no formula shows it
_MANY = 30


def check(account: Account, chain: StepChain, ahead: Sequence[Move]) -> None:
    is_learner = chain.strength > 0.5 or share(move.takes_best for move in ahead) > 0.9
    is_learner &= not _sums_outcomes(ahead)
    last = [m for m in chain.moves if not m.looks_ahead and m.is_complete and m.olds]
    last = [move for move in last if any(abs(term.weight) > 1e-6 for term in move.rest)]
    bent = [move for move in chain.moves if any(term.obscure for term in move.rest)]
    if wrong := [m for m in ahead if not (m.has_right_form or _overweighs_a_row(m))]:
        _name(account, ahead, wrong, is_learner=is_learner)
    elif wrong := [move for move in last if not move.has_right_form]:
        named = formula_fault(wrong, _AT_ENDS, "terminal") if len(wrong) == len(last) else None
        # A write beside an update, in the same turn, need not be the end of an episode.
        turns = {(move.write.lap, move.write.turn) for move in ahead}
        if (
            named
            and is_learner
            and share((m.write.lap, m.write.turn) in turns for m in wrong) < 0.9
        ):
            move = wrong[-1]
            reward = sum(term.value for term in move.rest)
            account.observe(named[0], move.write, account.contrast(move, named[1], reward, 0, 0))
        else:
            seen = f"{account.sum_of(wrong[-1].write)}, which fits no rule"
            account.puzzle("terminal", seen, "follows the rule except where it has no next value")
    elif len(bent) > 3:
        account.puzzle("update", f"{account.sum_of(bent[-1].write)}, which is no weighted sum")
    elif (odd := _with_other_discount(ahead)) and chain.lag == 1:
        how = f"discounts by {odd[0].gamma:.4g} {account.where(ahead, odd)}".strip()
        seen = f"its discount varies, as where {account.sum_of(odd[0].write)}"
        gammas = {round(move.gamma, 6) for move in ahead}
        is_held = any(round(max(gammas) ** k, 6) in gammas for k in (2, 3, 4))  # for several steps
        how += f", where it began with {ahead[0].gamma:.4g}"
        account.puzzle("update", seen, how * (not is_held or max(gammas) == 1))
    else:
        account.findings.inferred |= {"alpha": round(ahead[0].alpha, 6)}
        if not is_close(ahead[0].alpha, ahead[-1].alpha):
            account.findings.note("alpha-schedule")
        _check_counts(account, ahead)


def _sums_outcomes(ahead: Sequence[Move]) -> bool:
    """A planner may add them to one entry in turn, each with its probability for a step size."""
    pairs = pairwise(ahead)
    return share(a.write.cell == b.write.cell and a.reached != b.reached for a, b in pairs) > 0.5


def _check_counts(account: Account, ahead: Sequence[Move]) -> None:
    """Under α = 1/N, an entry's step size cannot rise, unless N is another entry's."""
    latest: dict[int, float] = {}
    rises = 0
    for move in ahead:
        rises += move.alpha > latest.get(move.write.cell, 1) + 1e-9
        latest[move.write.cell] = move.alpha
    counts = {round(1 / move.alpha, 4) for move in ahead}
    if rises > _MANY and len(counts) > 8 and all(count % 1 == 0 for count in counts):
        message = f"has α = 1/N with an N that is not the entry's own: it fell {rises} times"
        account.findings.warn("odd-schedule", message)


def has_wrong_old_value(move: Move) -> bool:
    """Whether it has the right form, with another entry in an old value's place."""
    terms = [term for term in move.write.terms if term.cells]
    alphas = [term.weight for term in move.rest if 0 < term.weight < 1]
    if len(alphas) != 1 or not move.ahead:
        return False
    olds = [t for t in terms if any(is_close(t.weight, w) for w in (1, 1 - alphas[0], -alphas[0]))]
    nexts = [term for term in terms if term not in olds]
    is_weighed = is_close(sum(term.weight for term in olds), 1 - alphas[0])
    is_weighed &= any(term.cells != (move.write.cell,) for term in olds)
    # An actor's preferences are rightly moved by the error of another table, which has no actions.
    is_alike = all(len(entry.key) == len(move.entry.key) for entry in move.reached)
    # Updates may rightly be gathered in a copy of the table.
    is_alike &= any(entry.table == move.entry.table for entry in move.reached)
    return is_weighed and is_alike and len(nexts) == 1 and 0 < nexts[0].weight <= alphas[0]


def _have_wrong_old_values(moves: Sequence[Move]) -> bool:
    """A simulation works out each entry from the one before it."""
    goes_on = share(after.reached == (move.entry,) for move, after in pairwise(moves)) > 0.9
    return all(map(has_wrong_old_value, moves)) and not goes_on


def _overweighs_a_row(move: Move) -> bool:
    """Weights that sum to more than 1 are a matter of the next value."""
    is_row = len(move.ahead) > 1 and len({entry.row for entry in move.reached}) == 1
    is_paid = any(is_close(term.weight, move.alpha, 1e-4) for term in move.rest)
    return is_row and is_paid and all(term.weight >= 0 for term in move.ahead)


def _inflates(move: Move) -> bool:
    is_paid = any(is_close(term.weight, move.alpha, 1e-4) for term in move.rest)
    return is_paid and 0 < move.alpha < 1 and len(move.ahead) == 1 and move.gamma > 1.001


def _name(
    account: Account, ahead: Sequence[Move], wrong: Sequence[Move], *, is_learner: bool
) -> None:
    is_plain = all(
        len({entry.row for entry in move.reached}) <= 1
        and not any(term.obscure for term in move.rest)
        and len({term.weight > 0 for term in move.ahead}) == 1
        for move in wrong
    )
    is_paid = any(move.rest for move in wrong)  # or its reward may be in the next value
    named = formula_fault(ahead, _FAULTS) if is_learner and is_plain and is_paid else None
    # With no old value in it, that number may as well be a discount that the reward gets too.
    step_sizes = (value for name, value in account.track.held.items() if is_step_size(name))
    if named and not any(move.olds for move in ahead) and named[1] not in step_sizes:
        named = None
    shown = account.sum_of(wrong[-1].write)
    if named:
        fault, alpha, gamma = named
        move = max(wrong, key=lambda m: (bool(m.write.old), bool(m.next_value)))
        reward = sum(term.value for term in move.rest)
        evidence = account.contrast(move, alpha, reward, gamma, move.next_value)
        account.observe(fault, move.write, evidence)
    elif is_learner and is_plain and formula_fault(ahead, _OF_GAMES):
        seen = "subtracts the next value, which is right only between two players"
        account.puzzle("update", f"it {seen}: {shown}", seen)
    elif is_learner and len(wrong) > _MANY and _have_wrong_old_values(wrong):
        account.observe("wrong-old-value", wrong[-1].write, [f"In its own run, {shown}."])
    elif is_learner and is_plain and all(map(_inflates, wrong)) and len(wrong) > _MANY:
        message = f"discounts the next value by {wrong[-1].gamma:.4g}, which is above 1"
        account.observe(
            "gamma-above-one", wrong[-1].write, [f"In its own run it {message}: {shown}."]
        )
    else:
        how = account.where(ahead, wrong) * is_learner
        account.puzzle("update", f"{shown}, which fits no rule", how and f"leaves the rule {how}")


def _with_other_discount(ahead: Sequence[Move]) -> list[Move]:
    by_table: defaultdict[int, list[Move]] = defaultdict(list)
    for move in ahead:
        by_table[move.entry.table].append(move)
    odd = [
        m for same in by_table.values() for m in same if not is_close(m.gamma, same[0].gamma, 1e-4)
    ]
    return odd * all(len(move.ahead) == 1 for move in odd)
