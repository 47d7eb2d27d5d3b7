"""Learners that step a world of their own, judged by what they write."""

import pytest

import tdcheck

CORRIDOR = """
import random
import numpy as np

class Corridor:
    def begin(self):
        self.at = 0
        return self.at

    def push(self, way):
        self.at = max(0, self.at + (1, -1, 0)[way])
        return self.at, (4.0 if self.at == 5 else -1.0), self.at == 5

rate, gamma = 0.3, 0.9
Q = np.zeros((6, 3))

def choose(s):
    return random.randrange(3) if random.random() < 0.4 else int(np.argmax(Q[s]))

world = Corridor()
for _ in range(100_000):
    s, over = world.begin(), False
    a = choose(s)
    while not over:
        t, r, over = world.push(a)
        b = choose(t)
        Q[s, a] += rate * (r + gamma * np.max(Q[t]) - Q[s, a])
        s, a = t, b
"""
UPDATE = "Q[s, a] += rate * (r + gamma * np.max(Q[t]) - Q[s, a])"
BEST = "np.max(Q[t])"
ROUNDED = f"Q[s, a] = round(Q[s, a] + rate * (r + gamma * {BEST} - Q[s, a]))"
LAST_ONLY = "    last, s, a = (s, a), t, b\n    Q[last] += rate * (r - Q[last])"
COPIED = (
    "def choose",
    "P = Q.copy()\n\ndef choose",
    "    a = choose(s)",
    "    a, Q = choose(s), P.copy()",
)
OUTRIGHT = UPDATE, f"if not over: {UPDATE}\n        else: Q[s, a] = r"
COUNTS = "N = [1] * 6\n\ndef choose"


def edited(*pairs):
    code = CORRIDOR
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.mark.parametrize(
    ("algorithm", "edits"),
    [
        ("q-learning", ()),
        ("q-learning", (BEST, "Q[t, np.argmax(Q[t])]")),
        ("q-learning", (BEST, "max(Q[t, each] for each in range(3))", "gamma *", "(not over) *")),
        ("q-learning", (UPDATE, f"Q[s, a] *= 1 - rate; Q[s, a] += rate * (r + gamma * {BEST})")),
        (
            "q-learning",
            ("(6, 3)", "(3, 6)", "Q[s, a]", "Q[a, s]", "Q[t]", "Q[:, t]", "Q[s]", "Q[:, s]"),
        ),
        ("q-learning", ("np.zeros((6, 3))", "[[0] * 3 for _ in range(6)]", "s, a]", "s][a]")),
        ("q-learning", (UPDATE, f"{UPDATE}\n        Q[s, a] = round(Q[s, a], 2)")),
        ("sarsa", (BEST, "Q[t, b]")),
        ("expected-sarsa", (BEST, f"(0.6 * {BEST} + sum(0.4 / 3 * q for q in Q[t]))")),
        (
            "expected-sarsa",
            (BEST, f"(0.6 * {BEST} + sum(p * q for p, q in zip([0.4 / 3] * 3, Q[t])))"),
        ),
        ("expected-sarsa", (BEST, f"(0.6 * {BEST} + 0.4 * Q[t].mean())")),
    ],
)
def test_a_right_learner_passes_however_it_is_written(watch, algorithm, edits):
    edits = (*edits, "rate, gamma = 0.3, 0.9", "rate = 0.3") if "(not over) *" in edits else edits
    assert watch(edited(*edits)) == [(algorithm, "pass")]


