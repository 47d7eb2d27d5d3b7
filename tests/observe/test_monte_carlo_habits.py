"""Where Monte Carlo keeps its returns, what it divides them by, and which episodes it uses."""

import pytest

WORLD = """
import random
from collections import defaultdict
import numpy as np

def step(s, a):
    t = max(0, s + random.choice((a, 1, -1)))
    return t, random.choice((0.0, -1.0, 2.0)), t > 2

def play(actions=2):
    s, done, episode = random.randrange(2), False, []
    while not done:
        a = random.randrange(actions) if episode == [] else int(Q[s].argmax())
        t, r, done = step(s, a)
        episode.append((s, a, r))
        s = t
    return episode

Q, N, seen = np.zeros((3, 2)), np.zeros((3, 2)), defaultdict(list)
"""
LEARNER = """
for turn in range(40):
    episode, G = play(), 0.0
    for t in reversed(range(len(episode))):
        s, a, r = episode[t]
        G = 0.8 * G + r
        if (s, a) not in [each[:2] for each in episode[:t]]:
            N[s, a] += 1
            Q[s, a] += (G - Q[s, a]) / N[s, a]
"""
COUNT, MOVE = "            N[s, a] += 1\n", "Q[s, a] += (G - Q[s, a]) / N[s, a]"
EVERY_COUNT = {COUNT: "", "    for t in": "    for s, a, _ in episode: N[s, a] += 1\n    for t in"}
COLLECTED = {
    COUNT: "",
    MOVE: "seen[s, a].append(G)",
    "(40)": "(10**9)",
    "\nfor t": "\nQ[0, 0] = 0\nfor t",
}
SUMMED = {
    "\nfor t": "\nS = np.zeros((3, 2))\nfor t",
    MOVE: "S[s, a] += G\n            Q[s, a] = S[s, a] / N[s, a]\n#",
}
TESTED = {"    episode, G": "    if turn % 4 == 0: play()\n    episode, G"}
PLAYED_FIRST = {
    "for turn in range(40)": "shown = [play() for _ in range(3)]\n"
    "for each in [play() for _ in range(90)]",
    "= play(), 0.0": "= each, 0.0",
    "not in [each[:2] for each in episode[:t]]": "",
}
PARALLEL = {
    "episode.append((s, a, r))": "episode.append((s // 2, s % 2)); moves.append(a); paid.append(r)",
    "False, []": "False, []\n    moves.clear(), paid.clear()",
    "s, a, r = episode[t]": "s, a, r = episode[t], moves[t], paid[t]",
    "[each[:2] for each in episode[:t]]": "[*zip(episode, moves)][:t]",
    "int(Q[s].argmax())": "s % 2",
    "Q, N, seen = np.zeros((3, 2)), np.zeros((3, 2)), defaultdict(list)": (
        "Q, N, moves, paid = defaultdict(float), defaultdict(int), [], []"
    ),
}

