"""Loading builds the constants and never trains; a script runs as it is told to."""

import ast

import gymnasium
import pytest

from tdcheck.load import MissingImport, making_envs, real_env

SCRIPT = """
    import argparse, gym, numpy as np
    from gym import make
    parser = argparse.ArgumentParser()
    parser.add_argument("--gamma", type=float, default=0.9)
    args = parser.parse_args()
    gamma = args.gamma
    alpha, epsilon = 0.1, 1.0
    episodes = 10**7
    env = make("FrozenLake-v0", render_mode="human").env
    n = env.action_space.n
    def table(rows): return np.zeros((rows, n))
    Q = table(env.observation_space.n)
    def rate(a=alpha): return a
    class Agent:
        discount = gamma
        def __init__(self): super(Agent, self).__init__()
        def play(self): return env.reset(), env.step(0)
    played = Agent().play()
    undefined()
    for episode in range(episodes):
        env.reset()
        env.step(0)
        Q[0, 0] += alpha
        epsilon *= 0.5
    epsilon = epsilon / 2
    """


class Recorder(gymnasium.Wrapper):
    steps = 0
    fault = None

    def step(self, action):
        self.steps += 1
        if self.fault:
            raise self.fault
        return super().step(action)


def bare(env):
    return gymnasium.Wrapper(Recorder(env))


def test_constants_are_built_and_training_is_not_run(loaded):
    source = loaded(SCRIPT)
    assert source.namespace["Q"].shape == (16, 4)
    assert not source.namespace["Q"].any()
    assert "running the env" in source.broken["played"].message
    assert source.definitions == ["table", "rate", "Agent"]


def test_each_statement_stands_alone(loaded):
    source = loaded("""
        from dataclasses import dataclass
        bad = 1 / 0
        asked = int(input())
        def forever():
            while True: pass
        endless = forever()
        table = {}
        for s in range(3):
            table[s] = 0
        def learn(): return 1
        if __name__ == "__main__":
            @dataclass
            class Config:
                gamma: "float" = 0.5
            def learn(x: Undefined = 2): return x
            learn = learn()
        """)
    assert set(source.broken) == {"bad", "asked", "endless"}
    assert source.namespace["table"] == {0: 0, 1: 0, 2: 0}
    assert source.namespace["Config"]().gamma == 0.5
    assert source.namespace["learn"]() == 2


def run(source, **settings):
    """Run a script with its last loop as the training, and without `played`."""
    training = [node for node in source.tree.body if isinstance(node, ast.For)][-1]
    omitted = [node for node in source.tree.body if ast.unparse(node).startswith("played")]
    namespace = {}
    with making_envs(bare):
        source.script_runner(training)(omitted, settings.get, namespace)
    return namespace


def test_a_script_runs_with_its_constants_adjusted_but_not_its_updates(loaded):
    namespace = run(loaded(SCRIPT), episodes=3, alpha=2.0, epsilon=16.0)
    assert (namespace["Q"][0, 0], namespace["epsilon"], namespace["env"].steps) == (6, 1, 3)


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_what_goes_wrong_in_training_propagates(loaded, monkeypatch, fault):
    source = loaded(SCRIPT)
    monkeypatch.setattr(Recorder, "fault", fault)
    with pytest.raises(fault):
        run(source)


@pytest.mark.parametrize(
    ("set_up", "error"),
    [("import maze; env = maze.Maze()", MissingImport), ("env = 1 + ''", TypeError)],
)
def test_a_script_that_cannot_train_gives_the_first_cause(loaded, set_up, error):
    with pytest.raises(error):
        run(loaded(f"{set_up}\nfor _ in range(3):\n    env.step(0)"))


def test_load_time_envs_put_up_with_old_habits(loaded):
    source = loaded("""
        import gym
        from gym.envs.registration import register
        from gym.envs.toy_text import discrete
        from gym.wrappers.time_limit import TimeLimit
        register(id="Firm-v0", entry_point="gym.envs.toy_text:FrozenLakeEnv",
                 kwargs={"is_slippery": False})
        env = gym.wrappers.Monitor(gym.make("Firm-v0"), "videos")
        facts = env.nS, env.env.nA, env.P[0][2], env.seed(1), bool(env.render(mode="human"))
        class Chain(discrete.DiscreteEnv):
            def __init__(self): super().__init__(2, 1, {0: {0: [(1.0, 1, 5, True)]}}, [1, 0])
        chain = Chain()
        """)
    assert source.namespace["facts"] == (16, 4, [(1.0, 1, 0, False)], [1], False)
    assert real_env(source.namespace["env"]).spec.id == "Firm-v0"
    assert real_env(source.namespace["facts"]) is None
    assert source.namespace["chain"].step(0)[:3] == (1, 5, True)
    assert "Firm-v0" not in gymnasium.registry


def test_the_hook_sees_every_way_of_making_an_env(loaded):
    source = loaded("""
        import gym
        from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv
        def made():
            return gym.make("Taxi-v2"), FrozenLakeEnv(), gym.envs.toy_text.CliffWalkingEnv()
        """)
    original = gymnasium.make
    with making_envs(lambda env: env.observation_space.n):
        assert source.namespace["made"]() == (500, 16, 48)
    assert gymnasium.make is original
