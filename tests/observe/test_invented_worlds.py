"""Where its world is absent a program gets a made-up one, which may show its rule and no more."""

import pytest

import tdcheck
from tdcheck.interpret.watching import Watched, Watcher
from tdcheck.isolation.access import launcher_for
from tdcheck.model.own_run import Entry, Errand, OwnRun

SARSA = """
import random
from collections import defaultdict
import gym, gym_absent

env = gym.make("Absent-v0")
Q = defaultdict(lambda: [0.0] * env.action_space.n)

def choose(s):
    return env.action_space.sample() if random.random() < 0.3 else Q[s].index(max(Q[s]))

for episode in range(30):
    s, done = tuple(env.reset()), False
    a = choose(s)
    while not done:
        seen, reward, done, info = env.step(a)
        t = tuple(seen)
        b = choose(t)
        Q[s][a] += 0.5 * (reward + 0.9 * Q[t][b] - Q[s][a])
        s, a = t, b
"""
BINS = "tuple(seen)", "tuple(int(x / 0.9) for x in seen)"
MASK = "0.9 * Q[t][b]", "0.9 * Q[t][b] * (not done)"
REDRAW = "s, a = t, b", "s, a = t, choose(t)"
UNFLAGGED = "seen, reward, done, info = env.step(a)", "seen, reward = env.move(a)"
GOAL = "Q[s][a] +=", "if s[0] == 2: Q[s][a] = reward\n        else: Q[s][a] +="
SETTINGS = 'alpha = gym_absent.ask("a")\nlog = gym_absent.ask("b") + "/log"\ndef choose'
EDITS = {
    "right": ([], "pass"),
    "simulator": ([('gym.make("Absent-v0")', "gym_absent.Robot()")], "pass"),
    "settings": ([("def choose", SETTINGS), ("+= 0.5", "+= alpha")], "pass"),
    "formula": ([("0.9 * Q[t][b] - Q[s][a])", "0.9 * (Q[t][b] - Q[s][a]))")], "gamma-misplaced"),
    "redrawn": ([REDRAW], "next-action-redrawn"),
    "index": ([("Q[t][b]", "np.argmax(Q[t])"), ("gym,", "numpy as np, gym,")], "argmax-for-max"),
    "masked-bins": ([BINS, MASK], "pass"),
    # Each of the rest may be right or wrong on its author's world.
    "unmasked-bins": ([BINS], None),
    "unflagged-ends": ([BINS, ("not done:", "not env.is_over():"), UNFLAGGED], None),
    "valued-goal": ([GOAL], None),
    "random-rows": ([("[0.0] *", "[random.random()] *")], None),
    "absent-discount": ([("0.9 * Q", "gym_absent.settings().y * Q")], None),
    "illegal-actions": ([("t, b\n", "t, b if env.allows(t, b) else choose(t)\n")], None),
    "own-crash": ([("b = choose(t)", "b = a; Q.appnd(t)")], None),
}


def on_invented_world(folder, code, **siblings):
    for stem, text in (siblings | {"learner": code}).items():
        (folder / f"{stem}.py").write_text(text, encoding="utf-8")
    file = str(folder / "learner.py")
    errand = Errand(entry=Entry(file), subject=file)
    watcher = Watcher(launcher_for(folder / "learner.py"), lambda track: None)
    watched = Watched(errand, [], OwnRun(), stranded=(errand,))
    accounts = watcher.on_invented_world(watched, errand, may_call=False).accounts
    return next((" ".join(f.id for f in a.findings.faults) or "pass" for a in accounts), None)


@pytest.mark.parametrize(("edits", "expected"), EDITS.values(), ids=EDITS)
def test_only_what_holds_on_any_world_is_a_verdict(tmp_path, edits, expected):
    code = SARSA
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    assert on_invented_world(tmp_path, code) == expected


def test_a_world_of_its_own_that_cannot_run_is_replaced(tmp_path):
    game = "class Game:\n    def __init__(self): open('level.txt')\n    def step(self, a): ..."
    code = SARSA.replace(*MASK).replace('gym.make("Absent-v0")', "Game()")
    assert on_invented_world(tmp_path, "from game import Game" + code, game=game) == "pass"


def test_absent_data_is_made_up(tmp_path):
    code = """
import numpy as np
Q = np.zeros((20, 4))
steps = np.loadtxt("steps.csv")
for s, a, reward, t in steps:
    Q[s, a] += 0.1 * (reward + 0.9 * Q[t].max() - Q[s, a])
"""
    (tmp_path / "learner.py").write_text(code, encoding="utf-8")
    [report] = tdcheck.check_file(tmp_path / "learner.py")
    assert report.verdict == "pass"
    assert "made up in place of its data" in report.reading[0]