@pytest.mark.parametrize(
    ("fault", "edits"),
    [
        ("gamma-missing", ("gamma * np", "np")),
        ("gamma-misplaced", (f"{BEST} - Q[s, a])", f"({BEST} - Q[s, a]))")),
        ("old-value-not-subtracted", (" - Q[s, a])", ")")),
        ("bootstraps-from-same-state", (BEST, "np.max(Q[s])")),
        ("bootstraps-from-same-action", (BEST, "Q[t, a]")),
        ("min-for-max", (BEST, "np.min(Q[t])", "< 0.4", "< 0.2")),
        ("max-starts-at-zero", (BEST, f"max(0.0, {BEST})", "4.0 if", "-2.0 if")),
        ("next-action-redrawn", (BEST, "Q[t, choose(t)]")),
        ("state-not-advanced", ("s, a = t, b", "a = b", "< 0.4", "< 0.9")),
        ("terminal-update-skipped", ("b = choose(t)", "b = choose(t)\n        if over: break")),
        ("terminal-step-size-missing", (*OUTRIGHT, "4.0", "random.choice((3.0, 4.0))")),
        ("terminal-reward-twice", (f"gamma * {BEST}", f"(r if over else gamma * {BEST})")),
        (
            "terminal-reward-dropped",
            (f"(r + gamma * {BEST}", f"((r + gamma * {BEST}) * (not over)"),
        ),
        ("terminal-mask-inverted", ("gamma * np", "over * gamma * np")),
        ("reward-missing", ("(r + gamma", "(gamma", "np.zeros((6, 3))", "np.eye(6, 3)")),
        ("zero-reward-skipped", (UPDATE, f"if r: {UPDATE}", "else -1.0", "else -float(way > 0)")),
        ("no-bootstrap", (f" + gamma * {BEST}", "")),
        ("last-step-only", (f"    {UPDATE}\n        s, a = t, b", LAST_ONLY, "100_000", "60")),
        ("bootstraps-from-same-state", (BEST, "Q[s, a]")),
        ("argmax-at-same-state", (BEST, "Q[t, np.argmax(Q[s])]")),
        ("argmax-for-max", (BEST, "list(Q[t]).index(max(Q[t]))")),
        ("max-omits-action", (BEST, "np.max(Q[t, :2])")),
        ("integer-table", (UPDATE, ROUNDED, "-1.0", "-10.0", "4.0", "40.0")),
        ("gamma-above-one", ("0.3, 0.9", "0.01, 9")),
        ("normal-coin", ("random.random()", "np.random.randn()")),
        ("probabilities-not-normalised", (BEST, f"(0.6 * {BEST} + 0.05 * Q[t].sum())")),
        ("greedy-weight-misplaced", (BEST, "(0.6 * Q[t, b] + 0.4 * Q[t].mean())")),
        ("greedy-weight-wrong", (BEST, f"(0.4 * {BEST} + 0.6 * Q[t].mean())")),
        (
            "bootstraps-across-reset",
            ("b = choose(t)", "t = 0 if over else t\n        b = choose(t)"),
        ),
        ("next-state-not-reached", ("(6, 3)", "(12, 3)", BEST, "np.max(Q[t + 6])")),
        ("next-state-not-reached", (BEST, "np.max(Q[t if over else t // 2 * 2])")),
        ("terminal-value-not-zero", ("np.zeros((6, 3))", "np.random.rand(6, 3)")),
        ("integer-table", ("(6, 3))", "(6, 3), dtype=int)", "-1.0", "-10.0", "4.0", "40.0")),
        ("shared-rows", ("np.zeros((6, 3))", "[[0.0] * 3] * 6", "s, a]", "s][a]")),
        (
            "max-over-unplayed",
            ("(6, 3)", "(6, 4)", "argmax(Q[s])", "argmax(Q[s, :3])", "4.0", "-1.0"),
        ),
        ("action-never-explored", ("randrange(3)", "randrange(2)", "(1, -1, 0)", "(1, -1, 1)")),
    ],
)
def test_a_fault_is_named(watch, fault, edits):
    writes = 800 if fault in ("greedy-weight-wrong", "next-state-not-reached") else 300
    assert [outcome for _, outcome in watch(edited(*edits), writes=writes)] == [fault]


@pytest.mark.parametrize(
    "edits",
    [
        (BEST, "np.median(Q[t])"),
        ("r + gamma", "r - gamma"),  # right between two players
        ("gamma * np", "np", "gamma", "y"),
        (UPDATE, f"P[s, a] = Q[s, a] + rate * (r + gamma * {BEST} - Q[s, a])", *COPIED),
    ],
)
def test_what_nothing_explains_neither_passes_nor_fails(watch, edits):
    assert [outcome for _, outcome in watch(edited(*edits))] == ["unchecked"]


def test_an_action_may_be_held_until_a_reward_comes(watch):
    held = "t, r, over = world.push(a)\n            if r: break"
    code = edited("t, r, over = world.push(a)", f"for _ in range(9):\n            {held}")
    code = code.replace("else -1.0", "else -float(random.random() < 0.5)")
    assert watch(code, writes=300) == [("q-learning", "pass")]


