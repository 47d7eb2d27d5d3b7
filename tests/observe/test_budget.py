"""A file has one budget, which is spent where it may change the verdict."""

import itertools
import signal

import pytest

from tdcheck.interpret.starting import Starter
from tdcheck.interpret.watching import _Attempt, _dead_ends
from tdcheck.model.own_run import Entry, Errand, OwnRun, Track
from tdcheck.observe import pacing

LEARNER = """
def train():
    for s in range(9):
        Q[s] += 0.1 * (1 - Q[s])
train()
"""


def turns_given(monkeypatch, each_turn, seconds_a_check=0.05):
    clock = itertools.count(step=seconds_a_check)
    monkeypatch.setattr(pacing.time, "process_time", lambda: next(clock))
    reads, turns = [], []
    pace = pacing.Pace(2.5, reads)
    with pytest.raises(pacing.Enough):
        for _ in pace.loop():
            turns.append(each_turn(pace, reads))
    return len(turns), pace.is_quiet


def test_a_run_that_looks_at_no_table_ends_early(monkeypatch):
    quiet, is_quiet = turns_given(monkeypatch, lambda pace, reads: None)
    assert is_quiet
    for activity in (lambda pace, reads: reads.append(0), lambda pace, reads: pace.stir()):
        busy, is_quiet = turns_given(monkeypatch, activity)
        assert busy > 2 * quiet
        assert not is_quiet


def test_a_slow_import_is_not_taken_for_quiet(monkeypatch):
    assert not turns_given(monkeypatch, lambda pace, reads: None, seconds_a_check=1)[1]


@pytest.fixture
def started(tmp_path):
    """The files that are started, each with its time, where every run takes all that it gets."""
    (subject := tmp_path / "learner.py").write_text(LEARNER, encoding="utf-8")
    for name in "abc":
        (tmp_path / f"{name}.py").write_text("import learner\nlearner.train()\n", encoding="utf-8")

    def start(**given):
        made = []

        def attempt(errand):
            made.append((errand.entry.file.rpartition("/")[2], errand.seconds))
            return _Attempt(errand, OwnRun(seconds=errand.seconds), [])

        errand = Errand(entry=Entry(str(subject)), subject=str(subject), **given)
        Starter(attempt).best(errand, lambda same: same)
        return made

    return start


def test_the_runs_of_a_file_share_its_time(started):
    assert started(allowance=4.0, seconds=2.5) == [("learner.py", 2.5), ("a.py", 1.5)]


def test_a_known_dead_end_is_not_started_again(started, tmp_path):
    avoided = (Entry(str(tmp_path / "learner.py")),)
    assert [name for name, _ in started(avoided=avoided)] == ["a.py", "b.py"]


def test_an_edit_is_tried_only_on_the_start_that_showed_the_fault(started):
    assert [name for name, _ in started(only="c.py")] == ["c.py"]


def test_a_start_is_a_dead_end_only_if_no_way_of_running_it_got_anywhere():
    brief, quiet, busy = OwnRun(is_brief=True), OwnRun(is_quiet=True), OwnRun()
    writing = OwnRun(tracks=[Track(places=[], callers=[], entries=[], writes=[], held={})])
    runs = {"a": [brief, brief], "b": [brief, busy], "c": [quiet, busy], "d": [quiet, writing]}
    made = [(Entry(name), run) for name, own in runs.items() for run in own]
    made = [(Errand(entry=entry, subject=entry.file), run) for entry, run in made]
    assert [entry.file for entry in _dead_ends(made)] == ["a", "c"]


def test_a_learner_with_no_loop_is_ended_once_it_has_shown_enough(monkeypatch):
    clock = itertools.count(step=0.05)
    monkeypatch.setattr(pacing.time, "process_time", lambda: next(clock))
    pace = pacing.Pace(2.5, [])
    pace.wanted()
    with pytest.raises(pacing.Enough):
        for _ in range(10_000):
            pace.unwanted()
    assert pace.is_idle


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_a_loop_of_slow_turns_is_left_at_the_first_turn_past_its_time(monkeypatch):
    turns = []
    monkeypatch.setattr(pacing.time, "process_time", lambda: len(turns))  # a second each
    pace = pacing.Pace(2.5, turns)
    with pytest.raises(pacing.Enough), pace.backstop():
        for turn in pace.loop():
            turns.append(turn)
            if len(turns) == 3:
                signal.raise_signal(signal.SIGVTALRM)
    assert len(turns) == 3
