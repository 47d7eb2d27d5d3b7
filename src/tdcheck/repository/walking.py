"""The code files under a folder, and what was left out of them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tdcheck.isolation.project import CODE_SUFFIXES, repository_of

_LITTER = (".git", ".hg", ".ipynb_checkpoints", "__pycache__", "__MACOSX")
_INSTALLED = ("site-packages", "node_modules")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_FOLDERS_SEARCHED = 100


class LeftOut(NamedTuple):
    path: str
    reason: str


class Patterns:
    """Lines in the syntax of .gitignore, which speak of the paths under one folder."""

    def __init__(self, base: Path, lines: Sequence[str]) -> None:
        """Raises ValueError for a malformed line."""
        from pathspec import GitIgnoreSpec

        self._base, self._spec = base, GitIgnoreSpec.from_lines(lines)

    @classmethod
    def typed(cls, base: Path, patterns: Sequence[str]) -> Patterns:
        """As people give them in a shell, where "./x" and a full path mean the path from here."""
        paths = [each.replace(os.sep, "/").removeprefix(base.as_posix()) for each in patterns]
        return cls(base, [each[1:] if each.startswith("./") else each for each in paths])

    def decide(self, path: Path, *, is_folder: bool = False) -> bool | None:
        """True if the path matches, False if a line with "!" takes it back, and else None."""
        if self._base not in path.parents:
            return None
        relative = path.relative_to(self._base).as_posix() + "/" * is_folder
        return self._spec.check_file(relative).include


class Selection(NamedTuple):
    excluded: Sequence[Patterns] = ()
    honours_gitignore: bool = False


def code_under(top: str, selection: Selection) -> Iterator[str | LeftOut]:
    """A folder that we cannot or will not enter is given like a file, so that it is reported."""
    real = Path(os.path.realpath(top))
    # Naming a folder overrides whatever would leave out that folder itself.
    excluded = [each for each in selection.excluded if not each.decide(real, is_folder=True)]
    ignored = _ignored_from_above(real) if selection.honours_gitignore else None

    def visit(shown: Path, folder: Path, ignored: list[Patterns] | None) -> Iterator[str | LeftOut]:
        if ignored is not None:
            ignored = [*_read_patterns(folder / ".gitignore", folder), *ignored]
        for entry in sorted(os.scandir(folder), key=lambda e: (os.path.isdir(e), e.name)):
            path, name, is_folder = Path(entry), str(shown / entry.name), os.path.isdir(entry)
            if entry.name in _LITTER or not (is_folder or _is_code(entry.name)):
                continue
            if reason := _why_not(path, is_folder, excluded, ignored or []):
                if not is_folder or _may_hold_code(path):
                    yield LeftOut(name + os.sep * is_folder, reason)
            elif not is_folder:
                yield name
            elif not entry.is_symlink():
                waiting.append((shown / entry.name, path, ignored))
            elif not Path(os.path.realpath(path)).is_relative_to(real) and _may_hold_code(path):
                yield name

    waiting = [(Path(top), real, ignored)]
    while waiting:
        depth, place = len(waiting) - 1, waiting.pop()
        try:
            yield from visit(*place)
        except OSError:
            yield str(place[0])
        waiting[depth:] = reversed(waiting[depth:])


def _is_code(name: str) -> bool:
    return name.lower().endswith(CODE_SUFFIXES) and not name.startswith("._")


def _why_not(
    path: Path, is_folder: bool, excluded: list[Patterns], ignored: list[Patterns]
) -> str | None:
    marks = (os.path.exists(path / mark) for mark in _ENVIRONMENT_MARKS)
    if is_folder and (path.name in _INSTALLED or any(marks)):
        return "installed packages"
    if path.name.startswith("."):
        return "hidden"
    if any(patterns.decide(path, is_folder=is_folder) for patterns in excluded):
        return "excluded"
    return "ignored by git" if _is_ignored(path, is_folder, ignored) else None


def _is_ignored(path: Path, is_folder: bool, ignored: list[Patterns]) -> bool:
    """The nearest file of patterns that speaks of it decides."""
    decisions = (patterns.decide(path, is_folder=is_folder) for patterns in ignored)
    return next((decision for decision in decisions if decision is not None), False)


def _ignored_from_above(top: Path) -> list[Patterns]:
    if (repository := repository_of(top)) is None:
        return []
    above = [folder for folder in top.parents if folder.is_relative_to(repository)]
    ignored = [each for folder in above for each in _read_patterns(folder / ".gitignore", folder)]
    ignored += _read_patterns(repository / ".git/info/exclude", repository)
    return [] if _is_ignored(top, True, ignored) else ignored


def _read_patterns(file: Path, base: Path) -> list[Patterns]:
    if not os.path.isfile(file):
        return []
    try:
        lines = file.read_text("utf-8-sig", "surrogateescape").splitlines()
    except OSError:
        return []
    try:
        return [Patterns(base, lines)]
    except ValueError:  # git passes over a malformed line
        return [Patterns(base, [line for line in lines if _is_well_formed(line)])]


def _is_well_formed(line: str) -> bool:
    try:
        Patterns(Path(), [line])
    except ValueError:
        return False
    return True


def _may_hold_code(folder: Path) -> bool:
    listings = itertools.islice(os.walk(folder), _FOLDERS_SEARCHED)
    return any(
        count == _FOLDERS_SEARCHED or any(map(_is_code, names))
        for count, (_, _, names) in enumerate(listings, 1)
    )
