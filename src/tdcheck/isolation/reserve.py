"""Slow libraries that one child has needed, imported once in the fork server for all later ones.

They are kept out of `sys.modules` until the code imports them, so that a child sees the same
whichever files were checked before it.
"""

from __future__ import annotations

import contextlib
import importlib
import mmap
import sys
import warnings
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType

# The server is not confined, so a child may only choose among these.
LIBRARIES = (
    "pandas",
    "torch",
    *(f"scipy.{part}" for part in ("linalg", "optimize", "signal", "sparse", "special", "stats")),
    *(f"sklearn.{part}" for part in ("kernel_approximation", "linear_model", "preprocessing")),
)
_PACKAGES = frozenset(name.partition(".")[0] for name in LIBRARIES)


class Reserve:
    """A finder and loader, whose modules have all been executed already."""

    def __init__(self) -> None:
        self._is_used = mmap.mmap(-1, len(LIBRARIES))  # shared with the children
        self._tried: set[str] = set()
        self._hidden: dict[str, dict[str, ModuleType]] = {}
        self._compiled: dict[str, list[ModuleSpec]] = {package: [] for package in _PACKAGES}

    def note_use(self) -> None:
        """In a child."""
        for index, name in enumerate(LIBRARIES):
            if name in sys.modules:
                self._is_used[index] = 1

    def stock(self) -> None:
        """In the server, before a fork."""
        for index, name in enumerate(LIBRARIES):
            if self._is_used[index] and name not in self._tried:
                self._tried.add(name)
                self._import(name)

    def _import(self, name: str) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        before = set(sys.modules)
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            importlib.import_module(name)
        for new in [each for each in sys.modules if each not in before]:
            spec, package = getattr(sys.modules[new], "__spec__", None), new.partition(".")[0]
            if spec and isinstance(spec.loader, ExtensionFileLoader):
                self._compiled[name.partition(".")[0]].append(spec)
            if package in _PACKAGES:
                self._hidden.setdefault(package, {})[new] = sys.modules.pop(new)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if module := self._hidden.get(name, {}).get(name):
            return ModuleSpec(name, self, origin=module.__file__)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Python hands on whatever this leaves in `sys.modules`."""
        sys.modules.update(self._hidden.pop(module.__name__))
        for spec in self._compiled[module.__name__]:  # the journal of reads listens for these
            sys.audit("import", spec.name, spec.origin, None, None, None)
