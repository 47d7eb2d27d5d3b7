"""However its author starts a program, so does tdcheck."""

import ast
import json
from pathlib import Path

import pytest

import tdcheck
from tdcheck.load import python2
from tdcheck.observe import entries

LEARNER = """
import random

Q = {s: [0.0, 0.0] for s in range(5)}

def train(episodes):
    for _ in range(episodes):
        s = 0
        while s < 4:
            a = random.randrange(2)
            t = max(0, s + 2 * a - 1)
            Q[s][a] += 0.5 * ((t == 4) + 0.9 * max(Q[t]) - Q[s][a])
            s = t
"""
UNGUESSABLE = LEARNER.replace("episodes", "*turns")  # only its author's call trains it
PASSES = [("q-learning", "pass")]


@pytest.mark.parametrize(
    "start",
    [
        "train(10**9)",
        "import simulator_we_lack as sim\nsim.Window().show()\ntrain(20)",
        "import matplotlib.pyplot as plt\nplt.plot(1 / 0)\ntrain(20)",
        "import sys\ntrain(int(sys.argv[1]))",
        "import sys\nmaze, episodes = sys.argv[1:]\ntrain(int(episodes))",
        "if input('train or play? ').lower() == 'train':\n    train(20)",
        "import tkinter\nroot = tkinter.Tk()\nroot.after(10, train, 20)\nroot.mainloop()",
        "print 'training'\nfor _ in xrange(121 / 2):\n    train(1)",
        "def run(episodes=20):\n    for _ in range(episodes):\n        train(1)",
    ],
    ids=["endless", "absent", "plot", "argv", "words", "menu", "window", "python-2", "defaults"],
)
def test_it_starts(watch, start):
    assert watch(LEARNER + start) == PASSES


def test_a_file_that_imports_it_starts_it(watch):
    siblings = {"course": "from learner import train", "main": "import course\ncourse.train(20)"}
    assert watch(UNGUESSABLE, **siblings) == PASSES


@pytest.mark.parametrize(
    ("code", "is_old"),
    [
        ("if Q.has_key(s): pass", True),
        ("if state.has_key: pass", False),
        ('def show(Q) -> None:\n    """\n    print the table\n    """', False),
    ],
)
def test_words_of_python_2_are_no_sign_of_it(tmp_path, code, is_old):
    (file := tmp_path / "learner.py").write_text(code, encoding="utf-8")
    assert python2.has_signs(file) == is_old


def test_a_file_that_names_it_to_a_loader_starts_it(watch):
    glue = "from importlib import import_module\ndef load(name): return import_module(name)"
    main = "import glue\nglue.load('learner').train(20)"
    assert watch(UNGUESSABLE, glue=glue, main=main) == PASSES


SUBCOMMANDS = """
import argparse

parser = argparse.ArgumentParser()
methods = parser.add_subparsers(dest="method", required=True)
methods.add_parser("plan")
steps = methods.add_parser("learner").add_subparsers(dest="step")
steps.add_parser("show")
steps.add_parser("train").add_argument("--episodes", type=int, default=20)
train(parser.parse_args().episodes)
"""


def test_it_gets_the_subcommands_that_lead_to_training(watch):
    assert watch(UNGUESSABLE + SUBCOMMANDS) == PASSES


OPTIONS = """
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--mode", default="play", choices=["play", "train"])
parser.add_argument("--agent", default="other", choices=["other", "deep_learner", "learner"])
given = parser.parse_args()
{("train", "learner"): train}.get((given.mode, given.agent), print)(20)
"""
OPTIONAL = """
import sys

try:
    Q = eval(open(sys.argv[1] + "/saved").read())
except OSError:
    sys.exit()
except IndexError:
    pass
train(20)
"""
SCROLLED = "import tkinter\ntkinter.Canvas().yview or 0\n"
FORWARDED = "import gym\ngym.make('Taxi-v3').__getattribute__('action_space')\n"
SAMPLED = "import gym\nassert type(gym.spaces.Discrete(2).sample()) is int\n"


@pytest.mark.parametrize("start", [OPTIONS, OPTIONAL], ids=["options", "optional"])
def test_it_gets_the_arguments_that_lead_to_its_learner_and_no_others(accounts, start):
    (account,) = accounts(UNGUESSABLE + start)
    assert (account.algorithm, account.doubts) == ("q-learning", {})


@pytest.mark.parametrize("line", [SCROLLED, SAMPLED, FORWARDED], ids=["canvas", "sample", "spaces"])
def test_a_library_is_as_its_author_had_it(watch, line):
    within = "".join(f"        {each}\n" for each in line.splitlines())
    code = UNGUESSABLE.replace("        s = 0", f"{within}        s = 0")
    assert watch(code + "train(20)") == PASSES


