"""`tdcheck solve`: the exact values and policy of a gymnasium env."""

from __future__ import annotations

import ast
import inspect
import json
import math
import warnings
from typing import TYPE_CHECKING, Any

import click
from click import option

if TYPE_CHECKING:
    import gymnasium

    from tdcheck.oracles import Solution

_SHARE = click.FloatRange(0, 1)
_WORDS = {"true": True, "false": False, "none": None, "null": None}


@click.command()
@click.argument("env_id")
@option("--gamma", type=_SHARE, required=True, help="The discount.")
@option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    help="An option of the env; may be repeated.",
)
@option("--epsilon", type=_SHARE, help="Find the best ε-soft policy: SARSA's fixed point.")
@option(
    "--horizon",
    type=click.IntRange(min=1),
    help="Count only this many steps, as a time limit does.",
)
@option("--json", "as_json", is_flag=True, help="Print JSON, with v and q.")
def solve(
    env_id: str,
    gamma: float,
    settings: tuple[str, ...],
    epsilon: float | None,
    horizon: int | None,
    as_json: bool,
) -> None:
    """Compute and draw an env's exact values and optimal policy.

    ENV_ID is a gymnasium id, such as FrozenLake-v1 or tdcheck/Cliff-v0.
    """
    from tdcheck import oracles

    if epsilon is not None and horizon is not None:
        raise click.BadParameter("--epsilon and --horizon cannot be combined")
    with _make(env_id, dict(map(_setting, settings))) as env:
        try:
            mdp = oracles.MDP.from_env(env)
            if epsilon is None:
                solution = oracles.solve(mdp, gamma, horizon=horizon)
            else:
                solution = oracles.solve_soft(mdp, gamma, epsilon)
        except ValueError as error:
            raise _refusal(f"cannot solve {env_id!r}: {error}") from None
        problem = {
            "env": env_id,
            "gamma": gamma,
            "epsilon": epsilon,
            "horizon": horizon,
            "time_limit": env.spec and env.spec.max_episode_steps,
        }
        if as_json:
            print(json.dumps(problem | _plain(solution)))
        else:
            _show(env, solution, problem)


def _refusal(message: str) -> SystemExit:
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    click.echo(f"Error: {printable}", err=True)
    return SystemExit(2)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (equals and key.isidentifier()):
        raise _refusal(f"--set takes KEY=VALUE, not {text!r}")
    if value.lower() in _WORDS:
        return key, _WORDS[value.lower()]
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return key, value


def _make(env_id: str, options: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    from tdcheck.oracles.tasks import TASKS

    try:
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(env_id, **options)
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        raise _refusal(f"{error} tdcheck's own tasks are {', '.join(TASKS)}") from None
    except Exception as error:  # envs validate little, so a bad option can raise anything
        given = f" with {options}" if options else ""
        raise _refusal(f"cannot make {env_id!r}{given}: {type(error).__name__}: {error}") from None

    # Any text is truthy, so is_slippery=no would silently solve the slippery lake.
    maker: Any = env.spec.entry_point if env.spec else None
    maker = load_env_creator(maker) if isinstance(maker, str) else maker
    for key, parameter in inspect.signature(maker or type(env.unwrapped)).parameters.items():
        if isinstance(parameter.default, bool) and options.get(key, False) not in (True, False):
            raise _refusal(f"{key} should be true or false, not {options[key]!r}")
    return env


def _plain(solution: Solution) -> dict[str, Any]:
    mdp = solution.mdp
    return {
        "start_value": solution.start_value,
        "error_bound": solution.error_bound if math.isfinite(solution.error_bound) else None,
        "observations": list(mdp.observations),
        "v": solution.v.tolist(),
        "q": solution.q.tolist(),
        "policy": (solution.policy + mdp.first_action).tolist(),
        "optimal_actions": [
            [action for action, optimal in enumerate(row, mdp.first_action) if optimal]
            for row in solution.optimal_actions.tolist()
        ],
    }


def _show(env: gymnasium.Env[Any, Any], solution: Solution, problem: dict[str, Any]) -> None:
    from rich.console import Console

    from tdcheck.ui.grid_drawing import drawings

    console, mdp = Console(markup=False, highlight=False, emoji=False), solution.mdp
    terms = [
        f"{key} {problem[key]}"
        for key in ("gamma", "epsilon", "horizon")
        if problem[key] is not None
    ]
    console.print(
        f"{problem['env']}, {', '.join(terms)}: {mdp.n_states} states, {mdp.n_actions} actions"
    )
    for drawing in drawings(env, solution, console.options):
        console.print()
        console.print(drawing)
    console.print(f"\nStart value  {solution.start_value:.10f}", style="bold")
    console.print(f"Error bound  {solution.error_bound:.1e}")
    if problem["horizon"]:
        console.print("The values and the policy are those of the first step.")
    elif limit := problem["time_limit"]:
        console.print(f"The time limit is left out; --horizon {limit} counts it.")
