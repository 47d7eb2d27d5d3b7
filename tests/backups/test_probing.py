"""On probes, a method is held to its rule by its weights alone, under the warrants of the core."""

import random
from functools import partial

import numpy as np
import pytest

import tdcheck
from tdcheck.backups.probing.examining import examine
from tdcheck.drive import subject_for
from tdcheck.reference import bandits, linear, off_policy_n_step, planning, traces
from tdcheck.verdict.conviction import convict


def report_on(learner, algorithm):
    return convict(examine(subject_for(learner), algorithm=algorithm), target="")


def faults_of(learner, algorithm):
    return [fault.id for fault in report_on(learner, algorithm).faults]


def act(row, epsilon):
    return random.randrange(len(row)) if random.random() < epsilon else int(np.argmax(row))


def sarsa_lambda_with(mark=1.0, fade=None, extra=0, shift=0.0):
    def learn(env, num_episodes, alpha, gamma, epsilon, lam):
        Q = np.zeros((env.nS, env.nA))
        for _ in range(num_episodes + extra):
            s, z, done = env.reset()[0], np.zeros_like(Q), False
            a = act(Q[s], epsilon)
            while not done:
                s2, r, ended, cut, _ = env.step(a)
                a2 = act(Q[s2], epsilon)
                z[s, a] += mark ** np.count_nonzero(z)
                Q += np.einsum(
                    "ij,->ij", z, alpha * (r + (shift if ended else gamma * Q[s2, a2]) - Q[s, a])
                )
                z *= gamma * (fade or lam)
                s, a, done = s2, a2, ended or cut
        return Q

    return learn


def dyna_with(fewer=0, drawn=random.choice, bonus=0.0):
    def learn(env, num_episodes, alpha, gamma, epsilon, planning_steps):
        Q, model = np.zeros((env.nS, env.nA)), {}
        for _ in range(num_episodes):
            s, done = env.reset()[0], False
            while not done:
                a = act(Q[s], epsilon)
                s2, r, ended, cut, _ = env.step(a)
                model[s, a] = r, s2, ended
                for k in range(1 + planning_steps - fewer):
                    x, u = drawn(list(model)) if k else (s, a)
                    paid, x2, over = model[x, u]
                    target = paid + bonus * k + gamma * Q[x2].max() * (not over)
                    Q[x, u] += alpha * (target - Q[x, u])
                s, done = s2, ended or cut
        return Q

    return learn


def linear_q_with(scale=1.0, masks=True, seeded=False, tiled=False):
    def learn(env, num_episodes, alpha, gamma, epsilon):
        x = (
            np.random.uniform(0.1, 0.6, (env.nS, 5))
            if seeded
            else np.cos(np.outer(range(env.nS), range(5))) / 2
        )
        if tiled:  # only the states that are not terminal share a tile
            x = np.c_[np.eye(env.nS), np.arange(env.nS) < 3]
        w = np.zeros((x.shape[1], env.nA))
        for _ in range(num_episodes):
            s, done = env.reset()[0], False
            while not done:
                a = act(x[s] @ w, epsilon)
                s2, r, ended, cut, _ = env.step(a)
                target = r + gamma * (x[s2] @ w).max() * (not (ended and masks))
                w[:, a] += scale * alpha * (target - x[s] @ w[:, a]) * x[s]
                s, done = s2, ended or cut
        return w

    return learn


def ucb_with(scale):
    def learn(env, num_episodes, c):
        totals, pulls = np.zeros(env.nA), np.zeros(env.nA)
        for t in range(num_episodes):
            env.reset()
            a = (
                t
                if t < env.nA
                else np.argmax(totals / pulls + scale * c * np.sqrt(np.log(t) / pulls))
            )
            totals[a], pulls[a] = totals[a] + env.step(a)[1], pulls[a] + 1
        return totals / pulls

    return learn


@pytest.mark.parametrize(
    ("learner", "algorithm", "faults"),
    [
        (sarsa_lambda_with(), "sarsa-lambda", []),
        (sarsa_lambda_with(mark=0.9), "sarsa-lambda", ["wrong-update"]),
        (sarsa_lambda_with(fade=0.5), "sarsa-lambda", ["parameter-ignored"]),
        (sarsa_lambda_with(extra=1), "sarsa-lambda", ["episode-count"]),
        (sarsa_lambda_with(shift=0.3), "sarsa-lambda", ["wrong-terminal"]),
        (sarsa_lambda_with(), "q-lambda", ["other-algorithm"]),
        (dyna_with(), "dyna-q", []),
        (dyna_with(fewer=1), "dyna-q", ["parameter-ignored"]),
        (dyna_with(drawn=min), "dyna-q", ["wrong-update"]),
        (dyna_with(bonus=0.01), "dyna-q", ["wrong-update"]),
        (dyna_with(), "dyna-q-plus", ["other-algorithm"]),
        (linear_q_with(seeded=True), "semi-gradient-q", []),
        (linear_q_with(scale=0.7), "semi-gradient-q", ["parameter-ignored"]),
        (linear_q_with(masks=False), "semi-gradient-q", ["wrong-update"]),
        (ucb_with(1.0), "ucb", []),
        (ucb_with(0.6), "ucb", ["not-greedy"]),
    ],
)
def test_with_plain_names_any_departure_from_the_method_asked_for_fails(learner, algorithm, faults):
    report = report_on(learner, algorithm)
    assert (report.verdict, [f.id for f in report.faults]) == ("fail" if faults else "pass", faults)


def test_features_that_are_shared_need_a_terminal_mask():
    report = report_on(linear_q_with(masks=False, tiled=True), "semi-gradient-q")
    assert report.checks["terminal"] == report.verdict == "unchecked"


def test_values_that_nothing_explains_are_unchecked_unless_the_call_is_stated():
    wrong = sarsa_lambda_with(mark=0.9)

    def guessed(env, num_episodes, alpha, gamma, epsilon, trace_decay):
        return wrong(env, num_episodes, alpha, gamma, epsilon, trace_decay)

    @tdcheck.adapter
    def adapted(env, episodes, alpha, gamma, epsilon, lam):
        return guessed(env, episodes, alpha, gamma, epsilon, lam)

    assert report_on(guessed, "sarsa-lambda").verdict == "unchecked"
    assert report_on(wrong, None).verdict == "unchecked"
    assert faults_of(adapted, "sarsa-lambda") == ["wrong-update"]


@pytest.mark.parametrize(
    ("learner", "algorithm"),
    [
        (traces.lambda_return, "lambda-return"),
        (traces.td_lambda, "td-lambda"),
        (traces.true_online_td_lambda, "true-online-td-lambda"),
        (traces.true_online_sarsa_lambda, "true-online-sarsa-lambda"),
        (partial(traces.watkins_q_lambda, trace="replacing"), "q-lambda"),
        (linear.n_step_semi_gradient_td, "n-step-semi-gradient-td"),
        (off_policy_n_step.off_policy_n_step_td, "off-policy-n-step-td"),
        (off_policy_n_step.off_policy_n_step_sarsa, "off-policy-n-step-sarsa"),
        (off_policy_n_step.tree_backup, "tree-backup"),
        (off_policy_n_step.q_sigma, "q-sigma"),
        (planning.dyna_q_plus, "dyna-q-plus"),
        (planning.prioritized_sweeping, "prioritized-sweeping"),
        (bandits.ucb, "ucb"),
        (bandits.gradient_bandit, "gradient-bandit"),
    ],
)
def test_a_reference_passes_as_what_it_is(learner, algorithm):
    report = report_on(learner, algorithm)
    assert report.verdict == "pass", report
