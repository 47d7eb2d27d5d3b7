"""A Monte Carlo step size of 1/N gives a mean only if N counts the entry's own returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tdcheck.algorithms.monte_carlo import WRONG_COUNT
from tdcheck.interpret.account import Account
from tdcheck.interpret.credits import EpisodeFit
from tdcheck.interpret.listing import Key
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.payments import is_chancy

_FEWEST = 5  # writes that tell two counts apart
_MEANINGS = ("every visit, though only first visits give returns", "all its state's actions")
_AFRESH = "the returns of one episode, so that each episode wipes out the ones before"


def check(account: Account, fit: EpisodeFit) -> None:
    """Steps that shrink still converge, so only a count that restarts fails."""
    counted = [each for each in _counted(fit) if each[0].olds and each[0].is_telling]
    if overshooting := next((move for move, _, _ in counted if move.alpha > 1 + 1e-6), None):
        seen = f"In its own run, {account.sum_of(overshooting.write)}: a step size above 1."
        account.findings.warn("departs-from-rule", "steps past its returns", [seen])
    # Without chance, the latest return is exact.
    for index, meaning in enumerate([*_MEANINGS, *[_AFRESH] * is_chancy(fit.listing, fit.rewards)]):
        wrong = [(move, own) for move, own, others in counted if others[index] != own]
        is_reproduced = all(is_close(move.alpha * others[index], 1) for move, _, others in counted)
        if is_reproduced and len(wrong) >= _FEWEST:
            move, own = wrong[0]
            entry = f"Return number {own} of {account.label(move.write.cell)}"
            seen = f"In its own run, N counts {meaning}."
            shown = f"{entry} got the weight 1/{1 / move.alpha:.0f}."
            if meaning == _AFRESH:
                account.observe(WRONG_COUNT, move.write, [seen, shown])
            else:
                message = f"{WRONG_COUNT.message}, so its values are no means"
                account.findings.warn("departs-from-rule", message, [seen, shown])


def _counted(fit: EpisodeFit) -> Iterator[tuple[Move, int, tuple[int, ...]]]:
    """Each write, with the number of its entry's writes so far, and with the wrong counts."""
    visits, writes, by_state = Counter[Key](), Counter[Key](), Counter[Key]()
    for episode in fit.listing.episodes:
        keys = [fit.listing.keys[step] for step in episode.steps]
        visits.update(keys)
        within = Counter[Key]()
        is_once = len(episode.moves) == len(set(keys))
        for move in episode.moves:
            key = move.entry.key
            state = key[:-1] if fit.listing.per_action else key
            writes[key] += 1
            within[key] += 1
            by_state[state] += 1
            visited = visits[key] if is_once else writes[key]
            yield move, writes[key], (visited, by_state[state], within[key])
