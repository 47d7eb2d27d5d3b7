"""What the user asked of a check."""

from __future__ import annotations

from typing import Any

from msgspec import Struct


class Options(Struct, frozen=True, kw_only=True):
    algorithm: str | None = None
    seed: int = 0
    strict: bool = False
    convergence: bool = False
    thorough: bool = False
    find_fix: bool = True
    diagnoses: bool = True  # name the fault; without that a wrong edit is rejected sooner
    watches: bool = True  # try the own run too, and not only probes
    traces: bool | None = None  # run the tracer of backups; by default, if the code suggests them
    entry: str = ""  # start the own run only from this file, as a report names it
    bind: dict[str, Any] = {}
    allow_read: tuple[str, ...] = ()  # files and folders outside the code's project
    trust: bool = False  # do not confine the code

    @property
    def bindings(self) -> tuple[str, ...]:
        """`bind`, as it is written on the command line."""
        return tuple(
            f"{name}={value if str(value).isidentifier() else repr(value)}"
            for name, value in self.bind.items()
        )
