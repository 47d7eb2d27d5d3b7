"""Whether each write is to the state that a step left, and reads the state that it reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.laps import Laps
from tdcheck.interpret.moves import Move, share
from tdcheck.interpret.naming import FAULTS
from tdcheck.interpret.payments import surprises
from tdcheck.interpret.steps import WorldSteps

_REPEATS = 3
_MANY = 30


def check(account: Account, chain: StepChain, steps: WorldSteps | None, laps: Laps | None) -> None:
    ahead = [move for move in chain.moves if move.looks_ahead]
    stays = share(chain.state(m.entry) in map(chain.state, m.reached) for m in ahead)
    shown = f"In its own run, {account.sum_of(ahead[-1].write)}."
    # Players with no state may each have a row, and take turns.
    is_round = share(lap.turns == len(chain.live) for lap in account.track.laps) > 0.9
    within = _within(steps, laps)
    has_moved = chain.strength < 0.9 or sum(chain.links[i] is False for i in within) > _MANY
    is_unchained = has_moved and len(chain.live) > 2 and not is_round
    if stays == 1 and is_unchained and (chain.per_action or (laps and not ahead[-1].pick)):
        evidence = [shown, f"All {len(ahead)} updates read the state that they wrote."]
        account.observe(FAULTS["bootstraps-from-same-state"], ahead[-1].write, evidence)
    elif stays == 1:
        account.miss("update", "it never moved from one state to another", "longer")
    elif chain.lag == -1 and _acts_on_the_row_it_reads(ahead):
        other = "It chose its action in the row that it read, and wrote the row reached."
        account.observe(FAULTS["wrong-entry"], ahead[-1].write, [shown, other])
    elif ((steps and steps.flags) or len(chain.live) > 2) and _stays_in_first_state(chain, within):
        evidence = [shown, "All the updates of an episode went to one state."]
        account.observe(FAULTS["state-not-advanced"], ahead[-1].write, evidence)
    elif chain.per_action and chain.lag == 1 and (mixed := _mixed_states(chain, laps)):
        _observe(account, "next-state-half-updated", chain, mixed[-1])
    elif chain.per_action and laps and _never_leads_on(chain, laps):
        _observe(account, "next-state-not-reached", chain, laps.within[-1])
    elif chain.per_action and steps and laps and (misread := _misread(chain, steps, laps)):
        _observe(account, "next-state-not-reached", chain, misread[-1])


def reads_unreached(account: Account, chain: StepChain, steps: Sequence[int]) -> bool:
    """Whether these steps, which ended no episode, read states that it met again and never left."""
    moves = [chain.moves[index] for index in steps]
    met = Counter(chain.state(move.reached[0]) for move in moves if chain.is_dead_end(move))
    often = sum(count >= _REPEATS for count in met.values())
    is_so = chain.per_action and often >= _REPEATS and met.total() > 0.95 * len(moves)
    if is_so:
        _observe(account, "next-state-not-reached", chain, steps[-1])
    return is_so


def _observe(account: Account, fault: str, chain: StepChain, index: int) -> None:
    move, after = chain.moves[index : index + 2]
    shown = f"In its own run, {account.sum_of(move.write)},"
    next_step = f"and its next step was from {account.label(after.write.cell)}."
    account.observe(fault, move.write, [shown, next_step])


def _acts_on_the_row_it_reads(ahead: Sequence[Move]) -> bool:
    # A loop that replays an episode backwards chooses no action, but may follow a choice.
    telling = [m for m in ahead if m.write.looked and m.write.turn != 1]
    telling = [move for move in telling if move.entry.row != move.reached[0].row]
    return len(telling) > 20 and share(m.write.looked == (m.reached[0].row,) for m in telling) > 0.9


def _within(steps: WorldSteps | None, laps: Laps | None) -> list[int]:
    """The moves after which the episode is known to have gone on."""
    if steps and steps.flags:
        return [i for i, answer in enumerate(steps.answers[:-1]) if answer not in steps.endings]
    return laps.within if laps else []


def _stays_in_first_state(chain: StepChain, within: Sequence[int]) -> bool:
    moves = chain.moves
    left = [i for i in within if chain.links[i] is False]
    stays = share(chain.state(moves[i].entry) == chain.state(moves[i + 1].entry) for i in left)
    return len(left) > max(_MANY, len(within) / 3) and stays > 0.98


def _never_leads_on(chain: StepChain, laps: Laps) -> bool:
    """As where a player reads the board before its opponent's reply."""
    moves = [chain.moves[index] for index in laps.within if chain.moves[index].reached]
    is_moving = share(chain.moves[i].entry.row != chain.moves[i + 1].entry.row for i in laps.within)
    is_varied = len({move.reached[0].row for move in moves}) > _MANY
    return is_varied and is_moving > 0.9 and share(map(chain.is_dead_end, moves)) > 0.98


def _misread(chain: StepChain, steps: WorldSteps, laps: Laps) -> list[int]:
    """The steps at which it goes on from the state that its env gave it, and reads another."""
    moves, seen = chain.moves, steps.stream.symbols[0]
    within = [
        (i, answer)
        for i in laps.within
        if (answer := steps.answers[i]) not in steps.endings and moves[i].looks_ahead
        if steps.answers[i + 1] == answer + 1
    ]
    goes_on = [(seen[answer], moves[i + 1].entry.row) for i, answer in within]
    misread = [i for i, _ in within if not chain.links[i]]
    # A loop that starts over sends it to few states. A player may always read a mirrored board.
    is_varied = len({moves[i + 1].entry.row for i in misread}) > len(
        {moves[i + 1].entry.row for i in laps.last}
    )
    # Observations that never recur cannot show which state they stand for.
    met = Counter(state for state, _ in goes_on)
    recur = share(met[seen[steps.answers[i]]] >= _REPEATS for i in misread) > 0.9
    is_told = len(met) > _REPEATS and recur and not surprises(goes_on)
    is_habit = _MANY < len(misread) < 0.9 * len(within)
    return misread if steps.flags and is_told and is_varied and is_habit else []


def _mixed_states(chain: StepChain, laps: Laps | None) -> list[int]:
    """The steps that show it, if each part of the state read is a fixed part of the old or new."""
    steps = [
        (index, move.reached[0].key[:-1], (*after.entry.key[:-1], *move.entry.key[:-1]))
        for index, (move, after) in enumerate(pairwise(chain.moves))
        if move.reached and len({entry.row for entry in move.reached}) == 1
    ]
    if laps:
        within = set(laps.within)
        steps = [step for step in steps if step[0] in within]
    size = len(steps[0][1]) if steps else 0
    if not 1 < size <= 12 or any(len(read) != size or len(of) != 2 * size for _, read, of in steps):
        return []
    # Two players who take turns at one table rightly read each other's state, mirrored.
    sources = [
        max(
            [part, size + part, *range(size if laps else 0)],
            key=lambda source: sum(read[part] == of[source] for _, read, of in steps),
        )
        for part in range(size)
    ]
    fitting = [(i, read, of) for i, read, of in steps if read == tuple(of[s] for s in sources)]
    telling = [index for index, read, of in fitting if read != of[:size]]
    # Without the loop's word, the ends of episodes are among the steps.
    strays = len(steps) - len(fitting)
    is_habit = strays <= (0 if laps else min(0.15 * len(steps), len(telling) / 4))
    return telling if is_habit and len(telling) > _MANY else []
