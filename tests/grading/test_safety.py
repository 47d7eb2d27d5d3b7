"""Nothing is lost, merged or left behind, and no final mark rests on the grader's own machine."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tdcheck.grading.store import Store

ONE_TASK = 'title = "T"\n[[task]]\nalgorithm = "q-learning"\nname = "q_learning"\npoints = 10\n'
START = "def q_learning(env, num_episodes, alpha, gamma, epsilon):\n"
BLANK = START + "    pass\n"


@pytest.fixture
def attempt(tdcheck, tmp_path):
    def run(assignment="assignment.toml", submissions="in"):
        paths = tmp_path / assignment, tmp_path / submissions, "--out", tmp_path / "out"
        return tdcheck("grade", *paths, "--jobs=1", "--trust-submissions")

    return run


@pytest.mark.parametrize(
    "files",
    [
        ["hw1/alice.py", "hw1/bob.py"],
        ["hw1/alice/hw.py", "hw1/bob/hw.py"],
        ["mon/alice.py", "mon/bob.py", "tue/carol.py"],
    ],
)
def test_a_folder_of_students_is_not_taken_for_one(tmp_path, write, attempt, grade, files):
    write(tmp_path, {"assignment.toml": ONE_TASK, **{f"in/{file}": BLANK for file in files}})
    result = attempt()
    assert (result.exit_code, "--layout nested" in result.output) == (2, True)
    assert [*grade(tmp_path, "--layout=nested")] == ["alice", "bob", "carol"][: len(files)]


def test_one_folder_of_rival_answers_has_no_final_mark(tmp_path, write, grade):
    answer = START + "    raise NotImplementedError\n"
    files = ["a.py", "b.py", "c/hw.py", "late/dora.py", "late/emil.py"]
    course = {"assignment.toml": 'starter = "given.py"\n' + ONE_TASK, "given.py": BLANK}
    write(tmp_path, course | {f"in/{file}": answer for file in files} | {"in/c/given.py": BLANK})

    def held(*options):
        return [
            name for name, row in grade(tmp_path, *options).items() if row["status"] != "graded"
        ]

    assert held() == ["late"]
    assert "dora.py and emil.py are each an answer" in grade.output
    assert held("--layout=plain") == []


def test_another_assignment_leaves_the_results_alone(tmp_path, write, attempt):
    other = ONE_TASK.replace('"T"', '"U"')
    files = {"assignment.toml": ONE_TASK, "u.toml": other, "twin.toml": ONE_TASK}
    write(tmp_path, files | {"in/a.pdf": "", "more/b.pdf": ""})
    attempt()
    before = (tmp_path / "out" / "results.json").read_bytes()
    for result in (attempt("u.toml"), attempt("twin.toml", "more")):
        assert (result.exit_code, "another assignment" in result.output) == (2, True)
    assert (tmp_path / "out" / "results.json").read_bytes() == before

    assert "earlier-1" in attempt(submissions="more").output
    assert (tmp_path / "out" / "earlier-1" / "results.json").read_bytes() == before
    assert (tmp_path / "out" / "earlier-1" / "students" / "a.html").exists()


def test_a_second_run_into_one_folder_is_refused(tmp_path, write, attempt):
    write(tmp_path, {"assignment.toml": ONE_TASK, "in/a.pdf": ""})
    with Store(tmp_path / "out").locked():
        result = attempt()
    assert (result.exit_code, "another run" in result.output) == (2, True)
    assert attempt().exit_code == 0


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGTERM to catch")
def test_a_terminated_run_leaves_no_code_behind(tmp_path, write):
    sleeper = START + "    env.reset()\n    while True: pass\n"
    write(tmp_path, {"assignment.toml": ONE_TASK, "in/a.py": sleeper, "tmp/.keep": ""})
    command = "-m tdcheck grade assignment.toml in --out out --trust-submissions"
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen([sys.executable, *command.split()], cwd=tmp_path, env=environment) as run:
        while run.poll() is None and not any("a.py" in f for *_, f in os.walk(tmp_path / "tmp")):
            time.sleep(0.01)
        run.terminate()
    assert run.returncode == 128 + signal.SIGTERM
    assert os.listdir(tmp_path / "tmp") == [".keep"]


def test_what_a_newer_or_fuller_python_may_run_goes_to_review(tmp_path, write, grade, right):
    def calling(statement, above=""):
        return above + right.replace(START, f"{START}    {statement}\n")

    optional = "try:\n    from nowhere import go\nexcept ImportError:\n    go = None\n"
    doubtful = {
        "function.py": calling("import itertools; itertools.from_a_later_release()"),
        "keyword.py": calling("np.zeros(3, from_a_later_release=True)"),
        "method.py": calling("np.random.default_rng().from_a_later_release()"),
        "optional.py": calling("helper()", f"{optional}def helper():\n    go()\n"),
        "index.py": calling("np.zeros(3)[nowhere.FIRST]", "import nowhere\n"),
    }
    newer = {
        "backslash.py": calling("""f"{'\\n'.join([])}" """),
        "template.py": calling('t"{alpha}"'),
        "alias/hw.py": "type State = int\n" + right,
        "alias/notes.py": "x = 1",
    }
    own = {
        "own_method.py": calling("[1].argmax()"),
        "own_keyword.py": calling("choose([0], epsilon, nothing=1)"),
        "own_syntax.py": calling("if alpha"),
    }
    files = {f"in/{name}": code for name, code in (doubtful | newer | own).items()}
    rows = grade(write(tmp_path, {"assignment.toml": ONE_TASK, **files}))
    for name, row in rows.items():
        mark = row["status"], row["total"]
        if f"{name}.py" in own:
            assert mark == ("graded", "0"), name
        elif f"{name}.py" in doubtful:
            assert mark == ("review", "0"), name
        else:
            assert mark in (("review", "0"), ("graded", "10")), name
    students = json.loads((tmp_path / "out" / "results.json").read_bytes())["students"]
    causes = {each["student"]["name"]: each["tasks"][0]["attempt"]["cause"] for each in students}
    assert "nowhere" in causes["optional"]
