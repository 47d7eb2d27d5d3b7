"""Which of the user's files belong to the code under test, and so may be read by it."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

CODE_SUFFIXES = (".py", ".ipynb")
MAX_ENTRIES = 50_000  # of a larger project, the upper folders and the code's own are readable

_REPOSITORY_MARKS = (".git", ".hg")
# A repository that came as an archive has only these.
_PROJECT_MARKS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    ".gitignore",
    "LICENSE",
)
_PRIVATE = re.compile(
    r"\..*|.*\.(env|pem|key|p12|pfx|keystore|kdbx|tfstate|tfvars)|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|kaggle\.json|(.*[-_.])?(secrets?|credentials?|creds|tokens?)([-_.].*)?(?<!\.py)(?<!\.ipynb)",
    re.IGNORECASE | re.DOTALL,
)
_INSTALLED = ("site-packages", "dist-packages", "node_modules")
_LOOKS_ABOVE = re.compile(rb"sys\.path|from \.\.")


class Readable(NamedTuple):
    """Real paths, never links."""

    whole: list[Path]  # files, and folders with all that is in them
    listed: list[Path]  # folders of which only the names may be seen
    walked: frozenset[Path] = frozenset()  # the folders that were looked into


def is_private(name: str) -> bool:
    return _PRIVATE.fullmatch(name) is not None


def is_shared(folder: Path) -> bool:
    """Whether unrelated things lie side by side here, so that it is nobody's project."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    temporary = os.path.realpath(os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp")
    return (
        home.is_relative_to(folder)
        or folder == folder.parent
        or folder.name in _INSTALLED
        or (folder.parent == home and folder.name in ("Desktop", "Documents", "Downloads"))
        or str(folder) in ("/home", "/tmp", "/var/tmp", temporary)
    )


def folder_of(code: Path) -> Path:
    return Path(os.path.realpath(code if os.path.isdir(code) else code.parent))


def _unshared_around(code: Path) -> list[Path]:
    home = folder_of(code)
    return [*itertools.takewhile(lambda folder: not is_shared(folder), (home, *home.parents))]


def repository_of(code: Path) -> Path | None:
    return next((f for f in _unshared_around(code) if _has(f, *_REPOSITORY_MARKS)), None)


def root_of(code: Path) -> Path:
    """The repository around a file or folder; else its marked project, package or own folder."""
    if repository := repository_of(code):
        return repository
    home, above = folder_of(code), _unshared_around(code)
    marked = next((folder for folder in above if _has(folder, *_PROJECT_MARKS)), home)
    in_package = [i for i, folder in enumerate(above[:2]) if _has(folder, "__init__.py")]
    rest = above[in_package[0] :] if in_package else []
    packages = itertools.takewhile(lambda folder: _has(folder, "__init__.py"), rest)
    return min((marked, *packages), key=lambda folder: len(folder.parts))


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def view_from(code: Path, survey: Callable[[Path], Readable] | None = None) -> Readable:
    """What a file may read: its project less the private files, and the code that it may import.

    `survey` is a `public_part` that remembers its answers.
    """
    home, root = folder_of(code), root_of(code)
    if is_shared(root):
        view = Readable([*code_files(home)], [])
    else:
        surveyed = (survey or public_part)(root)
        # Its own folder may be hidden, or too far down in a large project.
        own = Readable([], []) if home in surveyed.walked else (survey or public_part)(home)
        view = Readable(surveyed.whole + own.whole, surveyed.listed + own.listed)
    if _may_import_from_above(code, root):
        view.whole.extend(code_files(root.parent))
    real = Path(os.path.realpath(code))
    if os.path.isfile(real) and (not code.is_symlink() or real.name.endswith(CODE_SUFFIXES)):
        view.whole.append(real)
    return view


def _may_import_from_above(code: Path, root: Path) -> bool:
    """Without a mark we cannot tell where a project ends, and it may be one folder further up."""
    if is_shared(root) or _has(root, *_REPOSITORY_MARKS, *_PROJECT_MARKS):
        return False
    if _has(root, "__init__.py"):
        return True
    try:
        with open(code, "rb") as file:
            return any(map(_LOOKS_ABOVE.search, file))
    except OSError:
        return False


def code_files(top: Path) -> Iterator[Path]:
    """The code under a folder. Of a shared folder's subfolders, only packages count."""
    shared = is_shared(top)
    for folder, entries in _walk(top):
        if shared and folder == top:
            entries[:] = [e for e in entries if e.is_file() or _has(Path(e), "__init__.py")]
        for entry in entries:
            is_code = entry.name.endswith(CODE_SUFFIXES) and not is_private(entry.name)
            if is_code and entry.is_file(follow_symlinks=False):
                yield Path(entry)


def public_part(top: Path) -> Readable:
    """All under a folder but private files, in as few paths as can say so."""
    listings = dict(_walk(top))
    if not listings:
        return Readable([], [])
    pierced: set[Path] = set()
    for folder, entries in listings.items():
        if any(is_private(e.name) or (_is_entered(e) and Path(e) not in listings) for e in entries):
            pierced.update((folder, *folder.parents))
    whole = [] if top in pierced else [top]
    for folder in pierced & listings.keys():
        for entry in listings[folder]:
            path = Path(entry)
            is_unseen = _is_entered(entry) and path not in listings
            if not (is_private(entry.name) or entry.is_symlink() or is_unseen or path in pierced):
                whole.append(path)
    return Readable(whole, [top], frozenset(listings))


def _is_entered(entry: os.DirEntry[str]) -> bool:
    is_folder = entry.is_dir(follow_symlinks=False)
    return is_folder and not is_private(entry.name) and entry.name not in _INSTALLED


def _walk(top: Path) -> Iterator[tuple[Path, list[os.DirEntry[str]]]]:
    """Breadth first. The caller may prune the entries, as with `os.walk`."""
    room, folders = MAX_ENTRIES, [top]
    for folder in folders:
        with contextlib.suppress(OSError):
            with os.scandir(folder) as listing:
                entries = [*itertools.islice(listing, room + 1)]
            if (room := room - len(entries)) < 0:
                return
            yield folder, entries
            folders += map(Path, filter(_is_entered, entries))
