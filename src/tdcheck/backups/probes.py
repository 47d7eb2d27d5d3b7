"""The probe on which a learner is traced, and what is known of it apart from the code's word."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from tdcheck.backups.vectors import is_near
from tdcheck.model.backups import Ledger, Traced
from tdcheck.model.probe import Probe, World
from tdcheck.model.run import RESET, Profile, Run, Subject
from tdcheck.model.warrant import CALL, Reading

_EPISODES = 48


def probe_for(profile: Profile, seed: int, *, is_bandit: bool = False) -> Probe:
    n_states = profile.n_states or 7
    terminal = profile.terminal or (n_states - 1,)
    live = (profile.live or tuple(s for s in range(n_states) if s not in terminal))[:6]
    return Probe(
        seed=seed,
        n_states=n_states,
        n_actions=profile.n_actions or 4,
        live=live[:1] if is_bandit else live,
        starts=() if is_bandit else profile.starts or (),
        terminal=terminal,
        lengths=(1,) if is_bandit else (6, 1, 9, 2, 12, 4, 14),
        truncate_at=(0,) if is_bandit or not profile.sees_truncation else (0,) * 6 + (8,),
        episodes=_EPISODES * (6 if is_bandit else 1),
        alpha=0.23,
        epsilon=0.25,
        steady=True,
        traces_backups=True,
    )


def trace(subject: Subject, seed: int, *, is_bandit: bool = False) -> tuple[Probe, Run, Traced]:
    profile = subject.profile()
    probe = probe_for(profile, seed, is_bandit=is_bandit)
    run = subject.run(probe)
    given = {role: getattr(probe, role) for role in ("alpha", "gamma", "epsilon")}
    if profile.defaults.get("epsilon", 0) > 0.5:  # it may be the chance of being greedy
        del given["epsilon"]
    traced = replace(
        run.traced or Traced(),
        name=subject.name,
        reading=_reading(profile),
        given={
            role: value for role, value in given.items() if role in profile.sets and profile.acts
        },
    )
    return probe, run, traced


def _reading(profile: Profile) -> Reading:
    """Code with a loop of its own starts its episodes itself, however it was called."""
    has_loop = profile.contract is not None and profile.contract.shape in ("loop", "script")
    return profile.reading.raised("measured", CALL) if has_loop else profile.reading


def is_of_the_probe(traced: Traced, probe: Probe, run: Run) -> bool:
    """Whether the answers that the child reports are those that the probe gives."""
    world, answers = World(probe), []
    for call in run.calls:
        if call == RESET:
            world.reset()
        elif call >= 0:
            answers.append(world.step(call))
    columns = [[*map(float, column)] for column in zip(*answers, strict=True)]
    return [stream.numbers[:4] for stream in traced.run.streams] == [columns]


def adds_up(ledger: Ledger, run: Run) -> bool:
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
