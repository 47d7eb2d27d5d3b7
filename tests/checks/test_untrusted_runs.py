"""The judge takes nothing on the word of a run."""

import numpy as np
import pytest
from msgspec.structs import replace

from tdcheck.drive import subject_for
from tdcheck.model.run import History, Tables
from tdcheck.reference.td import double_q, q_learning
from tdcheck.verdict.judging import judge


class Altered:
    def __init__(self, learner, alter):
        self.subject, self.alter, self.name = subject_for(learner), alter, learner.__name__

    def profile(self):
        return self.subject.profile()

    def run(self, probe):
        return self.alter(self.subject.run(probe))


def verdict(alter, learner=q_learning):
    return judge(Altered(learner, alter), target="test", trusted=False)


def test_an_unaltered_run_passes():
    assert verdict(lambda run: run)


@pytest.mark.parametrize(
    "changes",
    [
        {"calls": []},
        {"calls": [0, 0]},
        {"calls": [-1, 99]},
        {"calls": [-1, -500, 0]},
        {"precision": 1e9},
        {"precision": float("nan")},
        {"watched": None, "returned": None},
        {"watched": None, "returned": Tables((), [])},
        {"watched": None, "returned": Tables((1, 6, 4), [0.0])},
        {"watched": None, "returned": Tables((1, 6, 4), [float("nan")] * 24)},
        {"watched": History(Tables((1, 6, 4), [0.0] * 24), [(1, 999, 1.0)])},
        {"watched": History(Tables((1, 6, 4), [0.0] * 24), [(-5, 0, 1.0)])},
        {"watched": History(Tables((1, 6, 1), [0.0] * 6), [(1, 0, 1.0)]), "returned": None},
        {
            "watched": History(Tables((1, 6, 4), [float("nan")] * 24), [(1, 0, 1.0)]),
            "returned": None,
        },
    ],
    ids=str,
)
def test_a_malformed_run_never_passes(changes, monkeypatch):
    monkeypatch.setattr("tdcheck.checks.diagnosis.EFFORT", 300)  # every fault fits a table of NaN

    def alter(run):
        # Halving every write makes the values wrong, whatever else the run claims.
        writes = [(look, index, value / 2) for look, index, value in run.watched.writes]
        wrong = replace(run, watched=replace(run.watched, writes=writes), returned=None)
        return replace(wrong, **changes)

    assert verdict(alter).verdict != "pass"


def test_forged_coins_and_logs_give_no_error():
    coins = [[], [(-4, float("nan"), True), (10**6, -1.0, False)]]
    assert verdict(lambda run: replace(run, coins=coins, logs=[("", [])], arrays=[[], [1.0]]))


def test_values_that_drown_the_rewards_are_no_pass():
    def learner(env, episodes, alpha, gamma):
        V = np.full(env.observation_space.n, 1e12)
        for _ in range(episodes):
            (s, _), done = env.reset(), False
            while not done:
                s2, _, terminated, truncated, _ = env.step(0)
                V[s] += alpha * (gamma * V[s2] * (not terminated) - V[s])
                s, done = s2, terminated or truncated
        return V

    assert verdict(lambda run: run, learner).verdict == "unchecked"


def test_a_table_that_was_not_watched_is_replayed_from_its_last_values():
    assert verdict(lambda run: replace(run, watched=None))


def test_double_q_coins_are_searched_when_only_the_result_is_seen():
    report = verdict(lambda run: replace(run, watched=None), double_q)
    assert report.checks["update"] == "pass"
    assert report.checks["exploration"] == "unchecked"