def test_a_loop_may_send_the_walker_back_to_the_start(watch):
    back = "s, a = t, b\n        if s == 3 and random.random() < 0.5: s = world.begin()"
    assert watch(edited("s, a = t, b", back))[0][1] in ("pass", "unchecked")


def test_sarsa_may_choose_anew_after_a_cut(watch):
    edits = ("s, over = world.begin(), False", "s = s if _ and not over else world.begin()")
    edits += (
        "while not over:",
        "for k in range(4):",
        "s, a = t, b",
        "s, a = t, b\n        if over: break",
    )
    assert watch(edited(BEST, "Q[t, b]", *edits), writes=400) == [("sarsa", "pass")]


STICKS = """
import random

Q = {(left, side): [0.0, 0.0] for left in range(-1, 10) for side in (0, 1)}
for _ in range(100_000):
    left, side = 9, 0
    while left > 0:
        row, own, other = Q[left, side], (max, min)[side], (min, max)[TURN]
        a = random.randrange(2) if random.random() < 0.4 else row.index(own(row))
        left, side = left - 1 - a, 1 - side
        row[a] += 0.3 * ((2 * side - 1 if left <= 0 else 0.9 * other(Q[left, side])) - row[a])
"""


@pytest.mark.parametrize(("turn", "expected"), [("side", "pass"), ("1 - side", "unchecked")])
def test_two_players_may_share_a_table(watch, turn, expected):
    assert watch(STICKS.replace("TURN", turn), writes=400) == [("q-learning", expected)]


@pytest.mark.parametrize("wiping", ["Q = np.zeros((6, 3))", "Q[:3] = 0"])
def test_a_table_that_is_wiped_for_each_episode_does_not_pass(accounts, wiping):
    (account,) = accounts(edited("    a = choose(s)", f"    {wiping}\n    a = choose(s)"))
    assert account.doubts and "forgets" in [each.id for each in account.findings.warnings]


def test_a_short_run_that_ends_on_a_value_does_not_pass(watch):
    edits = ("np.zeros((6, 3))", "np.random.rand(6, 3)", "100_000", "2", "< 0.4", "< 0.9")
    assert watch(edited(*edits)) == [("q-learning", "unchecked")]


def test_a_terminal_state_may_hold_the_prize(watch):
    code = edited("def choose", "Q[5] = 10\n\ndef choose", "4.0 if", "0.0 if")
    assert watch(code) == [("q-learning", "pass")]


@pytest.mark.parametrize(("size", "expected"), [(5, "pass"), (5000, "unchecked")])
def test_no_pass_without_an_end_unless_all_was_tried(watch, size, expected):
    step = f"(self.at + (1, -1, 1)[way]) % {size}"
    ring = edited("max(0, self.at + (1, -1, 0)[way])", step, "(6, 3)", f"({size}, 3)")
    ring = ring.replace(", self.at == 5\n", "\n").replace("t, r, over =", "t, r =")
    assert watch(ring) == [("q-learning", expected)]


DOUBLE = """
        own, other = random.sample([Q, P], 2)
        own[s, a] += rate * (r + gamma * other[t, np.argmax(own[{}])] - own[s, a])"""


@pytest.mark.parametrize(("row", "expected"), [("t", "pass"), ("s", "argmax-at-same-state")])
def test_a_pair_of_tables_is_one_learner(watch, row, expected):
    code = edited(UPDATE, DOUBLE.format(row), "def choose", "P = np.zeros((6, 3))\n\ndef choose")
    assert watch(code) == [("double-q", expected)]


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ("turn = 1 - turn", ("q-learning", "pass")),
        ("turn = random.randrange(2)", ("double-q", "max-of-same-table")),
    ],
)
def test_two_tables_that_take_turns_may_be_two_players(watch, turn, expected):
    update = f"{turn}\n        Q = tables[turn]\n        {UPDATE}"
    code = edited(UPDATE, update, "def choose", "tables, turn = [Q, Q.copy()], 0\n\ndef choose")
    assert watch(code) == [expected]


