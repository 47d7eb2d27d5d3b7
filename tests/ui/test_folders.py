"""A folder is checked file by file, and cannot pass while a learner in it is unexamined."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tdcheck
from tdcheck.model.report import Report
from tdcheck.repository.repeats import each_once
from tdcheck.repository.targets import FileJob


def verdicts(*target):
    return [
        (Path(r.target).as_posix(), r.verdict) for r in tdcheck.check_file(*target, find_fix=False)
    ]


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
        ("half.py", "fail"),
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


def test_code_that_seems_to_learn_is_never_passed_over(project, right):
    buried = """if False:
    def apply(table, cell, reward, gamma, best):
        table[cell] = reward + gamma * best
"""
    half_broken = right + "\ndef other(Q):\n    Q[0] += (1\n"
    project({"buried.py": buried, "mixed.py": half_broken, "plot.py": "sizes = [1]\n"})
    assert verdicts(".") == [
        ("buried.py", "unchecked"),
        ("mixed.py:q_learning", "pass"),
        ("mixed.py", "fail"),
    ]


def test_links_add_no_second_report_and_hide_no_folder(project, right, tmp_path):
    root = project({"td.py": right, "../elsewhere/more.py": right})
    (root / "alias.py").symlink_to("td.py")
    (root / "loop").symlink_to(".")
    (root / "shared").symlink_to(tmp_path / "elsewhere")
    assert verdicts(".") == [("td.py:q_learning", "pass"), ("shared", "unchecked")]


def test_what_is_left_out_is_said(project, outcome, right):
    unread = ["runs/a.py", "rl/old.py", "rl/draft.py", "notes/b.py", ".tools/c.py", "env/d.py"]
    project(
        dict.fromkeys(unread, "(")
        | {
            ".gitignore": "runs/\n*.py\n!td.py\n!plot.py\n!draft.py\n!b.py\n\\\n",
            "rl/.gitignore": "!kept.py",
            "pyproject.toml": "[tool.tdcheck]\nexclude = ['notes']",
            "env/pyvenv.cfg": "",
            "rl/kept.py": "",
            "rl/td.py": right,
        }
    )
    found = outcome(".", "--exclude", "./rl/draft.py")
    assert [result["verdict"] for result in found["results"]] == ["pass"]
    assert {Path(each["path"]).as_posix(): each["reason"] for each in found["left_out"]} == {
        ".tools": "hidden",
        "env": "installed packages",
        "notes": "excluded",
        "rl/draft.py": "excluded",
        "rl/old.py": "ignored by git",
        "runs": "ignored by git",
        "rl/kept.py": "no learner",
    }
    assert outcome("rl")["summary"]["files"] == 3
    assert outcome("runs")["summary"]["files"] == outcome("notes")["summary"]["files"] == 1


def test_a_binding_need_fit_only_some_files(project, command, right):
    project({"a.py": right, "b.py": right.replace("gamma", "lam")})
    assert command(".", "--bind", "lam=gamma").exit_code == 0


def test_several_cores_give_the_same_reports(project, outcome, right, wrong):
    project({"a.py": right, "b.py": wrong, "c.py": ""})
    line = [
        sys.executable,
        "-m",
        "tdcheck",
        "check",
        ".",
        "-j2",
        "--no-cache",
        "--no-find-fix",
        "--json",
    ]
    done = subprocess.run(line, capture_output=True, check=False)
    assert done.returncode == 1
    assert json.loads(done.stdout) == outcome(".")


AGENT = """\
import numpy as np

class Agent:
    def __init__(self, n_states, n_actions, alpha, gamma, epsilon):
        self.Q = np.zeros((n_states, n_actions))
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon

    def act(self, state):
        explores = np.random.rand() < self.epsilon
        return np.random.randint(self.Q.shape[1]) if explores else self.Q[state].argmax()

    def update(self, state, action, reward, next_state, terminated):
        target = reward + self.Q[next_state].max() * (not terminated)
        self.Q[state, action] += self.alpha * (target - self.Q[state, action])
"""
LOOP = """\
from agent import Agent

def train(env, episodes, alpha, gamma, epsilon):
    agent = Agent(env.observation_space.n, env.action_space.n, alpha, gamma, epsilon)
    for _ in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            action = agent.act(state)
            next_state, reward, terminated, truncated, _ = env.step(action)
            agent.update(state, action, reward, next_state, terminated)
            state, done = next_state, terminated or truncated
    return agent.Q
