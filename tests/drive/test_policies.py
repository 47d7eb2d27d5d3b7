"""Each way of taking a policy, and Monte Carlo code whose table exists only at the end."""

import numpy as np
import pytest

PREDICTION = """
def mc_prediction(policy, env, episodes, gamma):
    totals, counts = defaultdict(float), defaultdict(int)
    for _ in range({episodes}):
        s, done, steps = env.reset(), False, []
        while not done:
            a = {action}
            s2, r, done, _ = env.step(a)
            steps.append((s, r))
            s = s2
        g = 0
        for s, r in reversed(steps):
            g = r + gamma * g
            totals[s] += g
            counts[s] += 1
    return {{s: totals[s] / counts[s] for s in totals}}
"""
CHOSEN = (2, 0, 3, 1, 0)


@pytest.mark.parametrize(
    ("action", "is_stochastic"),
    [
        ("policy(s)", True),
        ("np.random.choice(env.nA, p=policy(s))", True),
        ("np.random.choice(env.nA, p=policy[s])", True),
        ("random.choices(list(policy[s]), policy[s].values())[0]", True),
        ("policy.sample_action(s)", True),
        ("policy[s]", False),
    ],
)
def test_each_convention_plays_the_policy(learner, tools, action, is_stochastic):
    subject = learner(PREDICTION.format(action=action, episodes="episodes"))
    probe = tools.probe(subject, policy=tuple(map(tuple, np.eye(4)[list(CHOSEN)].tolist())))
    run = subject.run(probe)
    assert all(a == CHOSEN[s] for s, a, *_ in tools.transitions(probe, run))
    assert subject.profile().stochastic_policy is is_stochastic
    assert run.watched is None
    np.testing.assert_allclose(run.returned.values, tools.mean_returns(probe, run))


def test_a_policy_that_is_ignored_still_counts_as_given(learner):
    text = PREDICTION.format(action="env.action_space.sample()", episodes="episodes")
    assert "policy" in learner(text).profile().sets


def test_a_hard_coded_count_is_shrunk_if_the_table_comes_only_after_it(learner, tools):
    text = PREDICTION.format(action="policy(s)", episodes="500_000").replace(" episodes,", "")
    subject = learner(text)
    probe = tools.probe(subject)
    run = subject.run(probe)
    np.testing.assert_allclose(run.returned.values, tools.mean_returns(probe, run))


def test_a_policy_that_reads_the_table_is_the_files_own(learner, q_loop, tools):
    text = q_loop(
        before="def epsilon_greedy(env, Q, state, epsilon):\n    return 3",
        signature="env, policy, episodes, alpha, gamma, epsilon",
        step="a = policy(env, Q, s, epsilon); s2, r, done, _ = env.step(a)",
    )
    assert set(tools.assert_q_learning(learner(text)).calls) == {-1, 3}
