"""What a learner keeps beside its table: a total or a copy for each episode. These only warn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab
from tdcheck.model.run import Run
from tdcheck.replay.trace import Trace


def check(lab: Lab, findings: Findings) -> None:
    for name, what in sorted(set.intersection(*(set(_slips(t)) for t in lab.traces[:2]))):
        findings.warn("wrong-log", f"{_keeps(name)} {what}")
    warn_of_copies(lab.first.run, "episode", findings)


def warn_of_copies(run: Run, unit: str, findings: Findings) -> None:
    for name in run.repeated_copies:
        message = f"one table for every {unit}, where a copy of each was meant"
        findings.warn("wrong-log", f"{_keeps(name)} {message}")


def _keeps(name: str) -> str:
    return f"keeps in `{name:.40}`" if name else "returns"


def _slips(trace: Trace) -> Iterator[tuple[str, str]]:
    """A list is held to be a wrong one of returns only if there is no right one beside it."""
    paid = [trace.rewards[episode.start : episode.stop] for episode in trace.episodes]
    logs = [(name, log) for name, log in trace.run.logs if len(log) == len(paid)]
    totals, gamma = [*map(sum, paid)], trace.probe.gamma
    lengths, counted = [*map(len, paid)], "a count of steps that is never reset between episodes"
    if not any(np.allclose(log, lengths, atol=1) for _, log in logs):
        yield from (
            (n, counted)
            for n, log in logs
            if "cum" not in n.lower() and log == [*accumulate(lengths)]
        )
    if not logs or any(np.allclose(log, totals) for _, log in logs):
        return
    wrong: dict[str, Sequence[Any]] = {
        "a total that runs on through all episodes, and is never reset": [*accumulate(totals)],
        "each episode's total without its last reward": [sum(each[:-1]) for each in paid],
        "each episode's total without its first reward": [sum(each[1:]) for each in paid],
        "each episode's total one place late": [0.0, *totals[:-1]],
        "each episode's total one place early": [*totals[1:], totals[0]],
        "only the last reward of each episode": [each[-1] for each in paid],
        "each episode's return discounted from its end, not its start": [
            np.polyval(each, gamma) for each in paid
        ],
        "each episode's return discounted once too often": [
            gamma * np.polyval(each[::-1], gamma) for each in paid
        ],
    }
    if not trace.run.returned:  # a script's env may well pay only at its end
        del wrong["only the last reward of each episode"]
    for name, log in logs:
        if "cum" not in name.lower():
            yield from ((name, what) for what, each in wrong.items() if np.allclose(log, each))