def test_each_rule_of_one_driver_is_judged(watch):
    head, loop = CORRIDOR.split("world = Corridor()")
    loop = loop.replace(BEST, "rule(t, b)").replace("\n", "\n    ")
    rules = "[lambda t, b: np.max(Q[t]), lambda t, b: Q[t, choose(t)]]"
    code = f"{head}world = Corridor()\nfor rule in {rules}:\n    Q = np.zeros((6, 3)){loop}"
    assert sorted(watch(code)) == [("q-learning", "pass"), ("sarsa", "next-action-redrawn")]


POLE = """
import gymnasium as gym, numpy as np
from collections import defaultdict

env, Q = gym.make("CartPole-v1"), defaultdict(lambda: np.zeros(2))
for _ in range(500):
    s, over = tuple(np.sign(env.reset()[0])), False
    while not over:
        a = env.action_space.sample() if np.random.rand() < 0.5 else Q[s].argmax()
        seen, r, fell, late, _ = env.step(a)
        t, over = tuple(np.sign(seen)), fell or late
        Q[s][a] += 0.1 * (r + 0.9 * Q[t].max() * {} - Q[s][a])
        s = t
"""


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("(not fell)", "pass"),
        ("(not over)", "truncation-as-termination"),  # seen only when a time limit is forced
        ("1", "terminal-value-not-zero"),
    ],
)
def test_binned_observations_and_their_endings(watch, mask, expected):
    assert watch(POLE.format(mask)) == [("q-learning", expected)]


WALK = """
import random

V, n, gamma = [0.0] * 9, 3, 0.9
for _ in range(300):
    path, paid = [4], []
    for t in range(10_000):
        if 0 < path[-1] < 8:
            path.append(path[-1] + random.choice((-1, 1)))
            paid.append(random.random())
        due = t - n + 1
        if due >= 0:
            G = sum(gamma**k * r for k, r in enumerate(paid[due : due + n]))
            if due + n < len(path):
                G += gamma**n * V[path[due + n]]
            V[path[due]] += 0.1 * (G - V[path[due]])
        if path[-1] in (0, 8) and due == len(paid) - 1:
            break
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "pass"),
        ("due + n]))", "due + n - 1]))", "window-short"),
        ("gamma**k", "gamma ** (k + 1)", "exponents-off-by-one"),
        ("gamma**n", "gamma", "bootstrap-power"),
        ("gamma**k * r", "r * r", "unchecked"),
    ],
)
def test_n_step_targets_are_held_to_the_rewards_received(watch, old, new, expected):
    assert watch(WALK.replace(old, new)) == [("n-step-td", expected)]


def test_rows_may_gain_their_entries_late(watch):
    code = edited(
        *(
            "Q = np.zeros((6, 3))",
            "from collections import defaultdict as d\nQ = d(lambda: d(float))",
        ),
        *("int(np.argmax(Q[s]))", "max(Q[s], key=Q[s].get, default=0)"),
        *(BEST, "max(Q[t].values(), default=0.0)", "s, a]", "s][a]"),
    )
    assert watch(code) == [("q-learning", "pass")]


def test_state_values_read_off_the_table_are_no_learner(watch):
    summary = "V = {}\nfor _ in range(9):\n    for s in range(6):\n        V[s] = np.max(Q[s])\n"
    assert watch(edited("100_000", "40") + summary) == [("q-learning", "pass")]


def test_the_total_so_far_is_no_reward(watch):
    code = edited(
        "(r + gamma", "(total + gamma", "    a = choose(s)", "    a, total = choose(s), 0"
    )
    code = code.replace("b = choose(t)", "b, total = choose(t), total + r")
    assert watch(code) == [("q-learning", "total-for-reward")]


def test_nor_is_the_total_before_the_step(watch):
    code = edited(
        "(r + gamma", "(before + gamma", "    a = choose(s)", "    a, total = choose(s), 0"
    )
    code = code.replace("b = choose(t)", "b, before, total = choose(t), total, total + r")
    assert watch(code) == [("q-learning", "total-for-reward")]


CARDS = """
import gymnasium as gym, numpy as np
from collections import defaultdict

env, Q = gym.make("Blackjack-v1"), defaultdict(lambda: np.zeros(2))
choose = lambda s: env.action_space.sample() if np.random.rand() < 0.5 else Q[s].argmax()
for _ in range(10_000):
    s, over = env.reset()[0], False
    a = choose(s)
    while not over:
        t, r, over, *_ = env.step(a)
        b = choose(t)
        Q[s][a] += 0.1 * (r + Q[t][b] * {} - Q[s][a])
        s, a = t, b