def test_the_script_that_builds_its_class_comes_before_those_for_others(tmp_path):
    files = {
        "learner": LEARNER.replace("def train(", "class Agent:\n def train(self, "),
        "kinds": "from learner import Agent\ndef ours(): return Agent()\ndef theirs(): return 0",
        "another": "import kinds\nkinds.theirs().train(20)",
        "main": "import kinds\nkinds.ours().train(20)",
    }
    for stem, code in files.items():
        (tmp_path / f"{stem}.py").write_text(code, encoding="utf-8")
    started = [Path(entry.file).stem for entry in entries.starts(tmp_path / "learner.py")]
    assert started[:3] == ["learner", "main", "another"]


@pytest.mark.parametrize(("name", "count"), [("train", 1), ("another", 2)])
def test_an_unfilled_cell_is_no_doubt_once_its_solution_follows(tmp_path, name, count):
    sources = (f"def {name}():\n    Q[0][0] = 0\n    Q[0][1] =", LEARNER, "train(20)")
    cells = [{"cell_type": "code", "source": source} for source in sources]
    (file := tmp_path / "learner.ipynb").write_text(json.dumps({"cells": cells}), encoding="utf-8")
    assert [each.verdict for each in tdcheck.check_file(file)] == ["pass", "unchecked"][:count]


def test_leaving_a_cell_does_not_end_a_notebook(watch):
    sources = ("raise SystemExit", UNGUESSABLE, "train(20)")
    cells = [{"cell_type": "code", "source": source} for source in sources]
    assert watch(json.dumps({"cells": cells}), name="learner.ipynb") == PASSES


def test_a_file_that_only_shares_its_words_does_not(watch):
    uncallable = LEARNER.replace("(episodes):", "(episodes, whim):", 1).replace(
        "range(episodes)", "range(len(whim))"
    )
    assert watch(uncallable, other="import random as learner\nprint(learner.random())") == []


OLD_API = """
import {} as gym, numpy as np

env, Q = gym.make("CliffWalking-v0"), np.zeros((48, 4))
for _ in range(50):
    s, over = env.reset(), False
    while not over:
        a = np.argmax(Q[s]) if np.random.rand() > 0.1 else env.action_space.sample()
        t, r, over, _ = env.step(a)
        Q[s, a] += 0.5 * (r + 0.9 * Q[t].max() - Q[s, a])
        s = t
"""


@pytest.mark.parametrize(("package", "expected"), [("gym", "pass"), ("gymnasium", "crash")])
def test_old_gyms_api_belongs_to_old_gym(watch, package, expected):
    assert watch(OLD_API.format(package)) == [("q-learning", expected)]


def test_the_observer_imports_no_list_of_names():
    imported = {
        getattr(node, "module", None) or node.names[0].name
        for file in (Path(tdcheck.__file__).parent / "observe").glob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    guessing = ("drive", "algorithms", "interpret", "targets", "repository.overlooked")
    assert "tdcheck.model.own_run" in imported
    assert [n for n in imported if n.startswith(tuple(f"tdcheck.{g}" for g in guessing))] == []


@pytest.mark.parametrize(
    ("edit", "start", "verdict"),
    [
        (("max(0, s +", "max(0, here +"), "train(20)", "fail"),
        (("0.9 * max", "discount * max"), "", "fail"),  # no caller, and no input could avoid it
        (("0.9 * max", "discount * max"), "from settings import *", "unchecked"),
        (("max(0, s +", "random.gone(0, s +"), "train(20)", "unchecked"),  # another version?
        (("", ""), "train(20)\nprint(total)", "pass"),
        (("max(Q[t])", "Q[t]"), "import numpy\nQ = numpy.zeros((5, 2))\ntrain(20)", "fail"),
    ],
)
def test_only_a_learners_own_crash_convicts(tmp_path, edit, start, verdict):
    code = (
        LEARNER.replace(*edit)
        .replace("(t == 4)", "reward")
        .replace("    Q[s][a] +=", "    reward = t == 4; Q[s][a] +=")
    )
    (tmp_path / "learner.py").write_text(code + start, encoding="utf-8")
    reports = tdcheck.check_file(tmp_path / "learner.py", find_fix=False)
    assert [report.verdict for report in reports] == [verdict]


@pytest.mark.parametrize("trust", [False, True])
def test_data_next_door_is_opened_only_when_confined(tmp_path, trust):
    for name, text in {
        "own/learner.py": f"{LEARNER}train(int(open('C:/me/n.txt').read()))",
        "other/n.txt": "20",
        ".git/HEAD": "",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (report,) = tdcheck.check_file(tmp_path / "own/learner.py", trust=trust, find_fix=False)
    assert ("watched as `learner.py` ran" in str(report.reading)) is not trust


def test_no_version_of_gym_has_a_new_reset_and_an_old_step(tmp_path):
    code = OLD_API.format("gym").replace(
        "s, over = env.reset(), False", "s, _ = env.reset(); over = 0"
    )
    code = code.replace('"CliffWalking-v0"', '"CartPole-v1"').replace("Q[s]) if", "Q[0]) if")
    (file := tmp_path / "mixed.py").write_text(code)
    (report,) = tdcheck.check_file(file, find_fix=False)
    assert [(fault.id, fault.line) for fault in report.faults] == [("crash", 9)]
