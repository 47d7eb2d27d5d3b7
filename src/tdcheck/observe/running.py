"""Runs a program under the recorder. It changes the whole process, so it is for a child only."""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import itertools
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from msgspec.structs import replace

from tdcheck.load import (
    LoadError,
    MissingImport,
    games,
    making_envs,
    python2,
    statements,
    tensors,
    text,
    windows,
)
from tdcheck.load.answers import CommandLine, DefaultsParser, Keyboard
from tdcheck.load.envs import Endless, LenientEnv, NearEnds, OldApiEnv
from tdcheck.load.importer import Importer
from tdcheck.load.old_libraries import restore_old_numpy
from tdcheck.load.old_wrappers import restore_old_samples, restore_old_wrappers
from tdcheck.load.patches import Patches, seed_everything
from tdcheck.load.placeholders import Inert, handlers
from tdcheck.load.unit import Unit
from tdcheck.model.own_run import Errand, Mishap, OwnRun, Place
from tdcheck.observe import grafts, mishaps
from tdcheck.observe.abridging import AbridgingRecorder, slow_loop
from tdcheck.observe.attributes import AttributeRecorder, value_attributes
from tdcheck.observe.coasting import Coaster
from tdcheck.observe.inventing import INVENTOR, Inventing, Inventor
from tdcheck.observe.leads import Leads
from tdcheck.observe.modes import MENU, InMode, Menu, mode_of
from tdcheck.observe.numbering import Symbols
from tdcheck.observe.pacing import Enough, time_limit
from tdcheck.observe.recorder import Recorder
from tdcheck.observe.rewriting import HOOKS, Rewriter
from tdcheck.observe.steering import PILOT, Pilot, Steering, drop_rivals, uncommented
from tdcheck.observe.streams import streams
from tdcheck.observe.tracks import tracks

_READING_SECONDS = 8.0  # of CPU time, to make out the formulas of what a run stored
_OF_ANOTHER_API = (ValueError, TypeError, LookupError, AttributeError, AssertionError)


def perform(errand: Errand) -> OwnRun:
    if errand.coasts:
        coaster = Coaster(errand, _stretch)
        run = Performance(errand, coaster).run()
        coaster.end_stretch()
        return replace(run, leftovers=coaster.ledger.close(), trainings=coaster.ledger.trainings)
    plain = AttributeRecorder if errand.attributes else Recorder
    return Performance(errand, (AbridgingRecorder if errand.abridged else plain)(errand)).run()


def _stretch(recorder: Recorder) -> OwnRun:
    found = tracks(recorder, symbols := Symbols(), finished=False)
    return OwnRun(
        tracks=found, streams=[*streams(recorder, symbols)], coins=recorder.coins.tossed()
    )


def _may_be_steered(run: OwnRun, errand: Errand) -> bool:
    if run.mishap and run.mishap.is_own:  # steering round it could pass code that cannot run
        return False
    if run.mishap or run.out_of_time_at or handlers:
        return True
    with contextlib.suppress(LoadError):
        leads = _leads_to(Path(errand.subject))
        code = text.read(Path(errand.entry.file), as_python_2=True)
        leads.extend(code.tree)
        if uncommented(code, leads):
            return True
        steering = Steering(leads, code.file)
        steering.visit(code.tree)
        return steering.has_turned or bool(steering.switches or mode_of(leads))
    return False


def _leads_to(subject: Path) -> Leads:
    return Leads(subject, text.read(subject, as_python_2=True).tree)


def _is_heading(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, statements.Import)


