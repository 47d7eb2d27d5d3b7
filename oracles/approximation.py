"""What linear methods converge to (Sutton & Barto, sections 9.2 to 9.8, 11.2 and 12.2).

`features` is an array [state, feature] for V, or [state, action, feature] for Q. With X the
features, D the on-policy distribution on a diagonal, and P and r the policy's chain,

    A = XᵀD(I − γλP)⁻¹(I − γP)X        b = XᵀD(I − γλP)⁻¹r

and TD(λ)'s expected update is α·(b − Aw). Where several weights fit, the shortest are given.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdcheck.oracles import graphs
from tdcheck.oracles.arrays import Floats, owners_of
from tdcheck.oracles.batch import Episodes, read_steps
from tdcheck.oracles.errors import ModelError, fraction
from tdcheck.oracles.layouts import numbers
from tdcheck.oracles.mdp import MDP
from tdcheck.oracles.solvers import evaluate, policy_matrix

MOST_ENTRIES = 5000  # the matrices are dense


class _Chain(NamedTuple):
    """Over states for V, and over pairs for Q."""

    x: Floats
    moves: Floats  # without what terminates
    rewards: Floats
    shares: Floats


def on_policy_distribution(mdp: MDP, policy: ArrayLike) -> Floats:
    """μ: the long-run share of steps taken from each state, restarting after each ending (9.3)."""
    acting = policy_matrix(mdp, policy)
    moves = _moves(mdp, acting, pairs=False)
    taken = np.repeat(acting.ravel(), np.diff(mdp.offsets)) * mdp.probabilities
    owners = owners_of(mdp.offsets) // mdp.n_actions
    moves += np.outer(np.bincount(owners, taken * mdp.terminated), mdp.start)

    tails, heads = np.nonzero(moves)
    labels = graphs.strong_components(tails, heads, mdp.n_states)
    left = labels[tails][labels[tails] != labels[heads]]
    recurrent = mdp.reachable(acting > 0) & ~np.isin(labels, left)
    if len(set(labels[recurrent])) > 1:
        raise ModelError("the policy can settle in several regions, so it has no one distribution")
    balance = moves[np.ix_(recurrent, recurrent)].T - np.eye(recurrent.sum())
    balance[0] = 1  # one equation is spare, and gives way to the total
    mu = np.zeros(mdp.n_states)
    mu[recurrent] = np.linalg.solve(balance, np.eye(len(balance))[0]).clip(0)
    return mu


def td_system(
    mdp: MDP,
    policy: ArrayLike,
    features: ArrayLike,
    gamma: float,
    *,
    lam: float = 0.0,
    behaviour: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """A and b. With a `behaviour`, D is its distribution, as under importance sampling."""
    gamma, lam = fraction("gamma", gamma), fraction("lam", lam)
    x, moves, rewards, shares = _chain(mdp, policy, features, behaviour)
    carried = np.eye(len(x)) - gamma * lam * moves
    traces = _shortest(carried.T, shares[:, None] * x).T if lam else x.T * shares
    return traces @ (x - gamma * moves @ x), traces @ rewards


def td_fixed_point(
    mdp: MDP,
    policy: ArrayLike,
    features: ArrayLike,
    gamma: float,
    *,
    lam: float = 0.0,
    behaviour: ArrayLike | None = None,
) -> Floats:
    """The w with Aw = b (equation 9.12). Off the policy, TD need not converge to it."""
    a, b = td_system(mdp, policy, features, gamma, lam=lam, behaviour=behaviour)
    return _solution(a, b)


def best_weights(mdp: MDP, policy: ArrayLike, features: ArrayLike, gamma: float) -> Floats:
    """The w of least value error, which gradient Monte Carlo converges to."""
    return _shortest(*_weighted(mdp, policy, features, gamma))


def value_error(
    mdp: MDP, policy: ArrayLike, features: ArrayLike, gamma: float, w: ArrayLike
) -> float:
    """Σ μ(s)·(v_π(s) − wᵀx(s))² (equation 9.1)."""
    x, truth = _weighted(mdp, policy, features, gamma)
    return float(np.sum((x @ numbers("w", w) - truth) ** 2))


def least_squares_td(episodes: Episodes, features: ArrayLike, gamma: float) -> Floats:
    """The w at which the recorded steps' TD(0) updates sum to zero (equation 9.21)."""
    x, gamma = numbers("the features", features), fraction("gamma", gamma)
    steps = [step for episode in episodes for step in read_steps(episode, len(x))]
    if not steps:
        return np.zeros(x.shape[1])
    states, _, rewards, next_states, ended = (list(column) for column in zip(*steps, strict=True))
    later = gamma * x[next_states] * ~np.array(ended)[:, None]
    return _solution(x[states].T @ (x[states] - later), x[states].T @ rewards)


def _weighted(
    mdp: MDP, policy: ArrayLike, features: ArrayLike, gamma: float
) -> tuple[Floats, Floats]:
    """√D·X and √D·v_π."""
    chain, values = _chain(mdp, policy, features), evaluate(mdp, policy, gamma)
    root, truth = np.sqrt(chain.shares), values.q if np.ndim(features) == 3 else values.v
    return root[:, None] * chain.x, root * truth.ravel()


def _chain(
    mdp: MDP, policy: ArrayLike, features: ArrayLike, behaviour: ArrayLike | None = None
) -> _Chain:
    x, target = numbers("the features", features), policy_matrix(mdp, policy)
    if x.shape[:-1] not in (target.shape, target.shape[:1]) or not np.isfinite(x).all():
        raise ValueError(
            f"the features should be finite vectors, in the shape {target.shape[:1]} for V "
            f"or {target.shape} for Q"
        )
    acting = target if behaviour is None else policy_matrix(mdp, behaviour)
    moves, mu = _moves(mdp, target, pairs=x.ndim == 3), on_policy_distribution(mdp, acting)
    if x.ndim == 2:
        return _Chain(x, moves, (target * mdp.expected_rewards).sum(axis=1), mu)
    shares = (mu[:, None] * acting).ravel()
    return _Chain(x.reshape(len(shares), -1), moves, mdp.expected_rewards.ravel(), shares)


def _moves(mdp: MDP, policy: Floats, *, pairs: bool) -> Floats:
    size = policy.size if pairs else len(policy)
    if size > MOST_ENTRIES:
        raise ValueError(f"{size} states or pairs are more than the limit of {MOST_ENTRIES}")
    rows, chances = owners_of(mdp.offsets), mdp.probabilities * ~mdp.terminated
    if not pairs:
        rows, chances = rows // mdp.n_actions, chances * policy.ravel()[rows]
    moves = np.zeros((size, mdp.n_states))
    np.add.at(moves, (rows, mdp.next_states), chances)
    return (moves[:, :, None] * policy).reshape(size, size) if pairs else moves


def _shortest(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(a, b, rcond=None)[0], dtype=np.float64)


def _solution(a: Floats, b: Floats) -> Floats:
    w = _shortest(a, b)
    if abs(a @ w - b).max() > 1e-9 * (abs(a) @ abs(w) + abs(b)).max():
        raise ValueError("no weights make the TD update vanish: use a smaller γ")
    return w
