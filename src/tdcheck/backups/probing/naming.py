"""Traces a learner's backups on a probe: to name its fault, or to judge what a replay cannot."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from tdcheck.backups.hearing import Hearing, hearings_of
from tdcheck.backups.probing.bench import Bench
from tdcheck.backups.vectors import is_near
from tdcheck.model.backups import Ledger, Traced
from tdcheck.model.own_run import Entry, Errand
from tdcheck.model.probe import Probe, World
from tdcheck.model.run import RESET, Run

_EPISODES = 48


def hearing_on(bench: Bench, *, is_bandit: bool, trusted: bool) -> Hearing | None:
    """Unless it is `trusted`, the code's own account must agree with the probe and its result."""
    profile = bench.lab.profile
    pulls = {"lengths": (1,), "truncate_at": (0,), "live_states": 1, "starts": ()}
    design = pulls | {"episodes": 6 * _EPISODES} if is_bandit else {"episodes": _EPISODES}
    probe = bench.probe(0, "traced", alpha=0.23, epsilon=0.25, traces_backups=True, **design)
    run = bench.lab.runs[probe]
    given = {role: getattr(probe, role) for role in ("alpha", "gamma") if role in profile.sets}
    traced = replace(run.traced or Traced(), reading=profile.reading, given=given)
    hearings = list(hearings_of(traced, Errand(entry=Entry(profile.file), subject=profile.file)))
    if len(hearings) != 1 or not (trusted or _is_of_the_probe(traced, probe, run)):
        return None
    ruling = hearings[0].ruling
    is_tabular = "linear-features" not in ruling.findings.variants
    if not (trusted or ruling.is_closed) and is_tabular and not _adds_up(ruling.ledger, run):
        ruling.miss("update", "it does not return the values that its updates made")
    return hearings[0]


def _is_of_the_probe(traced: Traced, probe: Probe, run: Run) -> bool:
    """Whether the answers that the child reports are those that the probe gives."""
    world, answers = World(probe), []
    for call in run.calls:
        if call == RESET:
            world.reset()
        elif call >= 0:
            answers.append(world.step(call))
    columns = [[*map(float, column)] for column in zip(*answers, strict=True)]
    return [stream.numbers[:4] for stream in traced.run.streams] == [columns]


def _adds_up(ledger: Ledger, run: Run) -> bool:
    """Whether the table that was returned holds what the backups made, starting from its values."""
    totals: Counter[int] = Counter()
    for backup in ledger.backups:
        for cell, value in backup.row.items():
            if cell not in totals:
                totals[cell] = value  # type: ignore[assignment]
        totals.update({cell: backup.error * each for cell, each in backup.direction.items()})
        totals.update(backup.remainder)
    returned = run.returned.values if run.returned else []
    return all(any(is_near(total, value) for value in returned) for total in totals.values())
