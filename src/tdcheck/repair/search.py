"""Try edits on a copy of the code, until one makes every check pass on fresh probes."""

from __future__ import annotations

import ast
import difflib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS
from tdcheck.isolation.limits import cpu_seconds
from tdcheck.model.report import Edit, Finding, Report
from tdcheck.model.warrant import FROM_TEXT
from tdcheck.repair import files
from tdcheck.repair.copying import copy_project, readable_files
from tdcheck.repair.edits import changes_for
from tdcheck.repair.edits.crashes import commented_out, is_unloaded, only_lacks_text
from tdcheck.repair.index import SourceIndex, edits_for, pieces_of
from tdcheck.repair.locating import last_own_line, listing, pointed, suspects_of
from tdcheck.repair.suspects import Suspects
from tdcheck.verdict.conviction import ESSENTIAL

# The report on the same target in a copy, for a seed. Unless the last argument asks for a
# diagnosis, it need only say whether the copy passes.
Recheck = Callable[[Path, int, bool], Report | None]
Contents = Mapping[Path, bytes]

MOST_TRIES = 14  # counted, not timed, so that a seed always gives the same report
LONGEST = 4.0  # seconds of CPU time; only for code that is slow to check
MOST_FAULTS = 3
MOST_MODULES, MOST_IMPORTERS, MOST_SCANNED = 14, 4, 200
LARGEST_CODE = 300_000  # characters
# An edit that brings one of these has changed the task, or only hidden that kind of fault.
EVASIONS = {
    "update": {"own-rewards", "altered-update", "minimises", "alpha-vanishes", "name-mismatch"},
    "terminal": {"own-rewards"},
    "truncation": {"truncated-ignored"},
    "parameters": {"alpha-vanishes"},
    "exploration": {
        "other-exploration",
        "never-exploits",
        "epsilon-vanishes",
        "assumes-actions",
        "minimises",
    },
    "on-policy": {"other-exploration"},
    "wrong-result": {"table-not-returned", "wrong-state-values"},
}
IN_VALUES = ("update", "terminal", "truncation", "on-policy", "parameters")
AT_THEIR_LINE = ("crash", "hang", "step-after-end", "no-reset", "invalid-action")
UNNAMED = ("wrong-update", *AT_THEIR_LINE)
UNREADABLE = (OSError, SyntaxError, ValueError, LookupError, TypeError, RecursionError)


class FaultLine(NamedTuple):
    path: Path
    line: int
    contents: Contents  # as they were when the line had that number


class Fix(NamedTuple):
    contents: Contents
    places: dict[str, FaultLine]  # of each fault that it mends
    is_watched: bool  # the copy's own run was seen, as the original's was
    unseen: str  # the check that its own run gives no chance to see, with or without the fix
    uncovered: tuple[Finding, ...] = ()  # faults that showed only once another was mended


def find_fix(report: Report, path: str | os.PathLike[str], recheck: Recheck) -> Report:
    """The report with a fix and each fault at its line or, failing that, with a listing."""
    home = Path(os.path.realpath(path))
    if not (report.faults and home.is_file()):
        return report
    readable = readable_files(home)
    located = _relocated(report, lambda file: Path(os.path.realpath(file)))
    named = [home, *map(Path, [located.file, *(fault.file for fault in located.faults)])]
    own = [file for file in named if file in readable]
    contents = _with_imports([*own, *_importers(own, readable)], readable)
    if home not in contents:
        return report
    with tempfile.TemporaryDirectory(prefix="tdcheck-", ignore_cleanup_errors=True) as folder:
        copies = copy_project(home, readable, Path(os.path.realpath(folder)))
        contents = {file: content for file, content in contents.items() if file in copies}
        search = _FixSearch(located, home, copies, recheck)
        fix = search.mend(contents, located, MOST_FAULTS)
        # A copy that passes as it is has lost something that the fault depends on.
        if fix and (fix.is_watched or not search.check(contents, report.seed, diagnose=False)):
            return _fixed(report, contents, fix)
    index = SourceIndex(contents)
    faults = (
        _placed(fault, search.places[fault.id], contents)
        if fault.id in search.places and not fix
        else _listed(
            fault, pointed(fault, suspects_of(there, located, index, home), search.refuted)
        )
        for fault, there in zip(report.faults, located.faults, strict=True)
    )
    return replace(report, faults=tuple(faults))


