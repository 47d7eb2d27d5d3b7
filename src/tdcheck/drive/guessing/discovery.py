"""Finds the learners in a file, each once, and leaves their helpers and drivers out."""

from __future__ import annotations

import ast
import inspect
import linecache
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tdcheck.drive.adapters import is_adapter
from tdcheck.drive.calling import Context, Way
from tdcheck.drive.code import UserCode, plain, required
from tdcheck.drive.contracts import held_to
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.loops import TrainingLoop
from tdcheck.drive.guessing.methods import ClassOutline, is_unfilled
from tdcheck.drive.guessing.planners import iterates, outcome_size
from tdcheck.drive.guessing.scripts import SCRIPT, TrainingScript, statements
from tdcheck.drive.guessing.shapes import ways_of
from tdcheck.drive.guessing.syntax import Loop, callee, mentions, name_of, steps, updates, within
from tdcheck.drive.subject import DrivenSubject, UnloadedSubject
from tdcheck.load import Source
from tdcheck.model.run import Contract, Crash, Subject
from tdcheck.targets.calling.adapters import stated_by

Bound = Mapping[str, object]
Listing = dict[str, list[Way]]  # the ways of calling each learner
_OTHER_METHOD = re.compile(r"approx|linear|deep|dqn|neural|critic|gradient|buffer", re.IGNORECASE)
_BANDIT = re.compile(r"bandit|ucb", re.IGNORECASE)
_TRAINER = re.compile(r"(^|_)(train|learn)|agent$", re.IGNORECASE)


def subject_for(target: Any, bound: Bound | None = None) -> Subject:
    """A subject for a function, class, agent or adapter in this process."""
    _require_known(bound or {}, UserCode([target]))
    name = getattr(plain(target), "__name__", type(target).__name__)
    return DrivenSubject(name, ways_of(target, Context(bound=bound or {})))


def discover(
    source: Source,
    name: str | None = None,
    bound: Bound | None = None,
    contract: Contract | None = None,
) -> list[Subject]:
    """Every learner in a file, or the one with this name. A contract says how to call it."""
    context = Context(source, bound or {})
    survey, found = _Survey(source, context), list[Subject]()
    listing = survey.learners() if name is None else survey.named(name)
    for label, ways in listing.items():
        target = source.namespace.get(label.partition(".")[0])
        stated = held_to(contract, target, context) if contract else []
        found.append(DrivenSubject(label, stated + ways))
    found += _unloaded(source, name)
    if name and not found:
        known = ", ".join(dict.fromkeys([*survey.learners(), *source.definitions]))
        raise LookupError(f"{source.path.name} has no `{name}`; there is {known or 'nothing'}")
    if listing and not contract:
        _require_known(bound or {}, survey.code)
    return found


def discover_any(source: Source, bound: Bound | None = None) -> list[Subject]:
    """Also the learners that have weights, or a bandit's row, in place of a table."""
    survey = _Survey(source, Context(source, bound or {}))
    listing = survey.learners()
    for name in source.definitions:
        is_listed = any(label.partition(".")[0] == name for label in listing)
        if not is_listed and (_OTHER_METHOD.search(name) or _BANDIT.search(name)):
            listing |= survey.named(name)
    return [DrivenSubject(label, ways) for label, ways in listing.items()]


def _require_known(bound: Bound, code: UserCode) -> None:
    for name in sorted(bound.keys() - code.words):
        raise ValueError(f"cannot bind `{name}`: the code has no parameter or variable so named")


def _unloaded(source: Source, wanted: str | None) -> Iterator[Subject]:
    for name, error in source.broken.items():
        text = "".join(linecache.getlines(error.file))
        is_hinted = names.names_learner(name) or _TRAINER.search(name)
        is_definition = not text or re.search(rf"\b(def|class)\s+{re.escape(name)}\b", text)
        if name not in source.definitions and (
            name == wanted if wanted else is_hinted and is_definition
        ):
            line = linecache.getline(error.file, error.line).removeprefix("#").strip()
            crash = Crash(error.message, error.file, error.line, line, unavoidable=error.own_fault)
            yield UnloadedSubject(name, crash)


