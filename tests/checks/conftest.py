import textwrap

import pytest

import tdcheck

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


@pytest.fixture
def check_source(tmp_path):
    """The report on the function `learn` of some source code, run in this process."""

    def check(source, **options):
        path = tmp_path / f"learner_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        namespace = {"__name__": path.stem}
        exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), namespace)
        return tdcheck.check(namespace["learn"], **{"find_fix": False} | options)

    return check


@pytest.fixture
def check_loop(check_source):
    """The report on a Q-learning loop with some of its parts replaced."""

    def check(options=None, **parts):
        parts = PARTS | parts
        parts["act"] = parts["act"].format(**parts)
        return check_source(LOOP.format(**parts), **options or {})

    return check
