"""Makes a run repeatable, silent and finite, and puts back whatever it touched."""

from __future__ import annotations

import io
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from types import FrameType
from typing import Any

import numpy as np

from tdcheck.drive.session import Stop
from tdcheck.drive.tables.watching import frames_of_run
from tdcheck.load.patches import Patches, seed_everything

_TICKS = 4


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

    def tick(number: int, frame: FrameType | None) -> None:
        files = (each.f_code.co_filename for each in frames_of_run(frame))
        if not any("importlib._bootstrap" in file for file in files):  # a library may load slowly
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
