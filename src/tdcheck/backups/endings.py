"""What a learner does where an episode ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from tdcheck.backups.ruling import Ruling, shown
from tdcheck.backups.vectors import is_near
from tdcheck.backups.walk import Walk
from tdcheck.model.backups import Backup, Hastening
from tdcheck.model.own_run import FlagChange

_SPOILERS = ("wrong-entry", "trace-marks-next-step")  # they write to terminal states
_EVERY = 23  # steps, between forced ends


def dead_ends(ruling: Ruling) -> Callable[[Backup], bool]:
    """Tells whether nothing is ever learned about the state ahead."""
    learned = {cell for backup in ruling.ledger.backups for cell in backup.features}
    widest = max((len(backup.choice) for backup in ruling.ledger.backups), default=0)

    def is_dead_end(backup: Backup) -> bool:
        # Where a table's rows are actions, a row has more entries than are ever compared.
        is_a_state = ruling.target != "state" and not 0 < 3 * widest < len(backup.options)
        options = backup.options if is_a_state else ()
        return learned.isdisjoint({*backup.ahead, *(c for o in options for c in o.features)})

    return is_dead_end


def boundaries(ruling: Ruling, walk: Walk) -> set[int]:
    """The steps that were surely the last of an episode."""
    is_dead_end, found, met = dead_ends(ruling), set(), set[int]()
    for t, (backup, following) in enumerate(pairwise(walk.backups)):
        link = walk.links[t]
        met.update(backup.row or backup.features)
        is_left = link is False and walk.is_tabular and is_dead_end(backup)
        # A literal 0 may also stand in for an entry that does not exist yet.
        is_known = not met.isdisjoint(following.features) or (
            t in walk.laps and not walk.is_tabular
        )
        is_masked = not backup.ahead and (backup.options or is_known)
        if is_masked or is_left or (t in walk.ends and not link):
            found.add(t)
    if not (walk.is_tabular or walk.backups[-1].ahead):  # what follows an episode may be slow
        found.add(len(walk.backups) - 1)
    return found | _before_skips(walk)


def _before_skips(walk: Walk) -> set[int]:
    answers = walk.world.answers if walk.world else []
    return {t for t, (a, b) in enumerate(pairwise(answers)) if b > a + 1}


def check(ruling: Ruling, walk: Walk) -> None:
    backups, ends, world = walk.backups, walk.ends, walk.world
    if world and _skips_last_updates(ruling, walk):
        return
    known = len(world.answers) if world and world.endings else 0
    early = [backups[t] for t in range(known) if t not in ends and not backups[t].ahead]
    if len(early) > 0.2 * known:  # a few may be due to a step limit or a test of its own
        return ruling.puzzle("terminal", f"within an episode {shown(early[0])}, with no next")
    if cut := [backups[t] for t, kind in ends.items() if kind == "truncation"]:
        if not any(backup.ahead for backup in cut):
            seen = f"At a time limit {shown(cut[0])}."
            ruling.observe("truncation-as-termination", cut[0], seen)
        ruling.findings.settle("truncation")
    terminal = [t for t, kind in ends.items() if kind == "terminal"]
    if terminal and all(walk.links[t] for t in terminal[:-1]) and len(terminal) > 3:
        return _name_restarts(ruling, walk, terminal[:-1])
    if len(terminal) > 5 and walk.has_rows and all(walk.reached[t] for t in terminal[:-1]):
        return ruling.puzzle("terminal", "it goes on from terminal states")
    if (
        sum(bool(walk.links[t]) for t, kind in ends.items() if kind == "truncation")
        > len(cut) / 2
        > 2
    ):
        ruling.findings.warn("truncated-ignored")
    if world and world.rewards and not all(map(walk.is_paid, range(len(world.answers)))):
        ruling.findings.warn("own-rewards")
    if terminal:
        _check_rewards(ruling, walk, terminal)
        return check_terminal(ruling, [backups[t] for t in terminal])
    if (won := _specially_paid(walk)) and not any(backup.value_ahead for backup in won):
        return check_terminal(ruling, won)
    if last := sorted(boundaries(ruling, walk) - {t for t in ends if ends[t] == "truncation"}):
        if not any(backups[t].value_ahead for t in last):
            return check_terminal(ruling, [backups[t] for t in last])
        if not ends:
            cause = f"where an episode seems to end {shown(backups[last[-1]])}"
            return ruling.puzzle("terminal", cause)
    if not (ruling.ledger.can_end or (world and world.flags)):  # its task is a continuing one
        return ruling.findings.settle("terminal", "inapplicable")
    ruling.miss("terminal", "no episode reached a terminal state")
    ruling.limits_met = len(ends)
    if world and (flags := tuple(world.flags)):
        file, line = world.stream.place.file, world.stream.place.line
        ruling.wishes += [Hastening(file, line, flags), FlagChange(file, line, flags[0], _EVERY)]
    else:
        ruling.wishes.append("longer")
    return None


def _specially_paid(walk: Walk) -> list[Backup]:
    """A lone end may be a limit on steps, but seldom one with a reward that no other step had."""
    usual = {backup.reward for t, backup in enumerate(walk.backups) if t not in walk.ends}
    ends = (walk.backups[t] for t, kind in walk.ends.items() if kind == "cap")
    return [backup for backup in ends if backup.reward > max(usual)] if 0 < len(usual) < 5 else []


def _name_restarts(ruling: Ruling, walk: Walk, terminal: Sequence[int]) -> None:
    """With one flag, a world may go on from wherever it was, and be cut into episodes anyhow."""
    backups = walk.backups
    wrong = [backups[t] for t in terminal if backups[t].value_ahead]
    starts = {min(backups[t].row, default=t + 1) for t in (0, *(t + 1 for t in terminal))}
    is_restart = len(starts) == 1 < len({min(backup.row, default=0) for backup in backups})
    if len(wrong) > 6 and (is_restart or (walk.world and walk.world.tells_endings_apart)):
        seen = f"At a terminal step {shown(wrong[-1])}, and the next episode began in that state."
        ruling.observe("bootstraps-across-reset", wrong[-1], seen)
    else:
        ruling.puzzle("terminal", "it bootstraps from the start of the next episode")


def _skips_last_updates(ruling: Ruling, walk: Walk) -> bool:
    world = walk.world
    assert world is not None
    over = [i for i, kind in world.endings.items() if kind == "terminal" and i < world.answers[-1]]
    skipped = [i for i in over if i not in world.writes and i - 1 in world.writes]
    if len(skipped) >= 2 and not any(i in world.writes for i in over):
        fault, update = "terminal-update-skipped", "an update"
        if ruling.ledger.moves_blindly:
            fault, update = "terminal-error-incomplete", "an update that read its weights"
        seen = f"None of the {len(over)} steps that ended an episode was followed by {update}."
        ruling.observe(fault, walk.backups[-1], seen)
        return True
    return False


def _check_rewards(ruling: Ruling, walk: Walk, terminal: Sequence[int]) -> None:
    world, backups = walk.world, walk.backups
    if world and world.rewards and all(map(walk.is_paid, walk.inner)):
        due = [t for t in terminal if not is_near(world.rewards[world.answers[t]], 0)]
        if len(due) > 2 and not any(backups[t].reward for t in due):
            last = backups[due[-1]]
            ruling.observe("terminal-reward-dropped", last, f"At a terminal step {shown(last)}.")


def check_terminal(ruling: Ruling, last: Sequence[Backup]) -> None:
    """For the backups of steps that ended in a terminal state."""
    ruling.terminal_steps, unmasked = last, [backup for backup in last if backup.ahead]
    if wrong := [backup for backup in unmasked if backup.value_ahead]:
        seen = f"At a terminal step {shown(wrong[-1])}, but the next value should be 0."
        if any(fault.id in _SPOILERS for fault in ruling.findings.faults):
            return None
        # A learner that is never paid may keep each outcome as a terminal state's value.
        if len(unmasked) == len(last) and any(backup.reward for backup in ruling.ledger.backups):
            ruling.observe("terminal-value-not-zero", wrong[-1], seen)
        else:
            ruling.puzzle("terminal", f"at some terminal steps it bootstraps: {shown(wrong[-1])}")
    elif unmasked and not all(map(dead_ends(ruling), unmasked)):
        return ruling.miss(
            "terminal", "it bootstrapped past the end, from values that were still 0"
        )
    elif unmasked:
        ruling.findings.warn("no-terminal-mask")
    return ruling.findings.settle("terminal")
