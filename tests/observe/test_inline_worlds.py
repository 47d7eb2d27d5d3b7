"""Scripts with their dynamics inline: only their loops and coins tell of episodes and exploring."""

import pytest

MAZE = """
import random
import numpy as np

rate, gamma, chance = 0.3, 0.9, 0.3
Q = np.zeros((4, 4, 4))
for _ in range(100_000):
    x, y = 0, 0
    while (x, y) != (3, 3):
        if random.random() < chance:
            a = random.randrange(4)
        else:
            a = np.argmax(Q[x, y])
        u = min(max(x + (1, -1, 0, 0)[a], 0), 3)
        v = min(max(y + (0, 0, 1, -1)[a], 0), 3)
        r = 5.0 if (u, v) == (3, 3) else -1.0
        Q[x, y, a] += rate * (r + gamma * np.max(Q[u, v]) - Q[x, y, a])
        x, y = u, v
"""
UPDATE, BEST, GREEDY = "Q[x, y, a] +=", "np.max(Q[u, v])", "np.argmax(Q[x, y])"
START, LOOP, STEP = "x, y = 0, 0", "while (x, y) != (3, 3):", "x, y = u, v"
UNTIL_THE_GOAL = (LOOP, "while True:", STEP, f"{STEP}\n        if (x, y) == (3, 3): break")
RANDOM_STARTS = (START, "x, y = random.randrange(4), random.randrange(4)")
FROM_ZERO = "max(range(4), key=lambda b: max(Q[x, y, b], 0))"


def edited(*pairs):
    code = MAZE
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.mark.parametrize(
    "edits",
    [
        (),
        RANDOM_STARTS,
        ("0.9, 0.3", "0.9, 0.999"),
        ("random.random() < chance", "random.randint(1, 10) > 7"),
        ("random.random() < chance", "np.random.uniform(0, 1) > 1 - chance"),
        ("random.random() < chance", "random.random() < chance or Q[x, y].all() == 0"),
        (GREEDY, "np.argmax(Q[x, y] + 0.3 * np.array([x, 0, y, 0]))"),
        (LOOP, "for _ in range(40):", STEP, f"{STEP}\n        if r > 0: break"),
        (LOOP, "for _ in range(40):\n        if (x, y) == (3, 3): break"),
        (LOOP, "while random.random() < 0.9:", *RANDOM_STARTS),
        (START, "pass", LOOP, "for _ in range(10**6):", "rate, gamma,", "x = y = 0\nrate, gamma,"),
    ],
)
def test_a_right_script_passes(watch, edits):
    assert watch(edited(*edits)) == [("q-learning", "pass")]


NEURON = """
import numpy as np

charge = rate = np.ones(1000)
for t in [*range(999), *range(5)]:
    charge[t + 1] = charge[t] + 0.01 * (-charge[t] + rate[t] + 0.3)
"""


def test_a_simulation_is_no_learner_with_a_wrong_old_value(watch):
    assert watch(NEURON) == [(None, "unchecked")]


@pytest.mark.parametrize(
    ("fault", "edits"),
    [
        ("wrong-old-value", ("- Q[x, y, a]", "- Q[u, v, a]", "rate * (", "rate * 0.1 * (")),
        ("next-state-half-updated", (BEST, "np.max(Q[u, y])")),
        ("next-state-half-updated", (BEST, "np.max(Q[v, u])", "0.9, 0.3", "0.9, 0.9")),
        ("max-over-states", (BEST, "np.max(Q[u])")),
        ("argmax-for-max", (BEST, "np.argmax(Q[u, v])", "0.9, 0.3", "0.9, 0.9")),
        ("terminal-value-not-zero", (*UNTIL_THE_GOAL, *RANDOM_STARTS)),
        (
            "terminal-update-skipped",
            (UPDATE, f"if r > 0: break\n        {UPDATE}", "0.9, 0.3", "0.9, 0.9"),
        ),
        ("worst-action", (GREEDY, "np.argmin(Q[x, y])", "0.9, 0.3", "0.9, 0.99")),
        ("negative-rows", (GREEDY, FROM_ZERO, "5.0", "-1.0")),
        ("action-never-explored", ("random.randrange(4)", "0")),
        ("whole-number-coin", ("random.random()", "random.randint(0, 1)")),
        ("whole-number-coin", ("random.random()", "__import__('numpy').random.randint(0, 2)")),
        ("exploration-inverted", ("< chance", "> chance", START, f"{START}; chance *= 0.99")),
        (
            "stale-state",
            (
                *(GREEDY, "np.argmax(Q[before])", START, "before = x, y = 0, 0"),
                *(STEP, f"before = x, y\n        {STEP}"),
            ),
        ),
    ],
)
def test_a_fault_is_named(watch, fault, edits):
    assert [outcome for _, outcome in watch(edited(*edits))] == [fault]


