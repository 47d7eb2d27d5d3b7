"""Right Q-learning on a corridor, with one habit of real code at a time."""

import pytest

import tdcheck

CORRIDOR = """
import random
import numpy as np

Q = np.zeros((6, 2))

def step(s, a):
    t = max(0, s + (1 if a else -1))
    return t, -1.0, t == 5

def episode(alpha):
    s, done = 0, False
    while not done:
        a = random.randrange(2) if random.random() < 0.3 else int(np.argmax(Q[s]))
        t, r, done = step(s, a)
        Q[s, a] += alpha * (r + 0.9 * np.max(Q[t]) - Q[s, a])
        s = t

for _ in range(40):
    episode(0.5)
"""
LAST = "        s = t\n"
HABITS = {
    "a moving average of the table": [
        ("Q = np.zeros((6, 2))", "Q = np.zeros((6, 2)); slow = Q.copy()"),
        (LAST, "        slow[s, a] = 0.9 * slow[s, a] + 0.1 * Q[s, a]\n" + LAST),
    ],
    "rewards in a column of the table": [
        ("Q = np.zeros((6, 2))", "Q = np.zeros((6, 3)); Q[:, 2] = -1"),
        ("(r + 0.9 * np.max(Q[t])", "(Q[t, 2] + 0.9 * np.max(Q[t, :2])"),
        ("argmax(Q[s])", "argmax(Q[s, :2])"),
    ],
    "actions that are arrays of one number": [
        ("        Q[s, a] +=", "        a = np.array([a])\n        Q[s, a] +="),
    ],
    "a ragged list": [(LAST, "        np.random.choice([np.array([s]), t])\n" + LAST)],
    "a figure in a log": [
        ("import random", "import json, random\nimport matplotlib.pyplot as plt"),
        (LAST, "        json.dumps(plt.gcf())\n" + LAST),
    ],
    "a sum over a generator": [("np.max(Q[t])", "np.sum(each for each in [np.max(Q[t])])")],
    "a dict's values as a list": [("s, done = 0, False", "s, done = {0: 0}.values()[0], False")],
    "a pair as a parameter": [
        ("def step(s, a):", "def step((s, a)):\n    print 'step', (lambda (s, a): s)((s, a))"),
        ("= step(s, a)", "= step((s, a))"),
    ],
    "a maximum over legal actions, from whole zeros": [
        ("np.zeros((6, 2))", "[[0, 0] for _ in range(6)]"),
        ("np.max(Q[t])", "best(t)"),
        ("Q[s, a] +=", "Q[s][a] +="),
        (
            "def step(",
            "def best(t):\n    top = float('-inf')\n    for a in range(1 if t == 5 else 2):\n"
            "        if Q[t][a] > top: top = Q[t][a]\n    return top\n\ndef step(",
        ),
    ],
    "a newer f-string": [("episode(0.5)", "episode(0.5)\n    print(f'{'ab'[0]}')")],
}


def edited(*edits):
    code = CORRIDOR
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_hides_neither_right_nor_wrong(watch, habit):
    code = edited(*HABITS[habit])
    entry = "Q[s][a]" if "Q[s][a]" in code else "Q[s, a]"
    right, wrong = (code.replace(" - Q[s, a])", old) for old in (f" - {entry})", ")"))
    assert watch(right, writes=200) == [("q-learning", "pass")]
    wrong = watch(wrong, writes=200)
    assert [outcome for _, outcome in wrong] == ["old-value-not-subtracted"]


def test_episodes_with_a_step_size_of_0_show_nothing_of_its_ends(watch):
    only_tests_end = [
        (
            "s, done = 0, False\n    while not done:",
            "s = 0 if alpha else 4\n    for _ in range(4):",
        ),
        (LAST, f"{LAST}        if done: break\n"),
        ("    episode(0.5)", "    episode(0.5); episode(0.5); episode(0)"),
        ("< 0.3", "< 0.9"),
        ("range(40)", "range(4000)"),
        ("np.zeros((6, 2))", "np.random.rand(6, 2)"),
    ]
    ((_, outcome),) = watch(edited(*only_tests_end), writes=200)
    assert outcome in ("unchecked", "terminal-value-not-zero")


