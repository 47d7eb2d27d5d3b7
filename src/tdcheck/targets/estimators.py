"""The quantities that an output may be, each as a call to an oracle."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from tdcheck.oracles import targets as oracle
from tdcheck.targets import roles
from tdcheck.targets.rollouts import C_MAX, RHO_MAX, Flags, Numbers, Rollout

Bootstrap = Literal["values", "greedy", "double"]


class Operands(NamedTuple):
    """What the arithmetic sees of a rollout, over (step, env). A fault misreads these."""

    rewards: Numbers
    terminated: Flags
    truncated: Flags
    values: Numbers
    next_values: Numbers
    taken_q: Numbers
    ratios: Numbers
    # What is at hand to bootstrap from by mistake.
    left: Numbers
    following: Numbers  # the next row: after an episode's end, the reset state
    next_q: Numbers
    next_online_q: Numbers
    gamma: float
    lam: float
    n: int
    rho_max: float
    c_max: float


def bootstrap_of(given: frozenset[str]) -> Bootstrap:
    if "next_online_q" in given:
        return "double"
    is_greedy = "next_q" in given and given.isdisjoint({"next_policy", "next_values"})
    return "greedy" if is_greedy else "values"


@functools.lru_cache(maxsize=1024)
def view_of(given: frozenset[str]) -> tuple[Bootstrap, bool]:
    """What is bootstrapped from, and whether the code sees the final states."""
    return bootstrap_of(given), bool(given & (roles.FINAL_VALUES - {"folded_rewards"}))


def terms_of(rollout: Rollout, given: frozenset[str]) -> Operands:
    bootstrap, sees_final_states = view_of(given)
    seen, reached = (
        states.values
        if bootstrap == "values"
        else oracle.chosen_values(states.q, states.online_q if bootstrap == "double" else states.q)
        for states in (rollout.seen, rollout.reached)
    )
    if not sees_final_states:
        # A terminal state's value counts for nothing, so let it be the one that the code sees.
        reached = np.where(rollout.terminated, seen[1:], reached)
    return Operands(
        rewards=rollout.rewards,
        terminated=rollout.terminated,
        truncated=rollout.truncated,
        values=rollout.values,
        next_values=reached,
        taken_q=rollout.taken_q,
        ratios=rollout.ratios,
        left=seen[:-1],
        following=seen[1:],
        next_q=rollout.reached.q,
        next_online_q=rollout.reached.online_q,
        gamma=rollout.gamma,
        lam=rollout.lam,
        n=rollout.n,
        rho_max=RHO_MAX,
        c_max=C_MAX,
    )


Compute = Callable[[Operands], Numbers]


def _by_env(function: Callable[..., Any], arguments: str) -> Compute:
    def compute(terms: Operands) -> Numbers:
        envs = terms.rewards.shape[1]
        fields = (getattr(terms, name) for name in arguments.split())
        columns = (f.T.tolist() if isinstance(f, np.ndarray) else [f] * envs for f in fields)
        return np.array([function(*each) for each in zip(*columns, strict=True)]).T

    return compute


_ENDS = "terminated truncated gamma"
_one_step = _by_env(oracle.td_targets, "rewards next_values terminated gamma")
_v_trace = _by_env(oracle.v_trace, f"rewards values next_values ratios {_ENDS} lam rho_max c_max")


def _mixed_advantages(x: Operands) -> Numbers:
    """With λ < 1 the paper leaves open whether v′ is mixed with V′, as in a λ-return."""
    one_step = np.minimum(x.ratios, x.rho_max) * (_one_step(x) - x.values)
    return x.lam * _v_trace(x)[:, 1] + (1 - x.lam) * one_step


class Summation(NamedTuple):
    compute: Compute
    uses: frozenset[str] = frozenset()  # besides γ; "ratios" stands for any off-policy input


_OFF_POLICY = frozenset({"ratios", "lam", "c_max"})
SUMS = {
    "one-step": Summation(_one_step),
    "discounted": Summation(_by_env(oracle.discounted_returns, f"rewards next_values {_ENDS}")),
    "n-step": Summation(
        _by_env(oracle.n_step_returns, f"rewards next_values {_ENDS} n"), frozenset("n")
    ),
    "errors": Summation(
        _by_env(oracle.gae, f"rewards values next_values {_ENDS} lam"), frozenset({"lam"})
    ),
    "mixture": Summation(
        _by_env(oracle.lambda_returns, f"rewards next_values {_ENDS} lam"), frozenset({"lam"})
    ),
    "retrace": Summation(
        _by_env(oracle.retrace, f"rewards taken_q next_values ratios {_ENDS} lam c_max"),
        _OFF_POLICY,
    ),
    "v-trace": Summation(lambda x: _v_trace(x)[:, 0], _OFF_POLICY | {"rho_max"}),
    "v-trace advantages": Summation(lambda x: _v_trace(x)[:, 1], _OFF_POLICY | {"rho_max"}),
    "mixed advantages": Summation(_mixed_advantages, _OFF_POLICY | {"rho_max"}),
}
Offset = Literal["", "+V", "−V", "−Q"]


class Quantity(NamedTuple):
    estimator: str
    sum: str
    offset: Offset = ""

    @property
    def noun(self) -> str:
        if self.offset == "−Q" or (self.sum, self.offset) == ("one-step", "−V"):
            return "TD error"
        if self.offset == "−V" or self.estimator == "gae" or self.sum.endswith("advantages"):
            return "advantage"
        return "return" if self.estimator.endswith("returns") else "target"

    def shifted(self, total: Numbers, x: Operands) -> Numbers:
        if not self.offset:
            return total
        baseline = x.taken_q if self.offset == "−Q" else x.values
        return total + baseline if self.offset == "+V" else total - baseline


def quantities(given: frozenset[str]) -> list[Quantity]:
    """All that these inputs are enough for.

    GAE and the λ-return are each listed both ways, since the two sums go wrong differently.
    """
    one_step = {"values": "td-targets", "greedy": "dqn-targets", "double": "double-dqn-targets"}
    has_v, has_q = bool(given & roles.VALUES), bool(given & {"q_values", "taken_q"})
    offsets: list[Offset] = [""]
    offsets += ["−V"] if has_v else []
    offsets += ["−Q"] if has_q else []
    sums = {"discounted": "discounted-returns"}
    if has_v or given & roles.FINAL_VALUES:
        sums = {"one-step": one_step[bootstrap_of(given)], **sums, "n-step": "n-step-returns"}
        sums["mixture"] = "lambda-returns"
    if given & roles.OFF_POLICY:
        sums |= ({"retrace": "retrace"} if has_q else {}) | (
            {"v-trace": "v-trace"} if has_v else {}
        )
    found = [Quantity("gae", "errors"), Quantity("lambda-returns", "errors", "+V")] * has_v
    found += [
        Quantity("gae" if (name, offset) == ("mixture", "−V") else estimator, name, offset)
        for name, estimator in sums.items()
        for offset in offsets
    ]
    if "v-trace" in sums:
        found += [
            Quantity("v-trace", "v-trace advantages"),
            Quantity("v-trace", "mixed advantages"),
        ]
    return sorted(found, key=lambda quantity: len(SUMS[quantity.sum].uses))


def uses_all(quantity: Quantity, given: frozenset[str]) -> bool:
    """Code that is given λ and computes the plain return has ignored it."""
    asked = given & {"lam", "n"} | ({"ratios"} if given & roles.OFF_POLICY else set())
    return asked <= SUMS[quantity.sum].uses


class Scaling(NamedTuple):
    """One way to normalise, over the whole batch or each env."""

    axis: int | None
    centred: bool
    ddof: int | None  # None leaves the scale alone

    def applied(self, numbers: Numbers, counted: Flags) -> Numbers:
        """NaN where the spread is so small that an author's ε would show."""
        count = counted.sum(self.axis)
        with np.errstate(all="ignore"):
            gaps: Numbers = numbers - numbers.sum(self.axis, where=counted) / count
            if self.ddof is None:
                return gaps
            spread = np.sqrt((gaps**2).sum(self.axis, where=counted) / (count - self.ddof))
            return (gaps if self.centred else numbers) / np.where(spread > 0.1, spread, np.nan)


SCALINGS = [
    Scaling(axis, centred, ddof)
    for centred, ddof in ((True, 0), (True, 1), (True, None), (False, 0), (False, 1))
    for axis in (0, None)
]
