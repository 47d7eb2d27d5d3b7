"""A loop may give one error to every entry of a table. Most have no trace, and are passed over."""

from __future__ import annotations

from typing import Any

from tdcheck.backups.tracing.expressions import Expression, learners
from tdcheck.backups.tracing.lineage import Lineage, Whole
from tdcheck.observe.loops import Lap, Loops
from tdcheck.observe.memory import NUMBERS

_MANY_STORES = 24
_SINGLE = NUMBERS | {Whole}


class Skimmer:
    def __init__(self, loops: Loops, values: Lineage) -> None:
        self._loops, self._values = loops, values
        self.lap = Lap(-1, can_end_early=False)  # it skims until this has ended
        self.lap.ended = 1
        self._error: Expression | None = None
        self._stores = 0
        self._turns: dict[Lap, int] = {}  # at the first of them

    def note(self, error: Expression | None) -> None:
        """For each store of a change that this error went into."""
        laps = self._loops.innermost.outwards()
        if error is not self._error:
            self._error, self._stores, self._turns = error, 0, {lap: lap.turns for lap in laps}
        self._stores += 1
        if error and self._stores > _MANY_STORES and self.lap.ended:
            shared = next((lap for lap in laps if lap in self._turns), None)
            if shared and shared.turns > self._turns[shared]:
                self.lap = shared

    def is_idle(self, name: str, left: Any, right: Any) -> bool:
        """Whether an operation can add nothing to the update."""
        if type(left) not in _SINGLE or type(right) not in _SINGLE:
            return False
        one, other = self._values.node(left), self._values.node(right)
        if other is None and (one is None or (not right and one.name == "read")):
            return True
        return name.endswith("Mult") and (_is_nil(right, other) or _is_nil(left, one))

    def completed(self, new: Expression, holder: Any, index: Any) -> Any:
        """The value to store, where its sum holds an old value whose reading was passed over."""
        values = self._values
        old = holder.get(index) if isinstance(holder, dict) else holder[index]
        unread = [type(each) in _SINGLE and each == old for each in new.operands]
        if not any(unread):
            return new.value
        operands = list(new.operands)
        operands[unread.index(True)] = values.operand(values.read(holder, index, old))
        return values.tag(Expression(new.name, new.value, operands))


def _is_nil(number: Any, node: Expression | None) -> bool:
    return not (number or (node and learners(node.sources)))
