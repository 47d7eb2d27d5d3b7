"""Starts a file under the tracer, in child processes, until its learners have shown enough."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from tdcheck.backups import endings, settings
from tdcheck.backups.judging import judge
from tdcheck.backups.ruling import Ruling, Wish
from tdcheck.backups.tracing import trace_driven, trace_own_run
from tdcheck.backups.walk import Walk
from tdcheck.interpret.steps import WorldSteps
from tdcheck.interpret.watching import LIMITS
from tdcheck.isolation import CallFailed, ChildLost, run_confined
from tdcheck.isolation.launch import Launcher
from tdcheck.model.backups import Focus, Ledger, Traced, Tracing
from tdcheck.model.own_run import Errand, FlagChange

_MOST_LONG_RUNS = 2


class Hearing(NamedTuple):
    """A ruling, and the run that it is on."""

    ruling: Ruling
    traced: Traced
    errand: Errand


class Listener(NamedTuple):
    launcher: Launcher

    def own_run(self, errand: Errand) -> list[Hearing]:
        first, best = self._start(errand)
        last, spent = first, 0
        for entry in first.run.further:
            spent += last.run.out_of_time_at is not None
            if best or _size(last) >= errand.writes or spent >= _MOST_LONG_RUNS:
                break
            last, best = self._start(replace(errand, entry=entry, adopts=False))
        return best

    def driven(self, errand: Errand) -> list[Hearing]:
        found = self._confined(trace_driven, Tracing(errand=errand), list[Traced]) or []
        return [hearing for traced in found for hearing in hearings_of(traced, errand)]

    def _start(self, errand: Errand) -> tuple[Traced, list[Hearing]]:
        """The imports tell neither the version of Python nor that of gym, but a crash does."""
        first = traced = self._trace(errand)
        if traced.run.may_be_python_2 and not _size(traced):
            traced = self._trace(errand := replace(errand, python_2=True))
        if traced.run.was_answered and not _size(traced):
            traced = self._trace(errand := replace(errand, choice=1))
        if traced.run.mishap and traced.run.made_gym_env and _size(traced) < 50:
            older = self._trace(replace(errand, old_gym=True))
            if _size(older) > _size(traced):
                traced, errand = older, replace(errand, old_gym=True)
        hearings = list(hearings_of(traced, errand))
        self._pursue(errand, [hearing.ruling for hearing in hearings])
        return first, hearings

    def _pursue(self, errand: Errand, rulings: list[Ruling]) -> None:
        """Run again to see an episode end: made to, which may acquit, and then for longer."""
        wishes = (wish for ruling in rulings for wish in ruling.wishes)
        for wish in list(dict.fromkeys(wishes))[:2]:
            settled = {_identity(r.ledger) for r in rulings if r.is_decided}
            waiting = [r for r in rulings if wish in r.wishes and not r.is_closed]
            if not (waiting := [r for r in waiting if _identity(r.ledger) not in settled]):
                continue
            if isinstance(wish, FlagChange):
                traced = self._trace(replace(errand, change=wish, writes=errand.writes // 3))
            else:
                longer = replace(
                    errand, seconds=1.6 * errand.seconds, writes=5 * errand.writes, scatters=True
                )
                traced = self._trace(longer, None if wish == "longer" else wish)
            for ruling in waiting:
                for ledger in traced.ledgers:
                    if _identity(ledger) == _identity(ruling.ledger) and not ruling.is_decided:
                        _complete(ruling, ledger, traced, wish)

    def _trace(self, errand: Errand, focus: Focus | None = None) -> Traced:
        return (
            self._confined(trace_own_run, Tracing(errand=errand, focus=focus), Traced) or Traced()
        )

    def _confined(self, function: Callable[[Tracing], Any], tracing: Tracing, kind: Any) -> Any:
        home = Path(tracing.errand.entry.file)
        try:
            return run_confined(
                function, tracing, kind, home=home, limits=LIMITS, launcher=self.launcher
            )
        except (ChildLost, CallFailed):
            return None


def _size(traced: Traced) -> int:
    return sum(len(ledger.backups) for ledger in traced.ledgers)


def _identity(ledger: Ledger) -> tuple[str, str]:
    return ledger.places[0].file, ledger.places[0].function


def hearings_of(traced: Traced, errand: Errand) -> Iterator[Hearing]:
    streams = [stream for stream in traced.run.streams if not stream.is_appended]
    with np.errstate(all="ignore"):
        rulings = [ruling for ledger in traced.ledgers if (ruling := judge(ledger, streams))]
    for ruling in rulings:
        settings.check(ruling, traced.given)
        # A dutch trace, or a model's mean, is moved much as weights are.
        is_aside = ruling.memory == "episode" and any(r.memory != "episode" for r in rulings)
        if not (is_aside and ruling.is_puzzling):
            yield Hearing(ruling, traced, errand)


def _complete(ruling: Ruling, ledger: Ledger, traced: Traced, wish: Wish) -> None:
    """Take the ends of episodes from a later run."""
    later = Ruling(ledger)
    if isinstance(wish, FlagChange):
        later = judge(ledger, traced.run.streams) or later
        if later.is_closed or "terminal" in later.doubts or not later.method:
            return
    elif wish == "longer" or (not wish.flags and ruling.memory in ("none", "trace")):
        later = judge(ledger, traced.run.streams) or later
    elif not wish.flags:
        endings.check(later, Walk(ledger.backups, traced.run.streams))
    else:
        for stream in (s for s in traced.run.streams if s.place.line == wish.line):
            kinds = WorldSteps(stream, [], None, list(wish.flags), 0).endings
            over = {bisect_right(stream.times, b.time) - 1: b for b in reversed(ledger.backups)}
            if last := [b for i, b in over.items() if kinds.get(i) == "terminal"]:
                later.ledger = replace(ledger, backups=[*ruling.ledger.backups, *ledger.backups])
                endings.check_terminal(later, last)
    if later.findings.statuses.get("terminal") == "pass" and not later.is_puzzling:
        ruling.findings.observations += later.findings.observations
        ruling.findings.warnings += later.findings.warnings
        ruling.findings.settle("terminal")
        ruling.doubts.pop("terminal", None)
