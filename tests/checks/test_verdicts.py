"""Where the line between a variant and a fault runs."""

import pytest

SARSA = "Q[s2][a2]"
EXPECTED = "((1 - {0}) * max(Q[s2]) + {0} * np.mean(Q[s2]))"
BY_STATE = "(epsilon / (1 + N[{0}].sum()) ** 0.5)"
DECAY = "(epsilon * 0.97**episode)"


def ids(findings):
    return [finding.id for finding in findings]


@pytest.mark.parametrize(
    ("parts", "variant"),
    [
        ({"rate": "alpha / N[s, a]"}, "alpha-schedule"),
        ({"rate": "alpha / (1 + N[s, a])"}, "alpha-schedule"),
        ({"rate": "alpha / N[s].sum() ** 0.6"}, "alpha-schedule"),
        ({"rate": "alpha * 0.99999**t"}, "alpha-schedule"),
        ({"rate": "alpha * (1 - episode / max(episodes - 1, 1))"}, "alpha-schedule"),
        ({"rate": "max(0.05, alpha * 0.5**episode)", "tail": SARSA}, "alpha-schedule"),
        ({"rate": "1 / N[s, a]", "parameters": "gamma, epsilon"}, "alpha-schedule"),
        ({"rate": "alpha / (1 - (1 - alpha) ** N[s, a])"}, "warm-start"),
        ({"rate": "max(alpha, 1 / N[s, a])", "tail": SARSA}, "warm-start"),
        ({"epsilon": "epsilon / (1 + episode)"}, "epsilon-schedule"),
        ({"epsilon": "max(0.2, epsilon * 0.995**t)"}, "epsilon-schedule"),
        ({"epsilon": "epsilon / (1 + t) ** 0.5"}, "action-before-update"),
        ({"epsilon": DECAY, "tail": EXPECTED.format(DECAY)}, "epsilon-schedule"),
        (
            {"epsilon": DECAY, "tail": EXPECTED.format(DECAY), "rate": "alpha * 0.9999**episode"},
            "alpha-schedule",
        ),
        (
            {"epsilon": DECAY, "tail": EXPECTED.format(DECAY), "rate": "alpha * 0.999**t"},
            "alpha-schedule",
        ),
        (
            {
                "epsilon": BY_STATE.format("s"),
                "tail": EXPECTED.format(BY_STATE.format("s2")),
                "rate": "alpha / N[s, a] ** 0.8",
            },
            "alpha-schedule",
        ),
        ({"table": "np.random.rand(nS, nA)"}, "initial-values"),
        ({"table": "np.zeros((nS, nA), np.float32)", "tail": SARSA}, "float32"),
        ({"gamma": "0.5 ** (1 / nS**0 / 7)", "parameters": "alpha, epsilon"}, "hard-coded"),
        ({"setup": "random.seed(1)"}, "action-before-update"),
        ({"result": "np.round(Q, 3)"}, "action-before-update"),
    ],
    ids=lambda value: value if isinstance(value, str) else " ".join(value.values()),
)
def test_a_variant_passes_and_is_named(check_loop, parts, variant):
    report = check_loop(**parts)
    assert report.verdict == "pass", report
    assert variant in report.variants


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ({"rate": "alpha / 2"}, "bad-schedule"),
        ({"rate": "alpha / 3 * 0.99**episode"}, "bad-schedule"),
        ({"rate": "alpha * 1.01**episode"}, "bad-schedule"),
        ({"rate": "1 / N[s, a]"}, "parameter-ignored"),
        ({"rate": "alpha / (1 + a)"}, "wrong-update"),
        ({"rate": "alpha * (episode == 0)"}, "wrong-update"),
        ({"rate": "alpha / N[s, a]", "gamma": "1"}, "gamma-missing"),
        (
            {"rate": "alpha * 0.99**t", "ends": "(terminated or truncated)", "tail": SARSA},
            "truncation-as-termination",
        ),
        ({"epsilon": "epsilon / 2"}, "explores-too-little"),
        ({"epsilon": "epsilon / nA"}, "explores-too-little"),
        ({"epsilon": "epsilon * 2"}, "explores-too-much"),
        ({"tail": EXPECTED.format("(epsilon * epsilon)")}, "wrong-update"),
        ({"table": "np.zeros((nS, nA), int)"}, None),
        ({"result": "Q + 1.5"}, "wrong-result"),
    ],
    ids=lambda value: " ".join(value.values()) if isinstance(value, dict) else str(value),
)
def test_no_schedule_or_constant_explains_a_fault_away(check_loop, parts, fault):
    report = check_loop(**parts)
    assert report.verdict == "fail"
    assert fault is None or ids(report.faults) == [fault]


