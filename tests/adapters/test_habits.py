"""Habits of real code, each with the verdict that a careful reader would give."""

import textwrap

import pytest

import tdcheck

PRELUDE = "import random\nimport gymnasium as gym\nimport numpy as np\n"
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
SWEEP = """max(
    sum(p * (r + gamma * {V}[to] {mask}) for p, to, r, done in {P}[s][a]) for a in {P}[s]
)""".replace("\n", "")


@pytest.fixture
def verdicts(tmp_path):
    def check(*texts, **options):
        path = tmp_path / "code.py"
        path.write_text(PRELUDE + "".join(map(textwrap.dedent, texts)), encoding="utf-8")
        return {
            report.target.rpartition(":")[2]: (
                report.verdict,
                *(finding.id for finding in report.faults or report.warnings),
            )
            for report in tdcheck.check_file(path, **options)
        }

    return check


def methods(text):
    return AGENT + textwrap.indent(textwrap.dedent(text), "    ")


def test_altered_rewards_are_followed_unless_an_algorithm_is_demanded(verdicts, q_loop):
    step = "s2, r, done, _ = env.step(a)\n            if done:\n                r = -5"
    assert verdicts(q_loop(step=step)) == {"train": ("pass", "own-rewards")}
    assert verdicts(q_loop(step=step).replace("gamma * ", "")) == {
        "train": ("fail", "gamma-missing")
    }
    assert verdicts(q_loop(step=step), algorithm="q-learning")["train"][0] == "fail"


@pytest.mark.parametrize(
    "parts",
    [
        {"extra": "rates = [1] * (episodes // 2 * 2); rates[i]"},
        {"loop": "for i in range(episodes // 100 * 100):"},
        {"signature": "env, stats, episodes, alpha, gamma, epsilon", "extra": "stats['r'][i] += r"},
        {"explore": "random.choice(env.available_actions(s))"},
    ],
    ids=["even budget", "budget in hundreds", "statistics passed in", "actions from a method"],
)
def test_right_loops_pass(verdicts, q_loop, parts):
    assert verdicts(q_loop(step="s2, r, done, _ = env.step(a)", **parts)) == {"train": ("pass",)}


def test_refusing_our_arguments_is_no_fault(verdicts, q_loop):
    signature = "env, episodes, alpha, gamma, epsilon, folder=None"
    assert verdicts(q_loop(signature=signature, setup="assert folder")) == {"train": ("unchecked",)}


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


def test_an_episodes_last_updates_may_run_backwards(verdicts):
    assert verdicts("""
    def learn(env, episodes, n, alpha, gamma, policy):
        V = np.zeros(env.nS)
        for _ in range(episodes):
            s, done, kept = env.reset(), False, []
            while not done:
                s2, r, done, _ = env.step(policy(s))
                kept.append((s, r))
                G = 0 if done else V[s2]
                for i in reversed(range(len(kept))):
                    G = kept[i][1] + gamma * G
                    if done or (i == 0 and len(kept) == n):
                        V[kept[i][0]] += alpha * (G - V[kept[i][0]])
                kept, s = kept[1 - n :], s2
        return V
    """) == {"learn": ("pass",)}


@pytest.mark.parametrize(
    ("env", "mask", "verdict"),
    [
        ("FrozenLake-v1", "", ("pass", "no-terminal-mask")),
        ("CliffWalking-v1", "", ("fail", "terminated-ignored")),
        ("CliffWalking-v1", "* (not done)", ("pass",)),
    ],
)
def test_a_script_that_plans(verdicts, env, mask, verdict):
    assert verdicts(f"""
    env = gym.make("{env}")
    gamma = 0.9
    V = np.zeros(env.observation_space.n)
    policy = np.zeros(len(V), int)
    for sweep in range(300):
        for s in range(len(V)):
            V[s] = {SWEEP.format(V="V", P="env.unwrapped.P", mask=mask)}
    """) == {"__main__": verdict}


def test_a_method_that_makes_one_sweep_is_repeated(verdicts):
    assert verdicts(f"""
    class Solver:
        def __init__(self, env):
            self.P, self.V, self.policy = env.P, np.zeros(env.nS), np.zeros(env.nS, int)

        def value_iteration(self, gamma):
            for s in range(len(self.V)):
                self.V[s] = {SWEEP.format(V="self.V", P="self.P", mask="* (not done)")}
    """) == {"Solver": ("pass",)}


