"""Watches a top-level statement as it runs, for training that reading it did not reveal."""

from __future__ import annotations

import dis
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from tdcheck.load.errors import NotAConstant
from tdcheck.load.placeholders import is_loaded_code

# Lines are counted so that every machine decides alike; CPU time backs that up for slow lines.
MAX_LINES = 300_000
MAX_CPU_SECONDS = 2.0
# For each statement, once a file has taken twice that.
LATE_CPU_SECONDS = 0.1
_FEW_LINES = 1024
# `while True: pass` never starts a new line.
_JUMP_TO_ITSELF = bytes([dis.opmap["JUMP_BACKWARD"], 1])
STEP_METHODS = frozenset({"step", "env_step"})


@contextmanager
def tracing(tracer: Any) -> Iterator[None]:
    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(previous)


def _is_step(frame: FrameType) -> bool:
    """Whether this call steps an env, other than from its own constructor to build a model."""
    if frame.f_code.co_name not in STEP_METHODS or "self" not in frame.f_locals:
        return False
    env, caller = frame.f_locals["self"], frame.f_back
    while caller:
        if caller.f_code.co_name == "__init__" and caller.f_locals.get("self") is env:
            return False
        caller = caller.f_back
    return True


class Guard:
    """A trace function that stops a statement at its first env step, or when it runs long."""

    def __init__(self, began: float) -> None:
        """`began`: the thread's CPU time when its file began to load."""
        self.lines, now = 0, time.thread_time()
        self._is_late = now - began > 2 * MAX_CPU_SECONDS
        self._deadline = now + (LATE_CPU_SECONDS if self._is_late else MAX_CPU_SECONDS)

    def __call__(self, frame: FrameType, event: str, arg: object) -> Any:
        if _is_step(frame):
            raise NotAConstant("it comes from running the env")
        if not is_loaded_code(frame):
            if self._is_late:  # until then, a library may take as long as it needs
                self._check_time()
            return None
        frame.f_trace_opcodes = _JUMP_TO_ITSELF in frame.f_code.co_code
        return self._count

    def _count(self, frame: FrameType, event: str, arg: object) -> Any:
        self.lines += 1
        if self.lines < _FEW_LINES or not self.lines % 64 or self.lines > MAX_LINES:
            self._check_time()
        return self._count

    def _check_time(self) -> None:
        if self.lines > MAX_LINES or time.thread_time() > self._deadline:
            raise NotAConstant("it takes too long to compute")
