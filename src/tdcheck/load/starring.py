"""Whether a name that a file lacks could have come from one of its star imports."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

# In a loaded file's globals: the syntax of each module that it starred, or None for a library.
STARRED = "__starred__"


def may_be_starred(name: str, text: str, scope: Mapping[str, Any]) -> bool:
    """Another version of a library may have any name. A file has only those that it spells."""
    modules: list[ast.Module | None] = scope.get(STARRED, [])
    if len(modules) < text.count("import *"):  # one of them was not run
        return True
    sources = (module and ast.unparse(module) for module in modules)
    return any(not source or name in source or "import *" in source for source in sources)
