"""Where a learner's world is absent, a made-up one shows its rule, and nothing else."""

import pytest

import tdcheck

PROGRAM = """
import numpy as np
import simulator_that_is_absent as simulator

env, Q, z = simulator.make(), np.zeros((10, 4)), np.zeros((10, 4))
alpha, gamma, lam = 0.2, 0.9, 0.8

def act(s):
    return np.random.randint(4) if np.random.rand() < 0.3 else np.argmax(Q[s])

for episode in range(40):
    s = env.reset()
    a, z = act(s), 0 * z
    for _ in range(60):
        s2, r, done, info = env.step(a)
        a2 = act(s2)
        z[s, a] += 1
        Q += alpha * (r + gamma * Q[s2, a2] - Q[s, a]) * z
        z *= gamma * lam
        s, a = s2, a2
        if done:
            break
"""


@pytest.mark.parametrize(
    ("old", "new", "verdict", "faults"),
    [
        ("", "", "pass", []),
        ("0 * z", "z", "fail", ["trace-not-cleared"]),
        ("make(), np.zeros", "make(), np.ones", "unchecked", []),  # its world may never end there
    ],
)
def test_only_what_holds_on_any_world_is_a_verdict(old, new, verdict, faults, tmp_path):
    (tmp_path / "sarsa_lambda.py").write_text(PROGRAM.replace(old, new))
    (report,) = tdcheck.check_file(tmp_path / "sarsa_lambda.py", find_fix=False)
    assert (report.verdict, [fault.id for fault in report.faults]) == (verdict, faults)


def test_a_bandit_that_keeps_each_mean_in_an_attribute_is_heard_there(tmp_path):
    (tmp_path / "bandit.py").write_text("""
import random, absent

class Arm:
    mean = count = 0.0
    def learn(self, reward):
        self.count = self.count + 1
        self.mean = self.mean + (self.mean - reward) / self.count

env, arms = absent.Machine(), [Arm() for _ in range(3)]
for _ in range(400):
    a = random.randrange(3) if random.random() < 0.5 else max(range(3), key=lambda a: arms[a].mean)
    seen, reward, done, info = env.step(a)
    arms[a].learn(reward)
""")
    (report,) = tdcheck.check_file(tmp_path / "bandit.py", find_fix=False)
    assert [fault.id for fault in report.faults] == ["error-sign"]