def _relocated(report: Report, move: Callable[[Path], Path]) -> Report:
    def moved(file: str) -> str:
        return file and str(move(Path(file)))

    faults = tuple(replace(fault, file=moved(fault.file)) for fault in report.faults)
    return replace(report, file=moved(report.file), faults=faults)


def _importers(own: list[Path], readable: list[Path]) -> list[Path]:
    """The nearest files that may drive the code, where a fix may have to change a call."""
    stems = "|".join(re.escape(file.stem) for file in own)
    imports = re.compile(rf"(?m)^\s*(from|import) .*\b({stems})\b".encode())
    near = [file for file in readable[:MOST_SCANNED] if file.suffix == ".py"]
    small = (
        file for file in near if os.access(file, os.R_OK) and file.stat().st_size <= LARGEST_CODE
    )
    return [file for file in small if own and imports.search(file.read_bytes())][:MOST_IMPORTERS]


def _with_imports(named: list[Path], readable: list[Path]) -> dict[Path, bytes]:
    modules = {file.stem: file for file in reversed(readable) if file.suffix == ".py"}
    contents: dict[Path, bytes] = {}
    waiting = list(dict.fromkeys(named))
    for file in waiting:
        try:
            content = file.read_bytes()
            size = sum(len(line) for cell in files.cells(file, content).values() for line in cell)
            pieces = list(pieces_of(file, content)) if size <= LARGEST_CODE else []
        except UNREADABLE:
            continue
        if size <= LARGEST_CODE and len(contents) < MOST_MODULES:
            contents[file] = content
            for node in (node for piece in pieces for node in ast.walk(piece.tree)):
                dotted = node.name if isinstance(node, ast.alias) else getattr(node, "module", "")
                module = modules.get((dotted or "").rpartition(".")[2])
                waiting += [module] if module and module not in waiting else []
    return contents


