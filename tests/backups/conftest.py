import shutil
from pathlib import Path

import pytest

import tdcheck
from tdcheck.backups.hearing import evidence_of
from tdcheck.backups.watching import Listener
from tdcheck.isolation.access import launcher_for
from tdcheck.model.own_run import Entry, Errand
from tdcheck.verdict.conviction import convict

FOLDER = Path(__file__).parents[2] / "benchmarks/accuracy/backups"


@pytest.fixture
def saved(tmp_path):
    """One of the right programs, after some edits."""

    def save(name, *edits):
        source = (FOLDER / f"{name}.py").read_text(encoding="utf-8")
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert source.count(old) == 1, old
            source = source.replace(old, new)
        shutil.copy(FOLDER / "worlds.py", tmp_path)
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        return tmp_path / f"{name}.py"

    return save


@pytest.fixture
def heard():
    """By the backups of its own run alone, which is quicker."""

    def hear(path, writes=700):
        errand = Errand(entry=Entry(str(path)), subject=str(path), writes=writes)
        hearings = Listener(launcher_for(path)).own_run(errand)
        return [convict(evidence_of(each, str(path), None), target="") for each in hearings]

    return hear


@pytest.fixture
def judged(heard):
    def judge(path, writes=700):
        report, *_ = heard(path, writes) or tdcheck.check_file(path, find_fix=False)
        return report

    return judge
