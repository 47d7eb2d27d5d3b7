import math

import numpy as np
import pytest
from scipy.stats import binom

from tdcheck.checks.statistics import CONVINCING, Tally


@pytest.mark.parametrize("p", [0.01, 0.2, 0.5, 0.9])
@pytest.mark.parametrize("trials", [10, 300, 3000])
def test_the_exact_false_alarm_rate_is_within_its_bound(p, trials):
    hits = np.arange(trials + 1)
    for evidence in (Tally.above, Tally.below):
        convicts = np.array([evidence(Tally(k, trials), p) > CONVINCING for k in hits.tolist()])
        assert binom.pmf(hits[convicts], trials, p).sum() <= math.exp(-CONVINCING)


def test_a_wrong_rate_convicts():
    assert Tally(450, 1000).above(0.3) > CONVINCING
    assert Tally(150, 1000).below(0.3) > CONVINCING
    assert Tally(0, 0).above(0.3) == Tally(0, 0).below(0.3) == 0
