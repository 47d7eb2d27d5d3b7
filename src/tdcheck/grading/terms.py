"""What a task asks for beyond its algorithm, as learned from the model answer and the env."""

from __future__ import annotations

from msgspec import Struct

from tdcheck.model.probe import Promise
from tdcheck.model.run import Contract, Role
from tdcheck.targets.judging import Agreement


class Conduct(Struct, frozen=True, kw_only=True):
    """How code is called, and what it gives back. It says nothing of how that is computed."""

    contract: Contract | None = None
    takes: tuple[Role, ...] = ()
    acts: bool = True  # False for a bare update, which is told what was played
    axes: int = 0  # of the values returned: 1 for V, 2 for Q, 0 for none
    has_returned: bool = True  # False if a run was stopped short of its result
    policy: bool = False  # whether a policy is returned
    echoes: bool | None = None  # whether an agent's learning method returns the updated values
    agreement: Agreement | None = None  # in place of all that, for an estimator


class Terms(Struct, frozen=True, kw_only=True):
    """Plain data, which students may see."""

    name: str = ""  # of the model answer
    conduct: Conduct | None = None  # the model answer's
    waived: tuple[str, ...] = ()  # checks that do not apply to the model answer
    promise: Promise | None = None
    model: str = ""  # the promised env's `P`, for a planner; as JSON, which TOML keeps on one line
    world: str = ""  # the promised envs, in words

    @property
    def contract(self) -> Contract | None:
        return self.conduct.contract if self.conduct else None
