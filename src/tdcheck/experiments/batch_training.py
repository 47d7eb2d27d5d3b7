"""The batch methods as learners: after each new episode, settle on all so far (figure 6.2)."""

from numpy.random import Generator

from tdcheck.reference.batch import leaps, sweep_until_settled
from tdcheck.reference.envs import Tabular
from tdcheck.reference.episodes import play
from tdcheck.reference.schedules import Table


def batch_training(
    env: Tabular,
    policy: Table,
    *,
    episodes: int,
    gamma: float,
    rng: Generator,
    monte_carlo: bool,
    threshold: float = 1e-6,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    v = env.state_table(initial)
    batch = []
    for _ in range(episodes):
        steps = play(env, policy, rng)
        for step in leaps(steps, gamma, False) if monte_carlo else steps:
            batch.append(step)
        sweep_until_settled(v, batch, gamma, None, threshold)
    return v
