"""Loop functions: their env APIs, parameters, tables and assumptions."""

import numpy as np
import pytest

from tdcheck.model.run import JUMP, RESET
from tdcheck.model.warrant import CALL

ALL = {"episodes", "alpha", "gamma", "epsilon"}


@pytest.mark.parametrize(
    ("reset", "step", "sees_truncation"),
    [
        ("s, _ = env.reset()", "s2, r, done, _, _ = env.step(a)", True),
        ("s = env.reset()", "s2, r, done, _ = env.step(a)", False),
        ("s = env.reset()[0]", "s2, r, done, *_ = env.step(a)", True),
        ("s = env.reset()", "s2, r, done, _, _ = env.step(a)", True),
        ("s = env.reset(); s = s[0]", "out = env.step(a); s2, r, done, _ = out", False),
        ("s = env.reset()", "r, s2, done = env.step(a)", False),
    ],
)
def test_each_env_api_is_spoken(learner, q_loop, tools, reset, step, sees_truncation):
    subject = learner(q_loop(reset=reset, step=step))
    tools.assert_q_learning(subject)
    assert subject.profile().sees_truncation is sees_truncation


@pytest.mark.parametrize(
    ("table", "cell"),
    [
        ("np.zeros((nA, nS))", "Q[{1}, {0}]"),
        ("np.zeros((nS + 3, nA), np.float32)", "Q[{}, {}]"),
        ("[[0.0] * nA for _ in range(nS)]", "Q[{}][{}]"),
        ("defaultdict(lambda: np.zeros(nA))", "Q[{}][{}]"),
        ("defaultdict(lambda: np.random.rand(nA))", "Q[{}][{}]"),
        ("defaultdict(lambda: 0.25)", "Q[{}, {}]"),
        ("defaultdict(random.random)", "Q[{}, {}]"),
        ("defaultdict(float)", "Q[str({}) + '_' + str({})]"),
        ("defaultdict(lambda: defaultdict(float))", "Q[{}][{}]"),
        ("{s: dict.fromkeys(range(nA), 0.5) for s in range(nS)}", "Q[{}][{}]"),
    ],
)
def test_each_kind_of_table_is_watched_and_returned(learner, q_loop, tools, table, cell):
    run = tools.assert_q_learning(learner(q_loop(table=table, cell=cell)))
    np.testing.assert_allclose(tools.array(run.returned), tools.final(run))
    assert (run.precision > 1e-9) is ("float32" in table)


@pytest.mark.parametrize(
    "end",
    [
        "return totals, Q.argmax(1), Q",
        "return {'visits': N, 'q': Q}",
        "Q = Q.round(2); return Q",
        "return Q.max(1)",
        "return totals",
    ],
)
def test_statistics_counts_and_copies_are_not_taken_for_the_table(learner, q_loop, tools, end):
    setup = "nS, nA = env.nS, env.nA; totals = np.zeros(episodes); N = np.zeros((nS, nA))"
    extra = "totals[i] = r; N[s, a] += 1; old = Q.copy()"
    run = tools.assert_q_learning(learner(q_loop(setup=setup, extra=extra, end=end)))
    if end in ("return Q.max(1)", "return totals"):
        assert run.returned is None
    else:
        np.testing.assert_allclose(tools.array(run.returned), tools.final(run), atol=0.006)


@pytest.mark.parametrize(
    ("before", "signature", "unpack"),
    [
        ("", "env, numEpisodes, lr, discount_factor, eps", "numEpisodes, lr, discount_factor, eps"),
        ("", "env, n_iter, α, γ, ε", "n_iter, α, γ, ε"),
        ("", "env, cfg", "cfg['episodes'], cfg['lr'], cfg.get('gamma', 1), cfg['epsilon']"),
        ("", "env, args", "args.episodes, args.lr, args.gamma, args.epsilon"),
        ("", "env, **kw", "kw['episodes'], kw['alpha'], kw.get('gamma', 1), kw['epsilon']"),
        ("EPISODES, LR, GAMMA, EPS = 500, .1, .9, .1", "env", "EPISODES, LR, GAMMA, EPS"),
        (
            "class C: episodes = 50; lr = .1; gamma = .9; eps = .1",
            "env",
            "C.episodes, C.lr, C.gamma, C.eps",
        ),
    ],
)
def test_settings_are_set_wherever_they_are_kept(learner, q_loop, tools, before, signature, unpack):
    setup = f"nS, nA = env.nS, env.nA; episodes, alpha, gamma, epsilon = {unpack}"
    subject = learner(q_loop(before=before, signature=signature, setup=setup))
    tools.assert_q_learning(subject, alpha=None)
    assert {role.replace("budget", "episodes") for role in subject.profile().sets} == ALL


