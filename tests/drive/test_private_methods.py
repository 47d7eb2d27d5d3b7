import tdcheck

AGENT = """
import numpy as np

class Agent:
    def __init__(self, n_states, n_actions, alpha=0.1, gamma=0.9):
        self.Q, self.alpha, self.gamma = np.zeros((n_states, n_actions)), alpha, gamma

    def __update(self, state, action, reward, next_state, terminated):
        target = reward + self.gamma * self.Q[next_state].max() * (not terminated)
        self.Q[state, action] += self.alpha * (target - self.Q[state, action])
"""


def test_an_update_whose_name_python_mangles_is_judged(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT, encoding="utf-8")
    assert [report.verdict for report in tdcheck.check_file(tmp_path / "agent.py")] == ["pass"]
