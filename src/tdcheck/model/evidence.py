"""What was seen of one target, before anything is concluded from it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from tdcheck.model.report import Finding, Status
from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, Reading

# named: a known fault reproduces all that the code did.
# local: the rule fits every step but those of one class, such as the terminal ones.
# mismatch: nothing explains it.
# crash: it raised an exception, or never finished.
Kind = Literal["named", "local", "mismatch", "crash"]


class Observation(Struct, frozen=True):
    """Something that looks wrong. It is a fault only if all that it rests on is warranted."""

    finding: Finding
    kind: Kind
    # Parts of the reading. A crash that no input could avoid rests on none.
    rests_on: tuple[str, ...] = (CALL, TABLE, ALGORITHM, INPUTS)


class Evidence(Struct, frozen=True, kw_only=True):
    algorithm: str | None = None
    observations: tuple[Observation, ...] = ()
    reading: Reading = Reading()
    # Every check of the algorithm, but for what the observations say of it: "pass" if it ran,
    # "unchecked" if it saw too little, "blocked" if it was not reached, or "inapplicable".
    checks: dict[str, Status] = {}
    warnings: tuple[Finding, ...] = ()
    variants: tuple[str, ...] = ()
    inferred: dict[str, float] = {}
    cause: str = ""  # why it cannot pass, whatever becomes of the observations
    remedy: str = ""
    file: str = ""
    line: int = 0
    demanded: bool = False