def test_rates_with_unknown_names_are_measured(verdicts, q_loop):
    text = q_loop().replace("alpha", "LF").replace("gamma", "y").replace("episodes", "rounds")
    assert verdicts(text)["train"][0] == "pass"


def test_a_global_is_not_set_in_place_of_an_ignored_argument(learner, q_loop, tools):
    text = q_loop(before="GAMMA = 0.5").replace("gamma * future", "GAMMA * future")
    subject = learner(text)
    assert "gamma" in subject.profile().sets
    tools.assert_q_learning(subject, gamma=0.5)


def test_a_gamma_that_nothing_reads_counts_as_set(learner, q_loop):
    text = q_loop(before="GAMMA = 0.9", signature="env, episodes, alpha, epsilon")
    assert "gamma" in learner(text.replace("gamma * ", "")).profile().sets


@pytest.mark.parametrize(("default", "greedy_share"), [(0.9, 1.0), (0.1, 0.0)])
def test_epsilon_is_the_chance_of_greed_only_if_its_default_says_so(
    learner, tools, default, greedy_share
):
    subject = learner(f"""
        def train(env, episodes, alpha, epsilon={default}):
            Q = np.zeros((env.nS, env.nA))
            for _ in range(episodes):
                s, done = env.reset(), False
                while not done:
                    if random.random() < epsilon:
                        a = Q[s].argmax() * 0
                    else:
                        a = 1 + random.randrange(env.nA - 1)
                    s2, r, done, _ = env.step(a)
                    Q[s, a] += alpha * (r - Q[s, a])
                    s = s2
    """)
    actions = [a for a in subject.run(tools.probe(subject, epsilon=0.0)).calls if a >= 0]
    assert actions.count(0) / len(actions) == greedy_share


def test_a_table_that_is_passed_in_starts_at_values_that_would_be_missed(learner, q_loop, tools):
    signature = "env, episodes, alpha, gamma, epsilon, Qtable"
    run = tools.assert_q_learning(learner(q_loop(signature=signature, table="Qtable")))
    assert run.given == run.watched.initial and any(run.given.values)
    run = tools.assert_q_learning(learner(q_loop(signature=signature, table="0 * Qtable")))
    assert any(run.given.values) and not any(run.watched.initial.values)


@pytest.mark.parametrize(
    ("parts", "pins"),
    [
        ({}, {"n_states": None, "n_actions": None}),
        ({"explore": "np.random.randint(2)"}, {"n_actions": 2}),
        ({"explore": "np.random.randint(nA - 1)"}, {"n_actions": None}),
        ({"explore": "(a + random.choice([-1, 1])) % nA"}, {"n_actions": None}),
        ({"table": "np.zeros((nS, max(nA, 4)))"}, {"n_actions": None}),
        ({"setup": "nS, nA = 16, 4"}, {"n_states": 16, "n_actions": 4}),
        ({"setup": "nS, nA = 500, 6"}, {"n_states": 500, "n_actions": 6}),
        ({"table": "np.random.rand(16, nA); Q[[0, 15]] = 0"}, {"terminal": (0, 15)}),
    ],
)
def test_what_the_code_assumes_is_pinned(learner, q_loop, tools, parts, pins):
    subject = learner(q_loop(**parts))
    assert {name: getattr(subject.profile(), name) for name in pins} == pins
    tools.assert_q_learning(subject)


def test_code_that_is_not_told_of_the_actions_gets_those_that_it_plays(learner):
    subject = learner("""
        import random
        from collections import defaultdict

        OPTIONS = {"width": 2}

        def learn(env, episodes, alpha, gamma, epsilon):
            Q, actions = defaultdict(float), range(OPTIONS["width"])
            for _ in range(episodes):
                s, done = env.reset(), False
                while not done:
                    a = max(actions, key=lambda a: Q[s, a])
                    a = random.choice(actions) if random.random() < epsilon else a
                    t, r, done, _ = env.step(a)
                    ahead = 0 if done else max(Q[t, b] for b in actions)
                    Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])
                    s = t
            return Q
    """)
    assert subject.profile().n_actions == 2


@pytest.mark.parametrize(
    ("table", "cell"),
    [
        ("np.zeros((32, 11, 2, 2))", "Q[{0}[0], {0}[1], int({0}[2]), {1}]"),
        ("np.zeros((10, 10, 2, 2))", "Q[{0}[0] - 12, {0}[1] - 1, int({0}[2]), {1}]"),
    ],
)
def test_blackjack_code_gets_tuples(learner, q_loop, tools, table, cell):
    subject = learner(q_loop(setup="nA = 2", table=table, cell=cell))
    tools.assert_q_learning(subject)
    assert subject.profile().n_actions == 2


def test_code_without_a_budget_is_cut_after_the_probe(learner, q_loop, tools):
    text = q_loop(signature="env, alpha, gamma, epsilon", loop="while True:")
    assert tools.assert_q_learning(learner(text)).ending == "cut"


