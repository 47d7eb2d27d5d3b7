"""Functions and scripts that make their own env."""

import textwrap

import numpy as np
import pytest

from tdcheck.model.run import Undrivable

SCRIPT = """
env = gym.make("{env}")
alpha, gamma, epsilon, episodes = 0.1, 0.9, 0.1, 100_000
{table} = defaultdict(lambda: np.zeros(env.action_space.n))
for _ in range(episodes):
    s, done = env.reset()[0], False
    while not done:
        a = env.action_space.sample() if random.random() < epsilon else {table}[s].argmax()
        s2, r, done, _, _ = env.step(a)
        {table}[s][a] += alpha * (r + gamma * {table}[s2].max() * (not done) - {table}[s][a])
        s = s2
"""
DEMO = """
env.reset()
for _ in range(50):
    env.step(env.action_space.sample())
"""
CORRIDOR = """
class Corridor:
    rows, cols = 2, 4
    def reset(self):
        self.at = (0, 0)
        return self.at
    def step(self, action):
        row, col = self.at
        self.at = (1 - row, col) if action == 0 else (row, col + 1)
        return self.at, -1, self.at[1] == 3
    def distance(self):
        return 3 - self.at[1]
"""


@pytest.mark.parametrize(
    ("name", "sizes", "truncates"),
    [("FrozenLake-v1", (16, 4), True), ("CliffWalking-v0", (48, 4), False)],
)
def test_a_made_env_is_replaced_by_a_stand_in(learner, q_loop, tools, name, sizes, truncates):
    setup = f"env = gym.make('{name}'); nS, nA = env.observation_space.n, env.action_space.n"
    subject = learner(q_loop(signature="episodes, alpha, gamma, epsilon", setup=setup))
    profile = subject.profile()
    assert (profile.n_states, profile.n_actions) == sizes
    assert profile.own_env and profile.sees_truncation is truncates
    tools.assert_q_learning(subject)


def test_the_real_env_is_recorded_on_request(learner, q_loop, tools):
    before = "env = gym.make('CliffWalking-v1')"
    subject = learner(q_loop(before=before, signature="episodes, alpha, gamma, epsilon"))
    probe = tools.probe(subject, real=True)
    run = subject.run(probe)
    assert run.ending == "cut" and len(run.answers) == len(run.calls)
    assert sum(call >= 0 for call in run.calls) == probe.steps
    assert run.answers[0][0] == 36 and {answer[1] for answer in run.answers} <= {0, -1, -100}


def test_a_home_made_env_is_left_to_the_own_run(learner, q_loop):
    parts = {
        "before": CORRIDOR,
        "signature": "episodes, alpha, gamma, epsilon",
        "setup": "env = Corridor(); nS, nA = env.rows * env.cols, 2",
        "reset": "s = env.reset()",
        "explore": "random.randrange(2)",
        "step": "s2, r, done = env.step(a)",
        "cell": "Q[{0}[0] * env.cols + {0}[1], {1}]",
    }
    with pytest.raises(Undrivable, match="its own env, `Corridor`"):
        learner(q_loop(**parts)).profile()


@pytest.mark.parametrize("env", ["Taxi-v3", "Blackjack-v1"])
def test_a_script_is_run_with_its_constants_set(learner, tools, env):
    subject = learner(SCRIPT.format(env=env, table="Q") + DEMO + "Q.clear()")
    assert subject.name == "__main__"
    assert subject.profile().sets == {"alpha", "gamma", "epsilon", "episodes"}
    tools.assert_q_learning(subject)


def test_each_training_loop_of_a_script_is_a_learner(learners, tools):
    first = SCRIPT.format(env="FrozenLake-v1", table="Q")
    second = SCRIPT.format(env="CliffWalking-v1", table="Q")
    text = 'if __name__ == "__main__":' + textwrap.indent(first + DEMO + second, "    ")
    subjects = learners(text)
    assert [subject.profile().n_states for subject in subjects] == [16, 48]
    for subject in subjects:
        tools.assert_q_learning(subject)


def test_a_script_that_crashes_before_its_first_step_is_at_fault(learner, tools):
    subject = learner(SCRIPT.format(env="FrozenLake-v1", table="Q").replace("< epsilon", "< eps"))
    run = subject.run(tools.probe(subject))
    assert run.ending == "crashed" and "< eps" in run.crash.source


def test_a_script_runs_on_if_its_table_comes_after_the_loop(learner, tools):
    subject = learner("""
        env, gamma, returns = gym.make("FrozenLake-v1"), 0.9, defaultdict(list)
        for _ in range(50_000):
            s, done, steps, g = env.reset(), False, [], 0
            while not done:
                s2, r, done, _ = env.step(env.action_space.sample())
                steps.append((s, r))
                s = s2
            for s, r in reversed(steps):
                g = r + gamma * g
                returns[s].append(g)
        V = {s: np.mean(found) for s, found in returns.items()}
    """)
    probe = tools.probe(subject)
    run = subject.run(probe)
    np.testing.assert_allclose(run.returned.values, tools.mean_returns(probe, run))
