"""Starts a file under the tracer, in child processes, until its learners have shown enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from tdcheck.backups.bandits import is_one_of_many
from tdcheck.backups.hearing import Hearing, hearings_of
from tdcheck.backups.invented import holds_on_any_world
from tdcheck.backups.ruling import Ruling, Wish
from tdcheck.backups.tracing import probe_learners, trace_own_run
from tdcheck.backups.vectors import ratio
from tdcheck.interpret.moves import share
from tdcheck.interpret.starting import Starter
from tdcheck.interpret.watching import LIMITS, PROBING_SECONDS
from tdcheck.isolation import CallFailed, ChildLost, Limits, run_confined
from tdcheck.isolation.launch import Launcher
from tdcheck.model.backups import Backup, Hastening, Ledger, Probing, Traced, Tracing
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import Errand, FlagChange, OwnRun
from tdcheck.verdict.merging import Examined

_FEW_BACKUPS = 23
_LAST_STEPS = 40
_UNMASKED = "terminal-value-not-zero"
_LEAD = 5  # steps
_LIMITS = 5  # episodes


class _Start(NamedTuple):
    """One start of a file."""

    errand: Errand
    run: OwnRun
    hearings: list[Hearing]
    unexplained: int  # backups, of learners that showed all that was asked for

    @property
    def size(self) -> int:
        return sum(len(each.ruling.ledger.backups) for each in self.hearings) or self.unexplained

    @property
    def is_decided(self) -> bool:
        return any(each.ruling.is_decided for each in self.hearings)

    @property
    def is_puzzling(self) -> bool:
        return any(each.ruling.is_puzzling for each in self.hearings)


class Listener(NamedTuple):
    launcher: Launcher

    def own_run(self, errand: Errand) -> list[Hearing]:
        best = Starter(self._start).best(errand, self._pursue)
        return best.hearings if best else []

    def on_invented_world(self, starts: Sequence[Errand]) -> list[Hearing]:
        """The last resort, for starts that stopped for want of a world."""
        for start in starts:
            change = {"invents": True, "steers": True, "hurries": False, "seconds": 1.0}
            made = self._start(replace(start, **change, writes=start.writes // 3))
            if standing := list(filter(holds_on_any_world, made.hearings)):
                return [] if made.is_puzzling else standing
            if made.hearings or made.run.out_of_time_at:
                break
        return []

    def probed(self, probing: Probing) -> list[Examined]:
        limits = LIMITS if probing.method or probing.bind else replace(LIMITS, cpu=PROBING_SECONDS)
        found = self._confined(probe_learners, probing, list[tuple[str, Evidence]], limits)
        return [Examined(*each) for each in found or ()]

    def _start(self, errand: Errand) -> _Start:
        traced = self._trace(Tracing(errand=errand))
        crowded = [each for each in traced.ledgers if is_one_of_many(each.backups)]
        if loops := {backup.loop for ledger in crowded for backup in ledger.backups}:
            traced = self._trace(Tracing(errand=errand, thinned=tuple(loops)))
        sizes = (sum(bool(b.ahead) for b in ledger.backups) for ledger in traced.ledgers)
        full = sum(size for size in sizes if size >= errand.writes)
        return _Start(errand, traced.run, list(hearings_of(traced, errand)), full)

    def _pursue(self, start: _Start) -> _Start:
        """Run again to see an episode end: hastened, or else made to, which can only acquit."""
        rulings = [hearing.ruling for hearing in start.hearings]
        if start.run.out_of_time_at and start.size < _FEW_BACKUPS:
            return start  # another run would get no further
        wishes = (wish for ruling in rulings for wish in ruling.wishes)
        for wish in list(dict.fromkeys(wishes))[:3]:
            settled = {_identity(r.ledger) for r in rulings if r.is_decided}
            # An end that really comes may still convict what no rule explains.
            is_real = not isinstance(wish, FlagChange)
            waiting = [r for r in rulings if wish in r.wishes and (is_real or not r.is_closed)]
            if waiting := [r for r in waiting if _identity(r.ledger) not in settled]:
                unmasked = [*self._grant(wish, start, waiting)]
                if unmasked and isinstance(wish, Hastening):  # the steps before may reach its row
                    [*self._grant(replace(wish, lead=_LEAD), start, unmasked)]
        return start

    def _grant(self, wish: Wish, start: _Start, waiting: Sequence[Ruling]) -> Iterator[Ruling]:
        """Gives those that bootstrapped past an end, from values that were 0."""
        errand = start.errand
        thinned = tuple({loop for ruling in waiting for loop in ruling.planning_loops})
        if isinstance(wish, FlagChange):
            tracing = Tracing(errand=replace(errand, change=wish, writes=errand.writes // 3))
        elif isinstance(wish, Hastening):
            errand = replace(errand, writes=errand.writes // 4, scatters=True)
            tracing = Tracing(errand=errand, hastening=wish, thinned=thinned)
        elif start.run.out_of_time_at and (loop := _unfinished_loop(waiting[0].ledger)):
            # Watched, it is too slow to get there, so only its last steps are.
            scouted = self._trace(Tracing(errand=errand, awaited=(loop, 0)))
            if scouted.run.out_of_time_at or scouted.turns <= _LAST_STEPS:
                return
            # A long trace takes more of the quota.
            writes = (12 if waiting[0].memory != "none" else 4) * _LAST_STEPS
            errand = replace(errand, writes=writes, seconds=errand.seconds + 1)
            tracing = Tracing(errand=errand, awaited=(loop, scouted.turns - _LAST_STEPS))
        else:
            errand = replace(errand, writes=5 * errand.writes, scatters=True)
            tracing = Tracing(errand=errand, thinned=thinned)
        later = list(hearings_of(self._trace(tracing), errand))
        for ruling in waiting:
            alike = [e for e in later if _identity(e.ruling.ledger) == _identity(ruling.ledger)]
            alike.sort(
                key=lambda e: (not e.ruling.terminal_steps, e.ruling.memory != ruling.memory)
            )
            for each in alike[:1]:
                _complete(ruling, each, wish)
                steps = each.ruling.terminal_steps
                if steps and all(step.ahead and not step.value_ahead for step in steps):
                    yield ruling

    def _trace(self, tracing: Tracing) -> Traced:
        return self._confined(trace_own_run, tracing, Traced) or Traced()

    def _confined(
        self,
        function: Callable[[Any], Any],
        task: Tracing | Probing,
        kind: Any,
        limits: Limits = LIMITS,
    ) -> Any:
        home = Path(task.errand.entry.file)
        try:
            return run_confined(
                function, task, kind, home=home, limits=limits, launcher=self.launcher
            )
        except (ChildLost, CallFailed):
            return None


def _unfinished_loop(ledger: Ledger) -> int | None:
    """The innermost one that all its backups were made in one run of."""
    first, last = ledger.backups[0].laps, ledger.backups[-1].laps
    return max(
        (site for site in first if first[site] == last.get(site)),
        key=first.__getitem__,
        default=None,
    )


def _identity(ledger: Ledger) -> tuple[str, str]:
    return ledger.places[0].file, ledger.places[0].function


def _complete(ruling: Ruling, hearing: Hearing, wish: Wish) -> None:
    """Take the ends of episodes from a later run. All else in it may be tdcheck's doing."""
    later = hearing.ruling
    seen = [each for each in later.findings.observations if each.finding.check == "terminal"]
    if isinstance(wish, FlagChange) and (later.is_closed or not later.method):
        faults = {each.id for each in later.findings.faults}
        is_only_unmasked = faults in ({_UNMASKED}, {"bootstraps-across-reset"})
        if hearing.traced.is_endless and is_only_unmasked and not later.is_puzzling:
            _settle_as_endless(ruling, later)
        return
    if isinstance(wish, Hastening) and wish.lead:
        # Code that reads its state off the world would have been at the end for all these steps.
        backups, span = later.ledger.backups, 1 if later.planning_loops else wish.lead
        ends = (backups.index(backup) + 1 for backup in later.terminal_steps)
        stays = share(all(map(_stays, backups[end - span : end])) for end in ends) > 0.5
        seen = [each for each in seen if each.finding.id == _UNMASKED and not stays]
    elif later.findings.statuses.get("terminal") == "pass" and "terminal" not in later.doubts:
        ruling.findings.warnings += later.findings.warnings
        ruling.findings.settle("terminal")
        ruling.doubts.pop("terminal", None)
    elif isinstance(wish, Hastening) and _has_only_limits(hearing):
        _settle_as_endless(ruling, later)
    ruling.findings.observations += seen


def _settle_as_endless(ruling: Ruling, later: Ruling) -> None:
    if all(backup.ahead for backup in later.ledger.backups):
        ruling.findings.warn("no-terminal-mask")
    ruling.findings.settle("terminal", "inapplicable")
    ruling.doubts.pop("terminal", None)


def _has_only_limits(hearing: Hearing) -> bool:
    """Whether random play met nothing but a limit on steps. Features could hide too much."""
    ruling = hearing.ruling
    is_table = ruling.method and "linear-features" not in ruling.findings.variants
    is_open = ruling.is_closed or ruling.terminal_steps or hearing.traced.run.can_terminate
    return bool(is_table) and ruling.limits_met >= _LIMITS and not is_open


def _stays(backup: Backup) -> bool:
    ahead = (backup.ahead, *(option.features for option in backup.options))
    return any(ratio(each, backup.features) for each in ahead)
