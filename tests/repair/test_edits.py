"""Among the first edits proposed for a fault is the one that mends it. Nothing is run here."""

import textwrap
from itertools import islice
from pathlib import Path

import pytest

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.methods import METHODS
from tdcheck.checks.catalogue import FAULTS
from tdcheck.model.report import Finding, Report
from tdcheck.repair import files
from tdcheck.repair.edits import EDITORS, changes_for
from tdcheck.repair.index import SourceIndex, edits_for
from tdcheck.repair.locating import suspects_of

ROOT = Path(__file__).parents[2]
CHECK_OF = {
    f.id: f.check for a in (ALGORITHMS | METHODS).values() for f in (*a.faults, *FAULTS.values())
}
UPDATE = "Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])"


def proposals(fault, source, line, most=5, message=""):
    path, content = Path("code.py"), source.encode()
    finding = Finding(id=fault, message=message, check=CHECK_OF[fault], file=str(path), line=line)
    report = Report(target="", algorithm=None, verdict="fail")
    code = suspects_of(finding, report, SourceIndex({path: content}), path)
    for change in islice(changes_for(fault, code), most):
        yield files.edited(path, content, edits_for(change)).decode()


def test_edits_are_listed_only_for_faults_that_exist():
    assert EDITORS.keys() <= CHECK_OF.keys()


@pytest.mark.parametrize(
    ("fault", "old", "new"),
    [
        ("gamma-misplaced", "(r + gamma * ahead - Q[s, a])", "(gamma * (r + ahead) - Q[s, a])"),
        ("gamma-misplaced", "r + gamma * ahead", "gamma * r + ahead"),
        ("gamma-not-multiplied", "gamma * ahead", "gamma + ahead"),
        ("old-value-not-subtracted", " - Q[s, a])", ")"),
        ("old-value-dropped", "+= alpha", "= alpha"),
        ("parentheses-misplaced", UPDATE, "Q[s, a] += alpha * r + gamma * ahead - Q[s, a]"),
        (
            "alpha-misplaced",
            UPDATE,
            "Q[s, a] = alpha * Q[s, a] + (1 - alpha) * (r + gamma * ahead)",
        ),
        ("bootstrap-subtracted", "r + gamma", "r - gamma"),
        ("reward-missing", "r + gamma", "gamma"),
        ("parameter-ignored", "gamma * ahead", "0.9 * ahead"),
        ("argmax-for-max", "np.max(", "np.argmax("),
        ("bootstraps-from-same-action", "np.max(Q[s2])", "np.max(Q[s2, a])"),
        ("zero-reward-skipped", UPDATE, f"if r:\n                {UPDATE}"),
        ("integer-table", UPDATE, "Q[s, a] += round(alpha * (r + gamma * ahead - Q[s, a]))"),
        ("worst-action", "argmax", "argmin"),
        (
            "reseeded-exploration",
            "        done = False\n",
            "        done = False\n        random.seed(0)\n",
        ),
        ("wrong-old-value", "- Q[s, a]", "- Q[s2, a]"),
        ("max-over-states", "np.max(Q[s2])", "np.max(Q)"),
        ("whole-number-coin", "random.random()", "random.randint(0, 1)"),
    ],
)
def test_a_slip_in_q_learning_is_undone(learner, fault, old, new):
    source = learner(old, new)
    line = next(
        n for n, text in enumerate(source.splitlines(), 1) if "ahead" in text and "Q[s, a]" in text
    )
    assert learner() in proposals(fault, source, line)


