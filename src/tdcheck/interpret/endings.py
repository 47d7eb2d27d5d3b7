"""Judges the updates with which episodes end."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tdcheck.algorithms.common_faults import ENDING_FAULTS
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.flagged_ends import by_flags
from tdcheck.interpret.laps import Laps
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.steps import WorldSteps
from tdcheck.interpret.unflagged_ends import by_chain
from tdcheck.model.own_run import Errand, OwnRun

FAULTS = {fault.id: fault for fault in ENDING_FAULTS}
_REPEATS = 3  # before something that happens at an episode's end counts as a habit
_OUTRIGHT = "stores its last rewards outright, which is right only where they are certain"
_NEGLIGIBLE = 1e-3  # of the largest reward: noise that only breaks ties


def check(
    account: Account,
    chain: StepChain,
    steps: WorldSteps | None,
    laps: Laps | None,
    run: OwnRun,
    errand: Errand,
) -> None:
    if _reads_next_start(account, chain, steps, laps):
        return
    if chain.lag == 1 and steps and steps.flags:
        ends = by_flags(account, chain, steps, laps, run, errand)
    else:
        ends = by_chain(account, chain, steps, laps)
    if run.can_terminate and any(check == "terminal" for _, check in account.wishes):
        account.wishes.insert(0, ("scattered", "terminal"))
    _check_terminal_values(account, chain, ends, errand)
    _check_last_updates(account, chain, ends, steps)


def _reads_next_start(
    account: Account, chain: StepChain, steps: WorldSteps | None, laps: Laps | None
) -> bool:
    """Whether each episode's last update reads the state that the next one starts in."""
    moves = chain.moves
    if steps and steps.tells_endings_apart:
        last = [i for i, at in enumerate(steps.answers[:-1]) if steps.endings.get(at) == "terminal"]
    else:  # where the loop goes on from any other state than its first, the world may go on too
        last = laps.left_early if laps else []
        if any(chain.state(moves[i + 1].entry) != chain.state(moves[0].entry) for i in last):
            return False
    wrong = [i for i in last if chain.links[i] and moves[i].looks_ahead and moves[i].next_value]
    is_so = len(wrong) > 2 * _REPEATS and all(chain.links[i] for i in last)
    if is_so:
        move = moves[wrong[-1]]
        evidence = account.contrast(move, move.alpha, move.reward, move.gamma, 0.0)
        ended = "The episode ended there, and the next one started in the state read."
        account.observe(FAULTS["bootstraps-across-reset"], move.write, [*evidence, ended])
    return is_so


def _check_terminal_values(
    account: Account, chain: StepChain, ends: Sequence[Move], errand: Errand
) -> None:
    reading = [move for move in ends if move.looks_ahead]
    scale = max(abs(move.reward) for move in chain.moves if move.is_telling)
    wrong = [
        m for m in reading if abs(m.next_value) > _NEGLIGIBLE * scale * _is_unlearned(chain, m)
    ]
    if errand.dye or errand.change:  # a value that it learned may be our doing
        wrong = [m for m in wrong if not errand.change and chain.is_dead_end(m)]
    wrong = [move for move in wrong if not _is_prize(account, chain, move)]
    if len(wrong) >= _REPEATS:
        move = max(wrong, key=lambda each: abs(each.next_value))
        evidence = account.contrast(move, move.alpha, move.reward, move.gamma, 0.0)
        ended = f"The episode ended there, as {len(wrong) - 1} others did."
        account.observe(FAULTS["terminal-value-not-zero"], move.write, [*evidence, ended])
    elif wrong and wrong == reading and all(map(chain.is_dead_end, wrong)):
        shown = account.sum_of(wrong[-1].write)
        account.miss(
            "terminal", f"an episode ended as {shown}, but too few did to be sure", "longer"
        )
    elif errand.change and any(e.initial > 0 or e.initial < 0 for m in reading for e in m.reached):
        account.miss("terminal", "it has no terminal mask, and its values do not start at 0")
    elif reading:
        account.findings.warn("no-terminal-mask")
        is_live = any(not chain.is_dead_end(move) for move in reading)
        if (wrong or is_live) and not (errand.dye or errand.change or errand.scatters):
            account.suspect("longer")


