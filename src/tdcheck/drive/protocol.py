"""The adapter protocol: a few lines of the user's that say how to run their code."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])
SETTINGS = ("episodes", "steps", "alpha", "gamma", "epsilon", "n", "threshold")
PARAMETERS = ("env", "model", *SETTINGS, "policy", "target_policy", "seed", "watch")


@dataclass(frozen=True)
class Options:
    acts: bool = True
    sees_truncation: bool = True
    sees_termination: bool = True
    stochastic_policy: bool = True
    n_states: int | None = None
    n_actions: int | None = None


@overload
def adapter(function: F, /) -> F: ...
@overload
def adapter(**options: Any) -> Callable[[F], F]: ...
def adapter(function: Any = None, /, **options: Any) -> Any:
    """Mark a function that trains some code with the arguments that it names.

    It may take any of `env`, `model`, `episodes`, `steps`, `alpha`, `gamma`, `epsilon`, `n`,
    `threshold`, `policy`, `target_policy`, `seed` and `watch`. It returns the value table, or
    calls `watch(lambda: table)` before its first step. The options are those of `Options`.
    """
    chosen = Options(**options)

    def mark(function: F) -> F:
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in PARAMETERS and parameter.default is parameter.empty:
                known = ", ".join(PARAMETERS)
                raise TypeError(f"an adapter cannot take `{name}`; it may take {known}")
        vars(function)["tdcheck_adapter"] = chosen
        return function

    return mark if function is None else mark(function)


def options_of(target: object) -> Options | None:
    found = getattr(target, "__dict__", {}).get("tdcheck_adapter")
    return found if isinstance(found, Options) else None
