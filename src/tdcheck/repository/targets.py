"""From what the user named to the files to check, one by one."""

from __future__ import annotations

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tdcheck.isolation.project import CODE_SUFFIXES
from tdcheck.repository.walking import LeftOut, Selection, code_under


class FileJob(NamedTuple):
    """One file, to be checked by itself."""

    path: str
    name: str | None
    label: str  # how reports name the file
    is_named: bool = True  # by the user, and not just found in a folder
    search: tuple[str, ...] = ()  # more folders to import from
    era: int = 0  # jobs that run together share it, and a survey of their project


def split_target(target: str) -> tuple[str, str | None]:
    """PATH or PATH:NAME. A path may hold colons itself, as on Windows."""
    match = re.fullmatch(r"(.+):([\w.]+)", target)
    return (match[1], match[2]) if match and not os.path.exists(target) else (target, None)


def jobs_for(
    location: str, name: str | None, selection: Selection
) -> tuple[list[FileJob], list[LeftOut]]:
    """Raises FileNotFoundError for a place that does not exist, and LookupError for such a name."""
    path, search = location, tuple[str, ...]()
    if not os.path.exists(location):
        path, search = _find_module(location), (os.getcwd(),)
    if not os.path.isdir(path):
        return [FileJob(path, name, location, search=search)], []
    found = [*code_under(path, selection)]
    files = [each for each in found if isinstance(each, str)]
    if name is None:
        jobs = [FileJob(file, None, file, is_named=False, search=search) for file in files]
        return jobs, [each for each in found if isinstance(each, LeftOut)]
    if jobs := [FileJob(file, own, file, search=search) for file, own in _homes_of(name, files)]:
        return jobs, []
    raise LookupError(f"no file in {location} has `{name}`")


def is_readable(file: str) -> bool:
    return os.path.isfile(file) and os.access(file, os.R_OK)


def _homes_of(name: str, files: list[str]) -> list[tuple[str, str]]:
    """Each file that defines NAME or MODULE.NAME, or the first to mention it, and the name."""
    first, _, rest = name.partition(".")
    texts = {file: Path(file).read_bytes() for file in filter(is_readable, files)}

    def having(pattern: str, word: str) -> list[str]:
        wanted = re.compile(pattern.format(re.escape(word.partition(".")[0])).encode())
        return [file for file, text in texts.items() if wanted.search(text)]

    definition = r'\b(def|class)\s+{0}\b|(?m:^\s*"?){0}\s*=[^=]'
    if rest and (own := [file for file in having(definition, rest) if Path(file).stem == first]):
        return [(file, rest) for file in own]
    return [(file, name) for file in having(definition, name) or having(r"\b{0}\b", name)[:1]]


def _find_module(name: str) -> str:
    """As Python would from the current folder, but without running any package's code."""
    top, *rest = parts = name.split(".")
    path = None
    if all(map(str.isidentifier, parts)) and not name.endswith(CODE_SUFFIXES):
        path = _member(os.curdir, top)
        is_plain = path is None or (os.path.isdir(path) and not _member(path, "__init__"))
        if is_plain and top != "__main__" and (spec := find_spec(top)):
            places = spec.submodule_search_locations or [spec.origin or ""]
            path = next(filter(os.path.exists, places), path)
        for part in rest:
            path = path and _member(path, part)
    if path is None:
        raise FileNotFoundError(f"there is no file, folder or module named {name}")
    return os.path.normpath(path)


def _member(folder: str, name: str) -> str | None:
    base = os.path.join(folder, name)
    if os.path.isfile(os.path.join(base, "__init__.py")):
        return base
    return next(filter(os.path.exists, [*(base + suffix for suffix in CODE_SUFFIXES), base]), None)