"""


def test_learners_that_one_package_imports_are_each_reported(project, right):
    members = {f"methods/{name}.py": right for name in ("first", "second")}
    helper = "def blend(old, new, rate):\n    return old + rate * (new - old)\n"
    moved = re.sub(r"(Q\[.*?\]) \+= alpha \* \((.*) - \1\)", r"\1 = blend(\1, \2, alpha)", right)
    assert moved != right
    members["methods/second.py"] = f"from . import first\n{helper}{moved}"
    project(members | {"methods/__init__.py": "from . import first, second"})
    assert [verdict for _, verdict in verdicts(".")] == ["pass", "pass"]


def test_a_learner_that_is_reached_in_several_ways_is_reported_once(project, outcome):
    project({"agent.py": AGENT, "train.py": LOOP})
    assert verdicts("train.py") == [("train.py:train", "fail")]
    found = outcome("agent.py:Agent", ".")
    assert [result["target"] for result in found["results"]] == ["agent.py:Agent"]
    assert found["left_out"] == [{"path": "train.py", "reason": "part of a learner"}]


@pytest.mark.parametrize(
    ("update", "kept"), [(AGENT, ["agent.py"]), ("", ["agent.py", "train.py"])]
)
def test_files_that_import_each_other_never_both_give_way(project, update, kept):
    root = project({"agent.py": update, "train.py": LOOP})
    jobs = [FileJob(name, None, name, is_named=False) for name in ("agent.py", "train.py")]
    entry = "train.py" if update else ""
    passed = {"algorithm": None, "verdict": "pass", "entry": entry}
    reports = {job: [Report(target=f"{job.label}:f", **passed)] for job in jobs}
    opened = dict.fromkeys(jobs, frozenset(str(file) for file in root.glob("*.py")))
    assert [job.label for job, _ in each_once(reports, opened)] == kept


def test_two_rules_of_one_function_are_both_reported(project):
    project({"both.py": ""})
    job = FileJob("both.py", None, "both.py", is_named=False)
    found = [
        Report(target="both.py:train", algorithm=algorithm, verdict=verdict)
        for algorithm, verdict in (("q-learning", "pass"), ("sarsa", "unchecked"))
    ]
    assert [report for _, report in each_once({job: found}, {job: set()})] == found


TWO_RULES = """
import random

def learn(Q, is_greedy):
    for _ in range(60):
        s, a = 0, 0
        while s < 4:
            t, b = max(0, s + (1, -1)[a]), random.randrange(2)
            target = -1 + 0.9 * max(Q[t]) if is_greedy else 0.9 * (-1 + Q[t][b])
            Q[s][a] += 0.5 * (target - Q[s][a])
            s, a = t, b

for is_greedy in {}:
    learn([[0.0, 0.0] for _ in range(5)], is_greedy)
"""


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_a_right_rule_hides_no_wrong_one_in_the_same_function(project, outcome, order):
    project({"both.py": TWO_RULES.format(order)})
    results = outcome("both.py")["results"]
    assert sorted(each["verdict"] for each in results) == ["fail", "pass"]
    assert tdcheck.check("both.py:learn", find_fix=False).verdict == "fail"


def test_a_right_rule_hides_no_unexplained_one_at_the_same_line(project):
    code = TWO_RULES.format((True, False)).replace(
        "0.9 * (-1 + Q[t][b])", "-1 + 0.9 * abs(Q[t][b])"
    )
    project({"both.py": code})
    reports = tdcheck.check_file("both.py", find_fix=False)
    assert sorted(report.verdict for report in reports) == ["pass", "unchecked"]


def test_a_switch_to_another_algorithm_is_no_misnomer(project):
    code = TWO_RULES.format((True, False)).replace("0.9 * (-1 + Q[t][b])", "-1 + 0.9 * Q[t][b]")
    project({"both.py": code.replace("learn(", "sarsa(")})
    reports = tdcheck.check_file("both.py", find_fix=False)
    assert {report.algorithm for report in reports} == {"sarsa", "q-learning"}
    assert "name-mismatch" not in [warning.id for each in reports for warning in each.warnings]
