"""What a check found, as plain data."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Verdict = Literal["pass", "fail", "unchecked"]
# blocked: another fault hid it. inapplicable: there is nothing of the kind in this code.
Status = Literal["pass", "fail", "unchecked", "blocked", "inapplicable"]


class Finding(Struct, frozen=True, kw_only=True):
    """A fault or a warning."""

    id: str
    message: str
    check: str = ""
    evidence: tuple[str, ...] = ()  # lines of text: the smallest case, with its arithmetic
    help: str = ""
    file: str = ""
    line: int = 0
    source: str = ""  # the user's own line of code, when one is to blame
    listing: tuple[str, ...] = ()  # else the function, with the lines that fed the value marked


class Edit(Struct, frozen=True):
    """From `line` on, the lines `old` become `new`. They have no line ends."""

    file: str
    line: int  # in a notebook, within the cell
    old: tuple[str, ...]
    new: tuple[str, ...]
    cell: int = 0  # a notebook's code cells are counted from 1


class Report(Struct, frozen=True, kw_only=True):
    """The verdict on one target."""

    target: str  # PATH:NAME
    algorithm: str | None
    verdict: Verdict
    faults: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()
    variants: tuple[str, ...] = ()  # ids, such as "first-visit"
    checks: dict[str, Status] = {}
    inferred: dict[str, float] = {}  # hard-coded parameters, as measured
    reading: tuple[str, ...] = ()
    entry: str = ""  # the file that was run to watch it, from the checked file's folder
    raised_at: str = ""  # the text of the first line of that run to raise an exception
    cause: str = ""  # why it is unchecked
    remedy: str = ""
    file: str = ""
    line: int = 0
    seed: int = 0
    demanded: bool = False  # the code was held to `algorithm`, not found to be it
    bound: tuple[str, ...] = ()  # each NAME=ROLE or NAME=VALUE that it was checked with
    thorough: bool = False  # Hypothesis searched for probes
    fix: tuple[Edit, ...] = ()  # with all of these, every check passes on fresh probes
    unseen_by_fix: str = ""  # what could not be checked, with the fix or without
    diff: tuple[str, ...] = ()  # the fix as a unified diff
    accepted: dict[str, str] = {}  # those of `ids` that the project's settings accept, and why

    @property
    def ids(self) -> list[str]:
        """Of its faults and warnings, and "unchecked" if it is."""
        found = [finding.id for finding in (*self.faults, *self.warnings)]
        return found + ["unchecked"] * (self.verdict == "unchecked")

    @property
    def standing(self) -> Verdict | Literal["accepted"]:
        """The verdict, unless all that stands in the way of a pass has been accepted."""
        against = [fault.id for fault in self.faults] or ["unchecked"]
        is_accepted = self.verdict != "pass" and all(each in self.accepted for each in against)
        return "accepted" if is_accepted else self.verdict

    def __bool__(self) -> bool:
        """True for a pass only, so that `assert tdcheck.check(learner)` does what it says."""
        return self.verdict == "pass"

    def __str__(self) -> str:
        from tdcheck.ui import rendering

        return rendering.as_text(rendering.lines(self))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from tdcheck.ui import rendering

        return rendering.as_html(rendering.lines(self))
