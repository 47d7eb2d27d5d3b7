"""Imports on behalf of loaded code.

Loaded code has builtins of its own, so its siblings and stand-ins are seen by it alone, and a
user's `random.py` or `gym.py` never reaches tdcheck or its libraries.
"""

from __future__ import annotations

import builtins
import contextlib
import dis
import glob
import importlib
import importlib.util
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

from tdcheck.load import python2, statements, text
from tdcheck.load.course import absent_member, absent_module
from tdcheck.load.errors import LoadError, MissingImport
from tdcheck.load.featurizers import sklearn_module
from tdcheck.load.guard import tracing
from tdcheck.load.misplaced import NEARBY, find_misplaced
from tdcheck.load.old_gym import gym_module
from tdcheck.load.old_libraries import restore_old_pandas
from tdcheck.load.patches import Patches
from tdcheck.load.placeholders import LOADED, Deferred, Inert, Missing, amended, overlay
from tdcheck.load.stand_ins import stand_in
from tdcheck.load.starring import STARRED
from tdcheck.load.unit import Unit

REGRESSOR = Path(__file__).with_name("regressor.py")
# Often imported only for plots, and slower to import than a whole check.
_SLOW = frozenset({"pandas", "scipy", "sklearn", "torch", "tensorflow", "jax", "sympy", "networkx"})
_SLOW_FUNCTIONS = re.compile(
    r"scipy:.*|scipy\.(signal|stats|special|ndimage|interpolate|optimize).*:[a-z].*"
    r"|pandas:(DataFrame|Series|read_csv)"
)
_NEVER_SHADOWED = frozenset({"gym", "gymnasium", "numpy", "random", "math", "time", "sys", "os"})
_OF_OLD_SCIPY = frozenset(stand_in("numpy").__all__) - {"linalg", "fft", "test", "__version__"}
_PROJECT_MARKS = (".git", "pyproject.toml", "setup.py", "requirements.txt")


def find_in(folders: Iterable[Path], name: str) -> Path | None:
    """The package, file or, failing those, plain folder that a top-level name refers to."""
    bases = [folder / name for folder in folders]
    for base in bases:
        if os.path.isfile(base / "__init__.py"):
            return base
        for suffix in (".py", ".ipynb"):
            if os.path.isfile(file := f"{base}{suffix}"):
                return Path(file)
    return next(filter(os.path.isdir, bases), None)


def _beside(home: Path, file: Any, *, may_guess: bool) -> Any:
    path = PureWindowsPath(file)
    name = path.name
    above = (folder / path.as_posix() for folder in (home, *home.parents[:2]))
    # The folder next door may be another student's.
    tops = [top for top in NEARBY if may_guess or not top.startswith("..")]
    nearby = (found for top in tops for found in sorted(home.glob(top + glob.escape(name))))
    return next(filter(os.path.isfile, itertools.chain(above, nearby)), file)


def _input(prompt: object = "") -> str:
    """A pause returns at once. An answer that the code would use cannot be made up."""
    caller = sys._getframe(1)
    after = (i for i in dis.get_instructions(caller.f_code) if i.offset > caller.f_lasti)
    if next(after).opname != "POP_TOP":
        raise MissingImport("input from the keyboard")
    return ""


