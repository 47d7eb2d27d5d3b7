"""Makes a request to terminate unwind the stack, so that children and temporary folders go too."""

from __future__ import annotations

import signal
from typing import NoReturn

_REQUESTS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def exit_cleanly_on_termination() -> None:
    """For the main thread of a process of our own. A signal that is ignored (nohup) stays so."""
    for request in _REQUESTS:
        if signal.getsignal(request) == signal.SIG_DFL:
            signal.signal(request, _unwind)


def _unwind(number: int, frame: object) -> NoReturn:
    for request in _REQUESTS:
        signal.signal(request, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise SystemExit(128 + number)
