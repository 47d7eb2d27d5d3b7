"""Starts a file as its author does, in child processes, until its learners have shown enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tdcheck.interpret import returns, sampled, sweeps
from tdcheck.interpret.account import Account, Wish
from tdcheck.interpret.chain import by_lag
from tdcheck.interpret.moves import read_moves
from tdcheck.isolation import CallFailed, ChildLost, Limits, run_confined
from tdcheck.isolation.launch import Launcher
from tdcheck.model.own_run import Entry, Errand, FlagChange, Mishap, OwnRun, Place, Track
from tdcheck.observe import perform

Claim = Callable[[Track], str | None]
LIMITS = Limits(cpu=20.0, idle=3.0, wall=120.0, memory=2**31)
_DYE = 1e-3
_MOST_WISHES = 4


class Watched(NamedTuple):
    entry: Entry
    accounts: list[Account]
    run: OwnRun  # the one that the accounts are of, or else the one that got furthest


class _Attempt(NamedTuple):
    errand: Errand
    run: OwnRun
    accounts: list[Account]

    @property
    def is_decided(self) -> bool:
        return any(account.is_decided for account in self.accounts)

    @property
    def progress(self) -> tuple[int, bool, bool]:
        writes = sum(len(account.track.writes) for account in self.accounts)
        return writes, not self.run.mishap, bool(self.run.mishap and self.run.mishap.is_own)


class Watcher(NamedTuple):
    launcher: Launcher
    claim: Claim  # the algorithm that a learner is meant to be, if anything says so

    def watch(self, errand: Errand) -> Watched:
        first = self._attempt(errand)
        best = self._pursue(self._reread(first))
        for entry in first.run.further:
            if best.is_decided or any(account.is_puzzling for account in best.accounts):
                break
            other = self._attempt(replace(errand, entry=entry, adopts=False))
            other = self._pursue(self._reread(other))
            is_more_telling = other.run.mishap and not (best.run.mishap or entry.call)
            if other.is_decided or (not best.accounts and (other.accounts or is_more_telling)):
                best = other
        return Watched(best.errand.entry, best.accounts, best.run)

    def _reread(self, attempt: _Attempt) -> _Attempt:
        """Try the other things that its author may have had, where the run gives a sign of them."""
        if attempt.run.may_be_python_2 and not attempt.is_decided:
            attempt = self._attempt(replace(attempt.errand, python_2=True))
        if attempt.run.was_answered and not attempt.is_decided:
            other = self._attempt(replace(attempt.errand, choice=1))
            attempt = max(attempt, other, key=lambda each: each.progress)
        if attempt.run.mishap and attempt.run.made_gym_env and not attempt.is_decided:
            attempt = self._with_old_gym(attempt)
        if (mishap := attempt.run.mishap) and attempt.run.read_integers and mishap.within:
            attempt = self._attempt(replace(attempt.errand, keeps_integers=True))
        return attempt

    def _with_old_gym(self, new: _Attempt) -> _Attempt:
        """`import gym` does not tell which API the code expects. `import gymnasium` does."""
        old, mishap = self._attempt(replace(new.errand, old_gym=True)), new.run.mishap
        assert mishap
        if new.run.imports_old_gym:
            return max(new, old, key=lambda each: each.progress)
        if old.is_decided and not new.accounts and not new.errand.entry.call:
            message = f"{mishap.message}: it imports gymnasium, and expects old gym's API"
            for account in old.accounts:
                account.crash(replace(mishap, message=message))
            return old
        return new

    def _attempt(self, errand: Errand) -> _Attempt:
        home = Path(errand.entry.file)
        try:
            run = run_confined(
                perform, errand, OwnRun, home=home, limits=LIMITS, launcher=self.launcher
            )
        except (ChildLost, CallFailed) as error:
            run = OwnRun(mishap=Mishap(str(error), [], is_own=False))
        return _Attempt(errand, run, list(_accounts(run, errand, self.claim)))

    def _pursue(self, attempt: _Attempt) -> _Attempt:
        """Run again, with one change at a time, for what was not seen."""
        granted: list[Wish] = []
        for _ in range(_MOST_WISHES):
            wishes = [w for each in attempt.accounts for w in each.pending_wishes]
            if (wish := next((w for w in wishes if w not in granted), None)) is None:
                break
            granted.append(wish)
            again = self._attempt(_granting(attempt.errand, wish))
            later = {each.identity: each for each in again.accounts}
            for account in attempt.accounts:
                if account.identity in later and not account.is_closed:
                    account.complete(later[account.identity], is_as_written=wish == "longer")
        return attempt


def _granting(errand: Errand, wish: Wish) -> Errand:
    if isinstance(wish, FlagChange):
        return replace(errand, change=wish, writes=errand.writes // 3)
    if isinstance(wish, Place):
        return replace(errand, brief=wish)
    if wish == "scattered":
        return replace(errand, scatters=True, writes=3 * errand.writes)
    if wish == "dyed":
        return replace(errand, dye=_DYE, writes=2 * errand.writes)
    return replace(errand, writes=8 * errand.writes, seconds=1.5 * errand.seconds)


def _accounts(run: OwnRun, errand: Errand, claim: Claim) -> Iterator[Account]:
    for track in run.tracks:
        for account in _interpreted(Account(track, claim(track)), run, errand):
            if run.mishap and run.mishap.is_own and _is_within(run.mishap, track):
                account.crash(run.mishap)
            account.findings.settle("update")
            yield account


def _interpreted(account: Account, run: OwnRun, errand: Errand) -> Iterator[Account]:
    """A track that is no learner, such as a log of scores, gets no account."""
    if sweeps.is_planner(account.track):
        sweeps.interpret(account, has_ended=bool(errand.brief and not run.out_of_time_at))
        yield account
    elif sampled.is_sampled(moves := read_moves(account.track)):
        for lag, part in by_lag(moves).items():
            each = Account(account.track, account.claim, part=lag)
            sampled.interpret(each, part, run, errand)
            if each.is_decided or sampled.is_plainly_learning(part):
                yield each
    elif returns.is_averaging(moves) and returns.interpret(account, moves, run):
        yield account


def _is_within(mishap: Mishap, track: Track) -> bool:
    return track.places[0].function in mishap.within
