"""A rollout in words, and the right answer as a sum that can be checked by hand."""

from __future__ import annotations

from collections.abc import Iterator

from tdcheck.oracles.targets import horizons
from tdcheck.targets import roles
from tdcheck.targets.estimators import SUMS, Operands, Quantity, bootstrap_of

_SYMBOLS = {"gamma": "γ", "lam": "λ", "n": "n", "rho_max": "ρ̄", "c_max": "c̄"}
_MOST_TERMS = 6


def number(value: float) -> str:
    return f"{round(float(value), 4) + 0.0:g}"


def _factor(value: float) -> str:
    return f"({number(value)})" if value < 0 else number(value)


def _row(values: object) -> str:
    return "[" + ", ".join(map(number, values)) + "]"  # type: ignore[call-overload]


def settings(x: Operands, quantity: Quantity) -> str:
    used = SUMS[quantity.sum].uses | {"gamma"}
    return ", ".join(
        f"{s}={number(getattr(x, name))}" for name, s in _SYMBOLS.items() if name in used
    )


def steps(x: Operands, given: frozenset[str]) -> Iterator[str]:
    """A line for each step, with only what the code is given."""
    length, envs = x.rewards.shape
    for env in range(envs):
        for t in range(length):
            label = f"env {env}, " * (envs > 1) + f"step {t}"
            yield (
                f"{label}: {_before(x, given, t, env)}reward {number(x.rewards[t, env])}"
                + _after(x, given, t, env)
            )


def _before(x: Operands, given: frozenset[str], t: int, env: int) -> str:
    shown = (
        ("V", x.values, roles.VALUES),
        ("Q", x.taken_q, {"q_values", "taken_q"}),
        ("ρ", x.ratios, roles.OFF_POLICY),
    )
    parts = [f"{name}={number(array[t, env])}" for name, array, by in shown if given & by]
    return ", ".join(parts) + " → " if parts else ""


def _after(x: Operands, given: frozenset[str], t: int, env: int) -> str:
    bootstrap, is_last = bootstrap_of(given), t == len(x.rewards) - 1
    reached = f"V′={number(x.next_values[t, env])}"
    if bootstrap != "values":
        reached = f"Q′={_row(x.next_q[t, env])}"
    if bootstrap == "double":
        reached += f", online Q′={_row(x.next_online_q[t, env])}"
    has_finals = bool(given & roles.FINAL_VALUES)
    reset = f"; the reset state has V={number(x.following[t, env])}"
    reset *= is_last and bool(given & {"all_values", "last_values", "envs"})
    if x.terminated[t, env]:
        also = " and time limit" * bool(x.truncated[t, env])
        return f", terminal{also}" + f" ({reached})" * has_finals + reset
    if x.truncated[t, env]:
        return f", time limit at {reached}{reset}"
    if is_last:
        return f", and the rollout stops at {reached}"
    return f", {reached}" * (has_finals and not given & roles.VALUES)


def right_answer(x: Operands, quantity: Quantity, t: int, env: int) -> str:
    """Empty if it is too long to read."""
    ahead = horizons(x.terminated[:, env], x.truncated[:, env])[t]
    ahead = ahead[: {"one-step": 1, "n-step": x.n}.get(quantity.sum)]
    if len(ahead) > _MOST_TERMS:
        return ""
    offset = {
        "": "",
        "+V": f" + {_factor(x.values[t, env])}",
        "−V": f" − {_factor(x.values[t, env])}",
        "−Q": f" − {_factor(x.taken_q[t, env])}",
    }
    return _Writer(x, env).total(quantity.sum, ahead) + offset[quantity.offset]


class _Writer:
    def __init__(self, terms: Operands, env: int) -> None:
        self._x, self._env = terms, env

    def total(self, name: str, ahead: range) -> str:
        x, env, first = self._x, self._env, ahead[0]
        if name == "errors":
            return self._weighted(
                ahead, [[x.gamma, x.lam] * k for k in range(len(ahead))], "values"
            )
        if name == "mixture" and len(ahead) > 1:
            weights = [[1 - x.lam] + [x.lam] * k for k in range(len(ahead) - 1)]
            weights.append([x.lam] * (len(ahead) - 1))
            returns = (self._return(ahead[: k + 1]) for k in range(len(ahead)))
            return " + ".join(map(_times, weights, returns))
        if name == "retrace":
            traces = [self._traces(range(first + 1, t + 1)) for t in ahead]
            return f"{number(x.taken_q[first, env])} + {self._weighted(ahead, traces, 'taken_q')}"
        if name == "v-trace":
            return f"{number(x.values[first, env])} + {self._correction(ahead)}"
        if name.endswith("advantages"):
            decay = [x.gamma, x.lam] if name == "mixed advantages" else [x.gamma]
            later = f" + {_times(decay, self._correction(ahead[1:]))}" if len(ahead) > 1 else ""
            return _times([self._rho(first)], self._error(first, "values") + later)
        return self._return(ahead)

    def _return(self, steps: range) -> str:
        x, env = self._x, self._env
        numbers = [x.rewards[t, env] for t in steps]
        numbers += [] if x.terminated[steps[-1], env] else [x.next_values[steps[-1], env]]
        later = ("·".join(map(_factor, [x.gamma] * k + [n])) for k, n in enumerate(numbers) if k)
        return " + ".join([number(numbers[0]), *later])

    def _error(self, t: int, baseline: str) -> str:
        return (
            f"{self._return(range(t, t + 1))} − {_factor(getattr(self._x, baseline)[t, self._env])}"
        )

    def _weighted(self, steps: range, weights: list[list[float]], baseline: str) -> str:
        return " + ".join(map(_times, weights, (self._error(t, baseline) for t in steps)))

    def _rho(self, t: int) -> float:
        return float(min(self._x.rho_max, self._x.ratios[t, self._env]))

    def _traces(self, steps: range) -> list[float]:
        x = self._x
        return [f for t in steps for f in (x.gamma, x.lam * min(x.c_max, x.ratios[t, self._env]))]

    def _correction(self, steps: range) -> str:
        weights = [[*self._traces(range(steps[0], t)), self._rho(t)] for t in steps]
        return self._weighted(steps, weights, "values")


def _times(factors: list[float], expression: str) -> str:
    return "·".join([*map(_factor, factors), f"({expression})"])