"""


@pytest.mark.parametrize(
    ("mask", "expected"), [("(not over)", "pass"), ("1", "terminal-value-not-zero")]
)
def test_most_steps_may_end_an_episode(watch, mask, expected):
    assert watch(CARDS.format(mask)) == [("sarsa", expected)]


OLD_CAR = "'gym.envs.classic_control:MountainCarEnv'"


@pytest.mark.parametrize(
    "made",
    ["gym.make('MountainCar-v0').unwrapped", f"gym.register('Car', {OLD_CAR}) or gym.make('Car')"],
)
def test_a_goal_that_chance_never_reaches_is_started_near(watch, made):
    code = POLE.format("1").replace('gym.make("CartPole-v1")', made).replace("zeros(2)", "zeros(3)")
    code = code.replace("fell or late", "fell or np.random.rand() < 0.01")
    code = code.replace("np.sign(", "np.round(20 * ")
    code = code.replace("        Q[s][a] +=", "        if fell: break\n        Q[s][a] +=")
    assert watch(code) == [("q-learning", "terminal-update-skipped")]


@pytest.mark.parametrize(
    ("prize", "stored", "expected"),
    [("-1.0", "0", "pass"), ("4.0", "0", "terminal-step-size-missing")],
)
def test_a_goal_that_pays_nothing_may_be_given_a_value(watch, prize, stored, expected):
    update = f"if over:\n            Q[s, a] = {stored}\n        else:\n            {UPDATE}"
    assert watch(edited(UPDATE, update, "4.0", prize)) == [("q-learning", expected)]


def test_a_last_reward_that_is_certain_may_be_stored_outright(accounts):
    (account,) = accounts(edited(*OUTRIGHT), writes=300)
    assert account.is_decided and not account.findings.faults
    assert "own-env-only" in [warning.id for warning in account.findings.warnings]


def test_a_lag_that_its_rewards_do_not_bear_out_names_no_fault(watch):
    code = """
    import random
    import numpy as np

    Q, s = np.zeros((7, 3)), 0
    for _ in range(100_000):
        a = random.randrange(3) if random.random() < 0.5 else Q[s].argmax()
        Q[s, a] += 0.5 * (s % 3 + 0.9 * Q[(s + 2) % 7, random.randrange(3)] - Q[s, a])
        s = (s + 1) % 7
    """
    assert watch(code) == [("n-step-sarsa", "unchecked")]


def test_a_next_action_chosen_for_the_state_left_shows_under_sparse_rewards(watch):
    code = edited(
        BEST, "Q[t, b]", "b = choose(t)", "b = choose(s)", "4.0 if", "0.0 if", "-1.0", "0.0"
    )
    assert watch(code) == [("sarsa", "stale-state")]


@pytest.mark.parametrize(
    "edits",
    [
        ("b = choose(t)", "b = choose(t) if random.random() < 0.4 else a"),
        ("while not over:", "while not over and random.random() < 0.9:"),
    ],
)
def test_it_may_hold_an_action_or_leave_an_episode(watch, edits):
    assert watch(edited(*edits)) == [("q-learning", "pass")]


def test_one_setter_may_fill_a_large_table_and_then_update_it(watch):
    setter = "Q = np.ones((3000, 3))\ndef put(s, a, v):\n    Q[s, a] = v\n"
    setter += "for s in range(3000):\n    for a in range(3):\n        put(s, a, 0.0)\n"
    update = f"put(s, a, Q[s, a] + rate * (r + gamma * {BEST} - Q[s, a]))"
    assert watch(edited("Q = np.zeros((6, 3))", setter, UPDATE, update)) == [("q-learning", "pass")]


@pytest.mark.parametrize(
    ("warning", "edits"),
    [
        ("own-endings", ("else -1.0", "else -1.0 - way", "gamma *", "(r > -3) * gamma *")),
        ("steps-unlearned", ("b = choose(t)", "t, _, over = world.push(2)\n        b = choose(t)")),
        (
            "steps-unlearned",
            ("b = choose(t)", "b = choose(t)\n        if t == s and _ % 2: a = b; continue"),
        ),
        ("plays-other-action", ("push(a)", "push(choose(s))")),
        ("odd-schedule", ("< 0.4", "< (0.6 if _ < 20 else 0.1)")),
        ("odd-schedule", ("def choose", COUNTS, UPDATE, f"N[s] += 1; rate = 1 / N[b]; {UPDATE}")),
        ("random-openings", ("    a = choose(s)", "    a = b if _ else 0")),
        ("never-exploits", ("< 0.4", "< 1")),
    ],
)
def test_what_may_be_meant_is_a_warning(accounts, warning, edits):
    (account,) = accounts(edited(*edits))
    assert warning in [each.id for each in account.findings.warnings]
    assert account.is_decided and not account.findings.faults


def test_a_write_that_is_taken_back_is_no_skipped_update(watch):
    undo = f"kept = Q[s, a]\n        {UPDATE}\n        if random.random() < 0.1: Q[s, a] = kept"
    assert watch(edited(UPDATE, undo))[0][1] in ("pass", "unchecked")


def test_two_frames_with_the_same_columns_are_two_tables(watch):
    frames = "import pandas as pd\nA, B = (pd.DataFrame(np.zeros((6, 3))) for _ in 'AB')\n"
    update = """own, other = random.sample([A, B], 2)
        best = own.loc[t].idxmax()
        own.loc[s, a] += rate * (r + gamma * other.loc[t, best] - own.loc[s, a])"""
    code = edited(
        UPDATE, update, "def choose", f"{frames}def choose", "< 0.4", "< 1", "100_000", "25"
    )
    assert watch(code) == [("double-q", "pass")]


def test_a_short_program_is_judged_by_all_that_it_does(watch):
    code = edited(BEST, "Q[t, np.argmax(Q[t])]", "100_000", "6", "(1, -1, 0)", "(1, 1, 0)")
    assert watch(code) == [("q-learning", "pass")]


def test_replayed_updates_are_not_taken_for_plays(watch):
    replay = "past.append((s, a, r, t))\n        for i, j, p, k in random.choices(past[:9], k=8):"
    update = "Q[i, j] += rate * (p + gamma * np.max(Q[k]) - Q[i, j])"
    code = edited(UPDATE, f"{replay} {update}", "world = C", "past = []\nworld = C")
    assert watch(code) == [("q-learning", "unchecked")]


@pytest.mark.parametrize(("cap", "expected"), [(300, "pass"), (500, "truncation-as-termination")])
def test_a_time_limit_counts_only_if_its_loop_can_reach_it(accounts, cap, expected):
    code = POLE.format("(not over)").replace("while not over:", f"for _ in range({cap}):")
    (account,) = accounts(code + "        if over: break\n")
    warned = "own-env-only" in {each.id for each in account.findings.warnings}
    assert ([each.id for each in account.findings.faults] or ["pass"]) == [expected]
    assert warned == (expected == "pass")


def test_a_reward_that_was_not_followed_gives_no_fault_a_name(watch):
    code = POLE.format("(not fell)").replace("0.1 * (r +", "0.5 * (2 * np.tanh(Q[s][0]) + r +")
    assert watch(code, writes=400) == [(None, "unchecked")]


SPARSE = """
import gymnasium as gym, numpy as np