def test_a_module_beside_the_package_is_found(tmp_path, q_loop):
    (tmp_path / "sizes.py").write_text(
        "def of(env):\n    return env.observation_space.n, env.action_space.n\n"
    )
    (package := tmp_path / "agents").mkdir()
    (package / "__init__.py").touch()
    text = q_loop(before=PRELUDE + "import sizes", setup="nS, nA = sizes.of(env)")
    (package / "q.py").write_text(text, encoding="utf-8")
    assert all(tdcheck.check_file(package / "q.py"))


MONTE_CARLO = """
def learn(env, episodes, gamma, epsilon):
    Q, N = np.zeros((2, env.nS, env.nA))
    {before}
    for _ in range(episodes):
        s, done, steps = env.reset(), False, []
        {opening}
        while not done:
            a = {action}
            s2, r, done, _ = env.step(a)
            steps.append((s, a, r))
            s = s2
        G, seen = 0, set()
        for s, a, r in steps[::-1]:
            G = r + gamma * G
            if {counts}:
                seen.add((s, a))
                N[s, a] += 1
                Q[s, a] += {move}
        {between}
    {after}
    return Q
"""
EXPLORING = "random.randrange(env.nA) if random.random() < {} else {}"
USUAL = {
    **dict.fromkeys(("before", "opening", "between", "after"), "pass"),
    "action": EXPLORING.format("epsilon", "Q[s].argmax()"),
    "counts": "True",
    "move": "(G - Q[s, a]) / N[s, a]",
}


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        (
            {
                "opening": "a = random.randrange(env.nA); s2, r, done, _ = env.step(a); "
                "steps, s = [(s, a, r)], s2"
            },
            ("pass",),
        ),
        (
            {
                "action": EXPLORING.format("epsilon", "(Q[s] / np.maximum(N[s], 1)).argmax()"),
                "move": "G",
                "after": "Q /= np.maximum(N, 1)",
            },
            ("pass",),
        ),
        ({"between": "epsilon -= 0.1 / episodes; assert epsilon >= 0"}, ("pass",)),
        ({"before": "n = 9", "counts": "(s, a) not in seen"}, ("fail", "last-visit")),
    ],
    ids=["first step apart", "sums divided at the end", "ε decays by subtraction", "last visit"],
)
def test_monte_carlo(verdicts, parts, verdict):
    assert verdicts(MONTE_CARLO.format(**USUAL | parts)) == {"learn": verdict}


@pytest.mark.parametrize(
    ("best", "rate", "verdict"),
    [
        ("Q[s].argmax()", "1 - t / 8000", ("pass",)),
        ("0", "1 - t / 8000", ("fail", "not-greedy")),
        ("Q[s].argmax()", "t / 2000", ("fail", "exploration-inverted")),
    ],
)
def test_a_slow_schedule_hides_nothing(verdicts, best, rate, verdict):
    parts = {"before": "t = 0", "between": "t += 1", "action": EXPLORING.format(rate, best)}
    text = MONTE_CARLO.format(**USUAL | parts).replace(", epsilon", "")
    assert verdicts(text, algorithm="mc-control") == {"learn": verdict}


def test_episodes_as_columns_and_a_default_sampler(verdicts):
    assert verdicts("""
    def from_data(episodes, gamma):
        returns = {}
        for episode in episodes:
            for t, state in enumerate(episode["states"]):
                later = episode["rewards"][t:]
                returns.setdefault(state, []).append(sum(r * gamma**k for k, r in enumerate(later)))
        V = {}
        for state in returns:
            V[state] = np.mean(returns[state])
        return V

    def play(env, policy):
        s, done = env.reset(), False
        while not done:
            s2, r, done, _ = env.step(int(np.random.choice(env.nA, 1, p=policy[s])))
            yield s, r
            s = s2

    def mc_prediction(env, policy, episodes, gamma, sampler=play):
        returns = {}
        for _ in range(episodes):
            G = 0
            for s, r in [*sampler(env, policy)][::-1]:
                G = r + gamma * G
                returns.setdefault(s, []).append(G)
        return {s: np.mean(each) for s, each in returns.items()}
    """) == {"from_data": ("pass",), "mc_prediction": ("pass",)}