def _is_unlearned(chain: StepChain, move: Move) -> bool:
    firsts = {entry.initial for entry in move.reached}
    return chain.is_dead_end(move) or move.next_value in firsts


def _is_prize(account: Account, chain: StepChain, move: Move) -> bool:
    """Whether the author gave a terminal state a value of its own, in place of a last reward."""
    if not chain.is_dead_end(move):
        return False
    if not any(each.reward for each in chain.moves if each.is_telling):
        return True
    starts = {m.entry.initial for m in chain.moves if not math.isnan(m.entry.initial)}
    firsts = [entry.initial for entry in move.reached if not math.isnan(entry.initial)]
    is_stored = bool(firsts) and move.next_value not in firsts
    is_apart = move.next_value not in starts and (
        len(starts) < 3 or move.next_value == round(move.next_value, 2)
    )
    return (is_stored and len(move.ahead) == 1) or is_apart


def _stores_a_prize(steps: WorldSteps | None, last: Sequence[Move]) -> bool:
    """Whether it gives last steps one value of its own, in a world that pays nothing for them."""
    paid = set(steps.rewards or ()) if steps else set()
    stored = {move.write.new for move in last}
    return len(paid) == len(stored) == 1 and paid != stored


def _drops_rewards(steps: WorldSteps | None, last: Sequence[Move]) -> bool:
    is_paid = bool(steps and steps.rewards and any(steps.rewards[i] for i in steps.endings))
    return is_paid and not any(move.write.new for move in last)


def _are_certain(chain: StepChain, last: Sequence[Move]) -> bool:
    """Whether these entries only ever got one value each, as a step size of 1 would give them."""
    cells = {move.write.cell for move in last}
    writes = {(m.write.cell, m.write.new) for m in chain.moves if m.write.cell in cells}
    return len(writes) == len(cells)


def _check_last_updates(
    account: Account, chain: StepChain, ends: Sequence[Move], steps: WorldSteps | None
) -> None:
    """An update with no next value moves by the step size too."""
    moving = [move for move in chain.moves if move.olds and move.is_complete]
    if not moving or any(is_close(move.alpha, 1) for move in moving):
        return
    stepped = {chain.state(move.entry) for move in moving if move.alpha}
    # A state that is never stepped from may be given a value of its own, by a line of its own.
    lines = {move.write.place for move in moving}
    last = [
        m
        for m in chain.moves
        if m.is_complete and not m.looks_ahead
        if chain.state(m.entry) in stepped or (m.write.place in lines and chain.per_action)
    ]
    outright = [move for move in last if not move.olds]
    idle = [move for move in last if move.olds and not move.alpha]
    known = {*ends, *(chain.moves[index] for index in chain.ends)}
    # The update's own line may give a bare number because its arithmetic was not followed.
    within = [m for m in outright if m not in known and (known or m.write.place in lines)]
    if len(within) >= max(_REPEATS, len(outright) / 2):
        seen = f"{account.sum_of(within[-1].write)}, and no episode was seen to end there"
        account.puzzle("update", seen)
    elif _stores_a_prize(steps, outright):
        account.findings.warn("own-rewards")
    elif outright and _are_certain(chain, outright) and not _drops_rewards(steps, outright):
        account.findings.warn("own-env-only", _OUTRIGHT)
        account.suspect("longer")
    elif len(outright) >= _REPEATS or (outright and outright == ends):
        move = max(outright, key=lambda each: abs(each.write.new - each.write.old))
        evidence = account.contrast(move, moving[-1].alpha, move.write.new, 0.0, 0.0)
        account.observe(FAULTS["terminal-step-size-missing"], move.write, evidence)
    elif outright and not account.track.is_whole:
        account.suspect("longer")
    elif len(idle) == len(last) >= _REPEATS and {chain.moves[i] for i in chain.ends} >= {
        *idle[:-1]
    }:
        evidence = [f"In its own run, at the end of an episode {account.sum_of(idle[-1].write)}."]
        account.observe(FAULTS["terminal-update-skipped"], idle[-1].write, evidence)
