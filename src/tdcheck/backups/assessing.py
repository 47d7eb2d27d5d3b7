"""Holds a student's learner to a method."""

from __future__ import annotations

from tdcheck.backups.probing import examining
from tdcheck.model.evidence import Evidence
from tdcheck.model.run import Subject


def examine(subject: Subject, method: str, seed: int) -> Evidence:
    return examining.examine(subject, algorithm=method, seed=seed, trusted=False)
