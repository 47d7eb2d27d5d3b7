import json

import pytest
from click.testing import CliRunner

from tdcheck.ui.cli import app

LEARNER = """\
import numpy as np


def q_learning(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, done = env.reset()[0], False
        while not done:
            a = env.action_space.sample() if np.random.rand() < epsilon else Q[s].argmax()
            s2, r, terminated, truncated, _ = env.step(a)
            Q[s, a] += alpha * (r + gamma * Q[s2].max() * (not terminated) - Q[s, a])
            s, done = s2, terminated or truncated
    return Q
"""


@pytest.fixture
def right():
    return LEARNER


@pytest.fixture
def wrong():
    return LEARNER.replace("gamma * Q", "Q")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into a repository, which is the current folder."""
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
        return root

    return write


@pytest.fixture
def command(project, tmp_path, monkeypatch):
    """`tdcheck check` in this process, on one core, with a cache of its own."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    return lambda *arguments: CliRunner().invoke(
        app, [*["check", "-j1", "--no-find-fix"], *map(str, arguments)]
    )


@pytest.fixture
def outcome(command):
    def run(*arguments):
        return json.loads(command(*arguments, "--json").stdout)

    return run
