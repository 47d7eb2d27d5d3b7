"""Thousands of independent runs of a reference learner, with the oracle's answer beside them."""

from importlib.util import find_spec

if _absent := [name for name in ("numba", "matplotlib") if not find_spec(name)]:
    raise ModuleNotFoundError(
        f'experiments need {" and ".join(_absent)}: pip install "tdcheck[experiments]"',
        name=_absent[0],
    )

from tdcheck.experiments.results import Curve, Estimate, Experiment
from tdcheck.experiments.runner import run

__all__ = ["Curve", "Estimate", "Experiment", "run"]
