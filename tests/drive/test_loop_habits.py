"""Habits of real training loops, each with the verdict that a careful reader would give."""

import pytest

import tdcheck


def test_altered_rewards_are_followed_unless_an_algorithm_is_demanded(verdicts, q_loop):
    step = "s2, r, done, _ = env.step(a)\n            if done:\n                r = -5"
    assert verdicts(q_loop(step=step)) == {"train": ("pass", "own-rewards")}
    assert verdicts(q_loop(step=step).replace("gamma * ", "")) == {
        "train": ("fail", "gamma-missing")
    }
    assert verdicts(q_loop(step=step), algorithm="q-learning")["train"][0] == "unchecked"


@pytest.mark.parametrize(
    "parts",
    [
        {"extra": "rates = [1] * (episodes // 2 * 2); rates[i]"},
        {"loop": "for i in range(episodes // 100 * 100):"},
        {"explore": "random.choice(env.available_actions(s))"},
    ],
    ids=["even budget", "budget in hundreds", "actions from a method"],
)
def test_right_loops_pass(verdicts, q_loop, parts):
    assert verdicts(q_loop(step="s2, r, done, _ = env.step(a)", **parts)) == {"train": ("pass",)}


def test_refusing_our_arguments_is_no_fault(verdicts, q_loop):
    signature = "env, episodes, alpha, gamma, epsilon, folder=None"
    assert verdicts(q_loop(signature=signature, setup="assert folder")) == {"train": ("unchecked",)}


def test_an_episodes_last_updates_may_run_backwards(verdicts):
    assert (
        verdicts("""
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
    """)["learn"][0]
        == "pass"
    )


def test_a_module_beside_the_package_is_found(tmp_path, q_loop):
    (tmp_path / "sizes.py").write_text(
        "def of(env):\n    return env.observation_space.n, env.action_space.n\n"
    )
    (package := tmp_path / "agents").mkdir()
    (package / "__init__.py").touch()
    text = q_loop(
        before="import random\nimport numpy as np\n" + "import sizes",
        setup="nS, nA = sizes.of(env)",
    )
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
        ({"between": "epsilon -= 0.1 / episodes; assert epsilon >= 0"}, ("pass", "wrong-at-edge")),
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
        ({"step": "s2, r, _, _ = env.step(a); done = r == 20"}, "unchecked"),
        ({"reset": "s = 0; env.isd = [1]; env.reset()", "step": OLD_STEP}, "unchecked"),
    ],
    ids=["ends on a reward", "sets the start itself"],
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
        return A + B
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
        {"explore": "random.sample(set(range(nA)), 1)[0]"},
        {"loop": "for i in range(episodes):\n        if i > episodes - 3000: epsilon = 0"},
        {"signature": "env, episodes, alpha, gamma, epsilon, log_every", "extra": "i % log_every"},
        {"end": "open('no/such/folder', 'w'); return Q"},
    ],
)
def test_what_surrounds_a_right_update_is_no_fault(verdicts, q_loop, parts):
    text = q_loop(step="s2, r, done, _ = env.step(a)", **parts)
    assert verdicts(text) == {"train": ("pass",)}
    assert verdicts(text.replace("gamma * ", ""))["train"][:2] == ("fail", "gamma-missing")


def test_a_missing_command_line_is_no_fault(verdicts, q_loop):
    text = q_loop(before="import sys", setup="nS, nA = int(sys.argv[9]), 4")
    assert verdicts(text) == {"train": ("unchecked",)}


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
    assert verdicts(text.format(name="test_agent", plan="")) == {}
    planner = text.format(name="policy_iteration", plan="V[0] = -1.5 + gamma * V[0]")
    assert verdicts(planner) == {"policy_iteration": ("unchecked",)}
