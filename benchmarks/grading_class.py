"""Makes a class of distinct submissions, of which a quarter of the tasks have a known bug."""

import json
import random
from pathlib import Path

TASKS = {
    "q_learning": "q-learning",
    "sarsa": "sarsa",
    "expected_sarsa": "expected-sarsa",
    "mc_control": "mc-control",
}
HEADER = """import random
from collections import defaultdict

import numpy as np


def {choose}(row, {epsilon}):
    if {coin} < {epsilon}:
        return {any_action}
    return {best_action}
"""
START = """def {name}(env, {episodes}, {rate}{gamma}, {epsilon}):
    {Q} = {table}
"""
ONE_STEP = """    for _ in range({episodes}):
        {s}, _ = env.reset()
        {a}, done = {choose}({Q}[{s}], {epsilon}), False
        while not done:
            {s2}, reward, terminated, truncated, _ = env.step({a})
            {a2} = {choose}({Q}[{s2}], {epsilon})
            future = 0.0 if terminated else FUTURE
            {Q}[{s}][{a}] += {alpha} * (reward + {gamma} * future - {Q}[{s}][{a}])
            {s}, {a}, done = {s2}, {a2}, terminated or truncated
    return {Q}
"""
BODIES = {
    "q_learning": ONE_STEP.replace("FUTURE", "max({Q}[{s2}])"),
    "sarsa": ONE_STEP.replace("FUTURE", "{Q}[{s2}][{a2}]"),
    "expected_sarsa": ONE_STEP.replace(
        "FUTURE", "(1 - {epsilon}) * max({Q}[{s2}]) + {epsilon} * np.mean({Q}[{s2}])"
    ),
    "mc_control": """    visits = defaultdict(int)
    for _ in range({episodes}):
        {s}, _ = env.reset()
        steps, done = [], False
        while not done:
            {a} = {choose}({Q}[{s}], {epsilon})
            {s2}, reward, terminated, truncated, _ = env.step({a})
            steps.append(({s}, {a}, reward))
            {s}, done = {s2}, terminated or truncated
        future = 0.0
        for {s}, {a}, reward in reversed(steps):
            future = reward + {gamma} * future
            visits[{s}, {a}] += 1
            {Q}[{s}][{a}] += (future - {Q}[{s}][{a}]) / visits[{s}, {a}]
    return {Q}
""",
}
# A bug applies to each body that holds its first half.
BUGS = [
    ("{gamma} * future", "future"),
    ("range({episodes})", "range({episodes} - 1)"),
    ("if terminated else", "if terminated or truncated else"),
    (" - {Q}[{s}][{a}])\n", ")\n"),
    ("max({Q}[{s2}])", "max({Q}[{s}])"),
    ("{Q}[{s2}][{a2}]", "max({Q}[{s2}])"),
    ("{choose}({Q}[{s2}], {epsilon})", "{choose}({Q}[{s2}], 0)"),
    ("np.mean(", "np.sum("),
    ("reversed(steps)", "steps"),
    ("= env.step({a})", "= env.step(chosen)"),
]
STYLES = {
    "choose": ["choose", "epsilon_greedy", "select_action", "act"],
    "episodes": ["num_episodes", "n_episodes", "episodes"],
    "alpha": ["alpha", "lr", "step_size", "learning_rate"],
    "gamma": ["gamma", "discount", "discount_factor"],
    "epsilon": ["epsilon", "eps"],
    "Q": ["Q", "q", "q_table", "values"],
    "s": ["s", "state", "obs"],
    "s2": ["s2", "next_state", "new_state"],
    "a": ["a", "action"],
    "a2": ["a2", "next_action"],
    "coin": ["random.random()", "np.random.rand()", "np.random.uniform(0, 1)"],
    "any_action": ["random.randrange(len(row))", "np.random.randint(len(row))"],
    "best_action": ["int(np.argmax(row))", "random.choice(np.flatnonzero(row == row.max()))"],
    "table": [
        "np.zeros((env.observation_space.n, env.action_space.n))",
        "defaultdict(lambda: np.zeros(env.action_space.n))",
    ],
}


def write_class(folder: Path, size: int) -> dict[str, set[str]]:
    """Writes assignment.toml and submissions/. Returns each student's buggy tasks."""
    tasks = (
        f'[[task]]\nalgorithm = "{algorithm}"\nname = "{name}"\npoints = 10\n'
        for name, algorithm in TASKS.items()
    )
    (folder / "submissions").mkdir(parents=True)
    (folder / "assignment.toml").write_text('title = "Control"\n' + "".join(tasks))
    rng = random.Random(size)
    slots = [(number, task) for number in range(size) for task in TASKS]
    buggy = set(rng.sample(slots, len(slots) // 4))
    key, seen = {}, set()
    while (number := len(key)) < size:
        style = {part: rng.choice(options) for part, options in STYLES.items()}
        cells = [HEADER.format(**style)]
        for name, body in BODIES.items():
            if (number, name) in buggy:
                body = body.replace(*rng.choice([bug for bug in BUGS if bug[0] in body]))
            rate = "" if name == "mc_control" else style["alpha"] + ", "
            cells.append((START + body).format(name=name, rate=rate, **style))
        if (code := "\n\n".join(cells)) in seen:
            continue
        seen.add(code)
        path = folder / "submissions" / f"student{number:04}.py"
        if number % 3:
            path.write_text(code)
        else:
            notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
            path.with_suffix(".ipynb").write_text(json.dumps(notebook | {"nbformat": 4}))
        key[path.stem] = {task for task in TASKS if (number, task) in buggy}
    return key
