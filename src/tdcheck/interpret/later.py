"""What a learner does after the updates that it passed on. Any of it may be meant, so it warns."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from statistics import median

from msgspec.structs import astuple, replace

from tdcheck.checks import schedules
from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import Move, is_close, read_moves, share
from tdcheck.model.own_run import Coin, Leftover, OwnRun, Track, Training

Warnings = Iterator[tuple[str, str]]
# A stretch is too short for the rest, and begins with a table and counts that are not fresh.
_OF_A_STRETCH = {"steps-unlearned", "never-exploits", "plays-other-action"}
_OF_A_STRETCH |= {"expects-other-policy", "own-endings", "random-openings", "forgets"}
_EXPERIMENT = re.compile(r"for \W*(\w+, *)?(\w_)?(run|trial|seed|rep|experiment|alpha|lr|gamma)")
_DECAY = re.compile(r"(eps|explor).*dec(ay|r)|decay.*(eps|explor)|^decay(_?rate)?$", re.IGNORECASE)
_COIN = re.compile(r"\) *[<>]=? *(self\.)?(eps|explor)\w* *(:|else)", re.IGNORECASE)
_POLICY = re.compile(
    r"(policy|(^|_)pi|(best|greedy|optimal)_?actions)(_(q\w*|\w*sarsa|mc|star|table|grid|arrows))?$",
    re.IGNORECASE,
)
_OTHER_POLICY = re.compile(r"behav|rand|init|old|prev|target|true|uniform|base|^b_", re.IGNORECASE)
_MANY, _EARLY = 30, 300


def check(
    accounts: Sequence[Account],
    coins: Sequence[Coin],
    run: OwnRun,
    read: Callable[[OwnRun], Iterable[Account]],
) -> None:
    """`read` judges a stretch as the first updates were judged."""
    named = next(((c.place.line, True) for c in coins if _COIN.search(c.place.source)), (0, True))
    begun: list[Account] = []
    for before, training in pairwise([None, *run.trainings]):
        assert training
        for account in (each for each in accounts if training.update in each.track.places):
            account.coin = account.coin or named
            found = [*_of_table(training, before), *_of_coin(account, training, before)]
            # Another run may be meant to have other settings.
            is_on = training.inherits or all(each is not account for each in begun)
            begun.append(account)
            for turn, stretch in training.stretches * is_on:
                when = f"by turn {turn} of its loop at line {training.loop.line}, "
                for track in (t for t in stretch.tracks if t.places[0] in account.track.places):
                    judged = (each for each in read(stretch) if each.track is track)
                    found += [(w, when + text) for w, text in _of_stretch(account, track, judged)]
            for warning, message in found:
                account.findings.warn(warning, message)
    last = accounts[-1].findings
    if (mishap := run.mishap) and mishap.is_own and mishap.within:
        message = f"crashes later in its run, at line {mishap.frames[0].line}: {mishap.message}"
        last.warn("changes-later", message)
    if not any(each.track.sweeps for each in accounts):  # its policy may be there to compare with
        for message in filter(None, (_of_policy(each, run.leftovers) for each in run.leftovers)):
            last.warn("policy-not-greedy", message)


def _of_table(training: Training, before: Training | None) -> Warnings:
    upsets, repeating = training.upsets, training.repeated_by
    if len({upset.label for upset in upsets}) > 2:
        turn, label, old, new, _ = astuple(upsets[0])
        is_wiped = share(upset.is_reset for upset in upsets) > 0.9
        what = "sets its table back" if is_wiped else "changes its table outside its updates"
        case = f"by turn {turn}, entry [{label}] had gone from {old:.4g} to {new:.4g}"
        yield "forgets" if is_wiped else "changes-later", f"{what} while it trains: {case}"
    if before and training.inherits and not training.is_first:
        if repeating and _EXPERIMENT.match(repeating.source):
            text = f"starts each turn of `{repeating.source:.50}` from what the last has learned"
            yield "remembers-calls", text
    elif before and training.inherits and before.update.function != training.update.function:
        yield "remembers-calls", f"starts from what line {before.update.line} has learned"


def _of_coin(account: Account, training: Training, before: Training | None) -> Warnings:
    line, explores_under = account.coin or (0, True)
    turns = [turn for turn, _ in training.bounds.get(line, ())]
    values = [b if explores_under else 1 - b for _, b in training.bounds.get(line, ())]
    if len({*turns}) < _MANY or not all(-1 <= value <= 2 for value in values):
        return
    values = [max(0.0, value) for value in values]
    is_whole = not training.is_skimmed
    if training.last_turn < 0.8 * training.turns - _MANY and values[-1] and is_whole:
        after = f"after turn {training.last_turn} of {training.turns}"
        yield "changes-later", f"makes no update {after}, though it goes on exploring"
    # Many rises are those of a schedule for each state, or of episodes that only test.
    is_one = sum(b > a for a, b in pairwise(values)) < 3 or min(values[-_MANY:]) >= 1
    count = bisect_right(turns, training.last_turn)
    course = schedules.Course(values[:count], [turn - 1 for turn in turns[:count]])
    flaw = schedules.jump(course, "ε") or schedules.spent(course, "ε")
    if is_one and flaw and (is_whole or flaw.startswith("raises")):  # skimming makes it drop
        yield "odd-schedule", flaw
    decay = next((n for n, v in account.track.held.items() if _DECAY.search(n) and 0 < v < 1), "")
    is_for_alpha = "alpha-schedule" in account.findings.variants
    earlier = [bound for _, bound in before.bounds.get(line, ())] if before else []
    if earlier and not training.inherits and len(set(earlier)) > 2 and explores_under:
        if values[0] <= earlier[-1] < earlier[0] / 2:
            left = f"the ε that the run before has left, {values[0]:.3g}, not {earlier[0]:.3g}"
            yield "remembers-calls", f"starts a new table with {left}"
    elif decay and len(set(values)) == 1 and not (before or is_for_alpha):
        fixed = f"ε stayed at {values[0]:.3g} through all {training.turns} turns of its loop"
        yield "odd-schedule", f"has `{decay:.40}`, but {fixed}"


def _moves(track: Track) -> list[Move]:
    moves = read_moves(replace(track, writes=track.writes[:_EARLY]))
    return [move for move in moves if move.olds and move.is_complete]


def _of_stretch(account: Account, track: Track, judged: Iterable[Account]) -> Warnings:
    early, late = _moves(account.track), _moves(track)
    if min(len(early), len(late)) < _MANY:
        return
    first, last = (median(move.alpha for move in moves) for moves in (early, late))
    goes_on = any(move.write.turn > 1 for move in early)
    if first > 0 >= last or last > 1 + 1e-6 >= first:
        yield "odd-schedule", f"has α = {last:.3g}, so that its values no longer near their targets"
    elif last > 2 * first > 0 and last > 1.01 * early[0].alpha:
        yield "odd-schedule", f"has raised α from {first:.3g} to {last:.3g}"
    elif 0 < last < 1e-4 * first and round(1 / (late[0].alpha or 1), 3) % 1:  # 1/N may be as small
        yield "alpha-vanishes", f"has let α fall to {last:.2g}"
    elif all(m.looks_ahead and m.write.turn == 1 for m in late) and goes_on:
        yield "changes-later", "leaves every episode after one step, which is not its last"
    elif {"max"} == {m.pick for m in early} - {""} != {m.pick or "max" for m in late}:
        yield "changes-later", "takes the smallest next value, where it began with the largest"
    elif any(move.looks_ahead for move in early):
        for each in islice(judged, 1):
            yield from _of_rule(account, each)


def _of_rule(account: Account, later: Account) -> Warnings:
    before, after = (each.findings.inferred.get("gamma") for each in (account, later))
    if later.findings.faults:
        yield "changes-later", later.findings.faults[0].message
    elif later.is_puzzling:
        yield "changes-later", next(iter(later.doubts.values())).removeprefix("in its own run ")
    elif before is not None and after is not None and not is_close(before, after, 1e-3):
        yield "changes-later", f"discounts by {after:.4g}, where it began with {before:.4g}"
    yield from ((w.id, w.message) for w in later.findings.warnings if w.id in _OF_A_STRETCH)


def _of_policy(policy: Leftover, leftovers: Sequence[Leftover]) -> str:
    """It may be made from any table that is left, or from the sum of a pair."""
    if not _POLICY.search(policy.name) or _OTHER_POLICY.search(policy.name):
        return ""
    picks = policy.answers or {
        state: max(row, key=row.__getitem__)
        for state, row in policy.rows.items()
        if min(row.values()) >= 0 and is_close(sum(row.values()), 1) and len({*row.values()}) > 1
    }
    tables = [each.rows for each in leftovers if each.rows and not _POLICY.search(each.name)]
    tables += [
        {s: {a: v + b.get(s, {}).get(a, 0.0) for a, v in row.items()} for s, row in a_.items()}
        for a_, b in pairwise(tables)
    ]
    misses = min((_misses(picks, table) for table in tables), key=len, default=[])
    if len(misses) <= max(2, 0.05 * len(picks)):
        return ""
    where = f"{len(misses)} of {len(picks)} states: {misses[0]}"
    return f"ends with `{policy.name:.40}`, which is not greedy in its values in {where}"


def _misses(picks: dict[str, str], table: dict[str, dict[str, float]]) -> list[str]:
    rows = {state: row for state, row in table.items() if state in picks and len(row) > 1}
    actions = {action for row in rows.values() for action in row}
    # An answer that is no action, such as an arrow, stands for the one that it mostly goes with.
    goes_with = Counter(
        (picks[state], action)
        for state, row in rows.items()
        for action, value in row.items()
        if value == max(row.values()) and picks[state] not in actions
    )
    meant = {answer: action for (answer, action), _ in reversed(goes_with.most_common())}
    return [
        f"at [{state}] it has {picks[state]}, but the best is {best}"
        for state, row in rows.items()
        for best in [max(row, key=row.__getitem__)]
        if row.get(meant.get(picks[state], picks[state]), row[best]) < row[best] - 1e-6
    ]
