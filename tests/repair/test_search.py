"""A fix is the edit that undoes the slip, and its line is the fault's."""

import json

import pytest
from msgspec.structs import replace

import tdcheck
from tdcheck.model.report import Finding, Report
from tdcheck.repair import apply, find_fix
from tdcheck.repair.edits.crashes import commented_out


@pytest.mark.parametrize(
    ("texts", "line"),
    [
        (("gamma * ahead", "ahead"), 20),
        (("np.max(Q[s2])", "np.max(Q[s])"), 19),
        (("0.0 if ended else", "0.0 if ended or cut else"), 19),
        (("< epsilon", "> epsilon"), 6),
        (("len(row))", "len(row) - 1)"), 7),
        (("+= alpha", "= alpha", "np.max(", "np.min("), 19),
    ],
)
def test_the_fix_undoes_the_slip(learner, mended, tmp_path, texts, line):
    report = mended(learner(*texts))
    assert report.faults[0].line == line
    assert report.faults[0].source == learner(*texts).splitlines()[line - 1].strip()
    assert (tmp_path / "learner.py").read_text(encoding="utf-8") == learner(*texts)
    apply(report.fix)
    assert (tmp_path / "learner.py").read_text(encoding="utf-8") == learner()


def test_a_maximum_over_listed_entries_gets_their_row(tmp_path):
    (file := tmp_path / "corridor.py").write_text("""
import random

Q = [[0.0] * 3 for _ in range(6)]
for _ in range(200):
    s = 0
    while s < 5:
        a = random.randrange(3)
        t = max(0, s + a - 1)
        Q[s][a] += 0.5 * (-1 + 0.9 * max(Q[t][0], Q[t][1]) - Q[s][a])
        s = t
""")
    (report,) = tdcheck.check_file(file)
    assert [fault.id for fault in report.faults] == ["max-omits-action"]
    assert "max(Q[t])" in report.fix[0].new[0]


def test_a_helper_is_given_the_flag_that_it_lacks(learner, mended):
    helper = "def update(Q, s, a, r, s2, alpha, gamma):\n"
    helper += "    Q[s, a] += alpha * (r + gamma * Q[s2].max() - Q[s, a])\n\n\n"
    report = mended(
        learner(
            *(
                "Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])",
                "update(Q, s, a, r, s2, alpha, gamma)",
            ),
            *("def learn", helper + "def learn", "np.zeros", "np.ones"),
        )
    )
    assert [(fault.id, fault.line) for fault in report.faults] == [("terminal-value-not-zero", 12)]
    assert "+            update(Q, s, a, r, s2, alpha, gamma, terminated=ended)" in report.diff


def test_with_no_fix_no_line_is_blamed_and_those_that_feed_the_value_are_marked(learner, mended):
    report = mended(learner("r + gamma * ahead", "r"))
    assert (report.fix, report.diff) == ((), ())
    (fault,) = report.faults
    assert fault.source == ""
    assert [row.split()[1] for row in fault.listing if row.startswith(">")] == ["18", "20"]


def test_an_edit_whose_own_line_raises_is_no_fix(learner, tmp_path):
    (path := tmp_path / "learner.py").write_text(learner("np.max(", "np.min("), encoding="utf-8")

    def passing(raises):
        def recheck(copy, seed, diagnose):
            line = copy.read_text(encoding="utf-8").splitlines()[18].strip()
            if "np.min(" in line:
                return failing(copy)
            report = Report(target="learn", algorithm="q-learning", verdict="pass")
            return replace(report, raised_at=line if raises else "return Q")

        return find_fix(failing(path), path, recheck)

    assert passing(raises=False).fix
    assert not passing(raises=True).fix


def failing(path):
    fault = Finding(id="min-for-max", message="", check="update", file=str(path), line=20)
    return Report(target="learn", algorithm="q-learning", verdict="fail", faults=(fault,))


@pytest.mark.parametrize(
    "changes",
    [{"algorithm": "sarsa"}, {"warnings": (Finding(id="own-rewards", message=""),)}],
    ids=str,
)
def test_an_edit_that_passes_as_something_else_is_no_fix(learner, tmp_path, changes):
    path = tmp_path / "learner.py"
    path.write_text(learner("np.max(", "np.min("), encoding="utf-8")
    passing = Report(target="learn", algorithm="q-learning", verdict="pass")

    def recheck(**changes):
        return lambda copy, *_: (
            failing(copy) if b"np.min(" in copy.read_bytes() else replace(passing, **changes)
        )

    assert find_fix(failing(path), path, recheck()).fix
    assert find_fix(replace(failing(path), algorithm=None), path, recheck()).fix
    assert not find_fix(failing(path), path, recheck(**changes)).fix
    assert not find_fix(failing(path), path, lambda *_: passing).fix  # nor if no edit was needed


