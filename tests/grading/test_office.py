"""Overrides, the roster, lateness and returned feedback, on verdicts that are already in."""

import io
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
import nbformat
import pytest
from msgspec.structs import replace

from tdcheck.grading.assignment import Lateness, read_assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.examiner import Flag, Record
from tdcheck.grading.feedback import feedback_zip
from tdcheck.grading.intake import Submission
from tdcheck.grading.lateness import penalty_percent
from tdcheck.grading.overrides import read_overrides
from tdcheck.grading.people import Directory
from tdcheck.grading.results import Attempt, Results, Student
from tdcheck.grading.roster import Roster
from tdcheck.grading.totals import mark

TASK = '[[task]]\nalgorithm = "value-iteration"\nname = "{}"\npoints = 10\n'
SLIPPED = Attempt(
    outcome="fail", checks={"update": "pass", "terminal": "pass", "parameters": "fail"}
)
ZOE = Student("Zoë Ng", "moodle", "007", "zoe@example.org")
TWINS = [Student("Al (1)", "moodle", "1"), Student("Al (2)", "moodle", "2")]


@pytest.fixture
def marked(tmp_path, write):
    write(tmp_path, {"a.toml": 'title = "T"\n' + "".join(map(TASK.format, "abc"))})
    assignment = read_assignment(tmp_path / "a.toml")

    def run(rows="", **record):
        write(tmp_path, {"o.csv": "student,task,mark,comment\n" + rows})
        overrides = read_overrides(tmp_path / "o.csv", assignment, Directory([ZOE, *TWINS]))
        return mark(assignment, ZOE, Record(**{"attempts": [SLIPPED] * 3} | record), overrides[ZOE])

    return run


def test_three_of_8_33_are_25(marked):
    assert ([task.earned for task in marked().tasks], marked().total) == ([8.33] * 3, 25)


@pytest.mark.parametrize("name", ["Zoë Ng", "zoe ng", '"Ng, Zoë"', "7", "ZOE@example.org"])
def test_an_override_finds_its_student_however_typed(marked, name):
    assert marked(f"{name},A,10,").total == 26.67


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("Zoe Nq,a,1,", 'row 2: there is no student "Zoe Nq"; did you mean'),
        ("Al,a,1,", r'may be "Al \(1\)" or'),
        ("7,d,1,", "no task"),
        ("7,a,11,", "over its 10 points"),
        ("7,a,+2,", "write the mark"),
        ("7,a,8/10,", "write the mark"),
        ("7,a,1,\n7,a,2,", "row 3 and row 2 give two marks"),
        ("7,a,7,5,good", "more cells"),
    ],
)
def test_a_doubtful_override_is_refused_with_its_row(marked, rows, words):
    with pytest.raises(UsageError, match=words):
        marked(rows)


def test_only_a_mark_for_what_is_in_doubt_settles_a_review(marked):
    flagged = {"flags": [Flag("a copy", (1,))]}
    assert marked("7,a,1,\n7,b,,Seen", **flagged).status == "review"
    assert marked("7,b,0,", **flagged).status == "graded"
    refused = {"attempts": [Attempt(outcome="unchecked")] * 3, "refusal": "torn"}
    assert marked("7,a,1,", **refused).status == "refused"
    settled = marked("7,total,12,Sent by email", **refused)
    assert (settled.status, settled.total, settled.comment) == ("graded", 12, "Sent by email")


DAILY = Lateness(due=datetime(2027, 3, 1, 17), percent=5, percent_per_day=10, max_percent=40)


@pytest.mark.parametrize(
    ("late", "student", "extension", "percent"),
    [
        (DAILY, {"submitted": "2027-03-01 17:00:00"}, None, 0),
        (DAILY, {"submitted": "Monday, 1 March 2027, 5:01 PM"}, None, 15),
        (DAILY, {"submitted": "2027-03-03 09:00"}, None, 25),
        (DAILY, {"submitted": "2027-03-03 09:00"}, 1, 15),
        (DAILY, {"submitted": "2027-03-03 23:00"}, date(2027, 3, 3), 0),
        (DAILY, {"submitted": "30/03/2027 09:00"}, None, 40),
        (DAILY, {"late": True}, None, None),
        (Lateness(percent=20), {"late": True}, None, 20),
        (Lateness(percent=20), {"late": True}, 2, 0),
        (None, {"late": True}, None, 0),
        (
            replace(DAILY, due=DAILY.due.replace(tzinfo=UTC)),
            {"submitted": "2027-03-01 10:00:00.1 -08:00"},
            None,
            15,
        ),
    ],
)
def test_lateness(late, student, extension, percent):
    assert penalty_percent(late, Student("A", **student), extension) == percent


@pytest.mark.parametrize("time", ["01/02/2027 10:00", "3 March", "soon", "2027-03-01 10:00Z"])
def test_a_time_that_could_mean_two_things_is_refused(time):
    with pytest.raises(UsageError, match="the time of A"):
        penalty_percent(DAILY, Student("A", submitted=time), None)


@pytest.fixture
def absent(tmp_path):
    def run(text, *students):
        (tmp_path / "r.csv").write_text(text, encoding="utf-8")
        everyone, _ = Roster(tmp_path / "r.csv").joined([Submission(s, []) for s in students])
        return {
            each.student.name: (each.student.platform, *each.lookalikes)
            for each in everyone
            if each.is_absent
        }

    return run


def test_a_roster_adds_whoever_matches_no_submission(absent):
    listing = "Name,Email\nAnn Lee,al@example.org\nBo Wu,bw@example.org\nCy Poe,\nDi Fox,\n"
    handed_in = map(Student, ["al", "wu_bo", "poe_hw2"])
    assert absent(listing, *handed_in) == {"Cy Poe": ("", "poe_hw2"), "Di Fox": ("",)}
    with pytest.raises(UsageError, match="nobody in"):
        absent(listing, Student("s1"))


def test_only_a_platforms_own_ids_reach_its_gradebook(absent):
    ann = Student("leeann", "canvas", "11")
    export = 'Student,ID,Section\nPoints Possible,,\n"Lee, Ann",11,S\n"Wu, Bo",12,S\n'
    assert absent(export, ann) == {"Wu, Bo": ("canvas",)}
    assert absent("name,id\nAnn Lee,90\nBo Wu,11\n", ann) == {"Bo Wu": ("",)}


def test_a_team_has_handed_in_for_its_members(absent):
    sheet = "Identifier,Full name,Group\nParticipant 1,Ann,Red\nParticipant 5,Bo,Blue\n"
    assert absent(sheet, Student("Red", "moodle", "5")) == {"Bo": ("moodle",)}


def test_canvas_gets_final_feedback_under_the_students_own_file_names():
    stored = (Path(__file__).parent / "formats" / "results-1.json").read_bytes()
    graded = msgspec.json.decode(stored, type=Results)
    names = ["a_0_5_hw.py", "b_1_6_hw.zip", "c_2_7_hw.ipynb", "d_3_8_hw.py"]
    for id, (each, name) in enumerate(zip(graded.students, names, strict=True)):
        graded.students[id] = replace(each, student=Student("x", "canvas", str(id)), files=(name,))
    with zipfile.ZipFile(io.BytesIO(feedback_zip(graded))) as returned:
        assert returned.namelist() == names[1:]
        nbformat.validate(nbformat.reads(returned.read(names[2]), 4))
        assert "# TD control: 15 of 20" in returned.read(names[3]).decode()
        assert zipfile.is_zipfile(returned.open(names[1]))
