"""What driving may convict of, and what it says when it may not."""

import re
import textwrap
from pathlib import Path

import pytest

from tdcheck.drive.warrants import PLAIN_NAMES
from tdcheck.verdict.judging import judge

AGENT = """
class Agent:
    def __init__(self, n_states, n_actions, alpha, gamma):
        self.Q, self.alpha, self.gamma = np.zeros((n_states, n_actions)), alpha, gamma

    def update(self, state, action, reward, next_state, done):
        ahead = self.gamma * self.Q[next_state].max() * (not done)
        self.Q[state, action] += self.alpha * (reward + ahead * ahead - self.Q[state, action])
"""


@pytest.fixture
def check(learner):
    def run(text, bind=None, **options):
        return judge(learner(text, overrides=bind), target="", **options)

    return run


@pytest.fixture
def odd_loop(q_loop):
    """Wrong in a way that has no name."""
    return lambda **parts: q_loop(**parts).replace("gamma * future", "gamma * future * future")


def bindings(report):
    return dict(re.findall(r"--bind (\w+)=(\w+)", report.remedy))


def adapter_in(report):
    return "\n" + textwrap.dedent(report.remedy.partition("to fit:\n\n")[2])


def test_an_unexplained_mismatch_convicts_under_plain_names_or_the_binding_advised(check, odd_loop):
    assert check(odd_loop()).verdict == "fail"
    renamed = odd_loop().replace("episodes", "n_games")
    doubted = check(renamed)
    assert (doubted.verdict, doubted.faults) == ("unchecked", ())
    assert "but should be" in doubted.remedy and doubted.file.endswith("program1.py")
    assert check(renamed, bind=bindings(doubted)).verdict == "fail"


def test_naming_the_algorithm_warrants_nothing_else(check, odd_loop):
    renamed = odd_loop().replace("episodes", "n_games")
    assert check(renamed, algorithm="q-learning").verdict == "unchecked"


def test_a_named_fault_convicts_once_each_role_is_seen_to_have_its_effect(check, q_loop):
    text = q_loop().replace("alpha", "stepsize").replace("gamma", "discount_rate")
    assert [f.id for f in check(text.replace("else max(", "else min(")).faults] == ["min-for-max"]
    unused = check(text.replace("discount_rate * ", ""))
    assert (unused.verdict, bindings(unused)) == ("unchecked", {"discount_rate": "gamma"})


@pytest.mark.parametrize("extra", ["print(s == 47)", "print(r > 19)", "env.isd = [1]"])
def test_code_written_for_an_env_of_its_own_is_not_held_to_ours(check, odd_loop, extra):
    assert check(odd_loop(extra=extra)).verdict == "unchecked"


@pytest.mark.parametrize("reward", ["r + 0.01 * s2", "np.tanh(r) + s"])
def test_an_update_with_a_term_of_its_own_may_be_another_method(check, q_loop, reward):
    text = q_loop().replace("(r + gamma", f"({reward} + gamma")
    assert check(text).verdict == "unchecked"
    assert check(text, algorithm="q-learning").verdict == "fail"


def test_an_agent_with_a_method_that_we_never_call_is_not_convicted_of_a_mismatch(check):
    assert check(AGENT).verdict == "fail"
    assert check(AGENT + "\n    def tidy(self):\n        self.Q *= 1\n").verdict == "unchecked"


def test_a_crash_convicts_only_on_stated_inputs_or_where_none_could_avoid_it(check, q_loop):
    text = q_loop(extra="Q.reshape(4, 12, 4)")
    assert check(text).verdict == "unchecked"
    adapter = "import tdcheck\n@tdcheck.adapter\ndef adapted(env):\n    train(env, 9, 1, 1, 1)"
    assert [fault.id for fault in check(text + adapter).faults] == ["crash"]
    assert [fault.id for fault in check(q_loop(extra="prnit(i)")).faults] == ["crash"]


def test_the_adapter_advised_works(check, q_loop):
    text = q_loop(extra="env.wind_speed")
    adapter = adapter_in(check(text)).replace("    return", "    env.wind_speed = 0\n    return")
    assert check(text + adapter).verdict == "pass"
    agent = AGENT + "\n    def tidy(self):\n        self.Q *= 1\n"
    adapter = adapter_in(check(agent))
    assert check(agent + adapter).verdict == "fail"
    assert check(agent.replace(" * ahead -", " -") + adapter).verdict == "pass"


def test_no_adapter_is_advised_for_what_is_missing(check, q_loop):
    report = check(q_loop(before="import no_such_module", extra="no_such_module.f() + 1"))
    assert (report.verdict, report.remedy) == ("unchecked", "")


