import runpy
import textwrap

import pytest

import tdcheck
from tdcheck.repair import find_fix

LEARNER = """\
import random
import numpy as np


def choose(row, epsilon):
    if random.random() < epsilon:
        return random.randrange(len(row))
    return int(np.argmax(row))


def learn(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, _ = env.reset()
        done = False
        while not done:
            a = choose(Q[s], epsilon)
            s2, r, ended, cut, _ = env.step(a)
            ahead = 0.0 if ended else np.max(Q[s2])  # V(S′)
            Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])
            s, done = s2, ended or cut
    return Q
"""


@pytest.fixture
def learner():
    """Right Q-learning, with each old text in it replaced by the new one that follows it."""

    def source(*texts):
        text = LEARNER
        for old, new in zip(texts[::2], texts[1::2], strict=True):
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        return text

    return source


@pytest.fixture
def mended(tmp_path):
    """The report on some source code's `learn` after the search for a fix, all in this process."""

    def check(path, seed, diagnose=True):
        return tdcheck.check(runpy.run_path(str(path))["learn"], seed=seed, find_fix=False)

    def search(source):
        path = tmp_path / "learner.py"
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        return find_fix(check(path, 0), path, check)

    return search
