"""Ends of episodes that a run does not reach, or that no flag announces."""

import pytest

from tdcheck.backups.hearing import evidence_of
from tdcheck.backups.watching import Listener
from tdcheck.isolation.access import launcher_for
from tdcheck.model.own_run import Entry, Errand
from tdcheck.verdict.conviction import convict

FAR = """
import random
import numpy as np

class Road:
    def reset(self):
        self.x, self.age, self.done = 0, 0, False
        return self.x

    def step(self, action):
        self.x, self.age = max(0, self.x + 2 * action - 1), self.age + 1
        self.done = self.x == 90
        return self.x, -1.0, self.done

def phi(x):
    return np.eye(12)[x // 8]

env, w, bias = Road(), np.zeros((2, 12)), 0
for episode in range(500):
    x = env.reset()
    for _ in range(40):
        a = random.randrange(2) if random.random() < 0.4 else int(np.argmax(w @ phi(x) + bias))
        after, r, done = env.step(a)
        delta = r + 0.9 * np.max(w @ phi(after) + bias) - (w[a] @ phi(x) + bias)
        w[a] += 0.1 * delta * phi(x)
        bias += 0.1 * delta
        x = after
        if done:
            break
"""
UNFLAGGED = """
import random
import numpy as np

def step(x):
    x += random.choice((-1, 1))
    return x, float(x == 6)

V = np.random.rand(7)
for episode in range(500):
    x, z = 3, np.zeros(7)
    while 0 < x < 6:
        after, r = step(x)
        z[x] += 1
        V += 0.1 * (r + 0.9 * V[after] - V[x]) * z
        z *= 0.9 * 0.8
        x = after
"""
PENDULUM = """
import gym, numpy as np

env, w = gym.make("Pendulum-v0"), np.zeros(3)
env.reset()
for episode in range(500):
    x = env.reset()
    for t in range(200 if episode else 30):  # so that the first flag comes late
        after, r, done, _ = env.step([0.5])
        w += 0.01 * (r + 0.9 * w @ after - w @ x) * x
        x = after
"""
REGRESSED = (
    *("import random", "import random\nfrom sklearn.linear_model import SGDRegressor"),
    "np.zeros((2, 12)), 0",
    "[SGDRegressor().partial_fit([phi(0)], [0]) for _ in range(2)], 0\n"
    "def q(x): return np.array([each.predict([phi(x)])[0] for each in w])",
    *("np.argmax(w @ phi(x) + bias)", "np.argmax(q(x))"),
    FAR[FAR.index("delta = ") : FAR.index("x = after")],
    "w[a].partial_fit([phi(x)], [r + 0.9 * np.max(q(after))])\n        ",
)
NO_BIAS = "        bias += 0.1 * delta\n", ""
BINS = *NO_BIAS, "np.eye(12)[x // 8]", "np.eye(46)[(x + 1) // 2]", "(2, 12)", "(2, 46)"
NEVER = "-1.0, self.done", "-1.0, False, self.age >= 40, {}", "x // 8", "x // 8 % 12"
NEVER += "r, done = env", "r, done, _, _ = env", "= 0, 0, False", "= random.randrange(90), 0, False"
UNMASKED = ["terminal-value-not-zero"]
CASES = {
    "a far goal with no mask": (FAR, (), "fail", UNMASKED),
    "a goal that shares a bin": (FAR, BINS, "fail", UNMASKED),
    "masked by the state": (FAR, ("0.9 *", "0.9 * (after < 90) *"), "pass", []),
    "masked by asking the world": (FAR, ("0.9 *", "0.9 * (not env.done) *"), "pass", []),
    "only a time limit": (FAR, ("self.x == 90", "self.age == 300"), "unchecked", []),
    "a table that meets only time limits": (
        FAR,
        (*NO_BIAS, "self.x == 90", "self.age == 30", "x // 8", "x // 3"),
        "pass",
        [],
    ),
    "a world that never sets its flag": (FAR, NEVER, "pass", []),
    "a world that might": (FAR, (*NEVER, "-1.0, False", "-1.0, self.x < 0"), "unchecked", []),
    "old gym's time limit": (PENDULUM, (), "unchecked", []),
    "a library's regressor": (FAR, REGRESSED, "fail", UNMASKED),
    "the same, masked": (FAR, (*REGRESSED, "0.9 *", "0.9 * (not done) *"), "pass", []),
    "a state read off the world": (
        FAR,
        (*BINS, "(x + 1) // 2", "x // 2", "env.step(a)", "env.step(a); after = env.x"),
        "pass",
        [],
    ),
    "random values at unflagged ends": (UNFLAGGED, (), "fail", UNMASKED),
    "a prize at an unflagged end": (
        UNFLAGGED,
        ("np.random.rand(7)", "np.eye(7)[6] * 5"),
        "pass",
        [],
    ),
}


def test_a_hurried_run_stays_in_the_loop_of_its_own_learner(tmp_path):
    head, _, loop = UNFLAGGED.replace("np.random.rand", "np.zeros").partition("for episode in")
    step = "def episode():\n    global V" + loop.partition(":")[2]
    (path := tmp_path / "linear.py").write_text(head + step)
    slow = "def idle():\n    for _ in range(10**9): pass\n"
    train = "def train():\n    for _ in range(10**9): linear.episode()\n"
    (tmp_path / "main.py").write_text(f"import linear\n{slow}{train}idle(); idle(); train()")
    errand = Errand(entry=Entry(str(path)), subject=str(path), writes=300, only="main.py")
    (hearing,) = Listener(launcher_for(path)).own_run(errand)
    assert hearing.errand.hurries and len(hearing.ruling.ledger.backups) > 200


@pytest.mark.parametrize("case", CASES)
def test_only_a_real_end_convicts(case, tmp_path):
    source, edits, verdict, faults = CASES[case]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    (path := tmp_path / "linear.py").write_text(source)
    errand = Errand(entry=Entry(str(path)), subject=str(path), writes=600)
    (hearing,) = Listener(launcher_for(path)).own_run(errand)
    report = convict(evidence_of(hearing, str(path), None), target="")
    assert (report.verdict, [fault.id for fault in report.faults]) == (verdict, faults), report
    assert report.file == str(path)
