"""Made-up answers for a program that reads its keyboard or its command line."""

from __future__ import annotations

import argparse
import ast
import contextlib
import linecache
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tdcheck.load.misplaced import NEARBY
from tdcheck.load.placeholders import Missing, is_loaded_code, names_awaiting
from tdcheck.load.text import parse

_MOST_ANSWERS = 200
_DATA = ("*.txt", "*.csv", "*.json")
_TRAINING_FLAG = re.compile(r"""== *['"](-t|--?train\w*)['"]""")
_TRAINING = {"train", "learn", "solve", "run"}
_NO_DATA = re.compile("readme|requirements|licen|how.?to", re.IGNORECASE)
# The first that a name or a prompt matches. No number is usual for how many states there are.
_USUAL = {
    "choice|choose|select|option|state|action": None,
    "(^|_)la?m(bda|bd|da|b)?(_|$)|λ|trace_?decay": 0.8,
    "planning|n_plan|arms|bandits|^k$": 5,
    "^c$": 2,
    "decay": 0.99,
    "theta|tol|thresh": 0.0001,
    "episode|epoch|iter|trial|games|runs|rounds|pulls|horizon|steps(?!ize)|^n$": 300,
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
    """The second choice is the command that the project's README gives, if it gives one."""

    def __init__(self, choice: int, program: Path, subject: Path) -> None:
        self.choice, self.asked = choice, 0
        self._program, self._subject = program, subject
        self.words, self._typed = _documented(program) if choice else ([], [])

    def __call__(self, prompt: object = "") -> str:
        self.asked += 1
        if self._typed:
            return self._typed.pop(0)
        if self.asked > _MOST_ANSWERS:
            raise SystemExit  # it is a game, or a menu
        return MadeUpAnswer(self.choice, str(prompt) if usual_value(str(prompt)) else _asking())

    def word_for(self, variable: str) -> str:
        self.asked += 1
        return MadeUpAnswer(self.choice, variable.strip())

    def count_words(self) -> int:
        """In the second choice, as many as the program takes."""
        self.asked += 1
        source = self._program.read_bytes() if self.choice and not self.words else b""
        return 1 + max(map(int, re.findall(rb"argv\[(\d)\]", source)), default=len(self.words))

    def file_for(self, name: str) -> Path | None:
        """A data file, if this name is an answer."""
        home = self._program.parent
        is_answer = self.asked and re.fullmatch(r"[\d.]+(\.\w+)?", os.path.basename(name))
        found = (f for top in NEARBY for kind in _DATA for f in sorted(home.glob(top + kind)))
        data = [f for f in found if not _NO_DATA.match(f.name)] if is_answer else []
        return data[self.choice % len(data)] if data else None

    def argument(self, wanted: argparse.Action) -> Any:
        self.asked += 1
        answer = MadeUpAnswer(self.choice, wanted.dest)
        if choices := sorted(wanted.choices or (), key=self._promise, reverse=True):
            return choices[self.choice % len(choices)]
        value = wanted.type(answer) if wanted.type in (int, float) else answer
        return [value] * wanted.nargs if isinstance(wanted.nargs, int) else value

    def option(self, offered: argparse.Action) -> Any:
        """Its default, unless another of its choices leads to the learner."""
        choices = [offered.default, *(offered.choices or ())]
        best = max(choices, key=self._promise)
        self.asked += best is not offered.default
        return best

    def _promise(self, choice: object) -> tuple[float, bool]:
        """How like the learner's file it is named, and whether like training."""
        words, own = _words(str(choice)), _words(self._subject.stem)
        is_alike = own and (words <= own or own <= words)
        return len(words & own) / len(words | own) if is_alike else 0, bool(words & _TRAINING)


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def _asker() -> tuple[str, int]:
    frame = sys._getframe()
    while frame.f_back and not is_loaded_code(frame):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _asking() -> str:
    """The variable that is to get an answer."""
    return linecache.getline(*_asker()).partition("=")[0].strip()


def _is_optional() -> bool:
    """Whether the program has said what it does without the argument that it asks for."""
    file, line = _asker()
    tree = parse("".join(linecache.getlines(file))) or ast.Module([], [])
    return any(
        node.lineno < line < node.handlers[0].lineno and _does_without(handler)
        for node in ast.walk(tree)
        if isinstance(node, ast.Try)
        for handler in node.handlers
    )


def _does_without(handler: ast.ExceptHandler) -> bool:
    catches = handler.type is None or "IndexError" in ast.unparse(handler.type)
    return catches and isinstance(handler.body[-1], ast.Assign | ast.Pass)


def _documented(program: Path) -> tuple[list[str], list[str]]:
    """The arguments of the first plain command for it in a README, and the lines piped to it.

    With no such command, the flag for training that it looks for.
    """
    command = rf"python\S* +(?:\S*/)?{re.escape(program.name)} +([-\w ./=,]*)(?:< *([\w./]+))?"
    for readme in (
        f for folder in program.parents[:2] for f in sorted(folder.glob("[Rr][Ee][Aa]*"))
    ):
        with contextlib.suppress(OSError):
            text = readme.read_text(encoding="utf-8", errors="replace")
            for words, piped in re.findall(rf"(?m){command} *(?:`|#|$)", text):
                with contextlib.suppress(OSError, ValueError):
                    typed = (readme.parent / piped).read_text(encoding="utf-8") if piped else ""
                    if words or piped:
                        return shlex.split(words), typed.splitlines()
    source = program.read_text(encoding="utf-8", errors="replace")
    return _TRAINING_FLAG.findall(source)[:1] * ("argv" in source), []


class DefaultsParser(argparse.ArgumentParser):
    """Parses an empty command line, not tdcheck's own, and insists on no argument."""

    words: Sequence[str] = ()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = [*(self.words if args is None else args)]
        for action in self._actions:
            if action.nargs == argparse.PARSER and action.choices:
                is_needed = action.required or not _TRAINING.isdisjoint(action.choices)
                if is_needed and {*action.choices}.isdisjoint(words):
                    words.append(self.some_value(action))
            elif action.required and action.default is None:
                action.default = False if action.nargs == 0 else self.some_value(action)
            elif action.choices and action.nargs in (None, "?"):
                action.default = self.best_value(action)
            action.required = False
        return super().parse_known_args(words, namespace)

    @staticmethod
    def best_value(option: argparse.Action) -> Any:
        return option.default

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

    def __init__(self, words: list[str], keyboard: Keyboard, dropped: int = 0) -> None:
        super().__init__(words)
        self._keyboard, self._dropped = keyboard, dropped

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            dropped = self._dropped + (index.start or 0)
            return CommandLine(super().__getitem__(index), self._keyboard, dropped)
        is_as_given = index < super().__len__() or _is_optional()
        return super().__getitem__(index) if is_as_given else self._keyboard()

    def __iter__(self) -> Iterator[str]:
        """As many as it is unpacked into."""
        names, given = _asking().split(","), [*super().__iter__()]
        lacking = names[len(given) :] * (names_awaiting(sys._getframe(1)) == len(names))
        return iter([*given, *map(self._keyboard.word_for, lacking)])

    def __len__(self) -> int:
        return max(0, self._keyboard.count_words() - self._dropped)
