"""Decides which shapes a function, class or object may have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tdcheck.adapters.loops import LoopFunction
from tdcheck.adapters.rig import Shape
from tdcheck.loading import Source


def shapes_of(target: Any, overrides: Mapping[str, object], source: Source | None) -> list[Shape]:
    return [LoopFunction(target, overrides, source)]