OLD_STEP = "s2, r, done, _ = env.step(a)"


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ({"reset": "t, s, r, done = env.reset()", "step": "t, s2, r, done = env.step(a)"}, "pass"),
        ({"step": "got = env.step(a); s2, r, done = got.state, got.reward, got.done"}, "pass"),
        ({"step": "s2, r, _, _ = env.step(a); done = r == 20"}, "unchecked"),
        ({"reset": "s = 0; env.isd = [1]; env.reset()", "step": OLD_STEP}, "unchecked"),
    ],
    ids=["time comes first", "parts by name", "ends on a reward", "sets the start itself"],
)
def test_other_ways_to_use_an_env(verdicts, q_loop, parts, verdict):
    assert verdicts(q_loop(**parts))["train"][0] == verdict


def test_a_warm_up_is_a_warning_but_a_schedule_that_ignores_epsilon_fails(verdicts, q_loop):
    text = q_loop(step=OLD_STEP)
    assert verdicts(text.replace("< epsilon", "< epsilon or i < 100")) == {
        "train": ("pass", "warm-up")
    }
    assert verdicts(text.replace("< epsilon", "< (i < 100)"))["train"][0] == "fail"
    narrow = q_loop(step=OLD_STEP, explore="random.randrange(nA - 1)")
    assert verdicts(narrow.replace("< epsilon", "< epsilon or i < 100")) == {
        "train": ("fail", "action-never-explored")
    }


@pytest.mark.parametrize(
    ("each_step", "at_the_end"), [("Q = (A + B) / 2", "pass"), ("pass", "Q[:] = A + B")]
)
def test_a_third_table_is_not_one_of_a_pair(verdicts, each_step, at_the_end):
    assert verdicts(f"""
    def learn(env, episodes, alpha, gamma, epsilon):
        Q, A, B = (np.zeros((env.nS, env.nA)) for _ in range(3))
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                {each_step}
                a = {EXPLORING.format("epsilon", "(A + B)[s].argmax()")}
                s2, r, done, _ = env.step(a)
                if random.random() < 0.5:
                    A[s, a] += alpha * (r + gamma * B[s2, A[s2].argmax()] * (not done) - A[s, a])
                else:
                    B[s, a] += alpha * (r + gamma * A[s2, B[s2].argmax()] * (not done) - B[s, a])
                s = s2
        {at_the_end}
    """) == {"learn": ("pass",)}


def test_an_adapter_may_call_code_for_old_gym(verdicts, q_loop):
    adapter = """
    import tdcheck

    @tdcheck.adapter
    def adapted(env, episodes, alpha, gamma, epsilon):
        return train(env, episodes, alpha, gamma, epsilon)
    """
    assert verdicts(q_loop(reset="s = env.reset()", step=OLD_STEP), adapter) == {
        "adapted": ("pass",)
    }


WINDOW = """
env = gym.make("FrozenLake-v1")
action_values = np.zeros((16, 4))

def policy(state, epsilon=0.0):
    if np.random.random() < epsilon:
        return np.random.randint(4)
    return action_values[state].argmax()

def learn(action_values, policy, episodes, alpha=0.1, gamma=0.99, epsilon=0.2, n=8):
    for _ in range(episodes):
        state = env.reset()
        action, kept, done, t = policy(state, epsilon), [], False, 1
        while t - n < len(kept):
            if not done:
                after, reward, done, _ = env.step(action)
                kept.append((state, action, reward))
                state, action = after, policy(after, epsilon)
            if t >= n:
                G = (1 - done) * action_values[state, action]
                for s, a, r in reversed(kept[t - n :]):
                    G = r + gamma * G
                action_values[s, a] += alpha * (G - action_values[s, a])
            t += 1
"""


def test_a_policy_that_takes_epsilon_is_the_files_own_and_reads_the_table_passed(verdicts):
    assert verdicts(WINDOW, algorithm="n-step-sarsa") == {"learn": ("pass",)}
    assert verdicts(WINDOW.replace("False, 1", "False, 0")) == {"learn": ("fail", "n-off-by-one")}
    assert verdicts(WINDOW.replace("argmax", "argmin")) == {"learn": ("fail", "worst-action")}


