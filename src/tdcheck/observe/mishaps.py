"""Describes a crash, and says whether it would happen on its author's machine too."""

from __future__ import annotations

import linecache
import re
import sys
import traceback
from collections.abc import Collection

import numpy as np

from tdcheck.load.errors import LoadError, MissingImport
from tdcheck.load.placeholders import is_loaded_code, is_placeholder
from tdcheck.model.own_run import Mishap, Place

_PYTHON_2_BUILTINS = frozenset(
    {"apply", "basestring", "cmp", "execfile", "file", "long", "reduce", "reload", "unichr"}
)
_BAD_CALL = re.compile(r"([\w.<>]+)\(\) (missing \d+ required|takes .* given|got an unexpected)")


def describe(error: BaseException, *, is_faithful: bool, unbound: Collection[str]) -> Mishap:
    """`is_faithful`: nothing was skipped or cut. `unbound`: names that we failed to bind."""
    frames = [(f, line) for f, line in traceback.walk_tb(error.__traceback__) if is_loaded_code(f)]
    places = [
        Place(
            frame.f_code.co_filename,
            line,
            linecache.getline(frame.f_code.co_filename, line).strip(),
            frame.f_code.co_qualname.replace(".<locals>", "").replace("<module>", ""),
        )
        for frame, line in reversed(frames)
    ]
    if isinstance(error, MissingImport | LoadError):
        return Mishap(str(error), places, is_own=False)
    is_own = is_faithful and bool(frames) and _in_any_version(error, unbound)
    return Mishap(f"{type(error).__name__}: {error}"[:300], places, is_own)


def _in_any_version(error: BaseException, unbound: Collection[str]) -> bool:
    """Only a disagreement between two parts of the user's own code is sure to be."""
    if isinstance(error, NameError):
        return not any(error.name in names for names in (_PYTHON_2_BUILTINS, unbound, vars(np)))
    if isinstance(error, AttributeError) and not is_placeholder(error.obj):
        return all(map(_is_users, type(error.obj).__mro__[:-1])) and error.obj is not None
    if isinstance(error, TypeError) and (call := _BAD_CALL.match(str(error))):
        owner = call[1].partition(".")[0]
        return any(_is_users(vars(module).get(owner)) for module in _user_modules())
    return False


def _user_modules() -> list[object]:
    return [m for name, m in sys.modules.items() if name.startswith(("_loaded", "__main__"))]


def _is_users(definition: object) -> bool:
    return getattr(definition, "__module__", "").startswith(("_loaded", "__main__"))
