"""All that the judge and the code's own process exchange, as plain data."""

from __future__ import annotations

from typing import Literal, Protocol

from msgspec import Struct

Library = Literal["numpy", "torch", "jax", "python"]
# The axes of an array: T is time, N the envs, and 1 an axis of that size. "" is a single step.
Layout = Literal["TN", "NT", "T", "TN1", "NT1", "T1", ""]
Element = Literal["float", "bool", "int"]


class Storage(Struct, frozen=True, kw_only=True):
    """How a rollout is handed over."""

    arrays: Library = "numpy"
    layout: Layout = "TN"
    flags: Element = "float"
    listed: bool = False  # a list over time, with an array for each step
    last_has_time: bool = False  # what follows the rollout keeps a time axis of size 1


class Stated(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of an adapter."""

    arrays: Library = "numpy"
    layout: Layout = "TN"
    flags: Element = "bool"
    sees_truncation: bool = True


class Parameter(Struct, frozen=True):
    name: str  # "self.gamma" for what a method reads from its object
    required: bool = True
    bound: str = ""  # the role that `--bind` gives it


class Signature(Struct, frozen=True, kw_only=True):
    """What is known of a function without calling it."""

    name: str
    file: str = ""
    line: int = 0
    parameters: tuple[Parameter, ...] = ()
    adapter: Stated | None = None
    libraries: tuple[Library, ...] = ("numpy", "python")  # the likeliest first
    constants: tuple[float, ...] = ()  # candidates for a γ, λ or n that cannot be set
    is_helper: bool = False  # other code in its file uses it


class Array(Struct, frozen=True, tag=True):
    shape: tuple[int, ...]
    numbers: list[float]  # flat, in C order
    element: Element = "float"
    over_time: bool = False  # whether `Storage.listed` applies to it


class Playback(Struct, frozen=True):
    """What one env answers, whatever is played. An observation is its own value."""

    first: float
    # (reward, terminated, truncated, the state reached, the state after a reset from there)
    steps: list[tuple[float, bool, bool, float, float]]


Argument = int | float | Array | list[Playback]


class Invocation(Struct, frozen=True):
    arguments: dict[str, Argument]
    storage: Storage


class Answer(Struct, frozen=True):
    outputs: dict[str, Array] = {}  # by where each is in the result, as in "[0]" or ".returns"
    error: str = ""
    is_missing: bool = False  # the error is that something is not installed


class Function(Protocol):
    """One function or adapter, in this process or another."""

    @property
    def signature(self) -> Signature: ...

    def answer(self, calls: list[Invocation]) -> list[Answer]:
        """One answer for each call, stopping after the first error."""
        ...
