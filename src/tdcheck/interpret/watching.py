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
from tdcheck.model.own_run import Entry, Errand, FlagChange, Mishap, OwnRun, Track
from tdcheck.observe import perform

Claim = Callable[[Track], str | None]
LIMITS = Limits(cpu=15.0, idle=3.0, wall=120.0, memory=2**31)
_DYE = 1e-3
_MOST_WISHES = 3


class Watched(NamedTuple):
    entry: Entry
    accounts: list[Account]
    mishap: Mishap | None  # of the file itself, run as a script


class Watcher(NamedTuple):
    launcher: Launcher
    claim: Claim  # the algorithm that a learner is meant to be, if anything says so

    def watch(self, errand: Errand) -> Watched:
        errand, run, accounts = self._start(errand)
        best = Watched(errand.entry, self._pursue(errand, accounts), run.mishap)
        for entry in run.further:
            if any(account.is_decided or account.is_puzzling for account in best.accounts):
                break
            tried, _, accounts = self._start(
                replace(errand, entry=entry, old_gym=False, adopts=False)
            )
            accounts = self._pursue(tried, accounts)
            if accounts and (not best.accounts or any(each.is_decided for each in accounts)):
                best = Watched(entry, accounts, best.mishap)
        return best

    def _start(self, errand: Errand) -> tuple[Errand, OwnRun, list[Account]]:
        """The import does not tell which gym API the code expects, but a crash does."""
        run, accounts = self._run(errand)
        if run.may_be_python_2 and not (errand.python_2 or any(a.is_decided for a in accounts)):
            return self._start(replace(errand, python_2=True))
        if run.was_answered and not (errand.choice or any(a.is_decided for a in accounts)):
            other = self._start(replace(errand, choice=1))
            if _length(other[2]) > _length(accounts):
                return other
        if not (run.mishap and run.made_gym_env) or any(a.is_decided for a in accounts):
            return errand, run, accounts
        old_errand = replace(errand, old_gym=True)
        old_run, old_accounts = self._run(old_errand)
        if _length(old_accounts) <= _length(accounts) and (accounts or old_run.mishap):
            return errand, run, accounts
        if run.imports_old_gym or not old_accounts:
            return old_errand, replace(old_run, further=run.further), old_accounts
        message = f"{run.mishap.message}: it imports gymnasium, and expects old gym's API"
        crash = Mishap(message, run.mishap.frames, is_own=True)
        for account in old_accounts:
            account.crash(crash)
        return old_errand, replace(run, mishap=crash), old_accounts

    def _run(self, errand: Errand) -> tuple[OwnRun, list[Account]]:
        home = Path(errand.entry.file)
        try:
            run = run_confined(
                perform, errand, OwnRun, home=home, limits=LIMITS, launcher=self.launcher
            )
        except (ChildLost, CallFailed) as error:
            return OwnRun(mishap=Mishap(f"it was stopped ({error})", [], is_own=False)), []
        return run, list(_accounts(run, errand, self.claim))

    def _pursue(self, errand: Errand, accounts: list[Account]) -> list[Account]:
        """Run again, with one change at a time, for what was not seen."""
        granted: list[Wish] = []
        for _ in range(_MOST_WISHES):
            wishes = [w for each in accounts if not each.is_closed for w in each.wishes]
            if (wish := next((w for w in wishes if w not in granted), None)) is None:
                break
            granted.append(wish)
            later = {each.identity: each for each in self._run(_granting(errand, wish))[1]}
            for account in accounts:
                if account.identity in later and not account.is_closed:
                    account.complete(later[account.identity], is_as_written=wish == "longer")
        return accounts


def _length(accounts: list[Account]) -> int:
    return sum(len(account.track.writes) for account in accounts)


def _granting(errand: Errand, wish: Wish) -> Errand:
    if isinstance(wish, FlagChange):
        return replace(errand, change=wish, writes=errand.writes // 3)
    if wish == "dyed":
        return replace(errand, dye=_DYE, writes=2 * errand.writes)
    return replace(errand, writes=8 * errand.writes, seconds=1.5 * errand.seconds)


def _accounts(run: OwnRun, errand: Errand, claim: Claim) -> Iterator[Account]:
    for track in run.tracks:
        for account in _interpreted(Account(track, claim(track)), run, errand):
            if run.mishap and run.mishap.is_own and _is_within(run.mishap, track, errand):
                account.crash(run.mishap)
            account.findings.settle("update")
            yield account


def _interpreted(account: Account, run: OwnRun, errand: Errand) -> Iterator[Account]:
    """A track that is no learner, such as a log of scores, gets no account."""
    if sweeps.is_planner(account.track):
        sweeps.interpret(account)
        yield account
    elif sampled.is_sampled(moves := read_moves(account.track)):
        for lag, part in by_lag(moves).items():
            each = Account(account.track, account.claim, part=lag)
            sampled.interpret(each, part, run, errand)
            yield each
    elif returns.is_averaging(moves) and returns.interpret(account, moves, run.streams):
        yield account


def _is_within(mishap: Mishap, track: Track, errand: Errand) -> bool:
    """Whether the learner itself crashed, in a script. A notebook may have been run out of order."""
    here, update = mishap.frames[0], track.places[0]
    is_script = errand.entry.file.endswith(".py") and not errand.entry.call
    is_in_update = (here.file, here.function) == (update.file, update.function) and here.function
    return is_script and bool(is_in_update) and len(track.writes) < errand.writes / 10
