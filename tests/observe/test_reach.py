"""Habits of real programs that stand between a run and its verdict."""

import pytest

import tdcheck
from tdcheck.interpret.watching import Watcher
from tdcheck.isolation.access import launcher_for
from tdcheck.model.own_run import Entry, Errand

WALK = """
import random
import numpy as np

def walk(s, a):
    t = max(0, s + 2 * a - 1)
    return t, float(t == 4), t == 4
"""
TABLE = "Q = np.zeros((5, 2))\n"
LOOP = """
for _ in range(150):
    s, done = 0, False
    while not done:
        a = random.randrange(2)
        t, reward, done = walk(s, a)
        Q[s, a] += 0.5 * (reward + 0.9 * Q[t].max() - Q[s, a])
        s = t
"""
AGENT = """
import random

class Learner:
    def __init__(self):
        self.Q = {s: [0.0, 0.0] for s in range(5)}

    def update(self, s, a, reward, t):
        self.Q[s][a] += 0.5 * (reward + 0.9 * max(self.Q[t]) - self.Q[s][a])
"""
PLANNER = """
import numpy as np

gamma, chances = 0.9, (0.8, 0.1, 0.1, 1 - 0.8 - 0.1 - 0.1)
V = np.zeros(SIZE)
for _ in range(60):
    old = V.copy()
    for s in range(1, 8):
        V[s] = max(
            sum(p * (-1 + gamma * old[min(max(s + a * d, 0), 7)]) for p, d in zip(chances, MOVES))
            for a in (-1, 1)
        )
"""
PASSES = [("q-learning", "pass")]


def test_two_loops_of_a_script_that_train_one_table_are_judged_apart(watch):
    wrong = LOOP.replace("0.9 * Q[t].max() - Q[s, a]", "0.9 * (Q[t].max() - Q[s, a])")
    assert watch(WALK + TABLE + LOOP + LOOP) == PASSES * 2
    assert [v for _, v in watch(WALK + TABLE + LOOP + wrong)] == ["pass", "gamma-misplaced"]


def test_a_learner_is_picked_from_its_programs_menu(watch):
    main = f"""{WALK}
from learner import Learner
from other import Idle

AGENTS = {{"idle": Idle, "q": Learner}}
name = open(__file__).read()[:0] + "idle"
agent = AGENTS[name]()
for _ in range(60):
    s, done = 0, False
    while not done:
        a = random.randrange(2)
        t, reward, done = walk(s, a)
        agent.update(s, a, reward, s if name == "idle" else t)
        s = t
"""
    other = "class Idle:\n    def update(self, *step):\n        pass"
    assert watch(AGENT, main=main, other=other) == PASSES


def test_data_is_found_in_the_folder_next_door(watch, tmp_path):
    for folder in (".git", "src", "maps"):
        (tmp_path / folder).mkdir()
    (tmp_path / "maps/line.txt").write_text("S...G", encoding="utf-8")
    table = "Q = np.zeros((len(open('line.txt').read()), 2))\n"
    assert watch(WALK + table + LOOP, name="src/learner.py") == PASSES


def test_a_learner_that_its_values_hold_in_one_corner_is_made_to_roam(watch):
    code = """
    import random
    Q = {s: [0.0, 0.0] for s in range(13)}
    for _ in range(100):
        s = 0
        while s < 12:
            a = random.randrange(2) if random.random() < 0.1 else Q[s].index(max(Q[s]))
            t = max(0, s + 2 * a - 1)
            Q[s][a] += 0.5 * ((t == 0) + 0.9 * max(Q[t]) - Q[s][a])
            s = t
    """
    assert watch(code, writes=1500) == PASSES


def test_a_running_maximum_over_entries_that_may_be_absent_is_q_learning(watch):
    best = """
Q = {}
def best(t):
    top = -float("inf")
    for a in (0, 1):
        value = Q[t, a] if (t, a) in Q else 0
        if value > top:
            top = value
    return top
"""
    update = "Q[s, a] = 0.5 * Q.get((s, a), 0) + 0.5 * (reward - 1 + 0.9 * best(t))"
    loop = LOOP.replace("Q[s, a] += 0.5 * (reward + 0.9 * Q[t].max() - Q[s, a])", update)
    assert watch(WALK + best + loop) == PASSES


def test_steps_drawn_one_by_one_are_convicted_of_their_formula(watch):
    code = f"""{WALK}{TABLE}
for _ in range(300):
    s, a = random.randrange(4), random.randrange(2)
    t, reward, _ = walk(s, a)
    Q[s, a] += 0.5 * (reward + 0.9 * Q[t, np.argmax(Q[t])])
"""
    assert watch(code)[0][1] == "old-value-not-subtracted"


