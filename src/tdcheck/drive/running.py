"""Runs a shape once, under one reading, and says how the run ended and whose fault that was."""

from __future__ import annotations

import linecache
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import FrameType
from typing import Any, TypeVar

import msgspec

from tdcheck.drive.blame import our_share
from tdcheck.drive.observations import KINDS, Labels, labels
from tdcheck.drive.old_libraries import restore_old_numpy, restore_old_pandas
from tdcheck.drive.own_env import OwnEnvUsed
from tdcheck.drive.reading import Reading
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.sandbox import alarm, sandbox, scratch_folder
from tdcheck.drive.session import Ending, Session, Stop
from tdcheck.drive.settings import NoRule
from tdcheck.drive.surroundings import surround
from tdcheck.drive.tracks import ENTRY, Scanner, Watcher, enter
from tdcheck.load import making_envs
from tdcheck.model.probe import Probe
from tdcheck.model.run import Crash, Undrivable

Observer = TypeVar("Observer", Scanner, Watcher)
PATIENCE = 3.0  # seconds of CPU time without a call to the env


@dataclass
class Attempt:
    rig: Rig
    result: Any = None
    ending: Ending = "finished"
    crash: Crash | None = None
    error: BaseException | None = None
    position: tuple[int, ...] = ()  # of the crash, in each of the user's frames from the outside in

    @property
    def ran(self) -> bool:
        return self.ending in ("finished", "cut")


def action_names(shape: Shape, reading: Reading) -> tuple[Any, ...]:
    written = shape.assumes.action_names
    return reading.choose("names of actions", [(), *[written] * bool(written)])


def make_rig(shape: Shape, probe: Probe, reading: Reading) -> Rig:
    if own := reading.own:
        states, actions = own.states, own.actions
    else:
        states = labels(reading.choose("observations", KINDS), probe.n_states)
        named = action_names(shape, reading)
        actions = Labels(named) if named else labels("integers", probe.n_actions)
    session = Session(probe, states, actions)
    session.reshaped = shape.assumes.reshaped_rewards
    session.prints_integers = shape.assumes.prints_integers
    return Rig(shape, session, reading, generous=shape.assumes.splits_budget)


@cache
def _evaluation_lines(shape: Shape) -> dict[str, set[int]]:
    code, found = shape.code, dict[str, set[int]]()
    for tree in code.syntax.trees:
        for node in code.syntax.evaluations(tree):
            file = code.files.get(tree) or shape.file
            lines = found.setdefault(file, set())
            lines.update(range(node.lineno, (node.end_lineno or 0) + 1))  # type: ignore[attr-defined]
    return found


def _ignore_evaluations(rig: Rig) -> None:
    lines = _evaluation_lines(rig.shape)

    def is_evaluating(frame: FrameType | None) -> bool:
        while frame is not None and frame.f_code is not ENTRY:
            if frame.f_lineno in lines.get(frame.f_code.co_filename, ()):
                rig.note("episodes that only measure the agent are left out")
                return True
            frame = frame.f_back
        return False

    if lines:
        rig.session.is_evaluating = is_evaluating


def attempt(rig: Rig, observe: Callable[[Rig], Observer], haste: float) -> tuple[Attempt, Observer]:
    """Raises `OwnEnvUsed` if the probe has first to be fitted to the code's env.

    `haste` shortens the wait for code that is known to hang.
    """
    patience = PATIENCE / haste
    outcome = _attempt(rig, observer := observe(rig), patience)
    session = rig.session
    if not (session.budgeted and rig.shape.drives_itself and rig.probe.episodes):
        return outcome, observer
    is_trained = session.episodes >= rig.probe.episodes and not session.world.running
    # As with `episodes // 100`, or a schedule in two halves, it may want a large round budget.
    was_idle = outcome.ran and not session.visits and rig.shape.assumes.divides
    ran_out = isinstance(outcome.error, IndexError) and not is_trained
    if (
        isinstance(outcome.error, ZeroDivisionError)
        or was_idle
        or (ran_out and _finishes_a_long_run(rig, patience))
    ):
        again = make_rig(rig.shape, rig.probe, rig.reading)
        again.generous = True
        retried = _attempt(again, other := observe(again), patience)
        if retried.ran and again.session.visits:
            return retried, other
    # All that failed was saving its results, or statistics that wanted more episodes.
    if is_trained and (
        isinstance(outcome.error, OSError)
        or (outcome.ending == "crashed" and _finishes_a_long_run(rig, patience))
    ):
        outcome.ending, outcome.crash = "finished", None
    return outcome, observer


