"""Traces a program as its author runs it."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from tdcheck.backups.signs import suggests_a_bandit
from tdcheck.backups.tracing.attributes import averaged
from tdcheck.backups.tracing.flags import is_never_set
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
    tracer = Tracer(tracing, averaged(tree) if suggests_a_bandit(subject) else None)
    run = Performance(errand, tracer).run()
    # What follows an episode may take all the time that is left, and its last update is wanted.
    found = tracer.ledgers(is_finished=bool(tracing.awaited) and not tracer.is_in_awaited_loop)
    ledgers = [each for each in found if errand.adopts or each.involves(errand.subject)]
    heard = list(streams(tracer, tracer.symbols)) if ledgers else []
    is_endless = errand.change is not None and is_never_set(tracer.forced, errand.change.column)
    return Traced(
        run=replace(run, streams=heard), ledgers=ledgers, turns=tracer.turns, is_endless=is_endless
    )
