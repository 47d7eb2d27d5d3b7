"""Rollouts from Hypothesis."""

from __future__ import annotations

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from tdcheck.targets.rollouts import GOES_ON, Numbers, Rollout, Scope, assemble


def rollouts(
    *,
    min_steps: int = 1,
    max_steps: int = 10,
    min_envs: int = 1,
    max_envs: int = 3,
    min_gamma: float = 0.0,
    scope: Scope | None = None,
) -> st.SearchStrategy[Rollout]:
    """Several envs and episodes, with terminations, time limits and an unfinished last episode."""
    if not (1 <= min_steps <= max_steps and 1 <= min_envs <= max_envs and 0 <= min_gamma <= 1):
        raise InvalidArgument("need 1 ≤ min_steps ≤ max_steps, the same of envs, and 0 ≤ γ ≤ 1")
    within = scope or Scope()

    @st.composite
    def drawn(draw: st.DrawFn) -> Rollout:
        steps, envs = draw(st.integers(min_steps, max_steps)), draw(st.integers(min_envs, max_envs))

        def quarters(rows: int, most: int) -> Numbers:
            size = rows * envs
            counts = draw(st.lists(st.integers(-4 * most, 4 * most), min_size=size, max_size=size))
            return np.array(counts, np.float64).reshape(rows, envs) / 4

        codes = st.lists(st.sampled_from(GOES_ON + within.endings), min_size=steps, max_size=steps)
        return assemble(
            [within.narrowed("".join(draw(codes))) for _ in range(envs)],
            quarters(steps, 1),
            quarters(steps + 1, 4),
            quarters(steps, 4),
            np.random.default_rng(draw(st.integers(0, 2**16))),
            gamma=draw(st.sampled_from([g for g in (0.9, 1.0, 0.99, 0.5, 0.0) if g >= min_gamma])),
            lam=draw(st.sampled_from((0.5, 0.0, 1.0, 0.95))),
            n=draw(st.integers(1, steps + 1)),
        )

    return drawn()


def sample(scope: Scope, seed: int, count: int = 12) -> list[Rollout]:
    """The same ones for the same seed, whatever profile the user's own tests have loaded."""
    found: list[Rollout] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        verbosity=hypothesis.Verbosity.quiet,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(rollouts(min_steps=2, min_gamma=0.5, scope=scope))
    def keep(rollout: Rollout) -> None:
        found.append(rollout)

    keep()
    return found
