"""The record of what one call of the code was given. It only grows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from tdcheck.model.run import Tables

_REPLIES = 50


class Question(NamedTuple):
    options: Sequence[Any]
    is_open: bool  # several options may run, and only the author knows which is meant


class Setting(NamedTuple):
    name: str
    role: str
    is_sure: bool
    own_value: Any


class CallLog:
    def __init__(self) -> None:
        self._questions: dict[str, Question] = {}
        self._settings: list[Setting] = []
        self._signatures: dict[str, dict[str, str]] = {}
        self._traits: dict[str, bool] = {}
        self._limits: set[str] = set()
        self._notes: list[str] = []
        self._replies: list[list[float]] = []
        self._tables: list[Tables] = []
        self.questions: Mapping[str, Question] = self._questions
        self.settings: Sequence[Setting] = self._settings
        # Each callee's parameters, with their roles.
        self.signatures: Mapping[str, Mapping[str, str]] = self._signatures
        self.traits: Mapping[str, bool] = self._traits  # fields of `Profile`, such as `acts`
        self.limits: Set[str] = self._limits  # as in `Profile`
        self.notes: Sequence[str] = self._notes
        self.replies: Sequence[list[float]] = self._replies

    def ask(self, question: str, options: Sequence[Any], *, is_open: bool) -> None:
        self._questions[question] = Question(options, is_open)

    def supply(self, name: str, role: str, *, is_sure: bool = True, own_value: Any = None) -> None:
        self._settings.append(Setting(name, role, is_sure, own_value))

    def limit(self, role: str) -> None:
        self._limits.add(role)

    def sign(self, callee: str, roles: Mapping[str, str]) -> None:
        self._signatures.setdefault(callee, {}).update(roles)

    def declare(self, **traits: bool) -> None:
        self._traits.update(traits)

    def note(self, sentence: str) -> None:
        self._notes += [sentence] * (sentence not in self._notes)

    def reply(self, numbers: list[float]) -> None:
        self._replies += [numbers] * (len(self._replies) < _REPLIES)

    def give(self, tables: Tables) -> None:
        self._tables.append(tables)

    @property
    def given(self) -> Tables | None:
        """The initial values that we passed in."""
        return self._tables[-1] if self._tables else None

    def roles(self, *, sure: bool = True) -> set[str]:
        return {setting.role for setting in self._settings if setting.is_sure is sure}
