"""From a download to each student's files."""

import contextlib
import zipfile

import pytest

from tdcheck.grading import unpacking
from tdcheck.grading.download import Download
from tdcheck.grading.errors import Refusal, UsageError
from tdcheck.grading.intake import read_submissions
from tdcheck.grading.layouts import Layout


@pytest.fixture(params=["folder", "zip"])
def take(request, tmp_path, write, zipped):
    """Each student's files, or why they were refused, from a folder and from a zip alike."""

    def run(contents, layout=None):
        if request.param == "zip":
            return intake(write(tmp_path, {"in.zip": zipped(contents)}) / "in.zip", layout)
        return intake(write(tmp_path / "in", contents), layout)

    return run


def intake(path, layout=None):
    found = {}
    with contextlib.closing(Download(path)) as download:
        for entry in read_submissions(download, layout):
            unpacker = unpacking.Unpacker(path.parent / "spare")
            key = entry.student.name, entry.student.id, *["late"] * entry.student.late
            try:
                files = unpacker.latest(unpacker.read(download, entry.files))
                found[key] = {str(name): data.decode() for name, data in files.items()}
            except Refusal as refusal:
                found[key] = str(refusal)
    return found


def test_plain(take, zipped):
    assert take(
        {
            "Zoë.v2.py": "1",
            "b/deep/hw.py": "2",
            "b/deep/.ipynb_checkpoints/hw.py": "old",
            "c.zip": zipped({"hw/hw.py": "3", "__MACOSX/hw/._hw.py": "", "hw/venv/pyvenv.cfg": ""}),
            "d.pdf": "4",
            "__MACOSX/._a.py": "",
            ".DS_Store": "",
        }
    ) == {
        ("Zoë.v2", ""): {"Zoë.v2.py": "1"},
        ("b", ""): {"hw.py": "2"},
        ("c", ""): {"hw.py": "3"},
        ("d", ""): {"d.pdf": "4"},
    }


def test_canvas(take, zipped):
    assert take(
        {
            "aa_11_500_hw.py": "def f(): 1",
            "aa_11_900_hw-1.py": "def f(): 2",
            "aa_11_901_my_utils-2.py": "u",
            "bb_LATE_12_502_part-1.py": "def f(): 1",
            "bb_LATE_12_503_part-2.py": "def g(): 2",
            "bb_13_504_hw.zip": zipped({"hw.py": "old"}),
            "bb_13_505_hw-1.zip": zipped({"hw.py": "new"}),
            "cc_14_text.html": "t",
            "LATE_anon_x7Kq2_506_hw_2_3_a.py": "a",
        }
    ) == {
        ("aa", "11"): {"hw.py": "def f(): 2", "my_utils.py": "u"},
        ("bb (12)", "12", "late"): {"part-1.py": "def f(): 1", "part-2.py": "def g(): 2"},
        ("bb (13)", "13"): {"hw.py": "new"},
        ("cc", "14"): {"text.html": "t"},
        ("anon_x7Kq2", "", "late"): {"hw_2_3_a.py": "a"},
    }


def test_canvas_numbers_late_copies_with_a_uuid_and_before_a_compound_extension(take):
    drawn = "0b1c2d3e-0000-4000-8000-00000000000a"
    assert take(
        {
            "aa_11_500_hw-7.py": "old",
            f"aa_11_501_hw-{drawn}.py": "new",
            "bb_12_502_hw.final.py": "old",
            "bb_12_503_hw-1.final.py": "new",
            "cc_13_504_hw (1)-2.py": "only",
        }
    ) == {
        ("aa", "11"): {"hw.py": "new"},
        ("bb", "12"): {"hw.final.py": "new"},
        ("cc", "13"): {"hw.py": "only"},
    }


@pytest.mark.parametrize(
    "names",
    [
        ["assignment_2_20231001_alice.py", "assignment_2_20231001_bob.py"],
        ["assignment_2_20231001_alice.py", "assignment_2_20231002_bob.py"],
        ["hw_1_2023_alice.py", "hw_2_2024_bob.py"],
        ["mon_1_1_alice.py", "mon_1_2_bob.py", "tue_2_3_carol.py"],
    ],
)
def test_names_that_only_look_like_canvas_are_not_guessed_at(take, names):
    files = dict.fromkeys(names, "x")
    with pytest.raises(UsageError, match="--layout plain"):
        take(files)
    assert [name + ".py" for name, _ in take(files, Layout.PLAIN)] == names
    assert all(id for _, id in take(files, Layout.CANVAS))


