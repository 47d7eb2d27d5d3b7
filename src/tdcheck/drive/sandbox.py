"""Makes a run repeatable, silent and finite, and puts back whatever it touched."""

from __future__ import annotations

import io
import random
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import (
    AbstractContextManager,
    ExitStack,
    chdir,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from functools import cache
from typing import Any

import numpy as np

from tdcheck.drive.session import Stop

_ABSENT = object()
_TICKS = 4


class Patches(ExitStack):
    def item(self, mapping: MutableMapping[str, Any], key: str, value: object) -> None:
        old = mapping.get(key, _ABSENT)
        if old is _ABSENT:
            self.callback(mapping.pop, key, None)
        else:
            self.callback(mapping.__setitem__, key, old)
        mapping[key] = value

    def attribute(self, owner: object, name: str, value: object) -> None:
        if isinstance(owner, type) and name not in vars(owner):
            self.callback(delattr, owner, name)
        else:
            old = vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
            self.callback(setattr, owner, name, old)
        setattr(owner, name, value)


class _Sink(io.TextIOBase):
    encoding = "utf-8"

    def write(self, text: str) -> int:
        return len(text)


def is_debugging() -> bool:
    tracer = sys.gettrace()
    return tracer is not None and "coverage" not in repr(type(getattr(tracer, "__self__", tracer)))


def _seed_everything(patches: Patches, seed: int) -> None:
    patches.callback(random.setstate, random.getstate())
    patches.callback(np.random.set_state, np.random.get_state())
    # Streams of their own, so that none repeats the draws of the probe's world.
    entropy = random.Random(f"entropy {seed}")
    random.seed(entropy.getrandbits(64))
    np.random.seed(entropy.getrandbits(32))
    plain_seed = random.Random.seed

    def seed_from_probe(rng: random.Random, a: Any = None, version: int = 2) -> None:
        plain_seed(rng, entropy.getrandbits(64) if a is None else a, version)

    patches.attribute(random.Random, "seed", seed_from_probe)
    patches.attribute(random, "seed", seed_from_probe.__get__(vars(random)["_inst"]))
    patches.attribute(random, "_urandom", entropy.randbytes)
    patches.attribute(np.random.bit_generator, "randbits", entropy.getrandbits)


def _set_alarm(patches: Patches, seconds: float, progress: Callable[[], int]) -> None:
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


@contextmanager
def alarm(patience: float, progress: Callable[[], int]) -> Iterator[None]:
    """`patience` is the CPU time for which `progress` may stand still."""
    with Patches() as patches:
        _set_alarm(patches, patience, progress)
        yield


@contextmanager
def sandbox(seed: int) -> Iterator[Patches]:
    with Patches() as patches:
        _seed_everything(patches, seed)
        patches.enter_context(warnings.catch_warnings(action="ignore"))
        patches.enter_context(np.errstate(all="ignore"))
        if not is_debugging():
            _hush(patches)
        yield patches


def _hush(patches: Patches) -> None:
    streams = sys.stdout, sys.stderr
    patches.enter_context(redirect_stdout(_Sink()))
    patches.enter_context(redirect_stderr(_Sink()))
    hook = sys.breakpointhook

    def speak_up(*args: Any, **kwargs: Any) -> Any:
        sys.stdout, sys.stderr = streams
        return hook(*args, **kwargs)

    patches.attribute(sys, "breakpointhook", speak_up)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tdcheck-", ignore_cleanup_errors=True)


def scratch_folder() -> AbstractContextManager[None]:
    """Code that saves its table must not overwrite a trained one with a probe's."""
    return chdir(_scratch().name)