@pytest.mark.parametrize(
    ("fault", "source", "mended"),
    [
        (
            "terminal-value-not-zero",
            """
            while here != GOAL:
                there = move(here, a)
                q[here][a] += rate * (pay + 0.9 * max(q[there]) - q[here][a])  # here
                here = there
            """,
            "0.9 * max(q[there]) * (there != GOAL)",
        ),
        (
            "terminal-update-skipped",
            """
            while True:
                s2, r, done, _ = env.step(a)
                if not done:
                    Q[s][a] += lr * (r + y * max(Q[s2]) - Q[s][a])  # here
            """,
            "    else:\n        Q[s][a] += lr * (r - Q[s][a])",
        ),
        (
            "argmax-at-same-state",
            """
            def update(s, a, r, next_s):
                if coin():
                    A[s, a] += lr * (r + gamma * B[next_s, np.argmax(A[s])] - A[s, a])  # here
                else:
                    B[s, a] += lr * (r + gamma * A[next_s, np.argmax(B[s])] - B[s, a])
            """,
            "[next_s])] - A[s, a])  # here\n    else:\n"
            "        B[s, a] += lr * (r + gamma * A[next_s, np.argmax(B[next_s])]",
        ),
        (
            "next-action-redrawn",
            """
            class Agent:
                def act(self, s):
                    return random.choice(self.moves(s))
                def learn(self, s, a, r, s2):
                    self.q[s, a] += lr * (r + y * self.q[s2, self.act(s2)] - self.q[s, a])  # here
            while not done:
                a = agent.act(s)
                s2, r, done = env.step(a)
                agent.learn(s, a, r, s2)
                s = s2
            """,
            "    next_action = agent.learn(s, a, r, s2)\n    s = s2\n    a = next_action",
        ),
        (
            "last-visit",
            """
            for s, a, r in reversed(episode):
                G = r + gamma * G
                if (s, a) not in seen:
                    Q[s, a] += lr * (G - Q[s, a])  # here
            """,
            "not in [tuple(step[:2]) for step in episode[:when]]",
        ),
        (
            "visits-keyed-by-state",
            """
            for s, a, G in episode:
                if s not in seen:
                    seen.add(s)
                    Q[s][a] += lr * (G - Q[s][a])  # here
            """,
            "if (s, a) not in seen:\n        seen.add((s, a))",
        ),
        (
            "trace-not-cleared",
            """
            class Agent:
                def __init__(self):
                    self.E = table.copy()

                def learn(self, error):
                    self.Q += self.lr * error * self.E  # here
                    self.E *= self.gamma * self.lam

            def play(agent):
                env.reset()
                agent.learn(env.step())
            """,
            "env.reset()\n    agent.E *= 0",
        ),
        (
            "parameter-ignored",
            """
            def look(P, V, s, gamma=0.9):
                return max(sum(p * (r + gamma * V[t]) for p, t, r, _ in row) for row in P[s])
            def solve(P, V, gamma):
                V[0] = look(P, V, 0)  # here
            """,
            "look(P, V, 0, gamma=gamma)",
        ),
    ],
)
def test_other_ways_of_writing_are_mended(fault, source, mended):
    source = textwrap.dedent(source)
    line = source[: source.index("# here")].count("\n") + 1
    assert any(mended in each for each in proposals(fault, source, line))


@pytest.mark.parametrize("name", ["q_agent_dataclass", "value_iteration_tensors"])
def test_every_editor_copes_with_code_that_it_was_not_meant_for(name):
    source = (ROOT / f"benchmarks/programs/{name}.py").read_text(encoding="utf-8")
    line = max(
        n for n, text in enumerate(source.splitlines(), 1) if "] = " in text or "] += " in text
    )
    one_for_each = {editors: fault for fault, editors in EDITORS.items()}.values()
    edited = {each for fault in one_for_each for each in proposals(fault, source, line, 6)}
    assert len(edited) > 10
    for each in edited:
        compile(each, name, "exec")


def test_a_call_that_may_reach_another_learner_does_not_break_it():
    update = (
        "    def learn(self, s, a, r, s2):\n        q[s, a] += r + 0.9 * q[s2].max() - q[s, a]\n"
    )
    loop = "s2, r, done = env.step(a)\nagent.learn(s, a, r, s2)\n"
    source = f"class A:\n{update}class B:\n{update}{loop}bar.learn(1)\n"
    edited = next(proposals("terminal-value-not-zero", source, 3))
    counts = [edited.count(f"terminated{rest}") for rest in ("=False", "=done", ")")]
    assert counts == [2, 1, 1]


