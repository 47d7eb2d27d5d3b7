"""Where Python, its packages and the system's libraries lie, as grants to read them."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import tdcheck
from tdcheck.isolation import kernel, project
from tdcheck.isolation.sandbox import ANSWERS

_SYSTEM = """/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo /etc/ld.so.cache
    /etc/localtime /dev/urandom /sys/devices/system/cpu"""
# Drawing and deep-learning libraries look at these as they start.
_MACHINE = "/usr/share /etc/fonts /proc/cpuinfo /proc/meminfo /proc/stat /nix/store"


def _folders(package: str) -> list[Path]:
    """Where a package lies, without importing it."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            files = [spec.origin] if spec.has_location and spec.origin else []
            return [*map(Path, spec.submodule_search_locations or files)]
    return []


@functools.cache
def own_folders() -> list[Path]:
    """An editable install keeps the reference and the oracles outside the package."""
    return [*map(Path, tdcheck.__path__), *(f for name in ANSWERS for f in _folders(name))]


def _roots() -> list[Path]:
    places = [*_SYSTEM.split(), *site.getsitepackages(), sysconfig.get_path("stdlib")]
    places += [site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    return [*map(Path, places), *(folder.parent for folder in _folders("numpy"))]


@functools.cache
def for_submissions(secrets: tuple[Path, ...], forbidden: tuple[str, ...]) -> list[kernel.Grant]:
    """Less every copy of tdcheck, which holds the answers."""
    roots = _roots()
    holes = [*own_folders(), *secrets]
    holes += [copy for root in roots for copy in root.glob("python*/*-packages/tdcheck")]
    # What is imported already may still need its files.
    holes += [f for name in forbidden if name not in sys.modules for f in _folders(name)]
    return kernel.readable(roots, holes)


@functools.cache
def for_projects() -> list[kernel.Grant]:
    """With what is installed in place, or by PYTHONPATH, less its private files."""
    roots = [root.resolve() for root in (*_roots(), *own_folders(), *map(Path, _MACHINE.split()))]
    grants = kernel.readable(roots)
    for place in {path.resolve() for path in (*map(Path, sys.path), *_editable())}:
        if any(map(place.is_relative_to, roots)):
            continue
        if os.path.isfile(place) or place.name.endswith("-packages"):
            grants += kernel.readable([place])
        elif not project.is_shared(place):
            grants += kernel.viewing(project.public_part(place))
    return grants


def _editable() -> Iterator[Path]:
    """Packages that an import hook finds, with no entry in `sys.path`."""
    for folder in sys.path:
        for origin in Path(folder).glob("*.dist-info/direct_url.json"):
            listing = origin.with_name("top_level.txt")
            names = listing.read_text("utf-8") if listing.exists() else origin.parent.name
            for name in names.split():
                yield from _folders(name.partition("-")[0])
