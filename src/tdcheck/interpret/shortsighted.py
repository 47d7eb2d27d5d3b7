"""A learner that moves its entries step by step, and yet reads no value of the next state."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import follow, without_set_up
from tdcheck.interpret.laps import read_laps
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.naming import FAULTS, idle_discount, missing_discount
from tdcheck.interpret.steps import WorldSteps, find_steps
from tdcheck.model.own_run import OwnRun

_MANY = 30


def interpret(account: Account, all_moves: Sequence[Move], run: OwnRun) -> bool:
    """False if it may be something else: a mean of returns or of rewards, or no learner."""
    moves = [move for move in without_set_up(all_moves)[0] if move.olds]
    is_acted_on = share(bool(move.write.looked) for move in moves) > 0.05
    bent = [move for move in moves if any(term.obscure for term in move.rest)]
    if len(bent) > max(_MANY, len(moves) / 4) and is_acted_on:
        account.puzzle("update", f"{account.sum_of(bent[-1].write)}, which is no weighted sum")
    if len(moves) < _MANY or bent or any(move.looks_ahead for move in moves):
        return account.is_closed
    own = [move for move in moves if _bootstraps_from_itself(move)]
    if not (is_acted_on or len(own) > len(moves) / 2 or any(m.write.indexed >= 0 for m in moves)):
        return account.is_closed  # as for most logs and totals, whose chains take long to follow
    chain = follow(moves)
    steps = find_steps(chain, run.streams)
    moved = [(a, b) for a, b in pairwise(moves) if chain.state(a.entry) != chain.state(b.entry)]
    is_online = bool(steps and steps.flags and len(steps.endings) < len(steps.stream.times) / 2)
    entries = account.track.entries
    scaled = [
        move
        for move, after in moved
        if move.write.indexed >= 0 and entries[move.write.indexed].row == after.entry.row
    ]
    if len(scaled) > max(_MANY, 0.6 * len(moved)):
        index = "just after it had multiplied the position of the next state's best value."
        shown = f"In its own run, {account.sum_of(scaled[-1].write)},"
        account.observe(FAULTS["argmax-for-max"], scaled[-1].write, [shown, index])
    elif (
        len(own) > len(moves) / 2
        and len(chain.live) > 2
        and (is_online or read_laps(chain, account.track) or _discounts_itself(own[-1], account))
    ):
        shown = f"In its own run, {account.sum_of(own[-1].write)}."
        account.observe(FAULTS["bootstraps-from-same-state"], own[-1].write, [shown])
    elif steps and steps.rewards and is_online and is_acted_on:
        _check_immediate(account, moves, steps)
    return account.is_closed


def _check_immediate(account: Account, moves: Sequence[Move], steps: WorldSteps) -> None:
    """Without a discount, immediate rewards may be all that it is meant to learn."""
    write = moves[-1].write
    shown = f"In its own run, {account.sum_of(write)}."
    if all(at in steps.endings for at in steps.answers if at < len(steps.stream.times) - 1):
        # Off-policy Monte Carlo, whose steps are weighted means, may rightly stop there.
        is_steady = is_close(moves[0].alpha, moves[-1].alpha) and moves[0].alpha < 1
        if is_steady and share(len(move.write.looked) > 2 for move in moves) > 0.5:
            unlearned = f"It learned from {len(moves)} of {steps.answers[-1] + 1} steps."
            account.observe("last-step-only", write, [shown, unlearned])
    elif len(steps.unlearned()) < len(moves) / 10:
        factors = {f for move in moves for term in move.write.terms for f in term.factors}
        if missing_discount(account, factors):
            account.observe(FAULTS["no-bootstrap"], write, [shown])


def _discounts_itself(move: Move, account: Account) -> bool:
    """Whether an entry of a state's row is what its plainly named discount multiplies."""
    _, gamma = idle_discount(account.track.held, ()) or ("", None)
    return len(move.entry.key) > 1 and any(gamma in term.factors for term in move.olds)


def _bootstraps_from_itself(move: Move) -> bool:
    """Whether one of its own terms has a next value's weight, and the rest an old value's."""
    alphas = [term.weight for term in move.rest if 0 < term.weight < 1]
    return len(alphas) == 1 and any(
        0 < term.weight <= alphas[0] and is_close(move.keep - term.weight, 1 - alphas[0])
        for term in move.olds
    )
