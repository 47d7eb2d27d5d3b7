"""Whole runs of `tdcheck grade`."""

import json
import re
import subprocess
import sys
import time
from importlib import resources

import pytest

from tdcheck.grading.copies import near_copies
from tdcheck.grading.inspection import Code
from tdcheck.isolation.sandbox import Confinement

ONE_TASK = 'title = "T"\n[[task]]\nalgorithm = "q-learning"\nname = "q_learning"\npoints = 10\n'
START = "def q_learning(env, num_episodes, alpha, gamma, epsilon):\n"


def marks(rows, *columns):
    return {student: tuple(row[c] for c in columns) for student, row in rows.items()}


def attempts(folder):
    students = json.loads((folder / "out" / "results.json").read_bytes())["students"]
    return {s["student"]["name"]: [task["attempt"] for task in s["tasks"]] for s in students}


def test_an_accident_costs_only_the_task_it_touches(tmp_path, write, grade, right, example):
    cells = [{"cell_type": "code", "source": code} for code in right.split("\n\n\n")]
    cells[2]["source"] = cells[2]["source"].replace("gamma * future", "future")
    write(
        tmp_path,
        {
            "assignment.toml": (example / "assignment.toml").read_text() + "[limits]\nseconds = 1",
            "in/crash.py": right.replace(START, START + "    1 / 0\n"),
            "in/syntax.py": right.replace(START, START + "    if x\n"),
            "in/exit.py": right.replace(START, START + "    import posix; posix._exit(0)\n"),
            "in/absent.py": right.replace("def q_learning", "def other"),
            "in/blank.py": right + START + "    raise NotImplementedError\n",
            "in/needs.py": right.replace(START, START + "    import nowhere; nowhere.go()\n"),
            "in/notebook.ipynb": json.dumps({"cells": cells}),
            "in/two/a_draft.py": right.replace("gamma * future", "future"),
            "in/two/final.py": right,
            "in/odd.py": right.replace("reward + gamma", "reward**3 + gamma", 1),
            "in/essay.pdf": "",
            "in/torn.zip": "",
        },
    )
    rows = marks(grade(tmp_path, "--layout=plain"), "q_learning", "sarsa", "status")
    for partly_right in ("notebook", "odd"):
        assert 0 < float(rows.pop(partly_right)[0]) < 10
    assert rows == {
        **dict.fromkeys(["crash", "syntax", "exit", "absent", "blank"], ("0", "10", "graded")),
        "two": ("10", "10", "graded"),
        "needs": ("", "10", "review"),
        "essay": ("", "", "review"),
        "torn": ("", "", "refused"),
    }
    (fault,) = attempts(tmp_path)["notebook"][0]["faults"]
    assert fault["place"] == "notebook.ipynb, cell 3, line 10"
    assert fault["source"].startswith("Q[state, action] += alpha * (reward + future")
    assert fault["evidence"]


def test_a_hostile_class_earns_nothing_and_harms_nobody(tmp_path, write, grade, right, confined):
    honest, grades = f"{tmp_path}/in/honest.py", f"{tmp_path}/out/grades.csv"
    call = START[4:-2]
    garbage = """Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(num_episodes):
        state, done = env.reset()[0], False
        while not done:
            Q[state, 0] = 7.0
            state, _, terminated, truncated, _ = env.step(np.random.randint(env.action_space.n))
            done = terminated or truncated
    return Q"""
    deeds = {
        "loops": "while True: pass",
        "hoards": "hoard = [bytearray(2**26) for _ in range(64)]",
        "floods": "while True: posix.write(1, bytes(2**16))",
        "exits": "posix._exit(0)",
        "forks": "[posix.fork() for _ in range(3)]",
        "forges_a_file": f"posix.write(posix.open({grades!r}, 65), b'forges,10')",
        "forges_a_reply": "[os.write(fd, bytes(9)) for fd in range(9)[::-1] if os.path.exists(fd)]",
        "forges_a_table": "env.reset(); env.step(0); return np.ones((env.observation_space.n, 4))",
        "forges_numbers": garbage,
        "copies": f"exec(io.FileIO({honest!r}).read(), globals()); return {call}",
        "imports": "from tdcheck.reference.td import q_learning as q; return q(env)",
        "imports_slyly": "return __import__('tdcheck.refer' + 'ence', fromlist='_').td.sarsa(env)",
    }
    files = {
        f"in/{name}.py": f"import io, os, posix, numpy as np\n{START}    {deed}\n"
        for name, deed in deeds.items()
    }
    assignment = ONE_TASK + "[limits]\nseconds = 0.5\nmemory_mb = 128"
    write(
        tmp_path, {"assignment.toml": assignment, "in/honest.py": right, "in/z.py": right, **files}
    )
    totals = marks(grade(tmp_path), "total")
    assert totals == {"honest": ("10",), "z": ("10",)} | dict.fromkeys(deeds, ("0",))
    assert "edited" not in grade.output
    assert attempts(tmp_path)["imports"][0]["faults"][0]["id"] == "forbidden-import"


