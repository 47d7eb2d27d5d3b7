from textwrap import dedent

import pytest

from tdcheck.interpret.watching import Watcher
from tdcheck.isolation.access import launcher_for
from tdcheck.model.own_run import Entry, Errand


@pytest.fixture
def accounts(tmp_path):
    def accounts(code, name="learner.py", seconds=20, writes=800, later_seconds=0, **siblings):
        for stem, text in siblings.items():
            (tmp_path / f"{stem}.py").write_text(dedent(text), encoding="utf-8")
        file = tmp_path / name
        file.write_text(dedent(code), encoding="utf-8")
        budget = {"writes": writes, "seconds": seconds, "later_seconds": later_seconds}
        errand = Errand(entry=Entry(str(file)), subject=str(file), **budget)
        return Watcher(launcher_for(file), lambda track: None).watch(errand).accounts

    return accounts


@pytest.fixture
def watch(accounts):
    """The own run alone: (algorithm, its faults or "unchecked" or "pass") for each learner."""
    return lambda *code, **more: [(a.algorithm, outcome(a)) for a in accounts(*code, **more)]


def outcome(account):
    faults = " ".join(fault.id for fault in account.findings.faults)
    return faults or ("unchecked" if account.doubts else "pass")