def test_only_the_projects_own_public_files_are_copied_or_edited(learner, tmp_path):
    project, outside = tmp_path / "project", tmp_path / "outside.py"
    for name in ("code/learner.py", "maps/lake.txt", ".env", ".git/config"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(learner("np.max(", "np.min("), encoding="utf-8")
    outside.write_text("lowest = min(1, 2)\n" * 30)
    seen = set()

    def recheck(copy, seed, diagnose):
        root = copy.parents[1]
        seen.update(f.relative_to(root).as_posix() for f in root.rglob("*") if f.is_file())
        is_mended = b"np.min(" not in copy.read_bytes()
        return replace(failing(copy), verdict="pass", faults=()) if is_mended else failing(copy)

    report = find_fix(failing(outside), project / "code/learner.py", recheck)
    assert seen == {"code/learner.py", "maps/lake.txt"}
    assert {edit.file for edit in report.fix} == {str(project / "code/learner.py")}


def test_the_fault_of_a_notebook_may_lie_in_a_file_that_it_imports(learner, tmp_path):
    helper, rest = learner("argmax", "argmin").split("def learn")
    (tmp_path / "policies.py").write_text(helper, encoding="utf-8")
    sources = [
        "%matplotlib inline\nimport numpy as np\nfrom policies import choose",
        "def learn" + rest.replace("gamma * ahead", "ahead"),
    ]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": s} for s in sources]
    (tmp_path / "work.ipynb").write_text(json.dumps({"cells": cells, "nbformat": 4}))
    (report,) = tdcheck.check_file(tmp_path / "work.ipynb", "learn")
    places = {fault.id: (fault.file, fault.line) for fault in report.faults}
    assert places == {
        "gamma-missing": (str(tmp_path / "work.ipynb"), 13),
        "worst-action": (str(tmp_path / "policies.py"), 8),
    }
    assert len(apply(report.fix)) == 2
    assert all(tdcheck.check_file(tmp_path / "work.ipynb", "learn"))


def test_a_line_that_is_no_python_is_commented_out(learner, tmp_path):
    path = tmp_path / "learner.py"
    path.write_text("// Q-learning\n" + learner(), encoding="utf-8")
    (report,) = tdcheck.check_file(path)
    assert [(edit.line, edit.new) for edit in report.fix] == [(1, ("# // Q-learning",))]


@pytest.mark.parametrize(
    ("line", "is_dropped"),
    [("Exercise 3", True), ("    Return total", False), ("Values np.zeros(4)", False)],
)
def test_prose_is_commented_out_but_a_mistyped_statement_is_not(line, is_dropped):
    assert bool(commented_out("learner.py", [line], 1)) == is_dropped


def test_an_edit_that_ends_one_fault_of_two_shows_its_line(learner, mended):
    report = mended(learner("np.max(", "np.min(", "random.randrange(len(row))", "len(row) // 2"))
    (fault,) = (each for each in report.faults if each.id == "min-for-max")
    assert (report.fix, fault.line, fault.listing) == ((), 19, ())


def test_a_fault_that_shows_once_another_is_mended_is_reported_too(learner, mended):
    report = mended(learner("import random\n", "", "gamma * ahead", "ahead"))
    assert [fault.id for fault in report.faults] == ["crash", "gamma-missing"]


def test_a_file_that_only_needs_to_load_gets_a_fix_that_says_what_was_not_seen(tmp_path):
    path = tmp_path / "notes.py"
    path.write_text("Answer to 2 (b)\nsteps = 3\n", encoding="utf-8")
    fault = Finding(id="crash", message="does not load", check="update", file=str(path), line=1)
    before = Report(target="notes", algorithm=None, verdict="fail", faults=(fault,))
    after = Report(target="notes", algorithm=None, verdict="unchecked")
    report = find_fix(before, path, lambda *trial: after if b"#" in trial[0].read_bytes() else None)
    assert [edit.new for edit in report.fix] == [("# Answer to 2 (b)",)]
    assert report.unseen_by_fix == "its update"


RISING = """
import random
import gymnasium as gym
import numpy as np

env = gym.make("FrozenLake-v1")
Q, alpha, gamma, epsilon, episodes = np.zeros((16, 4)), 0.8, 0.95, 1.0, 2000
for episode in range(episodes):
    s, _ = env.reset()
    for _ in range(99):
        if random.random() > epsilon:
            a = np.argmax(Q[s])
        else:
            a = env.action_space.sample()
        t, r, done, _, _ = env.step(a)
        Q[s, a] += alpha * (r - done * (r == 0) + gamma * np.max(Q[t]) * (not done) - Q[s, a])
        s = t
        if done:
            break
    epsilon = np.sqrt(epsilon / np.exp(-0.005 * episode))
"""


def test_a_rising_epsilon_is_not_mended_by_never_exploring(tmp_path):
    (file := tmp_path / "lake.py").write_text(RISING, encoding="utf-8")
    (report,) = tdcheck.check_file(file)
    assert ([fault.check for fault in report.faults], report.fix) == (["exploration"], ())
