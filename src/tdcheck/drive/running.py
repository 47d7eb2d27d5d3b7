"""Makes one call of the code, and says how it ended."""

from __future__ import annotations

import linecache
import re
import symtable
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType
from typing import Any

import msgspec

from tdcheck.drive.calling import CallPlan, DrivenCall, Way
from tdcheck.drive.containment import contain, set_alarm
from tdcheck.drive.env import ProbeEnv
from tdcheck.drive.guessing.aside import Aside, read_aside
from tdcheck.drive.guessing.scopes import refresh_scopes
from tdcheck.drive.gym_envs import UnfittedEnv
from tdcheck.drive.hastening import hasten
from tdcheck.drive.session import Stop
from tdcheck.drive.tables.policies import tabulated
from tdcheck.drive.tables.watching import Follower, enter
from tdcheck.isolation.sparing import sparing_files
from tdcheck.load import LoadError, MissingImport, making_envs
from tdcheck.load.old_libraries import restore_old_numpy, restore_old_pandas
from tdcheck.load.patches import Patches
from tdcheck.load.starring import may_be_starred
from tdcheck.model.probe import Probe
from tdcheck.model.run import Crash, Ending, Undrivable

PATIENCE = 3.0  # seconds of CPU time without a call to the env
_LONG_RUN = 1000  # episodes
_PYTHON_2 = {"xrange", "raw_input", "unicode", "long", "reduce", "basestring", "cmp", "has_key"}
_PYTHON_2 |= {"iteritems", "itervalues", "iterkeys", "next"}


@dataclass(frozen=True)
class CallResult:
    call: DrivenCall
    observer: Any
    result: Any = None
    ending: Ending = "finished"
    crash: Crash | None = None
    has_returned: bool = False
    aside: Aside = field(default_factory=Aside)
    depth: tuple[int, ...] = ()  # the line of the crash in each of the user's frames

    @property
    def ran(self) -> bool:
        return self.ending in ("finished", "cut")


def attempt(
    plan: CallPlan, probe: Probe, observe: Callable[[DrivenCall], Any], patience: float
) -> CallResult:
    """Raises `UnfittedEnv` if the probe has first to be fitted to the code's env."""
    lasting: dict[int, Any] = {}
    for each in [_with_other_rates(probe)] * probe.second_call + [probe]:
        call = DrivenCall(plan, each, ample=plan.way.usage.wants_long_run)
        first = _attempt(call, observe, patience, lasting)
    session = first.call.session
    if not (session.has_budget and plan.way.has_loop and probe.episodes):
        return first
    is_idle = first.ran and not session.visits
    if not (is_idle or first.ending == "crashed"):
        return first
    symptom = first.crash, first.depth, session.episodes >= probe.episodes
    if symptom not in plan.way.excused and not _finishes_long_run(plan, probe, patience):
        return first
    plan.way.excused.add(symptom)
    # Only our tiny budget was at fault, as with `episodes // 100` or a mean of the last hundred.
    if session.episodes >= probe.episodes:
        return replace(first, ending="finished", crash=None)
    again = _attempt(DrivenCall(plan, probe, ample=True), observe, patience)
    return again if again.ran and again.call.session.visits else first


def _with_other_rates(probe: Probe) -> Probe:
    halved = {rate: getattr(probe, rate) / 2 for rate in ("alpha", "gamma", "epsilon")}
    return msgspec.structs.replace(probe, **halved)


def _finishes_long_run(plan: CallPlan, probe: Probe, patience: float) -> bool:
    last = min(probe.length(probe.episodes - 1), 6)
    long = DrivenCall(plan, msgspec.structs.replace(probe, episodes=_LONG_RUN, lengths=(last,)))
    return _attempt(long, lambda call: Follower(call.session, {}), patience).ending == "finished"


