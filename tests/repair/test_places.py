"""With no fix, a fault is still shown at the line that it is about. Nothing is run here."""

import textwrap
from pathlib import Path

import pytest

from tdcheck.model.report import Finding, Report
from tdcheck.repair.edits import changes_for
from tdcheck.repair.index import SourceIndex, edits_for
from tdcheck.repair.locating import pointed, suspects_of

SOURCE = textwrap.dedent("""\
    class World:
        def step(self, action):
            return random.choice(STATES), -1, False
    def choose(state):
        return random.choice([a for a, value_ in enumerate(Q[state]) if value_ == max(Q[state])])
    for episode in range(100):
        state = env.reset()
        action = choose(state)
        while not done:
            next_state, reward, done = env.step(action)
            next_action = choose(state)
            ahead = max(Q[next_state])
            target = reward + gamma * ahead
            Q[state][action] += alpha * (target - Q[state][action])
            state, action = next_state, next_action
""")


def suspects(fault, check, source=SOURCE, line=14, message=""):
    path = Path("code.py")
    finding = Finding(id=fault, message=message, check=check, file=str(path), line=line)
    report = Report(target="", algorithm=None, verdict="fail")
    return finding, suspects_of(finding, report, SourceIndex({path: source.encode()}), path)


@pytest.mark.parametrize(
    ("fault", "check", "line"),
    [
        ("stale-state", "exploration", 11),
        ("uneven-exploration", "exploration", 5),
        ("max-over-unplayed", "update", 12),
        ("terminal-value-not-zero", "terminal", 13),
        ("wrong-update", "update", 14),
    ],
)
def test_the_line_is_that_of_the_term_or_the_choice_not_of_the_store(fault, check, line):
    assert pointed(*suspects(fault, check)).seeds[0].lineno == line


def test_all_missing_imports_are_added_at_once():
    _, code = suspects("crash", "update", "x = np.e\ny = random.random()", 1, "name 'np' is not")
    assert next(changes_for("crash", code))[0].text == "import numpy as np\nimport random\n"


def test_python_2_is_edited_where_it_stands():
    source = "Q = np.zeros((3, 2), int)\nprint 'start'\n" + SOURCE + "print >>log, 'Q', Q\n"
    fault, code = suspects("integer-table", "update", source, line=16)
    assert pointed(fault, code).seeds[0].lineno == 1
    (edit,) = edits_for(next(changes_for(fault.id, code)))
    assert edit.new == ("Q = np.zeros((3, 2), float)",)


def test_no_edit_reads_a_name_before_the_script_sets_it():
    source = "alpha = 0.5\ngamma = 0.9\n" + SOURCE.replace("gamma * ", "")
    fault, code = suspects("gamma-missing", "update", source, line=16)
    lines = {line for c in changes_for(fault.id, code) for e in edits_for(c) for line in e.new}
    assert any("gamma * ahead" in line for line in lines)
    assert lines.isdisjoint({"gamma = gamma", "alpha = alpha", "alpha = gamma"})


def test_a_store_after_the_loop_is_not_taken_for_the_update():
    source = SOURCE.replace("max(Q[next_state])", "Q[next_state][np.argmax(Q[state])]")
    fault, code = suspects("argmax-at-same-state", "update", source + "pi[state] = action\n")
    assert pointed(fault, code).seeds[0].lineno == 12


def test_a_line_whose_edit_broke_the_code_is_not_pointed_at():
    assert (
        pointed(*suspects("stale-state", "exploration"), {(Path("code.py"), 11)}).seeds[0].lineno
        != 11
    )
