"""A folder is checked file by file, and cannot pass while a learner in it is unexamined."""

from pathlib import Path

import pytest

import tdcheck


def verdicts(*target):
    return [(Path(r.target).as_posix(), r.verdict) for r in tdcheck.check_file(*target)]


def test_files_of_one_name_are_each_checked_once(project, right, wrong):
    user = "from a.hw import q_learning\n"
    project({"a/hw.py": right, "b/hw.py": wrong, "c/hw.py": right, "main.py": user})
    assert verdicts(".") == [
        ("a/hw.py:q_learning", "pass"),
        ("b/hw.py:q_learning", "fail"),
        ("c/hw.py:q_learning", "pass"),
    ]


def test_every_file_that_cannot_be_read_is_reported(project, right):
    half = "def plot(): pass\n" + right.replace("q_learning", "go").replace("done:", "done")
    root = project({"good.py": right, "half.py": half, "n.ipynb": "{", "old.py": "print 'x'"})
    (root / "gone.py").symlink_to("nowhere.py")
    assert verdicts(".") == [
        ("gone.py", "unchecked"),
        ("good.py:q_learning", "pass"),
        ("half.py", "unchecked"),
        ("n.ipynb", "unchecked"),
        ("old.py", "unchecked"),
    ]


def test_a_neighbour_cannot_change_a_verdict(project, right):
    meddler = "import numpy.random\nnumpy.random.rand = lambda: 1.0\n"
    project({"a_meddler.py": meddler, "learner.py": right})
    assert verdicts(".") == [("learner.py:q_learning", "pass")]


def test_a_name_is_found_in_the_file_that_defines_it(project, right):
    project({"rl/__init__.py": "from .td import q_learning\n", "rl/td.py": right})
    assert verdicts("rl", "q_learning") == [("rl/td.py:q_learning", "pass")]
    assert verdicts("rl.td") == [("rl.td:q_learning", "pass")]
    with pytest.raises(LookupError, match="sarsa"):
        verdicts("rl", "sarsa")
