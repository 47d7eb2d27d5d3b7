"""The rules, averaged exactly over an MDP's outcomes. Contraction needs γ < 1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdcheck import strategies as rl
from tdcheck.oracles import evaluate, solve, solve_soft
from tdcheck.reference import rules


def outcomes(mdp, state, action):
    row = state * mdp.n_actions + action
    columns = mdp.probabilities, mdp.rewards, mdp.next_states, mdp.terminated
    return zip(*(c[mdp.offsets[row] : mdp.offsets[row + 1]] for c in columns), strict=True)


def expected_update(mdp, q, next_values, alpha, gamma):
    updated = np.zeros_like(q)
    for pair in np.ndindex(q.shape):
        for chance, reward, next_state, terminated in outcomes(mdp, *pair):
            target = rules.td_target(reward, gamma, 0 if terminated else next_values[next_state])
            updated[pair] += chance * rules.move_toward(q[pair], target, alpha)
    return updated


def q_learning(mdp, gamma, epsilon, policy):
    return solve(mdp, gamma).q, lambda q: [rules.greedy_value(row) for row in q]


def epsilon_greedy_sarsa(mdp, gamma, epsilon, policy):
    """SARSA and Expected SARSA have the same expected update."""
    fixed_point = solve_soft(mdp, gamma, epsilon).q
    return fixed_point, lambda q: [rules.epsilon_greedy_value(row, epsilon) for row in q]


def prediction(mdp, gamma, epsilon, policy):
    return evaluate(mdp, policy, gamma).q, lambda q: (policy * q).sum(axis=1)


@pytest.mark.parametrize("method", [q_learning, epsilon_greedy_sarsa, prediction])
@given(mdp=rl.mdps(min_termination=0), alpha=rl.alphas(), gamma=rl.gammas(), data=st.data())
def test_expected_update_vanishes_at_the_oracle_and_contracts_elsewhere(
    method, mdp, alpha, gamma, data
):
    """The largest error shrinks at least by the factor 1 − α·(1 − γ)."""
    shape = mdp.n_states, mdp.n_actions
    exact, values = method(mdp, gamma, data.draw(rl.epsilons()), data.draw(rl.policies(*shape)))
    assert_allclose(expected_update(mdp, exact, values(exact), alpha, gamma), exact, atol=1e-9)

    q = data.draw(rl.value_tables(*shape))
    after = abs(expected_update(mdp, q, values(q), alpha, gamma) - exact).max()
    assert after <= (1 - alpha * (1 - gamma)) * abs(q - exact).max() + 1e-9


@given(mdp=rl.mdps(max_actions=2), gamma=rl.gammas(), n=st.integers(1, 3), data=st.data())
def test_n_step_return_reduces_the_worst_error_by_gamma_to_the_n(mdp, gamma, n, data):
    """Equation 7.3, by summing over every path of n steps."""
    policy = data.draw(rl.policies(mdp.n_states, mdp.n_actions))
    exact = evaluate(mdp, policy, gamma).v

    def expected_return(v, state, rewards=()):
        if state is None or len(rewards) == n:
            return rules.n_step_return(rewards, gamma, 0 if state is None else v[state])
        return sum(
            share * chance * expected_return(v, None if ends else after, (*rewards, reward))
            for action, share in enumerate(policy[state])
            for chance, reward, after, ends in outcomes(mdp, state, action)
        )

    for v in exact, data.draw(rl.value_tables(mdp.n_states)):
        worst = max(abs(expected_return(v, s) - exact[s]) for s in range(mdp.n_states))
        assert worst <= gamma**n * abs(v - exact).max() + 1e-9


@given(mdp=rl.mdps(), gamma=rl.gammas(), alpha=rl.alphas(), data=st.data())
def test_td0_vanishes_at_v_pi(mdp, gamma, alpha, data):
    policy = data.draw(rl.policies(mdp.n_states, mdp.n_actions))
    v = evaluate(mdp, policy, gamma).v
    by_action = expected_update(mdp, np.tile(v[:, None], mdp.n_actions), v, alpha, gamma)
    assert_allclose((policy * by_action).sum(axis=1), v, atol=1e-9)
