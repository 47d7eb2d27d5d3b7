"""Thousands of independent runs of a reference learner, with the oracle's answer beside them."""

from tdcheck.experiments.results import Curve, Estimate, Experiment
from tdcheck.experiments.runner import run

__all__ = ["Curve", "Estimate", "Experiment", "run"]
