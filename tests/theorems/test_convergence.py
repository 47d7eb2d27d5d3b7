"""Every learner of chapters 5 to 7 that can be compiled converges to its own fixed point.

Conditions: every entry is visited again and again, step sizes meet the Robbins-Monro conditions,
and γ < 1. For MC control and n-step control this is an observation, not a proved theorem.

The claim tested is that a run ends within the tolerance with probability at least 0.99. A test
fails when 4 runs miss before 4 hit, so its false-alarm rate is at most 3.5e-7 for each MDP.
"""

import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings

from tdcheck import strategies as rl
from tdcheck.experiments import run
from tdcheck.experiments.learners import METHODS
from tdcheck.oracles import MDP, evaluate, solve, solve_soft
from tdcheck.reference import batch, monte_carlo, n_step, off_policy, td
from tdcheck.reference.schedules import Decay

GAMMA, EPSILON, N = 0.8, 0.6, 3
BEHAVIOUR, TARGET = [0.25, 0.25, 0.25, 0.25], [0.4, 0.3, 0.2, 0.1]
BATCH = batch.batch_td, batch.batch_mc


def mdps(min_termination):
    return rl.mdps(
        max_states=3,
        min_actions=4,
        max_actions=4,
        min_termination=min_termination,
        max_termination=min_termination + 0.2,
        rewards=rl.rewards(min_value=-1, max_value=1),
    )


def loop(termination, rewards):
    row = [[(1 - termination, 0, r, False), (termination, 0, r, True)] for r in rewards]
    return MDP.from_table([row])


# Exploring is costly here, which sets the fixed points well apart.
RISKY = loop(0.4, [0.5, -1.5, -1.5, -1.5])
FEW_EXAMPLES = settings(max_examples=max(1, settings().max_examples // 10))


def uncorrected_fixed_point(mdp):
    """Of n-step Q: n − 1 backups under its ε-greedy behaviour, on top of one greedy backup."""

    def backup(v):
        gains = mdp.probabilities * (mdp.rewards + GAMMA * ~mdp.terminated * v[mdp.next_states])
        return np.add.reduceat(gains, mdp.offsets[:-1]).reshape(mdp.n_states, -1)

    q = np.zeros((mdp.n_states, mdp.n_actions))
    for _ in range(40):
        acting = (1 - EPSILON) * np.eye(mdp.n_actions)[q.argmax(axis=1)] + EPSILON / mdp.n_actions
        q = backup(q.max(axis=1))
        for _ in range(N - 1):
            q = backup((acting * q).sum(axis=1))
    return q


def predicted(mdp, policy=TARGET):
    return evaluate(mdp, np.tile(policy, (mdp.n_states, 1)), GAMMA)


FIXED_POINTS = {
    learner: fixed_point
    for fixed_point, *learners in [
        (lambda mdp: predicted(mdp).v, td.td0, n_step.n_step_td, *BATCH),
        (lambda mdp: predicted(mdp).v, monte_carlo.mc_v, monte_carlo.online_mc_v),
        (lambda mdp: predicted(mdp).q, monte_carlo.mc_q, monte_carlo.online_mc_q),
        (lambda mdp: predicted(mdp).v, off_policy.off_policy_mc_v),
        (lambda mdp: predicted(mdp).q, off_policy.off_policy_mc_q),
        (lambda mdp: solve_soft(mdp, GAMMA, EPSILON).q, td.sarsa, td.expected_sarsa),
        (
            lambda mdp: solve_soft(mdp, GAMMA, EPSILON).q,
            n_step.n_step_sarsa,
            n_step.n_step_expected_sarsa,
            monte_carlo.mc_control,
        ),
        (lambda mdp: solve(mdp, GAMMA).q, td.q_learning, td.double_q),
        (lambda mdp: solve(mdp, GAMMA).q, off_policy.off_policy_mc_control),
        (uncorrected_fixed_point, n_step.n_step_q),
    ]
    for learner in learners
}
FINITE_VARIANCE = [f for f in FIXED_POINTS if f is not off_policy.off_policy_mc_control]


@pytest.fixture(scope="module")
def distances(arguments_for):
    """The largest error of one run after another, as a share of the tolerance."""

    def measure(learner, mdp, expected, **faults):
        episodes, tolerance = (250, 0.4) if learner in BATCH else (20_000, 0.15)
        target, behaviour = (np.tile(row, (mdp.n_states, 1)) for row in (TARGET, BEHAVIOUR))
        given = {"policy": target, "target_policy": target, "behaviour_policy": behaviour}
        given |= {"episodes": episodes, "alpha": Decay(scale=2), "n": N}
        # A constant ε, but of the type that the other tests have compiled the learners for.
        given |= {"gamma": GAMMA, "epsilon": Decay(EPSILON, power=0)} | faults
        arguments = arguments_for(METHODS[learner].loop, target.shape, **given)
        for seed in itertools.count():
            table = run(learner, mdp, runs=1, seed=seed, **arguments).table.mean
            yield abs(table - expected).max() / tolerance

    return measure


def converges(distances):
    votes = [0, 0]
    while max(votes) < 4:
        votes[bool(next(distances) <= 1)] += 1
    return votes[True] == 4


@pytest.mark.parametrize("learner", FINITE_VARIANCE)
@FEW_EXAMPLES
@given(mdp=mdps(0.4))
@example(mdp=RISKY)
def test_learner_converges_to_its_fixed_point(distances, learner, mdp):
    assert converges(distances(learner, mdp, FIXED_POINTS[learner](mdp)))


@pytest.mark.parametrize("learner", FINITE_VARIANCE)
def test_a_learner_that_ignores_the_future_does_not(distances, learner):
    assert not converges(distances(learner, RISKY, FIXED_POINTS[learner](RISKY), gamma=0))


@FEW_EXAMPLES
@given(mdp=mdps(0.8))
def test_off_policy_control_converges_to_q_star(distances, mdp):
    """Its ratios grow fourfold a step, so their variance is finite only if episodes are short."""
    assert converges(distances(off_policy.off_policy_mc_control, mdp, solve(mdp, GAMMA).q))


def test_off_policy_control_that_ignores_the_future_does_not(distances):
    mdp = loop(0.8, [1.5, 0, 0, 0])
    learner, best = off_policy.off_policy_mc_control, solve(mdp, GAMMA).q
    assert converges(distances(learner, mdp, best))
    assert not converges(distances(learner, mdp, best, gamma=0))


@pytest.mark.parametrize(
    ("learner", "other"),
    [(n_step.n_step_q, td.q_learning), (td.sarsa, td.q_learning), (td.q_learning, td.sarsa)],
)
def test_fixed_points_differ_while_the_learner_explores(distances, learner, other):
    """In particular, uncorrected n-step Q does not find q*."""
    assert not converges(distances(learner, RISKY, FIXED_POINTS[other](RISKY)))


@pytest.mark.parametrize("learner", [td.sarsa, td.expected_sarsa, n_step.n_step_q])
def test_fading_exploration_leads_to_q_star(distances, learner):
    """Greedy in the limit, with infinite exploration."""
    fading = {"epsilon": Decay(power=0.5, scale=5), "alpha": Decay(power=0.8)}
    assert converges(distances(learner, RISKY, solve(RISKY, GAMMA).q, **fading))
