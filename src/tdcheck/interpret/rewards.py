"""Holds the steps and rewards that were learned from to those that the world gave."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.laps import Laps
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.naming import FAULTS
from tdcheck.interpret.steps import WorldSteps
from tdcheck.model.own_run import Stream

_REPEATS = 3
_MANY = 30


def check(
    account: Account,
    chain: StepChain,
    steps: WorldSteps | None,
    laps: Laps | None,
    streams: Sequence[Stream],
) -> None:
    if laps:
        _check_turns(account, chain)
    if steps:
        _check_played(account, chain, steps)
    rewards = steps and (steps.rewards or steps.unheeded_rewards)
    if steps and rewards:
        _check_amounts(account, chain, steps, rewards)
        _check_skipped(account, chain, steps, rewards)
        if _steps_twice(steps, streams) and all(
            w.id != "own-rewards" for w in account.findings.warnings
        ):
            account.findings.warn("steps-unlearned", "steps its env twice for each update")
    elif not any(move.rest for move in chain.moves) and not _has_prizes(chain):
        account.puzzle("update", f"{account.sum_of(chain.moves[-1].write)}, with no reward")


def _check_turns(account: Account, chain: StepChain) -> None:
    """Gaps of one length are another player's turns, or an action that is held."""
    writes = pairwise(move.write for move in chain.moves)
    gaps = [
        (after.turn - write.turn - 1, write) for write, after in writes if write.lap == after.lap
    ]
    skipped = [(gap, write) for gap, write in gaps if gap > 0]
    if len(skipped) > _REPEATS**2 and len({gap for gap, _ in gaps}) > 1:
        count = sum(gap for gap, _ in skipped)
        message = f"learned nothing in {count} of {count + len(gaps)} turns of its loop"
        shown = f"In its own run, one followed the turn in which {account.sum_of(skipped[-1][1])}."
        account.findings.warn("steps-unlearned", message, [shown])


def _check_played(account: Account, chain: StepChain, steps: WorldSteps) -> None:
    """No more than a warning, as a loop may itself make its world slippery."""
    given = steps.stream.given
    heard = [(m, given[i]) for m, i in zip(chain.moves, steps.answers, strict=True) if m.olds]
    heard = [(move, action) for move, action in heard if move.write.time < steps.stream.times[-1]]
    others = [move for move, action in heard if move.entry.key[-1] != action]
    is_action = {action for _, action in heard} == {move.entry.key[-1] for move, _ in heard}
    if (
        is_action
        and chain.per_action
        and max(_MANY, len(heard) / 30) < len(others) < 0.6 * len(heard)
    ):
        message = (
            f"credited another action than it gave its env at {len(others)} of {len(heard)} steps"
        )
        shown = f"In its own run, at one of them {account.sum_of(others[-1].write)}."
        account.findings.warn("plays-other-action", message, [shown])


def _steps_twice(steps: WorldSteps, streams: Sequence[Stream]) -> bool:
    """Whether another line of the same function gets as many answers of the same kind."""
    own = steps.stream
    return any(
        other.place.line != own.place.line
        and (other.place.file, other.place.function) == (own.place.file, own.place.function)
        and (other.flags, len(other.numbers)) == (own.flags, len(own.numbers))
        and 0.5 * len(own.times) < sum(own.times[0] < t < own.times[-1] for t in other.times)
        for other in streams
        if steps.flags and not other.is_appended
    )


def _has_prizes(chain: StepChain) -> bool:
    return len({move.next_value for move in chain.moves}) > 1


def _check_amounts(
    account: Account, chain: StepChain, steps: WorldSteps, rewards: Sequence[float]
) -> None:
    pairs = zip(chain.moves, steps.answers, strict=True)
    paid = [(move, answer) for move, answer in pairs if move.is_telling and move.olds]
    altered = [(m, i) for m, i in paid if not is_close(m.reward, rewards[i], 1e-3)]
    last = [(m, i) for m, i in paid if i in steps.endings and rewards[i] and not m.looks_ahead]
    ordinary = {rewards[i] for _, i in paid if i not in steps.endings}
    is_at_ends = len(altered) >= _REPEATS and altered == last
    fault = ""
    if is_at_ends and all(is_close(m.reward, 2 * rewards[i]) for m, i in last):
        fault = "terminal-reward-twice"
    elif is_at_ends and not any(m.reward or rewards[i] in ordinary for m, i in last):
        fault = "terminal-reward-dropped"
    elif len(altered) > _MANY and not any(move.rest for move, _ in altered):
        fault = "reward-missing"
    elif len(altered) > _MANY and any(_learns_from_totals(paid, steps, rewards, n) for n in (0, 1)):
        fault = "total-for-reward"
    elif len(altered) > 0.001 * len(paid):
        account.findings.warn("own-rewards")
    if fault:
        move, answer = altered[-1]
        evidence = account.contrast(move, move.alpha, rewards[answer], move.gamma, move.next_value)
        account.observe(FAULTS.get(fault, fault), move.write, evidence)


def _learns_from_totals(
    paid: Sequence[tuple[Move, int]], steps: WorldSteps, rewards: Sequence[float], lag: int
) -> bool:
    """Only a total's start tells it from a cost on each step, where rewards come at the end.

    `lag` is 1 for a total that takes in each reward after the update.
    """
    later, firsts = [], []
    for (before, earlier), (move, answer) in pairwise(paid):
        has_grown = is_close(move.reward, before.reward + rewards[answer - lag], 1e-4)
        if answer == earlier + 1 and (earlier in steps.endings or move.write.turn == 1):
            firsts.append(has_grown or is_close(move.reward, 0 if lag else rewards[answer], 1e-4))
        elif answer == earlier + 1:
            later.append(has_grown)
    is_varied = len({round(move.reward, 6) for move, _ in paid}) > 2
    return len(later) > _MANY and all(later) and all(firsts) and is_varied


def _check_skipped(
    account: Account, chain: StepChain, steps: WorldSteps, rewards: Sequence[float]
) -> None:
    """A program may rightly play without learning, or hold an action until a reward comes."""
    skipped = steps.unlearned()
    is_by_reward = all(rewards[i] for i in steps.answers if i not in steps.endings)
    is_unpaid = len(skipped) > _MANY and not any(rewards[i] for i in skipped)
    if is_unpaid and is_by_reward and not _holds_actions(steps, skipped):
        shown = f"In its own run, none of the {len(skipped)} steps that paid 0 was learned from."
        account.observe(FAULTS["zero-reward-skipped"], chain.moves[-1].write, [shown])


def _holds_actions(steps: WorldSteps, skipped: Sequence[int]) -> bool:
    given = steps.stream.given
    return len(set(given)) > 1 and all(given[i] == given[i + 1] for i in skipped)
