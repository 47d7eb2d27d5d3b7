import textwrap
from functools import partial
from pathlib import Path

import pytest

import tdcheck
from tdcheck.drive import subject_for
from tdcheck.model.probe import Promise
from tdcheck.verdict.judging import examine, judge

LOOP = """
import random
import numpy as np

def learn(env, episodes, {parameters}):
    nS, nA = env.observation_space.n, env.action_space.n
    Q = {table}
    N = np.zeros((nS, nA))
    t = 0
    {setup}
    def act(s, episode):
        {act}
    for episode in range(episodes):
        s, _ = env.reset()
        a = act(s, episode)
        while True:
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = act(s2, episode)
            N[s, a] += 1
            t += 1
            Q[s][a] += {rate} * (r + {gamma} * {tail} * (not {ends}) - Q[s][a])
            if terminated or truncated:
                break
            s, a = s2, a2
    return {result}
"""
PARTS = {
    "parameters": "alpha, gamma, epsilon",
    "table": "np.zeros((nS, nA))",
    "setup": "pass",
    "act": "return random.randrange(nA) if random.random() < {epsilon} else int(np.argmax(Q[s]))",
    "epsilon": "epsilon",
    "rate": "alpha",
    "gamma": "gamma",
    "tail": "max(Q[s2])",
    "ends": "terminated",
    "result": "Q",
}


def changed(learner, texts):
    """One of learners/, with each old text in it replaced by the new one that follows it."""
    source = (Path(__file__).parent / f"learners/{learner}.py").read_text(encoding="utf-8")
    for old, new in zip(texts[::2], texts[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


@pytest.fixture
def learn_of(tmp_path):
    """The function `learn` of some source code."""

    def load(source):
        path = tmp_path / f"learner_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        namespace = {"__name__": path.stem}
        exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), namespace)
        return namespace["learn"]

    return load


@pytest.fixture
def check_source(learn_of):
    """The report on the function `learn` of some source code, run in this process."""
    return lambda source, **options: tdcheck.check(
        learn_of(source), **{"find_fix": False} | options
    )


@pytest.fixture
def omit(monkeypatch):
    """Leaves "edges" or "exploration", the costly parts, out of this test's checks."""
    return lambda *parts: monkeypatch.setattr(
        "tdcheck.examining.examine", partial(examine, omits=frozenset(parts))
    )


@pytest.fixture
def check_loop(check_source):
    """The report on a Q-learning loop with some of its parts replaced."""

    def check(options=None, **parts):
        parts = PARTS | parts
        parts["act"] = parts["act"].format(**parts)
        return check_source(LOOP.format(**parts), **options or {})

    return check


@pytest.fixture
def check_changed(check_source):
    return lambda learner, *texts, **options: check_source(changed(learner, texts), **options)


@pytest.fixture
def check_promised(learn_of):
    """As `check_changed`, for an assignment that promises these things of its env."""

    def check(learner, *texts, **promised):
        subject = subject_for(learn_of(changed(learner, texts)))
        return judge(subject, target=learner, trusted=False, promise=Promise(**promised))

    return check
