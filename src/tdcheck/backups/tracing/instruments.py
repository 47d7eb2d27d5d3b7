"""Puts code that has been loaded already under the tracer, for the length of one run."""

from __future__ import annotations

import ast
import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from tdcheck.backups.tracing.tracer import Tracer
from tdcheck.drive.code import plain
from tdcheck.load import Source
from tdcheck.load.patches import Patches
from tdcheck.model.backups import Traced, Tracing
from tdcheck.model.own_run import Entry, Errand, OwnRun, Place
from tdcheck.model.probe import Outcome, World
from tdcheck.model.run import Run
from tdcheck.observe.rewriting import HOOKS, Rewriter
from tdcheck.observe.streams import streams

_AMPLE = 5000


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


def traced_run(source: Source, run: Callable[[], Run]) -> Run:
    step = World.step
    with instrumented(source) as tracer, Patches() as patches:
        site = len(tracer.places)
        tracer.places.append(Place("", 0))

        def heard(world: World, action: int) -> Outcome:
            outcome = step(world, action)
            tracer.answered(site, (*outcome, None))
            return outcome

        patches.attribute(World, "step", heard)
        made = run()
    world = [stream for stream in streams(tracer, tracer.symbols) if not stream.place.file]
    ledgers = list(tracer.ledgers(is_finished=True))
    return replace(made, traced=Traced(run=OwnRun(streams=world), ledgers=ledgers))


@contextlib.contextmanager
def instrumented(source: Source, *, is_bandit: bool = False) -> Iterator[Tracer]:
    """Its functions get rewritten code, and stay the objects that their callers hold."""
    errand = Errand(entry=Entry(str(source.path)), subject=str(source.path), writes=_AMPLE)
    tracer, functions = (
        Tracer(Tracing(errand=errand), frozenset() if is_bandit else None, cuts_short=False),
        list(_functions(source)),
    )
    rewritten: dict[tuple[str, str, int], CodeType] = {}
    for file, tree in ((unit.text.file, unit.text.tree) for unit in source.units):
        rewriter = _DrivenRewriter(file, tracer.places, floors=False)
        kept = [n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)]
        module = ast.Module([rewriter.rewrite(copy.deepcopy(node)) for node in kept], [])
        rewritten |= {_identity(code): code for code in _codes(compile(module, file, "exec"))}
    with Patches() as patches, np.errstate(all="ignore"):
        for function in functions:
            code = rewritten.get(_identity(function.__code__))
            if code and code.co_freevars == function.__code__.co_freevars:
                patches.item(cast(Any, function).__builtins__, HOOKS, tracer)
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
