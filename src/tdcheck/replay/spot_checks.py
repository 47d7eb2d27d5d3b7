"""Rule out a wrong guess on two writes, which costs far less than a replay."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import NamedTuple

from tdcheck.replay.rule import Rule, Update
from tdcheck.replay.tables import Table, copied
from tdcheck.replay.trace import Trace

SPOTS = 2
REACH = 80  # updates; by then the table has few zeros left for faults to hide behind


class Spot(NamedTuple):
    """An update that had a look to itself, with the table before it and its entries after."""

    update: Update
    table: Table
    seen: list[float]


def could_fit(rule: Rule, trace: Trace) -> bool:
    """False only if a replay would fail too."""
    is_constant = rule.step_size == rule.exploration == "constant" and not rule.warm_start
    is_plain = is_constant and not rule.frozen
    if not (rule.is_memoryless and is_plain and trace.table.watched):
        return True
    trace.replayed += 1
    if (spots := trace.spots.get(rule.timing)) is None:
        spots = trace.spots[rule.timing] = _find_spots(rule, trace)
    alpha, epsilon = rule.value("alpha", trace), rule.value("epsilon", trace)
    for update, table, seen in spots:
        for choice in rule.choices(update, trace, table, epsilon, 1.0):
            old = table[choice.layer][update.state][update.column]
            new = rule.move(old, choice.target, alpha * choice.weight)
            if not abs(new - seen[choice.layer]) > 2 * trace.table.tolerance:
                break
        else:
            return False
    return True


def _find_spots(rule: Rule, trace: Trace) -> list[Spot]:
    looks = dict(trace.table.looks)
    updates = list(islice(rule.updates(trace), REACH))
    dues = Counter(update.due for update in updates)
    alone = [
        update
        for update in updates[:-1]
        if update.situation == "update"
        and dues[update.due] == 1
        and {update.due - 1, update.due} <= looks.keys()
    ]
    wanted = {update.due: update for update in alone[-SPOTS:]}
    table, spots = copied(trace.table.initial), []
    for look, writes in looks.items():
        before = copied(table) if look in wanted else None
        for (layer, state, column), value in writes.items():
            table[layer][state][column] = value
        if before:
            update = wanted[look]
            spots.append(Spot(update, before, [t[update.state][update.column] for t in table]))
    return spots
