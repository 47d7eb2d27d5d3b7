"""Decide whether tabular reinforcement-learning code is right, and name the bug.

Everything is imported on first use, because pytest loads this package in every project.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tdcheck.api import check, check_file
    from tdcheck.drive import adapter
    from tdcheck.grading.self_check import marks
    from tdcheck.model.report import Report
    from tdcheck.table_audit import audit_table
    from tdcheck.ui.parametrizing import parametrize_with_checks

__all__ = [
    "Report",
    "adapter",
    "audit_table",
    "check",
    "check_file",
    "marks",
    "parametrize_with_checks",
]

_HOMES = {
    "Report": "model.report",
    "adapter": "drive",
    "audit_table": "table_audit",
    "check": "api",
    "check_file": "api",
    "marks": "grading.self_check",
    "parametrize_with_checks": "ui.parametrizing",
}
_PACKAGES = ("experiments", "oracles", "reference", "strategies")


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"tdcheck.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"tdcheck.{name}")
    raise AttributeError(f"module 'tdcheck' has no attribute {name!r}")