def test_a_cap_on_steps_never_binds(learner, q_loop, tools):
    text = q_loop(signature="env, episodes, alpha, gamma, epsilon, max_steps=20")
    text = text.replace("while not done:", "for t in range(max_steps):")
    text = text.replace("s = s2\n", "s = s2\n            if done: break\n")
    tools.assert_q_learning(learner(text), lengths=(300,), episodes=1)


@pytest.mark.parametrize(
    "parts",
    [
        {"extra": "if i % (episodes // 100) == 0: print(i)"},
        {
            "setup": "nS, nA, means = env.nS, env.nA, []",
            "extra": "if i % 100 == 99: means.append(r)",
            "end": "print(max(means)); return Q",
        },
    ],
)
def test_reporting_that_needs_many_episodes_is_no_crash(learner, q_loop, tools, parts):
    assert tools.assert_q_learning(learner(q_loop(**parts))).ending == "finished"


def test_episodes_that_only_evaluate_are_not_logged(learner, q_loop, tools):
    before = """
def evaluate(env, Q):
    s, done = env.reset()[0], False
    while not done:
        s, _, done, _, _ = env.step(Q[s].argmax())
"""
    tools.assert_q_learning(learner(q_loop(before=before, extra="evaluate(env, Q)")))
    inline = "env.reset()\n        while not env.step(0)[2]: pass"
    tools.assert_q_learning(learner(q_loop(extra=inline)))


def test_a_function_for_one_episode_is_called_for_each(learner, q_loop, tools):
    text = q_loop(signature="env, Q0, alpha, gamma, epsilon", table="Q0", loop="if True:")
    tools.assert_q_learning(learner(text))


def test_only_the_first_of_several_runs_is_logged(learner, tools):
    subject = learner("""
        def experiment(env, episodes, alpha, gamma):
            for run in range(30):
                Q = np.zeros((env.nS, env.nA))
                for _ in range(episodes):
                    s, done = env.reset(), False
                    while not done:
                        a = env.action_space.sample()
                        s2, r, done, _ = env.step(a)
                        Q[s, a] += alpha * (r + gamma * Q[s2].max() - Q[s, a])
                        s = s2
    """)
    assert tools.assert_q_learning(subject).ending == "finished"


@pytest.mark.parametrize(
    "reset", ["env.reset(); env.unwrapped.s = s = 2", "s, _ = env.reset(options={'state': 2})"]
)
def test_exploring_starts_are_logged_as_jumps(learner, q_loop, tools, reset):
    subject = learner(q_loop(reset=reset))
    assert subject.run(tools.probe(subject)).calls[:2] == [RESET, JUMP - 2]


@pytest.mark.parametrize(
    ("tables", "choose", "end"),
    [
        ("A, B = np.zeros(shape), np.zeros(shape)", "A, B = B, A", "A + B"),
        ("Q = np.zeros((2, *shape))", "k = random.randrange(2); A, B = Q[k], Q[1 - k]", "Q"),
        ("Q1, Q2 = np.zeros(shape), np.zeros(shape)", "A, B = Q1, Q2", "Q1"),
    ],
)
def test_double_q_is_watched_as_a_pair(learner, tools, tables, choose, end):
    subject = learner(f"""
        def train(env, episodes, alpha, gamma):
            shape = env.nS, env.nA
            {tables}
            for _ in range(episodes):
                s, done = env.reset(), False
                while not done:
                    a = env.action_space.sample()
                    s2, r, done, _ = env.step(a)
                    {choose}
                    A[s, a] += alpha * (r + gamma * B[s2, A[s2].argmax()] - A[s, a])
                    s = s2
            return {end}
    """)
    probe = tools.probe(subject)
    run = subject.run(probe)
    assert run.watched.initial.shape == (2, 5, 4)
    assert [look for look, _, _ in run.watched.writes] == list(range(1, probe.steps + 1))
    np.testing.assert_allclose(tools.array(run.returned).sum(0), tools.final(run).sum(0))


def test_an_argument_that_matters_and_is_unknown_asks_for_an_override(learner, q_loop, tools):
    text = q_loop(signature="env, episodes, alpha, gamma, epsilon, zeta")
    text = text.replace("gamma * future", "gamma * future / zeta")
    doubt = learner(text).profile().reading.warrant(CALL)
    assert "--bind zeta=" in doubt.remedy and not doubt.is_measurable
    tools.assert_q_learning(learner(text, overrides={"zeta": 1}))
    tools.assert_q_learning(learner(text + "\ntrain(None, 9, 0.1, 0.9, 0.1, zeta=1)"))


def test_an_override_can_name_a_role(learner, q_loop, tools):
    subject = learner(q_loop().replace("alpha", "beta"), overrides={"beta": "alpha"})
    assert subject.profile().sets == ALL
