from textwrap import dedent

import pytest

from tdcheck.interpret.watching import Watcher
from tdcheck.isolation.access import launcher_for
from tdcheck.model.own_run import Entry, Errand


@pytest.fixture
def watch(tmp_path):
    """The own run alone: (algorithm, its faults or "unchecked" or "pass") for each learner."""

    def watch(code, name="learner.py", seconds=20, **siblings):
        for stem, text in siblings.items():
            (tmp_path / f"{stem}.py").write_text(dedent(text), encoding="utf-8")
        file = tmp_path / name
        file.write_text(dedent(code), encoding="utf-8")
        errand = Errand(entry=Entry(str(file)), subject=str(file), writes=800, seconds=seconds)
        accounts = Watcher(launcher_for(file), lambda track: None).watch(errand).accounts
        return [(each.algorithm, outcome(each)) for each in accounts]

    return watch


def outcome(account):
    faults = " ".join(fault.id for fault in account.findings.faults)
    return faults or ("unchecked" if account.doubts else "pass")