env, A, B = gym.make("FrozenLake-v1", is_slippery=False), np.zeros((16, 4)), np.zeros((16, 4))
env.action_space.seed(8)
for episode in range(5000):
    (s, _), over, chance = env.reset(), False, np.exp(-episode / 2000)
    while not over:
        a = env.action_space.sample() if np.random.rand() < chance else np.argmax(A[s] + B[s])
        t, r, over, _, _ = env.step(a)
        own, other = (A, B) if np.random.uniform(0, 1) < 0.5 else (B, A)
        own[s, a] += 0.1 * (r + 0.9 * other[t, np.argmax(own[t])] * (not over) - own[s, a])
        s = t
"""


def test_a_few_lucky_choices_do_not_say_which_side_of_a_coin_explores(accounts):
    assert [each.findings.faults for each in accounts(SPARSE, writes=1500)] == [[]]


def test_a_weighted_mean_of_last_steps_may_be_off_policy_monte_carlo(watch):
    counted = LAST_ONLY.replace("Q[last] += rate", "C[last] += 1\n    Q[last] += 1 / C[last]")
    edits = (f"    {UPDATE}\n        s, a = t, b", counted, "100_000", "60")
    code = edited(*edits, "def choose", "C = Q.copy()\n\ndef choose")
    assert watch(code) == []


TWINS = """
import random
import numpy as np

