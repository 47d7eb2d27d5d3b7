"""What loaded code gets for libraries that draw, wait, download or have dropped old names."""

from __future__ import annotations

import argparse
import concurrent.futures
import contextlib
import importlib
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from tdcheck.load import games, windows
from tdcheck.load.answers import DefaultsParser
from tdcheck.load.old_libraries import old_sum
from tdcheck.load.placeholders import Inert, Missing, amended, overlay

_DRAWING = "matplotlib mpl_toolkits seaborn plotly bokeh altair PIL cv2 graphviz scienceplots"
_SCREENS = "IPython ipywidgets pyglet tkinter turtle curses pyvirtualdisplay streamlit"
_TOOLKITS = "PyQt4 PyQt5 PyQt6 PySide2 PySide6 wx kivy customtkinter simplegui keyboard pynput"
_RECORDERS = "imageio moviepy wandb tensorboard tensorboardX torch.utils.tensorboard mlflow loguru"
_TERMINAL = "colorama termcolor tabulate prettytable rich icecream pdb ipdb"
_OUTSIDE = "subprocess webbrowser google.colab import_ipynb jdc"
_NETWORK = "requests urllib.request http.client urllib3 httpx socket wget gdown huggingface_hub"
_INERT = frozenset(f"{_DRAWING} {_SCREENS} {_TOOLKITS} {_RECORDERS} {_TERMINAL} {_OUTSIDE}".split())
_WITHHELD = frozenset(_NETWORK.split())
_BUILT_IN = ("max", "min", "abs", "round")  # which a star import of NumPy used to leave alone
_PARALLEL = frozenset({"multiprocessing", "concurrent", "joblib"})


def _nothing(*args: object, **kwargs: object) -> int:
    return 0


class ProgressBar:
    """Iterates and counts as tqdm does, and shows nothing."""

    write = staticmethod(_nothing)

    def __init__(self, iterable: Iterable[Any] | None = None, *_: object, **options: Any) -> None:
        self.iterable: Any = iterable
        self.total = options.get("total")
        self.n = options.get("initial", 0)

    def __iter__(self) -> Iterator[Any]:
        for item in self.iterable:
            yield item
            self.n += 1

    def __len__(self) -> int:
        return len(self.iterable) if self.total is None else int(self.total)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *error: object) -> None:
        return None

    def update(self, n: int = 1) -> None:
        self.n += n

    def __getattr__(self, name: str) -> Any:
        return getattr(Inert("tqdm"), name)


