"""Starting a child for code that nobody trusts: the client of the fork server."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from tdcheck.isolation.launch import Child, Launcher, spawn
from tdcheck.isolation.limits import Limits
from tdcheck.isolation.line import Line

# The parts of tdcheck that hold right solutions.
ANSWERS = tuple(
    f"tdcheck.{part}"
    for part in ("reference", "oracles", "replay", "checks", "algorithms", "experiments")
)


class Unconfined(Exception):
    """A child could not be confined as asked, so no code was run."""


class Confinement(Struct, frozen=True):
    """The mechanisms to use. Asking for one that fails is an error, never a weaker sandbox."""

    landlock: bool = False
    seccomp: bool = False
    user: int | None = None  # an unprivileged user id to run as; the grader must be root

    @classmethod
    def available(cls) -> Confinement:
        if sys.platform != "linux":
            return cls()
        import landlockpy
        import seccompy

        return cls(is_offered(landlockpy.supported), is_offered(seccompy.supported))


def is_offered(probe: Callable[[], bool]) -> bool:
    """Older container profiles refuse the very question, and then the mechanism is absent."""
    try:
        return probe()
    except OSError:
        return False


class Cell(Struct, frozen=True, tag=True):
    """One child's world."""

    confinement: Confinement | None  # None for all that is available
    limits: Limits
    scratch: bytes
    module: str  # imported before the fork
    readable: list[bytes]
    code: bytes | None  # a file or folder whose project it may read too
    era: int  # projects are surveyed once in an era; 0 is none
    secrets: list[bytes]
    forbidden: tuple[str, ...]  # packages whose files it cannot read


class Reap(Struct, frozen=True, tag=True):
    pid: int


class Sandbox:
    """Forks children from a server that has never held anything secret.

    A submission can neither read tdcheck's files nor start a thread.
    """

    def __init__(
        self,
        confinement: Confinement | None,
        secrets: Iterable[Path] = (),
        line: Line | None = None,
    ) -> None:
        """Without the `line` to a running server, it starts one for submissions."""
        self._confinement = confinement
        self._secrets = [os.fsencode(path.resolve()) for path in secrets]
        self._line = line or (Line(for_submissions=True) if sys.platform == "linux" else None)

    def close(self) -> None:
        if self._line:
            self._line.close()

    def launcher(
        self,
        readable: Iterable[Path],
        forbidden: Iterable[str] = (),
        *,
        code: Path | None = None,
        era: int = 0,
    ) -> Launcher:
        if self._line is None:
            return spawn
        own = os.fsencode(code) if code else None
        world = [*map(os.fsencode, readable)], own, era, self._secrets
        packages = tuple(forbidden)

        def launch(scratch: Path, limits: Limits, module: str) -> Child:
            home = os.fsencode(scratch)
            return self._fork(Cell(self._confinement, limits, home, module, *world, packages))

        return launch

    def _fork(self, cell: Cell) -> Child:
        (child_reads, we_write), (we_read, child_writes) = os.pipe(), os.pipe()
        try:
            pid = self._ask(cell, [child_reads, child_writes])
        except BaseException:
            os.close(we_write)
            os.close(we_read)
            raise
        finally:
            os.close(child_reads)
            os.close(child_writes)
        requests, replies = os.fdopen(we_write, "wb"), os.fdopen(we_read, "rb")
        return Child(pid, requests, replies, lambda: self._ask(Reap(pid), []))

    def _ask(self, order: Cell | Reap, descriptors: list[int]) -> int:
        assert self._line
        if not (packet := self._line.ask(msgspec.msgpack.encode(order), descriptors)):
            raise Unconfined("the process that starts confined children has stopped")
        answer = msgspec.msgpack.decode(packet)
        if not isinstance(answer, int):
            raise Unconfined(answer)
        return answer
