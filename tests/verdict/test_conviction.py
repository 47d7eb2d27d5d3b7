"""A guess may acquit, never convict."""

import ast
from pathlib import Path

import pytest

import tdcheck
from tdcheck.model.evidence import Evidence, Observation
from tdcheck.model.report import Finding
from tdcheck.model.warrant import CALL, TABLE, Reading, Warrant
from tdcheck.verdict.conviction import convict, unloaded

FINDING = Finding(id="x", message="adds 1", check="update", evidence=("Q is 2, but should be 1",))
SEEN = {"update": "pass", "terminal": "pass"}


def report(*observations, reading=None, checks=SEEN, strict=False, **fields):
    reading = reading or Reading()
    evidence = Evidence(observations=observations, reading=reading, checks=checks, **fields)
    return convict(evidence, target="f", strict=strict)


@pytest.mark.parametrize(
    ("source", "convicting"),
    [
        ("stated", {"named", "local", "mismatch", "crash"}),
        ("observed", {"named", "local", "crash"}),
        ("measured", {"named"}),
        ("guessed", set()),
    ],
)
@pytest.mark.parametrize("kind", ["named", "local", "mismatch", "crash"])
def test_each_warrant_convicts_of_only_some_kinds_of_fault(source, convicting, kind):
    found = report(Observation(FINDING, kind), reading=Reading(otherwise=Warrant(source)))
    expected = "fail" if kind in convicting else "unchecked"
    assert (found.verdict, found.checks["update"]) == (expected, expected)


def test_one_guess_is_enough_to_leave_it_unchecked_with_what_was_seen_and_what_to_supply():
    guess = Warrant("guessed", "`y` is its gamma", "Say so: --bind y=gamma")
    reading = Reading({"gamma": guess}, Warrant("stated"))
    found = report(Observation(FINDING, "named", (CALL, "gamma")), reading=reading)
    assert (found.verdict, found.faults) == ("unchecked", ())
    assert "adds 1" in found.cause and guess.assumed in found.cause
    assert FINDING.evidence[0] in found.remedy and guess.remedy in found.remedy
    assert report(Observation(FINDING, "named", (CALL, TABLE)), reading=reading).verdict == "fail"


def test_raising_a_part_never_weakens_it():
    reading = Reading({CALL: Warrant("stated")}).raised("measured", CALL, TABLE)
    assert [reading.warrant(part).source for part in (CALL, TABLE)] == ["stated", "measured"]


@pytest.mark.parametrize(
    "checks", [{}, SEEN | {"update": "blocked"}, SEEN | {"terminal": "unchecked"}]
)
def test_a_pass_needs_the_update_and_the_ends_of_episodes_to_have_been_seen(checks):
    assert report().verdict == "pass"
    assert report(checks=checks).verdict == "unchecked"


def test_strict_makes_faults_of_warnings():
    assert report(warnings=(FINDING,)).verdict == "pass"
    assert report(warnings=(FINDING,), strict=True).faults == (FINDING,)


@pytest.mark.parametrize(("own_fault", "verdict"), [(True, "fail"), (False, "unchecked")])
def test_a_file_that_does_not_load_fails_only_by_its_own_fault(own_fault, verdict):
    assert convict(unloaded("no", own_fault=own_fault), target="f").verdict == verdict


def makes_a_fail(node):
    """Builds a report, or gives something a verdict or outcome, other than `unchecked`."""
    if not isinstance(node, ast.Call):
        return False
    given = {k.arg: k.value for k in node.keywords if k.arg in ("verdict", "outcome")}
    written = {n.value for v in given.values() for n in ast.walk(v) if isinstance(n, ast.Constant)}
    is_report = ast.unparse(node.func).rpartition(".")[2] == "Report"
    return "fail" in written or (is_report and written != {"unchecked"})


def test_only_one_module_makes_a_fail():
    package = Path(tdcheck.__file__).parent
    making = [
        file.relative_to(package).as_posix()
        for file in package.rglob("*.py")
        if any(map(makes_a_fail, ast.walk(ast.parse(file.read_bytes()))))
    ]
    assert making == ["verdict/conviction.py"]
