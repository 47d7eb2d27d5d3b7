"""An assignment's life, from `init` to the gradebook."""

import csv
import json
import subprocess
import sys
import zipfile

from tdcheck import marks

LATE = "\n[late]\ndue = 2027-03-01T17:00:00\npercent_per_day = 10\nextensions = { Bo = 2 }\n"
HEADER = "Identifier,Full name,Grade,Maximum Grade,Last modified (submission),"
HEADER += "Last modified (grade),Feedback comments\n"


def test_a_whole_term(tmp_path, write, tdcheck, grade, right, example):
    wrong = (example / "submissions" / "wrong_target.py").read_text()
    write(tmp_path, {"solution.py": right})
    assert tdcheck("init", tmp_path, "--solution", tmp_path / "solution.py").exit_code == 0
    handout = tmp_path / "handout"
    starter = (handout / "homework.py").read_text(encoding="utf-8")
    public = [file.read_bytes() for file in handout.rglob("*.*") if file.is_file()]
    assert not [data for data in public if b"gamma * future" in data or b"solution.py" in data]

    # A student writes in the starter, with nothing but the handout.
    write(handout, {"homework.py": wrong})
    own = tdcheck(
        "check", handout / "homework.py", "--assignment", handout / "assignment.toml", "--json"
    )
    foreseen = json.loads(own.output)["total"]
    assert (own.exit_code, 10 < foreseen < 20) == (1, True)

    def hand_in(id, name, code, day):
        write(tmp_path / "in" / f"{name}_{id}_assignsubmission_file", {"hw.py": code})
        sheet[id] = f'Participant {id},{name},,100,"{day} March 2027, 4:00 PM",-,\n'

    def regrade():
        write(tmp_path, {"sheet.csv": HEADER + "".join(sheet.values())})
        listing = tmp_path / "sheet.csv"
        rows = grade(tmp_path, "--worksheet", listing, "--roster", listing)
        return {name: (row["status"], float(row["total"])) for name, row in rows.items()}

    with open(tmp_path / "assignment.toml", "a", encoding="utf-8") as assignment:
        assignment.write(LATE)
    sheet = {4: "Participant 4,Di,,100,-,-,\n"}
    hand_in(1, "Al", wrong, 1)
    hand_in(2, "Bo", (example / "submissions" / "missing_library.py").read_text(), 3)
    hand_in(3, "Cy", starter, 1)
    assert regrade() == {
        "Al": ("graded", foreseen),
        "Bo": ("review", 0),
        "Cy": ("graded", 0),
        "Di": ("absent", 0),
    }
    page = (tmp_path / "out" / "students" / "Bo.html").read_text(encoding="utf-8")
    assert "not final" in page
    assert "<li>def q_learning(" in page
    assert "adapter" not in page

    # A review is settled, an appeal is upheld, and work comes in two days late.
    overrides = tmp_path / "out" / "overrides.csv"
    assert "Bo,q_learning,," in overrides.read_text(encoding="utf-8-sig")
    typed = (
        "student;task;mark;comment\nBo;q_learning;7,5;Ran it\nbo;Sarsa;0;\nAl;sarsa;9;On appeal\n"
    )
    overrides.write_text(typed)
    hand_in(4, "Di", right, 3)
    assert regrade() == {
        "Al": ("graded", 19),
        "Bo": ("graded", 7.5),
        "Cy": ("graded", 0),
        "Di": ("graded", 16),
    }
    assert "Unchanged: 3" in grade.output
    assert overrides.read_text() == typed

    with open(tmp_path / "out" / "moodle.csv", encoding="utf-8-sig", newline="") as file:
        exported = {row["Full name"]: row for row in csv.DictReader(file)}
    grades = {name: row["Grade"] for name, row in exported.items()}
    assert grades == {"Al": "95", "Bo": "37.5", "Cy": "0", "Di": "80"}
    assert "On appeal" in exported["Al"]["Feedback comments"]
    with zipfile.ZipFile(tmp_path / "out" / "feedback.zip") as feedback:
        returned = feedback.read("Al_1_assignsubmission_file_feedback.html").decode()
    assert "19 / 20" in returned
    assert "On appeal" in returned


def test_one_call_marks_the_cells_that_a_notebook_has_run(example, right, tmp_path, monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance()
    try:
        tried = right + "Q = q_learning(env, 500, 0.1, 1, 0.1)"
        for cell in ("def sarsa(:", tried, right.replace("gamma * future", "future", 1)):
            shell.history_manager.store_inputs(len(shell.history_manager.input_hist_raw), cell)
        own = marks(assignment=example / "assignment.toml")
    finally:
        InteractiveShell.clear_instance()
    assert own.tasks["q_learning"] < own.tasks["sarsa"] == 10
    assert "(In [3]), line" in own._repr_html_()


def test_the_handouts_wheel_is_a_whole_tdcheck(tdcheck, tmp_path):
    tdcheck("init", tmp_path)
    (wheel,) = (tmp_path / "handout").glob("tdcheck-*.whl")
    with zipfile.ZipFile(wheel) as packed:
        packed.extractall(tmp_path / "site")
    code = "import tdcheck.grading.self_check as s, tdcheck.reference as r; print(s, r)"
    command = [sys.executable, "-c", code]
    loaded = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, text=True)
    assert loaded.stdout.count(str(tmp_path / "site")) == 2
