"""Spreadsheets and pages, made from the stored results of format 1."""

import csv
import io
import json
import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tdcheck.grading import pages, spreadsheets
from tdcheck.grading.assignment import read_assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.results import Results, Student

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
    ["Participant 1", "B", "", "100.00", "-", "Señor, see me"],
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


def test_results_of_format_1_keep_every_key():
    assert json.loads(msgspec.json.encode(msgspec.json.decode(STORED, type=Results))) == json.loads(
        STORED
    )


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
    data = spreadsheets.grades(results(names=["=1+1", " @a", "Zoë;=2", "\x1b[2J"]))
    assert data.startswith(b"\xef\xbb\xbfstudent,total,status")
    assert [row[0] for row in rows(data)[1:]] == ["'=1+1", "' @a", "Zoë;'=2", "\ufffd[2J"]


def test_canvas_gets_settled_marks_only():
    table = rows(spreadsheets.canvas(results("canvas")))
    assert table[:4] == [
        ["Student", "ID", "Section", "TD control"],
        ["Points Possible", "", "", "20"],
        ["missing_library", "0", "", ""],
        ["right", "1", "", "20"],
    ]
    assert spreadsheets.canvas(results()) is None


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
    data, remarks = spreadsheets.Worksheet(tmp_path / "w.csv").filled(results("moodle"))
    assert [(row[1], row[2], row[4], row[5]) for row in rows(data)[1:]] == [
        ("Zoë, A", "", "-", ""),
        ("B", "100", "-", "Señor, see me"),
        ("C", "75", "-", "q_learning: 10 of 10, sarsa: 5 of 10"),
        ("D", "50.00", "-", ""),
    ]
    assert "scaled" in remarks[0]
    assert remarks[1] == "stops_at_time_limit is not in the worksheet"


@pytest.mark.parametrize("data", [b"", b"PK\3\4", b"Student,ID\n"])
def test_another_file_is_not_taken_for_a_worksheet(tmp_path, data):
    (tmp_path / "w.csv").write_bytes(data)
    with pytest.raises(UsageError, match=r"w\.csv is not"):
        spreadsheets.Worksheet(tmp_path / "w.csv")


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
