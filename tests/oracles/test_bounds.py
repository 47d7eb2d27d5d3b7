"""The error bound against brute force in rational arithmetic, over dtypes and magnitudes."""

from fractions import Fraction
from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

from tdcheck.oracles import (
    MDP,
    DivergenceError,
    PrecisionError,
    evaluate,
    sample_means,
    solve,
    solve_soft,
    tasks,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STATES, ACTIONS = 3, 2
# Undiscounted values are taken at this γ. No finite one can reach INFINITE, and any other does.
NEARLY_1, INFINITE = 1 - Fraction(1, 2**3600), 2**1800
TILT = Fraction(1, 10**12)
MORE_EXAMPLES = settings(max_examples=2 * settings().max_examples)


def exactly(number):
    return Fraction(*number.as_integer_ratio())


def rational(table, tilt=0):
    """The table in fractions, with chances that sum to 1 and rewards raised by the share `tilt`."""

    def row(outcomes):
        total = sum(exactly(chance) for chance, *_ in outcomes)
        return [
            (exactly(chance) / total, there, exactly(reward) + tilt * abs(exactly(reward)), ends)
            for chance, there, reward, ends in outcomes
        ]

    return [[row(outcomes) for outcomes in actions] for actions in table]


def policy_values(table, actions, gamma, epsilon):
    rows = [[Fraction(s == column) for column in range(STATES + 1)] for s in range(STATES)]
    for s, a in product(range(STATES), range(ACTIONS)):
        share = (1 - epsilon) * (a == actions[s]) + Fraction(epsilon, ACTIONS)
        for chance, there, reward, ends in table[s][a]:
            rows[s][-1] += share * chance * reward
            rows[s][there] -= share * chance * gamma * (not ends)
    for s in range(STATES):
        pivot = [x / rows[s][s] for x in rows[s]]
        rows = [[x - row[s] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows[s] = pivot
    return [row[-1] for row in rows]


def optimum(table, gamma, epsilon):
    policies = product(range(ACTIONS), repeat=STATES)
    values = [policy_values(table, policy, gamma, epsilon) for policy in policies]
    return [max(column) for column in zip(*values, strict=True)]


def look_ahead(table, v, gamma):
    return [
        [sum(p * (r + gamma * v[there] * (not ends)) for p, there, r, ends in row) for row in rows]
        for rows in table
    ]


def distance(values, exact):
    pairs = zip(np.ravel(values), np.ravel(exact), strict=True)
    return max(abs(Fraction(value) - truth) for value, truth in pairs)


def assert_within_bound(found, table, v, gamma):
    errors = distance(found.v, v), distance(found.q, look_ahead(table, v, gamma))
    assert max(*errors, distance(found.start_value, v[0])) <= found.error_bound


def typed(*values):
    """Each value as any kind of number that keeps it finite."""
    kinds = st.sampled_from([float, np.float32, np.float16, np.longdouble, Fraction])

    def convert(kind, value):
        with np.errstate(all="ignore"):
            return kind(value) if abs(kind(value)) < np.inf else value

    return st.builds(convert, kinds, st.sampled_from(values))


@st.composite
def tables(draw, extreme):
    """Sparse enough that loops without an exit, and loops without reward, are common."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    scales = st.sampled_from([1, 1e-300, 1e-18, 1e-5, 1e9, 1e300, *[1e-320, 1e307] * extreme])
    sizes = draw(st.lists(scales, min_size=1, max_size=1 + extreme))
    rewards = [0.0, *(draw(typed(size * x)) for size in sizes for x in (1, -1, -(2**0.5)))]
    rare = draw(st.sampled_from([1e-7, 1e-12, 1e-16, 1e-20, 1e-100])) if extreme else 0.25
    rows = [(1.0,), (0.5, 0.5), (rare, 1 - rare), (np.float32(0.1), np.float32(0.9))]

    def row():
        chances = rows[rng.integers(len(rows))]
        paid = rng.integers(len(rewards), size=len(chances)) * (rng.random() < 0.7)
        return [
            (chance, rng.integers(STATES), rewards[k], rng.random() < 0.2)
            for chance, k in zip(chances, paid, strict=True)
        ]

    return [[row() for _ in range(ACTIONS)] for _ in range(STATES)]


def is_fair_only_to_rounding(row):
    mean, size = sum(p * r for p, _, r, _ in row), sum(p * abs(r) for p, _, r, _ in row)
    return size > 0 and 0 < abs(mean) < size * Fraction(1e-14) + Fraction(1e-322)


@pytest.mark.parametrize("extreme", [False, True])
@MORE_EXAMPLES
@given(data=st.data(), gamma=typed(0.9, 0, 0.999, 1e-300), epsilon=typed(0.1, 0, 1, 1e-20))
def test_the_bound_holds_with_a_discount(extreme, data, gamma, epsilon):
    """Only an extreme model may be refused, and any other gets ten digits."""
    table = data.draw(tables(extreme))
    if extreme and data.draw(st.booleans()):
        gamma = 1 - data.draw(st.sampled_from([1e-6, 1e-12, 1e-15, 2**-53]))
    mdp, model, discount = MDP.from_table(table), rational(table), exactly(gamma)
    try:
        best, plain = solve_soft(mdp, gamma, epsilon), solve(mdp, gamma)
        followed = evaluate(mdp, plain.policy, gamma)
    except PrecisionError as error:
        event(str(error))
        assert extreme
        return
    assert_within_bound(best, model, optimum(model, discount, exactly(epsilon)), discount)
    assert_within_bound(plain, model, optimum(model, discount, 0), discount)
    assert_within_bound(followed, model, policy_values(model, plain.policy, discount, 0), discount)
    assert extreme or best.error_bound <= 1e-10 * (abs(best.q).max() + mdp.largest_reward) + 1e-300


@pytest.mark.parametrize("extreme", [False, True])
@given(data=st.data(), epsilon=st.just(0) | typed(0.1, 1))
def test_undiscounted_values_are_within_the_bound_or_truly_infinite(extreme, data, epsilon):
    table = data.draw(tables(extreme))
    mdp, model = MDP.from_table(table), rational(table)
    assume(not any(is_fair_only_to_rounding(row) for rows in model for row in rows))
    try:
        best = solve_soft(mdp, 1, epsilon)
    except PrecisionError as error:
        event(str(error))
        assert extreme
    except DivergenceError:  # tilted, a loop whose rewards cancel is one that pays
        event("diverges")
        limits = (optimum(rational(table, t), NEARLY_1, exactly(epsilon)) for t in (0, TILT))
        assert any(abs(value) > INFINITE for limit in limits for value in limit)
    else:
        assert_within_bound(best, model, optimum(model, NEARLY_1, exactly(epsilon)), 1)


@given(data=st.data(), gamma=typed(0.9, 1), horizon=st.integers(1, 6).map(np.int8))
def test_the_bound_holds_with_a_horizon(data, gamma, horizon):
    table = data.draw(tables(extreme=False))
    model, v = rational(table), [0] * STATES
    for _ in range(horizon):
        q = look_ahead(model, v, exactly(gamma))
        v = [max(row) for row in q]
    found = solve(MDP.from_table(table), gamma, horizon=horizon)
    assert max(distance(found.v, v), distance(found.q, q)) <= found.error_bound


def test_narrow_floats_give_what_their_doubles_give():
    tenth, mdp = np.float32(0.1), tasks.cliff().mdp
    assert np.array_equal(solve_soft(mdp, tenth, tenth).q, solve_soft(mdp, *[float(tenth)] * 2).q)
    episode = [(0, 0, 0.1, 1, False), (1, 0, 0.1, 0, True)]
    assert sample_means([episode], 2, tenth)[0] == 0.1 + float(tenth) * 0.1


def lake(size, frozen, step_reward):
    options = {"desc": generate_random_map(size, frozen, 0), "reward_schedule": (1, 0, step_reward)}
    return MDP.from_env(gymnasium.make("FrozenLake-v1", **options))


@pytest.mark.parametrize("cost", [1e-18, 1e-300, 5e-324])
def test_a_loop_of_tiny_cost_is_neither_divergent_nor_free(cost):
    leave_or_stay = [[[(1, 0, -1, True)], [(1, 0, -cost, False)]]]
    assert solve(MDP.from_table(leave_or_stay), 1).start_value == -1
    found = solve(lake(8, 0.9, -max(cost, 1e-300)), 1)
    assert abs(found.start_value - 1) <= found.error_bound + 1e-14 < 1e-12


def test_a_lake_on_which_one_can_drift_for_ages_has_a_small_bound():
    assert solve(lake(45, 0.9, 0), 1).error_bound < 1e-10


def test_an_exit_too_rare_for_doubles_is_passed_over_or_named():
    ring = [[[(1e-20, 0, 0, True), (1, 1 - s, -1, False)]] for s in range(2)]
    with pytest.raises(PrecisionError, match="smaller γ or a horizon"):
        solve(MDP.from_table(ring), 1)
    with_door = [[*actions, [(1, 0, -50, True)]] for actions in ring]
    assert solve(MDP.from_table(with_door), 1).start_value == -50


@pytest.mark.parametrize("options", [{"gamma": 0.9}, {"gamma": 1, "horizon": 3}])
def test_overflow_is_named(options):
    with pytest.raises(PrecisionError, match="overflow"):
        solve(MDP.from_table([[[(1, 0, 1e308, False)]]]), **options)