def test_a_fault_costs_only_its_own_check(check_loop):
    for parts, check in [
        ({"gamma": "1"}, "update"),
        ({"ends": "False", "table": "np.ones((nS, nA))"}, "terminal"),
        ({"ends": "(terminated or truncated)"}, "truncation"),
        ({"epsilon": "1 - epsilon"}, "exploration"),
        ({"rate": "0.1"}, "parameters"),
        ({"setup": "episodes -= 1"}, "protocol"),
    ]:
        statuses = check_loop(**parts).checks
        assert statuses == dict.fromkeys(statuses, "pass") | {check: "fail"}


def test_independent_faults_are_all_named(check_loop):
    report = check_loop(gamma="1", ends="(terminated or truncated)", epsilon="0")
    assert set(ids(report.faults)) == {
        "gamma-missing",
        "truncation-as-termination",
        "no-exploration",
    }


def test_another_algorithm_fails_only_when_one_is_demanded(check_loop):
    assert check_loop().algorithm == "q-learning"
    report = check_loop({"algorithm": "sarsa"})
    assert ids(report.faults) == ["other-algorithm"]
    assert report.faults[0].message == "bootstraps from the best next action, which is Q-learning"


def test_strict_fails_a_warning(check_loop):
    assert ids(check_loop(ends="False").warnings) == ["no-terminal-mask"]
    assert check_loop(ends="False")
    assert not check_loop({"strict": True}, ends="False")


def test_hard_coded_parameters_are_measured(check_loop):
    report = check_loop(parameters="", rate="0.25", gamma="0.95", epsilon="0.3")
    assert report.inferred == {
        "alpha": 0.25,
        "gamma": 0.95,
        "epsilon": pytest.approx(0.3, abs=0.08),
    }


def test_softmax_passes_with_a_warning(check_loop):
    act = "return int(np.argmax(np.array(Q[s]) / 0.3 + np.random.gumbel(size=nA)))"
    report = check_loop(parameters="alpha, gamma", act=act)
    assert report.verdict == "pass"
    assert ids(report.warnings) == ["other-exploration"]


def test_expected_sarsa_may_average_under_its_softmax(check_loop):
    shares = "(np.exp(Q[{0}] / 0.7) / np.exp(Q[{0}] / 0.7).sum())"
    act = f"return np.random.choice(nA, p={shares.format('s')})"
    report = check_loop(parameters="alpha, gamma", act=act, tail=f"({shares.format('s2')} @ Q[s2])")
    assert (report.verdict, report.algorithm) == ("pass", "expected-sarsa")


def test_a_subtracted_value_fails_only_where_there_is_one_player(check_source):
    update = """
def update(Q, state, action, reward, next_state, done, alpha, gamma):
    target = reward - gamma * max(Q[next_state]) * (not done)
    Q[state][action] += alpha * (target - Q[state][action])
learn = update
"""
    assert check_source(update).verdict == "unchecked"
    assert ids(check_source(update, algorithm="q-learning").faults) == ["bootstrap-subtracted"]


@pytest.mark.parametrize(
    "reward", ["-5 if terminated and r < 1 else r", "r / 20", "r - 0.25", "(1 - gamma) * r"]
)
def test_rewards_of_the_codes_own_making_warn_unless_an_algorithm_is_demanded(check_loop, reward):
    shaped = {"rate": f"[alpha, r := {reward}][0]"}
    report = check_loop(**shaped)
    assert (report.verdict, ids(report.warnings)) == ("pass", ["own-rewards"])
    assert check_loop({"algorithm": "q-learning"}, **shaped).verdict != "pass"


