"""`[tool.tdcheck]` in pyproject.toml."""

import pytest

ACCEPTED = """
[tool.tdcheck.targets."rl/td.py:q_learning".accept]
gamma-missing = "undiscounted on purpose"
no-reset = "mended long ago"

[tool.tdcheck.targets."old/".accept]
unchecked = "Python 2"
"""


def test_an_accepted_finding_is_shown_and_does_not_fail(project, command, wrong, monkeypatch):
    root = project({"pyproject.toml": ACCEPTED, "rl/td.py": wrong, "old/a.py": "print 'x'"})
    done = command(".")
    assert done.exit_code == 0
    assert "gamma-missing: undiscounted on purpose" in done.stdout
    assert "not found: no-reset in rl/td.py:q_learning" in done.stdout
    assert "2 accepted in 2 files" in done.stdout
    assert command(".", "--isolated").exit_code == 1
    project({"rl/td.py": wrong + wrong.replace("q_learning", "q_learning_2")})
    monkeypatch.chdir(root / "rl")
    assert command("td.py").exit_code == 1


def test_a_learner_can_be_held_to_an_algorithm_and_flags_prevail(project, outcome, right):
    settings = "[tool.tdcheck]\nseed = 4\ntargets = { 'td.py:second' = { as = 'sarsa' } }"
    project({"pyproject.toml": settings, "td.py": right + right.replace("q_learning", "second")})
    results = outcome(".")["results"]
    assert [(r["verdict"], r["seed"]) for r in results] == [("pass", 4), ("fail", 4)]
    (result,) = outcome("td.py:second", "--as", "q-learning", "--seed", "0")["results"]
    assert (result["verdict"], result["seed"]) == ("pass", 0)


@pytest.mark.parametrize(
    ("line", "words"),
    [("trust = true", "`trust`"), ("exclude = 'a'", "tool.tdcheck.exclude"), ("seed =", "line")],
)
def test_a_bad_setting_is_named(project, command, line, words):
    project({"pyproject.toml": f"\ufeff[tool.tdcheck]\r\n{line}\r\n", "a.py": ""})
    done = command(".")
    assert done.exit_code == 2
    assert words in done.stderr


def test_only_fix_changes_files_and_it_spares_what_was_accepted(project, command, wrong):
    root = project({"pyproject.toml": ACCEPTED, "rl/td.py": wrong, "mine.py": wrong})
    assert "+++" in command("mine.py", "--find-fix").stdout
    assert (root / "mine.py").read_text() == wrong
    done = command(".", "--fix")
    assert (done.exit_code, done.stderr.splitlines()[-1]) == (1, "Fixed mine.py")
    assert (root / "rl/td.py").read_text() == wrong
    assert command(".").exit_code == 0
