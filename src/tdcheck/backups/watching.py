"""Starts a file under the tracer, in child processes, until its learners have shown enough."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from tdcheck.backups import endings
from tdcheck.backups.hearing import Hearing, hearings_of
from tdcheck.backups.invented import holds_on_any_world
from tdcheck.backups.judging import judge
from tdcheck.backups.ruling import Ruling, Wish
from tdcheck.backups.tracing import probe_learners, trace_own_run
from tdcheck.backups.walk import Walk
from tdcheck.interpret.starting import Starter
from tdcheck.interpret.steps import WorldSteps
from tdcheck.interpret.watching import LIMITS
from tdcheck.isolation import CallFailed, ChildLost, run_confined
from tdcheck.isolation.launch import Launcher
from tdcheck.model.backups import Focus, Ledger, Probing, Thinning, Traced, Tracing
from tdcheck.model.evidence import Evidence
from tdcheck.model.own_run import Errand, FlagChange, OwnRun, Stream
from tdcheck.verdict.merging import Examined

_FEW_BACKUPS = 23
_FEW_ENDS = 60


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
        found = self._confined(probe_learners, probing, list[tuple[str, Evidence]])
        return [Examined(*each) for each in found or ()]

    def _start(self, errand: Errand) -> _Start:
        traced = self._trace(errand)
        sizes = (sum(bool(b.ahead) for b in ledger.backups) for ledger in traced.ledgers)
        full = sum(size for size in sizes if size >= errand.writes)
        return _Start(errand, traced.run, list(hearings_of(traced, errand)), full)

    def _pursue(self, start: _Start) -> _Start:
        """Run again to see an episode end: made to, which may acquit, and then for longer."""
        errand, rulings = start.errand, [hearing.ruling for hearing in start.hearings]
        if start.run.out_of_time_at and start.size < _FEW_BACKUPS:
            return start  # another run would get no further
        wishes = (wish for ruling in rulings for wish in ruling.wishes)
        for wish in list(dict.fromkeys(wishes))[:2]:
            settled = {_identity(r.ledger) for r in rulings if r.is_decided}
            # An end that really comes may still convict what no rule explains.
            is_real = isinstance(wish, Focus) and wish.flags
            waiting = [r for r in rulings if wish in r.wishes and (is_real or not r.is_closed)]
            if not (waiting := [r for r in waiting if _identity(r.ledger) not in settled]):
                continue
            traced = self._trace(_granting(errand, wish), wish)
            for ruling in waiting:
                for ledger in traced.ledgers:
                    if _identity(ledger) == _identity(ruling.ledger) and not ruling.is_decided:
                        _complete(ruling, ledger, traced, wish)
        return start

    def _trace(self, errand: Errand, wish: Wish | None = None) -> Traced:
        tracing = Tracing(errand=errand, focus=wish if isinstance(wish, Focus) else None)
        if isinstance(wish, Thinning):
            tracing = replace(tracing, thinning=wish)
        return self._confined(trace_own_run, tracing, Traced) or Traced()

    def _confined(self, function: Callable[[Any], Any], task: Tracing | Probing, kind: Any) -> Any:
        home = Path(task.errand.entry.file)
        try:
            return run_confined(
                function, task, kind, home=home, limits=LIMITS, launcher=self.launcher
            )
        except (ChildLost, CallFailed):
            return None


def _granting(errand: Errand, wish: Wish) -> Errand:
    if isinstance(wish, FlagChange):
        return replace(errand, change=wish, writes=errand.writes // 3)
    is_of_ends = isinstance(wish, Focus) and wish.flags
    return replace(errand, writes=_FEW_ENDS if is_of_ends else 5 * errand.writes, scatters=True)


def _identity(ledger: Ledger) -> tuple[str, str]:
    return ledger.places[0].file, ledger.places[0].function


def _terminal_answers(stream: Stream, flags: Sequence[int]) -> set[int]:
    """It holds only the ends of episodes. With one flag, a time limit ends the longest."""
    steps = WorldSteps(stream, [], None, list(flags), 0)
    if steps.tells_endings_apart:
        return {i for i, kind in steps.endings.items() if kind == "terminal"}
    lengths = {i: b - a for i, (a, b) in enumerate(pairwise(stream.times), 1)}
    return {i for i, length in lengths.items() if length < 0.9 * max(lengths.values())}


def _complete(ruling: Ruling, ledger: Ledger, traced: Traced, wish: Wish) -> None:
    """Take the ends of episodes from a later run."""
    later = Ruling(ledger)
    if isinstance(wish, FlagChange):
        later = judge(ledger, traced.run.streams) or later
        if later.is_closed or "terminal" in later.doubts or not later.method:
            return
    elif not isinstance(wish, Focus) or (not wish.flags and ruling.memory in ("none", "trace")):
        later = judge(ledger, traced.run.streams) or later
    elif not wish.flags:
        endings.check(later, Walk(ledger.backups, traced.run.streams))
    else:
        for stream in (s for s in traced.run.streams if s.place.line == wish.line):
            terminal = _terminal_answers(stream, wish.flags)
            over = {bisect_right(stream.times, b.time) - 1: b for b in reversed(ledger.backups)}
            if last := [b for i, b in over.items() if i in terminal]:
                later.ledger = replace(ledger, backups=[*ruling.ledger.backups, *ledger.backups])
                endings.check_terminal(later, last)
    if later.findings.statuses.get("terminal") == "pass" and not later.is_puzzling:
        ruling.findings.observations += [
            seen
            for seen in later.findings.observations
            if seen.finding.check == "terminal" or not isinstance(wish, Thinning)  # plans were cut
        ]
        ruling.findings.warnings += later.findings.warnings
        ruling.findings.settle("terminal")
        ruling.doubts.pop("terminal", None)
