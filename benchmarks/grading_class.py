"""Makes a class of distinct notebooks of three tasks. A fifth of the tasks have a known bug.

They have the habits of public coursework: old gym, an ε of the student's own, progress reports,
cells that train for thousands of episodes, and saved plots.
"""

import base64
import json
import random
from pathlib import Path

TASKS = {"sarsa": "sarsa", "q_learning": "q-learning", "expected_sarsa": "expected-sarsa"}
SETUP = """%matplotlib inline
import random
import sys
from collections import defaultdict

import gym
import matplotlib.pyplot as plt
import numpy as np

env = gym.make("CliffWalking-v0")
"""
HELPERS = """def chances(row, {epsilon}):
    shares = np.full(len(row), {epsilon} / len(row))
    shares[np.argmax(row)] += 1 - {epsilon}
    return shares


def {choose}(row, {epsilon}):
    return {choice}
"""
HEADER = """def {name}(env, num_episodes, alpha, gamma=1.0):
    {Q} = defaultdict(lambda: np.zeros(env.nA))
    scores, averages = [], []
    for {i} in range(1, num_episodes + 1):
        if {i} % 100 == 0:
            print(f"\\rEpisode {{{i}}} of {{num_episodes}}", end="")
            sys.stdout.flush()
            averages.append(np.mean(scores[-100:]))
"""
LOOP = """        {epsilon} = {schedule}
        {s} = env.reset()
        {a}, done = {choose}({Q}[{s}], {epsilon}), False
        scores.append(0)
        while not done:
            {s2}, reward, done, info = env.step({a})
            scores[-1] += reward
            {a2} = {choose}({Q}[{s2}], {epsilon})
            future = {mask}FUTURE
            {Q}[{s}][{a}] += alpha * (reward + gamma * future - {Q}[{s}][{a}])
            {s}, {a} = {s2}, {a2}
{report}"""
RETURN = "    return {Q}\n"
FUTURES = {
    "sarsa": "{Q}[{s2}][{a2}]",
    "q_learning": "np.max({Q}[{s2}])",
    "expected_sarsa": "np.dot(chances({Q}[{s2}], {epsilon}), {Q}[{s2}])",
}
TRAINING = """learned = {name}(env, 5000, 0.01)
values = [np.max(learned[state]) for state in range(48)]
plt.imshow(np.reshape(values, (4, 12)))
plt.show()
"""
# A bug applies to each loop that holds its first half.
BUGS = [
    ("gamma * future", "future"),
    ("reward + gamma * future", "gamma * (reward + future)"),
    (" - {Q}[{s}][{a}])\n", ")\n"),
    ("scores[-1] += reward", "if done:\n                break"),
    ("np.max({Q}[{s2}])", "np.max({Q}[{s}])"),
    ("{Q}[{s2}][{a2}]", "np.max({Q}[{s2}])"),
    ("chances({Q}[{s2}]", "chances({Q}[{s}]"),
    ("= env.step({a})", "= env.step(chosen)"),
]
STYLES = {
    "choose": ["choose", "epsilon_greedy", "select_action", "act"],
    "choice": [
        "np.random.choice(len(row), p=chances(row, EPSILON))",
        "random.randrange(len(row)) if random.random() < EPSILON else np.argmax(row)",
    ],
    "schedule": ["1 / EPISODE", "1.0 / EPISODE", "max(1 / EPISODE, 0.01)", "0.99**EPISODE"],
    "mask": ["", "0 if done else "],
    "report": ["", "", "    plt.plot(averages)\n    print('Best:', np.max(averages))\n"],
    "epsilon": ["epsilon", "eps"],
    "i": ["i_episode", "episode"],
    "Q": ["Q", "q", "q_table", "values"],
    "s": ["s", "state", "obs"],
    "s2": ["s2", "next_state", "new_state"],
    "a": ["a", "action"],
    "a2": ["a2", "next_action"],
}
PLOT_BYTES = 50_000


def _cells(style: dict[str, str], loops: dict[str, str]) -> list[str]:
    cells = [SETUP, HELPERS.format(**style)]
    for name, loop in loops.items():
        cells += [(HEADER + loop + RETURN).format(name=name, **style), TRAINING.format(name=name)]
    return [c.replace("EPSILON", style["epsilon"]).replace("EPISODE", style["i"]) for c in cells]


def _write_notebook(path: Path, sources: list[str], rng: random.Random) -> None:
    cells = []
    for count, source in enumerate(sources, 1):
        plots = [rng.randbytes(PLOT_BYTES)] if "plt.show" in source else []
        outputs = [
            {"output_type": "display_data", "data": {"image/png": base64.b64encode(plot).decode()}}
            for plot in plots
        ]
        lines = source.splitlines(keepends=True)
        cells += [
            {"cell_type": "markdown", "source": [f"## Part {count}"]},
            {"cell_type": "code", "source": lines, "execution_count": count, "outputs": outputs},
        ]
    path.write_text(json.dumps({"cells": cells, "nbformat": 4}, indent=1))


def write_class(folder: Path, size: int) -> dict[str, set[str]]:
    """Writes the assignment and submissions/. Returns each student's buggy tasks."""
    tasks = (
        f'[[task]]\nalgorithm = "{kind}"\nname = "{name}"\npoints = 10\nenv = "CliffWalking-v1"\n'
        for name, kind in TASKS.items()
    )
    top = 'title = "Control"\nsolution = "solution.ipynb"\nstarter = "starter.ipynb"\n'
    (folder / "submissions").mkdir(parents=True)
    (folder / "assignment.toml").write_text(top + "".join(tasks))
    rng = random.Random(size)
    right = {name: LOOP.replace("FUTURE", future) for name, future in FUTURES.items()}
    plain = {part: options[0] for part, options in STYLES.items()}
    _write_notebook(folder / "solution.ipynb", _cells(plain, right), rng)
    blank = _cells(plain, dict.fromkeys(TASKS, ""))
    _write_notebook(folder / "starter.ipynb", [SETUP, *blank[2:]], rng)

    slots = [(number, task) for number in range(size) for task in TASKS]
    buggy = set(rng.sample(slots, len(slots) // 5))
    key, seen = {}, set()
    while (number := len(key)) < size:
        loops = {
            name: loop.replace(*rng.choice([bug for bug in BUGS if bug[0] in loop]))
            if (number, name) in buggy
            else loop
            for name, loop in right.items()
        }
        cells = _cells({part: rng.choice(options) for part, options in STYLES.items()}, loops)
        if (code := "".join(cells)) not in seen:
            seen.add(code)
            _write_notebook(folder / "submissions" / f"student{number:04}.ipynb", cells, rng)
            key[f"student{number:04}"] = {task for task in TASKS if (number, task) in buggy}
    return key
