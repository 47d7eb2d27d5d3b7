"""Agents and single-step functions, driven by our loop or by the author's."""

import numpy as np
import pytest

BASE = """
class Agent:
    def __init__(self, n_actions, lr=0.1):
        self.q = defaultdict(lambda: np.zeros(n_actions))
        self.n_actions, self.lr, self.gamma, self.epsilon = n_actions, lr, 0.99, 0.1
    def _pick(self, state):
        explores = random.random() < self.epsilon
        return random.randrange(self.n_actions) if explores else int(self.q[state].argmax())
    def _back_up(self, s, a, r, future):
        self.q[s][a] += self.lr * (r + self.gamma * future - self.q[s][a])
"""
ACT = """
    def select_action(self, state):
        return self._pick(state)
"""
STEP = """
    def step(self, state, action, reward, next_state, done):
        self._back_up(state, action, reward, 0 if done else self.q[next_state].max())
"""
STYLES = {
    "udacity": ACT + STEP,
    "berkeley order": ACT
    + """
    def update(self, state, action, nextState, reward):
        self._back_up(state, action, reward, self.q[nextState].max())
""",
    "marked terminal": ACT
    + """
    def learn(self, s, a, r, s_):
        self._back_up(s, a, r, 0 if s_ == "terminal" else self.q[s_].max())
""",
    "one tuple": ACT
    + """
    def update(self, transition):
        state, action, next_state, reward, done = transition
        self._back_up(state, action, reward, 0 if done else self.q[next_state].max())
""",
    "reacts": """
    def reset(self, state):
        self.last = state, self._pick(state)
        return self.last[1]
    def step(self, next_state, reward, done):
        self._back_up(*self.last, reward, 0 if done else self.q[next_state].max())
        return self.reset(next_state)
""",
    "rl-glue": """
    def agent_init(self, agent_info):
        self.lr = agent_info["step_size"]
    def agent_start(self, state):
        current_q = self.q[state]
        self.last = state, self._pick(state) % len(current_q)
        return self.last[1]
    def agent_step(self, reward, state):
        self._back_up(*self.last, reward, self.q[state].max())
        return self.agent_start(state)
    def agent_end(self, reward):
        self._back_up(*self.last, reward, 0)
""",
    "own loop": """
    def fit(self, env, episodes):
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                a = self._pick(s)
                s2, r, done, _ = env.step(a)
                self._back_up(s, a, r, self.q[s2].max())
                s = s2
""",
}
LOOP = """
def train(env, agent, episodes):
    for _ in range(episodes):
        s, done = env.reset(), False
        while not done:
            a = agent.select_action(s)
            s2, r, done, _ = env.step(a)
            agent.step(s, a, {reward}, s2, done)
            s = s2
"""


@pytest.mark.parametrize("style", STYLES)
def test_each_style_of_agent_is_driven(learner, tools, style):
    subject = learner(BASE + STYLES[style])
    tools.assert_q_learning(subject)
    assert subject.profile().acts
    assert subject.profile().sees_termination is (style != "berkeley order")


@pytest.mark.parametrize(
    "update",
    [
        "def update(self, s, a, r, s2, a2):\n        pass",
        "def update(self, s, a, r, s2):\n        a2 = self.next_action = self._pick(s2)",
    ],
)
def test_the_action_that_sarsa_bootstraps_from_is_played_next(learner, tools, update):
    subject = learner(f"{BASE}{ACT}    {update}\n        self._back_up(s, a, r, self.q[s2][a2])")
    probe = tools.probe(subject, epsilon=1.0)
    run = subject.run(probe)
    steps, q = tools.transitions(probe, run), np.zeros((5, 4))
    for (s, a, s2, r, *_), (_, a2, *_) in zip(steps, [*steps[1:], (0, 0)], strict=True):
        q[s, a] += probe.alpha * (r + probe.gamma * q[s2, a2] - q[s, a])
    np.testing.assert_allclose(tools.final(run)[0], q)


def test_the_authors_loop_is_preferred_so_that_its_bugs_show(learner, tools):
    tools.assert_q_learning(learner(BASE + ACT + STEP + LOOP.format(reward="r")))
    subject = learner(BASE + ACT + STEP + LOOP.format(reward="-abs(r)"))
    assert subject.name == "Agent"
    assert tools.final(subject.run(tools.probe(subject))).max() == 0


def test_a_decay_hook_is_called_after_each_episode(learner, tools):
    subject = learner(BASE + ACT + STEP + "    def decay_alpha(self):\n        self.lr = 0")
    probe = tools.probe(subject)
    assert max(look for look, _, _ in subject.run(probe).watched.writes) == probe.length(0)


