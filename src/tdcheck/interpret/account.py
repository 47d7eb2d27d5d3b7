"""What has been made of one track, and how its steps are shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tdcheck.checks.catalogue import Fault
from tdcheck.interpret.moves import Move, is_close
from tdcheck.interpret.standing import Standing
from tdcheck.model.own_run import SCRIPT, FlagChange, Graft, Mishap, Place, Term, Track, Write
from tdcheck.model.run import Crash

# A place is that of a store whose sweeps are to be few.
Wish = Literal["longer", "dyed", "scattered", "roaming"] | FlagChange | Place


@dataclass
class Account(Standing):
    track: Track
    claim: str | None = None  # the algorithm that it is named like, or held to
    algorithm: str | None = None
    part: int = 0  # of a track that holds several learners
    # For runs that may show what this one did not, each with the doubt that it is to settle.
    wishes: list[tuple[Wish, str]] = field(default_factory=list)
    coin: tuple[int, bool] | None = None  # the line of ε's, and whether it explores under its bound
    vouches: bool = True  # a pass shows it right on its world, not just consistent with itself
    graft: Graft | None = None  # by which it came to run

    @property
    def pending_wishes(self) -> list[Wish]:
        """A wish that came with a doubt ends with it."""
        return (
            []
            if self.is_closed
            else [w for w, check in self.wishes if not check or check in self.doubts]
        )

    @property
    def identity(self) -> tuple[str, str, int]:
        """The same in another run of the program."""
        place = self.track.places[0]
        return place.file, place.function or str(place.line), self.track.formula + self.part

    def is_within(self, file: str, name: str) -> bool:
        """Whether this function or class of the file led to its writes."""
        places = (self.track.places[0], *self.track.callers)
        functions = (place.function or SCRIPT for place in places if place.file == file)
        return any(f"{function}.".startswith(f"{name}.") for function in functions)

    def observe(self, fault: Fault | str, write: Write, evidence: Iterable[str]) -> None:
        self.observe_at(fault, self.track.places[write.place], evidence)

    def crash(self, mishap: Mishap) -> None:
        here = mishap.frames[0]
        at = Crash(mishap.message, here.file, here.line, here.source)
        self.findings.observe("crash", message=f"crashes with {mishap.message}", at=at)

    def puzzle(self, check: str, cause: str, departure: str = "") -> None:
        """`departure`: how it leaves a rule that it otherwise follows, to complete "it …"."""
        if departure:
            self.findings.warn("departs-from-rule", departure)
        self.is_puzzling = True
        self.doubts = {check: f"in its own run {cause}"}

    def miss(self, check: str, cause: str, *wishes: Wish) -> None:
        self.wishes += [(wish, check) for wish in wishes]
        self.doubts.setdefault(check, f"in its own run {cause}")

    def suspect(self, wish: Wish) -> None:
        """It may pass as it is, but another run could show a fault."""
        self.wishes.append((wish, ""))

    def complete(self, later: Account, *, is_as_written: bool) -> None:
        """Take in another run. One that was tampered with is no ground for doubt."""
        if later.findings.faults or (
            is_as_written and len(later.track.writes) > len(self.track.writes)
        ):
            self.findings, self.doubts, self.track = later.findings, later.doubts, later.track
            self.algorithm, self.is_puzzling = later.algorithm, later.is_puzzling
        elif not later.is_puzzling:
            if "update" in self.doubts and "update" not in later.doubts:
                self.algorithm, self.doubts = later.algorithm, self.doubts | later.doubts
            seen = {c: s for c, s in later.findings.statuses.items() if c not in later.doubts}
            self.findings.statuses |= seen
            self.doubts = {check: why for check, why in self.doubts.items() if check not in seen}
        self.wishes += later.wishes

    def label(self, cell: int) -> str:
        return f"[{self.track.entries[cell].label}]"

    def where(self, moves: Sequence[Move], odd: Sequence[Move]) -> str:
        """The kind of step in which it leaves the rule. Empty if that is at most of them."""
        line, reward = self.track.places[odd[0].write.place].line, odd[0].reward
        kinds = {
            f"from update {moves.index(odd[0]) + 1} on": moves[moves.index(odd[0]) :],
            f"at line {line}": [m for m in moves if m.write.place == odd[0].write.place],
            f"where the reward is {reward:.4g}": [m for m in moves if is_close(m.reward, reward)],
            "in one state": [m for m in moves if m.entry.row == odd[0].entry.row],
        }
        fitting = [
            f", all {k}" for k, m in kinds.items() if {*odd} <= {*m} and len(m) < 1.2 * len(odd)
        ]
        said = f"at {len(odd)} of {len(moves)} updates{''.join(fitting[:1])}"
        return said * (len(odd) < 0.8 * len(moves))

    def sum_of(self, write: Write) -> str:
        """As in `[3, 1] = 0.9·0.2 + 0.1·(-1) + 0.09·max[4, …]`."""
        terms = " + ".join(map(self._term, write.terms[:8])) + " + …" * (len(write.terms) > 8)
        return f"entry {self.label(write.cell)} became {terms} = {write.new:.4g}"

    def _term(self, term: Term) -> str:
        value = f"({term.value:.4g})" if term.value < 0 else f"{term.value:.4g}"
        if term.cells:
            more = ", …" * (len(term.cells) > 1)
            value += f" {{{term.pick + ' of ' if more else ''}{self.label(term.cells[0])}{more}}}"
        return value if term.weight == 1 else f"{term.weight:.4g}·{value}"

    def contrast(
        self, move: Move, alpha: float, reward: float, gamma: float, tail: float
    ) -> list[str]:
        old = move.olds[0].value if move.olds else move.write.old
        right = old + alpha * (reward + gamma * tail - old)
        is_near = f"{right:.4g}" == f"{move.write.new:.4g}"
        return [
            f"In its own run, {self.sum_of(move.write)},",
            f"but should be {old:.4g} + {alpha:.4g}·({reward:.4g} + {gamma:.4g}·{tail:.4g}"
            f" − {old:.4g}) = {right:.4g}" + f", off by {move.write.new - right:.2g}" * is_near,
        ]
