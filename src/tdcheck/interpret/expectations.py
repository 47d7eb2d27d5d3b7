"""Expected SARSA: whether the weights of the next values are the probabilities of a policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tdcheck.algorithms.one_step import EXPECTED_SARSA, SARSA
from tdcheck.checks.statistics import CONVINCING
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.choices import find_branches, greedy_tally
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.naming import name_next_value
from tdcheck.model.own_run import Coin

FAULTS = {fault.id: fault for fault in EXPECTED_SARSA.faults}
_UNEVEN = ("epsilon-not-divided", "greedy-weight-wrong", "ties-overweighted")
_MISWEIGHTED = [FAULTS[fault] for fault in (*_UNEVEN, "weights-from-same-state")]
_TELLING = 8


def check(account: Account, chain: StepChain, ahead: Sequence[Move], coins: Sequence[Coin]) -> None:
    # An entry that is still a whole 0 may go unfollowed, and is then one more plain number.
    fewest = min(len(move.rest) for move in ahead)
    wide = [m for m in ahead if len(m.ahead) > 1 and m.is_complete and len(m.rest) == fewest]
    if not (chain.per_action and wide):
        return account.puzzle("update", f"{account.sum_of(ahead[-1].write)}, which fits no rule")
    # The probabilities sum to 1 only if what is left is one of the numbers that it multiplies by.
    unsummed = [m for m in wide if not any(is_close(m.gamma, g, 1e-4) for g in _discounts(m))]
    disordered = [move for move in wide if not _favours_the_better(move)]
    if unsummed and len(unsummed) < _TELLING:
        account.puzzle("update", f"{account.sum_of(unsummed[-1].write)}, which fits no rule")
    elif unsummed:
        _name_unsummed(account, chain, unsummed[-1])
    elif len(disordered) > 0.05 * len(wide):
        otherwise = "greedy-weight-misplaced" * _favours_at_random(wide)
        name_next_value(account, chain, _MISWEIGHTED, disordered[-1], otherwise=otherwise)
    elif all(len({round(w, 9) for w in _weights(move).values()}) == 1 for move in wide):
        if greedy_tally(chain, max).above(1 / len(wide[-1].reached) + 0.15) > CONVINCING:
            move = max(wide, key=lambda each: len(set(each.next_row.values())))
            if account.claim in (SARSA.name, EXPECTED_SARSA.name):
                name_next_value(account, chain, [FAULTS["plain-mean"]], move)
            else:
                seen = "learns the values of acting at random, and acts greedily on them"
                account.puzzle("update", f"it {seen}: {account.sum_of(move.write)}", seen)
        elif len({value for move in wide for value in move.next_row.values()}) < _TELLING:
            account.miss("update", "its values stayed too alike to tell the rules apart", "dyed")
    else:
        _check_against_coin(account, chain, wide[-1], coins)
    return None


def _name_unsummed(account: Account, chain: StepChain, odd: Move) -> None:
    held = account.track.held.values()
    nearest = min(_discounts(odd), key=lambda each: abs(each - odd.gamma))
    gamma = max((g for g in _discounts(odd) if g in held and 0.5 < g < 1), default=nearest)
    is_held = any(is_close(odd.gamma, value, 1e-4) for value in held)
    is_one_row = len({entry.row for entry in odd.reached}) == 1
    otherwise = "probabilities-not-normalised" * (is_one_row and gamma < 1 and not is_held)

    def value(move: Move) -> float:
        return move.next_value * move.gamma / gamma

    name_next_value(account, chain, _MISWEIGHTED, odd, value, otherwise)


def _check_against_coin(
    account: Account, chain: StepChain, last: Move, coins: Sequence[Coin]
) -> None:
    """Any other ε makes it off-policy, which is right. But 1 − ε is ε, the wrong way round."""
    if not (branches := find_branches(chain, coins)):
        return
    bound = [toss.bound for toss in branches.coin.tosses if toss.time < last.write.time][-1]
    epsilon = bound if branches.explores_under else 1 - bound
    implied = min(_weights(last).values()) * len(last.reached) / last.weight_ahead
    if is_close(implied, 1 - epsilon) and 0 < epsilon < 0.5:
        shown = f"In its own run, {account.sum_of(last.write)},"
        swapped = f"as for ε = {implied:.3g}, while it explored with ε = {epsilon:.3g}."
        account.observe(FAULTS["greedy-weight-wrong"], last.write, [shown, swapped])
    elif implied > 1.2 * epsilon and is_close(implied, branches.coin.tosses[0].bound):
        message = f"takes its expectation under its first ε, {implied:.3g}, when ε is {epsilon:.3g}"
        account.findings.warn("expects-other-policy", message)


def _favours_at_random(moves: Sequence[Move]) -> bool:
    """A given or a stored policy keeps to an action while the values stand. This one does not."""
    latest: dict[int, tuple[dict[int, float], int]] = {}
    changes = 0
    for move in moves:
        values, weights = _values(move), _weights(move)
        row, heaviest = move.reached[0].row, max(weights, key=weights.__getitem__)
        if len({round(weight, 9) for weight in weights.values()}) > 2:
            return False
        before, favoured = latest.get(row, (values, heaviest))
        was_best = any(each.get(heaviest) == max(each.values()) for each in (before, values))
        changes += heaviest != favoured and not was_best
        latest[row] = values, heaviest
    return changes > max(30, 0.03 * len(moves))


def _values(move: Move) -> dict[int, float]:
    return {c: v for term in move.ahead for c, v in zip(term.cells, term.values, strict=True)}


def _discounts(move: Move) -> set[float]:
    common = set.intersection(*({*term.factors} for term in move.ahead))
    return {1.0, *common, *(factor / move.alpha for factor in common if move.alpha)}


def _weights(move: Move) -> dict[int, float]:
    weights: defaultdict[int, float] = defaultdict(float)
    for term in move.ahead:
        winners = [c for c, v in zip(term.cells, term.values, strict=True) if v == term.value]
        for cell in winners:
            weights[cell] += term.weight / len(winners)
    return weights


def _favours_the_better(move: Move) -> bool:
    values = _values(move)
    weights, top = _weights(move), max(values.values())
    heaviest = max(weights.get(cell, 0.0) for cell, value in values.items() if value == top)
    return all(weight <= heaviest + 1e-12 for weight in weights.values())