class _Survey:
    def __init__(self, source: Source, context: Context) -> None:
        self._source, self._context = source, context
        self._defined = {name: source.namespace[name] for name in source.definitions}
        used = map(source.namespace.get, sorted(mentions(source.tree)))
        self.code = UserCode([*self._defined.values()], source.tree, used)
        self._syntax = self.code.syntax

    def named(self, name: str) -> Listing:
        """Also something that is not listed, because we took it for a helper or a driver."""
        listed = self.learners()
        found = {n: ways for n, ways in listed.items() if name in (n, n.partition(".")[0])}
        owner, _, method = name.partition(".")
        target = self._source.namespace.get(owner)
        is_there = callable(getattr(target, method, None) if method else target)
        if found or not (is_there or type(target) in self._defined.values()):
            return found
        return {name: ways_of(target, self._context, method)}

    def learners(self) -> Listing:
        adapters = {n: v for n, v in self._defined.items() if is_adapter(v) or stated_by(v)}
        adapted = UserCode([*adapters.values()])
        found: Listing = {}
        for name, value in self._defined.items():
            if value in (*adapted.functions, *adapted.classes) or _OTHER_METHOD.search(name):
                continue
            if isinstance(value, type):
                found |= self._of_class(name, value)
            elif inspect.isfunction(plain(value)):
                ways = ways_of(value, self._context)
                found |= {name: ways} if self._is_learner(name, ways[0]) else {}
        scripts = [] if adapters else self._scripts(alone=not found)
        found |= {f"{SCRIPT}{n if n > 1 else ''}": [way] for n, way in enumerate(scripts, 1)}
        stated = {n: ways_of(v, self._context) for n, v in adapters.items() if is_adapter(v)}
        return stated | self._each_once(found)

    def _learns(self, tree: ast.AST) -> bool:
        """By a write of its own or of a helper, rather than by trying a planner's policy."""
        syntax = self._syntax
        writers = [part for part in syntax.reached(tree) if any(map(updates, within(part)))]
        is_other = any(map(_OTHER_METHOD.search, mentions(tree) & self._defined.keys()))
        return not is_other and any(w is tree or "P" not in syntax.names(w) for w in writers)

    def _is_learner(self, name: str, way: Way) -> bool:
        syntax, nodes, is_named = self._syntax, within(way.tree), names.names_learner(name)
        rates, writes = (
            names.roles(syntax.names(way.tree)) & {"alpha", "gamma"},
            any(map(updates, nodes)),
        )
        if name.startswith("_"):
            return False
        if way.kind == "planner":  # a plot of its values may be named much as it is
            gives = any(isinstance(node, ast.Return | ast.Yield) for node in nodes)
            return gives or is_unfilled(way.tree) or syntax.does(way.tree, updates)
        if names.NOT_TRAINING.search(names.snake(name)) and not (is_named or writes):
            return False
        plays = syntax.does(way.tree, steps) or "episode_maker" in names.roles(required(way.target))
        if way.has_loop and not plays:  # its dynamics may be built in
            is_blank = "env" in names.roles(required(way.target)) or is_unfilled(way.tree)
            sweeps = writes and any(isinstance(node, Loop) for node in nodes)
            return (is_named and is_blank) or (sweeps and (is_named or len(rates) > 1))
        if self._learns(way.tree) or (is_named and rates):
            return True
        # It writes no table that we can see, so only a trial can tell.
        return bool(rates) and DrivenSubject(name, [way]).learns()

    def _of_class(self, name: str, kind: type) -> Listing:
        outline = ClassOutline(kind, self._context.bound)
        trees, used = outline.trees, set(map(name_of, outline.syntax.nodes))
        learns = any(outline.does(method, updates) for method in trees)
        is_base = any(kind in getattr(other, "__mro__", ())[1:] for other in self._defined.values())
        is_complete = learns and not any(is_unfilled(trees[n]) for n in used & trees.keys())
        is_hinted = names.names_learner(name) or {"alpha", "gamma"} <= names.roles(used)
        if inspect.isabstract(kind) or (is_base and not is_complete):
            return {}
        methods = outline.planners() or outline.loops() or outline.rules()
        labels = {f"{name}.{method}": method for method in methods} if methods[1:] else {name: ""}
        found = {label: ways_of(kind, self._context, method) for label, method in labels.items()}
        return {
            n: w for n, w in found.items() if w and (learns or is_hinted or w[0].kind == "planner")
        }

    def _scripts(self, *, alone: bool) -> list[Way]:
        syntax, every = self._syntax, list(statements(self._source.tree.body))
        loops = [node for node in every if any(map(syntax.is_stepping_loop, within(node)))]
        found = [node for node in loops if self._learns(node)]
        if alone and not found:  # a sweep of the model, or Monte Carlo that only collects
            sweeps = (n for n in every if iterates(n) and syntax.does(n, outcome_size))
            found = [n for n in sweeps if n not in loops and syntax.names(n) & {"max", "argmax"}]
            if not found and "gamma" in names.roles(mentions(self._source.tree)):
                found = [node for node in loops if syntax.does(node, syntax.is_episode_loop)][:1]
        return [TrainingScript(node, self._context, self._source, syntax) for node in found]

    def _each_once(self, found: Listing) -> Listing:
        """Where one runs another, keep the one that holds the loop over episodes."""
        kept, syntax = dict(found), self._syntax
        for name, (way, *_) in found.items():
            callers = {
                other: outer
                for other, (outer, *_) in found.items()
                if outer.tree is not way.tree and way.tree in syntax.reached(outer.tree)
                if not (isinstance(outer.target, type) and isinstance(way.target, type))
            }
            # As when `sarsa` and `q_learning` each call one loop with a switch.
            wrappers = [n for n, w in callers.items() if names.names_learner(n) and not _loops(w)]
            if way.shape == "agent":
                authors = [
                    w for outer in callers.values() for w in self._training(name, way, outer)
                ]
                kept[name], dropped = authors[:1] + found[name], [*callers]
            elif way.kind == "planner":
                dropped = [
                    n for n, w in callers.items() if not (names.names_learner(n) or _loops(w))
                ]
            elif syntax.does(way.tree, syntax.is_episode_loop) and not wrappers[1:]:
                dropped = [n for n, w in callers.items() if not any(map(updates, within(w.tree)))]
            else:
                dropped = [name] * bool(callers)
            kept = {label: ways for label, ways in kept.items() if label not in dropped}
        return kept

    def _training(self, name: str, agent: Way, loop: Way) -> list[Way]:
        """An agent is checked through the file's loop for it, so that bugs in either show."""
        if "." in name or not self._syntax.does(loop.tree, self._syntax.is_episode_loop):
            return []
        if "agent" in names.roles(required(loop.target)):
            return [TrainingLoop(loop.target, self._context, agent=agent.target)]
        called = (self._defined.get(callee(node)) for node in loop.code.syntax.nodes)
        built = [kind for kind in called if hasattr(kind, getattr(agent.tree, "name", ""))]
        return [loop] if built == [agent.target] else []


def _loops(way: Way) -> bool:
    return any(iterates(node) or steps(node) for node in within(way.tree))
