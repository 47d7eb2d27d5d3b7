"""scikit-learn's usual ways to make features, in NumPy, for a machine that lacks it."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any, Self

import numpy as np

from tdcheck.load.placeholders import Missing, overlay


class _Transformer:
    def fit(self, examples: Any, y: object = None) -> Self:
        self._learn(np.atleast_2d(np.asarray(examples, float)))
        return self

    def fit_transform(self, examples: Any, y: object = None) -> Any:
        return self.fit(examples).transform(examples)

    def transform(self, rows: Any) -> Any:
        return self._apply(np.atleast_2d(np.asarray(rows, float)))

    def _learn(self, examples: Any) -> None:
        raise NotImplementedError

    def _apply(self, rows: Any) -> Any:
        raise NotImplementedError


class StandardScaler(_Transformer):
    def _learn(self, examples: Any) -> None:
        spread = examples.std(0)
        self.mean_, self.scale_ = examples.mean(0), np.where(spread, spread, 1.0)

    def _apply(self, rows: Any) -> Any:
        return (rows - self.mean_) / self.scale_


class RBFSampler(_Transformer):
    def __init__(self, gamma: float = 1.0, n_components: int = 100, random_state: Any = None):
        self.gamma, self.n_components, self.random_state = gamma, n_components, random_state

    def _learn(self, examples: Any) -> None:
        seed, count = self.random_state, self.n_components
        draws: Any = np.random.RandomState(seed) if isinstance(seed, int) else seed or np.random
        self.random_weights_ = draws.normal(0, np.sqrt(2 * self.gamma), (examples.shape[1], count))
        self.random_offset_ = draws.uniform(0, 2 * np.pi, count)

    def _apply(self, rows: Any) -> Any:
        angles = rows @ self.random_weights_ + self.random_offset_
        return np.cos(angles) * np.sqrt(2 / self.n_components)


class FeatureUnion(_Transformer):
    def __init__(self, transformer_list: Sequence[tuple[str, Any]], **unused: object) -> None:
        self.transformer_list = transformer_list

    def _learn(self, examples: Any) -> None:
        for _, part in self.transformer_list:
            part.fit(examples)

    def _apply(self, rows: Any) -> Any:
        return np.hstack([part.transform(rows) for _, part in self.transformer_list])


_PARTS = {
    "preprocessing": StandardScaler,
    "kernel_approximation": RBFSampler,
    "pipeline": FeatureUnion,
}


def sklearn_module(name: str) -> ModuleType | None:
    """None for a part of it that makes no features."""
    if name == "sklearn":
        parts = {part: sklearn_module(f"sklearn.{part}") for part in _PARTS}
        return overlay(name, Missing(name).__getattr__, **parts)
    kind = _PARTS.get(name.removeprefix("sklearn."))
    return overlay(name, Missing(name).__getattr__, **{kind.__name__: kind}) if kind else None
