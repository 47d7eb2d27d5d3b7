"""Habits of real agent classes, each with the verdict that a careful reader would give."""

import textwrap

import pytest

AGENT = """
class Agent:
    def __init__(self, n_states, n_actions, alpha, gamma, epsilon):
        self.Q = np.zeros((n_states, n_actions))
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        self.waiting = None

    def draw(self, values):
        return random.randrange(len(values)) if random.random() < self.epsilon else values.argmax()

    def move(self, cell, target):
        self.Q[cell] += self.alpha * (target - self.Q[cell])
"""


LEARNS = """
def act(self, state):
    return self.draw(self.Q[state])

def update(self, s, a, r, s2, done):
    self.move((s, a), r + self.gamma * self.Q[s2].max() * (not done))
"""


def methods(text):
    return AGENT + textwrap.indent(textwrap.dedent(text), "    ")


def test_each_rule_of_a_class_is_checked(verdicts):
    assert verdicts(
        methods("""
        def sarsa(self, s, a, r, s2, a2, done):
            self.move((s, a), r + self.gamma * self.Q[s2, a2] * (not done))

        def q_update(self, s, a, r, s2, done):
            self.move((s, a), r + self.gamma * self.Q[s2].argmax() * (not done))
        """)
    ) == {"Agent.sarsa": ("pass",), "Agent.q_update": ("fail", "argmax-for-max")}


@pytest.mark.parametrize(
    "text",
    [
        """
        def act(self, s):
            a = self.draw(self.Q[s])
            if self.waiting:
                self.move(self.waiting[0], self.waiting[1] + self.gamma * self.Q[s, a])
            return a

        def update(self, s, a, r, s2, done):
            self.waiting = None if done else ((s, a), r)
            if done:
                self.move((s, a), r)
        """,
        """
        def act(self, s, Q):
            return self.draw(Q[s])

        def update(self, trajectory):
            s, a, r, s2, done = trajectory
            self.move((s, a), r + self.gamma * self.Q[s2].max() * (not done))
        """,
        """
        level = 1.0

        def act(self, s):
            Agent.level *= 0.99
            return self.draw(self.Q[s]) if random.random() < Agent.level else self.Q[s].argmax()

        def update(self, s, a, r, s2, done):
            self.move((s, a), r + self.gamma * self.Q[s2].max() * (not done))
        """,
    ],
    ids=["learns as it acts", "is handed its table and a tuple", "decays a class variable"],
)
def test_right_agents_pass(verdicts, text):
    assert verdicts(methods(text)) == {"Agent": ("pass",)}


def test_a_step_may_be_one_tuple_taken_apart_by_number(verdicts):
    text = """
    def act(self, state):
        return self.draw(self.Q[state])

    def update(self, trajectory):
        S = trajectory[0]
        A = trajectory[1]
        R = trajectory[2]
        S_pr = trajectory[3]
        A_pr = trajectory[4]
        self.move((S, A), R + self.gamma * self.Q[S_pr, A_pr])
    """
    assert verdicts(methods(text)) == {"Agent": ("pass", "no-terminal-mask")}
    assert verdicts(methods(text.replace("[4]", "[7]"))) == {"Agent": ("unchecked",)}


def test_an_agent_may_set_its_own_epsilon_after_each_episode(verdicts):
    assert verdicts("""
    class Agent:
        def __init__(self, nS, nA):
            self.Q, self.eps, self.count = np.zeros((nS, nA)), 1, 0

        def shares(self, s):
            shares = np.full(len(self.Q[s]), self.eps / len(self.Q[s]))
            shares[self.Q[s].argmax()] += 1 - self.eps
            return shares

        def select_action(self, s):
            return np.random.choice(len(self.Q[s]), p=self.shares(s))

        def step(self, s, a, r, s2, done):
            self.Q[s, a] += 0.1 * (r + (not done) * self.shares(s2) @ self.Q[s2] - self.Q[s, a])
            if done:
                self.count += 1
                self.eps = 0.9**self.count
    """) == {"Agent": ("pass",)}


def test_two_agents_trained_by_turns_are_not_a_pair_of_tables(verdicts):
    assert verdicts(
        methods(LEARNS),
        """
        def play(env, agent):
            s, done = env.reset(), False
            while not done:
                s2, r, done, _ = env.step(a := agent.act(s))
                agent.update(s, a, r, s2, done)
                s = s2

        env = gym.make("FrozenLake-v1")
        slow = Agent(16, 4, 0.1, 0.9, 0.1)
        fast = Agent(16, 4, 0.5, 0.9, 0.1)
        for _ in range(500):
            play(env, slow)
            play(env, fast)
        """,
    ) == {"Agent": ("pass",)}


