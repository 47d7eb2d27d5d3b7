"""A function that lives in a child process, as the judge sees it."""

from __future__ import annotations

from collections.abc import Callable

from tdcheck.isolation.limits import ChildLost
from tdcheck.targets.protocol import Answer, Invocation, Signature


class RemoteFunction:
    """Once it has taken a child down, every call says so: a hang is waited for only once."""

    def __init__(
        self, signature: Signature, ask: Callable[[list[Invocation]], list[Answer]]
    ) -> None:
        self.signature, self._ask = signature, ask
        self._fate: list[Answer] = []

    def answer(self, calls: list[Invocation]) -> list[Answer]:
        try:
            return self._fate or self._ask(calls)
        except ChildLost as lost:
            self._fate = [Answer(error=lost.message)]
            return self._fate