@pytest.mark.parametrize(
    "methods",
    [
        "def update(self, episode):",
        "def store(self, state, action, reward):\n"
        "        self.kept.append((state, action, reward))\n"
        "    def update(self):\n"
        "        episode, self.kept = self.kept, []",
    ],
)
def test_monte_carlo_agents_learn_once_an_episode(learner, tools, methods):
    subject = learner(f"""
class Agent:
    def __init__(self, n_states, gamma):
        self.V, self.N, self.gamma, self.kept = np.zeros(n_states), np.zeros(n_states), gamma, []
    {methods}
        g = 0
        for state, action, reward in reversed(episode):
            g = reward + self.gamma * g
            self.N[state] += 1
            self.V[state] += (g - self.V[state]) / self.N[state]
""")
    probe = tools.probe(subject)
    run = subject.run(probe)
    np.testing.assert_allclose(tools.final(run)[0], tools.mean_returns(probe, run))
    assert not subject.profile().acts


@pytest.mark.parametrize(
    ("before", "table", "end"),
    [
        ("", "Q, ", "Q[s][a] = new"),
        ("", "Q, ", "Q = Q.copy(); Q[s, a] = new; return Q"),
        ("", "Q, ", "return new"),
        ("Q = np.zeros((16, 4))", "", "Q[s, a] = new"),
    ],
)
def test_single_step_functions_are_driven(learner, tools, before, table, end):
    subject = learner(f"""
        {before}
        def update({table}s, a, r, s_next, done, alpha, gamma):
            new = Q[s][a] + alpha * (r + gamma * (not done) * max(Q[s_next]) - Q[s][a])
            {end}
    """)
    tools.assert_q_learning(subject)
    assert not subject.profile().acts


def test_a_data_frame_that_grows_by_append_is_watched(learner, tools):
    subject = learner("""
        import pandas as pd
        class Table:
            def __init__(self, actions, alpha, gamma):
                self.alpha, self.gamma = alpha, gamma
                self.q_table = pd.DataFrame(columns=actions, dtype=float)
            def learn(self, s, a, r, s_):
                for state in {s, s_} - set(self.q_table.index):
                    row = pd.Series(0.0, self.q_table.columns, name=state)
                    self.q_table = self.q_table.append(row)
                target = r + self.gamma * self.q_table.loc[s_].max()
                self.q_table.loc[s, a] += self.alpha * (target - self.q_table.loc[s, a])
    """)
    tools.assert_q_learning(subject)


def test_an_epsilon_that_overrides_a_chance_of_greed_is_one_too(learner, tools):
    subject = learner("""
        class Agent:
            def __init__(self, n_actions, e_greedy=0.9):
                self.q, self.epsilon = defaultdict(lambda: np.zeros(n_actions)), e_greedy
            def choose_action(self, state, epsilon=None):
                epsilon = self.epsilon if epsilon is None else epsilon
                if random.random() < epsilon:
                    return self.q[state].argmax() * 0
                return 1
            def learn(self, state, action, reward, next_state):
                self.q[state][action] += 0.1 * (reward - self.q[state][action])
    """)
    assert {a for a in subject.run(tools.probe(subject, epsilon=0.0)).calls if a >= 0} == {0}


@pytest.mark.parametrize("name", ["Q", "q_table"])
def test_its_methods_are_handed_one_table(learner, tools, name):
    subject = learner(f"""
        class Agent:
            gamma, epsilon, alpha = 0.9, 0.1, 0.1
            def choose_action(self, state, {name}):
                explores = random.random() < self.epsilon
                return random.randrange(len({name}[state])) if explores else {name}[state].argmax()
            def update(self, Q, state, action, reward, next_state, done):
                ahead = 0 if done else self.gamma * Q[next_state].max()
                Q[state][action] += self.alpha * (reward + ahead - Q[state][action])
    """)
    tools.assert_q_learning(subject)
    calls = subject.run(tools.probe(subject, epsilon=0.0)).calls
    assert len({action for action in calls if action >= 0}) > 1


@pytest.mark.parametrize("actions", ["ACTIONS", "self.actions"])
def test_it_may_have_words_for_its_actions(learner, tools, actions):
    subject = learner(f"""
        ACTIONS = ["up", "down", "stay"]
        class Agent:
            def __init__(self, alpha, gamma, epsilon):
                self.q = defaultdict(float)
                self.actions = ("north", "east", "south")
                self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
            def choose_action(self, state):
                if random.random() < self.epsilon:
                    return random.choice({actions})
                return max({actions}, key=lambda action: self.q[state, action])
            def update(self, state, action, reward, next_state, done):
                ahead = 0 if done else max(self.q[next_state, each] for each in {actions})
                error = reward + self.gamma * ahead - self.q[state, action]
                self.q[state, action] += self.alpha * error
    """)
    tools.assert_q_learning(subject)
