"""An adapter states its convention, so nothing is excused and any mismatch convicts."""

import numpy as np
import pytest

import tdcheck
from tdcheck.reference.targets import gae


def ids(report):
    return [fault.id for fault in report.faults]


def collector(after_limit, **options):
    """Plays one env as an on-policy library does, bootstrapping at a time limit as told."""

    @tdcheck.adapter(layout="T", **options)
    def collect(envs, steps, gamma, lam):
        (env,), rows = envs, []
        (value,), _ = env.reset()
        for _ in range(steps):
            (reached,), reward, terminated, truncated, _ = env.step(0)
            following = env.reset()[0][0] if terminated or truncated else reached
            ahead = after_limit(value, reached, following) if truncated else reached
            rows.append((reward, value, ahead, terminated, truncated))
            value = following
        return gae(*map(np.array, zip(*rows, strict=True)), gamma, lam)

    return collect


@pytest.mark.parametrize(
    "after_limit, faults",
    [
        (lambda left, final, reset: final, []),
        (lambda left, final, reset: left, ["bootstraps-from-state-left"]),
        (lambda left, final, reset: reset, ["bootstraps-from-reset"]),
        (lambda left, final, reset: 0.0, ["truncation-as-termination"]),
        (lambda left, final, reset: final / 2, ["wrong-truncation"]),
    ],
)
def test_a_collector_is_judged_through_envs(after_limit, faults):
    report = tdcheck.check(collector(after_limit), find_fix=False)
    assert (ids(report), bool(report)) == (faults, not faults)


def test_time_limits_can_be_left_out():
    report = tdcheck.check(collector(lambda *_: 0.0, sees_truncation=False))
    assert report and report.checks["truncation"] == "inapplicable"


def test_the_bootstrap_may_be_folded_into_the_reward():
    @tdcheck.adapter(layout="T")
    def folded(folded_rewards, all_values, dones, gamma, lam):
        return gae(folded_rewards, all_values[:-1], all_values[1:], dones, dones, gamma, lam)

    report = tdcheck.check(folded, strict=True)
    assert report.checks["truncation"] == "pass" and "folded-bootstrap" in report.variants


def test_a_result_of_the_wrong_shape_is_unchecked():
    report = tdcheck.check(tdcheck.adapter(lambda rewards, gamma: rewards[1:]))
    assert report.verdict == "unchecked" and "but (5, 2)" in report.cause


def test_a_mistaken_adapter_is_refused_by_name():
    with pytest.raises(TypeError, match="cannot take `reward_list`"):
        tdcheck.adapter(lambda rewards, reward_list: None)
    with pytest.raises(TypeError, match="tensorflow"):
        tdcheck.adapter(arrays="tensorflow")(lambda rewards: None)
