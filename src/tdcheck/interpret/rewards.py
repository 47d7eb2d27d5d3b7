"""Holds the steps and rewards that were learned from to those that the world gave."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.naming import FAULTS
from tdcheck.interpret.steps import WorldSteps
from tdcheck.model.own_run import Stream

_REPEATS = 3
_MANY = 30


def check(
    account: Account, chain: StepChain, steps: WorldSteps | None, streams: Sequence[Stream]
) -> None:
    rewards = steps and (steps.rewards or steps.unheeded_rewards)
    if steps and rewards:
        _check_amounts(account, chain, steps, rewards)
        _check_skipped(account, chain, steps, rewards)
        if _steps_twice(steps, streams) and all(
            w.id != "own-rewards" for w in account.findings.warnings
        ):
            account.findings.warn("steps-unlearned")
    elif not any(move.rest for move in chain.moves) and not _has_prizes(chain):
        account.puzzle("update", f"{account.sum_of(chain.moves[-1].write)}, with no reward")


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
    elif len(altered) > _MANY and _learns_from_totals(paid, steps, rewards):
        fault = "total-for-reward"
    elif len(altered) > 0.001 * len(paid):
        account.findings.warn("own-rewards")
    if fault:
        move, answer = altered[-1]
        evidence = account.contrast(move, move.alpha, rewards[answer], move.gamma, move.next_value)
        account.observe(FAULTS.get(fault, fault), move.write, evidence)


def _learns_from_totals(
    paid: Sequence[tuple[Move, int]], steps: WorldSteps, rewards: Sequence[float]
) -> bool:
    later = [
        is_close(move.reward, before.reward + rewards[answer], 1e-4)
        for (before, earlier), (move, answer) in pairwise(paid)
        if answer == earlier + 1 and earlier not in steps.endings and move.write.turn != 1
    ]
    return len(later) > _MANY and all(later)


def _check_skipped(
    account: Account, chain: StepChain, steps: WorldSteps, rewards: Sequence[float]
) -> None:
    """A program may rightly repeat an action, or play without learning. Not by the reward."""
    skipped = steps.unlearned()
    is_by_reward = all(rewards[i] for i in steps.answers if i not in steps.endings)
    if len(skipped) > _MANY and is_by_reward and not any(rewards[i] for i in skipped):
        shown = f"In its own run, none of the {len(skipped)} steps that paid 0 was learned from."
        account.observe(FAULTS["zero-reward-skipped"], chain.moves[-1].write, [shown])
