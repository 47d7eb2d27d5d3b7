"""Spreadsheets and pages, made from the stored results of format 1."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tdcheck.grading import canvas, gradebooks, moodle, pages
from tdcheck.grading.assignment import read_assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.results import Attempt, Remark, Results, Student

FORMATS = Path(__file__).parent / "formats"
STORED = (FORMATS / "results-1.json").read_bytes()
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
WORKSHEET = [
    [
        "Identifier",
        "Full name",
        "Grade",
        "Maximum Grade",
        "Last modified (grade)",
        "Feedback comments",
    ],
    ["Participant 0", "Zoë, A", "", "100.00", "-", ""],
    ["Participant 1", "B", "", "", "-", "Señor, see me"],
    ["Participant 3", "C", "", "100.00", "-", ""],
    ["Participant 9", "D", "50.00", "100.00", "-", ""],
]


def results(platform="", names=()):
    """missing_library (review), right (20), stops_at_time_limit and wrong_target (15)."""
    stored = msgspec.json.decode(STORED, type=Results)
    names = dict(enumerate(names))
    students = [
        replace(mark, student=Student(names.get(n, mark.student.name), platform, str(n)))
        for n, mark in enumerate(stored.students)
    ]
    return replace(stored, students=students)


def rows(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


def test_results_of_format_1_keep_every_key():
    opened = msgspec.json.decode(STORED, type=Results)
    assert holds(json.loads(msgspec.json.encode(opened)), json.loads(STORED))


def test_an_assignment_of_format_1_keeps_its_meaning():
    assignment = read_assignment(FORMATS / "assignment-1.toml")
    first, second = assignment.tasks
    assert (assignment.points, assignment.file, assignment.limits.seconds) == (12.5, "hw.py", 5)
    assert (first.title, first.name, first.variant) == ("Prediction", "predict", "first-visit")
    assert (first.weights["update"], first.weights["truncation"], first.weights["variant"]) == (
        6,
        0,
        2,
    )
    assert (first.forbid, first.require, first.bind) == (
        ("scipy", "torch"),
        ("exploration",),
        {"g": "gamma"},
    )
    assert second.course_files == ["results-1.json", "../conftest.py"]


def test_names_stay_text_in_a_spreadsheet():
    data = gradebooks.grades(results(names=["=1+1", " @a", "Zoë;=2", "\x1b[2J"]))
    assert data.startswith(b"\xef\xbb\xbfstudent,total,status")
    assert [row[0] for row in rows(data)[1:]] == ["'=1+1", "' @a", "Zoë;'=2", "\ufffd[2J"]


def test_canvas_gets_shares_which_fit_any_scale_and_never_an_empty_cell():
    table = rows(canvas.as_percentages(results("canvas"), gradebooks.Exported({})))
    assert table[:2] == [
        ["Student", "ID", "Section", "TD control"],
        ["Points Possible", "", "", "20"],
    ]
    assert {row[1]: row[3] for row in table[2:]} == {"1": "100%", "2": "47.2%", "3": "75%"}
    assert canvas.as_percentages(results(), gradebooks.Exported({})) is None


def test_canvas_own_export_gives_the_column_and_the_scale_and_keeps_its_grades(tmp_path):
    (tmp_path / "g.csv").write_text(
        "Student,ID,Section,Essay (7),TD control (8),Final Score\n,,,,Manual Posting,\n"
        "    Points Possible,,,10.00,50.00,(read only)\n"
        "A,0,S,1,12.00,\nB,1.0,S,2,,\nC,2,S,3,EX,\nD,3,S,4,37.50,\n"
    )
    gradebook = canvas.Gradebook(tmp_path / "g.csv", "TD control")
    data, remarks = gradebook.filled(results("canvas"), gradebooks.Exported({}))
    assert [(row[1], row[3]) for row in rows(data)] == [
        ("ID", "TD control (8)"),
        ("", "50"),
        ("1", "50"),
        ("3", "37.5"),
    ]
    assert "keeps the EX" in remarks[1]
    with pytest.raises(UsageError, match=r"one of: Essay \(7\), TD control"):
        canvas.Gradebook(tmp_path / "g.csv", "Homework")


@pytest.mark.parametrize(
    ("encoding", "delimiter", "preamble", "point"),
    [
        ("utf-8-sig", ",", "", "."),
        ("utf-8", ",", "Homework 3,,\r\n\r\n", "."),
        ("cp1252", ";", "", ","),
        ("utf-8", ";", "sep=;\r\n", ","),
        ("utf-16", "\t", "", "."),
    ],
)
def test_moodles_worksheet_is_filled_however_it_was_saved(
    tmp_path, encoding, delimiter, preamble, point
):
    text = io.StringIO()
    table = [[cell.replace("100.", f"100{point}") for cell in row] for row in WORKSHEET]
    csv.writer(text, delimiter=delimiter).writerows([*table, [""] * 6])
    (tmp_path / "w.csv").write_bytes((preamble + text.getvalue()).encode(encoding))
    data, remarks = moodle.Worksheet(tmp_path / "w.csv").filled(
        results("moodle", ["Zoe A", "B", "E", "C"]), gradebooks.Exported({})
    )
    assert [(row[1], row[2], row[4], row[5]) for row in rows(data)[1:]] == [
        ("Zoë, A", "", "-", ""),
        ("B", "100", "-", "Señor, see me"),
        ("C", "75", "-", "q_learning: 10 of 10, sarsa: 5 of 10"),
        ("D", "50.00", "-", ""),
    ]
    assert remarks[0].startswith("E matches no row")
    assert "scaled" in remarks[1]


def worksheet(tmp_path, table, graded, exported=None):
    with open(tmp_path / "w.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    sheet = moodle.Worksheet(tmp_path / "w.csv")
    data, remarks = sheet.filled(graded, exported or gradebooks.Exported({}))
    return rows(data)[1:], remarks


def test_a_teams_mark_goes_to_its_members_and_nobody_else(tmp_path):
    members = {1: "Blue", 2: "Team_Red", 3: "Team_Red", 4: "Green", 5: "Twins", 6: "Twins!"}
    table = [["Identifier", "Group", "Grade", "Last modified (grade)"]]
    table += [[f"Participant {n}", team, "", "-"] for n, team in members.items()]
    filled, remarks = worksheet(
        tmp_path, table, results("moodle", ["x", "Team Red", "Twins", "Blue"])
    )
    assert [row[2] for row in filled] == ["15", "20", "20", "", "", ""]
    assert remarks[0].startswith("Twins matches no row")


def test_a_number_alone_does_not_give_a_mark_to_someone_of_another_name(tmp_path):
    filled, _ = worksheet(tmp_path, WORKSHEET, results("moodle", ["", "Team Red", "", "Blue"]))
    assert [row[2] for row in filled] == ["", "", "", "50.00"]


def test_what_a_person_entered_in_the_worksheet_goes_back_unchanged(tmp_path):
    table = [
        WORKSHEET[0],
        ["Participant 1", "B", "", "20", "-", "- neat; =fine"],
        ["Participant 3", "C", "17,50", "20", "-", ""],
    ]
    filled, remarks = worksheet(tmp_path, table, results("moodle", "ABEC"))
    assert [(row[2], row[5]) for row in filled] == [("20", "- neat; =fine"), ("17,50", "")]
    assert "C keeps the 17,50 in Moodle; tdcheck has 15" in remarks


def test_a_grade_that_tdcheck_itself_exported_is_brought_up_to_date(tmp_path):
    graded, exported = results("moodle", "ABEC"), gradebooks.Exported({})
    (row,), _ = worksheet(tmp_path, [WORKSHEET[0], WORKSHEET[3]], graded, exported)
    row[2] = "75.00"
    graded.students[3] = replace(graded.students[1], student=graded.students[3].student)
    (row,), _ = worksheet(tmp_path, [WORKSHEET[0], row], graded, exported)
    assert (row[2], row[5]) == ("100", "q_learning: 10 of 10, sarsa: 10 of 10")


@pytest.mark.parametrize("data", [b"", b"PK\3\4", b"Student,ID\n"])
def test_another_file_is_not_taken_for_a_worksheet(tmp_path, data):
    (tmp_path / "w.csv").write_bytes(data)
    with pytest.raises(UsageError, match=r"w\.csv is not"):
        moodle.Worksheet(tmp_path / "w.csv")


def test_a_bug_counts_each_student_once_and_unrelated_crashes_apart():
    graded = results()
    for mark, crashes in zip(graded.students, ([3, 4], [5], ["a"], range(0)), strict=True):
        faults = [Remark(id="crash", message=f"crashes with KeyError: {key!r}") for key in crashes]
        faults += [Remark(id=f"bug-{letter}", message=letter) for letter in "abcdefghijklm"]
        attempt = Attempt(outcome="fail", faults=tuple(faults))
        tasks = tuple(replace(task, attempt=attempt) for task in mark.tasks)
        graded.students[graded.students.index(mark)] = replace(mark, tasks=tasks)
    table = pages.class_page(graded).decode().partition('id="bugs"')[2].partition("</table>")[0]
    assert re.findall(r'"figure">(\d+)<', table) == ["4"] * 13 + ["2", "1"]


def test_page_names_are_distinct_and_stay_in_their_folder():
    names = list(pages.page_names(["a b", "a_b", "A_B", "../a", "con", "", "é" * 300]))
    assert len({name.casefold() for name in names}) == 7
    assert all(Path(name).parent == Path("students") and len(name.encode()) < 200 for name in names)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_pages_in_a_browser(tmp_path, write):
    playwright = pytest.importorskip("playwright.sync_api")
    graded = results(names=["", "", "", MARKUP])
    files = {mark.page: pages.student_page(graded, mark) for mark in graded.students}
    write(tmp_path, files | {"index.html": pages.class_page(graded)})
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 700})
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        fits = "document.documentElement.scrollWidth <= innerWidth"
        page.goto((tmp_path / "index.html").as_uri())
        assert page.locator(".chart b").all_inner_texts() == list("0000100101")
        assert "my_rl_toolkit" in page.inner_text("#review")
        assert page.evaluate(fits)
        total = page.locator("#students td b").first.bounding_box()
        assert total["x"] + total["width"] <= 375
        bug = page.locator("#bugs details", has_text="other-algorithm")
        bug.locator("summary").click()
        bug.get_by_role("link", name=MARKUP).click()
        assert page.inner_text("h1 bdi") == MARKUP
        assert page.inner_text("#total") == "15 / 20"
        assert page.inner_text(".source").startswith("Q[state, action] +=")
        assert "should be" in page.inner_text(".evidence")
        assert page.locator("img, script").count() == 0
        assert page.evaluate(fits)
        assert len(fetched) == 2
        browser.close()
