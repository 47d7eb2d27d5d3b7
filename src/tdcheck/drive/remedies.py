"""What a user can supply when we cannot drive their code."""

from __future__ import annotations

import inspect

from tdcheck.drive import names
from tdcheck.drive.code import parameters
from tdcheck.drive.rig import Shape

_OF_LEARNERS = ("env", "episodes", "alpha", "gamma", "epsilon")
_OF_PLANNERS = ("model", "gamma", "threshold")


def override_for(unknown: list[str]) -> str:
    if not unknown:
        return ""
    flags = " ".join(f"--bind {name}=VALUE" for name in unknown)
    return f"Give a value, or a role such as alpha, gamma, epsilon or episodes:\n\n    {flags}"


def remedy(shape: Shape, name: str) -> str:
    """An adapter with the call filled in as far as we can."""
    known = parameters(shape.target) if callable(shape.target) else []
    canonical = _OF_PLANNERS if shape.kind == "planner" else _OF_LEARNERS
    roles = {p.name: names.setting_role(p.name) for p in known if p.kind is not p.VAR_KEYWORD}
    required = {p.name for p in known if p.default is inspect.Parameter.empty}
    passed = ", ".join(
        f"{key}={role if role in canonical else '...'}"
        for key, role in roles.items()
        if role in canonical or key in required
    )
    if name == "__main__":
        body = ["Q = ...  # move the training loop here, with `env` as its env", "return Q"]
    elif isinstance(shape.target, type) and shape.method:
        owner = name.partition(".")[0]
        body = [f"return {owner}({passed}).{shape.method}(...)  # the table of values"]
    elif isinstance(shape.target, type):
        body = [
            f"agent = {name}({passed})",
            "watch(lambda: agent.Q)  # wherever the table is",
            "for _ in range(episodes):",
            "    state, _ = env.reset()",
            "    done = False",
            "    while not done:",
            "        action = agent.act(state)",
            "        after, reward, terminated, truncated, _ = env.step(action)",
            "        agent.update(state, action, reward, after, terminated)",
            "        state, done = after, terminated or truncated",
        ]
    else:
        body = [f"return {name}({passed})  # the table of values"]
    signature = ", ".join([*canonical, *["watch"] * any("watch(" in line for line in body)])
    lines = ["import tdcheck", "", "@tdcheck.adapter", f"def adapted({signature}):"]
    lines += [f"    {line}" for line in body]
    text = "\n".join(f"    {line}".rstrip() for line in lines)
    return f"Add an adapter to the file, and edit it to fit:\n\n{text}"
