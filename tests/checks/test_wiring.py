"""Settings that go astray, beside habits that look like it."""

import ast

import pytest

from tdcheck.repository.wiring import miswirings

AGENT = """
class Agent:
    def __init__(self, alpha, epsilon):
        self.alpha, self.lam = alpha, 0.9

def update(first, second): pass

agent = Agent(ALPHA, EPSILON)
"""


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("Agent(EPSILON, ALPHA)", "passes `epsilon` as `alpha`"),
        ("agent.lambda_ = 0.5", "sets `agent.lambda_`"),
        ("update(second, first)", ""),
        ("Agent(epsilon=EPSILON, alpha=ALPHA)", ""),
        ("agent.lam = 0.5", ""),
        ("agent.gamma = 0.5; print(agent.gamma)", ""),
        ("agent.title = 'mine'", ""),
    ],
)
def test_only_a_setting_that_misses_its_place_is_reported(line, said):
    found = list(miswirings(ast.parse(AGENT + line)))
    assert [message[: len(said)] for message in found] == [said] * bool(said)
