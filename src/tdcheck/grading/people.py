"""Which student a name that someone has typed refers to."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable

from tdcheck.grading.results import Student
from tdcheck.grading.sheets import as_id
from tdcheck.grading.text import words


class Directory:
    def __init__(self, students: Iterable[Student]) -> None:
        self._index: dict[Hashable, set[Student]] = defaultdict(set)
        self.students = list(students)
        for student in self.students:
            exact, *loose = _spellings(student.name)
            loose += _spellings(student.name.removesuffix(f" ({student.id})"))[1:]
            others = [_spellings(handle)[1] for handle in (student.id, student.email) if handle]
            for key in (exact, *loose, *others):
                self._index[key].add(student)

    def find(self, typed: str) -> set[Student]:
        """By name, id or email. A looser spelling counts only if no stricter one fits."""
        spellings = [*_spellings(typed), *_spellings(typed.removeprefix("'"))]
        return next(filter(None, map(self._index.get, spellings)), set())


def _spellings(name: str) -> list[Hashable]:
    exact = unicodedata.normalize("NFC", name)
    # Canvas turns "Lee, Ann" into "leeann".
    folded = " ".join(exact.casefold().split())
    parts = words(name) or (exact,)
    return [
        ("exact", exact),
        ("folded", as_id(folded)),
        ("joined", "".join(parts)),
        ("joined", "".join((parts[-1], *parts[:-1]))),
        ("reordered", *sorted(parts)),
    ]
