"""A guess may acquit, never convict: no change of style turns a verdict into its opposite."""

import re
import tempfile
from pathlib import Path
from textwrap import indent

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tdcheck

RIGHT = (
    "Q[state][action] + alpha * (reward + gamma * max(Q[after]) - Q[state][action])",
    "(1 - alpha) * Q[state][action] + alpha * (reward + gamma * Q[after][chosen])",
)
WRONG = (
    "Q[state][action] + alpha * (reward + max(Q[after]) - Q[state][action])",
    "Q[state][action] + alpha * (reward + gamma * (max(Q[after]) - Q[state][action]))",
    "Q[state][action] + alpha * (reward + gamma * max(Q[state]) - Q[state][action])",
    "Q[state][action] + alpha * (reward + gamma * Q[after][choose(Q, after)] - Q[state][action])",
)
WORLD = """
import random

def choose(Q, state):
    return random.randrange(2) if random.random() < 0.4 else Q[state].index(max(Q[state]))

def step(state, action):
    after = max(0, state + 2 * action - 1)
    return after, {scale} * (3.0 if after == 4 else -1.0), after == 4
"""
LOOP = """
Q = [[0.0, 0.0] for _ in range(5)]
history = []
for episode in range(150):
    state, done, score = 0, False, 0
    action = choose(Q, state)
    while not done:
        after, reward, done = step(state, action)
        chosen = choose(Q, after)
        {update}
        state, action, score = after, chosen, score + reward
    history.append(score)
{extras}"""
EXTRAS = (
    "    print(f'{episode}: {score / (episode + 1):.2f}')\n",
    "    if episode > 80 and score > 0:\n        break\n",
    "    import matplotlib.pyplot as plt\n    plt.plot(history)\n",
)
ARGUMENTS = "Q, state, action, reward, after, chosen, alpha, gamma"
NAMES = (*ARGUMENTS.split(", "), "done", "step", "choose", "train", "update", "episode")
MISLEADING = ("epsilon", "env", "next_state", "n", "V", "x1", "lr", "discount", "policy", "reset")


@st.composite
def programs(draw, formulas):
    """The files of one program, by name."""
    store = f"Q[state][action] = {draw(st.sampled_from(formulas))}"
    world = WORLD.format(scale=draw(st.sampled_from([1, 0.01, 250])))
    helper = f"def update({ARGUMENTS}):\n    {store}\n" * draw(st.booleans())
    extras = "".join(draw(st.lists(st.sampled_from(EXTRAS), unique=True)))
    loop = LOOP.format(update=f"update({ARGUMENTS})" if helper else store, extras=extras)
    body, start = draw(
        st.sampled_from(
            [
                (f"alpha, gamma = 0.3, 0.9{loop}", ""),
                (f"def train(alpha, gamma):{indent(loop, '    ')}", "train(0.3, 0.9)"),
                (
                    f"class Agent:\n    def train(self, alpha, gamma):{indent(loop, ' ' * 8)}",
                    "Agent().train(0.3, 0.9)",
                ),
            ]
        )
    )
    files = {"learner.py": f"{world}\n{helper}\n{body}\n{start}\n"}
    if draw(st.booleans()):
        files = {
            "world.py": world,
            "learner.py": f"from world import *\n{helper}\n{body}",
            "main.py": f"from learner import *\n{start}\n",
        }
    names = dict(zip(NAMES, draw(st.permutations([*NAMES, *MISLEADING])), strict=False))
    names = draw(st.sampled_from([names, {}]))
    return {
        file: re.sub(r"\w+", lambda word: names.get(word[0], word[0]), code)
        for file, code in files.items()
    }


def verdicts(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, code in files.items():
            Path(folder, name).write_text(code, encoding="utf-8")
        reports = tdcheck.check_file(Path(folder, "learner.py"), find_fix=False)
    return {report.verdict for report in reports}


@settings(max_examples=settings().max_examples // 3, phases=[Phase.generate])
@given(programs(RIGHT))
def test_no_style_makes_right_code_fail(files):
    assert verdicts(files) == {"pass"}


@settings(max_examples=settings().max_examples // 3, phases=[Phase.generate])
@given(programs(WRONG))
def test_no_style_makes_wrong_code_pass(files):
    assert "pass" not in verdicts(files), "\n".join(files.values())