def test_an_argument_that_a_base_class_wants_and_we_lack_is_no_fault(verdicts):
    base = methods("").replace("Agent", "Base").replace("gamma, epsilon):", "gamma, epsilon, x):")
    child = """
class Agent(Base):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
"""
    assert verdicts(base, child + textwrap.indent(LEARNS, "    ")) == {"Agent": ("pass",)}


def test_a_table_that_the_caller_is_to_fill_is_no_fault(verdicts):
    empty = methods(LEARNS).replace("np.zeros((n_states, n_actions))", "{}")
    assert verdicts(empty) == {"Agent": ("unchecked",)}
    adding = "\n    def add(self, state):\n        self.Q[state] = np.zeros(4)\n"
    assert verdicts(empty + adding) == {"Agent": ("unchecked",)}


def test_an_env_that_the_caller_is_to_set_is_set(verdicts):
    assert verdicts(
        methods("""
        def train(self, episodes):
            for _ in range(episodes):
                s, done = self.env.reset(), False
                while not done:
                    s2, r, done, _ = self.env.step(a := self.draw(self.Q[s]))
                    self.move((s, a), r + self.gamma * self.Q[s2].max() * (not done))
                    s = s2
        """).replace("self.waiting = None", "self.env = None")
    ) == {"Agent": ("pass",)}


def test_a_list_of_actions_written_into_an_agent_sets_their_number(verdicts):
    text = """
    class Agent:
        def __init__(self, alpha, gamma, epsilon):
            self.Q, self.alpha, self.gamma, self.epsilon = {}, alpha, gamma, epsilon
            self.actions = [0, 1]

        def act(self, s):
            if random.random() < self.epsilon:
                return random.choice(self.actions)
            return max(self.actions, key=lambda a: self.Q.get((s, a), 0))

        def learn(self, s, a, r, s2, done):
            best, old = max(self.Q.get((s2, b), 0) for b in self.actions), self.Q.get((s, a), 0)
            self.Q[s, a] = old + self.alpha * (r + self.gamma * best * (not done) - old)
    """
    assert verdicts(text) == {"Agent": ("pass",)}


def test_an_agent_may_size_its_table_by_rows_and_columns(verdicts):
    text = methods(LEARNS).replace("self, n_states", "self, nrow, ncol")
    assert verdicts(text.replace("n_states", "nrow * ncol")) == {"Agent": ("pass",)}


@pytest.mark.parametrize(
    ("name", "verdict"), [("next_valid_actions", "pass"), ("moves_left", "unchecked")]
)
def test_an_empty_list_of_our_making_does_not_decide(verdicts, name, verdict):
    text = LEARNS.replace("done):", f"done, {name}):")
    text = text.replace("self.Q[s2].max()", f"max([self.Q[s2, b] for b in {name}], default=0)")
    assert verdicts(methods(text)) == {"Agent": (verdict,)}


@pytest.mark.parametrize("use", ["moves(s2)", "range(len(moves))", "range(moves.unwrapped.nA)"])
def test_an_unknown_argument_is_made_up_as_it_is_used_and_never_convicts(verdicts, use):
    text = LEARNS.replace("done):", "done, moves):")
    text = methods(text.replace("self.Q[s2].max()", f"max(self.Q[s2, b] for b in {use})"))
    assert verdicts(text) == {"Agent": ("pass",)}
    assert verdicts(text.replace("* max(", "* min(")) == {"Agent": ("unchecked",)}


def test_actions_with_names_that_we_cannot_list_are_no_fault(verdicts):
    text = LEARNS.replace("self.draw(self.Q[state])", "'hit' if state else 'stand'")
    assert verdicts(methods(text)) == {"Agent": ("unchecked",)}


@pytest.mark.parametrize(("name", "verdict"), [("init_q_table", "pass"), ("prepare", "unchecked")])
def test_a_table_may_be_made_by_a_method_of_its_own(verdicts, name, verdict):
    text = methods(LEARNS).replace("np.zeros((n_states, n_actions))", "None")
    text += f"\n    def {name}(self, env):\n        self.Q = np.zeros((env.nS, env.nA))\n"
    assert verdicts(text) == {"Agent": (verdict,)}


def test_a_whole_number_that_learning_returns_is_not_taken_for_an_action(verdicts):
    assert verdicts(methods(LEARNS + "    return 0\n")) == {"Agent": ("pass",)}
