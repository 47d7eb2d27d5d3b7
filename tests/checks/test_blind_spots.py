"""Right habits that look wrong on probes, and wrong ones that probes could overlook."""

import pytest

import tdcheck

UPDATE = "Q[s][a] += alpha * (target - Q[s][a])"
ON = "s, a, done = s2, a2, ended or cut"
AGAIN = "s = env.reset()[0] if ended or cut else s2; a = choose(Q[s])"
AGENT = """
import random
from collections import defaultdict
import numpy as np

class learn:
    def __init__(self, n_actions, alpha, gamma, epsilon):
        self.n_actions, self.alpha, self.gamma, self.epsilon = n_actions, alpha, gamma, epsilon
        blank = np.zeros(n_actions)
        self.Q = defaultdict(lambda: blank.copy())

    def act(self, state, greedy=False):
        if greedy:
            return np.argsort(self.Q[state], kind="stable")[-1]
        if random.random() < self.epsilon:
            return random.randrange(self.n_actions)
        return random.choice(np.flatnonzero(self.Q[state] >= self.Q[state].max()))

    def update(self, state, action, reward, next_state, done):
        target = reward + self.gamma * self.Q[next_state].max() * (not done)
        self.Q[state][action] += self.alpha * (target - self.Q[state][action])

    def greedy_policy(self):
        return {state: row.argmax() for state, row in self.Q.items()}
"""
RECORDED = """
import numpy as np

def learn(episodes, gamma):
    returns = {}
    for episode in episodes:
        G = 0.0
        for state, action, reward in reversed(episode):
            G = reward + gamma * G
            returns.setdefault(state, []).append(G)
    return {state: np.mean(seen) for state, seen in returns.items()}
"""


def outcome(report):
    return report.verdict, [finding.id for finding in (*report.faults, *report.warnings)]


@pytest.mark.parametrize(
    "texts",
    [
        ("while not done:", "for _ in range(30):", ON, AGAIN),
        (ON, f"{AGAIN}\n            done = (ended or cut) and r > 0"),
    ],
    ids=["of so many steps", "until it wins"],
)
def test_a_budget_may_count_rounds_in_which_the_env_is_reset(check_changed, texts):
    report = check_changed("one_step", *texts)
    assert outcome(report) == ("pass", [])
    assert "budget-in-rounds" in report.variants


SPLIT = """
import numpy as np

def learn(env, episodes, alpha, gamma, epsilon):
    V, rest = np.zeros(env.nS), np.zeros((env.nS, env.nA))
    for _ in range(episodes):
        (s, _), ended, cut = env.reset(), False, False
        while not (ended or cut):
            a = env.action_space.sample() if np.random.rand() < epsilon else rest[s].argmax()
            s2, r, ended, cut, _ = env.step(a)
            whole = rest[s] + V[s]
            whole[a] += alpha * (r + gamma * V[s2] * (not ended) - whole[a])
            V[s] = max(whole)
            rest[s], s = whole - V[s], s2
    return rest + V[:, None]
"""


def test_action_values_may_be_kept_in_two_parts(check_source):
    assert outcome(check_source(SPLIT)) == ("pass", [])


def test_a_table_that_may_be_one_part_of_the_values_convicts_of_no_mismatch(check_source):
    report = check_source(SPLIT.replace("return rest + V[:, None]", "return None"))
    assert report.verdict == "unchecked"
    assert "holds its values without" in report.cause


def test_double_q_tosses_its_coin_at_the_end_of_an_episode_too(check_changed):
    report = check_changed(
        "double", "if random.random() < 0.5", "if ended or random.random() < 0.5"
    )
    assert outcome(report) == ("fail", ["unfair-coin"])


def test_more_episodes_than_asked_are_not_taken_for_rounds(check_changed):
    report = check_changed("one_step", "range(episodes)", "range(episodes + 1)")
    assert outcome(report) == ("fail", ["episode-count"])


