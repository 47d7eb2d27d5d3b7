"""A second run rechecks what has changed, and only that. A stale verdict is a wrong one."""

import os

import pytest

import tdcheck.repository.cache


@pytest.fixture
def run(outcome):
    def verdicts_and_cached(*options):
        found = outcome(".", *options)
        return [result["verdict"] for result in found["results"]], found["summary"]["cached"]

    return verdicts_and_cached


def test_only_what_imports_a_changed_file_is_rechecked(project, run, right):
    importing = "from lib.outer import ONE\n" + right.replace("gamma * Q", "gamma * ONE * Q")
    files = {"lib/outer.py": "from .inner import ONE", "lib/inner.py": "ONE = 1"}
    root = project(files | {"a.py": importing, "b.py": right})
    assert run() == (["pass", "pass"], 0)
    project({"README.md": "new", "c.py": ""})
    assert run() == (["pass", "pass"], 4)
    before = (root / "lib/inner.py").stat()
    project({"lib/inner.py": "ONE = 0"})
    os.utime(root / "lib/inner.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    verdicts, cached = run()
    assert (verdicts[0] != "pass", verdicts[1], cached) == (True, "pass", 2)


def test_an_unchecked_file_is_tried_again_beside_a_new_one(project, run, right):
    project({"a.py": right, "b.py": "import absent\n" + right.replace("gamma * Q", "absent.g * Q")})
    verdicts, _ = run()
    project({"worlds.py": "class World: ..."})
    assert (verdicts, run()) == (["pass", "unchecked"], (verdicts, 1))


@pytest.mark.parametrize(
    ("factor", "change"),
    [
        ("int(open('data/one.txt').read())", {"data/one.txt": "0"}),
        ("len(os.listdir('data')) % 2", {"data/two.txt": ""}),
        ("int(not os.path.exists('off'))", {"off": ""}),
    ],
)
def test_data_counts(project, run, factor, change):
    project({"a.py": f"import os\nONE = {factor}", "data/one.txt": "1"})
    assert [run()[1], run()[1]] == [0, 1]
    project(change)
    assert run()[1] == 0


def test_options_software_and_new_callers_count(project, run, monkeypatch):
    project({"a.py": "x = 1"})
    assert [run()[1], run()[1], run("--seed", "1")[1], run("--no-cache")[1]] == [0, 1, 0, 0]
    project({"main.py": "import a"})
    assert [run()[1], run()[1]] == [0, 2]
    monkeypatch.setattr(tdcheck.repository.cache, "_software", lambda: "upgraded")
    assert run()[1] == 0


def test_what_compiled_code_may_have_read_is_not_kept(project, run):
    project({"a.py": "import sqlite3\ntable = sqlite3.connect('q.db')"})
    assert [run()[1], run()[1]] == [0, 0]


def test_a_cache_that_is_damaged_or_in_the_project_is_not_used(project, run, tmp_path, monkeypatch):
    root = project({"a.py": "x = 1"})
    run()
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [run()[1], run()[1]] == [0, 1]
    inside = (tmp_path / "cache").rename(root / ".cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: inside)
    assert run()[1] == 0