class _FixSearch:
    def __init__(
        self, report: Report, home: Path, copies: dict[Path, Path], recheck: Recheck
    ) -> None:
        self._report, self._home, self._copies, self._recheck = report, home, copies, recheck
        self._deadline = cpu_seconds() + LONGEST
        self.places: dict[str, FaultLine] = {}  # where an edit ended a fault, if not every fault
        self.refuted: set[tuple[Path, int]] = set()
        self._tried: set[frozenset[tuple[Path, bytes]]] = set()

    def _is_spent(self) -> bool:
        return len(self._tried) >= MOST_TRIES or cpu_seconds() > self._deadline

    def check(self, contents: Contents, seed: int, *, diagnose: bool) -> Report | None:
        for file, content in contents.items():
            self._copies[file].write_bytes(content)
        originals = {copy: file for file, copy in self._copies.items()}
        found = self._recheck(self._copies[self._home], seed, diagnose)
        return None if found is None else _relocated(found, lambda file: originals.get(file, file))

    def mend(self, contents: Contents, report: Report, depth: int) -> Fix | None:
        """Mend the first fault that an edit can, and then those that are left."""
        diagnose = sum(fault.check in IN_VALUES for fault in report.faults) > 1
        doubtful = []
        for fault, edited, place in self._candidates(contents, report):
            if self._is_spent():
                break
            self._tried.add(frozenset(edited.items()))
            after = self.check(edited, self._report.seed, diagnose=diagnose or fault.id == "crash")
            if after is None or self._raises_anew(after, edited):
                continue
            left = {each.id for each in after.faults}
            places = {each.id: place for each in report.faults if each.id not in left}
            unseen = self._unseen(after)
            if self._is_sound(after) or unseen:
                again = self.check(edited, self._report.seed + 1, diagnose=True)
                # Its own run may, with other luck, see too little, and leave it to probes.
                is_lenient = self._report.entry or unseen
                if again is not None and (
                    self._is_sound(again) or ((again.entry or is_lenient) and not again.faults)
                ):
                    return Fix(edited, places, after.entry == self._report.entry != "", unseen)
                continue
            if _has_ended(fault, after):
                self.places.setdefault(fault.id, place)
            elif depth == MOST_FAULTS and ("crash" in left or not after.algorithm):
                self.refuted.add(place[:2])
            if depth > 1 and _has_progressed(report, fault, after):
                self._deadline = max(self._deadline, cpu_seconds() + LONGEST / 2)
                if rest := self.mend(edited, after, depth - 1):
                    return _with_first(rest, report, after, places)
            elif depth > 1 and _crashes_later(fault, after):
                doubtful.append((edited, after, {fault.id: place}))
            elif depth > 1 and left and left.isdisjoint({fault.id, *UNNAMED}):
                doubtful.append((edited, after, places))
        # Another named fault may be the edit's doing, or one that this fault hid.
        for edited, after, places in doubtful[:1]:
            if rest := self.mend(edited, after, depth - 1):
                return _with_first(rest, report, after, places)
        return None

    def _candidates(
        self, contents: Contents, report: Report
    ) -> Iterator[tuple[Finding, Contents, FaultLine]]:
        index = SourceIndex(contents)
        for fault in sorted(report.faults, key=lambda fault: fault.id == "wrong-update"):
            for edits, path, line in self._edits(fault, report, index):
                try:
                    edited = {
                        file: files.edited(file, content, [e for e in edits if e.file == str(file)])
                        for file, content in contents.items()
                    }
                except ValueError:  # it touches a magic, or needs a letter that the encoding lacks
                    continue
                if edits and frozenset(edited.items()) not in self._tried:
                    yield fault, edited, FaultLine(path, line, contents)

    def _edits(
        self, fault: Finding, report: Report, index: SourceIndex
    ) -> Iterator[tuple[list[Edit], Path, int]]:
        """Each with the place of the fault that it would mend."""
        if is_unloaded(fault):
            lines = files.cells(self._home, index.contents[self._home]).get(0, [])
            yield commented_out(str(self._home), lines, fault.line), self._home, fault.line
            return
        for change in changes_for(fault.id, suspects_of(fault, report, index, self._home)):
            yield edits_for(change), change[0].piece.path, change[0].line

    def _raises_anew(self, after: Report, edited: Contents) -> bool:
        """A run passes over a statement that fails, so a broken edit may yet seem to help."""
        if not after.raised_at or after.raised_at == self._report.raised_at:
            return False
        kept = (line.strip() for file in edited for line in _all_lines(file, file.read_bytes()))
        return after.raised_at not in kept

    def _unseen(self, after: Report) -> str:
        """A wrong update is convicted at once, even if no episode ends in its run."""
        before = self._report
        if FROM_TEXT in before.reading:
            return "a run of it" * (not after.faults and _reads_alike(before, after))
        if all(map(only_lacks_text, before.faults)):  # its learner may be beyond any check
            return ESSENTIAL["update"] * (after.verdict == "unchecked" and not after.faults)
        is_short = "no episode" in after.cause and after.checks.get("update") == "pass"
        is_early = all(fault.check == "update" for fault in before.faults)
        is_mended = is_short and is_early and self._is_sound(replace(after, verdict="pass"))
        return ESSENTIAL["terminal"] * (is_mended and before.checks.get("terminal") != "pass")

    def _is_sound(self, after: Report) -> bool:
        """It passes as the algorithm that it was, and not by slipping past a check."""
        before = self._report
        new = {w.id for w in after.warnings} - {w.id for w in before.warnings}
        if before.algorithm == after.algorithm:  # a failing report does not say so
            new.discard("name-mismatch")
        is_known = not any(fault.id in UNNAMED for fault in before.faults)
        # Probes may lack what its own run has, such as a time limit.
        skipped = {c for c, status in after.checks.items() if status == "inapplicable"}
        is_dodged = not after.entry and any(fault.check in skipped for fault in before.faults)
        parts = {part for f in before.faults if f.id != "crash" for part in (f.check, f.id)}
        evasions = {warning for part in parts for warning in EVASIONS.get(part, ())}
        is_read = before.inferred or before.checks.get("update") == "pass"
        if before.entry and not (before.algorithm and is_read):
            evasions = set()  # its run was not read far enough to warn of anything
        is_same = before.algorithm in (None, after.algorithm) or not is_known
        # A fault in what a method bootstraps from hides whether it has a trace.
        was, now = (METHODS.get(each.algorithm or "") for each in (before, after))
        is_same |= bool(was and now and was.memory == "none" and was.targets == now.targets)
        return bool(after) and is_same and not (new & evasions or is_dodged)


