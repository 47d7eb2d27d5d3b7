import csv
import io
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tdcheck.isolation import sandbox
from tdcheck.isolation.sandbox import Confinement
from tdcheck.ui.cli import app

EXAMPLE = Path(__file__).parents[2] / "examples" / "course"


@pytest.fixture(scope="session")
def fork_server():
    """It holds nothing of any run, so one serves them all, and each is spared its start."""
    if sys.platform != "linux":
        yield None
        return
    line = sandbox.Line(for_submissions=True)
    yield SimpleNamespace(ask=line.ask, close=lambda: None)
    line.close()


@pytest.fixture(autouse=True)
def _shared_server(fork_server, monkeypatch):
    monkeypatch.setattr(sandbox, "Line", lambda for_submissions: fork_server)


@pytest.fixture(scope="session")
def example():
    return EXAMPLE


@pytest.fixture(scope="session")
def right():
    """A right Q-learning, then a right SARSA."""
    return (EXAMPLE / "submissions" / "right.py").read_text()


@pytest.fixture(scope="session")
def confined():
    available = Confinement.available()
    if not (available.landlock and available.seccomp):
        pytest.skip("needs Landlock and seccomp")


@pytest.fixture(scope="session")
def write():
    def files(folder, contents):
        for name, data in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return folder

    return files


@pytest.fixture(scope="session")
def zipped():
    def pack(contents):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, data in contents.items():
                packed.writestr(name, data)
        return archive.getvalue()

    return pack


@pytest.fixture(scope="session")
def tdcheck():
    return lambda *words: CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="session")
def grade(tdcheck):
    """Grade folder/in by folder/assignment.toml into folder/out. Gives grades.csv by student."""

    def run(folder, *options, submissions="in"):
        paths = folder / "assignment.toml", folder / submissions, "--out", folder / "out"
        result = tdcheck("grade", *paths, "--jobs=1", "--seed=1", "--trust-submissions", *options)
        assert result.exit_code == 0, result.output
        run.output = result.output
        with open(folder / "out" / "grades.csv", encoding="utf-8-sig", newline="") as file:
            return {row["student"]: row for row in csv.DictReader(file)}

    return run