@pytest.mark.parametrize(
    "parts",
    [
        {"before": "lake = gym.make('FrozenLake-v1')", "reset": "env.reset(); s = 0"},
        {
            "signature": "episodes, alpha, gamma, epsilon",
            "setup": "nS, nA = 16, 4",
            "reset": "env = gym.make('FrozenLake-v1'); s = env.reset()",
        },
        {"extra": "print(f'{sum([r, r]):5d}')"},
        {"explore": "random.sample(set(range(nA)), 1)[0]"},
        {"loop": "for i in range(episodes):\n        if i > episodes - 3000: epsilon = 0"},
        {"signature": "env, episodes, alpha, gamma, epsilon, log_every", "extra": "i % log_every"},
        {"end": "open('no/such/folder', 'w'); return Q"},
        {
            "signature": "env, episodes, alpha, gamma, epsilon, start_episode, scores, plot_file",
            "loop": "for i in range(start_episode, episodes):",
            "extra": "scores.append(r)",
            "end": "print(plot_file + '.png'); return Q",
        },
    ],
)
def test_what_surrounds_a_right_update_is_no_fault(verdicts, q_loop, parts):
    text = q_loop(step="s2, r, done, _ = env.step(a)", **parts)
    assert verdicts(text) == {"train": ("pass",)}
    assert verdicts(text.replace("gamma * ", ""))["train"][:2] == ("fail", "gamma-missing")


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


LEARNS = """
def act(self, state):
    return self.draw(self.Q[state])

def update(self, s, a, r, s2, done):
    self.move((s, a), r + self.gamma * self.Q[s2].max() * (not done))
"""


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


def test_a_missing_command_line_is_no_fault(verdicts, q_loop):
    text = q_loop(before="import sys", setup="nS, nA = int(sys.argv[9]), 4")
    assert verdicts(text) == {"train": ("unchecked",)}


@pytest.mark.parametrize(
    ("ties", "verdict"),
    [
        ("env.action_space.sample()", ("pass", "other-exploration")),
        ("0", ("fail", "no-exploration")),
    ],
)
def test_on_a_lake_random_ties_are_exploration(verdicts, ties, verdict):
    assert verdicts(f"""
    env, Q = gym.make("FrozenLake-v1"), np.zeros((16, 4))
    for _ in range(2000):
        s, done = env.reset(), False
        while not done:
            a = Q[s].argmax() if Q[s].any() else {ties}
            s2, r, done, _ = env.step(a)
            Q[s, a] += 0.8 * (r + 0.9 * Q[s2].max() * (not done) - Q[s, a])
            s = s2
    """) == {"__main__": verdict}


@pytest.mark.parametrize(
    ("change", "verdict"), [("abs(V - old)", ("pass",)), ("(V - old)", ("fail", "negative-values"))]
)
def test_a_main_that_plans_and_then_plays_is_no_learner(verdicts, change, verdict):
    assert verdicts(f"""
    def value_iteration(env, gamma, theta):
        V = np.zeros(env.nS)
        while True:
            old = V.copy()
            for s in range(env.nS):
                V[s] = {SWEEP.format(V="old", mask="* (not done)", P="env.P")}
            if {change}.max() < theta:
                return V

    def main(episodes=100, gamma=0.9):
        env = gym.make("FrozenLake-v1")
        V = value_iteration(env, gamma, 1e-8)
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                s, r, done, _ = env.step(int(V[s] > 0.5))
    """) == {"value_iteration": verdict}


def test_a_table_that_the_caller_is_to_fill_is_no_fault(verdicts):
    empty = methods(LEARNS).replace("np.zeros((n_states, n_actions))", "{}")
    assert verdicts(empty) == {"Agent": ("fail", "crash")}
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


def test_a_planner_may_read_the_model_and_the_states_as_globals(verdicts):
    assert verdicts(f"""
    model, states = gym.make("FrozenLake-v1").unwrapped.P, range(16)

    def value_iteration(gamma):
        V = np.zeros(len(states))
        for _ in range(500):
            for s in states:
                V[s] = {SWEEP.format(V="V", mask="* (not done)", P="model")}
        return V
    """) == {"value_iteration": ("pass",)}


