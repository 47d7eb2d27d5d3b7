"""Which parts of a reading the code's author has stated, and how to state the rest."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.code import parameters, tree_of
from tdcheck.drive.guessing.arguments import UNKNOWN
from tdcheck.drive.guessing.names import setting_role, step_role
from tdcheck.drive.guessing.search import TrialRun, open_question
from tdcheck.drive.guessing.settings import OWN
from tdcheck.drive.guessing.syntax import (
    base_of,
    callee,
    literal,
    mentions,
    name_of,
    resets,
    steps,
    targets,
    updates,
    within,
)
from tdcheck.drive.guessing.usage import is_number
from tdcheck.drive.remedies import OWN_CALL, remedy
from tdcheck.drive.tables.watching import WATCHED
from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, WORLD, Reading, Source, Warrant

_SLIP = f"If that is a slip, mend it. Otherwise: {OWN_CALL}"
# These names, in any case, say what a parameter is. docs/adapters.md lists them.
PLAIN_NAMES = {"env", "episodes", "n_episodes", "num_episodes", "n", "seed", "q", "v", "p"}
PLAIN_NAMES |= {"alpha", "learning_rate", "lr", "step_size", "epsilon", "eps", "theta", "tol"}
PLAIN_NAMES |= {"gamma", "discount", "discount_factor", "threshold", "policy", "target_policy"}
PLAIN_NAMES |= {"behavior_policy", "behaviour_policy", "ns", "na", "n_states", "n_actions"}
PLAIN_NAMES |= {"state", "action", "reward", "next_state", "next_action", "done", "terminated"}
PLAIN_NAMES |= {"truncated", "lam", "lambda", "lambda_", "sigma", "kappa", "c", "planning_steps"}
_ARITHMETIC = {"max", "min", "argmax", "argmin", "amax", "sum", "mean", "dot", "abs", "pow", "len"}
_ARITHMETIC |= {"range", "enumerate", "zip", "reversed", "int", "float", "list", "array", "values"}
_ARITHMETIC |= {"zeros", "ones", "full", "get", "defaultdict", "copy", "deepcopy"}
_ARITHMETIC |= {"zeros_like", "ones_like", "full_like", "append", "items", "set", "add", "dict"}
_ARITHMETIC |= {"flatnonzero", "count_nonzero", "bincount", "divide", "pop", "popleft", "tolist"}


def reading_of(trial: TrialRun) -> Reading:
    call, way = trial.call, trial.call.way
    notes, adapter = (*call.log.notes, *_more_notes(trial)), remedy(way)
    if way.is_stated:
        return Reading(otherwise=Warrant("stated"), notes=notes)

    def is_stated(name: str) -> bool:
        return name in way.context.bound or name.lower() in PLAIN_NAMES

    taken = [pair for roles in call.log.signatures.values() for pair in roles.items()]
    unclear = {n: role for n, role in taken if not is_stated(n)}
    is_plain = bool(taken) and not unclear and not _has_uncalled_methods(call)
    binding = _binding(unclear) if unclear else adapter
    called = Warrant(
        "stated" if is_plain else "guessed", "it was called as its author would", binding
    )
    if question := open_question(trial):
        assumed = f"tdcheck chose the {question} rightly"
        called = Warrant("guessed", assumed, binding, is_measurable=False)
    elif untold := _untold(call):
        assumed = f"`{untold}` is meant to keep its default at every step"
        called = Warrant("guessed", assumed, _binding({untold: "ROLE"}), is_measurable=False)
    table = trial.tables.best
    is_fitted = not table or table.extent("s") == call.probe.n_states
    if table and isinstance(table.track.table, dict):
        is_fitted = table.fit > 0.85
    layout = "the table that tdcheck watched is laid out as it seems to be"
    parts = {
        CALL: called,
        TABLE: called if is_fitted else Warrant("guessed", layout, adapter),
        INPUTS: _liberty(call) or called,
        WORLD: Warrant("guessed", "it is meant to run on any small env, for any budget", _SLIP),
        ALGORITHM: Warrant(
            "guessed",
            "it is meant to be one of the book's algorithms",
            "If it is, name it with --as.",
        ),
    }
    if table and (rival := trial.tables.rival):
        alone = f"`{table.track.route}` holds its values without `{rival.track.route}`"
        parts[TABLE] = Warrant("guessed", alone, adapter)
    results = [result.values for result in trial.tables.returned]
    if table and results and not table.is_named and len(table.members) == len(trial.tables.watched):
        is_returned = table.values in results
        aside = Warrant("guessed", f"`{table.name}` holds its values", adapter, is_measurable=False)
        parts[TABLE] = parts[TABLE] if is_returned else aside
    for name, role, *_ in call.log.settings:
        source: Source = "stated" if is_stated(name) else "guessed"
        parts[role] = Warrant(source, f"`{name}` is its {role}", _binding({name: role}))
    if "gamma" not in parts:  # then it is one that the file defines and never reads
        parts["gamma"] = Warrant("stated")
    return Reading(parts, called, notes)


def _untold(call: DrivenCall) -> str:
    """A parameter for some part of a step that we do not know, and so never gave.

    A number for a default is a setting. Anything else stands for what a caller says of the step.
    """
    for entry in call.way.entries:
        roles = call.log.signatures.get(getattr(entry, "__name__", "")) or call.log.signatures.get(
            "", {}
        )
        if not call.way.has_loop and {"reward", "transition"} & {*roles.values()}:
            for name, default in ((p.name, p.default) for p in parameters(entry)):
                is_left = roles.get(name) == OWN and not is_number(default)
                is_known = name in call.way.context.bound or setting_role(name)
                if is_left and not is_known and name in mentions(tree_of(entry)):
                    return name
    return ""


def _binding(roles: dict[str, str]) -> str:
    flags = (
        f"--bind {name}={'VALUE' if role == UNKNOWN else role}" for name, role in roles.items()
    )
    return (
        "If tdcheck has read it rightly, say so; otherwise give the right role or value:\n\n    "
        + " ".join(flags)
    )


def _more_notes(trial: TrialRun) -> Iterator[str]:
    call = trial.call
    if call.way.agent:
        yield f"it is trained by the file's `{call.way.target.__name__}`"
    if own := call.plan.own_env:
        yield f"its env, {own.name}, is replaced by one with the same spaces"
    elif kind := call.plan.picks.get("states"):
        yield f"states are given as {kind}"
    if call.answers.sizes:
        yield f"`step` returns {' or '.join(map(str, sorted(call.answers.sizes)))} values"
    if (found := trial.tables.watched or trial.tables.returned) and WATCHED not in call.held:
        yield "the table is " + " and ".join(f"`{table.track.route}`" for table in found)


def _has_uncalled_methods(call: DrivenCall) -> bool:
    """Whether an agent that we train has a way to change itself that its author may use."""
    way = call.way
    defined = way.code.syntax.of(ast.FunctionDef)
    idle = [tree for tree in defined if tree not in way.usage.reached and tree.name[0] != "_"]
    changes = (t for tree in idle for line in within(tree) for t in targets(line))
    return not way.has_loop and any("self" in mentions(target) for target in changes)


def _liberty(call: DrivenCall) -> Warrant | None:
    """What shows that the code is written for an env of its own."""
    usage, answer = call.way.usage, call.answers.names
    if len(answer) > 2 and (answer[2] == "_" or answer[2] not in usage.read):
        assumed = "it is meant for envs whose episodes end where it has no test of its own for it"
        return Warrant("guessed", assumed, _SLIP, is_measurable=False)
    inputs = {name for name in usage.read if step_role(name) in ("state", "next_state", "reward")}
    tests = (n for n in usage.syntax.of(ast.Compare) if name_of(n.left) in inputs)
    singles_out = any(
        literal(other) or (isinstance(other, ast.Name) and other.id in call.way.scope)
        for test in tests
        for other in test.comparators
    )
    written = {name_of(t) for n in usage.syntax.nodes for t in targets(n) if "env" in mentions(t)}
    wraps = any(
        "Wrapper" in base.__name__ for kind in call.way.code.classes for base in kind.__mro__
    )
    alters = wraps or "wrappers" in usage.read or written - {"env", "s", "state"}
    if (
        call.plan.own_env
        or singles_out
        or alters
        or usage.rewritten_rewards
        or usage.discards_start
    ):
        assumed = "it is meant to learn from any env's states and rewards, just as they are"
        return Warrant("guessed", assumed, _SLIP)
    return None


def has_plain_update(trial: TrialRun) -> bool:
    """A number or a function of its own in the update may be what makes it another method."""
    way, table = trial.call.way, trial.tables.best
    does = way.code.syntax.does
    nodes: list[Any] = [node for tree in way.usage.reached for node in within(tree)]
    own = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    lines = [
        n
        for n in nodes
        if targets(n) and n.value and not any(does(n.value, use) for use in (steps, resets))
    ]
    terms: list[ast.AST] = [line.value for line in lines if updates(line)]
    if not (
        trial.tables.watched or way.kind == "planner"
    ):  # the values are made at the end, from who knows what
        terms += getattr(way.tree, "body", [])
    known = {"", table.track.route.name if table else ""}
    for term in terms:
        fresh = {name for name in set(map(name_of, _operands(term))) - known if not _is_given(name)}
        known |= fresh
        terms += [value for line in lines for name, value in _assigned(line) if name in fresh]
        terms += [own[name] for name in fresh & own.keys()]
    parts = [node for term in terms for node in _operands(term)]
    numbers = {node.value for node in parts if isinstance(node, ast.Constant)}
    has_own_numbers = any(is_number(number) and number not in (0, 1) for number in numbers)
    return not has_own_numbers and set(map(callee, parts)) <= {"", *_ARITHMETIC, *own}


def _assigned(line: Any) -> list[tuple[str, ast.AST]]:
    """Each name that a statement sets, with the part of the right side that it gets."""
    written = list(map(base_of, targets(line)))
    is_paired = isinstance(line.value, ast.Tuple) and len(line.value.elts) == len(written)
    values = line.value.elts if is_paired else [line.value] * len(written)
    return list(zip(written, values, strict=True))


def _operands(term: ast.AST) -> set[ast.AST]:
    """All of a term but its indexes."""
    indexes = (node.slice for node in within(term) if isinstance(node, ast.Subscript))
    return set(within(term)).difference(*map(within, indexes))


def _is_given(name: str) -> bool:
    is_rate = setting_role(name) in ("alpha", "gamma", "epsilon")
    return is_rate or (step_role(name) or "").endswith(("state", "action"))
