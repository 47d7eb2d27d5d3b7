"""Fixtures that turn a few lines of source into subjects, and replay their runs independently."""

import itertools
import textwrap

import numpy as np
import pytest

from tdcheck.drive import discover
from tdcheck.load import load
from tdcheck.model.probe import Probe, World
from tdcheck.model.run import RESET
from tdcheck.verdict.judging import judge

PRELUDE = """\
import random
from collections import defaultdict
import gymnasium as gym
import numpy as np
"""


@pytest.fixture
def learners(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the programs run in this process, and may write files
    numbers = itertools.count()

    def find(text, name=None, overrides=None, contract=None):
        path = tmp_path / f"program{next(numbers)}.py"
        path.write_text(PRELUDE + textwrap.dedent(text), encoding="utf-8")
        return discover(load(str(path)), name, overrides, contract)

    return find


@pytest.fixture
def learner(learners):
    def find(*args, **kwargs):
        (only,) = learners(*args, **kwargs)
        return only

    return find


class Tools:
    @staticmethod
    def probe(subject, **changes):
        """A probe that agrees with whatever the subject assumes of its env."""
        profile = subject.profile()
        fields = ("n_states", "n_actions", "live", "starts", "terminal")
        pins = {name: value for name in fields if (value := getattr(profile, name)) is not None}
        settings = {"seed": 5, **pins, **changes}
        n_states, n_actions = settings.get("n_states", 5), settings.get("n_actions", 4)
        uniform = ((1 / n_actions,) * n_actions,) * n_states
        return Probe(**{"terminal": (n_states - 1,), "policy": uniform, **settings})

    @staticmethod
    def transitions(probe, run):
        world, found = World(probe), []
        for call in run.calls:
            if call == RESET:
                world.reset()
            else:
                found.append((world.state, call, *world.step(call)))
        return found

    @staticmethod
    def array(tables):
        return np.reshape(tables.values, tables.shape)

    def final(self, run):
        table = self.array(run.watched.initial)
        for _, index, value in run.watched.writes:
            table.flat[index] = value
        return table

    def assert_q_learning(self, subject, alpha=None, gamma=None, **changes):
        """The watched table is what Q-learning makes of the logged calls, write by write."""
        probe = self.probe(subject, **changes)
        run = subject.run(probe)
        assert run.ending in ("finished", "cut"), run.crash
        steps = self.transitions(probe, run)
        assert sum(step[4] for step in steps) == probe.episodes
        (q,) = self.array(run.watched.initial)
        expected = []
        for look, (s, a, following, reward, terminated, _) in enumerate(steps, 1):
            future = 0 if terminated else (gamma or probe.gamma) * q[following].max()
            q[s, a] += (alpha or probe.alpha) * (reward + future - q[s, a])
            expected.append((look, s * q.shape[1] + a, q[s, a]))
        written = [write for write in run.watched.writes if write[2] != 0]
        np.testing.assert_allclose(written, expected, atol=1e-5)
        return run

    def mean_returns(self, probe, run):
        """Every-visit means of the returns from each state."""
        returns, g = {}, 0.0
        for state, _, _, reward, terminated, _ in reversed(self.transitions(probe, run)):
            g = reward + (0 if terminated else probe.gamma * g)
            returns.setdefault(state, []).append(g)
        return [np.mean(returns.get(state, 0.0)) for state in range(probe.n_states)]


@pytest.fixture
def tools():
    return Tools()


@pytest.fixture
def q_loop():
    """Q-learning as source text, with any of its parts replaced."""

    def write(**parts):
        usual = {
            "before": "",
            "signature": "env, episodes, alpha, gamma, epsilon",
            "setup": "nS, nA = env.observation_space.n, env.action_space.n",
            "table": "np.zeros((nS, nA))",
            "loop": "for i in range(episodes):",
            "reset": "s, _ = env.reset()",
            "explore": "env.action_space.sample()",
            "step": "s2, r, done, _, _ = env.step(a)",
            "cell": "Q[{}][{}]",
            "extra": "pass",
            "end": "return Q",
            "after": "",
        }
        p = usual | parts
        cell = p["cell"].format
        return f"""
{p["before"]}
def train({p["signature"]}):
    {p["setup"]}
    Q = {p["table"]}
    {p["loop"]}
        {p["reset"]}
        done = False
        while not done:
            a = max(range(nA), key=lambda b: {cell("s", "b")})
            if random.random() < epsilon:
                a = {p["explore"]}
            {p["step"]}
            future = 0 if done else max({cell("s2", "b")} for b in range(nA))
            {cell("s", "a")} += alpha * (r + gamma * future - {cell("s", "a")})
            s = s2
        {p["extra"]}
    {p["end"]}
{p["after"]}
"""

    return write


@pytest.fixture
def verdicts(learners):
    """By driving alone, with no own run."""

    def check(*texts, **options):
        subjects = learners("".join(map(textwrap.dedent, texts)))
        reports = [judge(subject, target=subject.name, **options) for subject in subjects]
        return {r.target: (r.verdict, *(f.id for f in r.faults or r.warnings)) for r in reports}

    return check