@pytest.mark.parametrize(
    ("kind", "verdict"), [("choices=['4x4', '8x8']", ("pass",)), ("type=str", ("unchecked",))]
)
def test_required_arguments_get_a_value_where_any_will_do(verdicts, kind, verdict):
    assert verdicts(f"""
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("--map", {kind}, required=True)
    parser.add_argument("--alpha", type=float, required=True)
    args = parser.parse_args()
    env, Q = gym.make("FrozenLake-v1"), np.zeros(({{"4x4": 16, "8x8": 64}}[args.map], 4))
    for _ in range(2000):
        s, done = env.reset(), False
        while not done:
            a = Q[s].argmax() if random.random() > 0.2 else env.action_space.sample()
            s2, r, done, _ = env.step(a)
            Q[s, a] += args.alpha * (r + 0.9 * Q[s2].max() * (not done) - Q[s, a])
            s = s2
    """) == {"__main__": verdict}


def test_an_env_that_keeps_its_state_in_a_window_is_no_fault(verdicts, q_loop):
    maze = """
import tkinter

class Maze:
    n_states, n_actions = 5, 2

    def reset(self):
        return 0, {}

    def step(self, action):
        return 1, 0.0, tkinter.Canvas().coords() == [0, 0], False, {}
"""
    parts = {"signature": "episodes, alpha, gamma, epsilon", "setup": "env, nS, nA = Maze(), 5, 2"}
    assert verdicts(q_loop(before=maze, explore="1", **parts)) == {"train": ("unchecked",)}


@pytest.mark.parametrize(
    ("name", "verdict"), [("next_valid_actions", "pass"), ("moves_left", "unchecked")]
)
def test_an_empty_list_of_our_making_does_not_decide(verdicts, name, verdict):
    text = LEARNS.replace("done):", f"done, {name}):")
    text = text.replace("self.Q[s2].max()", f"max([self.Q[s2, b] for b in {name}], default=0)")
    assert verdicts(methods(text)) == {"Agent": (verdict,)}


def test_actions_with_names_that_we_cannot_list_are_no_fault(verdicts):
    text = LEARNS.replace("self.draw(self.Q[state])", "'hit' if state else 'stand'")
    assert verdicts(methods(text)) == {"Agent": ("unchecked",)}


def test_code_that_only_plays_is_not_a_learner_that_fails_to_learn(verdicts):
    text = """
    def {name}(env, episodes, gamma):
        V, metrics = np.zeros(env.nS), {{"wins": 1}}
        {plan}
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                s, r, done, _ = env.step(0)
        metrics["rate"] = metrics["wins"] / episodes * 100
        return V
    """
    assert [*verdicts(text.format(name="test_agent", plan="")).values()] == [("unchecked",)]
    planner = text.format(name="policy_iteration", plan="V[0] = -1.5 + gamma * V[0]")
    assert verdicts(planner) == {"policy_iteration": ("unchecked",)}


@pytest.mark.parametrize(
    ("kind", "episodes"), [("dict", "CONFIG['episodes']"), ("SimpleNamespace", "CONFIG.episodes")]
)
def test_settings_from_another_module_are_set_afresh_for_each_run(
    verdicts, tmp_path, kind, episodes
):
    settings = f"from types import SimpleNamespace\nCONFIG = {kind}(episodes=2000)"
    (tmp_path / "settings.py").write_text(settings, encoding="utf-8")
    assert verdicts(f"""
    from settings import CONFIG
    env, Q, epsilon = gym.make("FrozenLake-v1"), np.zeros((16, 4)), 0.2
    for _ in range({episodes}):
        s, done = env.reset(), False
        while not done:
            a = Q[s].argmax() if random.random() > epsilon else env.action_space.sample()
            s2, r, done, _ = env.step(a)
            Q[s, a] += 0.1 * (r + 0.9 * Q[s2].max() * (not done) - Q[s, a])
            s = s2
    """) == {"__main__": ("pass",)}


@pytest.mark.parametrize(
    ("mode", "verdict"), [("play", ("unchecked",)), ("train", ("fail", "crash"))]
)
def test_a_branch_that_the_script_would_not_take_may_lack_its_settings(verdicts, mode, verdict):
    assert verdicts(f"""
    settings = {{"mode": "{mode}"}}
    if settings["mode"] == "train":
        env, Q = gym.make("FrozenLake-v1"), np.zeros((settings["size"], 4))
        for _ in range(2000):
            s, done = env.reset(), False
            while not done:
                s2, r, done, _ = env.step(a := Q[s].argmax())
                Q[s, a] += 0.1 * (r + 0.9 * Q[s2].max() - Q[s, a])
                s = s2
    """) == {"__main__": verdict}
