"""Traces code that nothing calls, by driving it on a probe."""

from __future__ import annotations

import ast
import contextlib
import copy
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from tdcheck.backups.tracing import arms
from tdcheck.backups.tracing.tracer import Tracer
from tdcheck.drive import discover
from tdcheck.drive.code import plain
from tdcheck.load import LoadError, Source, load
from tdcheck.load.patches import Patches
from tdcheck.model.backups import Traced, Tracing
from tdcheck.model.own_run import OwnRun, Place
from tdcheck.model.probe import Outcome, Probe, World
from tdcheck.model.run import Subject, Undrivable
from tdcheck.model.warrant import CALL, Reading
from tdcheck.observe.numbering import Symbols
from tdcheck.observe.pacing import Enough
from tdcheck.observe.rewriting import HOOKS, Rewriter
from tdcheck.observe.running import streams


class _DrivenRewriter(Rewriter):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        """The probe's env looks at how its caller unpacks the answer."""
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("step", "reset"):
            self.generic_visit(node)
            return node
        return super().visit_Call(node)

    def visit_While(self, node: ast.While | ast.For) -> ast.stmt:
        """The probe ends the run."""
        self.generic_visit(node)
        return node

    visit_For = visit_While


def trace(tracing: Tracing) -> list[Traced]:
    try:
        source = load(tracing.errand.subject)
    except LoadError:
        return []
    bandits = [(n, source.namespace[n]) for n in source.definitions]
    bandits = [(name, kind) for name, kind in bandits if arms.is_bandit_agent(kind)]
    found = [_bandit(source, name, kind, tracing) for name, kind in bandits]
    for subject in discover(source):
        if subject.name not in dict(bandits):
            with contextlib.suppress(Undrivable):
                found.append(_learner(source, subject, tracing))
    return found


def _bandit(source: Source, name: str, kind: type, tracing: Tracing) -> Traced:
    with _instrumented(source, tracing) as tracer:
        reading = arms.play(kind, tracing.errand.seed, tracer.hear)
    return _traced(tracer, name, reading)


def _learner(source: Source, subject: Subject, tracing: Tracing) -> Traced:
    profile = subject.profile()
    if profile.kind != "online":
        raise Undrivable("it takes no steps")
    n_states = profile.n_states or 7
    terminal = profile.terminal or (n_states - 1,)
    probe = Probe(
        seed=tracing.errand.seed,
        n_states=n_states,
        n_actions=profile.n_actions or 4,
        live=(profile.live or tuple(s for s in range(n_states) if s not in terminal))[:6],
        starts=profile.starts or (),
        terminal=terminal,
        episodes=24,
        alpha=0.23,
        steady=True,
    )
    step = World.step
    with _instrumented(source, tracing) as tracer, Patches() as patches:
        site = len(tracer.places)
        tracer.places.append(Place("", 0))

        def heard(world: World, action: int) -> Outcome:
            outcome = step(world, action)
            tracer.answered(site, (*outcome, None))
            return outcome

        patches.attribute(World, "step", heard)
        subject.run(probe)
    has_loop = profile.contract is not None and profile.contract.shape in ("loop", "script")
    reading = profile.reading.raised("measured", CALL) if has_loop else profile.reading
    return _traced(tracer, subject.name, reading)


def _traced(tracer: Tracer, name: str, reading: Reading) -> Traced:
    run = OwnRun(streams=list(streams(tracer, Symbols())))
    return Traced(run=run, ledgers=list(tracer.ledgers()), name=name, reading=reading)


@contextlib.contextmanager
def _instrumented(source: Source, tracing: Tracing) -> Iterator[Tracer]:
    """Its functions get rewritten code, and stay the objects that their callers hold."""
    tracer, functions = Tracer(tracing), list(_functions(source))
    rewritten: dict[tuple[str, str, int], CodeType] = {}
    for file, tree in ((unit.text.file, unit.text.tree) for unit in source.units):
        rewriter = _DrivenRewriter(file, tracer.places, tracer.stored_to, floors=False)
        kept = [n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)]
        module = ast.Module([rewriter.rewrite(copy.deepcopy(node)) for node in kept], [])
        rewritten |= {_identity(code): code for code in _codes(compile(module, file, "exec"))}
    with Patches() as patches, contextlib.suppress(Enough), np.errstate(all="ignore"):
        for function in functions:
            code = rewritten.get(_identity(function.__code__))
            if code and code.co_freevars == function.__code__.co_freevars:
                patches.item(function.__builtins__, HOOKS, tracer)
                patches.attribute(function, "__code__", code)
        yield tracer


def _identity(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_qualname, code.co_firstlineno


def _codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def _functions(source: Source) -> Iterator[FunctionType]:
    values: list[Any] = [v for unit in source.units for v in unit.namespace.values()]
    members = [m for kind in values if isinstance(kind, type) for m in vars(kind).values()]
    for each in dict.fromkeys(filter(inspect.isfunction, map(plain, (*values, *members)))):
        if each.__code__.co_filename in source.files:
            yield each
