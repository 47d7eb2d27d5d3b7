"""Finds the learners in a file, and leaves its helpers out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tdcheck.adapters.code import Code, plain, tree_of
from tdcheck.adapters.shapes import shapes_of
from tdcheck.adapters.subjects import Learner
from tdcheck.adapters.syntax import steps, updates
from tdcheck.loading import Source
from tdcheck.waist import Subject


def subject_for(obj: Any, overrides: Mapping[str, object] | None = None) -> Subject:
    name = getattr(plain(obj), "__name__", type(obj).__name__)
    return Learner(name, shapes_of(obj, overrides or {}, None))


def discover(
    source: Source, name: str | None = None, overrides: Mapping[str, object] | None = None
) -> list[Subject]:
    found: list[Subject] = []
    for key in [name] if name else source.definitions:
        target = source.namespace[key]
        tree, syntax = tree_of(target), Code([target]).syntax
        if name or (tree and syntax.does(tree, steps) and syntax.does(tree, updates)):
            found.append(Learner(key, shapes_of(target, overrides or {}, source)))
    return found
