"""The adapter protocol: a few lines of the user's that say how to run their code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def adapter(function: F) -> F:
    vars(function)["is_tdcheck_adapter"] = True
    return function