def _attempt(
    call: DrivenCall,
    observe: Callable[[DrivenCall], Any],
    patience: float,
    lasting: dict[int, Any] | None = None,
) -> CallResult:
    session, way, observer = call.session, call.way, observe(call)
    session.before_step = observer.look
    with call.patches as patches:
        contain(patches, call.probe.seed)
        patches.enter_context(making_envs(partial(ProbeEnv, call)))
        if way.context.source is None:  # no child process and scratch folder protect the user
            patches.enter_context(sparing_files())
            restore_old_pandas(patches)
        if way.usage.draws_arrays:
            restore_old_numpy(patches)
        if call.probe.shows_coins:
            call.coins.watch(patches, [way.scope, *(scope for scope, _ in way.code.namespaces)])
        if call.probe.hastens:
            hasten(patches, way.code)
        try:
            # Code whose table is a global means a second call to go on from the first.
            keeps_globals = call.probe.second_call and not observer.follows_global
            refresh_scopes(call, {} if lasting is None else lasting, keeps_globals=keeps_globals)
            with Patches() as timed:  # only the code's own time counts
                set_alarm(timed, patience, lambda: len(session.calls))
                outcome = CallResult(
                    call, observer, enter(lambda: way.drive(call)), has_returned=True
                )
            if session.stop:
                raise session.stop
        except BaseException as error:
            if isinstance(error, UnfittedEnv | KeyboardInterrupt) or "BdbQuit" in repr(type(error)):
                raise
            outcome = _ended_by(session.stop or error, call, observer)
        if outcome.ending != "cut":
            observer.look(None)
        if outcome.has_returned and not (call.model or "policy" in call.log.roles()):
            with suppress(Stop), Patches() as timed:  # while its globals are as it left them
                set_alarm(timed, patience, lambda: 0)
                outcome = replace(outcome, result=tabulated(outcome.result, session))
        if call.probe.asks_aside and outcome.ran:
            with suppress(Stop), Patches() as timed:
                set_alarm(timed, patience, lambda: 0)
                outcome = replace(outcome, aside=read_aside(call, observer))
        call.answers.note_own_reward()
    if outcome.ending == "cut" and call.ample and session.world.episode == call.probe.episodes:
        session.calls.pop()  # the reset for an episode that it was not asked for
        return replace(outcome, ending="finished")
    return outcome


def _ended_by(error: BaseException, call: DrivenCall, observer: Any) -> CallResult:
    way, session = call.way, call.session
    # The alarm can strike at a jump that belongs to no line.
    stack = [(f, n or f.f_code.co_firstlineno) for f, n in traceback.walk_tb(error.__traceback__)]
    own = [(frame, line) for frame, line in stack if way.code.owns(frame.f_code.co_filename)]
    file, line = (own[-1][0].f_code.co_filename, own[-1][1]) if own else ("", 0)
    message = f"{type(error).__name__}: {error}"
    scope = own[-1][0].f_globals if own else {}
    is_undefined = type(error) is NameError and not _is_set_elsewhere(error.name, file, scope)
    is_trained = session.episodes >= max(call.probe.episodes, 1)
    ending: Ending = "undriven"
    if isinstance(error, Stop):
        ending, message = error.ending, str(error)
    elif is_trained and isinstance(error, OSError | SystemExit):
        ending = "finished"  # it could not save its table, or it left when it was done
    elif isinstance(error, Undrivable):
        message = error.cause
    elif isinstance(error, MissingImport | LoadError):
        message = str(error)
    elif isinstance(error, NotImplementedError):
        message = "part of it is not filled in (NotImplementedError)"
    elif not own or (way.shape == "adapter" and len(own) == 1):
        message = f"{'the adapter' if own else 'the call of it'} failed ({message})"
    elif _lacks_something(error, way, is_undefined):
        message = f"it needs something that is not here ({message})"
    else:
        ending = "crashed"
    if ending in ("finished", "cut"):
        return CallResult(call, observer, ending=ending)
    source = linecache.getline(file, line).strip()
    misuse = error.misuse if isinstance(error, Stop) else ""
    crash = Crash(message[:500], file, line, source, misuse, is_undefined)
    return CallResult(call, observer, None, ending, crash, depth=tuple(line for _, line in own))


def _lacks_something(error: BaseException, way: Way, is_undefined: bool) -> bool:
    """Whether another machine, env, Python or library could have what the code asked for."""
    if isinstance(error, AttributeError):
        kind = error.obj if isinstance(error.obj, type) else type(error.obj)
        if kind.__module__ == "builtins":
            return kind is ModuleType or error.name in _PYTHON_2
        return not way.code.owns_class(kind)
    if type(error) is NameError:
        return error.name in _PYTHON_2 or not (is_undefined or way.shape == "script")
    if refusal := re.match(r"(\S+)\(\) (got an unexpected|takes no) keyword", str(error)):
        return refusal[1] not in {function.__qualname__ for function in way.code.functions}
    return isinstance(error, ImportError | OSError | EOFError | SystemExit)


def _is_set_elsewhere(name: str | None, file: str, scope: dict[str, Any]) -> bool:
    """Whether a star import, or a statement that we did not run, may be what binds a global."""
    text = "".join(linecache.getlines(file))
    try:
        symbol = symtable.symtable(text, file, "exec").lookup(name or "")
    except SyntaxError:
        return True
    except KeyError:
        symbol = None
    is_bound = symbol is not None and (symbol.is_local() or symbol.is_declared_global())
    return is_bound or not text or may_be_starred(name or "", text, scope)
