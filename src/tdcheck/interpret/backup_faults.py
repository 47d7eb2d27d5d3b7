"""The faults that show in the form of a planner's backups. Each must hold of them all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from tdcheck.algorithms import planning
from tdcheck.algorithms.planning_faults import OVERWEIGHTED
from tdcheck.interpret.account import Account
from tdcheck.interpret.bellman import alternatives, is_among_backups, mass, reads_others, value
from tdcheck.interpret.improvement import is_computed_whole
from tdcheck.interpret.moves import is_close, share
from tdcheck.interpret.naming import idle_discount
from tdcheck.model.own_run import Term, Write

FAULTS = {fault.id: fault for fault in (*planning.VALUE_ITERATION.faults[::-1], OVERWEIGHTED)}
_FEWEST = 4  # entries, or backups of a kind
_EXCESS = 0.05  # of probabilities over 1, that no rounding explains


def name_fault(account: Account, last: Sequence[Write], table: Mapping[int, float]) -> bool:
    backups = [(w, backup) for w in last for backup in alternatives(w.terms) if mass(backup)]
    if not (backups and _is_read_back(account, backups)):
        return False
    _, gamma = idle_discount(account.track.held, ()) or ("", 0.0)
    sums = [backup for _, backup in backups]
    is_overweighted = bool(gamma) and _overweighs(account, sums, gamma)
    if len({write.cell for write, _ in backups}) < _FEWEST and not is_overweighted:
        return False
    shown, widest = max(backups, key=lambda each: len(_ahead(each[1])))
    outcomes = len(_ahead(widest))
    every = [(w, b) for w in account.track.writes for b in alternatives(w.terms) if mass(b)]
    if _read_only_themselves(every, gamma):
        fault, why = "bootstraps-from-same-state", "No backup reads any entry but its own."
    elif (
        gamma
        and outcomes > 1
        and not is_computed_whole(last)
        and all(is_close(t.weight, gamma) for b in sums for t in _ahead(b))
    ):
        fault, why = "probabilities-missing", f"Each of {outcomes} next values has the weight γ."
    elif cut := _cut_off(last):
        shown, fault = cut, "integer-table"
        why = f"That sum is {value(cut.terms, {}):.4g}."
    elif _carries_maximum(last):
        fault, why = "max-over-states", "Each maximum has the backups of the states before it too."
    elif is_overweighted:
        shown, heaviest = max(backups, key=lambda each: mass(each[1]))
        fault = OVERWEIGHTED.id
        why = f"The next values' weights sum to {mass(heaviest):.4g}, and γ is {gamma:g}."
    elif gamma and (split := _split_among_options(last, gamma)):
        shown, fault = split, "max-over-outcomes"
        chances = ", ".join(f"{chance:.3g}" for chance in _chances(split, gamma))
        why = f"That is the largest of backups with one next value each, weighted by {chances}."
    elif gamma and _discounts_rewards(sums, gamma):
        fault, why = "gamma-misplaced", "Each reward has the weight of its next value, γ and all."
    elif _repeats_rewards(sums):
        fault, why = "reward-not-weighted", "Each outcome adds the whole reward, however likely."
    elif _never_masks(backups) and (past_end := _read_past_end(account, backups, table)):
        shown, cell = past_end
        fault = "terminated-ignored"
        why = f"Its model ends the episode at {account.label(cell)}, worth {table[cell]:.4g} here."
    else:
        return False
    account.observe(
        FAULTS.get(fault, fault), shown, [f"In its own run, {account.sum_of(shown)}.", why]
    )
    return True


def _read_only_themselves(backups: Sequence[tuple[Write, Sequence[Term]]], gamma: float) -> bool:
    """With less than the whole discount, the rest may be on values that were not followed."""
    heaviest = max((backup for _, backup in backups), key=mass)
    discounts = {gamma} if gamma else {f for term in _ahead(heaviest) for f in term.factors}
    return any(is_close(mass(heaviest), each, 2e-2) for each in discounts) and all(
        # An entry that is read with a weight of 0 shows a model that only happens to stay put.
        0 < mass(backup) < 1 and {t.cells for t in backup if t.is_estimate} == {(write.cell,)}
        for write, backup in backups
    )


def _is_read_back(account: Account, backups: Sequence[tuple[Write, Sequence[Term]]]) -> bool:
    """Otherwise its table is worked on between sweeps, and these are only parts of backups."""
    stored: defaultdict[int, list[float]] = defaultdict(list)
    for write in account.track.writes:
        stored[write.cell].append(write.new)
    read = [
        any(is_close(seen, each, 1e-3) for each in stored[cell])
        for _, backup in backups
        for term in _ahead(backup)
        for cell, seen in zip(term.cells, term.values, strict=True)
        if len(stored[cell]) > 1
    ]
    return not read or share(read) > 0.9


def _ahead(backup: Sequence[Term]) -> list[Term]:
    return [term for term in backup if term.is_estimate and term.weight]


def _paid(backup: Sequence[Term]) -> list[Term]:
    return [term for term in backup if not term.is_estimate and term.weight and term.value]


def _cut_off(last: Sequence[Write]) -> Write | None:
    """The write that lost most, if every one dropped the fraction of its backup."""
    if any(write.new % 1 for write in last):
        return None
    lost = [abs(value(write.terms, {})) - abs(write.new) for write in last]
    least = 1e-3 * max(abs(write.new) for write in last) + 1e-6
    is_cut = all(-1e-6 < loss <= 1 for loss in lost)
    is_felt = sum(loss > least for loss in lost) >= _FEWEST
    return last[lost.index(max(lost))] if is_cut and is_felt else None


def _carries_maximum(last: Sequence[Write]) -> bool:
    """A best value that is set once for each sweep, and not for each state."""
    firsts = [*filter(reads_others, last)][: 2 * _FEWEST]
    options = [{*map(tuple, alternatives(write.terms))} for write in firsts]
    is_growing = all(len(before) > 1 and before < after for before, after in pairwise(options))
    return is_growing and len(options) >= _FEWEST and len(options[1]) - len(options[0]) > 1


def _overweighs(account: Account, backups: Sequence[Sequence[Term]], gamma: float) -> bool:
    """Weights rightly sum to more in a flow, such as of visits, but nothing is chosen by that."""
    track = account.track
    is_chosen_by = any(term.options for write in track.writes for term in write.terms) or any(
        map(is_among_backups, [*track.choices, *track.earlier_choices])
    )
    is_factor = all(gamma in term.factors for backup in backups for term in _ahead(backup))
    is_positive = all(term.weight >= 0 for backup in backups for term in _ahead(backup))
    most = (gamma if is_factor else 1.0) * (1 + _EXCESS)
    # A weight on 0 does nothing, and an entry may be zeroed to leave it out of a sum.
    felt = max(mass(term for term in backup if term.value) for backup in backups)
    return bool(is_chosen_by or account.claim) and is_positive and felt > most


def _split_among_options(last: Sequence[Write], gamma: float) -> Write | None:
    """One whose options share out a single probability, if those of most states do.

    An action may rightly lose weight to the end of an episode, but not just what the others have.
    """
    choosing = [write for write in last if any(term.options for term in write.terms)]
    ahead = [_ahead(backup) for write in choosing for backup in alternatives(write.terms)]
    terms = [term for each in ahead for term in each]
    # One weight throughout may be another discount than the one that is named.
    is_weighted = len({t.weight for t in terms}) > 1 or all(gamma in t.factors for t in terms)
    split = [
        write
        for write in choosing
        if len(chances := _chances(write, gamma)) > 2 and 0.85 < sum(chances) < 1 + _EXCESS
    ]
    is_usual = len(split) >= max(_FEWEST, len(choosing) / 3)
    return split[0] if is_usual and is_weighted and max(map(len, ahead)) == 1 else None


def _chances(write: Write, gamma: float) -> list[float]:
    """A step that ends the episode has its probability only on its reward."""
    chances = (
        mass(backup) / gamma or sum(t.weight for t in backup if t.factors and not t.is_estimate)
        for backup in alternatives(write.terms)
    )
    return [chance for chance in chances if chance]


def _discounts_rewards(backups: Sequence[Sequence[Term]], gamma: float) -> bool:
    paying = [backup for backup in backups if _paid(backup)]
    is_discounted = is_close(max(map(mass, backups)), gamma)
    are_paired = all(
        sorted(t.weight for t in backup if t.factors and t.weight and not t.is_estimate)
        == sorted(t.weight for t in _ahead(backup))
        for backup in paying
    )
    is_all = all(term.factors for backup in paying for term in _paid(backup))
    return is_discounted and are_paired and is_all and len(paying) >= _FEWEST


def _repeats_rewards(backups: Sequence[Sequence[Term]]) -> bool:
    """A reward that was weighted before it met the table would differ with the probability."""
    uneven = [backup for backup in backups if len({t.weight for t in _ahead(backup)}) > 1]
    repeated = [
        len(paid) == len(_ahead(backup)) and len({term.value for term in paid}) == 1
        for backup in uneven
        if (paid := _paid(backup))
    ]
    is_whole = all(term.weight == 1 for backup in uneven for term in _paid(backup))
    return is_whole and sum(repeated) >= _FEWEST and share(repeated) > 0.5


def _never_masks(backups: Sequence[tuple[Write, Sequence[Term]]]) -> bool:
    """Code that ignores the flag gives every action of a swept state the whole discount."""
    writes = {write.cell: write for write, _ in backups}.values()
    masses = [mass(backup) for write in writes for backup in alternatives(write.terms)]
    return is_close(min(masses), max(masses), 2e-2)


def _read_past_end(
    account: Account, backups: Sequence[tuple[Write, Sequence[Term]]], table: Mapping[int, float]
) -> tuple[Write, int] | None:
    """A write that adds the swept value of a state at which its model ends the episode."""
    entries, ends = account.track.entries, account.track.live_ends
    widths = {len(state) for state, _ in ends}
    swept, least = {write.cell for write, _ in backups}, 0.02 * max(map(abs, table.values()))
    for write, backup in backups if ends else ():
        for cell in (cell for term in _ahead(backup) for cell in term.cells):
            steps = {(entries[write.cell].key[:n], entries[cell].key[:n]) for n in widths}
            if cell in swept and abs(table[cell]) > least and not steps.isdisjoint(ends):
                return write, cell
    return None