def test_an_entry_that_discounts_itself_fails_though_no_episode_ends(watch):
    code = f"""{WALK}{TABLE}
gamma, s = 0.9, 0
for _ in range(900):
    a = random.randrange(2)
    Q[s, a] = 0.9 * Q[s, a] + 0.1 * (-1.0 + gamma * Q[s, a])
    s = (s + 2 * a - 1) % 5
"""
    assert watch(code)[0][1] == "bootstraps-from-same-state"


@pytest.mark.parametrize("size", [8, 5000])
def test_a_planner_may_round_a_chance_below_zero_and_copy_a_large_table(watch, size):
    code = f"SIZE, MOVES = {size}, (1, 0, -1, 2)" + PLANNER
    assert watch(code) == [("value-iteration", "pass")]


def test_a_planner_whose_other_next_values_go_unfollowed_is_not_convicted(watch):
    opaque = "float(str(old[max(s + a, 0)]))"
    code = "SIZE = 9" + PLANNER.partition("            sum(")[0]
    code += f"-1 + gamma * (0.2 * V[s] + 0.8 * {opaque}) for a in (-1, 1))"
    assert [verdict for _, verdict in watch(code)] in ([], ["unchecked"])


def test_a_learner_that_does_not_parse_fails_for_that_and_is_not_run_in_part(tmp_path):
    body = LOOP.replace("        s = t", "            s = t").replace("\n", "\n    ")
    (file := tmp_path / "walk.py").write_text(f"{WALK}{TABLE}def go():{body}\ngo()", "utf-8")
    (report,) = tdcheck.check_file(file, find_fix=False)
    assert [f.message for f in report.faults] == ["does not load: SyntaxError: unexpected indent"]


def test_a_planner_is_seen_though_an_endless_one_comes_first(tmp_path):
    sweep = "for s in range(1, 5):\n            V[s] = max(-1 + 0.9 * V[s + a] for a in (-1, 1))"
    code = "".join(
        f"def {name}(V):\n    for _ in range({sweeps}):\n        {sweep}\n{name}([0.0] * 6)\n"
        for name, sweeps in (("first", 10**9), ("second", 40))
    )
    (file := tmp_path / "plans.py").write_text(code, "utf-8")
    errand = Errand(entry=Entry(str(file)), subject=str(file), seconds=0.2)
    watcher = Watcher(launcher_for(file), lambda track: None)
    accounts = watcher.with_idle_learners(watcher.watch(errand), {}).accounts
    assert [(a.identity[1], a.graft) for a in accounts] == [("first", None), ("second", None)]


def test_an_evaluation_that_ended_is_judged_though_the_program_does_not(watch):
    code = """
    V, gamma = [0.0] * 6, 0.9
    for _ in range(80):
        for s in range(1, 5):
            V[s] = 0.5 * (-1 + gamma * V[s - 1]) + 0.5 * (-1 + gamma * V[s + 1])
    while True:
        shown = V[1] + V[2]
    """
    assert watch(code, seconds=0.3) == [("policy-evaluation", "pass")]


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ("np.max(reward + 0.9 * Q[t]) - Q[s, a]", "pass"),
        ("reward + np.max(0.9 * Q[t] - Q[s, a])", "pass"),
        ("reward + max(0.9 * Q[t, b] for b in (0, 1)) - Q[s, a]", "pass"),
        ("reward + 0.9 * np.max(Q[t] - Q[s, a])", "gamma-misplaced"),
    ],
)
def test_what_all_actions_share_may_stand_inside_the_maximum(watch, error, verdict):
    code = WALK + TABLE + LOOP.replace("reward + 0.9 * Q[t].max() - Q[s, a]", error)
    assert [found for _, found in watch(code)] == [verdict]


HISTORY = """
import numpy as np

def value_iteration(gamma):
    history = [np.zeros(6)]
    for _ in range(30):
        old, V = history[-1], np.zeros(6)
        for s in range(1, 5):
            V[s] = max(-1 + gamma * old[s + a] for a in (-1, 1))
        history.append(V)
    return history

def show_value_iteration(values, count):
    for s in range(6):
        print([values[sweep][s] for sweep in range(count)])

show_value_iteration(value_iteration(0.9), 30)
"""


def test_a_planner_may_list_its_sweeps_and_what_shows_them_is_no_learner(tmp_path):
    (file := tmp_path / "plan.py").write_text(HISTORY, "utf-8")
    reports = tdcheck.check_file(file, find_fix=False)
    assert [(r.algorithm, r.verdict) for r in reports] == [("value-iteration", "pass")]


def test_a_log_of_running_totals_is_no_planner(watch):
    log = """
for _ in range(3):
    totals = np.zeros(200)
    for step in range(200):
        totals[step] = totals[step - 1] + random.random()
"""
    assert watch(WALK + log) == []