GAME = """
import random
from collections import defaultdict

Q = defaultdict(lambda: [0.0] * 3)
for _ in range(100_000):
    pile = random.randrange(40, 90)
    while pile > 0:
        take = random.randrange(3)
        left = pile - take - 1
        replied = left - random.randint(1, 3)
        ahead = max(Q[{}]) if replied > 0 else 0.0
        Q[pile, "mine"][take] += 0.5 * ((left <= 0) + 0.9 * ahead - Q[pile, "mine"][take])
        pile = replied
"""


@pytest.mark.parametrize(
    ("state", "expected"),
    [("replied, 'mine'", "pass"), ("left, 'yours'", "next-state-not-reached")],
)
def test_a_player_bootstraps_from_where_it_moves_next(watch, state, expected):
    assert [outcome for _, outcome in watch(GAME.format(state))] == [expected]


SELF_PLAY = """
import random
from collections import defaultdict

Q, gamma = defaultdict(lambda: [0.0] * 3), 0.9
for _ in range(100_000):
    pile, player, last = random.randrange(20, 30), 0, {}
    while pile > 0:
        if player in last:
            row, take = last[player]
            row[take] += 0.5 * (0 + gamma * max(Q[pile, player]) - row[take])
        last[player] = Q[pile, player], random.randrange(3)
        pile, player = pile - last[player][1] - 1, 1 - player
    for each, (row, take) in last.items():
        row[take] += 0.5 * ((-1 if each == player else 1) - row[take])
"""


def test_players_may_take_turns_at_one_table(watch):
    assert watch(SELF_PLAY) == [("q-learning", "pass")]


@pytest.mark.parametrize(
    ("then", "expected"), [("else:", "first-update-reward-only"), ("if True:", "pass")]
)
def test_a_new_entry_is_updated_like_any_other(watch, then, expected):
    first = f"if (x, y, a) not in Q: Q[x, y, a] = -1.0\n        {then} {UPDATE}"
    row = "[Q.get(({}, b), 0.0) for b in range(4)]".format
    code = edited(UPDATE, first, "np.zeros((4, 4, 4))", "{}", "5.0", "-1.0")
    code = code.replace("Q[u, v]", row("u, v")).replace("Q[x, y]", row("x, y"))
    assert [outcome for _, outcome in watch(code)] == [expected]


def test_a_penalty_at_a_time_limit_ends_nothing(watch):
    limited = (LOOP, "for t in range(9):", STEP, f"{STEP}\n        if r > 0: break")
    code = edited(*limited, "else -1.0", "else -3.0 if t == 8 else -1.0", "100_000", "150")
    assert watch(code) == [("q-learning", "pass")]


def test_replaying_the_episode_backwards_after_each_choice_is_no_wrong_entry(watch):
    replay = """past.append((x, y, a, r, u, v))
        np.argmax(Q[u, v])
        for i, j, b, p, k, m in reversed(past[-4:]):
            Q[i, j, b] += rate * (p + gamma * np.max(Q[k, m]) - Q[i, j, b])"""
    update = f"{UPDATE} rate * (r + gamma * {BEST} - Q[x, y, a])"
    code = edited(update, replay, START, "x, y, past = 0, 0, []", "0.9, 0.3", "0.9, 1")
    assert watch(code) == [("q-learning", "unchecked")]


