"""Made-up answers for a program that reads its keyboard or its command line."""

from __future__ import annotations

from typing import Any

_MOST_ANSWERS = 200


class MadeUpAnswer(str):
    """Becomes whatever it is used as. Of the words that it is compared with, it is the nth."""

    _choice: int
    _rivals: list[object]

    def __new__(cls, choice: int) -> MadeUpAnswer:
        answer = super().__new__(cls, "1")
        answer._choice, answer._rivals = choice, []
        return answer

    def __eq__(self, other: object) -> bool:
        if other and other not in self._rivals:
            self._rivals.append(other)
        return self._rivals[self._choice : self._choice + 1] == [other]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __int__(self) -> int:
        return (1, 200)[self._choice]

    def __float__(self) -> float:
        return 0.5

    def _same(self, *unused: object) -> Any:
        return self

    strip = lower = upper = _same
    __hash__ = str.__hash__


class Keyboard:
    def __init__(self, choice: int) -> None:
        self.choice, self.asked = choice, 0

    def __call__(self, prompt: object = "") -> MadeUpAnswer:
        self.asked += 1
        if self.asked > _MOST_ANSWERS:
            raise SystemExit  # it is a game, or a menu
        return MadeUpAnswer(self.choice)


class CommandLine(list[str]):
    """It has no arguments, until one is asked for."""

    def __init__(self, words: list[str], keyboard: Keyboard) -> None:
        super().__init__(words)
        self._keyboard = keyboard

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return CommandLine(super().__getitem__(index), self._keyboard)
        return super().__getitem__(index) if index < len(self) else self._keyboard()