class Performance:
    def __init__(self, errand: Errand, recorder: Recorder) -> None:
        self._errand, self._recorder = errand, recorder
        self._file = Path(errand.entry.file)
        self._keyboard = Keyboard(errand.choice, self._file, Path(errand.subject))
        self._leads = _leads_to(Path(errand.subject)) if errand.steers else None
        pilot = Pilot(self._has_arrived, hurries=errand.hurries)
        hooks: dict[str, Any] = {HOOKS: recorder, PILOT: pilot, MENU: Menu}
        games.console.is_user_awaited = lambda: errand.steers and not self._has_arrived()
        hooks |= dict.fromkeys(("input", "raw_input"), self._keyboard)
        self._inventor = Inventor(errand.seed, self._is_in_any_version) if errand.invents else None
        hooks |= {mishaps.CAUGHT: self._note_caught, INVENTOR: self._inventor}
        if errand.invents:  # nothing is gone without
            vars(recorder)["Absent"] = ()
        self._importer = Importer(self._file, (), self._execute, errand.python_2, **hooks)
        words = [str(self._file), *self._keyboard.words]
        vars(self._importer.sys)["argv"] = CommandLine(words, self._keyboard)
        self._importer.answered = self._keyboard.file_for
        self._importer.may_guess = errand.may_contrive
        self._importer.follows_regressors = b"partial_fit" in Path(errand.subject).read_bytes()
        self._mishap: Mishap | None = None
        self._caught: Mishap | None = None
        self._is_doomed = False  # its author gets no further than the first mishap either
        self._fallout: set[str] = set()  # the names that are unbound because of that
        self._may_be_old_gym = self._is_lacking = False
        self._has_left_a_cell = False
        self._cut_at: Place | None = None
        self._unbound: set[str] = set()
        self._attributes: tuple[str, ...] = ()
        self._envs: list[LenientEnv] = []
        if errand.hurries:
            recorder.pace.idle_seconds = errand.seconds / 2
        if errand.awaited:
            recorder.pace.is_done = self._has_shown_awaited

    def _has_shown_awaited(self) -> bool:
        places, logs = self._recorder.places, self._recorder.logs
        return {places[site] for site in logs if logs[site].is_cut} >= {*self._errand.awaited}

    def run(self) -> OwnRun:
        sys.setrecursionlimit(5000)
        began = time.process_time()
        finished, pace = False, self._recorder.pace
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            patches = Patches()
            seed_everything(patches, self._errand.seed)
            restore_old_numpy(patches)
            restore_old_wrappers(patches)
            restore_old_samples(patches, self._importer.libraries)
            patches.attribute(builtins, "open", self._importer.open)  # for pandas and NumPy too
            patches.attribute(DefaultsParser, "some_value", self._keyboard.argument)
            patches.attribute(DefaultsParser, "best_value", self._keyboard.option)
            patches.attribute(DefaultsParser, "words", self._keyboard.words)
            try:
                with (
                    contextlib.suppress(SystemExit, LoadError),
                    making_envs(self._deliver),
                    pace.backstop(),
                ):
                    self._start()
                finished = not pace.first_hurry
            except Enough as cut:
                self._cut_at = next(iter(mishaps.places(cut)), None)
            symbols, found = Symbols(), []
            with time_limit(_READING_SECONDS):
                found = tracks(self._recorder, symbols, finished=finished)
        run = OwnRun(
            tracks=found,
            streams=list(streams(self._recorder, symbols)) if found else [],
            coins=self._recorder.coins.tossed() if found else [],
            mishap=self._mishap or (None if found else self._caught),
            lacking=list(self._recorder.lacking),
            imports_old_gym="gym" in self._importer.libraries,
            may_be_old_gym=self._may_be_old_gym,
            has_time_limit=any(
                e.was_stepped and e.spec and e.spec.max_episode_steps for e in self._envs
            ),
            met_time_limit=any(each.was_truncated for each in self._envs),
            can_terminate=any(e.spec and e.spec.reward_threshold is not None for e in self._envs),
            may_be_python_2=any(map(python2.has_signs, self._importer.attempted))
            or bool(self._mishap and python2.wants_a_list(self._mishap.message)),
            read_integers=self._recorder.read_integers,
            was_answered=self._keyboard.asked > 0,
            # After other files' learners, it may have been on its way to this one.
            out_of_time_at=self._cut_at if pace.is_spent or (pace.is_idle and not found) else None,
            slow_loop=slow_loop(self._recorder),
            lacks_a_world=bool(self._recorder.skips) or self._is_lacking,
            invention=self._inventor.invention() if self._inventor else None,
            is_quiet=pace.is_quiet,
            is_brief=pace.is_brief,
            seconds=time.process_time() - began,
        )
        if self._errand.steers or self._errand.coasts or (found and pace.first_hurry):
            return run
        return replace(
            run,
            may_be_steered=_may_be_steered(run, self._errand),
            value_attributes=self._attributes,
        )

    def _start(self) -> None:
        with contextlib.suppress(SystemExit):  # as in `sys.exit(app.exec())`
            unit = self._importer.unit(self._file)
            for node in ast.parse(self._errand.entry.call).body:
                self._attempt(unit, node, 0)
        with self._noting_mishaps():
            windows.run_pending()
            if self._leads:
                self._press(self._leads)

    def _press(self, leads: Leads) -> None:
        """Call the handlers that lead to the learner in turn, as its user or a timer would."""
        logs, writes = self._recorder.logs.values(), self._errand.writes
        leading: dict[CodeType, Any] = {}
        for turn in self._recorder.pace.loop(range(2 * writes)):
            while handlers:  # a button may start a timer
                code = (handler := handlers.popleft()).__code__
                if any(name in leads for name in (code.co_name, *code.co_names)):
                    leading[code] = handler
            for code, handler in leading.items():
                given = hasattr(handler, "__self__") + len(handler.__defaults__ or ())
                with self._noting_mishaps():
                    handler(*[turn] * (code.co_argcount - given))
                    windows.run_pending()
            if not leading or any(len(log.stores) > writes for log in logs):
                break

    @contextlib.contextmanager
    def _noting_mishaps(self) -> Iterator[None]:
        try:
            yield
        except (Exception, MissingImport) as error:
            self._note(error)

    def _deliver(self, env: Any) -> Any:
        if not type(env).__module__.startswith("gymnasium"):
            return env  # the author's own, which speaks the API that they expect
        if self._errand.never_ends:
            env.unwrapped.step = Endless(env.unwrapped).step
        if self._errand.scatters:  # the program may take its wrappers off
            env.unwrapped.reset = NearEnds(env.unwrapped).reset
        self._envs.append((OldApiEnv if self._errand.old_gym else LenientEnv)(env))
        return self._envs[-1]

    def _execute(self, unit: Unit) -> None:
        """One statement at a time, as a notebook runs: a failed plot does not stop what follows."""
        unit.loading = False
        if unit.text.file == self._errand.subject:
            self._attributes = value_attributes(unit.text.tree)
            if self._errand.graft:
                grafts.insert(self._errand.graft, unit.text.tree)
        if unit is self._importer.units.get(str(self._file)) and not self._errand.entry.call:
            unit.namespace["__name__"] = "__main__"
            sys.modules["__main__"] = unit.module
        self._unbound |= set(unit.text.broken)
        if unit.text.cell_starts:  # its cells may have been run in another order
            self._unbound.update(n for s in unit.text.tree.body for n in statements.bound_names(s))
        if any(isinstance(n, ast.alias) and n.name == "*" for n in ast.walk(unit.text.tree)):
            self._unbound |= statements.unbound_names(unit.text.tree)
        if self._leads:
            self._leads.extend(unit.text.tree)
            if unit.text.file == str(self._file):
                unit.text.tree = uncommented(unit.text, self._leads) or unit.text.tree
                statements.narrow_bare_excepts(unit.text.tree)
                self._leads.extend(unit.text.tree)
        if tensors.holds_only_arrays(unit.text.tree):
            self._importer.replaced["torch"] = tensors.torch()
            tensors.AsArrays().visit(unit.text.tree)
        body, file = unit.text.tree.body, unit.text.file
        opening = [*itertools.takewhile(_is_heading, body)]
        self._run_in_turn(unit, opening)
        rest = ast.Module(body[len(opening) :], [])
        if self._leads and self._errand.hurries and file != self._errand.subject:
            drop_rivals(rest, self._leads, file)  # now that its imports have said what leads where
        self._run_in_turn(unit, rest.body)

    def _run_in_turn(self, unit: Unit, block: list[ast.stmt]) -> None:
        pending = block[::-1]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.If) and statements.is_main_guard(node):
                pending += reversed(node.body if unit.namespace["__name__"] == "__main__" else [])
            elif not (isinstance(node, ast.ImportFrom) and node.module == "__future__"):
                self._attempt(unit, node, __future__.annotations.compiler_flag)

    def _attempt(self, unit: Unit, node: ast.stmt, flags: int) -> None:
        recorder, file = self._recorder, unit.text.file
        bound = statements.bound_names(node)
        try:
            is_old = self._errand.python_2
            if file == self._errand.subject:
                mishaps.noting_catches(node)
            if self._leads and not isinstance(node, statements.Import):
                if mode := mode_of(self._leads):
                    node = InMode(mode).visit(node)
                node = Steering(self._leads, file).visit(node)
                if self._inventor:
                    node = Inventing(self._inventor, self._leads, file).visit(node)
            node = recorder.prepared(python2.ListingDicts().visit(node) if is_old else node)
            floors = is_old and python2.floors_division(unit.text.tree)
            rewriter = Rewriter(file, recorder.places, floors=floors)
            module = ast.Module([rewriter.rewrite(node)], [])
            exec(compile(module, file, "exec", flags, dont_inherit=True), unit.namespace)
        except SystemExit:
            if not unit.text.cell_starts:  # in a notebook, it ends only its cell
                raise
            self._has_left_a_cell = True
        except (Exception, MissingImport) as error:
            if not unit.text.cell_starts and (not self._mishap or self._is_fallout(error)):
                self._fallout.update(bound)
            self._note(error)
            self._unbound.update(bound)
            if isinstance(error, MissingImport):
                for name in bound:
                    unit.namespace.setdefault(name, Inert(error.name))

    def _is_fallout(self, error: BaseException) -> bool:
        return isinstance(error, NameError) and error.name in self._fallout

    def _note(self, error: BaseException) -> None:
        self._may_be_old_gym |= bool(self._envs) and isinstance(error, _OF_ANOTHER_API)
        self._is_lacking |= isinstance(error, MissingImport | OSError | ImportError)
        first = self._mishap
        if first is None:
            self._mishap, self._is_doomed = self._describe(error), self._is_certain(error)
        elif self._is_doomed and not first.within and not self._has_learned():
            later = self._describe(error)
            if self._is_fallout(error):  # the first crash is what kept the learner from running
                self._mishap = replace(first, within=later.within)
            elif later.is_own and later.message == first.message:
                self._mishap = later

    def _note_caught(self) -> None:
        error = sys.exception()
        assert error
        self._may_be_old_gym |= bool(self._envs) and isinstance(error, _OF_ANOTHER_API)
        self._caught = self._caught or self._describe(error)

    def _has_learned(self) -> bool:
        return any(log.readers for log in self._recorder.logs.values())

    def _has_arrived(self) -> bool:
        """Whether the learner's file has stored a value, other than to set something up."""
        stores = map(self._recorder.places.__getitem__, self._recorder.storing_sites())
        return any(s.file == self._errand.subject and "__init__" not in s.function for s in stores)

    def _describe(self, error: BaseException) -> Mishap:
        subject, is_early = Path(self._errand.subject), not self._has_learned()
        return mishaps.describe(
            error, subject, is_certain=self._is_certain(error), is_early=is_early
        )

    def _is_certain(self, error: BaseException) -> bool:
        errand, recorder = self._errand, self._recorder
        is_guessed = (
            errand.python_2
            or errand.is_contrived
            or errand.entry.call
            or errand.choice
            or self._keyboard.asked
            or self._importer.has_guessed
        )
        is_changed = (
            errand.attributes
            or errand.dye
            or errand.change
            or errand.scatters
            or errand.never_ends
            or errand.roams
            or recorder.read_integers
        )
        is_cut = recorder.lacking or recorder.pace.first_hurry or windows.has_pending()
        is_diverted = recorder.skips or Inert.has_decided or self._has_left_a_cell
        is_swayed = is_diverted and mishaps.depends_on_path(error)
        is_faithful = not (is_guessed or is_changed or is_cut or is_swayed)
        return is_faithful and self._is_in_any_version(error)

    def _is_in_any_version(self, error: BaseException) -> bool:
        return mishaps.in_any_version(error, self._importer, self._unbound)
