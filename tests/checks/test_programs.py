"""Representatives of the benchmark's correct programs and of its named faults, on one seed.

In benchmarks/accuracy/, false_alarms.py runs all the programs, and named_faults.py all the faults.
"""

import importlib.util
import sys
from pathlib import Path

import pytest

import tdcheck
from tdcheck.algorithms import ALGORITHMS
from tdcheck.isolation import open_subjects
from tdcheck.verdict.judging import judge

ROOT = Path(__file__).parents[2]
spec = importlib.util.spec_from_file_location("corpus", ROOT / "benchmarks/accuracy/corpus.py")
corpus = sys.modules["corpus"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(corpus)
PROGRAMS = corpus.programs()
FAULTS = corpus.faults()


def first_of_each(cases, kind):
    firsts = {}
    for name, case in cases.items():
        firsts.setdefault(kind(case), name)
    return list(firsts.values())


RIGHT = first_of_each(
    PROGRAMS, lambda program: (program.algorithm, (program.target or "")[:1].isupper())
)
# test_fault_names.py names every fault, but in plain code with no schedule or hard-coded number.
WRONG = [
    *first_of_each(FAULTS, lambda fault: fault.algorithm),
    *("discount-missing-behind-schedules", "expectation-epsilon-undivided-hard-coded"),
    *("sarsa-with-max-hard-coded", "terminal-update-without-old-value-in-agent"),
    *("action-for-stale-state-behind-schedules", "last-action-never-explored-hard-coded"),
    *("action-zero-is-false-in-target", "truncation-as-termination-in-n-step"),
    *("alpha-rises", "epsilon-rises", "epsilon-ignored", "gamma-ignored", "n-ignored"),
]


def test_every_fault_of_the_benchmark_still_changes_its_program():
    assert all(fault.source != fault.program.source for fault in FAULTS.values())


@pytest.mark.parametrize("name", RIGHT)
def test_a_correct_program_passes_as_what_it_is(name):
    program = PROGRAMS[name]
    (report,) = tdcheck.check_file(program.path, program.target, seed=1, find_fix=False)
    assert (report.verdict, report.algorithm) == ("pass", program.algorithm), report
    assert len(report.warnings) == len(program.warnings), report
    assert set(report.variants) <= set(ALGORITHMS[program.algorithm].variants)


@pytest.mark.parametrize(("name", "seed"), [("off_policy_control_soft", 22), ("q_own_env", 91)])
def test_a_long_search_or_unusual_first_actions_are_no_fault(name, seed):
    assert all(tdcheck.check_file(PROGRAMS[name].path, PROGRAMS[name].target, seed=seed))


@pytest.mark.parametrize("name", WRONG)
def test_a_known_fault_fails_under_its_name(name, tmp_path):
    fault = FAULTS[name]
    path = tmp_path / fault.program.path.name
    path.write_text(fault.source, encoding="utf-8")
    with open_subjects(str(path), fault.program.target) as (subject,):
        contract = subject.profile().contract
        report = judge(subject, target="", algorithm=fault.algorithm, seed=1, contract=contract)
    assert report.verdict == "fail", report
    if not fault.unnamed:
        assert fault.expect in [found.id for found in report.faults], report


def test_the_reference_passes_every_check():
    names = ("td", "n_step", "monte_carlo", "off_policy", "batch")
    files = [ROOT / "reference" / f"{name}.py" for name in names]
    reports = [r for file in files for r in tdcheck.check_file(file, strict=True, find_fix=False)]
    assert [report for report in reports if not report] == []
    planners = {"policy-evaluation", "value-iteration", "policy-iteration"}
    assert {report.algorithm for report in reports} - {"n-step-expected-sarsa"} == set(
        ALGORITHMS
    ) - planners


@pytest.mark.parametrize(
    ("module", "name"), [("bandits", "epsilon_greedy_bandit"), ("linear", "lstd")]
)
def test_a_reference_that_driving_has_no_rule_for_does_not_fail(module, name):
    reports = tdcheck.check_file(ROOT / "reference" / f"{module}.py", name, find_fix=False)
    assert reports and "fail" not in {report.verdict for report in reports}
