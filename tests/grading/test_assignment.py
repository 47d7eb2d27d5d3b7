import pytest

from tdcheck.algorithms import ALGORITHMS
from tdcheck.grading.assignment import read_assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.marking import mark_task
from tdcheck.grading.results import Attempt, Remark

TWO = """title = "T"
[[task]]
algorithm = "sarsa"
name = "sarsa"
points = 10

[[task]]
algorithm = "mc-prediction"
"""


@pytest.fixture
def read(tmp_path):
    def parse(text, encoding="utf-8"):
        (tmp_path / "a.toml").write_bytes(text.encode(encoding))
        return read_assignment(tmp_path / "a.toml")

    return parse


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TWO, ["line 7 (task 2)", "points"]),
        (TWO + "pionts = 1", ["line 9 (task 2, pionts)", 'did you mean "points"']),
        (TWO + 'points = "ten"', ["line 9 (task 2, points)", "expected a number"]),
        (TWO + "points = -1", ["line 9", ">= 0"]),
        (TWO + "points = nan", ["line 9"]),
        (TWO + "points = 1\nweights = { updat = 1 }", ["line 10", 'did you mean "update"']),
        (TWO + "points = 1\nweights = { on-policy = 1 }", ["line 10", "unknown check"]),
        (TWO + 'points = 1\nvariant = "first visit"', ["line 10", '"first-visit"']),
        (TWO + 'points = 1\nname = "sarsa"', ["line 10", "already grades"]),
        (TWO + 'points = 1\nmodules = ["gone.py"]', ["line 10", "gone.py"]),
        (TWO + 'points = 1\nmodules = ["."]', ["whole folder"]),
        (TWO + 'points = 1\nforbid = ["mushroom-rl"]', ["line 10", "not a name"]),
        (TWO.replace('"sarsa"', '"SARSA"', 1) + "points = 1", ["line 3", 'mean "sarsa"']),
        (TWO + "points = 1\n[limits]\nsecs = 1", ["line 11 (limits, secs)"]),
        (TWO + "points = ", ["not valid TOML"]),
        ('title = "T"', ["[[task]]"]),
        ("format = 2\n" + TWO, ["line 1", "only format 1"]),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, words):
    with pytest.raises(UsageError) as error:
        read(text)
    for word in words:
        assert word in str(error.value)


def test_a_file_saved_on_windows_reads_alike(read):
    text = TWO + "points = 2.5\n"
    assert read(text.replace("\n", "\r\n"), "utf-8-sig") == read(text)


def test_init_writes_an_assignment_that_reads_and_overwrites_nothing(tdcheck, tmp_path):
    result = tdcheck("init", tmp_path, *(f"--task={name}" for name in ALGORITHMS))
    assert "tdcheck check homework.py" in result.output
    defined = {}
    exec((tmp_path / "homework.py").read_text(encoding="utf-8"), defined)
    tasks = read_assignment(tmp_path / "assignment.toml").tasks
    assert [task.algorithm for task in tasks if task.name in defined] == list(ALGORITHMS)
    assert tdcheck("init", tmp_path).exit_code == 2
    assert read_assignment(tmp_path / "assignment.toml").tasks == tasks


WEIGHTED = """title = "T"
[weights]
update = 4
truncation = 1
exploration = 3
parameters = 1
protocol = 1
[[task]]
algorithm = "mc-control"
points = 20
"""
PASSES = dict.fromkeys(["update", "truncation", "exploration", "parameters", "protocol"], "pass")


@pytest.mark.parametrize(
    ("settings", "statuses", "earned", "review"),
    [
        ("", {}, 20, False),
        ("", {"truncation": "fail"}, 18, False),
        ("", {"update": "fail", "exploration": "blocked"}, 6, False),
        ("weights.truncation = 0", {"truncation": "fail"}, 20, False),
        ("", {"exploration": "inapplicable", "truncation": "fail"}, 17.14, False),
        ('require = ["exploration"]', {"exploration": "inapplicable"}, 14, False),
        ("", {"exploration": "unchecked"}, 14, True),
        ('variant = "every-visit"', {}, 20, False),
        ('variant = "first-visit"', {}, 14.29, False),
    ],
)
def test_points_are_shared_by_weight(read, settings, statuses, earned, review):
    attempt = Attempt(outcome="fail", checks=PASSES | statuses, variants=("every-visit",))
    mark = mark_task(read(WEIGHTED + settings).tasks[0], attempt)
    assert (mark.earned, mark.review) == (earned, review)


def test_code_that_learns_nothing_earns_nothing(read):
    faults = (Remark(id="no-learning", message=""),)
    attempt = Attempt(outcome="fail", checks=PASSES | {"update": "fail"}, faults=faults)
    assert mark_task(read(WEIGHTED).tasks[0], attempt).earned == 0