PLANNER = """
def evaluate(gamma):
    V = {s: 0.0 for s in range(6)}
    for _ in range(60):
        for s in range(5):
            V[s] = 0.5 * (-1 + gamma * V[s + 1]) + 0.5 * (-1 + gamma * V[min(s + 2, 5)])
    return V

evaluate(0.9)
evaluate(1)
"""


def test_a_planner_is_not_held_to_the_discount_of_an_earlier_call(watch):
    assert watch(PLANNER) == [("policy-evaluation", "pass")]


def test_values_may_be_a_column(watch):
    column = PLANNER.replace("{s: 0.0 for s in range(6)}", "np.zeros((6, 1))")
    column = column.replace("V[s] = 0.5", "V[s] = np.max(0.5").replace(", 5)])", ", 5)]))")
    assert watch("import numpy as np" + column) == [("value-iteration", "pass")]


def test_episodes_that_come_to_repeat_are_no_sweeps(watch):
    outright = ("+= alpha * (r + 0.9 * np.max(Q[t]) - Q[s, a])", "= r + 0.9 * np.max(Q[t])")
    settling = [outright, ("< 0.3", "< alpha"), ("episode(0.5)", "episode(0.5 * (_ < 20))")]
    random_start = ("np.zeros((6, 2))", "np.random.rand(6, 2)")
    assert watch(edited(*settling, random_start)) == [("q-learning", "terminal-value-not-zero")]


def test_a_program_may_register_the_env_that_it_finds_missing(watch):
    lake = """
import gym
try:
    gym.spec("Dry-v0")
except Exception:
    gym.register("Dry-v0", "gym.envs.toy_text:FrozenLakeEnv", timestep_limit=9)
assert gym.make("Dry-v0").observation_space.n == 16 and gym.spec("Dry-v0")
Q = np.zeros((6, 2))"""
    assert watch(edited(("Q = np.zeros((6, 2))", lake))) == [("q-learning", "pass")]


def test_a_next_value_that_has_only_been_0_is_no_sign_of_monte_carlo(watch):
    floored = [
        (
            "Q = np.zeros((6, 2))",
            "Q, gamma = {f'{s}{a}': 0.0 for s in range(6) for a in (0, 1)}, 0.9",
        ),
        ("int(np.argmax(Q[s]))", "int(Q[f'{s}1'] >= Q[f'{s}0'])"),
        ("t, r, done = step(s, a)", "t = step(s, a)[0]; done = t == 5; r = -1.0 * done"),
        ("return t, -1.0, t == 5", "return (t,)"),
        ("0.9 * np.max(Q[t])", "gamma * best"),
        ("        Q[s, a] +=", "        best = 0.0\n{}        Q[s, a] +="),
        ("{}", "        for b in (0, 1): best = Q[f'{t}{b}'] if Q[f'{t}{b}'] > best else best\n"),
        ("Q[s, a]", "Q[f'{s}{a}']"),
        ("< 0.3", "< 0.7"),
    ]
    assert watch(edited(*floored)) == []


def test_one_line_may_store_what_two_formulas_give(watch):
    both = (
        "Q[s, a] += alpha * (r + 0.9 * np.max(Q[t]) - Q[s, a])",
        "if done: new = Q[s, a] + alpha * (r - Q[s, a])\n"
        "        else: new = (1 - alpha) * Q[s, a] + alpha * (r + 0.9 * np.max(Q[t]))\n"
        "        Q[s, a] = new",
    )
    assert watch(edited(both), writes=200) == [("q-learning", "pass")]


def test_no_gym_has_ever_counted_the_states_of_a_box(tmp_path):
    box = "import gym\nQ = np.zeros((gym.make('MountainCar-v0').observation_space.n, 2))"
    (file := tmp_path / "car.py").write_text(edited(("Q = np.zeros((6, 2))", box)))
    (report,) = tdcheck.check_file(file, find_fix=False)
    assert [fault.id for fault in report.faults] == ["crash"]
