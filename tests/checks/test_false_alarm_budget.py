"""Count the tests that can convict one target, and add up their chances of a false alarm."""

import math

import pytest

from tdcheck.checks import acting, statistics
from tdcheck.checks.statistics import CONVINCING, FALSE_ALARM_BUDGET, SUSPICIOUS, Tally


@pytest.mark.parametrize(
    ("learner", "texts"),
    [
        ("double", ("< epsilon", "< max(epsilon, 0.004)")),
        ("double", (", epsilon):", "):", "< epsilon", "< 0.1")),
        ("monte_carlo", ()),
    ],
    ids=["given ε", "own ε", "given policy"],
)
def test_a_target_stays_within_the_budget(check_promised, monkeypatch, learner, texts):
    """Each test is made to look suspicious and never to convince, so that all of them are run."""
    tests = []
    monkeypatch.setattr(Tally, "above", lambda tally, p: tests.append(p) or SUSPICIOUS + 1)
    assert not check_promised(learner, *texts, n_actions=16).faults
    never_strays = (1 - acting.LEAST_EPSILON / 2) ** acting.STEPS_WITHOUT_A_STRAY
    assert 100 < len(tests) <= statistics.MOST_TESTS
    assert statistics.MOST_TESTS * math.exp(-CONVINCING) + never_strays <= FALSE_ALARM_BUDGET