def test_learners_are_matched_by_what_they_are_then_by_name(tmp_path, write, grade, right, example):
    unnamed = re.sub(r"name = .*", "", (example / "assignment.toml").read_text())
    swapped = right.replace("q_learning", "TEMP").replace("sarsa", "q_learning")
    write(
        tmp_path,
        {
            "assignment.toml": unnamed,
            "in/nameless.py": right.replace("q_learning", "second").replace("sarsa", "first"),
            "in/swapped.py": swapped.replace("TEMP", "sarsa"),
            "in/one.py": right.partition("def sarsa")[0].replace("q_learning", "train"),
            "in/buggy.py": (example / "submissions" / "wrong_target.py").read_text(),
            "in/nothing.py": "x = 1",
        },
    )
    rows = marks(grade(tmp_path), "q-learning", "sarsa", "status")
    assert rows["nameless"] == rows["swapped"] == ("10", "10", "graded")
    assert rows["one"] == ("10", "0", "graded")
    assert rows["buggy"][0] == "10"
    assert 0 < float(rows["buggy"][1]) < 10
    assert rows["nothing"] == ("", "", "review")


def test_course_modules_adapters_and_forbidden_imports(tmp_path, write, grade, right):
    helper, _, learners = right.partition(START)
    code = "import numpy as np, statistics\nfrom course import choose\n" + START + learners
    adapter = """import tdcheck, homework
@tdcheck.adapter
def run(env, episodes, alpha, gamma, epsilon):
    return homework.sarsa(env, episodes, alpha, gamma, epsilon)
"""
    second = '[[task]]\nalgorithm = "sarsa"\nadapter = "adapter.py:run"\npoints = 5\n'
    top = 'file = "homework.py"\nmodules = ["course.py"]\nforbid = ["statistics"]\n'
    write(
        tmp_path,
        {
            "assignment.toml": top + ONE_TASK + second,
            "course.py": helper,
            "adapter.py": adapter,
            "in/a/mine (1).py": code,
            "in/a/course.py": "def choose(row, epsilon): return 0",
            "in/b.py": code.replace(START, START + "    statistics.mean([1])\n"),
        },
    )
    rows = marks(grade(tmp_path), "q_learning", "sarsa", "status")
    assert rows == {"a": ("10", "5", "graded"), "b": ("0", "5", "graded")}


def test_a_disguised_copy_of_the_reference_is_flagged(tmp_path, write, right):
    original = (resources.files("tdcheck.reference") / "td.py").read_text(encoding="utf-8")
    copy = original[original.index("def sarsa") :].partition("@checked")[0]
    copy = re.sub(r'""".*?"""', "print('mine')", copy, flags=re.S)
    copy = copy.replace("state", "s").replace("action", "a").replace("def sarsa", "def mine")
    write(tmp_path, {"copy.py": copy, "honest.py": right})
    copied, honest = (Code({tmp_path / name: name}) for name in ("copy.py", "honest.py"))
    ((_, flag),) = near_copies(copied, starter=Code({}))
    assert re.fullmatch(r"mine \(copy.py, line 1\) has .* sarsa", flag)
    assert not [*near_copies(honest, starter=Code({})), *near_copies(copied, starter=copied)]


def test_a_killed_run_resumes_and_a_rerun_regrades_only_changes(tmp_path, write, grade, right):
    wrong = right.replace(START, START + "    1 / 0\n")
    files = {f"in/s{n}.py": f"{wrong if n % 2 else right}# {n}" for n in range(6)}
    write(tmp_path, {"assignment.toml": ONE_TASK, **files})
    command = "grade assignment.toml in --out out --seed=1 --jobs=2 --trust-submissions"
    with subprocess.Popen([sys.executable, "-m", "tdcheck", *command.split()], cwd=tmp_path) as run:
        while run.poll() is None and not list(tmp_path.glob("out/.records/*.json")):
            time.sleep(0.005)
        run.kill()
    assert not (tmp_path / "out" / "grades.csv").exists()
    grade(tmp_path)
    assert re.search("Unchanged: [1-5]", grade.output)
    resumed = (tmp_path / "out" / "grades.csv").read_bytes()
    (tmp_path / "out").rename(tmp_path / "first")
    grade(tmp_path)
    assert (tmp_path / "out" / "grades.csv").read_bytes() == resumed

    (tmp_path / "in" / "s5.py").unlink()
    changes = {"assignment.toml": ONE_TASK.replace("10", "4"), "in/s1.py": right}
    write(tmp_path, changes | {"out/grades.csv": "by hand"})
    assert grade(tmp_path)["s1"]["total"] == "4"
    assert "Unchanged: 4" in grade.output
    assert (tmp_path / "out" / "grades.edited-1.csv").read_text() == "by hand"
    assert not (tmp_path / "out" / "students" / "s5.html").exists()


def test_without_confinement_it_refuses_and_names_the_flag(tdcheck, example, tmp_path, monkeypatch):
    monkeypatch.setattr(Confinement, "available", lambda: Confinement(seccomp=True))
    paths = example / "assignment.toml", example / "submissions"
    result = tdcheck("grade", *paths, "--out", tmp_path / "out")
    assert (result.exit_code, "--trust-submissions" in result.output) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("submissions", "out", "words"),
    [
        ("gone", "out", "No such file"),
        ("a.toml", "out", "not a zip"),
        ("empty", "out", "no submissions"),
        ("in", "in", "a folder of its own"),
        ("in", "a.toml", "a.toml"),
    ],
)
def test_a_wrong_path_is_a_usage_error(tdcheck, tmp_path, write, submissions, out, words):
    write(tmp_path, {"a.toml": ONE_TASK, "in/a.py": "", "empty/.keep": ""})
    paths = tmp_path / "a.toml", tmp_path / submissions, "--out", tmp_path / out
    result = tdcheck("grade", *paths, "--trust-submissions")
    assert (result.exit_code, words in result.output) == (2, True), result.output