class _SerialPool(ProgressBar):
    """Does its work in this process, at once."""

    def map(self, function: Callable[..., Any], *columns: Any, **options: object) -> list[Any]:
        return [*map(function, *(each for each in columns if isinstance(each, Iterable)))]

    def submit(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        done: concurrent.futures.Future[Any] = concurrent.futures.Future()
        done.set_result(function(*args, **kwargs))
        return done

    def starmap(self, function: Callable[..., Any], items: Iterable[Any]) -> list[Any]:
        return [function(*item) for item in items]

    imap = imap_unordered = map


class _SerialJobs(contextlib.AbstractContextManager["_SerialJobs"]):
    def __init__(self, *unused: object, **options: object) -> None:
        pass

    def __call__(self, jobs: Iterable[Callable[[], Any]]) -> list[Any]:
        return [job() for job in jobs]

    def __exit__(self, *error: object) -> None:
        pass


class _DeferredThread:
    """Does its work in this thread, once the program waits for it or has nothing else to do."""

    def __init__(
        self, group: Any = None, target: Any = None, args: Any = (), kwargs: Any = None, **_: Any
    ) -> None:
        self._work = target and partial(target, *args, **(kwargs or {}))

    def start(self) -> None:
        windows.later(self.run)

    def run(self) -> None:
        self._work()

    def join(self, timeout: object = None) -> None:
        windows.run_pending()

    setDaemon = is_alive = _nothing


def _asyncio() -> Any:
    async def sleep(*unused: object) -> None:
        return None

    def run(coroutine: Any) -> None:
        with contextlib.suppress(StopIteration):
            coroutine.send(None)

    return overlay("asyncio", Missing("an event loop").__getattr__, sleep=sleep, run=run)


def _uncompiled(*args: Any, **options: object) -> Any:
    return args[0] if args and callable(args[0]) else _uncompiled


def _progress_bars() -> Any:
    def trange(*bounds: int, **options: object) -> ProgressBar:
        return ProgressBar(range(*bounds))

    members = dict.fromkeys(
        ("tqdm", "tqdm_notebook", "tqdm_gym", "track", "progressbar"), ProgressBar
    )
    module = overlay("tqdm", Inert("tqdm").__getattr__, **members, trange=trange, tnrange=trange)
    vars(module).update(dict.fromkeys(("auto", "notebook", "autonotebook", "std", "rich"), module))
    vars(module)["__all__"] = ["tqdm", "trange"]
    return module


def _numpy() -> Any:
    removed = {
        **{kind.__name__: kind for kind in (float, int, object, str, complex)},
        **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
        **{"NINF": -np.inf, "NaN": np.nan, "NAN": np.nan, "float_": np.float64},
        **{"bool": np.bool_, "bool8": np.bool_, "product": np.prod, "round_": np.round},
        **{"object0": np.object_, "int0": np.intp, "unicode_": np.str_, "in1d": np.isin},
        **{"mat": np.asmatrix, "row_stack": np.vstack, "cumproduct": np.cumprod},
        **{"alltrue": np.all, "sometrue": np.any, "asscalar": lambda array: array.item()},
    }
    # Copied, because inner loops look these names up.
    members = {name: value for name, value in vars(np).items() if not name.startswith("_")}
    starred = [name for name in np.__all__ if name not in _BUILT_IN]
    return amended(
        np, **(removed | members | {"sum": old_sum, "random": np.random, "__all__": starred})
    )


def _sample(population: Any, k: int, **options: Any) -> list[Any]:
    """Until Python 3.11, a set would do, and in Python 2 a dict."""
    return random.sample(
        [*population] if isinstance(population, Set | dict) else population, k, **options
    )


def _random() -> Any:
    # Copied as NumPy's are, but for `seed`, which each run replaces.
    members = {name: getattr(random, name) for name in random.__all__ if name != "seed"}
    return amended(random, **members | {"sample": _sample})


def _os() -> Any:
    # Colab notebooks restart themselves with `os.kill(os.getpid(), 9)`.
    idle = dict.fromkeys(("system", "chdir", "kill", "startfile"), _nothing)
    return amended(os, **idle, popen=Inert("a shell"), _exit=sys.exit)


def _pylab() -> Any:
    def rest(name: str) -> Any:
        homes = [home for home in (np.random, np) if hasattr(home, name)]
        if homes and name not in ("__all__", *_BUILT_IN):
            return getattr(homes[0], name)
        return getattr(Inert("pylab"), name)

    return overlay("pylab", rest, np=stand_in("numpy"))


_BUILDERS: dict[str, Callable[[], Any]] = {
    "numpy": _numpy,
    "pylab": _pylab,
    "time": lambda: amended(time, sleep=_nothing, clock=time.perf_counter),
    "os": _os,
    "random": _random,
    # Tracing every allocation would slow a watched run several times over.
    "tracemalloc": lambda: amended(importlib.import_module("tracemalloc"), start=_nothing),
    "argparse": lambda: amended(argparse, ArgumentParser=DefaultsParser),
    "asyncio": _asyncio,
    "threading": lambda: amended(threading, Thread=_DeferredThread),
    "numba": lambda: overlay(
        "numba", Missing("numba").__getattr__, jit=_uncompiled, njit=_uncompiled, prange=range
    ),
}


@cache
def stand_in(name: str) -> Any:
    """The replacement for a module, or None if loaded code gets the real one."""
    parts = name.split(".")
    lineage = {".".join(parts[: end + 1]) for end in range(len(parts))}
    if parts[0] in ("tqdm", "progressbar") or name == "rich.progress":
        return _progress_bars()
    if name in ("tkinter", "Tkinter"):
        return windows.tkinter()
    if parts[0] == "pygame":
        return reduce(getattr, parts[1:], games.pygame())
    if lineage & _INERT:
        return Inert(name)
    if lineage & _WITHHELD:
        return Missing(f"the network ({name})")
    if name == "concurrent.futures":
        pools = dict.fromkeys(("ProcessPoolExecutor", "ThreadPoolExecutor"), _SerialPool)
        return amended(concurrent.futures, **pools)
    if name == "multiprocessing":
        return overlay(
            name, Missing("other processes").__getattr__, Pool=_SerialPool, cpu_count=lambda: 1
        )
    if name == "joblib":
        serial = {"Parallel": _SerialJobs, "delayed": partial(partial, partial)}
        return overlay(name, Missing("joblib").__getattr__, **serial, dump=_nothing)
    if lineage & _PARALLEL:
        return Missing(f"other processes ({name})")
    return _BUILDERS[name]() if name in _BUILDERS else None