CASES = {
    "every visit counted": (EVERY_COUNT, "pass departs-from-rule"),
    "state's count": ({"/ N[s, a]": "/ N[s].sum()"}, "pass departs-from-rule"),
    "overshoots": ({"/ N[s, a]": "/ (N[s, a] - 0.9)"}, "pass departs-from-rule"),
    "counted afresh": ({"    for t in": "    N[:] = 0\n    for t in"}, "wrong-count"),
    "carried": (
        {"episode, G = play(), 0.0": "episode = play()", "\nfor t": "\nG = 0\nfor t"},
        "return-not-reset",
    ),
    "one list for all": (
        {
            COUNT: "",
            MOVE: "seen[0].append(G); Q[s, a] = np.mean(seen[0])",
            "0.8 * G": "(gamma := 0.8) * G",
        },
        "shared-rows",
    ),
    "start not played": (
        {"step(s, a)\n        ep": "step(s, a if episode else 0)\n        ep", "(40)": "(99)"},
        "pass plays-other-action",
    ),
    "policy of sums": (SUMMED | {"#": "[S[s].argmax() for s in (0, 1)]"}, "pass policy-not-greedy"),
    "policy of means": (SUMMED | {"#": "[Q[s].argmax() for s in (0, 1)]"}, "pass"),
    "tuples in a list": (PARALLEL, "pass"),
    "a schedule": ({"/ N[s, a]": "/ (N[s, a] + 1)"}, "pass"),
    "by episode": ({"/ N[s, a]": "/ (turn + 1)"}, "pass"),
    "collected": (COLLECTED, "pass"),
    "collected wrongly": (COLLECTED | {"0.8 * G + r": "1 * r"}, "immediate-reward-only"),
    "inserted": ({"episode.append(": "episode.insert(len(episode), "}, "pass"),
    "tested": (TESTED, "pass"),
    "skipped": ({"    for t in": "    if not episode[-1][2]: continue\n    for t in"}, "unchecked"),
    "shown": (PLAYED_FIRST, "pass"),
    "one start": ({"play(), ": "play(1), ", "(40)": "(210)"}, "pass other-exploration"),
}


@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
def test_each_return_counts_once(accounts, changes, expected):
    code = WORLD + LEARNER
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    (account,) = accounts(code, writes=300 + 700 * ("(210)" in code))
    findings = account.findings
    said = [each.id for each in findings.faults] or ["unchecked" if account.doubts else "pass"]
    assert " ".join([*said, *(each.id for each in findings.warnings)]) == expected


SUMMED = """
import random
from collections import defaultdict

gamma, total, count = 0.9, defaultdict(float), defaultdict(int)
for _ in range(300):
    s, path = 3, []
    while 0 < s < 6:
        s2 = s + random.choice((-1, 1))
        path.append((s, float(s2 == 6)))
        s = s2
    for t, (s, _) in enumerate(path):
        total[s] += sum(gamma ** (k - t) * path[k][1] for k in range(t, len(path)))
        count[s] += 1
"""


def test_a_fault_that_rests_on_what_a_list_means_is_a_warning(accounts):
    (account,) = accounts(SUMMED.replace("(k - t)", "k"), writes=400)
    assert not account.findings.faults
    assert "the whole episode's return" in account.findings.warnings[0].message
    assert not any(each.findings.warnings for each in accounts(SUMMED, writes=400))


UNLISTED = """
def steps():
    s, done = random.randrange(2), False
    while not done:
        a = random.randrange(2)
        t, r, done = step(s, a)
        yield s, a, r
        s = t

for _ in range(40):
    G = 0.0
    for s, a, r in reversed(tuple(steps())):
        G = 0.8 * G + r
        Q[s, a] += 0.1 * (G - Q[s, a])
"""


def test_episodes_that_are_kept_in_no_list_are_read_off_the_steps(watch):
    assert watch(WORLD + UNLISTED) == [("mc-control", "pass")]
    assert watch(WORLD + UNLISTED.replace("reversed(", "(")) == [("mc-control", "return-forwards")]
    elsewhere = UNLISTED.replace("Q[s, a] += 0.1 * (G - Q[s, a])", "Q[s, 0] += 0.1 * (G - Q[s, 0])")
    assert watch(WORLD + elsewhere) == []


@pytest.mark.parametrize(
    ("total", "fault"), [("G = r", "immediate-reward-only"), ("G += r", "return-forwards")]
)
def test_where_only_the_last_step_pays_a_running_total_tells_two_faults_apart(watch, total, fault):
    world = WORLD.replace("(0.0, -1.0, 2.0))", "(-1.0, 2.0)) * (t > 2)")
    learner = f"""
gamma = 1
for _ in range(40):
    G = 0
    for s, a, r in play():
        {total}
        Q[s, a] += 0.1 * (G - Q[s, a])
"""
    assert watch(world + learner) == [("mc-control", fault)]
