"""An adapter for code that we cannot drive, filled in as far as we can."""

from __future__ import annotations

import re
from typing import Any

from tdcheck.drive.adapters import PARAMETERS
from tdcheck.drive.calling import Way
from tdcheck.drive.code import parameters, plain, required
from tdcheck.drive.guessing.experience import experience_roles
from tdcheck.drive.guessing.settings import role_of

OWN_CALL = "Call it with its own env in the file, and tdcheck will watch that run."
_EXPRESSIONS = {name: name for name in (*PARAMETERS, "state", "action", "reward", "next_state")}
_EXPRESSIONS |= {"budget": "episodes", "behaviour_policy": "policy", "q": "Q", "v": "V"}
_EXPRESSIONS |= {"n_states": "env.nS", "n_actions": "env.nA"}
_EXPRESSIONS |= {"done": "terminated", "terminated": "terminated", "truncated": "truncated"}
_TABLES = {"=Q": "Q = np.zeros((env.nS, env.nA))", "=V": "V = np.zeros(env.nS)"}
_LOOP = """\
for _ in range(episodes):
    (state, _), over = env.reset(), False
    while not over:
        action = {act}
        next_state, reward, terminated, truncated, _ = env.step(action)
        {learn}
        state, over = next_state, terminated or truncated"""


def _call(way: Way, name: str, function: Any) -> str:
    fed = {} if way.has_loop else experience_roles(function, way.context.bound)
    roles = {p.name: role_of(way, p.name, p.default)[0] for p in parameters(function)} | fed
    known = {n: _EXPRESSIONS[role] for n, role in roles.items() if role in _EXPRESSIONS}
    passed = dict.fromkeys(required(function), "...") | known
    return f"{name}({', '.join(f'{key}={value}' for key, value in passed.items())})"


def remedy(way: Way) -> str:
    if way.shape in ("adapter", "script", "episodes"):
        return "" if way.shape == "adapter" else OWN_CALL
    target, options = way.target, []
    made = _call(way, getattr(plain(target), "__name__", "agent"), target)
    body = [f"agent = {made}"] if isinstance(target, type) else []
    parts = getattr(way, "parts", None)
    acts = [_call(way, f"agent.{m}", getattr(target, m)) for m in (parts.act if parts else ())]
    method = (*parts.learn, *parts.finish, "")[0] if parts else way.method
    learn = _call(way, f"agent.{method}", getattr(target, method)) if method else made
    if way.has_loop:
        body.append(f"return {learn}")
    else:
        options += ["acts=False"] * (not acts) + ["sees_termination=False"] * ("=term" not in learn)
        body += _LOOP.format(act=[*acts, "env.action_space.sample()"][0], learn=learn).splitlines()
    body = [line for mark, line in _TABLES.items() if mark in "".join(body)] + body
    taken = [name for name in PARAMETERS if re.search(rf"\b{name}\b(?!=)", "\n".join(body))]
    if not {"env", "model"} & {*taken}:
        return OWN_CALL
    taken += ["model"] * (way.kind == "planner" and "model" not in taken)
    lines = ["import numpy as np", "import tdcheck", "", f"@tdcheck.adapter({', '.join(options)})"]
    lines += [f"def adapted({', '.join(taken)}):", *(f"    {line}" for line in body)]
    text = "\n".join(f"    {line}".rstrip() for line in lines)
    return f"Add this adapter to the file, and edit it to fit:\n\n{text}"
