"""Chapter 12."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import oracles
from tdcheck import strategies as rl
from tdcheck.reference import linear, rules, td, traces
from tdcheck.reference.episodes import Step

KINDS = st.sampled_from(["accumulating", "replacing", "dutch"])
FEATURES = rl.value_tables(3, 2, min_value=-1, max_value=1)
SETTINGS = st.fixed_dictionaries(
    {
        "lam": rl.epsilons(),
        "gamma": rl.gammas(max_value=1),
        "alpha": rl.alphas(max_value=0.5),
        "initial": rl.value_tables(2),
    }
)


@given(mdp=rl.mdps(), seed=rl.seeds(), trace=KINDS, cap=st.none() | st.integers(1, 5))
def test_lambda_0_is_the_one_step_method(learn, mdp, seed, trace, cap):
    shared = {"lam": 0, "trace": trace, "max_steps": cap}
    for traced, plain in (
        (traces.td_lambda, td.td0),
        (traces.true_online_td_lambda, td.td0),
        (traces.sarsa_lambda, td.sarsa),
        (traces.true_online_sarsa_lambda, td.sarsa),
        (traces.watkins_q_lambda, td.q_learning),
    ):
        # Rounding must not settle a tie, so the values start apart.
        shape = mdp.available.shape[: 1 + (plain is not td.td0)]
        shared["initial"] = np.random.default_rng(seed).normal(size=shape)
        w, table = (learn(f, mdp.as_env(), seed, **shared) for f in (traced, plain))
        assert_allclose(w, table.ravel(), atol=1e-9)


@given(batch=rl.batches(3), x=FEATURES, shared=SETTINGS)
def test_lambda_1_is_monte_carlo(learn, playback, batch, x, shared):
    """At the end of each episode, for the λ-return and for true online TD(λ)."""
    shared = shared | {"lam": 1, "features": x, "episodes": len(batch)}
    whole = learn(linear.gradient_mc, playback(batch, 3), **shared)
    for learner in traces.lambda_return, traces.true_online_td_lambda:
        assert_allclose(learn(learner, playback(batch, 3), **shared), whole, atol=1e-9)


@given(episode=rl.episodes(3, allow_truncated=True), x=FEATURES, shared=SETTINGS)
def test_the_forward_and_backward_views_agree_offline(learn, playback, episode, x, shared):
    """With w held still, Σ δₜzₜ = Σ (Gₜ^λ − v̂ₜ)·xₜ. Both learners approach that as α → 0."""
    w, gamma, lam = shared["initial"], shared["gamma"], shared["lam"]
    v, states = x @ w, [step.state for step in episode]
    forward = (oracles.lambda_returns(episode, v, gamma, lam) - v[states]) @ x[states]
    z, backward = np.zeros(2), np.zeros(2)
    for state, _, reward, after, ends in episode:
        z = rules.accumulating_trace(z, x[state], gamma * lam)
        delta = rules.td_error(reward, gamma, 0 if ends else v[after], v[state])
        backward += rules.trace_step(z, delta, 1)
    assert_allclose(backward, forward, atol=1e-9)
    for learner in traces.lambda_return, traces.td_lambda:
        given = shared | {"features": x, "episodes": 1, "alpha": 1e-8}
        moved = learn(learner, playback([episode], 3), **given) - w
        assert_allclose(moved / 1e-8, forward, atol=1e-4)


@given(batch=rl.batches(3, allow_truncated=True, max_episodes=3), x=FEATURES, shared=SETTINGS)
def test_true_online_td_is_the_online_lambda_return_algorithm(learn, playback, batch, x, shared):
    learner, env = traces.true_online_td_lambda, playback(batch, 3)
    w = learn(learner, env, features=x, episodes=len(batch), **shared)
    assert_allclose(w, oracles.online_lambda_return(batch, x, **shared), atol=1e-9)


@given(mdp=rl.mdps(max_states=2, min_termination=0.3), shared=SETTINGS, data=st.data())
def test_sarsa_with_traces_is_td_on_the_pairs(learn, recorder, playback, mdp, shared, data):
    """So true online SARSA(λ) is the online λ-return algorithm too."""
    x = data.draw(rl.value_tables(*mdp.available.shape, 2, min_value=-1, max_value=1))
    flat, trace = x.reshape(-1, 2), data.draw(KINDS)

    def over_pairs(learner):
        env = recorder(mdp.as_env())
        w = learn(learner, env, features=x, episodes=3, trace=trace, **shared)
        batch = []
        for steps in env.episodes:
            pairs = [step.state * mdp.n_actions + step.action for step in steps]
            moves = zip(steps, itertools.pairwise([*pairs, 0]), strict=True)
            batch.append([Step(s, 0, step.reward, t, step.terminated) for step, (s, t) in moves])
        return w, batch

    w, batch = over_pairs(traces.true_online_sarsa_lambda)
    assert_allclose(w, oracles.online_lambda_return(batch, flat, **shared), atol=1e-9)
    w, batch = over_pairs(traces.sarsa_lambda)
    given = {"features": flat, "episodes": 3, "trace": trace, **shared}
    assert_allclose(w, learn(traces.td_lambda, playback(batch, len(flat)), **given), atol=1e-9)


@given(mdp=rl.mdps(min_actions=2), seed=rl.seeds(), lam=rl.epsilons(), gamma=rl.gammas())
def test_watkins_lambda_return_ends_at_the_first_action_that_explores(
    learn, recorder, mdp, seed, lam, gamma
):
    """As α → 0, so that the greedy actions stay the same."""
    env, q = recorder(mdp.as_env()), np.random.default_rng(seed).normal(size=mdp.available.shape)
    shared = {"alpha": 1e-8, "gamma": gamma, "lam": lam, "epsilon": 0.6, "initial": q}
    w = learn(traces.watkins_q_lambda, env, seed, episodes=3, **shared)
    forward = np.zeros_like(q)
    for steps in env.episodes:
        cuts = [t for t, step in enumerate(steps) if t and step.action != q[step.state].argmax()]
        for first, end in itertools.pairwise([0, *cuts, len(steps)]):
            returns = oracles.lambda_returns(steps[first:end], q.max(axis=1), gamma, lam)
            for step, g in zip(steps[first:end], returns, strict=True):
                forward[step[:2]] += g - q[step[:2]]
    assert_allclose((w - q.ravel()) / 1e-8, forward.ravel(), atol=1e-4)


@given(visits=st.integers(1, 9), lam=rl.epsilons(), alpha=rl.alphas())
def test_each_trace_has_its_height_after_repeated_visits(learn, playback, visits, lam, alpha):
    """A geometric sum in λ, 1, and a geometric sum in λ·(1 − α). Only the last step has a δ."""
    episode = [Step(0, 0, float(t == visits - 1), 0, t == visits - 1) for t in range(visits)]
    for trace, ratio in ("accumulating", lam), ("replacing", 0), ("dutch", lam * (1 - alpha)):
        shared = {"episodes": 1, "lam": lam, "alpha": alpha, "gamma": 1, "trace": trace}
        w = learn(traces.td_lambda, playback([episode], 1), **shared)
        assert_allclose(w, alpha * sum(ratio**k for k in range(visits)))
