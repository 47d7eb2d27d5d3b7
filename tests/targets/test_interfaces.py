"""Rollout functions go through the same commands, API and pytest items as learners."""

from pathlib import Path

import pytest

import tdcheck
from tdcheck.reference import targets
from tdcheck.targets.page import page

LEAK = "gamma * lam * live", "gamma * lam"


def test_a_file_is_checked_in_a_child(tmp_path, specimen):
    file = tmp_path / "ppo.py"
    file.write_text(specimen("gae", *LEAK) + specimen("dqn_targets"), encoding="utf-8")
    wrong, right = tdcheck.check_file(file, find_fix=False)
    assert (wrong.verdict, wrong.faults[0].id, wrong.line) == ("fail", "leaks-across-episodes", 8)
    assert (right.verdict, right.algorithm) == ("pass", "dqn-targets")
    held = tdcheck.check(f"{file}:dqn_targets", algorithm="gae", find_fix=False)
    assert held.faults[0].id == "other-algorithm"


def test_a_child_that_dies_is_no_verdict(tmp_path):
    file = tmp_path / "dies.py"
    file.write_text("import signal\ndef gae(rewards, values): signal.raise_signal(9)\n")
    report = tdcheck.check(file)
    assert report.verdict == "unchecked" and "signal" in report.cause


@tdcheck.parametrize_with_checks(targets.v_trace, algorithm="v-trace")
def test_each_check_is_a_pytest_item(check):
    check()


@pytest.mark.parametrize("name", ["td_targets", "n_step_returns", "gae", "double_dqn_targets"])
def test_the_reference_passes_in_this_process(name):
    assert tdcheck.check(getattr(targets, name), strict=True).algorithm == name.replace("_", "-")


def test_an_unknown_binding_is_an_error():
    with pytest.raises(ValueError, match="no parameter `tau`"):
        tdcheck.check(targets.gae, bind={"tau": "lam"})


def test_the_catalogue_page_is_current():
    docs = Path(__file__).parents[2] / "docs"
    assert (docs / "targets-catalogue.md").read_text(encoding="utf-8") == page()
