"""Made-up answers for a program that reads its keyboard or its command line."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import Any

from tdcheck.load.placeholders import Missing

_MOST_ANSWERS = 200
# The first that a name or a prompt matches. No number is usual for how many states there are.
_USUAL = {
    "choice|choose|select|option|state|action": None,
    "decay": 0.99,
    "theta|tol|thresh": 0.0001,
    "episode|epoch|iter|trial|games|runs|steps(?!ize)|^n$": 300,
    "gamma|discount": 0.9,
    "alpha|learning|^lr$|step.?size": 0.1,
    "eps|explor": 0.2,
    "size|width|height|rows|col(umn)?s": 7,
}


def usual_value(words: str) -> float | None:
    return next((n for pattern, n in _USUAL.items() if re.search(pattern, words.lower())), None)


class MadeUpAnswer(str):
    """Becomes whatever it is used as. Of the words that it is compared with, it is the nth."""

    _choice: int
    _usual: float | None
    _rivals: list[object]

    def __new__(cls, choice: int, prompt: str = "") -> MadeUpAnswer:
        usual = usual_value(prompt)
        answer = super().__new__(cls, usual or 1)
        answer._choice, answer._usual, answer._rivals = choice, usual, []
        return answer

    def file_in(self, folder: Path) -> Path | str:
        files = sorted(f for suffix in ("txt", "csv", "json") for f in folder.glob(f"*.{suffix}"))
        data = [f for f in files if not re.match("readme|requirements|licen", f.name.lower())]
        return data[self._choice % len(data)] if data else self

    def __eq__(self, other: object) -> bool:
        if other and other not in self._rivals:
            self._rivals.append(other)
        return self._rivals[self._choice : self._choice + 1] == [other]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __int__(self) -> int:
        return int(self._usual or 0) or (1, 200)[self._choice]

    def __float__(self) -> float:
        return float(self._usual or 0.5)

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
        return MadeUpAnswer(self.choice, str(prompt))

    def argument(self, wanted: argparse.Action) -> Any:
        answer = self(wanted.dest)
        if choices := [*(wanted.choices or ())]:
            return choices[self.choice % len(choices)]
        value = wanted.type(answer) if wanted.type in (int, float) else answer
        return [value] * wanted.nargs if isinstance(wanted.nargs, int) else value


class DefaultsParser(argparse.ArgumentParser):
    """Parses an empty command line, not tdcheck's own, and insists on no argument."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        for action in self._actions:
            if action.required and action.default is None:
                action.default = False if action.nargs == 0 else self.some_value(action)
            action.required = False
        return super().parse_known_args(args or [], namespace)

    @staticmethod
    def some_value(argument: argparse.Action) -> Any:
        if argument.choices:
            return next(iter(argument.choices))
        if argument.type is float:
            return 0.5
        if argument.type is int and "episode" in argument.dest:
            return 1000
        return Missing(f"the command-line argument {argument.dest}")


class CommandLine(list[str]):
    """It has no arguments, until one is asked for."""

    def __init__(self, words: list[str], keyboard: Keyboard) -> None:
        super().__init__(words)
        self._keyboard = keyboard

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return CommandLine(super().__getitem__(index), self._keyboard)
        return super().__getitem__(index) if index < len(self) else self._keyboard()