SETTER = """
class Agent:
    def store(self, s, a, value):
        self.q[s][a] = value  # here

    def act(self, s):
        return random.choice(self.actions)

    def update(self, s, a, r, s2, a2):
        error = r + self.gamma * self.q[s2][a2] - self.q[s][a]
        self.store(s, a, self.q[s][a] + self.alpha * error)

while True:
    a = agent.act(s)
    s2, r, done = env.step(a)
    a2 = agent.act(s2)
    agent.update(s, a, r, s2, a2)
    s = s2
"""
OWN_DRAW = """
class Agent:
    def __init__(self):
        self.q = {}

    def act(self, state):
        return random.choice(self.actions)

    def update(self, s, a, r, s2):
        self.q[s][a] += 0.1 * (r + 0.9 * self.q[s2][self.act(s2)] - self.q[s][a])  # here
"""
RETURNS = "gamma = 0.9\nfor s, r in steps:\n    {}\n    {}\n"
MOVE = "V[s] += G - V[s]  # here"
TRACES = """
gamma, lam = 0.9, 0.8
E = np.zeros(9)
for _ in range(9):
    s = env.reset()
    V += delta * E  # here
    E *= lam
"""
OUTRIGHT = """
s2, r, done = env.step(a)
if not done:
    change = pace * (r + 0.9 * Q[s2].max() - Q[s, a])
    Q[s, a] += change  # here
elif s2 == goal:
    Q[s, a] = 0
"""