class Importer:
    def __init__(
        self,
        entry: Path,
        search: Sequence[Path],
        start: Callable[[Unit], None] = Unit.load,
        as_python_2: bool = False,
        **extra_builtins: Any,
    ) -> None:
        """`start` executes a file that has been read."""
        self.home = entry if entry.is_dir() else entry.parent
        self._plain_open = builtins.open
        self.libraries: set[str] = set()  # the top-level names of those imported
        self._start, self._as_python_2 = start, as_python_2
        self.search = list(search)
        self.answered: Callable[[str], Path | None] = lambda name: None  # the file that is meant
        self.replaced: dict[str, ModuleType] = {}  # libraries, for this program alone
        self.may_guess = self.has_guessed = False  # where a module or a file is
        self.follows_regressors = False  # by a stand-in, also where scikit-learn is installed
        self.units: dict[str, Unit] = {}  # by file; once loaded, each follows those it imports
        self.attempted: list[Path] = []  # also those that did not parse
        self._finished: set[str] = set()
        self.written: dict[str, Unit] = {}  # by a notebook's cells, and then imported
        self.members: set[Path] = set()
        self._modules: dict[tuple[str, str], Any] = {}
        self._folders: dict[Path, ModuleType] = {}
        self.sys = amended(sys, path=[str(self.home)], argv=[str(entry)])
        if as_python_2:
            vars(self.sys).update(maxint=sys.maxsize)
        self._builtins = {
            **vars(builtins),
            **{name: Inert("IPython") for name in ("get_ipython", "display", "breakpoint")},
            **{name: Missing(f"Python 2 ({name})") for name in ("xrange", "raw_input", "unicode")},
            **{"exit": sys.exit, "quit": sys.exit, "input": _input, "open": self.open},
            **{"__import__": self._import, LOADED: True},
            **(python2.BUILTINS if as_python_2 else {}),
            **extra_builtins,
        }

    def unit(self, path: Path) -> Unit:
        file = str(path)
        if file not in self.units:
            self.attempted.append(path)
            with tracing(None):
                unit = Unit(
                    text.read(path, as_python_2=self._as_python_2),
                    self._builtins,
                    as_main=path in self.members,
                )
                self.units[file] = unit
                self._start(unit)
            self.units[file] = self.units.pop(file)
            self._finished.add(file)
        return self.units[file]

    def _written(self, name: str, code: text.Text) -> Unit:
        if name not in self.written:
            with tracing(None):
                self.written[name] = Unit(code, self._builtins, as_main=False)
                self._start(self.written[name])
        return self.written[name]

    def open(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        """Finds data beside the code, wherever its author kept it. Makes the folder of a log."""
        if isinstance(file, str | os.PathLike) and set(mode) & set("wax"):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(file), exist_ok=True)
        elif isinstance(file, str | os.PathLike) and "+" not in mode and not os.path.exists(file):
            answered = self.answered(os.fspath(file))
            file = answered or _beside(self.home, file, may_guess=self.may_guess)
        return self._plain_open(file, mode, *args, **kwargs)

    def _import(
        self,
        name: str,
        globals: dict[str, Any] | None = None,
        locals: object = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        if isinstance(fromlist, list):  # only C code passes a list, and it needs the real module
            return builtins.__import__(name, globals, None, fromlist, level)
        globals = globals or {}
        importer = self.units.get(globals.get("__file__", ""))
        folder = Path(importer.text.file).parent if importer else self.home
        optional = importer and sys._getframe(1).f_lineno in importer.optional_imports
        try:
            if level:
                package = self._local([folder, *folder.parents][level - 1], run_init=not name)
                module = self._descend(package, name.split(".")) if name else package
            else:
                module = self._resolve(name, folder, fromlist or ())
        except ImportError as error:
            if optional:
                raise
            module = absent_module(name or ".") if error.path is None else Missing(str(error))
        if not fromlist:
            return self._top(name, module, folder)
        if fromlist[0] == "*":
            own = self.units.get(vars(module).get("__file__", ""))
            globals.setdefault(STARRED, []).append(own and own.text.tree)
            return self._starred(name, module, importer, globals)
        found = {}
        for member in fromlist:
            try:
                if _SLOW_FUNCTIONS.fullmatch(f"{name}:{member}"):
                    found[member] = Deferred(partial(getattr, module, member))
                else:
                    found[member] = self._member(module, member)
            except ImportError:
                if optional:
                    raise
                full = f"{name}.{member}".lstrip(".")
                found[member] = getattr(absent_module(name if name == "lib" else full), member)
        return amended(module, **found)

    def _top(self, name: str, module: Any, folder: Path) -> Any:
        """What `import a.b.c` binds: `a`, through which `module` can be reached."""
        parent_name, _, last = name.rpartition(".")
        if not parent_name:
            return module
        try:
            parent = self._resolve(parent_name, folder)
        except ImportError:
            parent = self._modules[parent_name, str(folder)] = absent_module(parent_name)
        if parent is not sys.modules.get(parent_name):
            vars(parent).setdefault(last, module)
        elif vars(parent).get(last) is not module:
            parent = amended(parent, **{last: module})
        return self._top(parent_name, parent, folder)

    def _starred(self, name: str, module: Any, importer: Unit | None, scope: dict[str, Any]) -> Any:
        """A module that is not really there supplies whichever names the file lacks."""
        if importer is None or hasattr(module, "__all__") or hasattr(module, "__file__"):
            return module
        if module is sys.modules.get(name):
            return module
        wanted = [
            member
            for member in statements.unbound_names(importer.text.tree)
            if member not in self._builtins and not member.startswith("_")
            if member not in scope or isinstance(scope[member], Missing)
        ]
        members = {member: getattr(module, member, None) for member in wanted}
        for member, value in members.items():
            if value is None or isinstance(value, Missing):
                drawing = name.startswith(("matplotlib", "pylab", "tkinter", "turtle"))
                if member in scope or not drawing:
                    members[member] = scope.get(member, absent_member(name, member))
        return amended(module, **members, __all__=wanted)

    def _member(self, module: Any, name: str) -> Any:
        try:
            return getattr(module, name)
        except AttributeError:
            if module.__name__ in sys.modules and module.__spec__:
                return self._installed(f"{module.__name__}.{name}")
            return self._descend(module, [name])

    def _descend(self, module: Any, parts: list[str]) -> Any:
        for part in parts:
            path = find_in(map(Path, vars(module).get("__path__", ())), part)
            if path is None:
                raise ModuleNotFoundError(part)
            child = self._local(path)
            vars(module).setdefault(part, child)
            module = child
        return module

    def _local(self, path: Path, *, run_init: bool = True) -> ModuleType:
        is_folder = path.is_dir()
        file = path / "__init__.py" if is_folder else path
        if is_folder and not (run_init and file.is_file()):
            module = self._folders.setdefault(path, ModuleType(path.name))
        else:
            try:
                unit = self.unit(file)
            except LoadError as error:
                absent = absent_module(path.stem)
                if any(not name.startswith("__") for name in vars(absent)):
                    return absent
                raise ImportError(f"{file.name} ({error})", path=str(file)) from None
            module = unit.module
        if is_folder:
            module.__path__ = [str(path)]
        return module

    def _resolve(self, name: str, folder: Path, members: Sequence[str] = ()) -> Any:
        key = name, str(folder)
        if key in self._modules:
            return self._modules[key]
        top, *rest = name.split(".")
        for notebook in list(self.units.values()):
            if name in notebook.text.written:
                return self._written(name, notebook.text.written[name]).module
        path = self._find_local(top, folder)
        is_absent = not path or (path.is_dir() and rest and not find_in([path], rest[0]))
        if is_absent and not (_is_library(top) or top in _SLOW) and self.may_guess:
            found = find_misplaced(self.home, name, members)
            # A file does not import itself, nor one that is waiting for it.
            if found and (found[0] not in self.attempted or str(found[0]) in self._finished):
                (path, rest), self.has_guessed = found, True
        if path and path.is_file() and _is_library(top):
            library = self._library(name, folder)
            module = library if rest else _shadowed(library, self._local(path))
        else:
            module = self._descend(self._local(path), rest) if path else self._library(name, folder)
        self._modules[key] = module
        return module

    def _find_local(self, top: str, folder: Path) -> Path | None:
        if top in _NEVER_SHADOWED:
            return None
        added = [Path(os.path.normpath(self.home / entry)) for entry in self.sys.path]
        path = find_in([*added, folder, *self.search], top)
        if not _is_library(top):
            return path or find_in(self._roots(top), top)
        if path is None and top in self.home.parts:  # the code lies inside this installed package
            path = find_in(self._roots(top), top)
        if path is None or (path.is_dir() and not (path / "__init__.py").exists()):
            return None
        unit = self.units.get(str(path))
        return None if unit and unit.loading else path  # a file may import its own namesake

    def _roots(self, top: str) -> list[Path]:
        """Folders above the code from which its author may have run it."""
        above = [self.home, *self.home.parents]
        roots = [folder.parent for folder in above if folder.name == top]
        packages = itertools.takewhile(lambda folder: os.path.isfile(folder / "__init__.py"), above)
        roots += [package.parent for package in packages]
        for depth, folder in enumerate(above[:5]):
            if any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS):
                return roots + above[1 : depth + 1]
        return roots

    def _library(self, name: str, folder: Path) -> Any:
        top = name.partition(".")[0]
        self.libraries.add(top)
        if top in ("gym", "gymnasium"):
            return gym_module(name, lambda module: self._resolve(module, folder))
        if name == "sys":
            return self.sys
        if self._as_python_2 and name in python2.MODULES:
            return self._installed(python2.MODULES[name])
        if name == "importlib":
            return amended(
                importlib,
                reload=lambda module: module,
                import_module=lambda module, package=None: self._resolve(module, folder),
            )
        if (replacement := self.replaced.get(name, stand_in(name))) is not None:
            return replacement
        if name == "sklearn.linear_model" and self.follows_regressors:
            regressor, self.has_guessed = self.unit(REGRESSOR).module.SGDRegressor, True
            return overlay(name, partial(self._slow_member, name), SGDRegressor=regressor)
        if top == "sklearn" and not _is_installed(top) and (module := sklearn_module(name)):
            return module
        if top in _SLOW and name not in sys.modules and _is_installed(top):
            return overlay(name, lambda member: self._slow_member(name, member))
        return self._installed(name)

    def _slow_member(self, name: str, member: str) -> Any:
        if name == "scipy" and (member == "__all__" or member in _OF_OLD_SCIPY):
            return getattr(stand_in("numpy"), member)  # it used to export NumPy's names
        try:
            module = self._installed(name)
            if member.startswith("__"):
                return getattr(amended(module), member)
            return self._member(module, member)
        except ImportError:
            return getattr(Missing(f"{name}.{member}"), member)

    def _installed(self, name: str) -> ModuleType:
        try:
            with tracing(None):
                module = importlib.import_module(name)
        except Exception as error:  # a library that is installed but broken is as good as absent
            raise ModuleNotFoundError(f"No module named {name!r}", name=name) from error
        if name == "pandas":
            restore_old_pandas(Patches())  # it only adds what is missing, so it can stay
        return module


def _is_installed(top: str) -> bool:
    """A plain folder that happens to be on tdcheck's own path does not count."""
    if top in sys.modules:
        return True
    spec = importlib.util.find_spec(top)
    return spec is not None and spec.origin is not None


def _is_library(top: str) -> bool:
    return stand_in(top) is not None or _is_installed(top)


def _shadowed(library: Any, file: ModuleType) -> ModuleType:
    """The author's Python would take the file, so its names come first."""

    def member(name: str) -> Any:
        if name == "__all__":
            return [*amended(library).__all__, *amended(file).__all__]
        return getattr(file if name in vars(file) and name[:2] != "__" else library, name)

    return overlay(file.__name__, member)
