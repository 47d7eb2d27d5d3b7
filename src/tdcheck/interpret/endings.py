"""The ends of episodes: by the world's own flags where a call returns them, else by the chain."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tdcheck.algorithms.common_faults import ENDING_FAULTS
from tdcheck.algorithms.one_step import MAX_FROM_ZERO
from tdcheck.interpret.account import Account, Wish
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.laps import Laps
from tdcheck.interpret.moves import Move, is_close, share
from tdcheck.interpret.steps import WorldSteps
from tdcheck.interpret.successors import reads_unreached
from tdcheck.model.own_run import Errand, FlagChange, OwnRun

FAULTS = {fault.id: fault for fault in ENDING_FAULTS}
_REPEATS = 3  # before something that happens at an episode's end counts as a habit
_FORCED_LENGTH = 13
_NEGLIGIBLE = 1e-3  # of the largest reward: noise that only breaks ties


def check(
    account: Account,
    chain: StepChain,
    steps: WorldSteps | None,
    laps: Laps | None,
    run: OwnRun,
    errand: Errand,
) -> None:
    if chain.lag == 1 and steps and steps.flags:
        ends = _by_flags(account, chain, steps, run, errand)
    else:
        ends = _by_chain(account, chain, steps, laps)
    _check_terminal_values(account, chain, ends, errand)
    _check_last_updates(account, chain, ends)
    if steps and steps.rewards:
        _check_rewards(account, chain, steps, steps.rewards)


def _check_rewards(
    account: Account, chain: StepChain, steps: WorldSteps, rewards: Sequence[float]
) -> None:
    paid = [
        (m, i) for m, i in zip(chain.moves, steps.answers, strict=True) if m.is_telling and m.olds
    ]
    altered = [(m, i) for m, i in paid if not is_close(m.reward, rewards[i], 1e-3)]
    last = [(m, i) for m, i in paid if i in steps.endings and rewards[i] and not m.looks_ahead]
    if (
        len(altered) >= _REPEATS
        and altered == last
        and all(is_close(m.reward, 2 * rewards[i]) for m, i in last)
    ):
        move = last[-1][0]
        evidence = account.contrast(move, move.alpha, move.reward / 2, 0.0, 0.0)
        account.observe(FAULTS["terminal-reward-twice"], move.write, evidence)
    elif len(altered) > 30 and _learns_from_totals(paid, steps, rewards):
        move, answer = altered[-1]
        evidence = account.contrast(move, move.alpha, rewards[answer], move.gamma, move.next_value)
        account.observe("total-for-reward", move.write, evidence)
    elif len(altered) > 0.001 * len(paid):
        account.findings.warn("own-rewards")


def _learns_from_totals(
    paid: Sequence[tuple[Move, int]], steps: WorldSteps, rewards: Sequence[float]
) -> bool:
    return all(
        is_close(move.reward, before.reward + rewards[answer], 1e-4)
        for (before, earlier), (move, answer) in pairwise(paid)
        if answer == earlier + 1 and earlier not in steps.endings and move.write.turn > 1
    )


def _by_flags(
    account: Account, chain: StepChain, steps: WorldSteps, run: OwnRun, errand: Errand
) -> list[Move]:
    """Gives the moves that ended in a terminal state."""
    moves, findings = chain.moves, account.findings
    kinds = [steps.endings.get(answer) for answer in steps.answers]
    terminal = [move for move, kind in zip(moves, kinds, strict=True) if kind == "terminal"]
    skipped = [
        answer
        for answer, kind in steps.endings.items()
        if steps.writes[answer - 1] and not steps.writes[answer] and answer < max(steps.answers)
    ]
    # Any break that no flag explains must be at one length, as a limit on steps is.
    unflagged = [
        i
        for i, (link, kind) in enumerate(zip(chain.links, kinds, strict=True))
        if link is False and not kind and steps.answers[i] + 1 not in steps.endings
    ]
    odd = _uncapped(chain, unflagged, [i for i, kind in enumerate(kinds) if kind])
    if len(odd) > max(_REPEATS, 0.01 * len(moves)):
        # The program may end episodes of its own accord, and then it goes back to a start.
        starts = {chain.state(m.entry) for m, kind in zip(moves[1:], kinds, strict=False) if kind}
        goes_on = share(chain.state(moves[i + 1].entry) not in starts for i in odd) > 0.5
        if (
            len(steps.endings) > 10 * len(starts) > 0
            and goes_on
            and reads_unreached(account, chain, odd)
        ):
            return []
        shown = account.sum_of(moves[odd[-1]].write)
        account.puzzle("update", f"{shown}, but the next step did not start from the state read")
        return []
    lost = [answer for answer in skipped if steps.endings[answer] == "terminal"]
    # A made-up ending can show that the code handles one, but it may tell real ones another way.
    if len(lost) >= _REPEATS and not (terminal or run.lacking or errand.change):
        evidence = f"none of the {len(lost)} steps that ended an episode was learned from."
        account.observe(
            FAULTS["terminal-update-skipped"], moves[-1].write, [_where(errand) + evidence]
        )
    elif len(skipped) > len(lost):
        findings.warn("last-steps-unlearned")
    # Where no terminal state is known to exist, a limit on steps is the end that there is.
    is_limited = (set(kinds) > {None} or skipped) and not run.can_terminate
    if terminal or is_limited or (unflagged and account.track.is_whole):
        findings.settle("terminal")
    else:
        wishes: list[Wish] = ["scattered"] if run.can_terminate else []
        wishes += ["longer", _forcing(steps, steps.flags[0])]
        account.miss("terminal", "no episode reached a terminal state", *wishes)
    _check_masks(
        account, chain, [k or ("cap" if i in unflagged else None) for i, k in enumerate(kinds)]
    )
    if steps.tells_endings_apart:
        cut = [i for i, kind in enumerate(kinds) if kind == "truncation"]
        _check_time_limits(account, chain, steps, cut, run, errand)
    return [
        move
        for move, kind, link in zip(moves, kinds, chain.links, strict=True)
        if kind == "terminal" and not link
    ]


def _where(errand: Errand) -> str:
    if errand.change:
        return f"In its own run, with episodes ended after {errand.change.every} steps, "
    return "In its own run, " + "with episodes started near their ends, " * errand.scatters


def _forcing(steps: WorldSteps, column: int) -> FlagChange:
    return FlagChange(steps.stream.place.file, steps.stream.place.line, column, _FORCED_LENGTH)


def _uncapped(chain: StepChain, breaks: Sequence[int], ends: Sequence[int]) -> list[int]:
    """The breaks that do not come at the greatest length of an episode."""
    bounds = sorted({-1, *breaks, *ends})
    lengths = {end: end - start for start, end in pairwise(bounds)}
    cap = Counter(lengths[i] for i in breaks).most_common(1)[0][0] if breaks else 0
    is_limit = (
        share(length > cap and length % cap != 0 for length in lengths.values()) < 0.2
        if cap > 1
        else False
    )
    # An episode may happen to start where the last was cut off, and so hide that break.
    return [i for i in breaks if not (is_limit and (lengths[i] % cap == 0 or lengths[i] > cap))]


def _check_masks(account: Account, chain: StepChain, kinds: Sequence[str | None]) -> None:
    """Within an episode, the next value may be left out only while it is 0."""
    moves = chain.moves
    masked = [
        (move, after)
        for move, after, kind in zip(moves, moves[1:], kinds, strict=False)
        if not (kind or move.next_value) and move.is_complete and move.entry.row != after.entry.row
        if (not move.looks_ahead or move.pick) and all(after.row.values()) and chain.per_action
        if not math.isnan(sum(after.row.values())) and after.entry.table == move.entry.table
    ]
    if len(masked) <= max(_REPEATS, 0.02 * len(moves)):
        return
    move, after = masked[-1]
    is_floored = all(max(after.row.values()) < 0 for _, after in masked)
    if is_floored and all(move.next_value >= 0 for move in moves) and len(after.row) > 1:
        gamma = max(move.gamma for move in moves if move.is_complete)
        tail = max(after.row.values())
        account.observe(
            MAX_FROM_ZERO, move.write, account.contrast(move, move.alpha, move.reward, gamma, tail)
        )
    else:
        account.puzzle(
            "terminal",
            f"{account.sum_of(move.write)}, with no next value, though the episode went on",
        )


def _check_time_limits(
    account: Account,
    chain: StepChain,
    steps: WorldSteps,
    cut: Sequence[int],
    run: OwnRun,
    errand: Errand,
) -> None:
    moves, findings = chain.moves, account.findings
    known = share(
        not m.looks_ahead for m, link in zip(moves, chain.links, strict=True) if link is not False
    )
    masked = [moves[i] for i in cut if not moves[i].looks_ahead and moves[i].is_complete]
    if not cut:
        if run.has_time_limit and not errand.change and any(not m.looks_ahead for m in moves):
            account.suspect(_forcing(steps, steps.flags[1]))
        return None
    findings.settle("truncation")
    if share(bool(chain.links[i]) for i in cut) > 0.9 and len(cut) >= _REPEATS:
        findings.warn("truncated-ignored")
    elif len(masked) == len(cut) and (all(m.ahead for m in masked) or known ** len(cut) < 1e-3):
        evidence = f"{_where(errand)}at a time limit {account.sum_of(masked[-1].write)},"
        account.observe(
            FAULTS["truncation-as-termination"],
            masked[-1].write,
            [evidence, "with nothing for the state that it had reached."],
        )
    elif masked and not errand.change:
        account.suspect(_forcing(steps, steps.flags[1]))
    return None


def _by_chain(
    account: Account, chain: StepChain, steps: WorldSteps | None, laps: Laps | None
) -> list[Move]:
    moves, findings = chain.moves, account.findings
    dead = [i for i, move in enumerate(moves[:-1]) if chain.is_dead_end(move)]
    masked = [i for i, move in enumerate(moves) if not move.looks_ahead and move.is_complete]
    stayed = [i for i in dead if chain.state(moves[i].entry) == chain.state(moves[i + 1].entry)]
    # As where a wall stops it: no episode starts, time after time, just where the last was.
    if (
        len({chain.state(moves[i].entry) for i in stayed}) > _REPEATS
        and len(stayed) > len(dead) / 2
        and chain.lag == 1
        and reads_unreached(account, chain, stayed)
    ):
        return []
    ends = {*dead, *masked}
    breaks = [i for i, link in enumerate(chain.links) if link is False and i not in ends]
    if chain.lag == -1:
        breaks, ends = [i - 1 for i in breaks if i], {i - 1 for i in ends}
    if laps and _skips_last_steps(account, chain, laps):
        return []
    signalled = _signalled(chain, _uncapped(chain, sorted({*breaks, *dead}), masked))
    ends |= {*signalled, *(laps.last if laps else ())}
    odd = _uncapped(chain, [i for i in breaks if i not in ends], sorted(ends))
    if chain.strength < 0.5 and len(odd) > len(moves) / 3:
        _check_unordered(account, chain, steps, [moves[i] for i in dead])
        return []
    if len(odd) > max(1, 0.1 * len(ends)):
        shown = account.sum_of(moves[odd[-1]].write)
        account.miss(
            "terminal",
            f"{shown}, and then it started elsewhere; nothing says whether an episode had ended",
        )
    elif ends or breaks:
        findings.settle("terminal")
    elif account.track.is_whole or _is_continuing(account, chain):
        findings.settle("terminal", "inapplicable")
    else:
        account.miss("terminal", "no episode ended", "longer")
    is_floored = len(masked) > len(moves) / 2 and all(move.next_value >= 0 for move in moves)
    if is_floored and share(max(move.row.values()) < 0 for move in moves) > 0.25:
        account.puzzle("update", "it never bootstrapped from a negative value, though most were")
    # A state that is met again and again, and never left, is terminal.
    met = Counter(chain.state(moves[i].reached[0]) for i in dead)
    never_left = {i for i in dead if met[chain.state(moves[i].reached[0])] >= _REPEATS}
    return [moves[i] for i in sorted({*never_left, *signalled})]


def _is_continuing(account: Account, chain: StepChain) -> bool:
    """Whether its loops cannot be left, or it has tried everything often and met no end."""
    tries = Counter((move.entry.table, move.entry.row, move.entry.column) for move in chain.moves)
    seen = {(e.table, e.row, e.column) for move in chain.moves for e in move.reached}
    is_explored = chain.per_action and min(tries[cell] for cell in seen) >= _REPEATS
    return is_explored or not any(lap.can_end_early for lap in account.track.laps)


def _signalled(chain: StepChain, breaks: Sequence[int]) -> list[int]:
    """The breaks that come with a reward, or on reaching a state, after which it never goes on."""
    if (
        chain.lag != 1
        or chain.strength < 0.7
        or any(is_close(m.alpha, 1) for m in chain.moves[-9:])
    ):
        return []
    moves, found = chain.moves, set()
    seen = [i for i, link in enumerate(chain.links) if link is not None and moves[i].is_telling]
    for signs in (
        {i: round(moves[i].reward, 6) for i in seen},
        {i: chain.state(moves[i].reached[0]) for i in seen},
    ):
        met, ended = Counter(signs.values()), Counter(signs[i] for i in breaks if i in signs)
        final = {sign for sign, count in ended.items() if count >= max(_REPEATS, 0.9 * met[sign])}
        found |= {i for i in breaks if signs.get(i) in final}
    return sorted(found)


def _skips_last_steps(account: Account, chain: StepChain, laps: Laps) -> bool:
    """Whether its loop is left in mid-turn, from a few states that it otherwise goes on from."""
    moves = [chain.moves[index] for index in laps.unfinished]
    if len(moves) < len(laps.left_early) or not all(move.looks_ahead for move in moves):
        return False
    left_from = {chain.state(move.reached[0]) for move in moves}
    passed = {chain.state(after.entry) for _, after in chain.pairs}
    is_few = len(left_from) <= min(len(moves) / _REPEATS, len(chain.live) / 2)
    if not (is_few and share(chain.state(m.reached[0]) in passed for m in moves) > 0.9):
        return False
    shown = f"In its own run, {len(moves)} episodes were left in a step that wrote nothing."
    last = f"In one, the last write was that {account.sum_of(moves[-1].write)}."
    account.observe(FAULTS["terminal-update-skipped"], moves[-1].write, [shown, last])
    return True


def _check_unordered(
    account: Account, chain: StepChain, steps: WorldSteps | None, dead: Sequence[Move]
) -> None:
    """Steps that are drawn one by one, as from a model, have no episodes."""
    places = {move.write.place for move in chain.moves if move.looks_ahead}
    replayed = share(not move.write.looked for move in chain.moves) > 0.5 and any(
        m.write.looked for m in chain.moves
    )
    if len(dead) > len(chain.moves) / 2 or any(move.next_value for move in dead):
        account.puzzle("update", "it reads states that it never learns about")
    elif len(places) > 1 or (replayed and not steps and any(m.olds for m in chain.moves)):
        account.miss("update", "its updates do not follow its steps, as in replay or planning")
    else:
        account.findings.settle("terminal", "inapplicable")


def _check_terminal_values(
    account: Account, chain: StepChain, ends: Sequence[Move], errand: Errand
) -> None:
    reading = [move for move in ends if move.looks_ahead]
    scale = max(abs(move.reward) for move in chain.moves if move.is_telling)
    wrong = [move for move in reading if abs(move.next_value) > _NEGLIGIBLE * scale]
    if errand.dye or errand.change or errand.scatters:  # a value that it learned may be our doing
        wrong = [m for m in wrong if not errand.change and chain.is_dead_end(m)]
    wrong = [move for move in wrong if not _is_prize(account, chain, move)]
    if len(wrong) >= _REPEATS:
        move = wrong[-1]
        evidence = account.contrast(move, move.alpha, move.reward, move.gamma, 0.0)
        ended = f"The episode ended there, as {len(wrong) - 1} others did."
        account.observe(FAULTS["terminal-value-not-zero"], move.write, [*evidence, ended])
    elif reading:
        account.findings.warn("no-terminal-mask")
        is_live = any(not chain.is_dead_end(move) for move in reading)
        if (wrong or is_live) and not (errand.dye or errand.change or errand.scatters):
            account.suspect("longer")


def _is_prize(account: Account, chain: StepChain, move: Move) -> bool:
    """Whether the author gave a terminal state a value of its own, in place of a last reward."""
    if not chain.is_dead_end(move):
        return False
    starts = {m.entry.initial for m in chain.moves if not math.isnan(m.entry.initial)}
    is_stored = move.next_value not in (entry.initial for entry in move.reached)
    is_apart = move.next_value not in starts and (
        len(starts) < 3 or move.next_value == round(move.next_value, 2)
    )
    return (is_stored and len(move.ahead) == 1) or is_apart


def _check_last_updates(account: Account, chain: StepChain, ends: Sequence[Move]) -> None:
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
    if len(outright) >= _REPEATS or (outright and outright == ends):
        move = max(outright, key=lambda each: abs(each.write.new - each.write.old))
        evidence = account.contrast(move, moving[-1].alpha, move.write.new, 0.0, 0.0)
        account.observe(FAULTS["terminal-step-size-missing"], move.write, evidence)
    elif outright and not account.track.is_whole:
        account.suspect("longer")
    elif len(idle) == len(last) >= _REPEATS:
        evidence = [f"In its own run, at the end of an episode {account.sum_of(idle[-1].write)}."]
        account.observe(FAULTS["terminal-update-skipped"], idle[-1].write, evidence)