ROAMING = """
import random

Q, s, turn = [[0.0, 0.0] for _ in range(500)], 0, 0
while {}:
    a = random.randrange(2)
    t = (s + a + random.randrange(3)) % 500
    Q[s][a] += 0.1 * (t % 3 + 0.9 * max(Q[t]) - Q[s][a])
    s = t
    turn += 1
"""


@pytest.mark.parametrize(("test", "expected"), [("turn < 1e6", "pass"), ("s < 999", "unchecked")])
def test_a_loop_that_only_counts_its_turns_has_no_episodes(watch, test, expected):
    assert watch(ROAMING.format(test), writes=200) == [("q-learning", expected)]


def test_one_ending_is_not_taken_for_a_limit_on_steps(watch):
    code = """
    import random
    Q = [[random.random(), random.random()] for _ in range(6)]
    lengths = iter([700, *range(150, 249)])

    def step(s, a, left):
        return (5 if left == 1 else (s + a + 1) % 5), -1.0, left == 1

    for _ in range(100):
        s, left, done = 0, next(lengths), False
        while not done:
            a = random.randrange(2)
            t, r, done = step(s, a, left)
            Q[s][a] += 0.5 * (r + 0.9 * max(Q[t]) - Q[s][a])
            s, left = t, left - 1
    """
    assert watch(code) == [("q-learning", "terminal-value-not-zero")]


@pytest.mark.parametrize(("discount", "outcome"), [("gamma * ", "pass"), ("", "gamma-missing")])
def test_a_table_may_start_at_a_whole_number(watch, discount, outcome):
    table = "{(x, y, a): int(x + y < 6) for x in range(4) for y in range(4) for a in range(4)}"
    row = "[Q[{}, b] for b in range(4)]".format
    code = edited("np.zeros((4, 4, 4))", table, "gamma * ", discount, "np.max(", "max(")
    code = code.replace("Q[u, v]", row("u, v")).replace("Q[x, y]", row("x, y"))
    assert watch(code) == [("q-learning", outcome)]


def test_a_bare_store_within_an_episode_is_not_blamed_on_its_end(watch):
    code = edited(UPDATE, f"if (u, v) == (1, 1): Q[x, y, a] = r\n        else: {UPDATE}")
    assert watch(code) == [("q-learning", "unchecked")]


EVERY_ACTION = """
import numpy as np

Q, at = np.zeros((30, 3)), 0
for _ in range(100_000):
    for a, t in enumerate((at + 12, at + 13, (at + 1) % 12)):
        Q[at, a] += 0.3 * (-1 - a * a + 0.9 * np.max(Q[t]) - Q[at, a])
    at = (at + 1) % 12
"""


def test_to_update_every_action_of_a_state_is_no_step_to_each_of_their_states(watch):
    assert [outcome for _, outcome in watch(EVERY_ACTION)] == ["unchecked"]


ACES = """
import random
import numpy as np

class Hand:
    def deal(self):
        self.total = random.randrange(3)
        return self.total

    def play(self, hit):
        self.total += hit * random.randint(3, 6)
        ace = bool(hit and random.random() < 0.08)
        over = not hit or self.total > 23
        return self.total, float(over * self.total % 24), ace, over

Q, hand = np.zeros((32, 2)), Hand()
for _ in range(100_000):
    s, over = hand.deal(), False
    while not over:
        a = int(random.random() < 0.85)
        t, r, ace, over = hand.play(a)
        ahead = 0 if over else np.max(Q[t])
        Q[s, a] += 0.3 * (r + 0.9 * ahead - Q[s, a])
        s = t + ace
"""


def test_a_flag_that_the_loop_goes_on_after_ends_no_episode(watch):
    assert [outcome for _, outcome in watch(ACES, writes=900)] == ["unchecked"]
