"""What stands between a program and its learner: its author's own crash, or our want of a file."""

import ast

import pytest

from tdcheck.interpret.watching import Watcher
from tdcheck.isolation.access import launcher_for
from tdcheck.load.misplaced import find_misplaced
from tdcheck.load.stand_ins import stand_in
from tdcheck.load.tensors import holds_only_arrays
from tdcheck.model.own_run import Entry, Errand

WORLD = """
def walk(s, a):
    t = max(0, s + 2 * a - 1)
    return t, float(t == 4)
"""
LOOP = """
for _ in range(20):
    s = 0
    while s < 4:
        a = random.randrange(2)
        t, reward = walk(s, a)
        Q[s][a] += 0.5 * (reward + 0.9 * max(Q[t]) - Q[s][a])
        s = t
"""
TABLE = "import random\nQ = {s: [0.0, 0.0] for s in range(5)}\n"
RIGHT = TABLE + WORLD + LOOP
CAUGHT = "try:" + LOOP.replace("\n", "\n    ") + "\nexcept Exception as error:\n    print(error)\n"
MISCOUNTED = WORLD.replace("return t,", "return t, s,")
GYM = "import gymnasium\nenv = gymnasium.make('FrozenLake-v1')\nenv.reset()\n"
KEYS = "import pygame\ndef key():\n    for event in pygame.event.get(): return event.key\n"
WALKER = "class Walker: pass\nwalker = Walker()\n"
ADDING = "import absent_machines\nabsent_machines.add_moves(walker)\n"
EACH = "import absent_machines\nways = absent_machines.ways()\nfor each in ways: way = each\n"
PASSES = [("q-learning", "pass")]
CRASHES = {
    "miscounted": (TABLE + MISCOUNTED + LOOP, True),
    "swallowed": (TABLE + MISCOUNTED + CAUGHT, True),
    "tried-again": (TABLE + MISCOUNTED + CAUGHT + LOOP.replace("t, r", "t, _, r"), False),
    "gym-miscounted": (TABLE + GYM + LOOP.replace("walk(s, a)", "env.step(a)"), False),
    "no-action": (TABLE + GYM + LOOP.replace("walk(s, a)", "env.step(None)[:2]"), True),
    "no-key-pressed": (TABLE + GYM + KEYS + LOOP.replace("walk(s, a)", "env.step(key())"), False),
    "set-up": (RIGHT.replace("range(5)", "range(n_cells)"), True),
    "absent-set-up": (RIGHT.replace("range(5)", "range(len(open('map.txt').read()))"), False),
    "attribute": (TABLE + WALKER + LOOP.replace("walk(", "walker.go("), True),
    "attribute-by-absent": (TABLE + WALKER + ADDING + LOOP.replace("walk(", "walker.go("), False),
    "set-in-an-absent-loop": (
        TABLE + EACH + WORLD + LOOP.replace("random.randrange(2)", "way"),
        False,
    ),
    "set-if-possible": (
        "try: far = open('map.txt')\nexcept OSError: pass\n"
        + RIGHT.replace("k(s, a)", "k(s, far)"),
        False,
    ),
    "aside": ("title = name\n" + RIGHT, False),
}


@pytest.mark.parametrize(("code", "is_own"), CRASHES.values(), ids=CRASHES)
def test_only_a_crash_that_its_author_gets_too_breaks_a_learner(tmp_path, code, is_own):
    (file := tmp_path / "learner.py").write_text(code, encoding="utf-8")
    errand = Errand(entry=Entry(str(file)), subject=str(file), writes=300, may_contrive=False)
    mishap = Watcher(launcher_for(file), lambda track: None).watch(errand).run.mishap
    assert bool(mishap and mishap.is_own and mishap.within) == is_own


@pytest.mark.parametrize(
    ("name", "members", "expected"),
    [
        ("gym_walk.envs", [], ("gym-walk/gym_walk", ["envs"])),
        ("OldName.grid", [], ("grid.py", [])),
        ("renamed", ["Grid", "SIZE"], ("grid.py", [])),
        ("renamed", ["Cell"], None),  # two files have it
        ("renamed", ["SIZE"], None),
        ("simulator.grid", ["Robot"], None),
    ],
)
def test_a_misplaced_module_is_found_if_one_file_fits(tmp_path, name, members, expected):
    (tmp_path / "gym-walk/gym_walk").mkdir(parents=True)
    (tmp_path / "gym-walk/gym_walk/__init__.py").touch()
    (tmp_path / "grid.py").write_text(
        "SIZE = 4\nclass Grid: pass\nclass Cell: pass", encoding="utf-8"
    )
    (tmp_path / "other.py").write_text("class Cell: pass", encoding="utf-8")
    found = find_misplaced(tmp_path, name, members)
    assert found == (expected and (tmp_path / expected[0], expected[1]))


def test_a_renamed_file_a_librarys_namesake_and_old_habits_do_not_stop_it(watch):
    start = (
        "from lost import World, walk\nimport test\nfrom numpy import *\nrandom.seed(max(1, 2))\n"
    )
    namesake = "import test, random\ndef reseed(): random.seed((1, 2))"
    code = start + "test.reseed()\n" + TABLE + LOOP
    assert watch(code, world=WORLD + "class World: pass", test=namesake) == PASSES


def test_a_module_may_have_left_a_package_that_is_still_there(watch, tmp_path):
    (tmp_path / "parts").mkdir()
    code = TABLE + "from parts.corridor import walk\n" + LOOP
    assert watch(code, corridor=WORLD) == PASSES


def test_a_table_in_torch_is_followed_unless_it_means_something_else_there(watch):
    table = "import random, torch\nQ = torch.zeros(5, 2, dtype=torch.float32).to('cpu')\n"
    code = table + WORLD + LOOP.replace("max(Q[t])", "torch.max(Q[t].clone())")
    assert watch(code) == PASSES
    assert not holds_only_arrays(ast.parse(table + "best = Q.max(1)[0]"))


def test_joblibs_work_is_done_in_turn():
    joblib = stand_in("joblib")
    assert joblib.Parallel(n_jobs=2)(joblib.delayed(pow)(2, exp=n) for n in (1, 3)) == [2, 8]
    with joblib.Parallel() as run:
        assert run(joblib.delayed(abs)(n) for n in (-1, 3)) == [1, 3]


OLD_GYM = """
import gym, numpy as np
from collections import defaultdict

class Corridor(gym.Env):
    action_space = gym.spaces.Discrete(2)
    ways = 2
    def _reset(self):
        self.x = 0.0
        return self.x
    def _step(self, a):
        self.x = max(0.0, self.x + a - 0.4)
        return self.x, -1.0, self.x > 4, {}

class Binned(gym.ObservationWrapper):
    def _observation(self, x):
        return int(x)

class Halved(gym.RewardWrapper):
    def reward(self, r):
        return r / 2

env = Halved(Binned(Corridor()))
Q = defaultdict(lambda: np.zeros(env.ways))
for _ in range(30):
    s, done = env.reset(), False
    while not done:
        a = env.action_space.sample()
        t, r, done, _ = env.step(a)
        Q[s][a] += 0.5 * (r + 0.9 * Q[t].max() * (not done) - Q[s][a])
        s = t
"""


def test_envs_and_wrappers_of_old_gym_run(watch):
    assert watch(OLD_GYM) == PASSES