@pytest.mark.parametrize(
    ("fault", "source", "mended"),
    [
        (
            "no-exploration",
            "eps = 0.1\na = np.argmax(row)  # here",
            "random() < eps else np.argmax",
        ),
        ("terminal-mask-inverted", "Q[s] += r + done * Q[s2] - Q[s]  # here", "(not done) * Q[s2]"),
        (
            "last-step-only",
            "while on:\n    s2 = move(s)\n    s = s2\nV[s] += r - V[s]  # here\n",
            "    V[s] += r - V[s]  # here\n    s = s2",
        ),
        ("immediate-reward-only", RETURNS.format("G = r", MOVE), "G = gamma * G + r"),
        ("rewards-shifted", RETURNS.format(MOVE, "G += r"), "G += r\n    V[s]"),
        ("probabilities-missing", "for p, t in P:\n    V[s] += r + V[t]  # here", "p * (r + V[t])"),
        ("trace-decay-wrong", TRACES, "E *= gamma * lam"),
        ("trace-not-cleared", TRACES, "reset()\n    E = np.zeros(9)"),
        (
            "terminal-step-size-missing",
            "lr = 0.1\nif won:\n    value = PRIZE\nQ[s] = value  # here",
            "value = Q[s] + lr * (PRIZE - Q[s])",
        ),
        (
            "terminal-value-not-zero",
            "def learn(s, done=False):\n    V[s] += r * done  # here\ndone = step()\nlearn(s)",
            "learn(s, done=done)",
        ),
        ("total-for-reward", "G += r\nQ[s] += G - Q[s]  # here", "Q[s] += r - Q[s]"),
        (
            "next-state-half-updated",
            "u, v = 0, 0\nQ[x, y, a] += r + max(Q[u, y]) - Q[x, y, a]  # here\nx, y = u, v",
            "max(Q[u, v])",
        ),
        (
            "next-state-half-updated",
            "u, v = 0, 0\nQ[x, y, a] += r + Q[u, y, b] - Q[x, y, a]  # here\nx, y = u, v",
            "Q[u, v, b]",
        ),
        (
            "terminal-value-not-zero",
            "done = 0\nQ[discrete + (a,)] = r + gamma * ahead  # here\nQ[discrete + (a,)]",
            "gamma * ahead * (not done)",
        ),
        (
            "next-action-redrawn",
            "while not done:\n    a = random.choice(moves)\n    s2, r, done = env.step(a)\n"
            "    if not done:\n        b = random.choice(moves)\n        r += Q[s2, b]\n"
            "    Q[s, a] = r  # here",
            "b = a\nwhile not done:",
        ),
        (
            "stale-state",
            "def learn(s, a, r, next_s):\n    b = random.choice(moves[s])\n"
            "    Q[s, a] += r + Q[next_s, b]  # here",
            "moves[next_s]",
        ),
        (
            "truncation-as-termination",
            "over = ended or truncated\nb = None if over else pick()\n"
            "Q[s, a] = r + (0 if over else Q[t, b])  # here",
            "None if ended else pick()\nQ[s, a] = r + (0 if ended",
        ),
        (
            "gamma-misplaced",
            "Q[s, a] += alpha * (r + gamma * np.max(Q[t] - Q[s, a]))  # here",
            "gamma * np.max(Q[t]) - Q[s, a])",
        ),
        (
            "integer-table",
            "Q = np.random.randint(0, 9, (4, 2))\nQ[s, a] += 0.1 * r  # here",
            "(4, 2)).astype(float)",
        ),
        (
            "plain-mean",
            "epsilon = 0.1\nQ[s, a] = r + gamma * sum(Q[t]) / 4  # here",
            "gamma * ((1 - epsilon) * max(Q[t]) + epsilon * sum(Q[t]) / 4)",
        ),
        (
            "immediate-reward-only",
            "for s, a, r in steps:\n    Q[s, a] += 0.1 * (r - Q[s, a])  # here",
            "0.1 * (sum(each[2] for k, each in enumerate(steps[when:])) - Q[s, a])",
        ),
        (
            "short-episodes-skipped",
            "def learn(done):\n    if len(held) == n:\n        for i in range(n):\n"
            "            Q[held[i]] += G  # here",
            "len(held) == n or done:\n        for i in range(len(held)):",
        ),
        (
            "trace-applied-twice",
            "for cell in path:\n    Q[cell] += error * E[cell]  # here",
            "in dict.fromkeys(path):",
        ),
        ("next-action-redrawn", SETTER, "    s = s2\n    a = a2"),
        ("next-action-redrawn", OWN_DRAW, "return self.promised_action.pop(str(state))"),
        ("terminal-step-size-missing", OUTRIGHT, "    Q[s, a] += pace * (r - Q[s, a])"),
        ("terminal-update-skipped", OUTRIGHT, "else:\n    Q[s, a] += pace * (r - Q[s, a])"),
        (
            "terminal-update-skipped",
            "Q[s, a] += (not done) * alpha * (r + gamma * Q[s2, a2] - Q[s, a])  # here",
            "+= alpha * (r + gamma * Q[s2, a2] * (not done) - Q[s, a])",
        ),
    ],
)
def test_a_habit_is_mended(fault, source, mended):
    line = source[: source.index("# here")].count("\n") + 1
    assert any(mended in each for each in proposals(fault, source, line))


def test_the_end_of_a_loop_is_not_edited_to_hide_a_time_limit():
    source = textwrap.dedent("""
        while not done:
            s2, r, ended, truncated, _ = env.step(a)
            done = truncated or ended
            Q[s, a] += 0.1 * (r + 0.9 * Q[s2].max() * (not done) - Q[s, a])
    """)
    (edited,) = proposals("truncation-as-termination", source, 5)
    assert edited == source.replace("(not done)", "(not ended)")


@pytest.mark.parametrize(
    ("source", "message", "mended"),
    [
        ('"Doc."\nQ = np.zeros(3)', "name 'np' is not", '"Doc."\nimport numpy as np\nQ'),
        ("start = 0\nf(state)\nstate = 1", "name 'state' is not", "start = 0\nstate = start\n"),
        ("probs = 0\nf(prob.values())", "name 'prob' is not", "f(probs.values())"),
        ("pass\nf(row.idmax())", "has no attribute 'idmax'", "row.idxmax()"),
        ("pass\nworld.move(world)", "World.move() takes 1 positional argument", "world.move()"),
    ],
)
def test_a_crash_is_mended_by_its_message(source, message, mended):
    assert mended in next(proposals("crash", source, 2, message=message))
