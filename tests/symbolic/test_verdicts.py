"""What the text shows, beside what running shows."""

import pytest

import tdcheck

ROBOT = """
import numpy as np

class Brain:
    def __init__(self, camera):
        self.q, self.alpha, self.gamma = {}, 0.1, 0.9
        camera.frames.decode("raw").split()

    def learn(self, picture, move, prize, later):
        row, ahead = self.q[picture.tobytes()], self.q[later.tobytes()]
        row[move] += self.alpha * (prize + self.gamma * max(ahead) - row[move])
"""
WRONG = ROBOT.replace(" - row[move])", ")")


@pytest.fixture
def check(tmp_path):
    def check(code):
        (file := tmp_path / "brain.py").write_text(code, encoding="utf-8")
        (report,) = tdcheck.check_file(file)
        return report

    return check


def test_a_right_text_is_no_pass(check):
    assert check(ROBOT).verdict == "unchecked"


def test_a_wrong_text_fails_at_its_line_with_a_fix_that_says_how_far_it_was_checked(check):
    report = check(WRONG)
    assert [(fault.id, fault.line) for fault in report.faults] == [("old-value-not-subtracted", 11)]
    assert "row[move])" in report.fix[0].new[0]
    assert "a run of it was not seen" in str(report)


def test_a_branch_that_the_own_run_never_takes_is_a_warning(check):
    report = check(
        """
import random

def train(is_eager, alpha=0.5, gamma=0.9):
    Q = [[0.0, 0.0] for _ in range(5)]
    for _ in range(40):
        s = 0
        while s < 4:
            a = random.randrange(2)
            t = s + a
            if is_eager:
                Q[s][a] += alpha * (-1 + gamma * max(Q[t]))
            else:
                Q[s][a] += alpha * (-1 + gamma * max(Q[t]) - Q[s][a])
            s = t

train(False)
"""
    )
    assert report.verdict == "pass"
    assert "own-env-only" in report.ids
