import numpy as np


def fit(
    env,
    total_timesteps: int,
    lr: float = 0.1,
    discount: float = 0.99,
    epsilon_start: float = 1.0,
    min_epsilon: float = 0.05,
) -> np.ndarray:
    rng = np.random.default_rng()
    q = np.zeros([env.observation_space.n, env.action_space.n], dtype=np.float32)
    obs, _ = env.reset()
    for t in range(total_timesteps):
        eps = max(min_epsilon, epsilon_start * (1 - t / total_timesteps))
        act = rng.integers(0, q.shape[1]) if rng.uniform() < eps else q[obs].argmax()
        next_obs, rew, term, trunc, _ = env.step(act)
        td = rew + discount * (1 - term) * q[next_obs].max() - q[obs, act]
        q[obs, act] += lr * td
        obs = next_obs
        if term or trunc:
            obs, _ = env.reset()
    return q