def test_the_evidence_is_arithmetic_that_holds(check_loop, omit):
    omit("exploration")
    *_, verdict = check_loop(gamma="1").faults[0].evidence
    actual, working = verdict.replace("−", "-").replace("·", "*").split(", but should be ")
    formula, expected = working.split(" = ")
    assert eval(formula) == pytest.approx(float(expected), abs=1e-5)
    assert float(actual.split()[-1]) != pytest.approx(float(expected))


def test_an_unseeded_generator_gets_the_same_report_from_the_same_seed(check_loop, omit):
    omit("edges")
    act = "return rng.integers(nA) if rng.random() < epsilon / 2 else int(np.argmax(Q[s]))"
    first, again, other = (
        check_loop({"seed": seed}, setup="rng = np.random.default_rng()", act=act)
        .faults[0]
        .evidence
        for seed in (3, 3, 4)
    )
    assert first == again != other


def test_a_method_outside_the_catalogue_is_unchecked(check_source):
    report = check_source("""
        import numpy as np

        def learn(env, policy, episodes, alpha, gamma):
            V = np.zeros(env.observation_space.n)
            for _ in range(episodes):
                s, _ = env.reset()
                momentum, done = np.zeros_like(V), False
                while not done:
                    s2, r, terminated, truncated, _ = env.step(policy(s))
                    error = r + gamma * V[s2] * (not terminated) - V[s]
                    momentum[s] = 0.6 * momentum[s] + 0.4 * error
                    V[s] += alpha * momentum[s]
                    s, done = s2, terminated or truncated
            return V
    """)
    assert report.verdict == "unchecked"


def test_convergence_is_checked_only_on_request(check_loop, omit):
    omit("edges", "exploration")
    assert "convergence" not in check_loop().checks
    assert check_loop({"convergence": True}).checks["convergence"] == "pass"
    assert check_loop({"convergence": True}, gamma="1").checks["convergence"] == "fail"


def test_the_maximum_may_be_over_the_entries_that_a_dict_holds(check_source):
    report = check_source("""
        import random

        def learn(env, episodes, alpha, gamma):
            Q = {}
            for _ in range(episodes):
                (s, _), done = env.reset(), False
                while not done:
                    a = random.randrange(env.action_space.n)
                    s2, r, ended, cut, _ = env.step(a)
                    ahead = 0.0 if ended else max(Q.get(s2, {}).values(), default=0.0)
                    old = Q.setdefault(s, {}).get(a, 0.0)
                    Q[s][a] = old + alpha * (r + gamma * ahead - old)
                    s, done = s2, ended or cut
            return Q
    """)
    assert (report.verdict, report.algorithm) == ("pass", "q-learning")
    assert "max-over-held" in report.variants


def test_so_it_may_where_reading_an_entry_makes_it(check_source):
    report = check_source("""
        import random
        from collections import defaultdict

        def learn(env, episodes, alpha, gamma):
            Q = defaultdict(lambda: defaultdict(float))
            for _ in range(episodes):
                (s, _), done = env.reset(), False
                while not done:
                    a = random.randrange(env.action_space.n)
                    s2, r, ended, cut, _ = env.step(a)
                    old = Q[s][a]
                    ahead = 0.0 if ended else max(Q[s2].values(), default=0.0)
                    Q[s][a] = old + alpha * (r + gamma * ahead - old)
                    s, done = s2, ended or cut
            return Q
    """)
    assert (report.verdict, report.algorithm) == ("pass", "q-learning")
    assert "max-over-held" in report.variants


def test_a_step_size_of_1_is_no_fault_beside_one_at_the_end(check_loop):
    report = check_loop(
        parameters="gamma, epsilon", rate="1", ends="False", table="np.random.rand(nS, nA)"
    )
    assert ids(report.faults) == ["terminal-value-not-zero"]
