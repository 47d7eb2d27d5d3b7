"""The child's side: load the code, then answer requests until the parent hangs up."""

from __future__ import annotations

import gc
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from tdcheck import drive, load
from tdcheck.isolation import messages as m
from tdcheck.isolation.limits import collect_rarely
from tdcheck.isolation.reads import Journal
from tdcheck.isolation.reserve import Reserve
from tdcheck.isolation.scratch import move_in
from tdcheck.model.run import Subject, Undrivable
from tdcheck.targets.calling import discovery
from tdcheck.targets.protocol import Function


def serve(
    requests: BinaryIO, replies: BinaryIO, scratch: Path, reserve: Reserve | None = None
) -> NoReturn:
    """The streams must not be the standard ones, which now lead nowhere."""
    pid = os.getpid()
    try:
        _silence()
        collect_rarely(50_000)  # the code's own garbage counts against its memory
        place = m.receive(requests, m.Enter)
        sys.path += map(os.fsdecode, place.path)
        sys.dont_write_bytecode = True
        subjects: list[Subject] = []
        functions: list[Function] = []
        root, home = Path(os.fsdecode(place.root)), Path(os.fsdecode(place.home))
        with move_in(scratch, root, home):
            if place.keeps_journal:
                Journal(scratch, root).keep()
            while True:
                reply = _answer(m.receive(requests, m.Request), subjects, functions)
                if os.getpid() != pid:
                    break  # the code forked, and this is the copy
                if reserve:
                    reserve.note_use()
                m.send(replies, reply)
                gc.collect(1)  # a finished run's frames hold its tables
    finally:
        os._exit(0)  # neither the code's exit handlers nor a forked parent's may run


def _silence() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(nowhere, standard)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = sys.stderr = open(1, "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    sys.argv = sys.argv[:1]


def _answer(request: m.Request, subjects: list[Subject], functions: list[Function]) -> m.Reply:
    try:
        if isinstance(request, m.Call):
            gc.set_threshold(500_000)  # a recorder keeps nearly all that it makes
            argument = m.decode(request.request, pkgutil.resolve_name(request.request_type))
            return m.Returned(m.encode(pkgutil.resolve_name(request.function)(argument)))
        if isinstance(request, m.Open):
            return _open(request, subjects, functions)
        if isinstance(request, m.Compute):
            return m.Computed(functions[request.index].answer(request.calls))
        subject = subjects[request.index]
        profile = subject.profile()  # worked out once in each child
        if isinstance(request, m.Describe):
            return m.Described(profile)
        return m.Played(subject.run(request.probe))
    except Undrivable as error:
        return m.Refused(error.cause, error.remedy, error.file, error.line)
    except MemoryError:
        return m.Leaving("MemoryError")
    except BaseException as error:
        kind = type(error)
        if isinstance(error, Exception) or kind.__module__.startswith("tdcheck."):
            return m.Refused(f"tdcheck could not handle this code ({kind.__name__}: {error})")
        return m.Leaving(kind.__name__)


def _open(request: m.Open, subjects: list[Subject], functions: list[Function]) -> m.Reply:
    search = tuple(Path(os.fsdecode(folder)) for folder in request.search)
    try:
        source = load.load(os.fsdecode(request.location), search=search)
        try:

            def learners(bind: Any) -> list[Subject]:
                return drive.discover(source, request.name, bind, request.contract)

            if request.with_functions:
                found = discovery.discover(source, request.name, request.overrides or {}, learners)
                subjects[:], functions[:] = found
            else:
                subjects += learners(request.overrides)
        except ValueError as error:
            if not request.overrides:
                raise
            return m.Absent(str(error), is_binding=True)
    except load.LoadError as error:
        return m.Unloadable(error.message, str(error.file), error.line, error.own_fault)
    except (KeyError, IndexError):
        raise  # kinds of LookupError that mean a slip of ours, not an absent name
    except LookupError as error:
        return m.Absent(str(error))
    return m.Opened([subject.name for subject in subjects], [f.signature for f in functions])
