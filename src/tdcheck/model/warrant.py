"""How each assumption behind a verdict is known. A guess may acquit, never convict."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, structs

# From the weakest to the strongest.
# measured: varying one input moves one coefficient, also on a fresh probe.
# observed: seen in the author's own run.
# stated: by an adapter, `--bind`, an assignment's solution, or a signature of plain names.
Source = Literal["guessed", "measured", "observed", "stated"]
SOURCES: tuple[Source, ...] = ("guessed", "measured", "observed", "stated")

# The parts of a reading. Each role, such as "alpha", is a part too.
CALL = "call"  # what is called, in what order, and with which arguments
TABLE = "table"  # which object holds the values, and how it is laid out
ALGORITHM = "algorithm"  # that the code is meant to be the algorithm that it is held against
INPUTS = "inputs"  # that it is meant to learn from any states and rewards, as they are given
WORLD = "world"  # that it is meant to run on the very sizes, rewards and budgets tried

FROM_TEXT = "read off its text, with a symbol for each input"  # the note of such a reading


class Warrant(Struct, frozen=True):
    source: Source
    assumed: str = ""  # completes "tdcheck only guessed that …"
    remedy: str = ""  # the one thing to supply that would settle it
    is_measurable: bool = True  # False if a wrong guess could look just like a known fault


class Reading(Struct, frozen=True):
    """How the code was understood, with the warrant for each part."""

    parts: dict[str, Warrant] = {}
    otherwise: Warrant = Warrant("guessed")  # for a part that is not listed
    notes: tuple[str, ...] = ()  # for the report: "α is the argument `lr`", …
    entry: str = ""  # the file that was run to watch it, from the checked file's folder
    raised_at: str = ""  # the text of the first line of that run to raise an exception
    line: int = 0  # of the update that the run showed
    is_made_up: bool = False  # the world of that run

    def warrant(self, part: str) -> Warrant:
        return self.parts.get(part, self.otherwise)

    def after(self, own: Reading) -> Reading:
        """With what the reading of its own run says of that run."""
        notes = (*own.notes, *self.notes)
        return structs.replace(own, parts=self.parts, otherwise=self.otherwise, notes=notes)

    def raised(self, source: Source, *parts: str) -> Reading:
        """With these parts known at least this well."""
        stronger = {
            part: structs.replace(self.warrant(part), source=source)
            for part in parts
            if SOURCES.index(self.warrant(part).source) < SOURCES.index(source)
            if source != "measured" or self.warrant(part).is_measurable
        }
        return structs.replace(self, parts=self.parts | stronger)
