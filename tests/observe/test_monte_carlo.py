"""Monte Carlo as people write it for card games, and off-policy."""

import pytest

GAME = """
import random
from collections import defaultdict
import numpy as np

class Hand:
    def __init__(self, shown, total):
        self.shown, self.total = shown, total

def step(hand, action):
    total = hand.total + random.randint(1, 3) * action
    if action and total <= 9:
        return Hand(hand.shown, total), 0
    return None, random.choice((-1, 1)) if total <= 9 else -1

Q, N, sums = np.zeros((2, 4, 10)), np.zeros((2, 4, 10)), defaultdict(float)
def choose(hand):
    row = [Q[a, hand.shown - 1, hand.total] for a in (0, 1)]
    return int(random.random() < 0.8 or row[1] > row[0])

episode = []
for _ in range(150):
    hand = Hand(random.randint(1, 4), random.randint(1, 3))
    episode = []
    while hand:
        action = choose(hand)
        after, reward = step(hand, action)
        episode += [(hand, action, reward)]
        hand = after
    G = 0
    for hand, action, reward in reversed(episode):
        G = 0.9 * G + reward
        at = action, hand.shown - 1, hand.total
        N[at] += 1
        Q[at] += (G - Q[at]) / N[at]
"""
MOVE = "Q[at] += (G - Q[at]) / N[at]"
MEAN = "sums[at] += G; Q[at] = sums[at] / N[at]"
UNSHIFTED = {"shown - 1": "shown", "4, 10": "5, 10"}


def changed(code, changes):
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "pass"),
        ({MOVE: MEAN, "N[at]\n": "(N[at] + 1)\n", "0.9 * G": "G"}, "pass"),
        ({"0.9 * G + reward": "reward"}, "immediate-reward-only"),
        ({"G = 0.9 * G + reward": "", MOVE: MOVE + "; G = 0.9 * G + reward"}, "rewards-shifted"),
        ({"    episode = []\n": "", "150": "20"} | UNSHIFTED, "buffer-not-cleared"),
        ({"Q[at] +=": "Q[at] ="}, "old-value-dropped"),
        ({"(G - Q[at])": "G"}, "old-value-not-subtracted"),
        ({MOVE: "Q[at] = float(G)"}, "returns-not-averaged"),
        (
            {MOVE: MEAN, "reversed(episode)": "episode[:3]", "G = 0\n": "G, gamma = 0, 0.9\n"}
            | UNSHIFTED,
            "return-forwards",
        ),
        ({"0.9 * G + reward": "0.9 * G + reward + random.random()"}, "unchecked"),
    ],
    ids=["objects", "prior", "own", "shifted", "kept", "move", "added", "latest", "some", "noisy"],
)
def test_states_may_be_objects_and_steps_need_no_flag(watch, changes, expected):
    assert [outcome for _, outcome in watch(changed(GAME, changes))] == [expected]


@pytest.mark.parametrize(("stop", "expected"), [("t", "pass"), ("t - 1", "step-skipped")])
def test_a_first_visit_slice_that_wraps_round_skips_the_first_step(watch, stop, expected):
    numbered = {
        "hand, action, reward in reversed(episode)": "t, (hand, action, reward) in "
        "reversed([*enumerate(episode)])",
        "        N[at] += 1": f"        if episode[t] in episode[:{stop}]: continue\n"
        "        N[at] += 1",
    }
    assert [outcome for _, outcome in watch(changed(GAME, numbered | UNSHIFTED))] == [expected]


def test_a_step_that_learns_only_its_own_reward_is_named_without_a_list(watch):
    at_once = f"""at = hand.shown - 1, hand.total, action
        N[at] += 1
        G, hand = reward, after
        {MOVE}
    """
    code = GAME[: GAME.index("episode += ")] + at_once
    code = changed(
        code,
        {"2, 4, 10": "4, 10, 2", "a, hand.shown - 1, hand.total": "hand.shown - 1, hand.total, a"},
    )
    assert watch(code) == [("mc-control", "immediate-reward-only")]


WALK = """
import random
from collections import defaultdict
import numpy as np

def step(s, a):
    t = max(0, s + random.choice((2 * a - 1, 1)))
    return t, random.choice((0.0, -1.0, 2.0)), t > 3

def play():
    states, actions, rewards, done = [0], [], [], False
    while not done:
        actions.append(random.randrange(2))
        s, r, done = step(states[-1], actions[-1])
        states.append(s)
        rewards.append(r)
    return states, actions, rewards

gamma, Q, C = 0.8, np.zeros((4, 2)), np.zeros((4, 2))
for _ in range(120):
    states, actions, rewards = play()
    G, W = 0.0, 1.0
    for s, a, r in reversed(list(zip(states, actions, rewards))):
        G = gamma * G + r
        C[s, a] += W
        Q[s, a] += W / C[s, a] * (G - Q[s, a])
        if a != np.argmax(Q[s]):
            break
        W = W / 0.5
"""
NEVER_STOPS = {"a != np.argmax(Q[s])": "False"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "pass"),
        (NEVER_STOPS | {"W / 0.5": "W * (0.2, 0.8)[a] / 0.5"}, "pass"),
        (NEVER_STOPS | {"W / 0.5": "W * (0.2, 0.8)[a]"}, "unchecked"),
        (NEVER_STOPS, "non-greedy-steps-kept"),
        ({"W / 0.5": "W * 2", "0.0, 1.0": "0.0, 1", "2))\nfor": "2), int)\nfor"}, "pass"),
        ({"W / 0.5": "W * 0.5"}, "ratio-wrong"),
        ({"W / 0.5": "W"}, "ratio-missing"),
        ({"gamma * G": "G"}, "gamma-missing"),
    ],
    ids=[
        "control",
        "prediction",
        "no ratios",
        "kept",
        "whole",
        "inverted",
        "missing",
        "undiscounted",
    ],
)
def test_importance_ratios_are_read_off_the_weights(watch, changes, expected):
    assert watch(changed(WALK, changes)) == [("off-policy-mc", expected)]


def test_episodes_that_are_all_played_first_are_learned_from_in_turn(watch):
    changes = NEVER_STOPS | {
        "W / 0.5": "W",
        "for _ in range(120):\n    states, actions, rewards = play()": (
            "for states, actions, rewards in [play() for _ in range(200)]:"
        ),
    }
    assert watch(changed(WALK, changes)) == [("mc-control", "pass")]


def test_the_state_that_a_step_reached_is_named_if_it_is_listed_with_the_action(watch):
    changes = NEVER_STOPS | {
        "W / 0.5": "W",
        "= [0], [], [], False": "= [], [], [], False\n    s = 0",
    }
    changes |= {"states[-1]": "s", "(4, 2)": "(5, 2)", "(2 * a - 1, 1)": "(2 * a - 1, a, a)"}
    assert watch(changed(WALK, changes)) == [("mc-control", "credits-state-reached")]


def test_sums_may_be_kept_in_two_tables(watch):
    split = """at = hand.shown - 1, hand.total
        if action:
            sums[at] += G
            N[at] += 1
        else:
            others[at] += G
            M[at] += 1
    """
    code = GAME[: GAME.index("at = action")] + split
    tables = "sums, others, N, M = (np.zeros((4, 10)) for _ in range(4))\n"
    code = changed(code, {"def choose": tables + "def choose", "150": "10**9"})
    assert [outcome for _, outcome in watch(code)] == ["pass", "pass"]
