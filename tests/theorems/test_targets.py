"""Returns and targets over rollouts: the recursions are the sums, and the sums agree."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from tdcheck.oracles import targets as oracle
from tdcheck.reference import targets as reference
from tdcheck.targets.strategies import rollouts

NAMES = [
    n for n, f in vars(reference).items() if getattr(f, "__module__", "") == reference.__name__
]
NAMES = [name for name in NAMES if not name.startswith("_")]
one_env = rollouts(max_envs=1)
pytestmark = pytest.mark.filterwarnings("error")


def on(function, x, **changes):
    """Calls it with the arguments that it names, from the rollout's first env."""
    arrays = {"next_q": x.reached.q, "next_online_q": x.reached.online_q}
    for name in (
        "rewards",
        "values",
        "next_values",
        "terminated",
        "truncated",
        "taken_q",
        "ratios",
    ):
        arrays[name] = getattr(x, name)
    offered = {name: array[:, 0] for name, array in arrays.items()}
    offered |= {"gamma": x.gamma, "lam": x.lam, "n": x.n} | changes
    taken = inspect.signature(function).parameters
    return np.array(function(**{name: offered[name] for name in taken if name in offered}))


def assert_same(left, right):
    assert_allclose(left, right, atol=1e-10)


@settings(max_examples=2 * settings().max_examples)
@given(one_env)
def test_each_recursion_is_its_definition(x):
    assert len(NAMES) == 9
    for name in NAMES:
        assert_same(
            on(getattr(reference, name), x, rho_max=1.5), on(getattr(oracle, name), x, rho_max=1.5)
        )


@given(one_env)
def test_gae_is_the_lambda_return_minus_v(x):
    assert_same(on(reference.gae, x), on(oracle.lambda_returns, x) - x.values[:, 0])


@given(one_env)
def test_at_lambda_1_gae_is_the_monte_carlo_error(x):
    """Equation 6.6: G − V = Σ γᵏ·δₖ."""
    assert_same(on(oracle.gae, x, lam=1), on(reference.discounted_returns, x) - x.values[:, 0])


@given(one_env)
def test_lambda_0_and_n_1_are_the_td_target(x):
    for longer in (on(reference.lambda_returns, x, lam=0), on(reference.n_step_returns, x, n=1)):
        assert_same(longer, on(oracle.td_targets, x))


@given(one_env)
def test_on_policy_v_trace_is_the_lambda_return(x):
    targets, _ = on(reference.v_trace, x, ratios=np.ones(len(x.rewards)))
    assert_same(targets, on(oracle.lambda_returns, x))


@given(one_env)
def test_on_policy_retrace_with_one_action_is_the_lambda_return(x):
    ones = np.ones(len(x.rewards))
    targets = on(reference.retrace, x, ratios=ones, taken_q=x.values[:, 0])
    assert_same(targets, on(oracle.lambda_returns, x))


@given(one_env)
def test_double_dqn_is_at_most_dqn_and_equals_it_with_one_network(x):
    single = on(oracle.dqn_targets, x)
    assert (on(reference.double_dqn_targets, x) <= single + 1e-12).all()
    assert_same(on(reference.double_dqn_targets, x, next_online_q=x.reached.q[:, 0]), single)


@given(one_env)
def test_a_time_limit_is_a_termination_with_the_bootstrap_in_its_reward(x):
    folded = x.rewards + x.gamma * x.next_values * (x.truncated & ~x.terminated)
    as_terminal = on(reference.gae, x, rewards=folded[:, 0], terminated=x.dones[:, 0])
    assert_same(as_terminal, on(oracle.gae, x))


def test_a_rollout_worked_by_hand():
    rewards, values, ahead = [1, 2, 4], [8, 6, 2], [6, 10, 12]
    flags = [False, False, False], [False, True, False]
    assert_same(oracle.discounted_returns(rewards, ahead, *flags, 0.5), [4.5, 7, 10])
    assert_same(oracle.gae(rewards, values, ahead, *flags, 0.5, 0.5), [-3.75, 1, 8])
