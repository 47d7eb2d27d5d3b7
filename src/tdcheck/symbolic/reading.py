"""The faults that a file's text shows, whatever it is given."""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tdcheck.algorithms.common_faults import GAMMA_MISSING
from tdcheck.algorithms.methods import FAULTS
from tdcheck.checks.catalogue import Fault
from tdcheck.checks.findings import Findings
from tdcheck.load import LoadError, text
from tdcheck.model.evidence import Observation
from tdcheck.model.names import is_discount, is_step_size
from tdcheck.model.run import Crash
from tdcheck.observe.leads import may_learn, name_of
from tdcheck.symbolic import flows, formulas
from tdcheck.symbolic.traces import uncleared_trace
from tdcheck.symbolic.undefined import undefined_names
from tdcheck.symbolic.updates import Update, updates_of
from tdcheck.symbolic.walking import Spot, Stumble, walks

_NOT_CLEARED = FAULTS["trace-not-cleared"]


class Written(NamedTuple):
    """An update that bootstraps, as one way into the file comes to it."""

    spot: Spot
    start: str  # the function that it was followed from; empty for the top level
    algorithm: str | None
    observations: list[Observation]


def read_updates(file: Path) -> list[Written]:
    try:
        return _read(file, text.read(file, as_python_2=True))
    except (LoadError, RecursionError):
        return []


def _read(file: Path, code: text.Text) -> list[Written]:
    if code.broken or not may_learn(code.tree):
        return []
    # A notebook's names may come from a cell that has since been deleted.
    undefined = set() if code.cell_starts else undefined_names(file, code.tree)
    walked = list(walks(code.tree, undefined))
    updates = [u for walk in walked for store in walk.stores for u in updates_of(walk, store)]
    right = {update: roles for update in updates if (roles := formulas.right_roles(update))}
    steps = [step for u in updates if (step := flows.step_of(u, is_right=u in right))]
    found: defaultdict[tuple[Spot, str], Findings] = defaultdict(Findings)

    def at(line: int) -> Crash:
        return Crash("", str(file), line, linecache.getline(str(file), line).strip())

    def observe(fault: Fault, update: Update, *shown: str) -> None:
        found[update.spot, update.walk.start].observe(fault, shown, at=at(update.spot.line))

    for fault, update, shown in _formula_faults(updates, {step.update.spot for step in steps}):
        observe(fault, update, *shown)
    for fault, step, why in flows.flow_faults(steps, walked):
        observe(fault, step.update, f"As it is written, {why}.")
    for step in (step for step in steps if step.update not in right):
        if trace := uncleared_trace(step):
            observe(_NOT_CLEARED, step.update, f"As it is written, no episode clears `{trace}`.")
    if right and (idle := _idle_discount(code.tree)):
        for update in (update for update, roles in right.items() if roles.gamma.number == 1):
            observe(GAMMA_MISSING, update, f"As it is written, nothing uses `{idle}`.")
    # A next value may be out of sight, in an update that is plainly one.
    moving = [u for u in updates if u.olds and _has_rates(u)]
    for update in (*(step.update for step in steps), *(u for u in moving if any(_stumbles(u)))):
        findings = found[update.spot, update.walk.start]
        chooser = flows.sole_chooser(update, walked)
        stumbles = [*_stumbles(update), *filter(_is_sure, chooser.stumbles if chooser else ())]
        for message, (line, _), _ in stumbles[:1]:
            findings.observe("crash", message=f"crashes with {message}", at=at(line), rests_on=())
    algorithms = {step.update.spot: flows.algorithm_of(step) for step in steps}
    return [Written(*key, algorithms.get(key[0]), seen.observations) for key, seen in found.items()]


def _has_rates(update: Update) -> bool:
    names = [name for each in update.inputs for name in update.names(each)]
    return any(map(is_step_size, names)) and any(map(is_discount, names))


def _idle_discount(tree: ast.Module) -> str:
    """One that is only ever copied to another, and is never given the value 1."""
    nodes = list(ast.walk(tree))
    copies = [node for node in nodes if isinstance(node, ast.Assign | ast.keyword)]
    given = [node.value for node in copies if any(map(is_discount, _names_set(node)))]
    for node in (node for node in nodes if isinstance(node, ast.arguments)):
        defaults = zip(node.args[::-1], node.defaults[::-1], strict=False)
        given += [value for argument, value in defaults if is_discount(argument.arg)]
    numbers = [each.value for each in given if isinstance(each, ast.Constant)]
    read = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Load) and n not in given)
    is_meant = numbers and all(isinstance(each, float) and 0 < each < 1 for each in numbers)
    if not is_meant or any(is_discount(name_of(each)) for each in read):
        return ""
    names = (getattr(node, "arg", None) or name_of(node) for node in nodes)
    return next(filter(is_discount, names))


def _names_set(node: ast.Assign | ast.keyword) -> list[str]:
    return [*map(name_of, node.targets)] if isinstance(node, ast.Assign) else [node.arg or ""]


def _formula_faults(
    updates: list[Update], right: set[Spot]
) -> Iterator[tuple[Fault, Update, list[str]]]:
    """Every way through a line must be wrong, since some ways may not be possible."""
    lines: defaultdict[Spot, list[Update]] = defaultdict(list)
    for update in updates:
        lines[update.spot] += [update] * bool(update.estimates)
    for spot, ways in lines.items():
        faults = [] if spot in right else [*map(formulas.formula_fault, ways)]
        if faults and all(faults) and faults[0] and not _is_half(ways[0], updates):
            yield faults[0][0], ways[0], formulas.contrast(ways[0], faults[0][1])


def _is_half(update: Update, updates: list[Update]) -> bool:
    """Whether another statement may do the rest of it, as `Q[s] *= 1 - alpha` would."""
    names = update.names(update.table)
    return any(
        other.table is update.table or other.names(other.table) & names
        for other in updates
        if other.olds and not other.estimates and len(other.inputs) < 3
        if other.spot not in {each.spot for each in updates if each.store == update.store}
    )


def _stumbles(update: Update) -> Iterator[Stumble]:
    for stumble, store in update.walk.hindered:
        if store.cell == update.store.cell and _is_sure(stumble):
            yield stumble


def _is_sure(stumble: Stumble) -> bool:
    """Whether no run gets past it: a coin comes up sooner or later."""
    return all(map(flows.is_coin, stumble.tests))
