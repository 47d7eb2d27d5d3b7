"""What a program does after the updates that it is judged on, and what it is left with."""

import pytest

WALK = """
import random

def step(s, a):
    s2 = max(0, s + (1 if a else -1))
    return s2, -1.0 + random.random(), s2 == 6

def fresh():
    return [[0.0, 0.0] for _ in range(7)]

def train(Q, episodes, alpha=0.2, gamma=0.9):
    global epsilon
    for episode in range(episodes):
        s, done = 0, False
        pass  # each episode
        while not done:
            a = random.randrange(2) if random.random() < epsilon else Q[s].index(max(Q[s]))
            s2, r, done = step(s, a)
            target = r if done else r + gamma * max(Q[s2])
            Q[s][a] += alpha * (target - Q[s][a])
            s = s2
    return Q

epsilon = 0.3
Q = train(fresh(), 200)
"""
EACH, MAIN = "pass  # each episode", "Q = train(fresh(), 200)"
UPDATE, TARGET = "Q[s][a] += alpha", "target = r if done"
RUNS = "for run in range(3):\n    Q = train({}, 80)"
POLICY = MAIN + "\npolicy = [{} for row in Q]"


def warnings(accounts, *edits):
    code = WALK
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in code
        code = code.replace(old, new)
    (account,) = accounts(code, writes=300, later_seconds=0.6 if "10**6" in code else 20)
    assert account.is_decided
    assert not account.findings.faults
    return [f"{each.id}: {each.message}" for each in account.findings.warnings]


@pytest.mark.parametrize(
    ("said", "edits"),
    [
        ("has α = -0.", (EACH, "alpha = 0.2 - episode / 700")),
        ("discounts by 0.5, where", (EACH, "gamma = 0.5 if episode > 120 else gamma")),
        ("forgets: sets its table back", (EACH, "Q = fresh() if episode == 120 else Q")),
        ("outside its updates", (EACH, "if episode == 99: Q[:] = [[b, a] for a, b in Q]")),
        ("raises ε from 0.3 to 1", (EACH, "epsilon = 1.0 if episode > 150 else epsilon")),
        ("no update after turn 100", (UPDATE, "if episode < 100: " + UPDATE)),
        ("from what the last has learned", (MAIN, "Q = fresh()\n" + RUNS.format("Q"))),
        ("the ε that the run before", (MAIN, RUNS.format("fresh()"), EACH, "epsilon *= 0.98")),
        ("ε stayed at 0.3", (MAIN, f"epsilon_decay = 0.99\n{MAIN}\nepsilon *= epsilon_decay")),
        ("`policy`, which is not greedy", (MAIN, POLICY.format("row.index(min(row))"))),
        ("has α = 0,", (EACH, "alpha = 0.2 * (episode < 900_000)", "200)", "10**6)")),
    ],
)
def test_a_later_slip_is_told(accounts, said, edits):
    (warning,) = warnings(accounts, *edits)
    assert said in warning


@pytest.mark.parametrize(
    "edits",
    [
        (EACH, "Q = [row[:] for row in Q] if episode % 50 == 49 else Q; epsilon *= 0.99"),
        (EACH, "epsilon *= episode < 150", UPDATE, "if epsilon: " + UPDATE, "Q = train", "train"),
        (TARGET, f"row = Q[s]; {TARGET}", "Q[s][a] +=", "row[a] +="),
        (MAIN, "Q = fresh()\nfor epoch in range(3):\n    train(Q, 80)"),
        (MAIN, "for alpha in (0.1, 0.5):\n    train(fresh(), 120, alpha)"),
        (MAIN, RUNS.format("fresh()") + "\npolicy = ['<>'[row[1] > row[0]] for row in Q]"),
    ],
    ids=[
        "copied",
        "tested at the end",
        "through a row",
        "in epochs",
        "with other settings",
        "in runs",
    ],
)
def test_a_right_habit_gets_no_word(accounts, edits):
    assert not warnings(accounts, *edits)
