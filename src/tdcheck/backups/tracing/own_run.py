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
from tdcheck.observe.running import Performance
from tdcheck.observe.streams import streams


def trace(tracing: Tracing) -> Traced:
    errand = tracing.errand
    subject = Path(errand.subject)
    try:
        tree = text.read(subject, as_python_2=True).tree
    except LoadError:
        return Traced()
    is_bandit = arms.NAMES.search(subject.stem + ast.dump(tree))
    tracer = Tracer(tracing, averaged(tree) if is_bandit else None)
    run = Performance(errand, tracer).run()
    # What follows an episode may take all the time that is left, and its last update is wanted.
    found = tracer.ledgers(is_finished=bool(tracing.awaited) and not tracer.is_in_awaited_loop)
    ledgers = [each for each in found if errand.adopts or each.involves(errand.subject)]
    heard = list(streams(tracer, tracer.symbols)) if ledgers else []
    return Traced(run=replace(run, streams=heard), ledgers=ledgers, turns=tracer.turns)
