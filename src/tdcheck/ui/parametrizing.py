"""One pytest item for each check of each learner."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pytest

from tdcheck import api
from tdcheck.algorithms import ALGORITHMS, require_algorithm
from tdcheck.algorithms.methods import METHODS
from tdcheck.checks.catalogue import CHECKS
from tdcheck.model.report import Report
from tdcheck.targets.catalogue import CHECKS as TARGET_CHECKS
from tdcheck.ui import rendering

Reasons = Mapping[str, str]


class CheckWarning(UserWarning):
    """The learner's values are right here, and would be wrong elsewhere."""


@dataclass
class _Learner:
    """Judged when its first item runs, and only once, so collecting runs none of its code."""

    target: Any
    options: dict[str, Any]

    def configure(self, seed: int | None, strict: bool) -> None:
        self.options |= {"seed": seed} if seed is not None else {}
        self.options |= {"strict": True} if strict else {}

    @cached_property
    def report(self) -> Report:
        return api.check(self.target, **self.options)


@dataclass
class CheckItem:
    learner: _Learner
    id: str

    def __call__(self) -> None:
        """A learner that could not be checked fails: a skip would let it through CI unseen."""
        __tracebackhide__ = True
        report = self.learner.report
        status = report.checks.get(self.id, "inapplicable" if report.checks else "unchecked")
        if status == "fail":
            faults = [fault for fault in report.faults if fault.check == self.id]
            lines = [line for fault in faults for line in rendering.fault_lines(report, fault)]
            lines += [*rendering.fix_lines(report), rendering.reproduction(report)]
            pytest.fail(rendering.as_text(lines), pytrace=False)
        if status == "unchecked":
            pytest.fail(str(report), pytrace=False)
        for warning in report.warnings:
            if warning.check == self.id:
                warnings.warn(f"{report.target} {warning.message}", CheckWarning, stacklevel=2)
        if status != "pass":
            pytest.skip("another fault hides it" if status == "blocked" else "it does not apply")


def parametrize_with_checks(
    targets: Any,
    *,
    algorithm: str | None = None,
    expected_failures: Reasons | Callable[[Any], Reasons] | None = None,
    seed: int = 0,
    strict: bool = False,
    convergence: bool = False,
    thorough: bool = True,
    find_fix: bool = True,
    bind: Mapping[str, object] | None = None,
    allow_read: Sequence[api.Location] = (),
    trust: bool = False,
) -> pytest.MarkDecorator:
    """Decorate `def test(check): check()`, to run every check on a target or a list of them.

    `expected_failures` maps checks to reasons, or is a function from a target to such a mapping.
    Those checks must fail. The other arguments are those of `tdcheck.check`.
    """
    require_algorithm(algorithm)
    options: dict[str, Any] = {"algorithm": algorithm, "seed": seed, "strict": strict, "bind": bind}
    options |= {
        "allow_read": allow_read,
        "trust": trust,
        "thorough": thorough,
        "find_fix": find_fix,
    }
    described = (ALGORITHMS | METHODS).get(algorithm or "")
    checks = described.checks if described else TARGET_CHECKS
    checks = checks if algorithm else tuple(c for c in CHECKS if CHECKS[c].weight)
    items = []
    for target in targets if isinstance(targets, list | tuple) else [targets]:
        learner = _Learner(target, options | {"convergence": convergence})
        reasons = expected_failures(target) if callable(expected_failures) else expected_failures
        if unknown := set(reasons or ()) - set(CHECKS):
            raise ValueError(
                f"no check is named {unknown.pop()!r}; choose from {', '.join(CHECKS)}"
            )
        named = getattr(target, "func", target)  # a partial has no name of its own
        name = getattr(named, "__name__", None) or (
            target if isinstance(target, str) else type(target).__name__
        )
        for check in (*checks, *["convergence"] * convergence):
            marks = [pytest.mark.tdcheck(learner=learner, check=check)]
            if reasons and check in reasons:
                marks.append(pytest.mark.xfail(reason=reasons[check], strict=True))
            items.append(pytest.param(CheckItem(learner, check), id=f"{name}-{check}", marks=marks))
    if not items:
        raise ValueError("parametrize_with_checks needs at least one target")
    return pytest.mark.parametrize("check", items)
