"""Habits of real scripts and planners, each with the verdict that a careful reader would give."""

import pytest

SWEEP = """max(
    sum(p * (r + gamma * {V}[to] {mask}) for p, to, r, done in {P}[s][a]) for a in {P}[s]
)""".replace("\n", "")


@pytest.mark.parametrize(
    ("env", "mask", "verdict"),
    [
        ("FrozenLake-v1", "", ("pass", "no-terminal-mask")),
        ("CliffWalking-v1", "* (not done)", ("pass",)),
    ],
)
def test_a_script_that_plans(verdicts, env, mask, verdict):
    assert verdicts(f"""
    env = gym.make("{env}")
    gamma = 0.9
    V = np.zeros(env.observation_space.n)
    policy = np.zeros(len(V), int)
    for sweep in range(150):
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
    ("change", "verdict"), [("abs(V - old)", ("pass",)), ("(V - old)", ("fail", "stops-early"))]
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


@pytest.mark.parametrize(("mode", "verdict"), [("play", ("unchecked",)), ("train", ("unchecked",))])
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


def test_a_sweep_may_set_again_what_an_earlier_cell_set(verdicts):
    assert verdicts("""
    env, episodes = gym.make("FrozenLake-v1"), 100
    for gamma in (0.5, 0.9):
        Q = np.zeros((16, 4))
        episodes = 2000
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                a = Q[s].argmax() if random.random() > 0.2 else env.action_space.sample()
                s2, r, done, _ = env.step(a)
                Q[s, a] += 0.1 * (r + gamma * Q[s2].max() * (not done) - Q[s, a])
                s = s2
    """) == {"__main__": ("pass",)}
