"""Output that is redirected on Windows is encoded as cp1252, which lacks Greek and arrows."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/cliff_agents.py"


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["check", f"{EXAMPLE}:q_learning"], 0, "gamma is the argument"),
        (["solve", "FrozenLake-v1", "--gamma", "0.9"], 0, "0.069"),
        (["solve", "--help"], 0, "Usage"),
        (["grade", "λ.toml", ".", "--out", "unmade"], 2, "lambda.toml"),
    ],
)
def test_notation_is_spelled_out(arguments, code, text):
    done = subprocess.run(
        [sys.executable, "-m", "tdcheck", *arguments],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
        check=False,
    )
    assert done.returncode == code
    assert text in done.stdout + done.stderr
