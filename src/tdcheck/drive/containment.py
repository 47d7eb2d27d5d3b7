"""Makes a run repeatable, silent, finite and harmless, and puts back whatever it touched."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import cache, partial
from typing import Any

import numpy as np

from tdcheck.drive.session import Stop
from tdcheck.isolation.diversion import diverting
from tdcheck.load.patches import Patches, seed_everything

_TICKS = 4
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Audit events that change files, with how many of their first arguments are paths.
_CHANGING = {"open": 1, "sqlite3.connect": 1, "shutil.rmtree": 1, "os.rename": 2, "os.link": 2}
_CHANGING |= {
    f"os.{name}": 1 for name in ("remove", "rmdir", "mkdir", "truncate", "chmod", "chown")
}


class _Sink(io.TextIOBase):
    encoding = "utf-8"

    def write(self, text: str) -> int:
        return len(text)


def is_debugging() -> bool:
    tracer = sys.gettrace()
    return tracer is not None and "coverage" not in repr(type(getattr(tracer, "__self__", tracer)))


def set_alarm(patches: Patches, seconds: float, progress: Callable[[], int]) -> None:
    """Stop the run once `progress` has stood still for this much CPU time."""
    is_main = threading.current_thread() is threading.main_thread()
    if not hasattr(signal, "setitimer") or not is_main or is_debugging():
        return
    seen = [progress()]

    def tick(*unused: object) -> None:
        seen.append(progress())
        if len(seen) > _TICKS and seen[-1] == seen[-1 - _TICKS] and not is_debugging():
            raise Stop("hung", f"it ran for {seconds:g} s of CPU time without getting anywhere")

    patches.callback(signal.signal, signal.SIGVTALRM, signal.signal(signal.SIGVTALRM, tick))
    before = signal.setitimer(signal.ITIMER_VIRTUAL, seconds / _TICKS, seconds / _TICKS)
    patches.callback(signal.setitimer, signal.ITIMER_VIRTUAL, *before)


def contain(patches: Patches, seed: int) -> None:
    seed_everything(patches, seed)
    patches.enter_context(warnings.catch_warnings(action="ignore"))
    patches.enter_context(np.errstate(all="ignore"))
    if not is_debugging():
        _hush(patches)


def _hush(patches: Patches) -> None:
    streams = sys.stdout, sys.stderr
    patches.enter_context(redirect_stdout(_Sink()))
    patches.enter_context(redirect_stderr(_Sink()))
    hook = sys.breakpointhook

    def speak_up(*args: Any, **kwargs: Any) -> Any:
        sys.stdout, sys.stderr = streams
        return hook(*args, **kwargs)

    patches.attribute(sys, "breakpointhook", speak_up)


@contextmanager
def sparing_files() -> Iterator[None]:
    """In the user's own process, a saved table must not overwrite a trained one with a probe's.

    Writes are diverted to a scratch folder, and any that gets past the diversion is refused.
    """
    with diverting(), Patches() as patches:
        patches.attribute(os, "system", lambda command: 0)
        if save := getattr(sys.modules.get("torch"), "save", None):  # it opens a path in C++
            patches.attribute(sys.modules["torch"], "save", partial(_save_by_open, save))
        _guarded_threads()[threading.get_ident()] = os.getcwd()
        try:
            yield
        finally:
            _guarded_threads().pop(threading.get_ident(), None)


def _save_by_open(save: Callable[..., None], value: object, f: Any, **options: Any) -> None:
    with open(f, "wb") if isinstance(f, str | os.PathLike) else nullcontext(f) as file:
        save(value, file, **options)


@cache
def _guarded_threads() -> dict[int, str]:
    """The scratch folder of each. An audit hook cannot be removed, so this one idles without."""
    guarded: dict[int, str] = {}

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            not guarded
            or event not in _CHANGING
            or not (scratch := guarded.get(threading.get_ident()))
        ):
            return
        if event == "open" and not arguments[2] & _WRITING:
            return
        for path in arguments[: _CHANGING[event]]:
            real = scratch if isinstance(path, int) else os.path.realpath(os.fsdecode(path))
            if os.path.commonpath([real, scratch]) != scratch and real != os.devnull:
                raise PermissionError(f"tdcheck lets no code that it checks change {real}")

    sys.addaudithook(refuse)
    return guarded
