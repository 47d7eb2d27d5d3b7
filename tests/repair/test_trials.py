import pytest

import tdcheck
from tdcheck import fixing
from tdcheck.fixing import with_fix
from tdcheck.model.options import Options
from tdcheck.model.report import Finding, Report
from tdcheck.repair import find_fix
from tdcheck.repository.targets import FileJob
from tdcheck.symbolic.verdicts import by_text_alone
from tdcheck.verdict.conviction import convict

UNCALLED = """
def update(Q, state, action, reward, next_state, done, alpha, gamma):
    ahead = 0.0 if done else min(Q[next_state])
    Q[state, action] += alpha * (reward + gamma * ahead - Q[state, action])
"""


def test_only_the_last_check_of_an_edit_tries_an_own_run_that_showed_nothing(tmp_path, monkeypatch):
    watches, examine = [], fixing.examine_file
    monkeypatch.setattr(
        fixing,
        "examine_file",
        lambda job, options: watches.append(options.watches) or examine(job, options),
    )
    (tmp_path / "learner.py").write_text(UNCALLED, encoding="utf-8")
    (report,) = tdcheck.check_file(tmp_path / "learner.py")
    assert report.fix
    assert watches.count(True) == 1
    assert not watches[0]


@pytest.mark.parametrize(
    ("algorithm", "watches", "traces"), [("q-learning", True, False), ("dyna-q", False, True)]
)
def test_an_edit_gets_only_the_start_and_the_tracer_that_showed_the_fault(
    tmp_path, monkeypatch, algorithm, watches, traces
):
    trials = []
    monkeypatch.setattr(fixing, "examine_file", lambda job, options: trials.append(options) or [])
    (file := tmp_path / "learner.py").write_text(UNCALLED, encoding="utf-8")
    fault = Finding(id="min-for-max", message="", check="update", file=str(file), line=4)
    seen = {"algorithm": algorithm, "faults": (fault,), "entry": "main.py", "file": str(file)}
    report = Report(target="learner:update", verdict="fail", **seen)
    fixing.with_fix(report, FileJob(str(file), None, "learner"), Options())
    assert {(t.watches, t.traces, t.entry) for t in trials} == {(watches, traces, "main.py")}


@pytest.mark.parametrize(
    ("cause", "unseen"),
    [("in its own run no episode ended", "the end of an episode"), ("it fits no rule", "")],
)
def test_a_fix_says_what_its_run_could_not_show(tmp_path, cause, unseen):
    (file := tmp_path / "learner.py").write_text(UNCALLED, encoding="utf-8")
    fault = Finding(id="min-for-max", message="", check="update", file=str(file), line=4)
    seen = {"target": "update", "algorithm": "q-learning", "entry": "main.py", "file": str(file)}
    before = Report(verdict="fail", faults=(fault,), **seen)
    after = Report(verdict="unchecked", cause=cause, checks={"update": "pass"}, **seen)
    mended = find_fix(before, file, lambda *trial: after)
    assert (bool(mended.fix), mended.unseen_by_fix) == (bool(unseen), unseen)


REDRAWING = """\
import numpy as np

class Agent:
    def __init__(self, Q, alpha, gamma, epsilon):
        self.Q, self.alpha, self.gamma, self.epsilon = Q, alpha, gamma, epsilon

    def act(self, state):
        if np.random.random() < self.epsilon:
            return np.random.randint(4)
        return np.argmax(self.Q[state])

    def learn(self, s, a, r, t):
        b = self.act(t)
        self.Q[s, a] += self.alpha * (r + self.gamma * self.Q[t, b] - self.Q[s, a])
"""


def test_a_fix_of_the_text_is_read_where_its_lines_have_moved_to(tmp_path):
    (file := tmp_path / "agent.py").write_text(REDRAWING, encoding="utf-8")
    report = convict(by_text_alone(file, 14), target="agent.py:Agent")
    mended = with_fix(report, FileJob(str(file), None, "agent.py"), Options())
    assert [(fault.id, fault.line) for fault in mended.faults] == [("next-action-redrawn", 13)]
    assert (len(mended.fix), mended.unseen_by_fix) == (3, "a run of it")