@pytest.mark.parametrize(
    ("result", "warning"),
    [
        ("lambda s: np.argmax(Q[s] + 9 * (np.arange(len(Q[s])) == s))", "policy-not-greedy"),
        ("Q.max(0)", "wrong-axis"),
    ],
)
def test_what_may_be_meant_otherwise_in_a_result_is_a_warning(check_changed, result, warning):
    report = check_changed("one_step", "return Q", f"return Q, {result}")
    assert outcome(report) == ("pass", [warning])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (")[-1]", ")[0]", ("pass", ["policy-not-greedy"])),
        ("if greedy:", "if greedy and random.random() > 0.3:", ("pass", ["policy-not-greedy"])),
        ("argmax", "argmin", ("pass", ["policy-not-greedy"])),
        ("randrange(self.n_actions)", "randint(0, 1)", ("pass", ["assumes-actions"])),
        (".max()))", ".max() - 0.1))", ("pass", ["wrong-at-edge", "inexact-exploration"])),
        ("blank.copy()", "blank", ("fail", ["shared-rows"])),
        (
            "random.randrange(self.n_actions)",
            "self.Q[state].argmin()",
            ("fail", ["uneven-exploration"]),
        ),
    ],
)
def test_an_agent_s_slip_is_reported(check_source, old, new, expected):
    assert outcome(check_source(AGENT.replace(old, new))) == expected


def test_an_assignment_s_actions_must_all_be_explored(check_promised):
    report = check_promised("one_step", "randrange(len(row))", "randrange(2)", n_actions=4)
    assert outcome(report) == ("fail", ["action-never-explored"])


def test_one_branch_of_double_q_is_held_to_time_limits(check_changed):
    report = check_changed("double", "not ended", "not (ended or cut and own is B)")
    assert outcome(report) == ("fail", ["truncation-as-termination"])


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("(target - Q[s][a])", "np.clip(target - Q[s][a], -1, 1)", "error-clipped"),
        ("r + gamma * ahead", "np.clip(r + gamma * ahead, -1, 1)", "values-clipped"),
        ("r + gamma", "np.sign(r) + gamma", "rewards-clipped"),
    ],
)
def test_clipping_fails_only_where_the_algorithm_is_asked_for(check_changed, old, new, fault):
    if fault == "error-clipped":
        assert outcome(check_changed("one_step", old, new)) == ("pass", ["altered-update"])
    asked = check_changed("one_step", old, new, algorithm="q-learning")
    assert outcome(asked) == ("fail", [fault])


def test_a_fault_must_account_for_all_of_a_returned_table(check_source):
    report = check_source(RECORDED.replace("mean", "median"), algorithm="mc-prediction")
    assert outcome(report) == ("fail", ["other-statistic"])


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("Q[s][a] += alpha * np.tanh(target - Q[s][a])", "another function of its error"),
        (f"{UPDATE}; Q *= 0.99", "entries that a step does not belong to"),
        (f"{UPDATE} * (0.3 if r < 0 else 1)", "except where the reward is negative"),
    ],
)
def test_an_unknown_method_is_told_how_it_departs_from_the_nearest(check_changed, new, words):
    report = check_changed("one_step", UPDATE, new)
    assert outcome(report) == ("unchecked", ["departs-from-rule"])
    assert words in report.warnings[0].message


def test_a_reproduction_carries_the_bindings(learn_of):
    learn = learn_of(RECORDED.replace("gamma", "g").replace("reward + g", "reward - g"))
    report = tdcheck.check(learn, algorithm="mc-prediction", bind={"g": "gamma"}, find_fix=False)
    assert " --bind g=gamma " in str(report).splitlines()[-1]


def test_wrong_values_on_an_everyday_edge_fail_only_code_that_is_meant_for_any_env(check_changed):
    slip = ("in P[s][a]:", "in set(P[s][a]):")
    report = check_changed("planner", *slip)
    assert outcome(report) == ("fail", ["wrong-update"])
    assert "same outcome twice" in report.faults[0].message
    unplain = check_changed("planner", *slip, "theta):", "theta, verbose=False, cap=None):")
    assert outcome(unplain) == ("pass", ["wrong-at-edge"])


def test_expected_sarsa_is_told_when_it_plays_another_policy(check_changed):
    expected = ("max(Q[s2])", "(1 - epsilon) * max(Q[s2]) + epsilon * Q[s2].mean()")
    others = ("random.randrange(len(row))", "(row.argmax() + random.randrange(1, 4)) % len(row)")
    report = check_changed("one_step", *expected, *others)
    assert "expects-other-policy" in outcome(report)[1]
