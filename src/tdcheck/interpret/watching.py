"""Starts a file as its author does, in child processes, until its learners have shown enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tdcheck.interpret.account import Account, Wish
from tdcheck.interpret.invented import holds_on_any_world
from tdcheck.interpret.moves import read_moves
from tdcheck.interpret.starting import Starter
from tdcheck.isolation import CallFailed, ChildLost, Limits, run_confined
from tdcheck.isolation.launch import Launcher
from tdcheck.model.own_run import Entry, Errand, FlagChange, Mishap, OwnRun, Place, Track
from tdcheck.observe import entries, grafts, perform
from tdcheck.symbolic.undefined import undefined_name

Claim = Callable[[Track], str | None]
LIMITS = Limits(cpu=20.0, idle=3.0, wall=120.0, memory=2**31)
PROBING_SECONDS = 6.0  # of CPU time, for all the probes of a learner that was held to nothing
_INVENTED_WRITES = 800
_DYE = 1e-3
_MOST_WISHES = 4
_FEW_WRITES = 200
_UNREACHED = "would treat a time limit as terminal, but its loop ends before its env's limit"


class Watched(NamedTuple):
    errand: Errand  # of that run
    accounts: list[Account]
    run: OwnRun  # the one that the accounts are of, or else the one that got furthest
    has_run: bool = False
    dead_ends: tuple[Entry, ...] = ()  # starts in which another tracer would see nothing either
    stranded: tuple[Errand, ...] = ()  # starts that stopped for want of a world


class _Attempt(NamedTuple):
    errand: Errand
    run: OwnRun
    accounts: list[Account]

    @property
    def is_decided(self) -> bool:
        return any(account.is_decided for account in self.accounts)

    @property
    def is_puzzling(self) -> bool:
        return any(account.is_puzzling for account in self.accounts)

    @property
    def has_shown_all(self) -> bool:
        """The program ended by itself. Steps that went unrecorded might explain its updates."""
        are_whole = all(len(each.times) < 4 * self.errand.writes for each in self.run.streams)
        return all(
            account.track.is_whole and (are_whole or "update" not in account.doubts)
            for account in self.accounts
        )

    @property
    def size(self) -> int:
        return sum(len(account.track.writes) for account in self.accounts)


class Watcher(NamedTuple):
    launcher: Launcher
    claim: Claim  # the algorithm that a learner is meant to be, if anything says so

    def watch(self, errand: Errand) -> Watched:
        if not entries.is_worth_running(errand):
            return Watched(errand, [], OwnRun())
        runs: list[tuple[Errand, OwnRun]] = []
        stranded: dict[Entry, Errand] = {}

        def noted(each: Errand) -> _Attempt:
            attempt = self._attempt(each)
            runs.append((each, attempt.run))
            if _is_stranded(attempt):
                stranded[each.entry] = each
            return attempt

        starter = Starter(noted)
        started = starter.best(errand, partial(_pursue, starter))
        best = started or _Attempt(errand, OwnRun(), [])
        if best.errand.old_gym and not best.run.imports_old_gym:
            best = _on_new_gym(starter.attempt(replace(best.errand, old_gym=False)), best)
        self._follow(best)
        run = best.run
        if not (best.accounts or (run.mishap and run.mishap.is_own and run.mishap.within)):
            certain = undefined_name(Path(errand.subject)) or _mixes_apis(runs)
            run = replace(run, mishap=certain or run.mishap)
        return Watched(
            best.errand,
            best.accounts,
            run,
            bool(started),
            tuple(_dead_ends(runs)),
            tuple(stranded.values()),
        )

    def _follow(self, attempt: _Attempt) -> None:
        """Runs it again, to its end, if its learners have passed so far."""
        accounts, errand = attempt.accounts, attempt.errand
        is_open = all(each.is_decided and not each.is_closed for each in accounts)
        is_open &= not attempt.run.out_of_time_at
        learners = (e.track for e in accounts if e.track.kind == "table" and not e.track.sweeps)
        places = tuple(place for track in learners for place in track.places)
        if is_open and places and errand.later_seconds and not errand.is_contrived:
            from tdcheck.interpret import later

            errand = replace(errand, coasts=True, awaited=places, seconds=errand.later_seconds)
            run = self._attempt(errand).run
            read = partial(_accounts, errand=errand, claim=self.claim)
            later.check(accounts, attempt.run.coins, run, read)

    def on_invented_world(self, watched: Watched, errand: Errand, *, may_call: bool) -> Watched:
        """The last resort, where no start showed a learner. `may_call`: even with no caller."""
        mishap = watched.run.mishap
        if watched.accounts or (mishap and mishap.is_own) or not errand.may_contrive:
            return watched
        may_call &= entries.is_worth_running(errand)
        calls = entries.invented_calls(Path(errand.subject)) if may_call else []
        starts = [*watched.stranded[:2], *(replace(errand, entry=call) for call in calls[:2])]
        for start in starts:
            change = {"invents": True, "steers": True, "writes": _INVENTED_WRITES, "seconds": 1.0}
            _, run, accounts = self._attempt(replace(start, **change, hurries=False))
            made_up = run.invention
            if made_up and accounts and all(holds_on_any_world(a, run, made_up) for a in accounts):
                for account in accounts:
                    account.vouches = False
                return watched._replace(errand=start, accounts=accounts, run=run)
            if accounts or run.out_of_time_at:
                break
        return watched

    def with_idle_learners(self, watched: Watched, driven: Mapping[str, bool]) -> Watched:
        """Runs each in place of one that did run. `driven`: whether driving settled a learner."""
        errand, accounts = watched.errand, [*watched.accounts]
        decided = (each.track for each in accounts if each.is_decided)
        hosts = [p.function for t in decided for p in t.callers if p.file == errand.subject]
        if not (hosts and errand.may_contrive) or watched.run.invention:
            return watched
        file, starter = Path(errand.subject), Starter(self._attempt)
        starter.seconds_left = errand.allowance
        seen = {place.function for track in watched.run.tracks for place in track.callers}
        names = dict.fromkeys([*driven, *grafts.updating_functions(file)])
        if watched.run.out_of_time_at and not all(n in seen or driven.get(n) for n in names):
            accounts += _after_slow_planner(starter, errand, accounts)
            seen |= {place.function for each in accounts for place in each.track.callers}
        for name in names:
            is_known = name in seen or driven.get(name) or driven.get(name.partition(".")[0])
            if not (is_known or starter.is_spent) and (graft := grafts.find(file, name, hosts)):
                start = starter.attempt(replace(errand, graft=graft, abridged=None))
                for account in _pursue(starter, start).accounts:
                    if account.is_decided and account.is_within(errand.subject, name):
                        account.graft = graft
                        accounts.append(account)
                seen |= {place.function for track in start.run.tracks for place in track.callers}
        return watched._replace(accounts=accounts)

    def _attempt(self, errand: Errand) -> _Attempt:
        home = Path(errand.entry.file)
        try:
            run = run_confined(
                perform, errand, OwnRun, home=home, limits=LIMITS, launcher=self.launcher
            )
        except (ChildLost, CallFailed) as error:
            run = OwnRun(mishap=Mishap(str(error), [], is_own=False), seconds=errand.seconds)
        return _Attempt(
            errand, run, _without_bookkeeping([*_accounts(run, errand, self.claim)], run)
        )


def _after_slow_planner(
    starter: Starter[_Attempt], errand: Errand, accounts: list[Account]
) -> Iterator[Account]:
    """The learners that pass once the sweeps that took all the time are kept few."""
    known = {account.identity[:2] for account in accounts}
    for slow in [each for each in accounts if each.is_decided and each.track.sweeps][-1:]:
        brief = replace(errand, brief=slow.track.places[0])
        for later in starter.attempt(brief, in_full=True).accounts:
            if later.is_decided and not later.is_closed and later.identity[:2] not in known:
                yield later


def _is_stranded(attempt: _Attempt) -> bool:
    """Whether something was absent, or the run got stuck in another file than the learner's."""
    run = attempt.run
    is_at_work = any(len(track.writes) >= attempt.errand.writes for track in run.tracks)
    stops = [None if is_at_work else run.out_of_time_at]
    stops += run.mishap.frames[:1] if run.mishap else ()
    return run.lacks_a_world or any(each and each.file != attempt.errand.subject for each in stops)


