"""A learner that its program does not reach is still seen, and is convicted only of its rule."""

import ast

import pytest

import tdcheck
from tdcheck.model.own_run import Entry, Errand
from tdcheck.observe.recorder import Recorder
from tdcheck.observe.rewriting import HOOKS, Rewriter

LEARNER = """
import random

Q = {s: [0.0, 0.0] for s in range(5)}

def train(episodes, world):
    for _ in range(episodes):
        s = 0
        while s < 4:
            a = random.randrange(2)
            t, reward = world(s, a)
            Q[s][a] += 0.5 * (reward + 0.9 * max(Q[t]) - Q[s][a])
            s = t
"""
WALK = """
def walk(s, a):
    t = max(0, s + 2 * a - 1)
    return t, float(t == 4)
"""
PASSES = [("q-learning", "pass")]
STARTS = {
    "if-false": "if False:\n    train(20, walk)",
    "usage": "import sys\nif len(sys.argv) < 2:\n    sys.exit('usage')\ntrain(20, walk)",
    "switch": "on = False\nfor _ in range(20):\n    if on:\n        train(1, walk)",
    "comment": "# world = walk\n# train(20, world)",
    "indented": "def main():\n    world = walk\n##    train(20, world)\nmain()",
    "mode": "MODE = 'play'\nfor _ in range(20):\n    if MODE == 'play':\n        print(Q)\n"
    "    else:\n        train(1, walk)",
    "given up": "def main():\n    try:\n        best = open('best.txt')\n    except OSError:\n"
    "        raise SystemExit\n    for _ in range(20):\n        train(1, walk)\n"
    "        print(best)\nmain()",
    "repeats": "def run(often):\n    for _ in range(often):\n        train(1, walk)",
    "quoted": "''' world = walk\ntrain(20, world) '''",
    "nested": "".join(f"{' ' * n}for _ in [0]:\n" for n in range(9))
    + " " * 9
    + "x = 0\nif False:\n    train(20, walk)",
    "flag": "import sys\nmodes = [w for w in sys.argv[1:] if w == '-t'] * (len(sys.argv) > 1)\n"
    "train(20 * len(modes), walk)",
    "saved": "def main():\n    old = open('table.pkl')\n    train(20, walk)\nmain()",
    "resumed": "import pickle\nsaved = 'table.pkl'\nif not saved:\n    world = walk\n"
    "else:\n    world = pickle.load(open(saved, 'rb'))\ntrain(20, world)",
    "button": "import tkinter\ntkinter.Button(command=lambda: train(1, walk))\nexit()",
    "thread": "import threading\nthreading.Thread(target=train, args=(20, walk)).start()",
    "asyncio": "import asyncio\nasync def main():\n    train(20, walk)\nasyncio.run(main())",
    "arguments": "def run(n_episodes):\n    for _ in range(n_episodes):\n        train(1, walk)",
    "argparse": "import argparse\np = argparse.ArgumentParser()\n"
    "p.add_argument('games', type=int)\ntrain(p.parse_args().games, walk)",
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_it_is_reached(watch, start):
    assert watch(LEARNER + WALK + start) == PASSES


def test_a_mode_that_was_forced_holds_wherever_it_is_tested(watch):
    learner = """
    class Sarsa:
        Q = {s: [0.0, 0.0] for s in range(5)}
        def update(self, s, a, reward, t, choose):
            b = choose(self.Q[t])
            self.Q[s][a] += 0.5 * (reward + 0.9 * self.Q[t][b] - self.Q[s][a])
            return b
    """
    main = f"""
import random
from learner import Sarsa
from other import Idle
{WALK}
def choose(row):
    return random.randrange(2) if random.random() < 0.5 else row.index(max(row))
mode = "idle"
if mode == "idle":
    agent = Idle()
else:
    agent = Sarsa()
for _ in range(60):
    s, a = 0, choose(Sarsa.Q[0])
    while s < 4:
        if mode == "idle":
            a = choose(Sarsa.Q[s])
        t, reward = walk(s, a)
        s, a = t, agent.update(s, a, reward, t, choose)
"""
    other = "class Idle:\n    def update(self, *step):\n        return 0"
    assert watch(learner, main=main, other=other) == [("sarsa", "pass")]


def test_a_mode_that_is_tested_word_by_word_is_one_mode(watch):
    learner = f"{LEARNER}\nclass Ours:\n    def fit(self, walk):\n        train(20, walk)"
    main = f"""
from learner import Ours
{WALK}
class Theirs:
    def fit(self, walk):
        pass
name = "theirs"
if name == "ours":
    agent = Ours()
if name == "theirs":
    agent = Theirs()
agent.fit(walk)
"""
    assert watch(learner, main=main) == PASSES


def test_a_slow_loop_that_leads_elsewhere_is_left(watch):
    main = f"from learner import train\n{WALK}\nwhile True:\n    pass\ntrain(20, walk)"
    assert watch(LEARNER, seconds=0.45, main=main) == PASSES


@pytest.mark.parametrize("within", ["if True:", "def main():"])
def test_the_other_learners_of_a_driver_are_passed_over(watch, within):
    learner = f"{LEARNER}\nclass Ours:\n    def fit(self, walk):\n        train(20, walk)"
    other = "class Theirs:\n    def fit(self, walk):\n        sum(range(10**6))"
    main = f"""
from learner import Ours
from other import Theirs
{WALK}
def compare(agent):
    for _ in [1, 2] * 9999:
        agent.fit(walk)
main = int
{within}
    compare(Theirs())
    compare(Ours())
main()
"""
    assert watch(learner, seconds=0.3, main=main, other=other) == PASSES


def test_a_large_table_is_filled_in_unwatched():
    fill = "for s in range(5, 9000):\n    Q[s] = {}\n    for a in (0, 1):\n        Q[s][a] = 0.0\n"
    recorder = Recorder(Errand(entry=Entry(""), subject=""))
    loop = Rewriter("", recorder.places, floors=False).rewrite(ast.parse(fill).body[0])
    exec(compile(ast.Module([loop], []), "", "exec"), {HOOKS: recorder, "Q": (table := {})})
    assert table == {s: {0: 0.0, 1: 0.0} for s in range(5, 9000)}
    assert 0 < sum(len(log.stores) for log in recorder.logs.values()) < 5000


def test_a_world_is_made_from_the_class_that_has_what_is_asked_of_it(watch):
    learner = LEARNER.replace("world(s, a)", "world.move(s, a)").replace("s = 0", "s = world.start")
    world = f"{WALK}\nclass Walk:\n    start = 0\n    move = staticmethod(walk)"
    assert watch(learner, decoy="class Other:\n    start = 0", world=world) == PASSES


def test_steered_it_is_convicted_of_its_formula(watch):
    wrong = LEARNER.replace("max(Q[t]) - Q[s][a])", "(max(Q[t]) - Q[s][a]))")
    assert watch(wrong + WALK + STARTS["if-false"])[0][1] == "gamma-misplaced"


def test_steered_it_is_not_convicted_of_its_settings(watch):
    choice = "random.randrange(2) if random.randint(0, 1) < 0.1 else Q[s].index(max(Q[s]))"
    code = LEARNER.replace("random.randrange(2)", choice) + WALK
    assert watch(code + "train(600, walk)")[0][1] == "whole-number-coin"
    assert watch(code + "if False:\n    train(600, walk)")[0][1] == "unchecked"


@pytest.mark.parametrize(
    ("start", "verdict"),
    [
        ("for _ in range(20):\n    train(1)", "fail"),
        ("if False:\n    for _ in range(20):\n        train(1)", "unchecked"),
        ("n = int(input())\nfor _ in range(n):\n    train(1)", "unchecked"),
    ],
    ids=["own", "steered", "answered"],
)
def test_a_crash_before_any_write_convicts_unless_something_was_made_up(tmp_path, start, verdict):
    (tmp_path / "learner.py").write_text(LEARNER + WALK + start, encoding="utf-8")
    reports = tdcheck.check_file(tmp_path / "learner.py", find_fix=False)
    assert ("fail" in {report.verdict for report in reports}) == (verdict == "fail")


def test_a_flag_that_each_step_passes_is_no_switch(watch):
    learner = """
    Q = {s: [0.0, 0.0] for s in range(5)}

    def learn(s, a, reward, t, is_last=False):
        if is_last:
            Q[s][a] += 0.5 * (reward - Q[s][a])
            return
        Q[s][a] += 0.5 * (reward + 0.9 * max(Q[t]) - Q[s][a])
    """
    loop = LEARNER.partition("Q[s][a] +=")[0] + "learn(s, a, reward, t, t == 4); s = t\n"
    main = f"from learner import learn\n{loop}{WALK}{STARTS['if-false']}"
    assert watch(learner, main=main) == PASSES


def test_code_that_is_switched_off_is_not_run_unconfined(tmp_path):
    mark = tmp_path / "ran"
    start = f"if False:\n    open({str(mark)!r}, 'w')\n    train(20, walk)"
    (tmp_path / "learner.py").write_text(LEARNER + WALK + start, encoding="utf-8")
    tdcheck.check_file(tmp_path / "learner.py", find_fix=False, trust=True)
    assert not mark.exists()


def test_the_command_in_its_readme_starts_it(watch, tmp_path):
    (tmp_path / "README.md").write_text("Run `python learner.py walk`.", encoding="utf-8")
    start = "import sys\ntrain(20, {'walk': walk}[sys.argv[1]])"
    assert watch(LEARNER + WALK + start) == PASSES


def test_it_gets_as_many_arguments_as_it_takes(watch):
    start = "import sys\nif len(sys.argv) > 1:\n    games = int(sys.argv[1])\ntrain(games, walk)"
    assert watch(LEARNER + WALK + start) == PASSES


@pytest.mark.parametrize(("before", "fails"), [("s = 0", True), ("s = over = 0", False)])
def test_a_loop_that_tests_what_is_not_yet_set_cannot_run(tmp_path, before, fails):
    code = LEARNER.replace("s = 0", before).replace("s < 4", "not over")
    (tmp_path / "learner.py").write_text(code.replace("s = t", "s, over = t, t == 4"), "utf-8")
    reports = tdcheck.check_file(tmp_path / "learner.py", find_fix=False)
    assert ("fail" in {report.verdict for report in reports}) == fails


def test_a_tuple_that_is_made_a_tuple_again_is_not_its_own_origin(watch):
    heaps = "heaps = tuple([4, 3, 2])\nheaps = tuple(heaps)\nprint(sum(heaps))\n"
    assert watch(LEARNER + WALK + heaps + "train(20, walk)", seconds=1) == PASSES