Q, s = np.zeros((40, 60)), 0
for _ in range(100_000):
    a, t = random.randrange(60), random.randrange(40)
    reply = (t + 1) % 40
    while a >= 0:
        Q[s, a] += 0.5 * (t % 3 + 0.9 * np.max(Q[reply]) - Q[s, a])
        a -= 7
    s = t
"""


def test_a_loop_over_actions_that_do_the_same_is_no_episode(watch):
    assert watch(TWINS) == [("q-learning", "pass")]


def test_an_unwrapped_env_has_no_time_limit_to_mistake(watch):
    code = POLE.format("(not over)").replace('("CartPole-v1")', '("CartPole-v1").unwrapped')
    assert watch(code, writes=400) == [("q-learning", "pass")]


CLOCKED = """
import gymnasium as gym, numpy as np

env, Q = gym.make("FrozenLake-v1", max_episode_steps=5), np.ones((6, 16, 4))
for _ in range(900):
    s, over, t = env.reset()[0], False, 0
    while not over:
        a = env.action_space.sample()
        reached, r, ended, late, _ = env.step(a)
        over, u = ended or late, {}
        Q[t, s, a] += 0.5 * (r + 0.9 * Q[u, reached].max() * (not over) - Q[t, s, a])
        s, t = reached, u
"""


@pytest.mark.parametrize(
    ("clock", "expected"), [("t + 1", "pass"), ("0", "truncation-as-termination")]
)
def test_a_time_limit_is_an_end_if_the_state_holds_the_time(watch, clock, expected):
    assert watch(CLOCKED.format(clock)) == [("q-learning", expected)]


def test_a_discount_may_be_the_chance_of_going_on(watch):
    code = edited(
        "gamma * ", "", "s, a = t, b", "s, a, over = t, b, over or random.random() > gamma"
    )
    assert watch(code) == [("q-learning", "unchecked")]


@pytest.mark.parametrize(("state", "outcome"), [("s", "stale-state"), ("t", "pass")])
def test_a_stale_state_shows_where_it_mostly_explores(watch, state, outcome):
    code = edited(BEST, "Q[t, b]", "b = choose(t)", f"b = choose({state})", "< 0.4", "< 0.9")
    code = code.replace("3)", "9)").replace("(1, -1, 0)", "((1, -1, 0) * 3)")
    assert watch(code, writes=2500) == [("sarsa", outcome)]


@pytest.mark.parametrize(("sign", "outcome"), [(">", "exploration-inverted"), ("<", "pass")])
def test_a_test_of_the_policy_hides_no_inverted_coin(watch, sign, outcome):
    code = edited("< 0.4", f"{sign} 0.7 - _ / 200", "100_000", "40")
    code += "for _ in range(-50, 0):\n    choose(0)\n"
    assert watch(code) == [("q-learning", outcome)]


def test_a_mean_of_next_values_is_a_fault_only_in_what_is_named_like_sarsa(tmp_path):
    code = edited(
        BEST, "np.mean(Q[t])", "world = C", "def {}():\n world = C", "\nfor _", "\n for _"
    )
    verdicts = []
    for name in ("expected_sarsa", "learn"):
        (file := tmp_path / f"{name}.py").write_text(f"{code.format(name)}{name}()", "utf-8")
        verdicts += [each.verdict for each in tdcheck.check_file(file, find_fix=False)]
    assert verdicts == ["fail", "unchecked"]


def test_outcomes_that_are_added_in_turn_are_no_update_without_its_old_value(watch):
    code = """
    import random
    import numpy as np

    for _ in range(300):
        Q, chances = np.zeros((5, 2)), np.random.dirichlet([1] * 5, (5, 2))
        for s in reversed(range(5)):
            for a in range(2):
                for t in range(5):
                    Q[s][a] += chances[s, a, t].item() * (t % 3 + 0.9 * np.max(Q[t]))
    """
    assert watch(code) == [(None, "unchecked")]