def _mixes_apis(runs: list[tuple[Errand, OwnRun]]) -> Mishap | None:
    """Its loop unpacks `reset` as under one API of gym and `step` as under the other."""
    stops = {
        errand.old_gym: run.mishap
        for errand, run in runs
        if errand.entry == Entry(errand.subject) and not (errand.steers or run.lacking)
        if run.mishap and run.mishap.within and "values to unpack" in run.mishap.message
    }
    if len(stops) < 2 or stops[False].within != stops[True].within:
        return None
    new, old = stops[False].frames[0], stops[True].frames[0]
    if not (".step(" in new.source and ".reset(" in old.source):
        return None
    message = (
        f"{stops[False].message}: line {old.line} expects the new API of gym, and this the old"
    )
    return replace(stops[False], message=message, is_own=True)


def _dead_ends(runs: list[tuple[Errand, OwnRun]]) -> Iterator[Entry]:
    for entry in dict.fromkeys(errand.entry for errand, _ in runs):
        own = [run for errand, run in runs if errand.entry == entry]
        is_futile = any(run.is_quiet for run in own) or all(run.is_brief for run in own)
        if is_futile and not any(run.tracks for run in own):
            yield entry


def _on_new_gym(new: _Attempt, old: _Attempt) -> _Attempt:
    """`import gym` does not tell which API the code expects. `import gymnasium` does."""
    mishap = new.run.mishap
    if (
        not (mishap and old.is_decided)
        or new.accounts
        or new.errand.entry.call
        or new.errand.steers
    ):
        return new
    message = f"{mishap.message}: it imports gymnasium, and expects old gym's API"
    for account in old.accounts:
        account.crash(replace(mishap, message=message))
    return old