def test_nested_students_of_one_name_stay_apart(take):
    files = {"mon/al.py": "1", "mon/bo/hw.py": "2", "tue/al.py": "3", "cy.py": "4"}
    found = take(files, Layout.NESTED)
    assert {name: [*each.values()] for (name, _), each in found.items()} == {
        "mon - al": ["1"],
        "bo": ["2"],
        "tue - al": ["3"],
        "cy": ["4"],
    }


def test_moodle(take):
    assert take(
        {
            "export/É One_7_assignsubmission_file/hw.py": "1",
            "export/É One_7_assignsubmission_onlinetext/onlinetext.html": "t",
            "export/B_Two_8_assignsubmission_file_/hw.py": "2",
            "export/C_9_assignsubmission_file_my_hw.py": "3",
            "export/Default group_assignsubmission_file/hw.py": "4",
        }
    ) == {
        ("É One", "7"): {"hw.py": "1", "onlinetext.html": "t"},
        ("B_Two", "8"): {"hw.py": "2"},
        ("C", "9"): {"my_hw.py": "3"},
        ("Default group", ""): {"hw.py": "4"},
    }


def test_blackboard(take):
    assert take(
        {
            "HW_1_s_a_attempt_2026-01-02-03-04-05_old.py": "1",
            "HW_1_s_a_attempt_2026-01-03-03-04-05_hw.py": "2",
            "HW_1_s_a_attempt_2026-01-03-03-04-05.txt": "Name: A (s_a)\r\nAssignment: HW_1",
            "HW_1_b_attempt_2026-01-02-03-04-05.txt": "",
        }
    ) == {("s_a", "s_a"): {"hw.py": "2"}, ("b", "b"): {}}


def test_gradescope(take):
    listing = """---
submission_1:
  :submitters:
  - {":name": A, ":sid": '007', ":email": a@example.org}
  - :name: B
    :sid:
  :created_at: !ruby/object:Time 2026-01-02
"""
    assert take(
        {
            "assignment_5_export/submission_metadata.yml": listing,
            "assignment_5_export/submission_1/hw.py": "1",
            "assignment_5_export/submission_2/hw.py": "2",
        }
    ) == {
        ("A", "007"): {"hw.py": "1"},
        ("B", ""): {"hw.py": "1"},
        ("submission_2", ""): {"hw.py": "2"},
    }


def test_a_bad_archive_is_refused_for_its_owner_alone(take, zipped, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 2**20)
    monkeypatch.setattr(unpacking, "MAX_FILES", 20)
    nested = b"x"
    for name in ["hw.py", *["a.zip"] * 3]:
        nested = zipped({name: nested})
    link = zipfile.ZipInfo("hw.py")
    link.external_attr = 0o120777 << 16
    bad = {
        "up": (zipped({"../good.py": "x"}), "leaves its folder"),
        "back": (zipped({"a\\..\\..\\.hidden": "x"}), "leaves its folder"),
        "root": (zipped({"/hw.py": "x"}), "leaves its folder"),
        "large": (zipped({"hw.py": bytes(2**21)}), "more than 1 MB"),
        "many": (zipped({f"{n}.py": "" for n in range(21)}), "more than 20 files"),
        "nested": (nested, "nested more than 3"),
        "deep": (zipped({"a/" * 40 + "hw.py": ""}), "nested more than 32"),
        "link": (zipped({link: "../good.py"}), "is a link"),
        "torn": (zipped({"hw.py": "x"})[:-9], "cannot be read"),
    }
    found = take({"good.py": "1"} | {f"{name}.zip": data for name, (data, _) in bad.items()})
    assert found["good", ""] == {"good.py": "1"}
    for name, (_, words) in bad.items():
        assert words in found[name, ""], name


def test_an_empty_folder_is_a_student_and_a_link_is_not_followed(tmp_path, write):
    folder = write(tmp_path / "in", {"a/hw.py": "1"})
    (folder / "b").mkdir()
    (folder / "c").mkdir()
    (folder / "c" / "hw.py").symlink_to(folder / "a" / "hw.py")
    found = intake(folder)
    assert found["b", ""] == {}
    assert "link" in found["c", ""]


def test_accented_names_sort_among_their_letters(take):
    names = ["adam", "Émile", "Eva", "Łukasz", "Mia", "Øyvind", "Zoë"]
    assert [name for name, _ in take({f"{name}.py": "" for name in names[::-1]})] == names


def test_a_zipped_folder_is_not_one_student(tmp_path, write, zipped):
    write(tmp_path, {"in.zip": zipped({"class/": "", "class/a.py": "1", "class/b/hw.py": "2"})})
    assert list(intake(tmp_path / "in.zip")) == [("a", ""), ("b", "")]
