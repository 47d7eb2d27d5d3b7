"""Lets two children work at once, on two cores."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Value = TypeVar("Value")


def begin(work: Callable[[], Value], *, trust: bool) -> Callable[[], Value]:
    """Start work that mostly waits for children. What is returned waits for its result.

    An interrupt abandons the thread, and only the fork server then ends its children. Without
    one, the work is left until its result is asked for.
    """
    if trust or sys.platform != "linux":
        return work
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result