def test_binding_a_name_that_the_code_lacks_is_an_error(learners, q_loop):
    with pytest.raises(ValueError, match="cannot bind `beta`"):
        learners(q_loop(), overrides={"beta": "alpha"})


def test_the_plain_names_are_those_documented():
    page = (Path(__file__).parents[2] / "docs/adapters.md").read_text(encoding="utf-8")
    listed = page.partition("## Plain names")[2].partition("##")[0].split("\n\n")[2]
    assert set(re.findall(r"`(\w+)`", listed.lower())) == PLAIN_NAMES


def test_an_array_that_is_neither_named_as_values_nor_returned_convicts_of_nothing(check):
    report = check("""
        def lstd(env, policy, episodes, gamma):
            A, b, x = np.eye(env.nS), np.zeros(env.nS), np.eye(env.nS)
            for _ in range(episodes):
                s, done = env.reset(), False
                while not done:
                    s2, r, done, _ = env.step(policy(s))
                    A[s] += x[s] - gamma * x[s2] * (not done)
                    b += r * x[s]
                    s = s2
            return np.linalg.solve(A, b)
    """)
    assert report.verdict == "unchecked"


def test_a_made_up_size_does_not_keep_a_named_fault_from_convicting(verdicts):
    assert verdicts("""
    class Agent:
        def __init__(self, width, height, n_actions, alpha, gamma):
            self.Q, self.alpha = np.zeros((width * height, n_actions)), alpha

        def update(self, state, action, reward, next_state, done):
            target = reward + self.Q[next_state].max() * (not done)
            self.Q[state, action] += self.alpha * (target - self.Q[state, action])
    """) == {"Agent": ("fail", "gamma-missing")}


def test_code_that_tells_an_end_by_its_own_goal_is_not_held_to_ours(verdicts):
    assert (
        verdicts("""
    def td0(env, policy, episodes, alpha, gamma, goal=47):
        V = np.random.rand(env.observation_space.n)
        for _ in range(episodes):
            (s, _), done = env.reset(), False
            while not done:
                s2, r, done, _, _ = env.step(np.random.choice(len(policy[s]), p=policy[s]))
                V[s] += alpha * (r + gamma * V[s2] * (s2 != goal) - V[s])
                s = s2
        return V
    """)["td0"][0]
        == "unchecked"
    )


def test_an_env_that_is_not_here_may_have_no_terminal_state(verdicts):
    assert (
        verdicts("""
    import robot_envs
    env = gym.make("robot_envs/Ball-v0")

    def td0(episodes, alpha, gamma):
        V = np.random.rand(env.observation_space.n)
        for _ in range(episodes):
            (s, _), done = env.reset(), False
            while not done:
                s2, r, done, _, _ = env.step(0)
                V[s] += alpha * (r + gamma * V[s2] - V[s])
                s = s2
        return V
    """)["td0"][0]
        == "unchecked"
    )


def test_a_reset_that_empties_the_table_in_place_is_no_part_of_an_episode(verdicts):
    assert verdicts("""
    class Agent:
        def __init__(self, n_states, n_actions, alpha, gamma):
            self.Q, self.alpha, self.gamma = np.zeros((n_states, n_actions)), alpha, gamma

        def reset(self):
            self.Q[:] = 0

        def update(self, state, action, reward, next_state, done):
            target = reward + self.gamma * self.Q[next_state].max() * (not done)
            self.Q[state, action] += self.alpha * (target - self.Q[state, action])
    """) == {"Agent": ("pass",)}


def test_a_part_of_a_step_that_we_never_gave_convicts_of_nothing(verdicts):
    assert (
        verdicts("""
    class Agent:
        def __init__(self, alpha, gamma):
            self.Q, self.alpha, self.gamma = defaultdict(float), alpha, gamma

        def update(self, state, action, reward, next_state, best=None):
            target = reward + self.gamma * self.Q[next_state, best]
            self.Q[state, action] += self.alpha * (target - self.Q[state, action])
    """)["Agent"][0]
        == "unchecked"
    )


def test_the_coin_of_a_loaded_file_is_read_though_it_has_a_copy_of_random(learner, tools):
    subject = learner("""
    def q_learning(env, episodes, alpha, gamma, epsilon):
        Q = np.zeros((env.observation_space.n, env.action_space.n))
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                a = env.action_space.sample() if random.random() < epsilon / 2 else Q[s].argmax()
                s2, r, done, _ = env.step(a)
                Q[s, a] += alpha * (r + gamma * Q[s2].max() * (not done) - Q[s, a])
                s = s2
    """)
    (coin,) = subject.run(tools.probe(subject, epsilon=0.5, shows_coins=True)).coins
    assert {odds for _, odds, _ in coin} == {0.25}
