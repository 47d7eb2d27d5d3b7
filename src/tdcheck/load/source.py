"""Finds what a location names and loads it."""

from __future__ import annotations

import ast
import importlib.util
import io
import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from tdcheck.load.errors import LoadError
from tdcheck.load.importer import Importer, find_in
from tdcheck.load.unit import Unit

MAX_FILES = 200
_LITTER = (".", "__pycache__", "__MACOSX", "site-packages", "node_modules")


class Source:
    """The definitions and constants of a file, a notebook, or all those in a folder."""

    def __init__(self, path: Path, search: Sequence[Path]) -> None:
        self.path = path
        self.broken: dict[str, LoadError] = {}
        self._importer = Importer(path, search)
        self._members: list[Unit] = []
        files = _files_under(path) if path.is_dir() else [path]
        self._importer.members.update(files)
        for file in files:
            try:
                self._members.append(self._importer.unit(file))
            except LoadError as error:
                self.broken[file.stem] = error
        if not self._members:
            raise next(
                iter(self.broken.values()), LoadError(f"no Python code in {path}", str(path))
            )
        self._members += self._importer.written.values()
        self.tree = ast.Module([n for unit in self._members for n in unit.text.tree.body], [])
        self.namespace: dict[str, Any] = self._members[0].namespace
        self.definitions = self._members[0].definitions
        if len(self._members) > 1:
            self._merge()
        for unit in self._members:
            self.broken |= {n: e for n, e in unit.broken.items() if n not in self.definitions}

    def _merge(self) -> None:
        """One namespace for a folder. A name defined twice is `module.name` the second time."""
        self.namespace, self.definitions = {}, []
        for unit in self._members:
            for name in unit.definitions:
                key = f"{Path(unit.text.file).stem}.{name}" if name in self.namespace else name
                self.namespace[key] = unit.namespace[name]
                self.definitions.append(key)
        defined = set(self.definitions)
        for unit in reversed(self._members):
            self.namespace.update({n: v for n, v in unit.namespace.items() if n not in defined})

    @property
    def files(self) -> set[str]:
        """The user's own files that have been loaded, as frames name them."""
        return set(self._importer.units)

    @property
    def units(self) -> list[Unit]:
        return list(self._importer.units.values())

    def where(self, line: int, file: str = "") -> str:
        """A line as its author knows it. Code cells are counted from 1."""
        return self._importer.units.get(file, self._members[0]).text.where(line)

    def _unit_of(self, statement: ast.stmt) -> Unit:
        return next(unit for unit in self._members if statement in ast.walk(unit.text.tree))

    def script_of(self, statement: ast.stmt) -> tuple[str, ast.Module]:
        """The name and syntax tree of the file that a statement of `tree` is in."""
        text = self._unit_of(statement).text
        return text.file, text.tree

    def script_runner(self, training: ast.stmt) -> Callable[..., None]:
        """Runs a file as `__main__`, given the statements to omit, an `Adjust` and a namespace.

        Any statement but `training` is skipped if it fails, since it may only be for show.
        """
        return partial(self._unit_of(training).run_script, training)


def load(location: str, *, search: Sequence[Path] = ()) -> Source:
    """Load a file, notebook, folder or dotted module name. `search` adds import folders."""
    search = [Path(folder).resolve() for folder in search]
    path = Path(location) if os.path.exists(location) else _find_module(location, search)
    if path is None:
        raise LoadError(f"no file, folder or module named {location}", location)
    with redirect_stdout(io.StringIO()):
        return Source(Path(os.path.abspath(path)), search)


def _find_module(name: str, search: Sequence[Path]) -> Path | None:
    top, *rest = parts = name.split(".")
    if not all(part.isidentifier() for part in parts):
        return None
    path = find_in([Path.cwd(), *search], top)
    # As in Python, an installed package comes before a plain folder.
    is_plain = path is None or (path.is_dir() and not (path / "__init__.py").exists())
    if is_plain and top != "__main__" and (spec := importlib.util.find_spec(top)):
        places = spec.submodule_search_locations or [spec.origin or ""]
        path = next((Path(place) for place in places if os.path.exists(place)), path)
    for part in rest:
        path = path and find_in([path], part)
    return path


def _files_under(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(_LITTER) and not Path(parent, name, "pyvenv.cfg").exists()
        )
        files += [
            Path(parent, name)
            for name in sorted(names)
            if name.lower().endswith((".py", ".ipynb")) and not name.startswith((".", "setup.py"))
        ]
        if len(files) > MAX_FILES:
            raise LoadError(f"{folder} has over {MAX_FILES} code files; name one", str(folder))
    return files
