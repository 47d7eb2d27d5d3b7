"""Traces a program as its author runs it."""

from __future__ import annotations

import ast
from pathlib import Path

from msgspec.structs import replace

from tdcheck.backups.tracing import arms
from tdcheck.backups.tracing.attributes import averaged
from tdcheck.backups.tracing.tracer import Tracer
from tdcheck.load import LoadError, text
from tdcheck.model.backups import Traced, Tracing
from tdcheck.model.own_run import OwnRun
from tdcheck.observe import entries
from tdcheck.observe.running import Performance, streams


def trace(tracing: Tracing) -> Traced:
    errand = tracing.errand
    subject = Path(errand.subject)
    is_first = errand.entry.file == errand.subject and not errand.entry.call
    try:
        tree = text.read(subject, as_python_2=True).tree
    except LoadError:
        return Traced()
    is_bandit = arms.NAMES.search(subject.stem + ast.dump(tree))
    run, tracer = OwnRun(), Tracer(tracing, averaged(tree) if is_bandit else None)
    if entries.does_something(tree) or not is_first:
        run = Performance(errand, tracer).run()
    ledgers = [each for each in tracer.ledgers() if errand.adopts or each.involves(errand.subject)]
    further = entries.further_entries(subject, tree) if is_first else []
    heard = list(streams(tracer, tracer.symbols)) if ledgers else []
    return Traced(run=replace(run, streams=heard, further=further), ledgers=ledgers)