def _finishes_a_long_run(rig: Rig, patience: float) -> bool:
    if rig.reading.finishes_long_runs is None:
        last = min(rig.probe.length(rig.probe.episodes - 1), 6)
        probe = msgspec.structs.replace(rig.probe, episodes=1000, lengths=(last,))
        long = make_rig(rig.shape, probe, rig.reading)
        outcome = _attempt(long, Watcher(long.session, [], long.held, []), patience)
        rig.reading.finishes_long_runs = outcome.ending == "finished"
    return rig.reading.finishes_long_runs


def _attempt(rig: Rig, observer: Scanner | Watcher, patience: float) -> Attempt:
    session, outcome = rig.session, Attempt(rig)
    session.look = observer.look
    _ignore_evaluations(rig)
    with sandbox(rig.probe.seed) as rig.patches:
        try:
            rig.patches.enter_context(making_envs(rig.stand_in))
            if rig.shape.source is None:  # no child process and scratch folder protect the user
                rig.patches.enter_context(scratch_folder())
            restore_old_pandas(rig.patches)
            if rig.shape.assumes.draws_arrays:
                restore_old_numpy(rig.patches)
            surround(rig)
            with alarm(patience, lambda: len(session.calls)):  # only the code's own time counts
                outcome.result = enter(lambda: rig.shape.drive(rig))
            if session.stop:
                raise session.stop
        except (OwnEnvUsed, NoRule, KeyboardInterrupt):
            raise
        except BaseException as error:
            if type(error).__name__ == "BdbQuit":
                raise
            _explain(outcome, session.stop or error)
        if outcome.ending != "cut":
            observer.look(None)
        session.read_own_reward()
    if outcome.ending == "cut" and rig.generous and session.world.episode == rig.probe.episodes:
        outcome.ending = "finished"
        session.calls.pop()  # the reset for an episode that it was not asked for
    return outcome


def _explain(outcome: Attempt, error: BaseException) -> None:
    rig = outcome.rig
    # The alarm can strike at a jump that belongs to no line.
    stack = [(f, n or f.f_code.co_firstlineno) for f, n in traceback.walk_tb(error.__traceback__)]
    own = [(f, line) for f, line in stack if rig.shape.code.owns(f.f_code.co_filename)]
    outcome.error, outcome.position = error, tuple(line for _, line in own)
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, Stop):
        outcome.ending, message = error.ending, str(error)
        if not rig.shape.drives_itself and error.ending == "misuse" and "action" not in message:
            outcome.ending = "undriven"
        elif rig.session.unlogged_steps and message.startswith("stepped"):
            outcome.ending, message = "undriven", "it learns on from steps that we took for a test"
        elif rig.session.ignores_done and message == "stepped after termination":
            outcome.ending, message = (
                "undriven",
                "it tells when an episode ends by a test of its own",
            )
    elif isinstance(error, SystemExit) and rig.session.visits and not error.code:
        outcome.ending = "finished"
    elif rig.shape.is_stated and len(own) == 1 and not isinstance(error, Undrivable):
        outcome.ending, message = "undriven", f"the adapter failed ({message})"
    elif cause := our_share(rig, error, bool(own)):
        outcome.ending, message = "undriven", cause
    else:
        outcome.ending = "crashed"
    if not outcome.ran:
        file, line = (own[-1][0].f_code.co_filename, own[-1][1]) if own else ("", 0)
        misuses: Any = {"stepped after": "step-after-end", "stepped before": "no-reset"}
        outcome.crash = Crash(
            message[:500],
            file,
            line,
            linecache.getline(file, line).strip(),
            misuses.get(" ".join(message.split()[:2]), ""),
            unavoidable=type(error) is NameError,
        )