def _reads_alike(before: Report, after: Report) -> bool:
    """The text names a right one-step method. Of a trace, it shows only that the step is there."""
    if all(fault.check != "update" for fault in before.faults) and before.algorithm in METHODS:
        return True
    is_on_policy = any(fault.check == "on-policy" for fault in before.faults)
    return bool(after.algorithm) and not (is_on_policy and after.algorithm != before.algorithm)


def _with_first(rest: Fix, before: Report, after: Report, places: dict[str, FaultLine]) -> Fix:
    """`rest` mends what a first edit left. A fault on that edit's line may be its doing."""
    known, edited = {fault.id for fault in before.faults}, {place[:2] for place in places.values()}
    fresh = [f for f in after.faults if f.id not in known and rest.places[f.id][:2] not in edited]
    return rest._replace(places=rest.places | places, uncovered=(*fresh, *rest.uncovered))


def _crashes_later(fault: Finding, after: Report) -> bool:
    crashes = (each for each in after.faults if each.id == fault.id == "crash")
    return any(each.message != fault.message and each.line != fault.line for each in crashes)


def _has_ended(fault: Finding, after: Report) -> bool:
    """Whether the check that found the fault now holds, whatever becomes of the others."""
    return after.checks.get(fault.check) == after.checks.get("update") == "pass"


def _has_progressed(before: Report, mended: Finding, after: Report) -> bool:
    """The fault is gone, and any other was there already or was hidden by it."""
    known = {fault.id for fault in before.faults}

    def was_hidden(fault: Finding) -> bool:
        is_replayed = fault.check in ("update", "terminal", "on-policy")
        is_replayed &= not (before.entry and before.checks.get(fault.check) in (None, "blocked"))
        is_apart = fault.check != mended.check and not (is_replayed and mended.check in IN_VALUES)
        is_unread = bool(before.entry) and not before.algorithm  # its run was read no further
        return fault.id not in UNNAMED and (is_apart or is_unread or mended.id == "crash")

    others = (f.id != mended.id and (f.id in known or was_hidden(f)) for f in after.faults)
    return bool(after.faults) and all(others)


def _all_lines(path: Path, content: bytes) -> list[str]:
    return [line for cell in files.cells(path, content).values() for line in cell]


def _fixed(report: Report, contents: Contents, fix: Fix) -> Report:
    edits: list[Edit] = []
    diff: list[str] = []
    for file, content in contents.items():
        before, after = files.cells(file, content), files.cells(file, fix.contents[file])
        edits += [e for c in before for e in files.differences(str(file), c, before[c], after[c])]
        is_near = file.is_relative_to(Path.cwd())
        diff += files.unified(os.path.relpath(file) if is_near else str(file), before, after)

    found = (*report.faults, *fix.uncovered)
    faults = tuple(_placed(fault, fix.places[fault.id], contents) for fault in found)
    checks = report.checks | {fault.check: "fail" for fault in fix.uncovered}
    report = replace(report, faults=faults, checks=checks, unseen_by_fix=fix.unseen)
    return replace(report, fix=tuple(edits), diff=tuple(diff))


def _placed(fault: Finding, place: FaultLine, contents: Contents) -> Finding:
    path, line, then = place
    line = moved_line(path, line, then[path], contents[path])
    source = _all_lines(path, contents[path])[line - 1].strip()
    return replace(fault, file=str(path), line=line, source=source)


def moved_line(path: Path, line: int, before: bytes, after: bytes) -> int:
    """Its number in another version of the file."""
    lines = _all_lines(path, after)
    blocks = difflib.SequenceMatcher(None, _all_lines(path, before), lines, autojunk=False)
    start, origin = next((i, k) for _, i, j, k, _ in blocks.get_opcodes() if line <= j)
    return min(line - start + origin, len(lines))


def _listed(fault: Finding, code: Suspects) -> Finding:
    """The line that wrote a wrong value may itself be right, so it is not shown alone."""
    if fault.id in AT_THEIR_LINE and (fault.source or is_unloaded(fault)):
        return fault
    for seed in code.seeds[:1]:
        if not 0 <= fault.line - code.index.line(seed) <= last_own_line(seed) - seed.lineno:
            fault = replace(
                fault, file=str(code.index.piece[seed].path), line=code.index.line(seed)
            )
    return replace(fault, source="", listing=listing(code))