def _pursue(starter: Starter[_Attempt], attempt: _Attempt) -> _Attempt:
    """Run again, with one change at a time, for what was not seen."""
    granted: list[Wish] = []
    while len(granted) < _MOST_WISHES:
        wishes = [w for each in attempt.accounts for w in each.pending_wishes]
        if granted and starter.seconds_left <= 0:  # a short run may still settle a doubt
            is_open = not (
                attempt.run.out_of_time_at or all(a.is_decided for a in attempt.accounts)
            )
            wishes = [wish for wish in wishes if is_open and isinstance(wish, FlagChange)]
        if attempt.run.out_of_time_at or starter.is_spent:  # a longer run would end there too
            wishes = [wish for wish in wishes if wish != "longer" or attempt.size < _FEW_WRITES]
        if attempt.has_shown_all:
            wishes = [wish for wish in wishes if wish != "longer"]
        if (wish := next((w for w in wishes if w not in granted), None)) is None:
            break
        granted.append(wish)
        places = [each.track.places[0] for each in attempt.accounts]
        wishing = [each for each in attempt.accounts if wish in each.pending_wishes]
        awaited = [each.track.places[0] for each in wishing]
        errand = _granting(attempt.errand, wish)
        if wish == "longer" and not any(each.doubts for each in wishing):
            errand = replace(errand, writes=errand.writes // 2, seconds=errand.seconds / 2)
        if len(set(places)) == len(places):
            errand = replace(errand, awaited=tuple(awaited))
        # Cut short, a longer run would only repeat the first.
        again = starter.attempt(errand, in_full=wish == "longer")
        if isinstance(wish, FlagChange):
            _spare_unreachable_limit(starter, attempt, again)
        anew = {each.identity: each for each in again.accounts}
        if len(anew) == len(attempt.accounts) == 1:  # of two lines, the other may now be busier
            anew = {attempt.accounts[0].identity: again.accounts[0]}
        for account in attempt.accounts:
            if account.identity in anew and not account.is_closed:
                account.complete(anew[account.identity], is_as_written=wish == "longer")
    return attempt


def _spare_unreachable_limit(starter: Starter[_Attempt], own: _Attempt, forced: _Attempt) -> None:
    """A time limit that we forced is no part of its world if its loop always ends first."""
    if accused := [each for each in forced.accounts if each.findings.is_faulted("truncation")]:
        places = tuple(each.track.places[0] for each in accused)
        run = starter.attempt(replace(own.errand, never_ends=True, awaited=places)).run
        if not run.met_time_limit and any(len(track.laps) > 1 for track in run.tracks):
            for account in accused:
                account.findings.withdraw("truncation-as-termination")
            for account in (each for each in own.accounts if each.track.places[0] in places):
                account.findings.warn("own-env-only", _UNREACHED)


def _granting(errand: Errand, wish: Wish) -> Errand:
    if isinstance(wish, FlagChange):
        return replace(errand, change=wish, writes=errand.writes // 3)
    if isinstance(wish, Place):
        return replace(errand, brief=wish)
    if wish == "scattered":
        return replace(errand, scatters=True)
    if wish == "roaming":
        return replace(errand, roams=True, writes=2 * errand.writes)
    if wish == "dyed":
        return replace(errand, dye=_DYE, writes=2 * errand.writes)
    return replace(errand, writes=8 * errand.writes, seconds=1.5 * errand.seconds)


def _accounts(run: OwnRun, errand: Errand, claim: Claim) -> Iterator[Account]:
    for track in run.tracks:
        try:
            accounts = list(_interpreted(Account(track, claim(track)), run, errand))
        except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
            accounts = [Account(track, claim(track))]
            accounts[0].puzzle("update", f"tdcheck could not read its writes ({error!r})")
        for account in accounts:
            if run.mishap and run.mishap.is_own and _is_within(run.mishap, track):
                account.crash(run.mishap)
            if errand.is_contrived:
                account.keep_to_the_rule()
            account.findings.settle("update")
            yield account


def _without_bookkeeping(accounts: list[Account], run: OwnRun) -> list[Account]:
    """A world's own numbers, which change as a learner steps it, may look like values too."""
    steps = [s for s in run.streams if s.flags and not s.is_appended]
    lines = {(stream.place.file, stream.place.line) for stream in steps}
    inside = [any((c.file, c.line) in lines for c in each.track.callers) for each in accounts]
    kept = (a for a, is_in in zip(accounts, inside, strict=True) if a.is_decided or not is_in)
    return accounts if all(inside) else list(kept)


def _interpreted(account: Account, run: OwnRun, errand: Errand) -> Iterator[Account]:
    """A track that is no learner, such as a log of scores, gets no account."""
    # A file with no run of its own should not wait for these.
    from tdcheck.interpret import batches, estimates, returns, sampled, shortsighted, sweeps
    from tdcheck.interpret.chain import by_lag

    if (kind := account.track.kind) != "table":
        if (batches if kind == "errors" else estimates).interpret(account, run):
            yield account
    elif sweeps.is_planner(account.track):
        sweeps.interpret(account, run, errand)
        yield account
    elif sampled.is_sampled(moves := read_moves(account.track), account.track):
        for lag, part in by_lag(moves).items():
            each = Account(account.track, account.claim, part=lag)
            sampled.interpret(each, part, run, errand)
            if each.is_decided or sampled.is_plainly_learning(part):
                yield each
    elif shortsighted.interpret(account, moves, run) or (
        returns.is_averaging(moves) and returns.interpret(account, moves, run)
    ):
        yield account


def _is_within(mishap: Mishap, track: Track) -> bool:
    return track.places[0].function in mishap.within
