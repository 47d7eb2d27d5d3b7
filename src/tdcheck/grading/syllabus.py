"""What a task can be about: a tabular algorithm, or a function that computes targets."""

from __future__ import annotations

from typing import NamedTuple

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.methods import METHODS
from tdcheck.targets import catalogue


class Topic(NamedTuple):
    name: str
    summary: str
    checks: tuple[str, ...]
    variants: tuple[str, ...]
    is_estimator: bool = False


def _topics() -> list[Topic]:
    tabular = [
        Topic(a.name, f"{a.title} (Sutton & Barto, section {a.section})", a.checks, a.variants)
        for a in (ALGORITHMS | METHODS).values()
    ]
    return tabular + [
        Topic(name, trait, catalogue.CHECKS, tuple(catalogue.VARIANTS), is_estimator=True)
        for name, trait in catalogue.ESTIMATORS.items()
    ]


TOPICS = {topic.name: topic for topic in _topics()}
