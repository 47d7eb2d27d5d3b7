import json

import pytest
from click.testing import CliRunner

from tdcheck.ui.cli import app


def run(line, columns=80):
    return CliRunner().invoke(app, ["solve", *line.split()], env={"COLUMNS": str(columns)})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("FrozenLake-v1 --gamma 0.99", 0.5420259320),
        ("FrozenLake-v1 --gamma 0.9 --set is_slippery=false", 0.9**5),
        ("FrozenLake-v1 --gamma 0.9 --set is_slippery=False --set map_name=8x8", 0.9**13),
        ('FrozenLake-v1 --gamma 0.5 --set is_slippery=0 --set desc=["SF","FG"]', 0.5),
        ("CliffWalking-v1 --gamma 1 --epsilon 0.1", -20.7076773987),
        ("CliffWalking-v1 --gamma 1 --horizon 5", -5),
        ("Blackjack-v1 --gamma 1", -0.0431131054),
        ("tdcheck/WindyGridworld-v0 --gamma 1 --set king_moves=true", -7),
    ],
)
def test_json_gives_the_start_value(line, expected):
    answer = json.loads(run(f"{line} --json").stdout)
    assert answer["start_value"] == pytest.approx(expected, abs=1e-9, rel=0)
    assert answer["error_bound"] < 1e-9


@pytest.mark.parametrize(
    ("line", "columns", "drawn"),
    [
        ("FrozenLake-v1 --gamma 0.99", 80, "H 0.742→ 0.863↓ G"),
        ("FrozenLake-v1 --gamma 1", 80, "--horizon 100"),
        ("CliffWalking-v1 --gamma 1", 120, "-13.000↑ # # # # # # # # # # G"),
        ("CliffWalking-v1 --gamma 1", 80, "-13.0 # # # # # # # # # # G"),
        ("CliffWalking-v1 --gamma 1", 12, "↑##########G"),
        ("CliffWalking-v1 --gamma 1", 11, "needs 12 columns"),
        ("Taxi-v4 --gamma 1", 80, "20.000D"),
        ("Blackjack-v1 --gamma 1", 80, "12 -0.52H -0.25H -0.23H -0.21S"),
        ("tdcheck/RandomWalk-v0 --gamma 1", 80, "5 0.8333333333 0"),
    ],
)
def test_the_drawing_fits_the_terminal(line, columns, drawn):
    assert drawn in " ".join(run(line, columns).stdout.split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Nothing-v0 --gamma 1", "tdcheck/Cliff-v0"),
        ("Taxi-v3 --gamma 1", "Taxi-v4"),
        ("CartPole-v1 --gamma 1", "Discrete"),
        ("FrozenLake-v1 --gamma 2", "gamma"),
        ("FrozenLake-v1 --gamma 1 --set slippery", "KEY=VALUE"),
        ("FrozenLake-v1 --gamma 1 --set slippery=1", "slippery"),
        ("FrozenLake-v1 --gamma 1 --set is_slippery=no", "true or false"),
        ("FrozenLake-v1 --gamma 1 --set success_rate=1.5", "probability"),
        ("FrozenLake-v1 --gamma 1 --set reward_schedule=1,0,0.1", "no finite value"),
    ],
)
def test_bad_input_is_a_usage_error_that_names_the_cause(line, cause):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
