"""Loading builds the constants and never trains; rebuilding and running honour overrides."""

import gymnasium
import pytest

from tdcheck.loading import MissingImport, making_envs, real_env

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
    assert source.script_constants() == {
        "gamma": 0.9,
        "alpha": 0.1,
        "epsilon": 1.0,
        "episodes": 10**7,
    }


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


def test_rebuilding_refreshes_all_that_derives_from_the_env_and_overrides(loaded):
    source = loaded(SCRIPT)
    rate, agent = source.namespace["rate"], source.namespace["Agent"]
    with making_envs(lambda env: bare(gymnasium.make("CliffWalking-v0"))):
        source.rebuild({"alpha": 0.7, "gamma": 0.3})
    assert source.namespace["Q"].shape == (48, 4)
    assert source.namespace["env"].steps == 0
    assert (rate(), agent().discount) == (0.7, 0.3)
    source.rebuild({})
    assert (rate(), source.namespace["Q"].shape) == (0.1, (16, 4))


def test_a_script_runs_with_its_constants_overridden_but_not_its_updates(loaded):
    source, namespace = loaded(SCRIPT), {}
    with making_envs(bare):
        source.run_script({"episodes": 3, "alpha": 2.0, "epsilon": 16.0}, namespace)
    assert (namespace["Q"][0, 0], namespace["epsilon"], namespace["env"].steps) == (6, 1, 4)
    assert ["undefined" in error.message for error in source.skipped] == [True]


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_what_goes_wrong_in_training_propagates(loaded, monkeypatch, fault):
    source = loaded(SCRIPT)
    monkeypatch.setattr(Recorder, "fault", fault)
    with making_envs(bare), pytest.raises(fault):
        source.run_script({}, {})


def test_a_script_that_cannot_train_names_its_missing_import(loaded):
    source = loaded("import maze\nenv = maze.Maze()\nfor _ in range(3):\n    env.step(0)")
    with pytest.raises(MissingImport, match="maze"):
        source.run_script({}, {})


def test_load_time_envs_put_up_with_old_habits(loaded):
    source = loaded("""
        import gym
        from gym.envs.registration import register
        from gym.envs.toy_text import discrete
        from gym.wrappers.time_limit import TimeLimit
        register(id="Firm-v0", entry_point="gym.envs.toy_text:FrozenLakeEnv",
                 kwargs={"is_slippery": False})
        env = gym.wrappers.Monitor(gym.make("Firm-v0"), "videos")
        facts = env.nS, env.env.nA, env.P[0][2], env.seed(1), env.render(mode="human")
        class Chain(discrete.DiscreteEnv):
            def __init__(self): super().__init__(2, 1, {0: {0: [(1.0, 1, 5, True)]}}, [1, 0])
        chain = Chain()
        """)
    assert source.namespace["facts"] == (16, 4, [(1.0, 1, 0, False)], [1], None)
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
